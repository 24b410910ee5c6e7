//! The one setting that a scenario describes, which the recommendation is set beside.

use std::sync::Arc;

use super::options::Options;
use crate::catalog::{Model, Provider, Residency, built_in_name};
use crate::compare::{Candidates, Decision, Runner, Targets, billed_like};
use crate::result::Basis;
use crate::scenario::{Config, Load, Study, Table, Value};
use crate::sweep::Progress;
use crate::{Error, Result, Scenario};

/// The retention that the providers fall back to, and that a scenario must otherwise state.
const FALLBACK: &str = "in_memory";
const GROWTH: std::ops::RangeInclusive<f64> = 0.01..=1000.0;

pub(super) struct Today {
    /// With no sweep or cases, and no residency rule, so that what the rule forbids can be priced.
    pub scenario: Scenario,
    pub residency: Residency,
    pub study: Study,
}

impl Today {
    /// The scenario's setting, at `growth` times its traffic.
    pub(super) fn of(written: &Scenario, growth: Option<f64>) -> Result<Self> {
        let today = Self::of_first(written)?;
        let Some(factor) = growth else { return Ok(today) };
        if !GROWTH.contains(&factor) {
            let message = format!("{factor} is not a factor from {} to {}", GROWTH.start(), GROWTH.end());
            return Err(Error::new(message).at("--growth").help("for 60% more traffic, write --growth 1.6"));
        }
        let notes = today.study.notes.clone();
        let mut grown = today.replaced(today.grown(factor)?)?;
        grown.study.notes.retain(|note| !notes.contains(note));
        grown.study.notes.splice(..0, notes);
        Ok(grown)
    }

    fn of_first(written: &Scenario) -> Result<Self> {
        let table = written.to_table();
        let mut scenario = written.clone();
        scenario.set("sweep", Table::new())?;
        scenario.set("case", Vec::<Value>::new())?;
        let (found, note) = match Self::of_one(scenario.clone()) {
            found if written.cell_count() == 1 && found.is_ok() => return found,
            Ok(found) => (found, "`plan` runs a search of its own, so the sweep and the cases are left out."),
            Err(_) => {
                first_cell(&table).iter().try_for_each(|(path, value)| scenario.set(path, value.clone()))?;
                (Self::of_one(scenario)?, "Today's setting is the first cell of the cases and the sweep.")
            }
        };
        Ok(found.noting(note))
    }

    fn of_one(mut scenario: Scenario) -> Result<Self> {
        let table = scenario.to_table();
        let rule = table.get("deployment").and_then(|deployment| deployment.get("cache_residency"));
        // A rule that cannot be read stays, for resolving to say what is wrong with it.
        let residency = rule.and_then(|rule| rule.clone().try_into().ok());
        if residency.is_some() {
            scenario.set("deployment.cache_residency", Residency::None.name())?;
        }
        let study = match scenario.resolve() {
            Err(error) if error.field.as_deref() == Some("retention") && !table.contains_key("retention") => {
                scenario.set("retention", FALLBACK)?;
                scenario.resolve()
            }
            study => study,
        }?;
        // A result's `scenario`, taken out of it, spells out one retention's cache rules and no longer
        // tells them from the user's. They must not be forced on the other retentions.
        let is_spelt_out = table.get("cache").is_some_and(|cache| cache.get("keep_later_expiry").is_some());
        let mut rules = study.assumptions.iter().filter(|assumption| assumption.name.starts_with("cache."));
        if is_spelt_out && rules.all(|rule| rule.basis != Basis::Set) {
            scenario.set("cache", Table::new())?;
        }
        Ok(Self { scenario, residency: residency.unwrap_or(Residency::None), study })
    }

    fn noting(mut self, note: &str) -> Self {
        self.study.notes.push(note.to_owned());
        self
    }

    pub(super) fn config(&self) -> &Config {
        &self.study.cells[0]
    }

