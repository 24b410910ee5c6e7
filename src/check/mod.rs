//! What defeats the cache or breaks policy, in a key, a scenario or request bodies.
//!
//! ```
//! use prefixsim::check::{Code, Options, Subject, check};
//!
//! let result = check(Subject::Key("support:1790000000"), &Options::default())?;
//! assert_eq!(result.findings[0].code, Code::KeyEntropy);
//! assert!(check(Subject::Key("support:v3:bucket-4"), &Options::default())?.passed());
//! # Ok::<(), prefixsim::Error>(())
//! ```

mod finding;
mod key;
#[cfg(feature = "tokenizer")]
mod requests;
mod scenario;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use finding::Findings;
pub use finding::{Cause, CheckResult, Code, Finding, Severity};

use crate::catalog::{CacheRules, DeploymentType, Provider, Residency};
use crate::result::FORMAT;
use crate::{Error, Result, Scenario};

/// A smaller loss is not worth moving text for.
const LEAST_LOSS: usize = 256;

const UNMARKABLE: &str =
    "provisioned capacity takes no breakpoints; use a Standard deployment, or an earlier model";

/// What to check.
#[derive(Debug, Clone, Copy)]
pub enum Subject<'a> {
    /// One `prompt_cache_key`.
    Key(&'a str),
    /// A scenario, in all its cells.
    Scenario(&'a Scenario),
    /// A scenario or request bodies in a file, a built-in experiment, or `-` for standard input.
    Path(&'a Path),
    /// Request bodies, as the text of a file.
    Requests(&'a str),
}

/// What request bodies do not say, and how to judge. In a scenario, whatever is given here replaces
/// its own value.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The model behind every request, whatever its `model` says.
    pub model: Option<String>,
    /// The model behind each deployment name; this goes before `model`.
    pub models: BTreeMap<String, String>,
    /// Who hosts it; Azure if left out.
    pub provider: Option<Provider>,
    /// The deployment's type; Global Standard if left out.
    pub deployment: Option<DeploymentType>,
    /// Where policy lets cached data be stored; anywhere if left out.
    pub cache_residency: Option<Residency>,
    /// Codes that are always errors.
    pub deny: Vec<Code>,
    /// Codes that are only warnings, unless denied.
    pub allow: Vec<Code>,
    /// Put keys and excerpts of prompts in the findings.
    pub show_text: bool,
}

/// Checks `subject`. A fault is a finding; an `Err` means that the input could not be read.
pub fn check(subject: Subject<'_>, options: &Options) -> Result<CheckResult> {
    let mut findings = Findings::default();
    let found = &mut findings;
    let checked = match subject {
        Subject::Key(key) => key::check(key, found),
        Subject::Scenario(scenario) => scenario::check(scenario.clone(), options, found),
        Subject::Requests(text) => requests::check("requests", text.as_bytes(), options, found),
        Subject::Path(path) if path == "-" => requests::check("stdin", std::io::stdin(), options, found),
        Subject::Path(path) if Scenario::is_at(path) => {
            scenario::check(Scenario::open(&path.to_string_lossy())?, options, found)
        }
        Subject::Path(path) => {
            let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
            requests::check(&path.to_string_lossy(), file, options, found)
        }
    }?;
    let Findings { list: mut findings, notes, .. } = findings;
    for finding in &mut findings {
        if options.deny.contains(&finding.code) || options.allow.contains(&finding.code) {
            finding.severity = Severity::error_if(options.deny.contains(&finding.code));
        }
        if !options.show_text {
            finding.text.clear();
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    Ok(CheckResult { format: FORMAT, checked, findings, notes })
}

/// What a match of `tokens` reads from the cache.
fn cached(rules: &CacheRules, tokens: usize) -> usize {
    if tokens < rules.min_tokens as usize { 0 } else { tokens - tokens % rules.step_tokens as usize }
}

#[cfg(not(feature = "tokenizer"))]
mod requests {
    pub(super) fn check<T>(
        name: &str,
        _: T,
        _: &super::Options,
        _: &mut super::Findings,
    ) -> crate::Result<String> {
        Err(crate::Error::new("this build cannot check request bodies")
            .at(name)
            .help("turn on the `tokenizer` feature"))
    }
}
