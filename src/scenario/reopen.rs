//! The scenario in a stored result.

use std::sync::Arc;

use serde_json::Value as Json;

use super::Scenario;
use super::paths::{Edit, Origin};
use super::stored::{Choices, StoredDefaults};
use crate::catalog::{Fleet, Provider, is_path};
use crate::document::Document;
use crate::result::FORMAT;
use crate::{Error, Result};

impl Scenario {
    /// Reads a scenario in JSON, or takes the one out of a result.
    pub fn from_json(json: &Json, name: &str) -> Result<Self> {
        check_kind(json).map_err(|error| error.at(name))?;
        let mut written = json.get("scenario").unwrap_or(json).clone();
        let stored = StoredDefaults::take_written(&mut written).map_err(|error| error.at(name))?;
        let table = serde_path_to_error::deserialize(written)
            .map_err(|error| Error::field(error.path(), error.inner()).at(name))?;
        let mut scenario = Self::new(table, Document { name: name.to_owned(), text: String::new() })?;
        scenario.stored = Arc::new(stored);

        // A plan's own cells are the settings that it tried, and its scenario spells nothing out.
        if let Some(today) = json.get("today") {
            scenario.name_what_ran(&[&today["setup"]])?;
        } else if let Some(cells) = json["cells"].as_array().filter(|all| all.len() == scenario.cell_count())
        {
            let setups: Vec<&Json> = cells.iter().map(|cell| &cell["setup"]).collect();
            scenario.name_what_ran(&setups)?;
            let retentions = setups.iter().map(|setup| setup["retention"].as_str().unwrap_or_default());
            let cells: Vec<_> = scenario.choices(setups.len()).into_iter().zip(retentions).collect();
            if let Some(assumptions) = json["assumptions"].as_array() {
                Arc::make_mut(&mut scenario.stored).take_spelt_out(&mut scenario.base, assumptions, &cells);
            }
        }
        Ok(scenario)
    }

    /// The choices of the first `count` cells.
    fn choices(&self, count: usize) -> Vec<Choices> {
        let of_cell = |index| {
            let mut table = self.base.clone();
            // An edit that cannot be made is reported when the scenario is resolved.
            let _ = self.cell_edits(index).1.iter().try_for_each(|edit| edit.apply(&mut table));
            Choices::of(&table)
        };
        (0..count).map(of_cell).collect()
    }

    /// Names the provider and the fleet that cells got by default, since a default can change.
    fn name_what_ran(&mut self, setups: &[&Json]) -> Result<()> {
        let choices = self.choices(setups.len());
        let shared_default = |field: &str, is_unnamed: fn(&Choices) -> bool| {
            let cells = setups.iter().zip(&choices).filter(|(_, choices)| is_unnamed(choices));
            let mut names = cells.map(|(setup, _)| setup[field].as_str());
            let first = names.next()??;
            (names.all(|name| name == Some(first)) && !is_path(first)).then(|| first.to_owned())
        };
        // A user's own provider or fleet is found again through the file that names it.
        let provider = shared_default("provider", |choices| choices.provider.is_none())
            .filter(|name| name.parse::<Provider>().is_ok());
        let fleet = shared_default("fleet", |choices| choices.profile.is_none())
            .filter(|name| Fleet::load(name).is_ok());
        for (path, name) in [("provider", provider), ("fleet.profile", fleet)] {
            let Some(name) = name else { continue };
            Edit { path: path.into(), value: name.into(), origin: Origin::File(vec![]) }
                .apply(&mut self.base)?;
        }
        Ok(())
    }
}

/// Refuses a result that holds no scenario to run.
fn check_kind(json: &Json) -> Result<()> {
    let Some(format) = json["format"].as_u64() else { return Ok(()) };
    if format > FORMAT.into() {
        return Err(Error::new("this result was written by a later prefixsim").help("upgrade prefixsim"));
    }
    let (command, help) = match () {
        () if json["scenario"].is_object() => return Ok(()),
        () if json.get("fleet_file").is_some() => {
            ("fit", "to simulate on its fleet, run a scenario with `--set fleet.profile=PATH/fitted.toml`")
        }
        () if json.get("observed").is_some() => ("replay", "to repeat it, run `prefixsim replay` on the log"),
        () if json.get("findings").is_some() => {
            ("check", "name a scenario, or the result of `run` or `plan`")
        }
        () => return Ok(()),
    };
    Err(Error::new(format!("this is a result of `prefixsim {command}`, which holds no scenario")).help(help))
}