    /// Searches all that may be bought and changed.
    pub(super) fn decide<'a>(
        &'a self,
        targets: &Targets,
        options: &Options,
        progress: &'a Progress,
    ) -> Result<Decision<'a>> {
        let (config, allowed) = (self.config(), options.allowed(self.config())?);
        let can_refuse =
            config.deployment.is_limited() || allowed.kinds.iter().any(|kind| kind.is_provisioned());
        let candidates = Candidates::new(config, self.residency, targets.allow_overflow);
        Decision::make(
            Runner::new(&self.scenario, candidates, targets.completed(can_refuse)?, progress)?,
            allowed,
        )
    }

    /// Another scenario under the same residency rule.
    fn replaced(&self, scenario: Scenario) -> Result<Self> {
        Ok(Self { study: scenario.resolve()?, scenario, residency: self.residency })
    }

    /// The same with one value changed.
    pub(super) fn with(&self, path: &str, value: Value) -> Result<Self> {
        let mut scenario = self.scenario.clone();
        scenario.set(path, value)?;
        self.replaced(scenario)
    }

    fn workloads(&self) -> Vec<Table> {
        let written = self.scenario.to_table().remove("workload");
        written.and_then(|list| list.try_into().ok()).unwrap_or_default()
    }

    /// The same with each shared prefix that is too short to be cached padded to the minimum, and that minimum.
    pub(super) fn with_cacheable_prefixes(&self) -> Result<Option<(Self, u32)>> {
        let (mut workloads, mut minimum) = (self.workloads(), None);
        for (table, Load { workload, rules, .. }) in workloads.iter_mut().zip(&self.config().loads) {
            let is_short = (1..rules.min_tokens).contains(&workload.prefix_tokens.unwrap_or(0));
            if is_short && workload.trace.is_none() {
                table.insert("prefix_tokens".into(), rules.min_tokens.into());
                minimum = Some(rules.min_tokens);
            }
        }
        minimum.map(|minimum| Ok((self.with("workload", workloads.into())?, minimum))).transpose()
    }

    /// The scenario with `factor` times the traffic.
    pub(super) fn grown(&self, factor: f64) -> Result<Scenario> {
        let (mut scenario, mut workloads) = (self.scenario.clone(), self.workloads());
        for (table, load) in workloads.iter_mut().zip(&self.config().loads) {
            let (field, amount) =
                match (load.trace.as_ref().zip(load.workload.trace.as_ref()), table.get("peak_rpm")) {
                    (Some((trace, name)), _) => {
                        scenario.provide_trace(name, Arc::new(trace.scaled(factor)?));
                        ("copies", load.workload.scale)
                    }
                    (None, Some(peak)) => ("peak_rpm", peak.clone().try_into().unwrap_or_default()),
                    (None, None) => ("rpm", load.workload.rpm),
                };
            // Rounding keeps 100 times 1.1 from showing as 110.00000000000001.
            table.insert(field.into(), ((amount * factor * 1e9).round() / 1e9).into());
        }
        scenario.set("workload", workloads).map(|()| scenario)
    }

    /// The same traffic on `name`: a model, a provider, or `MODEL@PROVIDER`. What belongs to today's
    /// model or provider goes back to the other's defaults.
    pub(super) fn on_model(&self, name: &str) -> Result<Self> {
        let flag = format!("--compare {name}");
        let (config, written) = (self.config(), self.scenario.to_table());
        let provider_of = |name: &str| name.parse::<Provider>().map_err(|cause| Error::new(cause).at(&flag));
        let is_provider =
            built_in_name(name).is_none() && Provider::all().iter().any(|known| known.name() == name);
        let (model_name, provider) = match name.rsplit_once('@') {
            _ if is_provider => (written["model"].as_str().unwrap_or_default(), Some(provider_of(name)?)),
            // Vertex writes a model's date after an @.
            Some((model, provider)) if !provider.starts_with(|c: char| c.is_ascii_digit()) => {
                (model, Some(provider_of(provider)?))
            }
            _ => (name, None),
        };
        let on_todays =
            provider.is_none().then(|| Model::open(model_name, Some(config.provider)).ok()).flatten();
        let model = on_todays
            .map_or_else(|| Model::open(model_name, provider), Ok)
            .map_err(|error| error.at(&flag))?;

        let (mut scenario, mut workloads) = (self.scenario.clone(), self.workloads());
        for (table, load) in workloads.iter_mut().zip(&config.loads) {
            table.retain(|field, _| !["retention", "breakpoints", "keep_alive"].contains(&field));
            table.extend((!model.routing.takes_key).then(|| ("key".to_owned(), "none".into())));
            // The log's rows are still those of today's model.
            if let Some((trace, name)) = load.trace.clone().zip(load.workload.trace.as_ref()) {
                scenario.provide_trace(name, trace);
            }
        }
        scenario.set("workload", workloads)?;
        scenario.set_from(&flag, "model", model_name)?;
        scenario.set_from(&flag, "provider", model.provider.name())?;
        scenario.set("retention", model.default_retention.as_str())?;
        let of_the_provider =
            ["fleet", "deployment"].into_iter().filter(|_| model.provider != config.provider);
        for section in ["cache", "price", "ptu"].into_iter().chain(of_the_provider) {
            scenario.set(section, Table::new())?;
        }
        let kind = billed_like(config.deployment.kind(), false);
        if model.deployment_types.contains(&kind)
            && (model.ptu.is_none() || model.provider != config.provider)
        {
            scenario.set("deployment.type", kind.name())?;
            scenario.set("deployment.ptu", "none")?;
            scenario.set("deployment.spillover", false)?;
        }
        self.replaced(scenario)
    }

    /// The scenario with no defaults but its name, folder, provider and fleet: planned again, it gives the same plan.
    pub(super) fn written(&self) -> serde_json::Value {
        let mut written = serde_json::json!(self.scenario.to_table());
        for field in
            ["name", "folder", "provider"].into_iter().filter(|field| !self.study.scenario[field].is_null())
        {
            written[field] = self.study.scenario[field].clone();
        }
        written["fleet"]["profile"] = self.study.scenario["fleet"]["profile"].clone();
        written["deployment"]["cache_residency"] = self.residency.name().into();
        self.scenario.add_stored_defaults(&mut written, &self.study.assumptions);
        written
    }
}

/// What the first case, and the first value of each axis, set.
fn first_cell(scenario: &Table) -> Table {
    let first_case = scenario.get("case").and_then(|cases| cases.get(0)?.as_table());
    let mut settings = first_case.cloned().unwrap_or_default();
    settings.remove("name");
    let axes = scenario.get("sweep").and_then(Value::as_table).into_iter().flatten();
    settings.extend(axes.filter_map(|(path, values)| Some((path.clone(), values.get(0)?.clone()))));
    settings
}
