//! `prefixsim run`.

use std::fmt::Display;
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
    // Without these two columns, a replay could only guess the bill, and which request follows which.
    let bills_writes = config.loads.iter().any(|load| load.policy.write_price.is_some());
    let has_sequels = config.loads.iter().any(|load| load.workload.has_turns() || load.workload.fan_out > 1);
    let more = |written: &dyn Display, conversation: &dyn Display| {
        let column =
            |wanted: bool, value: &dyn Display| if wanted { format!(",{value}") } else { String::new() };
        column(bills_writes, written) + &column(has_sequels, conversation)
    };
    let header = "arrival_s,key,machine,input_tokens,cached_tokens,output_tokens,wait_s,ttft_s,total_s";
    let mut status = writeln!(file, "{header}{}", more(&"written_tokens", &"conversation"));
    simulate(config, 0, &mut |request: &Request, outcome: &Outcome| {
        if status.is_ok() && config.records(request.workload, request.arrival) && !request.ping {
            let Request { key, input_tokens, output_tokens, .. } = request;
            let [arrival, wait, ttft, total] =
                [request.arrival, outcome.wait, outcome.ttft, outcome.total].map(|time| time.secs());
            let (machine, cached) = (outcome.machine, outcome.reuse.cached);
            let more = more(&outcome.reuse.written, &format_args!("c{:x}", request.conversation_id()));
            status = writeln!(
                file,
                "{arrival},{key},{machine},{input_tokens},{cached},{output_tokens},{wait},{ttft},{total}{more}"
            );
        }
    });
    status
}
