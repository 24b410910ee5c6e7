//! A model: its caching rules, retention policies, prices and provisioned capacity.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::{Billing, DeploymentType, Kind, Provider, Residency, Sourced};
use crate::document::{self, under, within};
use crate::units::{Limit, Quantity, Time};
use crate::{Error, Result};

/// A model as one provider offers it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// The longest prompt that it takes.
    pub context_tokens: u32,
    /// Entries are written and matched only at breakpoints.
    #[serde(default)]
    pub breakpoints: bool,
    /// The retention policies that it offers, shortest first.
    pub retentions: Vec<String>,
    /// The one that applies when a request names none.
    pub default_retention: String,
    /// Token prices.
    pub price: Price,
    /// Provisioned capacity, where it is sold.
    pub ptu: Option<Ptu>,
    #[serde(default)]
    cache: Table,
    retention: BTreeMap<String, Policy>,
    #[serde(default)]
    pub(crate) file: Sourced,
}

/// A retention policy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// What a written token costs as a multiple of the input price; absent where writes are free.
    pub write_price: Option<f64>,
    /// Entries outlive the machine's memory, in its local storage. Where that storage is depends on
    /// the deployment type.
    #[serde(default)]
    pub extended: bool,
    /// It is too short to be had by default: leaving retention out is an error.
    #[serde(default)]
    pub must_be_stated: bool,
    #[serde(default)]
    cache: Table,
}

/// What is cached, and for how long.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CacheRules {
    /// The shortest prompt that is stored, and the shortest match that counts.
    pub min_tokens: u32,
    /// A match is rounded down to a multiple of this.
    pub step_tokens: u32,
    /// How long an entry lasts after a use.
    #[serde(default)]
    pub idle: Limit<Quantity<Time>>,
    /// The probability that it lasts longer instead, up to `idle_cap`.
    #[serde(default)]
    pub linger: f64,
    /// Nothing lasts longer than this after its last use.
    #[serde(default)]
    pub idle_cap: Limit<Time>,
    /// Nothing lasts longer than this after it was written.
    #[serde(default)]
    pub max_age: Limit<Time>,
    /// A use never brings an entry's expiry forward.
    #[serde(default)]
    pub keep_later_expiry: bool,
    /// Entries written under one key match under another.
    #[serde(default)]
    pub share_across_keys: bool,
}

/// US dollars per million tokens, on a Global deployment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// Uncached input.
    pub input: f64,
    /// Cached input.
    pub cached: f64,
    /// Output.
    pub output: f64,
    /// Prices for long prompts.
    pub long: Option<LongPrice>,
    /// What Data Zone deployments multiply every price by.
    pub data_zone_factor: Option<f64>,
    /// What Regional deployments multiply every price by.
    pub regional_factor: Option<f64>,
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

/// Why a retention cannot be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RetentionFault {
    /// It was left out, and the default must be stated.
    Missing,
    /// The model has no such policy.
    NotOffered,
    /// The deployment type does not keep its data where policy requires.
    Residency,
}

impl Model {
    /// Loads a built-in model by name, or a file by path.
    pub fn load(name: &str, provider: Provider) -> Result<Self> {
        let mut file = Sourced::load(Kind::Model, name)?;
        let differences = file.take(&format!("provider.{provider}"));
        for other in Provider::ALL {
            file.take(&format!("provider.{other}"));
        }
        file.overlay(differences);
        // Only Azure sells PTUs, and only for the models whose files give a rate.
        if provider != Provider::Azure || !file.section("ptu").values(&Table::new()).contains_key("input_tpm")
        {
            file.take("ptu");
        }
        Ok(Self { file: file.clone(), ..file.read(Self::check)? })
    }

    /// Its name, or its file's.
    pub fn name(&self) -> &str {
        &self.file.name
    }

