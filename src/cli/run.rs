//! `prefixsim run`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::options::{Output, Simulation, say_notes, with_progress};
use crate::engine::{Outcome, simulate};
use crate::report::{self, Report};
use crate::scenario::{Config, DEFAULT_EXPERIMENT};
use crate::workload::Request;
use crate::{Result, Scenario, sweep};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A TOML file, a results.json to repeat, or an experiment from `prefixsim list` [default: bucket-sweep]
    pub scenario: Option<String>,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    simulation: Simulation,
    #[command(flatten)]
    output: Output,
    /// Also write each recorded request of the first cell's first trial
    #[arg(long, value_name = "FILE.csv")]
    requests: Option<PathBuf>,
}

pub(super) fn run(Args { scenario, flags }: Args) -> Result<()> {
    flags.simulation.start_threads()?;
    let mut scenario = Scenario::open(scenario.as_deref().unwrap_or(DEFAULT_EXPERIMENT))?;
    flags.simulation.apply(&mut scenario)?;
    let study = scenario.resolve()?;
    say_notes(&study.notes);
    if let Some(path) = &flags.requests {
        report::write_file(path, |file| write_requests(&study.cells[0], file))?;
    }
    let result = with_progress(Some(study.work()), |progress| sweep::run(&study, progress))?;
    flags.output.show(result.name(), &result, || Report::of_run(&result))
}

/// No field holds a user's text, so none needs quoting.
fn write_requests(config: &Config, file: &mut dyn Write) -> io::Result<()> {
    // Without a last column for conversations, a replay could only guess which request follows which.
    let has_turns = config.loads.iter().any(|load| load.workload.has_turns());
    let header = "arrival_s,key,machine,input_tokens,cached_tokens,output_tokens,wait_s,ttft_s,total_s";
    let mut written = writeln!(file, "{header}{}", if has_turns { ",conversation" } else { "" });
    simulate(config, 0, &mut |request: &Request, outcome: &Outcome| {
        if written.is_ok() && config.records(request.workload, request.arrival) && !request.ping {
            let Request { key, input_tokens, output_tokens, .. } = request;
            let [arrival, wait, ttft, total] =
                [request.arrival, outcome.wait, outcome.ttft, outcome.total].map(|time| time.secs());
            let (machine, cached) = (outcome.machine, outcome.reuse.cached);
            let conversation =
                if has_turns { format!(",c{:x}", request.conversation_id()) } else { String::new() };
            written = writeln!(
                file,
                "{arrival},{key},{machine},{input_tokens},{cached},{output_tokens},{wait},{ttft},{total}{conversation}"
            );
        }
    });
    written
}
