//! Provisioned capacity.

use serde::{Deserialize, Serialize};

use super::deployment::{Billing, DeploymentType, Residency};
use crate::Result;
use crate::document::within;
use crate::units::choice;

choice! {
    /// What is reused on provisioned capacity that takes no breakpoints.
    #[derive(Default)]
    PtuMatching {
        /// Only an earlier request's whole prompt, as in implicit mode.
        #[default]
        Breakpoints = "breakpoints",
        /// Any matching prefix, as on earlier models.
        AnyPrefix = "any_prefix",
    }
}

/// Provisioned throughput units. Loads are in input tokens, with the other kinds weighted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ptu {
    /// Input tokens a minute that one PTU carries.
    pub input_tpm: f64,
    /// The load of an output token.
    pub output_weight: f64,
    /// The load of a cached token.
    pub read_weight: f64,
    /// The load of a written token.
    pub write_weight: f64,
    /// The longest prompt on provisioned capacity, where that is shorter than the model's.
    pub context_tokens: Option<u32>,
    /// Whether requests may mark breakpoints on provisioned capacity.
    pub explicit_breakpoints: bool,
    /// How a model that caches at breakpoints matches where it takes none.
    #[serde(default)]
    pub matches: PtuMatching,
    /// What a PTU costs an hour on any deployment type, in place of the types' own prices.
    usd_per_hour: Option<f64>,
    /// The same for a month's reservation.
    usd_per_month: Option<f64>,
    global: PtuTerms,
    data_zone: PtuTerms,
    regional: PtuTerms,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PtuTerms {
    minimum: u32,
    step: u32,
    usd_per_hour: f64,
    usd_per_month: f64,
}

impl Ptu {
    /// The hours in the month that costs are quoted for.
    pub const HOURS_A_MONTH: f64 = 730.0;

    /// The load of some tokens; `input` includes the cached and the written ones.
    #[inline]
    pub fn load(&self, input: f64, cached: f64, written: f64, output: f64) -> f64 {
        let plain = input - cached - written;
        plain + cached * self.read_weight + written * self.write_weight + output * self.output_weight
    }

    /// The smallest deployment that can be bought with at least `needed` PTUs.
    pub fn round_up(&self, needed: f64, kind: DeploymentType) -> u64 {
        let PtuTerms { minimum, step, .. } = *self.terms(kind);
        let steps = ((needed - f64::from(minimum)) / f64::from(step) - 1e-9).ceil().max(0.0);
        (f64::from(minimum) + steps * f64::from(step)) as u64
    }

    /// What one PTU costs for a month.
    pub fn usd_per_month(&self, kind: DeploymentType, billing: Billing) -> f64 {
        match billing {
            Billing::Hourly => {
                self.usd_per_hour.unwrap_or(self.terms(kind).usd_per_hour) * Self::HOURS_A_MONTH
            }
            Billing::Monthly => self.usd_per_month.unwrap_or(self.terms(kind).usd_per_month),
        }
    }

    /// The path, within `[ptu]`, of the price that [`Ptu::usd_per_month`] uses.
    pub(crate) fn price_path(&self, kind: DeploymentType, billing: Billing) -> String {
        let (field, for_any_type) = match billing {
            Billing::Hourly => ("usd_per_hour", self.usd_per_hour),
            Billing::Monthly => ("usd_per_month", self.usd_per_month),
        };
        if for_any_type.is_some() { field.to_owned() } else { format!("{}.{field}", kind.scope()) }
    }

    fn terms(&self, kind: DeploymentType) -> &PtuTerms {
        match kind.residency() {
            Residency::None => &self.global,
            Residency::Zone => &self.data_zone,
            Residency::Region => &self.regional,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        within("usd_per_hour", self.usd_per_hour.unwrap_or(0.0), 0.0..=1e6)?;
        within("usd_per_month", self.usd_per_month.unwrap_or(0.0), 0.0..=1e9)?;
        within("input_tpm", self.input_tpm, 1.0..=1e9)?;
        let weights = [
            ("output_weight", self.output_weight),
            ("read_weight", self.read_weight),
            ("write_weight", self.write_weight),
        ];
        weights.into_iter().try_for_each(|(name, weight)| within(name, weight, 0.0..=1e3))?;
        for (name, terms) in
            [("global", &self.global), ("data_zone", &self.data_zone), ("regional", &self.regional)]
        {
            within(&format!("{name}.step"), terms.step, 1..=1_000_000)?;
            within(&format!("{name}.usd_per_hour"), terms.usd_per_hour, 0.0..=1e6)?;
            within(&format!("{name}.usd_per_month"), terms.usd_per_month, 0.0..=1e9)?;
        }
        Ok(())
    }
}
