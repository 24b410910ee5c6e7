//! The command line: parse, run, show. Each command is a file, and `options` is what they share.

mod check;
mod fit;
mod init;
mod list;
mod log;
mod options;
mod plan;
mod replay;
mod run;
mod serve;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::options::{print, print_json, say};
use crate::Result;

/// Simulates hosted LLM prompt-cache routing: hit ratio, TTFT tail and cost.
///
/// With no command it runs the bucket sweep. Exit status: 0 on success, 1 when `check` finds an
/// error or `plan` finds nothing that meets the targets, 2 on bad input.
#[derive(Parser)]
#[command(name = "prefixsim", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    flags: run::Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate a scenario file or a built-in experiment
    Run(run::Args),
    /// Recommend keys, retention and capacity
    Plan(Box<plan::Args>),
    /// Find what defeats the cache or breaks policy, in a scenario or in request bodies
    Check(check::Args),
    /// Show what a log holds, and what other keys and retention would have done to it
    Replay(replay::Args),
    /// Estimate a fleet profile from a log
    Fit(fit::Args),
    /// Open the explorer in a browser
    Serve(serve::Args),
    /// List the built-in experiments, models and fleets
    List(list::Args),
    /// Write a commented starter scenario
    Init(init::Args),
    /// Print the JSON Schema of a scenario, for editors
    Schema,
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process's arguments give.
pub fn main() -> ExitCode {
    let Cli { command, flags } = Cli::parse();
    execute(command.unwrap_or(Command::Run(run::Args { scenario: None, flags }))).unwrap_or_else(|error| {
        say(format_args!("error: {error}"));
        ExitCode::from(2)
    })
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Plan(args) => return plan::run(*args),
        Command::Check(args) => return check::run(args),
        Command::Run(args) => run::run(args)?,
        Command::Replay(args) => replay::run(args)?,
        Command::Fit(args) => fit::run(args)?,
        Command::Serve(args) => serve::run(args)?,
        Command::List(args) => list::run(args)?,
        Command::Init(args) => init::run(args)?,
        Command::Schema => print_json(&crate::scenario::schema())?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "prefixsim", &mut script);
            print(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
