//! The defaults that a stored result ran with.
//!
//! A result spells out the values of its fleet and its cache rules. Those that the user did not set
//! are kept apart from the scenario, so that they repeat the run, yet give way to another choice of
//! model, provider, retention or fleet.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use toml::{Table, Value};

use crate::catalog::Model;
use crate::result::{Assumption, Basis};
use crate::{Error, Result};

/// Where a result's scenario holds the defaults that it cannot spell out for all its cells.
const FIELD: &str = "stored_defaults";
/// The source of a value that the user set.
const SET_BY_USER: &str = "the scenario";
/// The source of a stored default that is no longer the catalogue's.
const OUTDATED: &str = "the stored result";

/// A cell's model, provider and fleet, as its scenario writes them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Choices {
    pub model: Option<Value>,
    pub provider: Option<Value>,
    pub profile: Option<Value>,
}

impl Choices {
    pub(super) fn of(cell: &Table) -> Self {
        Self {
            model: cell.get("model").cloned(),
            provider: cell.get("provider").cloned(),
            profile: cell.get("fleet").and_then(|fleet| fleet.get("profile")).cloned(),
        }
    }
}

/// The defaults of the cells that ran with these choices under this retention.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Defaults {
    choices: Choices,
    retention: String,
    fleet: Table,
    cache: Table,
}

/// Empty unless the scenario came out of a result.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct StoredDefaults(Vec<Defaults>);

impl StoredDefaults {
    /// Takes out those that [`StoredDefaults::write_into`] has put into a scenario.
    pub(super) fn take_written(scenario: &mut Json) -> Result<Self> {
        let written = scenario.as_object_mut().and_then(|fields| fields.shift_remove(FIELD));
        let read = |json| serde_json::from_value(json).map_err(|cause| Error::field(FIELD, cause));
        written.map_or_else(|| Ok(Self::default()), read)
    }

    /// Takes the defaults that a run has spelt out from its scenario's `base`. `cells` has the
    /// choices and the retention of each of the run's cells.
    pub(super) fn take_spelt_out(
        &mut self,
        base: &mut Table,
        assumptions: &[Json],
        cells: &[(Choices, &str)],
    ) {
        let mut take = |section: &str| {
            let is_users = |field: &str| {
                let name = format!("{section}.{field}");
                field == "profile"
                    || assumptions.iter().any(|it| it["name"] == name && it["source"] == SET_BY_USER)
            };
            let Some(Value::Table(values)) = base.get_mut(section) else { return Table::new() };
            let (users, defaults) =
                std::mem::take(values).into_iter().partition(|(field, _)| is_users(field));
            *values = users;
            defaults
        };
        let (fleet, cache) = (take("fleet"), take("cache"));
        let earlier = self.0.len();
        for (choices, retentions) in cells {
            for retention in retentions.split(" + ") {
                if !self.0[earlier..]
                    .iter()
                    .any(|known| known.choices == *choices && known.retention == retention)
                {
                    let (fleet, cache) = (fleet.clone(), cache.clone());
                    self.0.push(Defaults {
                        choices: choices.clone(),
                        retention: retention.into(),
                        fleet,
                        cache,
                    });
                }
            }
        }
    }

    /// Drops the values of a section that the user has replaced as a whole.
    pub(super) fn forget(&mut self, section: &str) {
        for defaults in &mut self.0 {
            match section {
                "fleet" => defaults.fleet.clear(),
                "cache" => defaults.cache.clear(),
                _ => {}
            }
        }
    }

    /// The fleet's values for a cell. A provider's routing and an explicit cache each replace some
    /// of a fleet's, so they must be unchanged too.
    pub(super) fn fleet(&self, choices: &Choices, model: &Model, is_explicit: bool) -> Table {
        let applies = |stored: &&Defaults| {
            let (then, now) = (&stored.choices, choices);
            (&then.profile, &then.provider) == (&now.profile, &now.provider)
                && (now.provider.is_some() || then.model == now.model)
                && model.retention(&stored.retention).is_some_and(|policy| policy.explicit) == is_explicit
        };
        self.0.iter().filter(applies).flat_map(|stored| stored.fleet.clone()).collect()
    }

    /// The cache rules for a workload.
    pub(super) fn cache(&self, choices: &Choices, retention: &str) -> Table {
        let applies = |stored: &&Defaults| stored.choices == *choices && stored.retention == retention;
        self.0.iter().filter(applies).flat_map(|stored| stored.cache.clone()).collect()
    }

    /// Credits the result, and not the user, with the values that the cell's `fleet` and `cache` do not set.
    pub(super) fn label(&self, assumptions: &mut [Assumption], fleet: &Table, cache: &Table) {
        for assumption in assumptions.iter_mut().filter(|_| !self.0.is_empty()) {
            let is_unset = match assumption.name.split_once('.') {
                Some(("fleet", field)) => !fleet.contains_key(field),
                Some(("cache", field)) => !cache.contains_key(field),
                _ => false,
            };
            if is_unset && assumption.basis == Basis::Set && assumption.source == SET_BY_USER {
                assumption.source = OUTDATED.into();
            }
        }
    }

    /// Adds them to the `scenario` of a new result, if it would not run the same without them.
    pub(super) fn write_into(&self, scenario: &mut Json, assumptions: &[Assumption]) {
        let is_missing = |assumption: &Assumption| {
            let pointer = format!("/{}", assumption.name.replace('.', "/"));
            assumption.source == OUTDATED && scenario.pointer(&pointer).is_none()
        };
        if assumptions.iter().any(is_missing) {
            scenario[FIELD] = serde_json::json!(self);
        }
    }
}
