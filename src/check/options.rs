//! What a check is told, beside its subject.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::finding::Code;
use crate::catalog::{DeploymentType, Provider, Residency};

/// What request bodies do not say, and how to judge. In a scenario, whatever is given here replaces
/// its own value.
#[derive(Debug, Clone, Default, PartialEq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The model behind every request, whatever its `model` says.
    pub model: Option<String>,
    /// The model behind each deployment name; this goes before `model`.
    pub models: BTreeMap<String, String>,
    /// Who hosts it; the model's usual provider if left out.
    pub provider: Option<Provider>,
    /// The deployment's type; the provider's usual one if left out.
    pub deployment: Option<DeploymentType>,
    /// Where policy lets cached data be stored; anywhere if left out.
    pub cache_residency: Option<Residency>,
    /// A file of requests from before the change, to compare with.
    pub baseline: Option<PathBuf>,
    /// The most that the cost may rise over the baseline's, as a share: 0.05 for 5%.
    pub max_cost_increase: Option<f64>,
    /// The mean rate in production, for the cost of a month.
    pub rpm: Option<f64>,
    /// A scenario that gives the rate, and the provider and deployment where those are left out.
    pub scenario: Option<PathBuf>,
    /// Codes that are always errors.
    pub deny: Vec<Code>,
    /// Codes that are only warnings, unless denied.
    pub allow: Vec<Code>,
    /// Put keys and excerpts of prompts in the findings.
    pub show_text: bool,
}

impl Options {
    /// The first flag that was given and applies only to request bodies.
    pub(super) fn flag_for_requests(&self) -> Option<&'static str> {
        let flags = [
            ("--baseline", self.baseline.is_some()),
            ("--max-cost-increase", self.max_cost_increase.is_some()),
            ("--rpm", self.rpm.is_some()),
            ("--scenario", self.scenario.is_some()),
        ];
        flags.into_iter().find(|(_, is_given)| *is_given).map(|(flag, _)| flag)
    }
}
