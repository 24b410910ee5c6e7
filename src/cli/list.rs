//! `prefixsim list`.

use super::options::{print, print_json};
use crate::catalog::Kind;
use crate::{Result, Scenario};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print the lists as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args) -> Result<()> {
    let (experiments, models) = (Scenario::built_in(), Kind::Model.built_in());
    let (providers, fleets) = (Kind::Provider.built_in(), Kind::Fleet.built_in());
    if args.json {
        return print_json(&serde_json::json!({
            "experiments": experiments, "models": models, "providers": providers, "fleets": fleets,
        }));
    }
    let sections = [
        ("Experiments: prefixsim run NAME, or prefixsim init --from NAME for a copy to edit", experiments),
        ("Models: model = \"NAME\"", models),
        ("Providers: provider = \"NAME\", or left out for the model's usual one", providers),
        ("Fleets: [fleet] profile = \"NAME\"", fleets),
    ];
    let sections = sections.map(|(heading, listings)| {
        let lines = listings.iter().map(|listing| format!("  {:<22} {}\n", listing.name, listing.about));
        format!("{heading}\n{}", lines.collect::<String>())
    });
    print(&sections.join("\n"))
}
