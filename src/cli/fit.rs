//! `prefixsim fit`.

use std::cell::RefCell;

use super::log::LogArgs;
use super::options::{Output, Simulation, say, say_notes, with_progress};
use crate::fit::fit;
use crate::report::{Report, fit::FLEET_FILE};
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
    let logged_setting = RefCell::new(None);
    let adjust = |scenario: &mut Scenario| {
        args.log.apply(scenario)?;
        args.simulation.apply(scenario)?;
        logged_setting.replace(Some(scenario.clone()));
        Ok(())
    };
    let result = with_progress(None, |progress| fit(&log, args.log.model.as_deref(), adjust, progress))?;
    say_notes(&result.notes);
    let mut inputs = args.log.logs.clone();
    inputs.extend(logged_setting.into_inner().iter().flat_map(Scenario::files_read));
    let name = format!("fit-{}", result.name);
    if let Some(folder) = args.output.deliver(&name, &inputs, &result, || Report::of_fit(&result))? {
        let file = folder.join(FLEET_FILE);
        say(format_args!(
            "The fleet is {}; any command takes it as `--set fleet.profile=FILE`",
            file.display()
        ));
    }
    Ok(())
}
