//! The top level of a scenario file, and its JSON Schema.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::json;
use toml::Table;

use super::Workload;
use crate::catalog::{CacheRules, Deployment, Fleet, Provider};
use crate::units::{Time, choice};

/// A prefixsim scenario.
// The sections stay tables here, because their defaults come from the catalogue.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "prefixsim scenario")]
pub(super) struct Fields {
    /// Names the report and its folder; the file's name if left out.
    pub name: Option<String>,
    /// What the scenario is meant to answer; it heads the report.
    pub question: Option<String>,
    /// What a reader of the report should know.
    pub remarks: Option<Vec<String>>,
    /// A built-in model, or the path of a model file.
    pub model: String,
    /// A built-in provider, or the path of a provider file; the model's usual one if left out.
    pub provider: Option<Provider>,
    /// One of the model's retention policies.
    pub retention: Option<String>,
    /// The state that a trial starts in: `"steady"`, unless `warmup` is given.
    pub start: Option<Start>,
    /// The length of a trial, warm-up included.
    pub duration: Option<Time>,
    /// The start of a trial, which is not recorded.
    pub warmup: Option<Time>,
    /// Independent runs of each cell.
    pub trials: Option<u32>,
    /// The same seed gives the same result.
    pub seed: Option<u64>,
    /// Where relative paths start; the scenario's own folder if left out.
    pub folder: Option<String>,
    /// The traffic.
    #[schemars(with = "Vec<Workload>")]
    pub workload: Vec<Table>,
    /// A fleet profile, and any of its fields.
    #[serde(default)]
    #[schemars(with = "Fleet")]
    pub fleet: Table,
    /// The deployment's type, residency and capacity.
    #[serde(default)]
    #[schemars(with = "Deployment")]
    pub deployment: Table,
    /// Several deployments that share no cache.
    #[serde(default)]
    pub gateway: Gateway,
    /// Overrides the rules of the model and its retention policies.
    #[serde(default)]
    #[schemars(with = "CacheRules")]
    pub cache: Table,
    /// Overrides the model's token prices, such as `input` or `storage`.
    #[serde(default, skip_serializing_if = "Table::is_empty")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub price: Table,
    /// Overrides the model's provisioned capacity, such as `usd_per_hour` or `matches`.
    #[serde(default, skip_serializing_if = "Table::is_empty")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub ptu: Table,
    /// Named variants: each has a `name` and the paths that it sets.
    #[schemars(with = "Option<Vec<serde_json::Map<String, serde_json::Value>>>")]
    case: Option<Table>,
    /// Paths and their values; every combination is a cell.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    sweep: Option<Table>,
}

choice! {
    /// The state that a trial starts in.
    Start {
        /// As if its traffic had always been running.
        Steady = "steady",
        /// With empty caches and no conversation open.
        Cold = "cold",
    }
}

choice! {
    /// How a gateway picks a deployment.
    Balance {
        /// Each in turn.
        RoundRobin = "round_robin",
        /// Any.
        Random = "random",
        /// The same one for the same conversation or key.
        Sticky = "sticky",
    }
}

choice! {
    /// What a sticky gateway keeps together.
    StickyBy {
        /// A conversation's requests.
        Conversation = "conversation",
        /// A cache key's requests.
        Key = "key",
    }
}

/// A balancer in front of deployments that each have their own fleet and capacity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Gateway {
    /// How many there are.
    pub deployments: u32,
    /// How it picks one.
    pub balance: Balance,
    /// What `"sticky"` keeps together.
    pub sticky_by: StickyBy,
}

impl Default for Gateway {
    fn default() -> Self {
        Self { deployments: 1, balance: Balance::RoundRobin, sticky_by: StickyBy::Conversation }
    }
}

/// The JSON Schema of a scenario, for editors.
pub fn schema() -> serde_json::Value {
    let schema: Schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Fields>();
    let mut schema = schema.to_value();
    // Whatever the catalogue, a case or the sweep can supply need not be written.
    schema["required"] = json!([]);
    for section in ["Workload", "Fleet", "Deployment", "CacheRules"] {
        schema["definitions"][section]["required"] = json!([]);
    }
    schema["definitions"]["Fleet"]["properties"]["profile"] =
        json!({ "description": "A built-in fleet, or the path of a fleet file.", "type": "string" });
    schema
}
