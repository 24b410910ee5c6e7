//! What a plan may buy, for how much traffic, and what it is compared with.

use serde::{Deserialize, Serialize};

use crate::catalog::{Billing, DeploymentType, Tier};
use crate::compare::{Allowed, billed_like};
use crate::scenario::Config;
use crate::{Error, Result};

/// The questions that a plan answers beyond its targets.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Plan for this many times the traffic, such as 1.6
    #[cfg_attr(feature = "cli", arg(long, value_name = "FACTOR", allow_negative_numbers = true))]
    pub growth: Option<f64>,
    /// The deployment types that may be bought [default: today's, as pay-as-you-go and as PTUs]
    #[cfg_attr(feature = "cli", arg(long, value_name = "TYPE,...", value_delimiter = ',', value_parser = named::<DeploymentType>))]
    pub allow_deployment: Vec<DeploymentType>,
    /// The longest commitment for PTUs: hourly, or a monthly reservation [default: today's]
    #[cfg_attr(feature = "cli", arg(long, value_name = "BILLING", value_parser = named::<Billing>))]
    pub commitment: Option<Billing>,
    /// Also plan on other models or providers: gpt-5.6, openai or gpt-5.6@openai
    #[cfg_attr(feature = "cli", arg(long, value_name = "MODEL,...", value_delimiter = ','))]
    pub compare: Vec<String>,
    /// Price PTUs, but stay on pay-as-you-go. A plan does so by itself where the daily shape is unknown.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(skip)]
    pub only_price_ptus: bool,
}

#[cfg(feature = "cli")]
fn named<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_value(text.into()).map_err(|error| error.to_string())
}

impl Options {
    /// What may be bought in place of `today`'s deployment.
    pub(super) fn allowed(&self, today: &Config) -> Result<Allowed> {
        let (deployment, kind) = (&today.deployment, today.deployment.kind());
        let is_sold = |kind: &DeploymentType| is_sold(today, *kind);
        if let Some(kind) = self.allow_deployment.iter().find(|kind| !is_sold(kind)) {
            let sold: Vec<&str> =
                DeploymentType::ALL.iter().copied().filter(is_sold).map(|kind| kind.name()).collect();
            return Err(Error::new(format!(
                "{} does not sell {} as `{kind}`",
                today.provider,
                today.model.name()
            ))
            .at("--allow-deployment")
            .help(format!("choose from {}", sold.join(", "))));
        }
        let kinds = match self.allow_deployment.is_empty() {
            true => [false, true]
                .map(|provisioned| billed_like(kind, provisioned))
                .into_iter()
                .filter(is_sold)
                .collect(),
            false => self.allow_deployment.clone(),
        };
        // Spillover is simulated without a quota, so it is no way around one.
        let has_quota = deployment.is_limited() && !kind.is_provisioned();
        let has_standard = kinds.iter().any(|kind| !kind.is_provisioned());
        Ok(Allowed {
            spillover: deployment.spillover || (has_standard && !has_quota),
            commitment: self.commitment.unwrap_or(deployment.ptu_billing),
            only_prices_ptus: self.only_price_ptus && !kind.is_provisioned(),
            kinds,
        })
    }
}

pub(super) fn is_sold(config: &Config, kind: DeploymentType) -> bool {
    // Batch, Flex and Priority are prices by the token.
    config.deployment_types().contains(&kind)
        && (!kind.is_provisioned() || config.deployment.tier == Tier::Standard)
}
