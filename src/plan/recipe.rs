//! A setting as code for the vendor's official SDKs, from the provider's templates. Both languages
//! derive the same keys.
//!
//! A user's text gets into the code only as a quoted string, which both languages read, or as a
//! [`slug`].

use std::collections::BTreeMap;
use std::path::Path;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde::Serialize;

use super::Recipe;
use crate::catalog::{DeploymentType, Tier, Zone, template};
use crate::scenario::{Breakpoint, Config, KeyStrategy, Load};
use crate::units::{Auto, Limit, Seed};
use crate::{Error, Result, text};

/// The longest slug. With the longest run of digests after it, a key has 64 characters.
const SLUG_CHARS: usize = 16;

#[derive(Clone, Copy)]
enum Language {
    Python,
    TypeScript,
}

/// What a template is given.
#[derive(Serialize)]
struct Module<'a> {
    /// Quoted.
    model: String,
    words: &'a BTreeMap<String, String>,
    fields: &'a [String],
    retention_field: Option<&'a str>,
    deployment_type: DeploymentType,
    scope: &'static str,
    zone: Zone,
    tier: Tier,
    uses_digest: bool,
    calls: Vec<Call>,
}

/// One function, which sends a workload's requests or its pings.
#[derive(Serialize)]
struct Call {
    name: String,
    is_ping: bool,
    comments: Vec<String>,
    /// An expression for the cache key.
    key: Option<String>,
    /// The parameters that it needs, with their types.
    parameters: Vec<String>,
    /// Quoted.
    retention: String,
    marks_prefix: bool,
    marks_last: bool,
    explicit_seconds: Option<u64>,
    max_tokens: Option<u32>,
}

impl Recipe {
    /// The code for one cell. A language for which the provider has no template is left empty.
    pub fn of(config: &Config) -> Result<Self> {
        let templates = &config.model.recipe;
        let code = |name: &Option<String>, language| match name {
            Some(name) => render(name, &Module::new(config, language)),
            None => Ok(String::new()),
        };
        Ok(Self {
            python: code(&templates.python, Language::Python)?,
            typescript: code(&templates.typescript, Language::TypeScript)?,
        })
    }
}

fn render(name: &str, module: &Module<'_>) -> Result<String> {
    let source =
        template(name).map_or_else(|| text::read(Path::new(name)), |source| Ok(source.to_owned()))?;
    let render = || {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?;
        environment.set_syntax(syntax);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_loader(|name| Ok(template(name)));
        environment.render_named_str(name, &source, Serde(module))
    };
    render().map_err(|cause| Error::new(cause).at(name).help("mend the provider's template, which is Jinja"))
}

impl<'a> Module<'a> {
    fn new(config: &'a Config, language: Language) -> Self {
        let (model, deployment) = (&config.model, &config.deployment);
        let mut calls = Vec::new();
        for (index, load) in config.loads.iter().enumerate() {
            let number = if config.loads.len() > 1 { (index + 1).to_string() } else { String::new() };
            let ask = || Call::new(format!("ask{number}"), load, config, language);
            calls.push(ask());
            if let Some(comment) = ping_comment(load) {
                calls.push(Call {
                    name: format!("ping{number}"),
                    is_ping: true,
                    comments: vec![comment],
                    ..ask()
                });
            }
        }
        Self {
            model: quote(model.api.model.as_deref().unwrap_or(model.name())),
            words: &model.recipe.words,
            fields: &model.api.fields,
            retention_field: model.api.retention_field.as_deref(),
            deployment_type: deployment.kind(),
            scope: deployment.kind().scope(),
            zone: deployment.zone,
            tier: deployment.tier,
            uses_digest: calls.iter().flat_map(|call| &call.key).any(|key| key.contains("digest(")),
            calls,
        }
    }
}

impl Call {
    fn new(name: String, load: &Load, config: &Config, language: Language) -> Self {
        let (workload, mut parameters) = (&load.workload, Vec::new());
        Self {
            name,
            is_ping: false,
            comments: comments(load, config),
            key: key(load, config, language, &mut parameters),
            parameters,
            retention: quote(&load.retention),
            marks_prefix: marks_prefix(load, config),
            marks_last: workload.breakpoints.contains(&Breakpoint::Last),
            explicit_seconds: load.policy.explicit.then(|| load.policy.stored_for.secs() as u64),
            max_tokens: workload.max_tokens.get().copied(),
        }
    }
}

fn marks_prefix(load: &Load, config: &Config) -> bool {
    config.takes_breakpoints() && load.workload.breakpoints.contains(&Breakpoint::Prefix)
}

/// The buckets of a workload whose keys have them.
fn buckets(load: &Load) -> Option<Auto<u32>> {
    let has_buckets = matches!(load.workload.key(), KeyStrategy::Bucket | KeyStrategy::Tenant);
    has_buckets.then(|| load.workload.buckets.unwrap_or(Auto::Is(1)))
}

