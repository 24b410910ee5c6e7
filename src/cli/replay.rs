//! `prefixsim replay`.

use std::cell::RefCell;
use std::path::PathBuf;

use super::log::LogArgs;
use super::options::{Output, Simulation, say, say_notes, set_given, with_progress};
use crate::catalog::is_path;
use crate::logs::{Log, ReadOptions};
use crate::replay::{ReplayOptions, replay};
use crate::report::Report;
use crate::{Result, Scenario};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    log: LogArgs,
    /// A fleet from `prefixsim list`, or a file from `prefixsim fit` [default: the model's]
    #[arg(long, value_name = "FLEET")]
    fleet: Option<String>,
    /// Multiply the traffic, such as by 1.6, with copies that have conversations of their own
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    copies: Option<f64>,
    /// Give the bill for each value of a column, such as team or user; its values are then shown
    #[arg(long, value_name = "FIELD")]
    by: Vec<String>,
    /// Show and diagnose the log, and simulate nothing
    #[arg(long)]
    observed_only: bool,
    /// Show the log's cache keys by their text, and not by number
    #[arg(long)]
    show_keys: bool,
    #[command(flatten)]
    simulation: Simulation,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(args: Args) -> Result<()> {
    args.simulation.start_threads()?;
    let reading = ReadOptions { by: args.by.clone(), ..args.log.reading.options()? };
    let log = Log::read_all(&args.log.logs, &reading)?;
    let last_scenario = RefCell::new(None);
    let adjust = |scenario: &mut Scenario| {
        args.log.apply(scenario)?;
        set_given(scenario, "--fleet", "fleet.profile", args.fleet.as_deref())?;
        set_given(scenario, "--copies", "workload.copies", args.copies)?;
        args.simulation.apply(scenario)?;
        last_scenario.replace(Some(scenario.clone()));
        Ok(())
    };
    let options = ReplayOptions {
        model: args.log.model.clone(),
        observed_only: args.observed_only,
        show_keys: args.show_keys,
    };
    let result = with_progress(None, |progress| replay(&log, &options, adjust, progress))?;
    say_notes(&result.notes);
    // The terminal text says this among its findings.
    for why in result.models.iter().filter(|_| args.output.json).flat_map(|model| &model.not_simulated) {
        say(format_args!("note: Nothing was simulated: {why}."));
    }
    let mut inputs = log.files;
    inputs.extend(last_scenario.into_inner().iter().flat_map(files_read));
    let name = format!("replay-{}", result.name);
    args.output.deliver(&name, &inputs, &result, || Report::of_replay(&result)).map(drop)
}

/// The model, provider and fleet files that the flags name.
fn files_read(scenario: &Scenario) -> Vec<PathBuf> {
    let stated = scenario.to_table();
    let fleet = stated.get("fleet").map(|fleet| fleet.get("profile").unwrap_or(fleet));
    let names = [stated.get("model"), stated.get("provider"), fleet].into_iter().flatten();
    names.filter_map(|name| name.as_str()).filter(|name| is_path(name)).map(PathBuf::from).collect()
}
