//! A fault that a check found.

use std::fmt::{self, Display};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::catalog::RetentionFault;
use crate::units::choice;

/// A loss of fewer tokens is not worth moving text for.
pub(super) const LEAST_LOSS: u32 = 256;

pub(super) const NO_BREAKPOINTS_ON_PTUS: &str =
    "provisioned capacity takes no breakpoints; use a Standard deployment, or an earlier model";

choice! {
    /// What is wrong. Scripts rely on these names, so they never change.
    Code {
        /// A key is new on every call.
        KeyEntropy = "key_entropy",
        /// A conversation changes its key.
        KeyRotates = "key_rotates",
        /// A key is over the model's limit.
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
        /// A prompt holds the time, which the sample is too short to see change.
        PrefixHasTime = "prefix_has_time",
        /// A setting that is part of the hidden prefix changes.
        SettingChanges = "setting_changes",
        /// A shared prefix has no breakpoint that is both written and looked up.
        BreakpointMissing = "breakpoint_missing",
        /// The model or the deployment takes no breakpoints.
        BreakpointNotOffered = "breakpoint_not_offered",
        /// The API would refuse the request.
        RequestRejected = "request_rejected",
        /// A field seems to hold prompt text, and is not one that the API has.
        FieldUnread = "field_unread",
        /// The cost rises over the baseline's by more than the limit.
        CostIncrease = "cost_increase",
        /// The figures do not show the whole change from the baseline.
        CostUnknown = "cost_unknown",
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
        /// An earlier turn of the conversation is edited or dropped.
        RewrittenHistory = "rewritten_history",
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
            Self::RewrittenHistory => "a rewritten turn",
            Self::Whitespace => "white space",
            Self::Text => "text that varies",
        }
    }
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
    /// The same, summed over all the requests that have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_tokens_lost: Option<u64>,
    /// The rate of the busiest key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rpm: Option<f64>,
    /// Keys or excerpts of prompts; empty unless `Options::show_text` is set.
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
            total_tokens_lost: None,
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
    pub(super) fn add(&mut self, kind: impl fmt::Debug, describe: impl FnOnce() -> Finding) -> &mut Finding {
        let index = *self.by_kind.entry(format!("{kind:?}")).or_insert(self.list.len());
        match self.list.get_mut(index) {
            Some(finding) => finding.count += 1,
            None => self.list.push(describe()),
        }
        &mut self.list[index]
    }

    pub(super) fn note(&mut self, note: impl Display) {
        let note = note.to_string();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// `1 key`, `12 keys`.
pub(super) fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
