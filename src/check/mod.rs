//! What defeats the cache or breaks policy, in a key, a scenario or request bodies.

mod finding;

use std::collections::BTreeMap;
use std::path::Path;

pub use finding::{Cause, CheckResult, Code, Finding, Severity};

use crate::catalog::{DeploymentType, Provider, Residency};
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
    /// Request bodies, bare or wrapped as in a file.
    Requests(&'a [serde_json::Value]),
}

/// What request bodies do not say. In a scenario, whatever is given here replaces its own value.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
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
    /// Put keys and excerpts of prompts in the findings.
    pub show_text: bool,
}

/// Checks `subject`. A fault is a finding; an `Err` means that the input could not be read.
pub fn check(subject: Subject<'_>, options: &Options) -> Result<CheckResult> {
    let _ = (subject, options, Finding::new(Code::KeyHot, Severity::error_if(true), "", ""));
    Err(Error::new("`check` is not available yet"))
}
