//! Token prices.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::deployment::{Deployment, Residency, Tier, Zone};
use crate::Result;
use crate::document::within;

/// US dollars per million tokens, on a Global deployment and the standard tier.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// Uncached input.
    pub input: f64,
    /// Cached input.
    pub cached: f64,
    /// Output.
    pub output: f64,
    /// Keeping an explicit cache for an hour.
    pub storage: Option<f64>,
    /// Prices for long prompts.
    pub long: Option<LongPrice>,
    /// What Data Zone deployments multiply every price by.
    pub data_zone_factor: Option<f64>,
    /// What Regional deployments multiply every price by.
    pub regional_factor: Option<f64>,
    /// Replaces both of those in the EU.
    pub eu_factor: Option<f64>,
    /// The other tiers that are sold, and what each multiplies every price by.
    #[serde(default)]
    pub tier: BTreeMap<Tier, f64>,
    /// Replaces a tier's factor for cached input.
    #[serde(default)]
    pub tier_cached: BTreeMap<Tier, f64>,
}

/// What prices are multiplied by when a prompt is long.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongPrice {
    /// The longest prompt at the usual prices.
    pub over_tokens: u32,
    /// For input, cached or not.
    pub input_factor: f64,
    /// For output.
    pub output_factor: f64,
}

/// What each token of one request costs, in US dollars.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rates {
    /// Input that is neither read from the cache nor written to it.
    pub input: f64,
    /// Input that is read from the cache.
    pub cached: f64,
    /// Input that is written to the cache, in place of the input price.
    pub written: f64,
    /// Output.
    pub output: f64,
}

impl Rates {
    /// The cost of some tokens; `input` includes the cached and the written ones.
    pub fn usd(&self, input: f64, cached: f64, written: f64, output: f64) -> f64 {
        let plain = input - cached - written;
        plain * self.input + cached * self.cached + written * self.written + output * self.output
    }
}

impl Price {
    /// The rates where writes cost nothing extra; `None` for a tier that is not sold.
    pub(super) fn rates(&self, prompt_tokens: u32, tier: Tier, deployment: &Deployment) -> Option<Rates> {
        let of_tier = if tier == Tier::Standard { 1.0 } else { *self.tier.get(&tier)? };
        let of_cached = self.tier_cached.get(&tier).copied().unwrap_or(of_tier);
        let per_token = self.place_factor(deployment).map_or(1.0, |(_, factor)| factor) / 1e6;
        let long = self.long.filter(|long| prompt_tokens > long.over_tokens);
        let per_input = per_token * long.map_or(1.0, |long| long.input_factor);
        let per_output = per_token * long.map_or(1.0, |long| long.output_factor);
        let input = self.input * of_tier * per_input;
        Some(Rates {
            input,
            cached: self.cached * of_cached * per_input,
            written: input,
            output: self.output * of_tier * per_output,
        })
    }

    /// The name and the value of the factor that a deployment's type and zone put on every price.
    pub(crate) fn place_factor(&self, deployment: &Deployment) -> Option<(&'static str, f64)> {
        let (name, factor) = match deployment.kind().residency() {
            Residency::None => return None,
            _ if deployment.zone == Zone::Eu && self.eu_factor.is_some() => ("eu_factor", self.eu_factor),
            Residency::Zone => ("data_zone_factor", self.data_zone_factor),
            Residency::Region => ("regional_factor", self.regional_factor),
        };
        Some((name, factor?))
    }

    pub(super) fn check(&self) -> Result<()> {
        let check = |name: &str, amount: Option<f64>| within(name, amount.unwrap_or(0.0), 0.0..=1e6);
        check("input", Some(self.input))?;
        check("cached", Some(self.cached))?;
        check("output", Some(self.output))?;
        check("storage", self.storage)?;
        check("long.input_factor", self.long.map(|long| long.input_factor))?;
        check("long.output_factor", self.long.map(|long| long.output_factor))?;
        check("data_zone_factor", self.data_zone_factor)?;
        check("regional_factor", self.regional_factor)?;
        check("eu_factor", self.eu_factor)?;
        for (section, factors) in [("tier", &self.tier), ("tier_cached", &self.tier_cached)] {
            factors
                .iter()
                .try_for_each(|(tier, &factor)| check(&format!("{section}.{tier}"), Some(factor)))?;
        }
        Ok(())
    }
}
