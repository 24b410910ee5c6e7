//! The flags of the commands that read a log.

use std::path::PathBuf;

use super::options::set_given;
use crate::logs::{Log, ReadOptions};
use crate::{Error, Result, Scenario};

/// A log, how to read it, and what it ran under.
#[derive(clap::Args)]
pub(super) struct LogArgs {
    /// Files or folders of JSON, JSON Lines or CSV, plain or compressed; - for standard input
    #[arg(value_name = "LOG", required = true)]
    pub logs: Vec<PathBuf>,
    /// The model to simulate; of a log with several, the one to take [default: the log's]
    #[arg(long, value_name = "MODEL")]
    pub model: Option<String>,
    /// The retention that the log ran under [default: the logged one, or the model's default]
    #[arg(long, value_name = "POLICY")]
    retention: Option<String>,
    /// Who served it, from `prefixsim list` [default: the logged one, or the model's usual one]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The length of the prefix that all requests share, where the log cannot tell
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    prefix_tokens: Option<u32>,
    #[command(flatten)]
    pub reading: ReadArgs,
}

/// How to read a log.
#[derive(clap::Args, Default, PartialEq)]
pub(super) struct ReadArgs {
    /// Where a field is, if its name is not recognised: input_tokens=Tokens, or time_ms=ts
    #[arg(long, value_name = "FIELD=HEADER")]
    column: Vec<String>,
    /// The size of a block, where the log has block ids [default: 512]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    block_tokens: Option<u32>,
    /// Take requests from this time on: 2026-12-29, "2026-12-29 14:00", or 7d before the log's end
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Take requests before this time; a date alone means the start of that day
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// The zone of times that state none: Europe/Berlin, or +09:00 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<String>,
    /// Count the rows that cannot be read, and go on
    #[arg(long)]
    skip_broken_rows: bool,
}

impl ReadArgs {
    pub(super) fn options(&self) -> Result<ReadOptions> {
        Ok(ReadOptions {
            columns: self.column.iter().map(|flag| column(flag)).collect::<Result<_>>()?,
            block_tokens: self.block_tokens.unwrap_or(ReadOptions::default().block_tokens),
            since: self.since.clone(),
            until: self.until.clone(),
            time_zone: self.time_zone.clone(),
            skip_broken_rows: self.skip_broken_rows,
            ..ReadOptions::default()
        })
    }
}

impl LogArgs {
    pub(super) fn read(&self) -> Result<Log> {
        Log::read_all(&self.logs, &self.reading.options()?)
    }

    pub(super) fn apply(&self, scenario: &mut Scenario) -> Result<()> {
        set_given(scenario, "--retention", "retention", self.retention.as_deref())?;
        set_given(scenario, "--provider", "provider", self.provider.as_deref())?;
        set_given(scenario, "--prefix-tokens", "workload.prefix_tokens", self.prefix_tokens)
    }
}

fn column(flag: &str) -> Result<(String, String)> {
    let (field, header) = flag.split_once('=').ok_or_else(|| {
        Error::new("expected FIELD=HEADER")
            .at(format!("--column {flag}"))
            .help("for example --column time=Date")
    })?;
    Ok((field.to_owned(), header.to_owned()))
}