/// An expression for the key. What it reads is added to `parameters`.
fn key(load: &Load, config: &Config, language: Language, parameters: &mut Vec<String>) -> Option<String> {
    let (text, number, sigil, open, close) = match language {
        Language::Python => ("str", "int", "", "f\"", "\""),
        Language::TypeScript => ("string", "number", "$", "`", "`"),
    };
    let (strategy, buckets) = (load.workload.key(), buckets(load));
    // Each digest in the key: the parameter that it reads, and what it is divided by.
    let mut digests = Vec::new();
    match strategy {
        KeyStrategy::None => return None,
        KeyStrategy::Logged => {
            parameters.push(format!("key: {text}"));
            return Some("key".to_owned());
        }
        KeyStrategy::Request => digests.push(("request", String::new())),
        KeyStrategy::Conversation => digests.push(("conversation", String::new())),
        KeyStrategy::Bucket | KeyStrategy::Tenant => {
            digests.extend((load.workload.prefixes > 1).then(|| ("variant", String::new())));
            digests.extend((strategy == KeyStrategy::Tenant).then(|| ("tenant", String::new())));
        }
    }
    match buckets {
        Some(Auto::Auto) => digests.push(("conversation", " % buckets".to_owned())),
        Some(Auto::Is(count)) if count > 1 => digests.push(("conversation", format!(" % {count}"))),
        _ => {}
    }
    let mut key = key_name(load, config);
    for (parameter, divisor) in &digests {
        key += &format!("-{sigil}{{digest({parameter}){divisor}}}");
        parameters.push(format!("{parameter}: {text}"));
    }
    parameters.extend((buckets == Some(Auto::Auto)).then(|| format!("buckets: {number}")));
    Some(if digests.is_empty() { quote(&key) } else { format!("{open}{key}{close}") })
}

/// What a workload's keys start with. Workloads that share a prefix share it, unless they are in
/// different groups.
fn key_name(load: &Load, config: &Config) -> String {
    let name_of = |load: &Load| load.workload.prefix.clone().unwrap_or_else(|| load.workload.name.clone());
    let name = name_of(load);
    let mut key = slug(&name);
    let clashes = config.loads.iter().map(name_of).any(|other| other != name && slug(&other) == key);
    if clashes || key.is_empty() || !name.is_ascii() || name.len() > SLUG_CHARS {
        // The slug has lost what tells this name from others, so a hash of the whole name ends it.
        let hash = format!("-{:06x}", Seed(0).named(&name).0 & 0xff_ffff);
        key.truncate(SLUG_CHARS - hash.len());
        key = format!("{}{hash}", if key.is_empty() { "app" } else { key.trim_end_matches('-') });
    }
    key.extend((load.key_group > 0).then(|| format!("-g{}", load.key_group)));
    key
}

fn ping_comment(load: &Load) -> Option<String> {
    let pings = load.workload.keep_alive.get()?;
    let (idle, send) = match load.workload.has_turns() || load.trace.is_some() {
        true => ("conversation", "its last prompt"),
        false if load.workload.key() == KeyStrategy::None => ("prefix", "a one-word message"),
        false => ("key", "the prefix and a one-word message"),
    };
    Some(format!(
        "Call after each {} that a {idle} is idle, for up to {}, with {send}.",
        pings.every, pings.patience
    ))
}

fn comments(load: &Load, config: &Config) -> Vec<String> {
    let (workload, buckets) = (&load.workload, buckets(load));
    let named = format!("For the workload {}.", quote(&workload.name));
    let comments = [
        (config.loads.len() > 1, &*named),
        (
            buckets.is_some_and(|count| count != Auto::Is(1)) && !workload.has_turns(),
            "`conversation` only picks the bucket: any varied id will do.",
        ),
        (
            buckets == Some(Auto::Auto),
            "`buckets` is the rule of thumb's count for this variant or tenant at its peak RPM.",
        ),
        (workload.key() == KeyStrategy::Logged, "`key` is the one that you send today."),
        (
            marks_prefix(load, config),
            "`shared` is the text that requests share, in at most three parts, widest first.",
        ),
        (workload.prime, "Wait for the first branch's answer before you send the others."),
        (
            config.deployment.tier == Tier::Batch,
            "Batch prices need these same fields sent through the batch API.",
        ),
        (
            config.deployment.spillover && config.deployment.ptu != Limit::None,
            "Spillover is a setting of the deployment.",
        ),
    ];
    comments.into_iter().filter(|(applies, _)| *applies).map(|(_, comment)| comment.to_owned()).collect()
}

/// A string literal for both languages, safe in a comment too.
fn quote(text: &str) -> String {
    // JSON leaves these two as they are, but they end a line of JavaScript.
    serde_json::json!(text).to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}

/// The start of a name, as lower-case ASCII letters, digits and hyphens.
fn slug(name: &str) -> String {
    let words: Vec<&str> =
        name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase().chars().take(SLUG_CHARS).collect()
}
