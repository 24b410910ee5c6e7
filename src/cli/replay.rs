//! `prefixsim replay`.

use std::path::PathBuf;

use super::options::{Output, Simulation, say, say_notes, with_progress};
use crate::logs::{Log, ReadOptions};
use crate::replay::{ReplayOptions, replay};
use crate::report::Report;
use crate::{Error, Result, Scenario};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    log: LogArgs,
    /// The retention that the log ran under [default: the logged one, or the model's default]
    #[arg(long, value_name = "POLICY")]
    retention: Option<String>,
    /// Who served it: azure or openai [default: azure]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// A fleet from `prefixsim list`, or a file from `prefixsim fit` [default: calm]
    #[arg(long, value_name = "FLEET")]
    fleet: Option<String>,
    /// Multiply the traffic, by overlaying this many copies with conversations of their own
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    copies: Option<u32>,
    /// Show what the log holds, and simulate nothing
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

/// A log, and how to read it.
#[derive(clap::Args)]
pub(super) struct LogArgs {
    /// JSON, JSON Lines or CSV, plain or gzipped; - for standard input
    pub log: PathBuf,
    /// The model to simulate; of a log with several, the one to take [default: the log's]
    #[arg(long, value_name = "MODEL")]
    pub model: Option<String>,
    /// Where a field is, if its name is not recognised: input_tokens=Tokens, or time_ms=ts
    #[arg(long, value_name = "FIELD=HEADER")]
    pub column: Vec<String>,
    /// The length of the prefix that all requests share, where the log cannot tell
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub prefix_tokens: Option<u32>,
    /// The size of a block, where the log has block ids
    #[arg(long, value_name = "N", allow_negative_numbers = true, default_value_t = ReadOptions::default().block_tokens)]
    pub block_tokens: u32,
}

impl LogArgs {
    pub(super) fn read(&self) -> Result<Log> {
        let column = |flag: &String| {
            let (field, header) = flag.split_once('=').ok_or_else(|| {
                Error::new("expected FIELD=HEADER")
                    .at(format!("--column {flag}"))
                    .help("for example --column time=Date")
            })?;
            Ok((field.to_owned(), header.to_owned()))
        };
        let columns = self.column.iter().map(column).collect::<Result<_>>()?;
        Log::read(&self.log, &ReadOptions { columns, block_tokens: self.block_tokens })
    }
}

pub(super) fn run(args: Args) -> Result<()> {
    args.simulation.start_threads()?;
    let log = args.log.read()?;
    let adjust = |scenario: &mut Scenario| {
        let names = [
            ("--retention", "retention", &args.retention),
            ("--provider", "provider", &args.provider),
            ("--fleet", "fleet.profile", &args.fleet),
        ];
        for (flag, path, name) in names {
            name.as_deref().map_or(Ok(()), |name| scenario.set_from(flag, path, name))?;
        }
        let counts = [
            ("--prefix-tokens", "workload.prefix_tokens", args.log.prefix_tokens),
            ("--copies", "workload.copies", args.copies),
        ];
        for (flag, path, count) in counts {
            count.map_or(Ok(()), |count| scenario.set_from(flag, path, count))?;
        }
        args.simulation.apply(scenario)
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
    args.output.show(&format!("replay-{}", result.name), &result, || Report::of_replay(&result))
}
