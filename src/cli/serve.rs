//! `prefixsim serve`.

use super::options::{print, say};
use crate::Result;
use crate::serve::Explorer;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario file or a built-in experiment to start from [default: bucket-sweep]
    scenario: Option<String>,
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 7815, allow_negative_numbers = true)]
    port: u16,
    /// Print the address, and open no browser
    #[arg(long)]
    no_open: bool,
}

pub(super) fn run(args: Args) -> Result<()> {
    let explorer = Explorer::bind(args.port, args.scenario.as_deref())?;
    print(&format!("{}\n", explorer.url()))?;
    say("The explorer is at that address. Ctrl-C stops it.");
    if !args.no_open && open::that_detached(explorer.url()).is_err() {
        say("note: no browser could be opened; open the address yourself.");
    }
    explorer.serve()
}
