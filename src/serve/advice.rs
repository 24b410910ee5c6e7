//! What `plan` would choose for the cell on show.

use std::collections::BTreeMap;

use serde::Serialize;

use super::panel::Panel;
use super::standard;
use super::stop::Stop;
use crate::Result;
use crate::plan::{self, Targets};
use crate::report::Report;
use crate::sweep::Progress;

#[derive(Serialize)]
pub(super) struct Advice {
    verdict: String,
    caveats: Vec<String>,
    /// The command that gives the whole plan.
    command: String,
    /// The controls that give its choice; none if it sets something that has no control.
    settings: Option<BTreeMap<String, String>>,
}

impl Advice {
    pub(super) fn of(panel: &Panel, progress: &Progress) -> Result<Self> {
        let (experiment, sets) = (&panel.changes.experiment, panel.changes.sets(&[])?);
        let plan = plan::run(&experiment.with(&sets)?, &Targets::default(), progress)?;
        let Report { verdict, caveats, .. } = Report::of_plan(&plan);

        let mut settings = Some(BTreeMap::new());
        for (path, value) in &plan.chosen().settings {
            let id = standard::id_of(path);
            match (id, toml::Value::try_from(value), &mut settings) {
                (Some(id), Ok(value), Some(settings)) => drop(settings.insert(id, Stop::new(value).id)),
                _ if plan.today.settings.get(path) == Some(value) => {}
                _ => settings = None,
            }
        }
        let command = experiment.command("plan", &sets);
        Ok(Self { verdict: verdict.unwrap_or_default(), caveats, command, settings })
    }
}
