//! The values that a result rests on.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A value that the run took from a model or fleet file, or from the scenario in its place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assumption {
    /// A dotted path, such as `fleet.slots`, `cache.idle` or `price.input`.
    pub name: String,
    /// The model, retention policy or fleet that it belongs to.
    pub of: String,
    /// As a scenario would spell it.
    pub value: Value,
    /// How far to trust it.
    pub basis: Basis,
    /// Where it comes from, or why it was chosen.
    pub source: String,
    /// The source's date, where it has one.
    pub date: Option<String>,
    /// The low and the high end of what is plausible.
    pub range: Option<[Value; 2]>,
}

/// How far to trust a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The vendor states it.
    Documented,
    /// It was measured, in public data or in the user's log.
    Measured,
    /// Nobody outside the provider knows.
    Assumed,
    /// The user's own file or flag sets it.
    Set,
}
