//! What a fit produces.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Field;
use crate::result::{Figure, ReuseShape};
use crate::stats::Period;

/// A fleet estimated from a log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FitResult {
    /// See [`crate::result::FORMAT`].
    pub format: u32,
    /// The log's name, without folder or extension.
    pub name: String,
    /// The model whose rules the fit assumes.
    pub model: String,
    /// The retention policy that it assumes, and that a fitted `idle` belongs to.
    pub retention: String,
    /// How many requests it was fitted on: the earlier part of the log.
    pub requests: u64,
    /// What the log tells, with 95% intervals. An end is null where the log sets no limit.
    pub fleet: BTreeMap<Field, Figure>,
    /// Who hosts the model.
    #[serde(default)]
    pub provider: String,
    /// The fleet that gives the defaults.
    #[serde(default)]
    pub default_fleet: String,
    /// What it does not tell. These keep their defaults.
    pub unidentified: Vec<Field>,
    /// For every field, what it was estimated from or why it could not be.
    pub evidence: BTreeMap<Field, String>,
    /// Every field's value before the fit; null for no limit.
    pub defaults: BTreeMap<Field, Option<f64>>,
    /// Slow spells. Their latencies count in neither the fit nor the hold-out.
    pub congestion: Vec<SlowSpell>,
    /// The later part of the log, against the simulation of it.
    pub holdout: Holdout,
    /// The whole log over time.
    pub timeline: Vec<Period>,
    /// The fleet file's text.
    pub fleet_file: String,
    /// What was skipped, inferred or assumed in the log.
    pub notes: Vec<String>,
}

/// A congestion episode in a log.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SlowSpell {
    /// The arrival of its first request, since the log's first.
    pub start_s: f64,
    /// The arrival of its last.
    pub end_s: f64,
    /// The requests that arrived in it.
    pub requests: u64,
    /// How much longer than in calm times its median request took.
    pub delay_p50_s: f64,
    /// The same at the 95th percentile.
    pub delay_p95_s: f64,
}

/// How well the fleet predicts requests that it was not fitted on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Holdout {
    /// Where they begin, since the log's first request.
    pub start_s: f64,
    /// How many they are, outside congestion episodes. Hits are judged inside them too.
    pub requests: u64,
    /// Cached tokens over input tokens. Like the rest, it is null where the log does not have it.
    pub hit_ratio: Option<Prediction>,
    /// The same over follow-ups: later turns whose prompt did not shrink.
    #[serde(default)]
    pub follow_up_hit_ratio: Option<Prediction>,
    /// The share of follow-ups that found at least 90% of the previous prompt cached.
    #[serde(default)]
    pub kept: Option<Prediction>,
    /// The share that found less than half of it.
    #[serde(default)]
    pub lost: Option<Prediction>,
    /// The whole shape of reuse.
    #[serde(default)]
    pub reuse: Shapes,
    /// The median TTFT.
    pub ttft_p50_s: Option<Prediction>,
    /// Its 95th percentile.
    pub ttft_p95_s: Option<Prediction>,
    /// The median total latency.
    pub total_p50_s: Option<Prediction>,
    /// Its 95th percentile.
    pub total_p95_s: Option<Prediction>,
}

/// One figure of the hold-out.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    /// In the log.
    pub observed: f64,
    /// Simulated on the fitted fleet.
    pub fitted: f64,
    /// Simulated on the fleet before the fit.
    pub default: f64,
    /// `fitted` less `observed`.
    pub error: f64,
}

/// The shape of reuse in the hold-out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Shapes {
    /// In the log.
    pub observed: ReuseShape,
    /// Simulated on the fitted fleet.
    pub fitted: ReuseShape,
    /// Simulated on the fleet before the fit.
    pub default: ReuseShape,
}
