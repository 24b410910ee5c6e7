//! One cell of a scenario, checked and with every default filled in.

mod offers;
mod resolve;

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Map;

pub use offers::OpenQuestion;
pub(super) use resolve::{Faults, Resolved, resolve};

use super::{Gateway, Start, Turnover, Workload};
use crate::catalog::{CacheRules, Deployment, Fleet, Model, Policy, Provider};
use crate::trace::Trace;
use crate::units::Time;

/// All that a trial needs. It can be serialised for another process, all but its traces.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Config {
    /// The value of each axis of the sweep.
    pub settings: Map<String, serde_json::Value>,
    /// The model.
    #[serde(serialize_with = "write_model", deserialize_with = "read_model")]
    pub model: Arc<Model>,
    /// Who hosts it.
    pub provider: Provider,
    /// The longest prompt that the model takes on this deployment.
    pub context_tokens: u32,
    /// The fleet profile's name.
    pub fleet_name: String,
    /// The machines behind each deployment.
    pub fleet: Fleet,
    /// Each machine's slots, with `"tight"` worked out.
    pub slots: u32,
    /// Each deployment.
    pub deployment: Deployment,
    /// What stands in front of the deployments.
    pub gateway: Gateway,
    /// The traffic.
    pub loads: Vec<Load>,
    /// The state that a trial starts in.
    pub start: Start,
    /// What is simulated before time zero to reach the steady state; zero for a cold start.
    pub history: Time,
    /// How long eviction takes to reach text from before that history.
    pub turnover: Turnover,
    /// The start of a trial, which is not recorded.
    pub warmup: Time,
    /// The length of a trial.
    pub duration: Time,
    /// How many trials to run.
    pub trials: u32,
    /// The seed of all their draws.
    pub seed: u64,
}

fn write_model<S: Serializer>(model: &Model, serializer: S) -> Result<S::Ok, S::Error> {
    model.serialize(serializer)
}

fn read_model<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Model>, D::Error> {
    Model::deserialize(deserializer).map(Arc::new)
}

/// A workload, with the retention that it runs under.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Load {
    /// As written, with defaults.
    pub workload: Workload,
    /// The retention policy's name.
    pub retention: String,
    /// The policy.
    pub policy: Policy,
    /// The cache rules under it.
    pub rules: CacheRules,
    /// The log that it plays, if any.
    #[serde(skip)]
    pub trace: Option<Arc<Trace>>,
    /// The rate of its shared prefix: over all variants, and all workloads that share it.
    pub prefix_rpm: f64,
    /// The same at its peak: the top of the curve or the spike, or a log's busiest hour.
    pub peak_prefix_rpm: f64,
    /// The fleet's overflow rate, from which `buckets = "auto"` is sized.
    pub overflow_rpm: Option<u32>,
    /// The mean number of turns that a conversation sets out to have.
    pub mean_turns: f64,
    /// Its `key_group` as a number; 0 for none.
    pub key_group: u8,
}
