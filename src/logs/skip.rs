//! Why rows are left out.

use serde::{Deserialize, Serialize};

/// Why a row is not among the requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// The request failed or was refused.
    Failed,
    /// Another row records the same call.
    Duplicate,
    /// It records something else: an agent step, an embedding, another category of event.
    NotInference,
    /// A gateway answered from its own cache, so the provider never saw it.
    GatewayCache,
    /// It has no count of input tokens.
    NoUsage,
    /// It is before `since`, or not before `until`.
    OutsidePeriod,
    /// It cannot be read, and such rows were to be skipped.
    Broken,
    /// It is the last line of a file that is still being written.
    Unfinished,
}

impl Skip {
    /// The reason, as it follows a count of rows.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Duplicate => "duplicate",
            Self::NotInference => "not inference",
            Self::GatewayCache => "answered from the gateway's own cache",
            Self::NoUsage => "without token counts",
            Self::OutsidePeriod => "outside the chosen period",
            Self::Broken => "broken",
            Self::Unfinished => "cut short",
        }
    }
}
