//! The one setting that a scenario describes, which the recommendation is set beside.

use crate::catalog::Residency;
use crate::result::Basis;
use crate::scenario::{Config, Study, Table, Value};
use crate::{Result, Scenario};

/// The retention that the providers fall back to, and that a scenario must otherwise state.
const FALLBACK: &str = "in_memory";

pub(super) struct Today {
    /// With no sweep or cases, and no residency rule, so that what the rule forbids can be priced.
    pub scenario: Scenario,
    pub residency: Residency,
    pub study: Study,
}

impl Today {
    pub(super) fn of(written: &Scenario) -> Result<Self> {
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
        // A result spells out its retention's cache rules, which must not be forced on the others.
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

    /// The scenario with no defaults but its name and folder: planned again, it gives the same plan.
    pub(super) fn written(&self) -> serde_json::Value {
        let mut written = serde_json::json!(self.scenario.to_table());
        for field in ["name", "folder"].into_iter().filter(|field| !self.study.scenario[field].is_null()) {
            written[field] = self.study.scenario[field].clone();
        }
        written["deployment"]["cache_residency"] = self.residency.name().into();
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
