//! What a check reports.

use std::fmt::{self, Display};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::catalog::RetentionFault;
use crate::units::choice;

choice! {
    /// What is wrong. Scripts rely on these names, so they never change.
    Code {
        /// A key is new on every call.
        KeyEntropy = "key_entropy",
        /// A key is over the limit of 64 characters.
        KeyTooLong = "key_too_long",
        /// A key runs above the overflow rate.
        KeyHot = "key_hot",
        /// Retention is left out where the default is `in_memory`.
        RetentionMissing = "retention_missing",
        /// The model does not offer the retention.
        RetentionNotOffered = "retention_not_offered",
        /// The retention stores data where policy forbids.
        RetentionResidency = "retention_residency",
        /// Prompts share too little to be cached.
        PrefixShort = "prefix_short",
        /// Prompts that should match do not.
        PrefixDiverges = "prefix_diverges",
        /// No breakpoint marks a shared prefix.
        BreakpointMissing = "breakpoint_missing",
        /// The model or the deployment takes no breakpoints.
        BreakpointNotOffered = "breakpoint_not_offered",
    }
}

choice! {
    /// Whether a finding fails the check.
    #[derive(PartialOrd, Ord)]
    Severity {
        /// It defeats the cache, breaks policy, or would be refused.
        Error = "error",
        /// It costs something, or may be meant.
        Warning = "warning",
    }
}

impl Severity {
    pub(super) fn error_if(fails: bool) -> Self {
        if fails { Self::Error } else { Self::Warning }
    }
}

choice! {
    /// The likely kind of text that changes, in a key or a prompt.
    Cause {
        /// A date or a time.
        Timestamp = "timestamp",
        /// A UUID, a request id, a serial number or random characters.
        Id = "id",
        /// The same tools in another order.
        ReorderedTools = "reordered_tools",
        /// The same JSON with its fields in another order.
        ReorderedFields = "reordered_fields",
        /// A tool that is added, dropped or reworded.
        ChangedTools = "changed_tools",
        /// Spaces or line ends.
        Whitespace = "whitespace",
        /// Any other text.
        Text = "text",
    }
}

impl Cause {
    /// As a message names it.
    pub(super) fn phrase(self) -> &'static str {
        match self {
            Self::Timestamp => "a timestamp",
            Self::Id => "an id or random characters",
            Self::ReorderedTools => "reordered tools",
            Self::ReorderedFields => "reordered fields",
            Self::ChangedTools => "a changed tool",
            Self::Whitespace => "white space",
            Self::Text => "text that varies",
        }
    }
}

/// The result of a check.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    /// See [`crate::result::FORMAT`].
    pub format: u32,
    /// What was checked: `a key`, `16 cells of a scenario`, `200 requests`.
    pub checked: String,
    /// Errors first.
    pub findings: Vec<Finding>,
    /// What could not be checked, in sentences.
    pub notes: Vec<String>,
}

/// One fault, however many requests or cells have it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// What is wrong.
    pub code: Code,
    /// Whether it fails the check.
    pub severity: Severity,
    /// The fault, with the figures of an example. It holds no prompt text and no key.
    pub message: String,
    /// The fix.
    pub help: String,
    /// The file and line of an example.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// The field of the request or the scenario: `messages[0]`, `tools[2]`, `prompt_cache_key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// How many requests or cells have it.
    pub count: usize,
    /// The likely kind of text that changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// Where the shared prefix ends, in tokens from the start of the prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_offset: Option<usize>,
    /// What the example would have read from the cache without the fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_lost: Option<usize>,
    /// The rate of the busiest key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rpm: Option<f64>,
    /// Keys or excerpts of prompts; empty unless [`super::Options::show_text`] is set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub text: Vec<String>,
}

impl Finding {
    pub(super) fn new(code: Code, severity: Severity, message: impl Display, help: impl Display) -> Self {
        Self {
            code,
            severity,
            message: message.to_string(),
            help: help.to_string(),
            place: None,
            field: None,
            count: 1,
            cause: None,
            token_offset: None,
            tokens_lost: None,
            rpm: None,
            text: Vec::new(),
        }
    }

    pub(super) fn of_retention(fault: RetentionFault, Error { field, message, help, .. }: Error) -> Self {
        let (code, message) = match fault {
            RetentionFault::Missing => (Code::RetentionMissing, format!("retention {message}")),
            RetentionFault::NotOffered => (Code::RetentionNotOffered, message),
            RetentionFault::Residency => (Code::RetentionResidency, message),
        };
        Self { field, ..Self::new(code, Severity::Error, message, help.unwrap_or_default()) }
    }
}

/// Gathers findings, each with its first example.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) list: Vec<Finding>,
    pub(super) notes: Vec<String>,
    by_kind: FxHashMap<String, usize>,
}

impl Findings {
    /// Counts one more of a kind of fault. Only the first is described, which can be slow.
    pub(super) fn add(&mut self, kind: impl fmt::Debug, describe: impl FnOnce() -> Finding) {
        let index = *self.by_kind.entry(format!("{kind:?}")).or_insert(self.list.len());
        match self.list.get_mut(index) {
            Some(finding) => finding.count += 1,
            None => self.list.push(describe()),
        }
    }

    pub(super) fn note(&mut self, note: impl Display) {
        let note = note.to_string();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

impl CheckResult {
    /// How many findings have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// Whether no finding is an error.
    pub fn passed(&self) -> bool {
        self.count(Severity::Error) == 0
    }
}

/// The findings as a compiler would print them, and a last line that sums up.
impl Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in &self.findings {
            writeln!(f, "{}[{}]: {}", finding.severity, finding.code, finding.message)?;
            let at: Vec<&str> =
                [&finding.place, &finding.field].into_iter().flatten().map(|s| &**s).collect();
            if !at.is_empty() {
                let more = if finding.count > 1 {
                    format!(" (and {} more)", finding.count - 1)
                } else {
                    String::new()
                };
                writeln!(f, "  at: {}{more}", at.join(", "))?;
            }
            finding.text.iter().try_for_each(|text| writeln!(f, "  text: {text:?}"))?;
            writeln!(f, "  help: {}\n", finding.help)?;
        }
        let [errors, warnings] =
            [Severity::Error, Severity::Warning].map(|severity| count(self.count(severity), severity.name()));
        writeln!(f, "Checked {}: {errors}, {warnings}.", self.checked)
    }
}

/// `1 key`, `12 keys`.
pub(super) fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
