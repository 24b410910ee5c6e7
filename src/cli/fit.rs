//! `prefixsim fit`.

use super::log::LogArgs;
use super::options::{Output, Simulation, say, say_notes, with_progress};
use crate::fit::fit;
use crate::report::{self, Report, fit::FLEET_FILE};
use crate::{Result, Scenario};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    simulation: Simulation,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(args: Args) -> Result<()> {
    args.simulation.start_threads()?;
    let log = args.log.read()?;
    let adjust =
        |scenario: &mut Scenario| args.log.apply(scenario).and_then(|()| args.simulation.apply(scenario));
    let result = with_progress(None, |progress| fit(&log, args.log.model.as_deref(), adjust, progress))?;
    say_notes(&result.notes);
    let name = format!("fit-{}", result.name);
    args.output.show(&name, &result, || Report::of_fit(&result))?;
    if !args.output.no_files {
        let file = args.output.out.unwrap_or_else(|| report::default_dir(&name)).join(FLEET_FILE);
        say(format_args!(
            "The fleet is {}; any command takes it as `--set fleet.profile=FILE`",
            file.display()
        ));
    }
    Ok(())
}