    /// The name and the policy that `stated` means. Retention fails closed: nothing is guessed.
    pub fn policy(
        &self,
        stated: Option<&str>,
        kind: DeploymentType,
        residency: Residency,
    ) -> Result<(&str, &Policy), (RetentionFault, Box<Error>)> {
        let (model, wanted) = (self.name(), stated.unwrap_or(&self.default_retention));
        let choices: Vec<_> = self.retentions.iter().map(|name| format!("retention = \"{name}\"")).collect();
        let state_one = format!("state {}", choices.join(" or "));
        let refuse = |fault, message: String, help: &str| {
            Err((fault, Box::new(Error::field("retention", message).help(help))))
        };

        let Some(name) = self.retentions.iter().find(|name| name.eq_ignore_ascii_case(wanted.trim())) else {
            return refuse(
                RetentionFault::NotOffered,
                format!("{model} does not offer `{wanted}`"),
                &state_one,
            );
        };
        let policy = &self.retention[name];
        if stated.is_none() && policy.must_be_stated {
            let message = format!("is not stated, and {model} would silently fall back to `{name}`");
            return refuse(RetentionFault::Missing, message, &state_one);
        }
        if policy.extended && kind.residency() < residency {
            let message = format!(
                "`{name}` on a {kind} deployment does not keep cached data in the {residency}, \
                 which cache_residency = \"{residency}\" requires"
            );
            let local = self.retentions.iter().find(|name| !self.retention[*name].extended);
            let or_local = local.map(|name| format!(", or retention = \"{name}\"")).unwrap_or_default();
            let help = format!("use a {} deployment{or_local}", kind.giving(residency));
            return refuse(RetentionFault::Residency, message, &help);
        }
        Ok((name, policy))
    }

    /// The cache rules under `policy`, with `overrides` in their place.
    pub fn rules(&self, policy: &Policy, overrides: &Table) -> Result<CacheRules> {
        let layers = [&self.cache, &policy.cache, overrides];
        CacheRules::read(layers.into_iter().flat_map(Table::clone).collect())
    }

    fn check(&self) -> Result<()> {
        within("context_tokens", self.context_tokens, 1..=100_000_000)?;
        let Price { input, cached, output, long, data_zone_factor, regional_factor } = self.price;
        let amounts = [
            ("price.input", Some(input)),
            ("price.cached", Some(cached)),
            ("price.output", Some(output)),
            ("price.long.input_factor", long.map(|long| long.input_factor)),
            ("price.long.output_factor", long.map(|long| long.output_factor)),
            ("price.data_zone_factor", data_zone_factor),
            ("price.regional_factor", regional_factor),
        ];
        amounts.into_iter().try_for_each(|(name, amount)| within(name, amount.unwrap_or(0.0), 0.0..=1e6))?;
        under("ptu", self.ptu.as_ref().map_or(Ok(()), Ptu::check))?;
        if !self.retentions.contains(&self.default_retention) {
            return Err(Error::field("default_retention", "is not among `retentions`"));
        }
        self.retentions.iter().try_for_each(|name| {
            let policy = self.retention.get(name).ok_or_else(|| {
                Error::field("retentions", format!("`{name}` has no [retention.{name}] table"))
                    .suggest(name, self.retention.keys())
            })?;
            within(&format!("retention.{name}.write_price"), policy.write_price.unwrap_or(0.0), 0.0..=1e6)?;
            self.rules(policy, &Table::new()).map(drop).map_err(|error| {
                let field = error.field.as_deref().unwrap_or_default().split('.').nth(1).unwrap_or_default();
                let section = if policy.cache.contains_key(field) {
                    format!("retention.{name}")
                } else {
                    String::new()
                };
                error.under(&section)
            })
        })
    }
}

impl CacheRules {
    pub(super) fn read(table: Table) -> Result<Self> {
        let rules: Self = document::read(table, "cache")?;
        within("cache.step_tokens", rules.step_tokens, 1..=u32::MAX)?;
        within("cache.linger", rules.linger, 0.0..=1.0)?;
        Ok(rules)
    }
}

impl Price {
    /// What a deployment type multiplies every price by.
    pub fn factor(&self, kind: DeploymentType) -> f64 {
        let factor = match kind.residency() {
            Residency::None => None,
            Residency::Zone => self.data_zone_factor,
            Residency::Region => self.regional_factor,
        };
        factor.unwrap_or(1.0)
    }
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
            Billing::Hourly => self.terms(kind).usd_per_hour * Self::HOURS_A_MONTH,
            Billing::Monthly => self.terms(kind).usd_per_month,
        }
    }

    fn terms(&self, kind: DeploymentType) -> &PtuTerms {
        match kind.residency() {
            Residency::None => &self.global,
            Residency::Zone => &self.data_zone,
            Residency::Region => &self.regional,
        }
    }

    fn check(&self) -> Result<()> {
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
