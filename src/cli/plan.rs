//! `prefixsim plan`.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::log::ReadArgs;
use super::options::{Output, Simulation, say_notes, with_progress};
use crate::check::holds_requests;
use crate::logs::Log;
use crate::plan::{self, Flags, Options, Targets};
use crate::report::Report;
use crate::{Error, Result, Scenario};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario, a file of request bodies, or logs (- for standard input); left out, the flags describe the traffic
    #[arg(value_name = "SCENARIO|REQUESTS|LOG")]
    inputs: Vec<PathBuf>,
    #[command(flatten, next_help_heading = "Traffic, and today's setting")]
    flags: Flags,
    #[command(flatten, next_help_heading = "What may be bought, and for how much traffic")]
    options: Options,
    #[command(flatten, next_help_heading = "Reading a log")]
    reading: ReadArgs,
    #[command(flatten, next_help_heading = "Targets")]
    targets: Targets,
    #[command(flatten, next_help_heading = "Simulation and output")]
    simulation: Simulation,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    args.simulation.start_threads()?;
    let Args { flags, targets, options, .. } = &args;
    // A scenario's clones share what it has read, so this one will know the files to keep safe.
    let used = RefCell::new(Scenario::default());
    let adjust = |scenario: &mut Scenario| {
        args.simulation.apply(scenario).map(|()| drop(used.replace(scenario.clone())))
    };

    let (plan, mut inputs) = match &args.inputs[..] {
        [] | [_] if args.inputs.iter().all(|path| !is_log(path)) => {
            let mut scenario = args.scenario()?;
            adjust(&mut scenario)?;
            let plan = with_progress(None, |progress| plan::run_with(&scenario, targets, options, progress))?;
            (plan, args.inputs.clone())
        }
        paths => {
            let reading = args.reading.options()?;
            let log = Log::read_all(paths, &reading)?;
            let run =
                |progress: &_| plan::run_on_log((&log, &reading), flags, adjust, targets, options, progress);
            (with_progress(None, run)?, log.files)
        }
    };
    inputs.extend(used.borrow().files_read());
    say_notes(&plan.notes);
    let folder =
        if args.inputs.is_empty() { plan.name().to_owned() } else { format!("plan-{}", plan.name()) };
    args.output.deliver(&folder, &inputs, &plan, || Report::of_plan(&plan))?;
    Ok(ExitCode::from(u8::from(plan.recommendation.is_none())))
}

fn is_log(path: &Path) -> bool {
    !Scenario::is_at(path) && !holds_requests(path)
}

impl Args {
    fn scenario(&self) -> Result<Scenario> {
        if self.reading != ReadArgs::default() {
            return Err(Error::new("`--column`, `--block-tokens` and the other reading flags are for a log")
                .help("a scenario's workload has `columns` and `block_tokens`"));
        }
        match self.inputs.first() {
            None => self.flags.scenario(),
            Some(path) if !Scenario::is_at(path) => self.flags.scenario_of_requests(path),
            Some(path) => {
                let mut scenario = Scenario::open(&path.to_string_lossy())?;
                self.flags.apply(&mut scenario).map(|()| scenario)
            }
        }
    }
}
