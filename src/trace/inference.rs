//! What a trace takes for granted because its log does not show it.

use serde::{Deserialize, Serialize};

use super::Trace;
use crate::result::{Assumption, Basis};

/// A guess that a trace rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inference {
    /// With no conversation ids, a later turn is recognised only where it hit.
    Conversations,
    /// The length of a shared prefix comes from cached counts or from the shortest prompt.
    PrefixLength,
    /// Prompts under different keys are taken to share no cacheable text.
    KeysKeptApart,
    /// Conversations are taken to share no prefix, since none could be found.
    Openings,
    /// No request is seen to repeat any text at all.
    NothingShared,
}

impl Inference {
    /// The guess and what it does to a forecast.
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Conversations => {
                "The log has no conversation ids, so a later turn is recognised only where it hit. One that \
                 missed looks like a new conversation, and gains from other keys or retention are understated."
            }
            Self::PrefixLength => {
                "The log does not show its prompts, so the shared prefix's length is inferred."
            }
            Self::KeysKeptApart => {
                "No new key is seen to hit, so each key's prompts are taken to open alike but to share no \
                 cacheable text with another key's. If they do, `--prefix-tokens N` gives its length."
            }
            Self::Openings => {
                "No prefix that conversations share could be inferred; `--prefix-tokens N` gives one."
            }
            Self::NothingShared => "No request is seen to repeat another's text.",
        }
    }

    /// The assumption's name, and what is assumed.
    fn name_and_value(self) -> (&'static str, &'static str) {
        match self {
            Self::Conversations => ("trace.conversations", "inferred from hits"),
            Self::PrefixLength => ("trace.prefix_tokens", "inferred"),
            Self::KeysKeptApart => ("trace.text_shared_across_keys", "none"),
            Self::Openings => ("trace.shared_prefix", "none"),
            Self::NothingShared => ("trace.repeated_text", "none"),
        }
    }
}

impl Trace {
    /// Its guesses, as a result lists them.
    pub fn assumptions(&self) -> Vec<Assumption> {
        let assumption = |inference: &Inference| {
            let (name, value) = inference.name_and_value();
            Assumption {
                name: name.to_owned(),
                of: "the log".to_owned(),
                value: value.into(),
                basis: Basis::Assumed,
                source: inference.sentence().to_owned(),
                date: None,
                range: None,
            }
        };
        self.inferred.iter().map(assumption).collect()
    }
}
