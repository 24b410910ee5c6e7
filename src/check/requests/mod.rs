//! Checks of real request bodies.
//!
//! Each row gives a `body`, whose `prompt` is kept as `pieces` that requests share. Retention is
//! judged as the rows pass; `keys` and `prefixes` are judged over all the requests to a model.

mod body;
mod cause;
mod keys;
mod pieces;
mod prefixes;
mod prompt;

use std::collections::BTreeMap;
use std::io::Read;

use serde_json::Value;

use self::body::Body;
use self::pieces::Pieces;
use self::prompt::Prompt;
use super::finding::count;
use super::{Code, Finding, Findings, Options, Severity, key};
use crate::catalog::{CacheRules, DeploymentType, Model, Provider, Residency, RetentionFault, is_path};
use crate::logs::record::model_name;
use crate::units::Time;
use crate::{Error, Result};

/// The requests that could share a cache: those to one model or deployment.
struct Traffic<'a> {
    file: &'a str,
    model: Model,
    rules: CacheRules,
    deployment: DeploymentType,
    pieces: Pieces,
    requests: Vec<Request>,
}

struct Request {
    line: u64,
    key: Option<String>,
    time: Option<Time>,
    prompt: Prompt,
}

pub(super) fn check(
    file: &str,
    bytes: impl Read + Send,
    options: &Options,
    findings: &mut Findings,
) -> Result<String> {
    let mut by_model: BTreeMap<String, Traffic> = BTreeMap::new();
    let add = |line: u64, row: Value| {
        let body = Body::find(row)?;
        let named = body.text("model")?.unwrap_or_default();
        if named.contains("embedding") {
            findings.note("Requests for embeddings, which are never cached, are left out.");
            return Ok(());
        }
        let name = model_name(named);
        let traffic = match by_model.entry(name) {
            std::collections::btree_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::btree_map::Entry::Vacant(new) => {
                new.insert(Traffic::new(file, named, options)?)
            }
        };
        let key = body.text("prompt_cache_key")?.filter(|key| !key.is_empty()).map(str::to_owned);
        let request =
            Request { line, key, time: body.time()?, prompt: Prompt::read(&body, &mut traffic.pieces)? };
        traffic.check_fields(
            &body,
            &request,
            options.cache_residency.unwrap_or(Residency::None),
            findings,
        )?;
        traffic.requests.push(request);
        Ok(())
    };
    body::each_row(bytes, add).map_err(|mut error| {
        // Inside the reader, a place is a line number.
        error.place = Some(error.place.map_or(file.to_owned(), |line| format!("{file}:{line}")));
        error
    })?;
    if by_model.is_empty() {
        return Err(Error::new("it holds no requests").at(file).help(body::EXPECTED));
    }
    for traffic in by_model.values() {
        let per_call = keys::check(traffic, findings)?;
        prefixes::check(traffic, &per_call, findings);
    }
    Ok(count(by_model.values().map(|traffic| traffic.requests.len()).sum(), "request"))
}

impl<'a> Traffic<'a> {
    fn new(file: &'a str, named: &str, options: &Options) -> Result<Self> {
        let (provider, name) = (options.provider.unwrap_or(Provider::Azure), model_name(named));
        let model = match options.models.get(named).or(options.models.get(&name)).or(options.model.as_ref()) {
            Some(given) => Model::load(given, provider)?,
            None if name.is_empty() => {
                return Err(Error::new("the request names no model").help("say which it is: --model gpt-5.2"));
            }
            // A name in a request never opens a file.
            None => {
                (!is_path(&name)).then(|| Model::load(&name, provider).ok()).flatten().ok_or_else(|| {
                    Error::new(format!("`{name}` is not a known model")).help(format!(
                        "if it is a deployment, name its model from `prefixsim list`: --model {name}=gpt-5.2"
                    ))
                })?
            }
        };
        let deployment = options.deployment.unwrap_or(DeploymentType::GlobalStandard);
        let (_, policy) = model
            .policy(Some(&model.default_retention), deployment, Residency::None)
            .map_err(|(_, error)| *error)?;
        let rules = model.rules(policy, &toml::Table::new())?;
        Ok(Self { file, model, rules, deployment, pieces: Pieces::default(), requests: Vec::new() })
    }

    /// Gives a finding the place of its example.
    fn at(&self, request: &Request, field: impl ToString, finding: Finding) -> Finding {
        Finding {
            place: Some(format!("{}:{}", self.file, request.line)),
            field: Some(field.to_string()),
            ..finding
        }
    }

    /// What is wrong with one request, whatever the others hold.
    fn check_fields(
        &self,
        body: &Body,
        request: &Request,
        residency: Residency,
        findings: &mut Findings,
    ) -> Result<()> {
        let (model, name) = (&self.model, self.model.name());
        let mut report = |field: &str, finding: Finding| {
            findings.add((finding.code, name, field), || self.at(request, field, finding));
        };
        let refuse = |code, message: String, help: &str| Finding::new(code, Severity::Error, message, help);
        if let Some(finding) = request.key.as_deref().and_then(key::too_long) {
            report("prompt_cache_key", finding);
        }

        let mut fields = ["prompt_cache_retention", "prompt_cache_options.ttl"];
        fields.rotate_left(model.breakpoints.into());
        let [field, other] = fields;
        let spelt = |help: &str| help.replace("retention =", &format!("{field} ="));
        let misplaced = body.text(other)?.is_some();
        if misplaced {
            let help = format!("set `{field}` to {}", model.retentions.join(" or "));
            report(
                other,
                refuse(Code::RetentionNotOffered, format!("{name} does not take `{other}`"), &help),
            );
        }
        let own_lifetimes = request.prompt.lifetimes.iter().filter(|_| model.breakpoints);
        for stated in [body.text(field)?].into_iter().chain(own_lifetimes.map(|ttl| Some(&**ttl))) {
            // Older SDKs spell it `in-memory`.
            let stated =
                stated.map(|stated| stated.replace('-', "_").escape_debug().take(20).collect::<String>());
            let Err((fault, error)) = model.policy(stated.as_deref(), self.deployment, residency) else {
                continue;
            };
            if !(misplaced && fault == RetentionFault::Missing) {
                let finding = Finding::of_retention(fault, *error);
                report(field, Finding { help: spelt(&finding.help), ..finding });
            }
        }

        if let Some(&mark) =
            request.prompt.marks.first().filter(|_| !model.takes_breakpoints(self.deployment))
        {
            let message = format!("{name} takes no breakpoints on a {} deployment", self.deployment);
            let finding = refuse(Code::BreakpointNotOffered, message, "remove `prompt_cache_breakpoint`");
            findings.add((finding.code, name), || {
                self.at(request, request.prompt.field(mark.saturating_sub(1)), finding)
            });
        }
        Ok(())
    }
}
