//! `prefixsim plan`.

use std::path::Path;
use std::process::ExitCode;

use super::log::read_options;
use super::options::{Output, Simulation, say_notes, with_progress};
use crate::logs::{Log, ReadOptions};
use crate::plan::{self, Flags, Targets};
use crate::report::Report;
use crate::{Error, Result, Scenario};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario, or a log (- for standard input); left out, the flags describe the traffic
    #[arg(value_name = "SCENARIO|LOG")]
    input: Option<String>,
    #[command(flatten, next_help_heading = "Traffic, and today's setting")]
    flags: Flags,
    /// Where a log's field is, if its name is not recognised: input_tokens=Tokens
    #[arg(long, value_name = "FIELD=HEADER")]
    column: Vec<String>,
    /// The size of a block, where a log has block ids [default: 512]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    block_tokens: Option<u32>,
    #[command(flatten, next_help_heading = "Targets")]
    targets: Targets,
    #[command(flatten, next_help_heading = "Simulation and output")]
    simulation: Simulation,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    args.simulation.start_threads()?;
    let mut scenario = match args.input.as_deref() {
        Some(name) if !Scenario::is_at(Path::new(name)) => args.log(name)?,
        _ if !args.column.is_empty() || args.block_tokens.is_some() => {
            return Err(Error::new("`--column` and `--block-tokens` are for a log")
                .help("a scenario's workload has `columns` and `block_tokens`"));
        }
        Some(name) => {
            let mut scenario = Scenario::open(name)?;
            args.flags.apply(&mut scenario).map(|()| scenario)?
        }
        None => args.flags.scenario()?,
    };
    args.simulation.apply(&mut scenario)?;
    let plan = with_progress(None, |progress| plan::run(&scenario, &args.targets, progress))?;
    say_notes(&plan.notes);
    let folder = if args.input.is_some() { format!("plan-{}", plan.name()) } else { plan.name().to_owned() };
    args.output.show(&folder, &plan, || Report::of_plan(&plan))?;
    Ok(ExitCode::from(u8::from(plan.recommendation.is_none())))
}

impl Args {
    fn log(&self, name: &str) -> Result<Scenario> {
        let block_tokens = self.block_tokens.unwrap_or(ReadOptions::default().block_tokens);
        let reading = read_options(&self.column, block_tokens)?;
        self.flags.scenario_of_log(&Log::read(Path::new(name), &reading)?, &reading)
    }
}
