//! A model: its caching rules, retention policies, prices and provisioned capacity.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::Table;

use super::built_in::built_in_name;
use super::cache::CacheRules;
use super::deployment::{Deployment, DeploymentType, Residency, Tier};
use super::file::{Sourced, defaults};
use super::fleet::Profile;
use super::hosting;
use super::price::{Price, Rates};
use super::provider::{Api, Provider, RateLimits, Routing, Templates};
use super::ptu::Ptu;
use crate::document::{self, under, within};
use crate::units::Time;
use crate::{Error, Result};

/// A model as one provider offers it: the provider's file, with the model's laid over it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// Who hosts it here.
    pub provider: Provider,
    /// Who can host it, the usual one first; empty if its file names nobody.
    #[serde(default)]
    pub providers: Vec<Provider>,
    /// The provider's name, for reports.
    pub title: String,
    /// The fleet that a scenario gets when it names none.
    pub fleet: String,
    /// The deployment types that the provider sells, its usual one first.
    pub deployment_types: Vec<DeploymentType>,
    /// How the provider routes it.
    pub routing: Routing,
    /// What counts against its rate limits.
    pub limits: RateLimits,
    /// What its requests say about caching.
    #[serde(default)]
    pub api: Api,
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
    pub(crate) recipe: Templates,
    /// Defaults for a scenario's `[deployment]`.
    #[serde(default)]
    deployment: Table,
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
    /// Only OpenAI's Responses API takes it.
    #[serde(default)]
    pub responses_only: bool,
    /// The client creates a cache of the shared prefix, names it in requests, and pays for its storage.
    #[serde(default)]
    pub explicit: bool,
    /// How long such a cache is paid for: the `max_age` that is in force.
    #[serde(default)]
    pub(crate) stored_for: Time,
    #[serde(default)]
    cache: Table,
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
        Self::open(name, Some(provider))
    }

    /// Like [`Model::load`]. With no `provider`, takes the one that the name implies, as
    /// `bedrock/claude-opus-4-6` does, or else the model's usual one.
    pub fn open(name: &str, provider: Option<Provider>) -> Result<Self> {
        hosting::combine(name, provider)
            .and_then(|file| Self::read(&file).map_err(|error| file.locate(error)))
    }

    /// The built-in model that a log or a request calls `name`. Such a name never opens a file.
    pub fn built_in(name: &str, provider: Option<Provider>) -> Option<Self> {
        built_in_name(name).and_then(|_| Self::open(name, provider).ok())
    }

    /// The same model with a scenario's own `price` and `ptu` values.
    pub(crate) fn with(&self, overrides: Table) -> Result<Self> {
        let mut file = self.file.clone();
        file.set(overrides)?;
        Self::read(&file)
    }

    fn read(file: &Sourced) -> Result<Self> {
        let mut values = file.values(&Table::new());
        let types = values.get("deployment_types").cloned();
        let types: Vec<DeploymentType> = types.and_then(|types| types.try_into().ok()).unwrap_or_default();
        if !types.iter().any(|kind| kind.is_provisioned()) || file.get("ptu.input_tpm").is_none() {
            values.remove("ptu");
        }
        let model = Self { file: file.clone(), ..document::read(values, "")? };
        model.check().map(|()| model)
    }

    /// The policy called `name`, if the model offers it.
    pub fn retention(&self, name: &str) -> Option<&Policy> {
        self.retention.get(name).filter(|_| self.retentions.iter().any(|offered| offered == name))
    }

    /// What each token of a request costs, when its writes are under `policy`; `None` for a tier that
    /// is not sold.
    pub fn rates(
        &self,
        prompt_tokens: u32,
        policy: &Policy,
        tier: Tier,
        deployment: &Deployment,
    ) -> Option<Rates> {
        let mut rates = self.price.rates(prompt_tokens, tier, deployment)?;
        rates.written *= policy.write_price.unwrap_or(1.0);
        if policy.explicit {
            // Creating the cache is a call of its own, so the request that needed it also reads it.
            let hours = policy.stored_for.secs() / Time::HOUR.secs();
            rates.written += rates.cached + self.price.storage.unwrap_or(0.0) / 1e6 * hours;
        }
        Some(rates)
    }

    /// Whether requests may mark breakpoints on this type of deployment.
    pub fn takes_breakpoints(&self, kind: DeploymentType) -> bool {
        let barred = kind.is_provisioned() && self.ptu.as_ref().is_some_and(|ptu| !ptu.explicit_breakpoints);
        self.breakpoints && !barred
    }

    /// A fleet's values, with those that the provider's routing replaces.
    pub(crate) fn fleet_file(&self, profile: &Profile) -> Sourced {
        let mut file = profile.file.clone();
        if !self.routing.overflows {
            file.overlay_built_in(defaults().section("no_overflow"));
        }
        file
    }

    /// The cache rules that were measured on a fleet, and replace this model's under `retention`.
    pub(crate) fn measured_rules(&self, profile: &Profile, retention: &str) -> Sourced {
        // An explicit cache lasts as long as it is paid for, whatever the fleet is like.
        if self.retention(retention).is_some_and(|policy| policy.explicit) {
            return Sourced::default();
        }
        profile.cache_rules_for(self.provider.name(), self.name(), retention)
    }

    /// The defaults of a scenario's `[deployment]` for this model.
    pub(crate) fn deployment_defaults(&self) -> Sourced {
        let mut all = defaults().section("deployment");
        all.overlay(self.file.section("deployment"));
        all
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
        if stated.is_none() && policy.must_be_stated && self.retentions.len() > 1 {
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
        under("price", self.price.check())?;
        Deployment::read(&self.deployment_defaults(), &Table::new())?;
        if self.deployment_types.is_empty() {
            return Err(Error::field("deployment_types", "is empty").help("list \"global_standard\""));
        }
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
