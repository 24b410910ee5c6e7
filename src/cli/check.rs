//! `prefixsim check`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::options::{print, print_json, say, say_notes};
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
    /// Who hosts it, such as openai or bedrock [default: the model's usual provider]
    #[arg(long, value_name = "NAME")]
    provider: Option<Provider>,
    /// The deployment's type, such as regional_standard [default: global_standard]
    #[arg(long, value_name = "TYPE", alias = "deployment-type")]
    deployment: Option<DeploymentType>,
    /// Where policy lets cached data be stored: none, zone or region [default: none]
    #[arg(long, value_name = "AREA")]
    cache_residency: Option<Residency>,
    /// Compare with the request bodies from before a change
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Fail if a request costs more than in the baseline by over this much, such as 5%
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true, value_parser = percent)]
    max_cost_increase: Option<f64>,
    /// The mean requests a minute in production, for the cost of a month
    #[arg(long, value_name = "RATE", allow_negative_numbers = true)]
    rpm: Option<f64>,
    /// Take the rate, the provider and the deployment from a scenario
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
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
    /// Print the result as Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Also print each finding as a GitHub Actions annotation, on stderr
    #[arg(long)]
    github: bool,
    /// Taken so that one set of flags suits every command; a check writes no files anyway
    #[arg(long, hide = true)]
    no_files: bool,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let Args { provider, deployment, cache_residency, deny, allow, show_text, .. } = args;
    let Args { baseline, max_cost_increase, rpm, scenario, .. } = args;
    let mut options = Options {
        provider,
        deployment,
        cache_residency,
        baseline,
        max_cost_increase,
        rpm,
        scenario,
        deny,
        allow,
        show_text,
        ..Options::default()
    };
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
    if args.github {
        result.annotations().lines().for_each(say);
    }
    if args.json {
        print_json(&result)?;
    } else {
        print(&if args.markdown { result.markdown() } else { result.to_string() })?;
    }
    Ok(if result.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A percentage as a share. A bare 0.05 or 5 could mean either, so the sign is needed.
fn percent(text: &str) -> Result<f64, String> {
    let text = text.trim();
    let number = text.strip_suffix('%').or((text == "0").then_some(text));
    let number = number.and_then(|number| number.trim().parse::<f64>().ok());
    number.map(|number| number / 100.0).ok_or_else(|| "write it as a percentage, such as 5%".to_owned())
}
