//! `prefixsim run`.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use super::options::{Output, Simulation, say, say_notes, uninterrupted, with_progress};
use crate::engine::{Outcome, simulate};
use crate::report::{self, Explained, Report};
use crate::scenario::{Config, DEFAULT_EXPERIMENT};
use crate::workload::Request;
use crate::{Error, Result, Scenario, sweep};

const COLUMNS: &str = "arrival_s,key,machine,input_tokens,cached_tokens,output_tokens,wait_s,ttft_s,total_s";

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
    /// Also run each cell of a sweep on every fleet that was measured on its provider
    #[arg(long)]
    fleet_range: bool,
}

pub(super) fn run(Args { scenario, flags }: Args) -> Result<()> {
    flags.simulation.start_threads()?;
    let mut scenario = Scenario::open(scenario.as_deref().unwrap_or(DEFAULT_EXPERIMENT))?;
    flags.simulation.apply(&mut scenario)?;
    let study = scenario.resolve()?;
    say_notes(&study.notes);
    let inputs = scenario.files_read();
    if let Some(path) = &flags.requests {
        save_requests(&study.cells[0], path, &inputs).map_err(|error| error.at("--requests"))?;
    }
    let mut result = with_progress(Some(study.work()), |progress| sweep::run(&study, progress))?;
    if flags.fleet_range && result.fleet_ranges.is_empty() {
        with_progress(None, |progress| sweep::add_fleet_ranges(&study, &mut result, progress))?;
        if result.fleet_ranges.is_empty() {
            say(
                "note: There is no range to give: the fleet is your own, or none was measured on this provider.",
            );
        }
    }
    flags
        .output
        .deliver(result.name(), &inputs, &Explained::new(&result), || Report::of_run(&result))
        .map(drop)
}

fn save_requests(config: &Config, path: &Path, inputs: &[PathBuf]) -> Result<()> {
    let refuse = |why: &str| Err(Error::io("replace", path, why).help("name a file that does not exist yet"));
    match fs::metadata(path) {
        // A pipe or a device holds nothing to lose.
        Ok(found) if !found.is_file() => {
            return report::write_file(path, |file| write_requests(config, file));
        }
        Ok(_) if report::is_input(path, inputs) => return refuse("it is an input of this command"),
        Ok(_) if !holds_only_requests(path) => {
            return refuse("`--requests` did not write it, or it has been edited since");
        }
        _ => {}
    }
    // The simulation may be long, so it fills a file with no name, which Ctrl-C cannot leave behind.
    let simulated = || {
        let mut file = BufWriter::new(tempfile::tempfile()?);
        write_requests(config, &mut file)?;
        let mut file = file.into_inner()?;
        file.rewind().map(|()| file)
    };
    let mut rows = simulated().map_err(|cause: io::Error| Error::io("write", path, cause))?;
    uninterrupted(|| report::write_file(path, |file| io::copy(&mut rows, file).map(drop)))
}

/// Whether a file is empty, or has exactly the columns that [`write_requests`] writes.
fn holds_only_requests(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    let mut lines = BufReader::new(file).lines();
    let Some(header) = lines.next() else { return true };
    let header = header.unwrap_or_default();
    let columns = header.split(',').count();
    let is_row =
        |line: String| line.starts_with(|c: char| c.is_ascii_digit()) && line.split(',').count() == columns;
    header.trim_end_matches(",conversation").trim_end_matches(",written_tokens") == COLUMNS
        && lines.all(|line| line.is_ok_and(is_row))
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
    let mut status = writeln!(file, "{COLUMNS}{}", more(&"written_tokens", &"conversation"));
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
