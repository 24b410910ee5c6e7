//! `prefixsim init`.

use std::path::PathBuf;

use super::options::{print, say};
use crate::{Error, Result, Scenario, report};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The file to write, or - for stdout
    #[arg(default_value = "scenario.toml")]
    file: PathBuf,
    /// Copy a built-in experiment instead
    #[arg(long, value_name = "EXPERIMENT")]
    from: Option<String>,
}

pub(super) fn run(Args { file, from }: Args) -> Result<()> {
    let text = match from {
        None => include_str!("starter.toml"),
        Some(name) => Scenario::built_in_text(&name).ok_or_else(|| {
            let names = Scenario::built_in().into_iter().map(|listing| listing.name);
            Error::new(format!("`{name}` is not a built-in experiment")).at("--from").suggest(&name, names)
        })?,
    };
    if file.as_os_str() == "-" {
        return print(text);
    }
    if file.symlink_metadata().is_ok() {
        return Err(
            Error::io("write", &file, "it already exists").help("name another file: prefixsim init FILE")
        );
    }
    report::write_file(&file, |file| file.write_all(text.as_bytes()))?;
    say(format_args!("Wrote {0}. Edit it, then: prefixsim run {0}", file.display()));
    Ok(())
}
