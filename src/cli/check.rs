//! `prefixsim check`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::options::{print, print_json, say_notes};
use crate::Result;
use crate::catalog::{DeploymentType, Provider, Residency};
use crate::check::{Code, Options, Subject, check};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario, or request bodies as JSON or JSON Lines, plain or gzipped; - for standard input
    #[arg(required_unless_present = "key", conflicts_with = "key")]
    file: Option<PathBuf>,
    /// Check one prompt_cache_key
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
    /// The model behind every request, or behind one deployment name [default: each request's]
    #[arg(long, value_name = "[DEPLOYMENT=]MODEL")]
    model: Vec<String>,
    /// Who hosts it: azure or openai [default: azure]
    #[arg(long, value_name = "NAME")]
    provider: Option<Provider>,
    /// The deployment's type, such as regional_standard [default: global_standard]
    #[arg(long, value_name = "TYPE", alias = "deployment-type")]
    deployment: Option<DeploymentType>,
    /// Where policy lets cached data be stored: none, zone or region [default: none]
    #[arg(long, value_name = "AREA")]
    cache_residency: Option<Residency>,
    /// Make findings with this code errors
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    deny: Vec<Code>,
    /// Make findings with this code warnings
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<Code>,
    /// Show keys and excerpts of prompts
    #[arg(long)]
    show_text: bool,
    /// Print the result as JSON, and nothing else, on stdout
    #[arg(long)]
    json: bool,
    /// Taken so that one set of flags suits every command; a check writes no files anyway
    #[arg(long, hide = true)]
    no_files: bool,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let Args { provider, deployment, cache_residency, deny, allow, show_text, .. } = args;
    let mut options =
        Options { provider, deployment, cache_residency, deny, allow, show_text, ..Options::default() };
    for model in args.model {
        match model.split_once('=') {
            Some((name, model)) => drop(options.models.insert(name.to_owned(), model.to_owned())),
            None => options.model = Some(model),
        }
    }
    let subject = match &args.file {
        Some(path) => Subject::Path(path),
        None => Subject::Key(args.key.as_deref().unwrap_or_default()),
    };
    let result = check(subject, &options)?;
    say_notes(&result.notes);
    if args.json { print_json(&result) } else { print(&result.to_string()) }?;
    Ok(if result.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
