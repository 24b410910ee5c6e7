//! `prefixsim fit`.

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: Args) -> crate::Result<()> {
    Err(crate::Error::new("`fit` is not available yet"))
}
