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
mod options;
#[cfg(feature = "tokenizer")]
mod requests;
mod result;
mod scenario;

use std::path::Path;

use finding::Findings;
pub use finding::{Cause, Code, Finding, Severity};
pub use options::Options;
#[cfg(feature = "tokenizer")]
pub use requests::{PromptSizes, holds_requests, prompt_sizes};
pub use result::{CacheFigures, Change, CheckResult};

use crate::catalog::{Kind, Listing, Model};
use crate::result::FORMAT;
use crate::{Error, Result, Scenario};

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

/// Checks `subject`. A fault is a finding; an `Err` means that the input could not be read.
pub fn check(subject: Subject<'_>, options: &Options) -> Result<CheckResult> {
    if let Subject::Path(path) = subject
        && Scenario::is_at(path)
    {
        return check(Subject::Scenario(&Scenario::open(&path.to_string_lossy())?), options);
    }
    if let (Subject::Key(_) | Subject::Scenario(_), Some(flag)) = (subject, options.flag_for_requests()) {
        return Err(Error::new("it applies only to a file of request bodies").at(flag).help("remove it"));
    }
    let mut found = Findings::default();
    let (checked, figures, change) = match subject {
        Subject::Key(key) => (key::check(key, longest_key(options)?, &mut found)?, None, None),
        Subject::Scenario(scenario) => (scenario::check(scenario.clone(), options, &mut found)?, None, None),
        #[cfg(feature = "tokenizer")]
        Subject::Path(path) => requests::check(requests::Source::Path(path), options, &mut found)?,
        #[cfg(feature = "tokenizer")]
        Subject::Requests(text) => requests::check(requests::Source::Text(text), options, &mut found)?,
        #[cfg(not(feature = "tokenizer"))]
        Subject::Path(_) | Subject::Requests(_) => {
            return Err(
                Error::new("this build cannot check request bodies").help("turn on the `tokenizer` feature")
            );
        }
    };
    let Findings { list: mut findings, notes, .. } = found;
    for finding in &mut findings {
        if options.deny.contains(&finding.code) || options.allow.contains(&finding.code) {
            finding.severity = Severity::error_if(options.deny.contains(&finding.code));
        }
        if !options.show_text {
            finding.text.clear();
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    Ok(CheckResult { format: FORMAT, checked, findings, notes, figures, change })
}

/// The limit of the given model, or else of the first built-in one that has a limit.
fn longest_key(options: &Options) -> Result<Option<usize>> {
    match &options.model {
        Some(name) => Ok(Model::open(name, options.provider)?.api.max_key_chars),
        None => {
            let limit =
                |listing: Listing| Model::built_in(&listing.name, options.provider)?.api.max_key_chars;
            Ok(Kind::Model.built_in().into_iter().find_map(limit))
        }
    }
}
