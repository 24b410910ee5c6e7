//! `prefixsim check`.

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: Args) -> crate::Result<std::process::ExitCode> {
    Err(crate::Error::new("`check` is not available yet"))
}
