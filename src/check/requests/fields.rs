//! The caching fields of one request: whether the API takes them, and what they ask for.
//!
//! Their shapes are those of the official SDKs' types. Which a model takes is in its file.

use std::fmt::Display;

use serde_json::Value;

use super::api::Api;
use super::body::{Body, quoted};
use super::layout::{Holder, Layout, Marker};
use super::traffic::{Caching, Marked, Traffic};
use crate::Result;
use crate::catalog::{Residency, RetentionFault};
use crate::check::finding::{Code, Finding, Findings, Severity};
use crate::check::key;
use crate::check::options::Options;
use crate::error::suggestion;

const KEY: &str = "prompt_cache_key";
const RETENTION: &str = "prompt_cache_retention";
const OPTIONS: &str = "prompt_cache_options";
const TTL: &str = "prompt_cache_options.ttl";

/// Blocks that the SDKs give no caching field.
const UNMARKABLE_BLOCKS: [&str; 4] = ["thinking", "redacted_thinking", "output_text", "refusal"];

/// Gemini answers 400 to these beside `cachedContent`: github.com/googleapis/python-genai/issues/348.
const HELD_BY_CACHED_CONTENT: [&str; 3] = ["systemInstruction", "tools", "toolConfig"];

/// What a member of a caching field may hold.
#[derive(Clone, Copy)]
enum Allowed {
    Required(&'static str),
    OneOf(&'static [&'static str]),
    Text,
    Flag,
}

fn members_of(field: &str, api: Api) -> &'static [(&'static str, Allowed)] {
    use Allowed::{Flag, OneOf, Required, Text};
    const MODE: (&str, Allowed) = ("mode", OneOf(&["implicit", "explicit"]));
    match (field, api) {
        (OPTIONS, Api::Responses) => {
            &[MODE, ("ttl", Text), ("prewarm", Flag), ("comparison_response_id", Text)]
        }
        (OPTIONS, _) => &[MODE, ("ttl", Text)],
        ("cache_control", _) => &[("type", Required("ephemeral")), ("ttl", Text), ("scope", Text)],
        ("cachePoint", _) => &[("type", Required("default")), ("ttl", Text)],
        (_, Api::Responses) => &[("mode", Required("explicit")), ("ttl", Text)],
        _ => &[("mode", Required("explicit"))],
    }
}

pub(super) fn check(
    traffic: &Traffic,
    body: &Body,
    layout: &Layout,
    line: u64,
    options: &Options,
    findings: &mut Findings,
) -> Result<Caching> {
    let residency = options.cache_residency.unwrap_or(Residency::None);
    let mut checker = Checker { traffic, body, residency, found: Vec::new() };
    checker.check_names();
    checker.check_key()?;
    let retention = checker.request_retention()?;
    let marked = checker.breakpoints(layout, retention);
    checker.check_prompt(layout);
    let mut reported = Vec::new();
    for (field, finding) in checker.found {
        // A request counts once for each kind of fault.
        let kind = (finding.code, traffic.model.name(), finding.help.clone());
        if !reported.contains(&kind) {
            findings.add(&kind, || traffic.at(line, field, finding));
            reported.push(kind);
        }
    }
    let is_explicit = traffic.model.api.needs_marker || body.get("prompt_cache_options.mode") == "explicit";
    Ok(Caching {
        retention,
        marked,
        implicit: !is_explicit && !matches!(body.api, Api::Messages | Api::Converse),
    })
}

struct Checker<'a> {
    traffic: &'a Traffic,
    body: &'a Body,
    residency: Residency,
    /// Findings, each with its field.
    found: Vec<(String, Finding)>,
}

impl Checker<'_> {
    fn error(&mut self, code: Code, field: impl Display, message: impl Display, help: impl Display) {
        self.found.push((field.to_string(), Finding::new(code, Severity::Error, message, help)));
    }

    fn model_takes(&self, field: &str) -> bool {
        self.traffic.model.api.fields.iter().any(|taken| taken == field)
    }

    /// A misspelt caching field is refused like any other that the API does not have.
    fn check_names(&mut self) {
        let (body, known) = (self.body, [KEY, RETENTION, OPTIONS, "prompt_cache_breakpoint"]);
        let names = body.fields.as_object().into_iter().flatten().map(|(name, _)| name);
        for name in names.filter(|name| name.starts_with("prompt_cache") && !known.contains(&name.as_str())) {
            let message = format!("{} has no `{}`", body.api.title(), quoted(name));
            self.error(Code::RequestRejected, quoted(name), message, suggestion(name, known));
        }
        if !matches!(body.get("cachedContent"), Value::Null | Value::String(_)) {
            let help = "create the cache first, and give its name: cachedContents/ID";
            self.error(Code::RequestRejected, "cachedContent", "`cachedContent` must be a string", help);
        }
        let is_sent =
            |field: &&str| !body.get(field).is_null() && *body.get(field) != Value::Array(Vec::new());
        if let Some(field) = HELD_BY_CACHED_CONTENT.into_iter().find(is_sent)
            && body.get("cachedContent").as_str().is_some_and(|name| !name.is_empty())
        {
            let message = format!("{} does not take `{field}` beside `cachedContent`", body.api.title());
            let help = "give the instructions, the tools and their settings when the cache is created";
            self.error(Code::RequestRejected, field, message, help);
        }
    }

    fn check_key(&mut self) -> Result<()> {
        let Some(key) = self.body.text(KEY)? else { return Ok(()) };
        if !self.body.api.is_openai() {
            let message = format!("{} has no `{KEY}`", self.body.api.title());
            self.error(Code::RequestRejected, KEY, message, format!("remove `{KEY}`"));
        }
        let too_long = key::too_long(key, self.traffic.model.api.max_key_chars);
        self.found.extend(too_long.map(|finding| (KEY.to_owned(), finding)));
        Ok(())
    }

    /// The retention of the request as a whole.
    fn request_retention(&mut self) -> Result<usize> {
        let (model, body) = (&self.traffic.model, self.body);
        let (name, options) = (model.name(), body.get(OPTIONS));
        let is_taken = |field| body.api.is_openai() && self.model_takes(field);
        let (takes_options, takes_retention) = (is_taken(OPTIONS), is_taken(RETENTION));
        let own_field = if takes_options { TTL } else { RETENTION };
        let instead = match takes_options || takes_retention {
            true => format!("remove it, and set `{own_field}` to {}", model.retentions.join(" or ")),
            false => "remove it".to_owned(),
        };
        if takes_options {
            self.check_shape(OPTIONS, OPTIONS, options);
        } else if !options.is_null() {
            let code =
                if options["ttl"].is_null() { Code::RequestRejected } else { Code::RetentionNotOffered };
            self.error(code, OPTIONS, format!("{name} does not take `{OPTIONS}`"), &instead);
        }
        let retention = body.text(RETENTION)?;
        if let Some(value) = retention.filter(|_| takes_options || !takes_retention)
            && !model.api.deprecated_retentions.iter().any(|accepted| accepted == value)
        {
            let message = format!("{name} does not take `{RETENTION}` = `{}`", quoted(value));
            self.error(Code::RetentionNotOffered, RETENTION, message, &instead);
        }
        let stated =
            if takes_options { options["ttl"].as_str() } else { retention.filter(|_| takes_retention) };
        // A retention in the wrong field is not also reported as missing.
        let is_misplaced = !takes_options && !options["ttl"].is_null();
        Ok(self.retention(own_field, stated.or(is_misplaced.then_some(&model.default_retention))))
    }

    /// The index of a retention, or of the default where that is not stated or would be refused.
    fn retention(&mut self, field: impl Display, stated: Option<&str>) -> usize {
        let model = &self.traffic.model;
        let index = |name: &str| model.retentions.iter().position(|offered| offered == name);
        let default = index(&model.default_retention).unwrap_or_default();
        let is_usable = |name: &&String| {
            self.body.api == Api::Responses
                || model.retention(name).is_some_and(|policy| !policy.responses_only)
        };
        let usable: Vec<_> =
            model.retentions.iter().filter(is_usable).map(|name| format!("\"{name}\"")).collect();
        let state_one = format!("state {}", usable.join(" or "));
        if let Some(name) = stated.filter(|name| !usable.contains(&format!("\"{name}\""))) {
            let message = match index(name) {
                Some(_) => {
                    format!("{} does not take `{name}`; only the Responses API does", self.body.api.title())
                }
                None => format!("{} does not offer `{}`", model.name(), quoted(name)),
            };
            self.error(Code::RetentionNotOffered, field, message, state_one);
            return default;
        }
        if let Err((fault, error)) = model.policy(stated, self.traffic.deployment.kind(), self.residency)
            && (fault != RetentionFault::Missing || model.retentions.len() > 1)
        {
            let finding = Finding::of_retention(fault, *error);
            let help = finding.help.replace("retention =", &format!("{field} ="));
            self.found.push((field.to_string(), Finding { help, ..finding }));
        }
        stated.and_then(index).unwrap_or(default)
    }

    fn check_shape(&mut self, field: impl Display + Copy, name: &str, value: &Value) {
        let (api, allowed) = (self.body.api, members_of(name, self.body.api));
        let Value::Object(members) = value else {
            if !value.is_null() {
                let (member, example) = match allowed[0] {
                    (member, Allowed::Required(value)) => (member, value),
                    (member, _) => (member, "explicit"),
                };
                let help = format!(r#"write "{name}": {{"{member}": "{example}"}}"#);
                self.error(Code::RequestRejected, field, format!("`{name}` must be an object"), help);
            }
            return;
        };
        for member in members.keys().filter(|member| !allowed.iter().any(|(known, _)| known == member)) {
            let message = format!("`{name}` has no `{}` in {}", quoted(member), api.title());
            let known: Vec<_> = allowed.iter().map(|(known, _)| format!("`{known}`")).collect();
            self.error(Code::RequestRejected, field, message, format!("`{name}` takes {}", known.join(", ")));
        }
        for &(member, allowed) in allowed {
            let wanted = match (allowed, &value[member]) {
                (Allowed::Required(word), given) if given != word => format!("\"{word}\""),
                (_, Value::Null) => continue,
                (Allowed::OneOf(words), given) if !words.iter().any(|word| given == word) => {
                    format!("\"{}\"", words.join("\" or \""))
                }
                (Allowed::Text, given) if !given.is_string() => "a string".to_owned(),
                (Allowed::Flag, given) if !given.is_boolean() => "true or false".to_owned(),
                _ => continue,
            };
            let message = format!("{} does not take this value of `{name}.{member}`", api.title());
            self.error(Code::RequestRejected, field, message, format!("set `{name}.{member}` to {wanted}"));
        }
    }

    fn breakpoints(&mut self, layout: &Layout, request_retention: usize) -> Vec<Marked> {
        let mut marked: Vec<Marked> = Vec::new();
        for marker in &layout.markers {
            if !self.is_offered(marker) {
                continue;
            }
            self.check_shape(marker.field, marker.name, marker.value);
            self.check_place(marker);
            let ttl = marker.value["ttl"].as_str();
            let retention = ttl.map_or(request_retention, |ttl| self.retention(marker.field, Some(ttl)));
            // Retentions are listed shortest first.
            if self.traffic.model.api.needs_marker
                && marked.last().is_some_and(|last| last.retention < retention)
            {
                let message = "a breakpoint has a longer `ttl` than one before it";
                self.error(Code::RequestRejected, marker.field, message, "put the longer lifetimes first");
            }
            marked.extend(marker.block.map(|block| Marked { block, retention }));
        }
        marked.dedup_by_key(|marked| marked.block);
        let (model, most) = (&self.traffic.model, self.traffic.rules.max_breakpoints.get());
        if let Some(&most) = most.filter(|_| model.api.refuses_extra_breakpoints)
            && let Some(extra) = marked.get(most as usize)
        {
            let message =
                format!("the request has {} breakpoints, and {} takes {most}", marked.len(), model.name());
            let help = "keep those after the tools, the system prompt and the latest messages";
            self.error(Code::RequestRejected, layout.prompt.blocks[extra.block].field, message, help);
        }
        marked
    }

    /// Whether a marker sets a breakpoint on this model.
    fn is_offered(&mut self, marker: &Marker) -> bool {
        let (traffic, api, name) = (self.traffic, self.body.api, marker.name);
        let is_native = api.marker() == Some(name);
        // Gateways pass `cache_control` on to the models that take it, and drop it for the others.
        let is_for_gateway = api.is_openai() && name == "cache_control";
        let is_known = self.model_takes(name) || (is_native && !api.is_openai());
        if traffic.takes_breakpoints() && is_known && (is_native || is_for_gateway) {
            return true;
        }
        let (model, kind) = (traffic.model.name(), traffic.deployment.kind());
        let message = match () {
            () if !is_native && !is_for_gateway => format!("{} has no `{name}`", api.title()),
            () if traffic.takes_breakpoints() => format!("{model} does not take `{name}`"),
            () => format!("{model} takes no breakpoints on a {kind} deployment"),
        };
        let severity = Severity::error_if(name != "cache_control" || !(is_native || is_for_gateway));
        let finding = Finding::new(Code::BreakpointNotOffered, severity, message, format!("remove `{name}`"));
        self.found.push((marker.field.to_string(), finding));
        false
    }

    fn check_place(&mut self, marker: &Marker) {
        let (api, name) = (self.body.api, marker.name);
        let is_for_gateway = api.marker() != Some(name);
        let refuses_top_level =
            self.traffic.model.api.needs_marker && !self.model_takes("top_level_cache_control");
        let place = match marker.holder {
            Holder::Body if name != "cache_control" || refuses_top_level => {
                "at the top of this model's request"
            }
            Holder::SharedBlock => "beside other content",
            Holder::Message if !is_for_gateway => "on a message",
            Holder::Tool if name == "prompt_cache_breakpoint" => "on a tool",
            Holder::EmptyText if name == "cache_control" => "on an empty text block",
            Holder::Block(kind) if UNMARKABLE_BLOCKS.contains(&kind) => &format!("on a `{kind}` block"),
            _ => return,
        };
        let help = match name {
            "cachePoint" => "give `cachePoint` a block of its own, after the content".to_owned(),
            _ => format!("put `{name}` on a content block that holds input"),
        };
        self.error(Code::RequestRejected, marker.field, format!("`{name}` cannot stand {place}"), help);
    }

    fn check_prompt(&mut self, layout: &Layout) {
        let (model, api, tokens) = (&self.traffic.model, self.body.api, layout.prompt.tokens);
        for field in api.unread(&self.body.fields).iter().map(|field| quoted(field)) {
            let message = format!("`{field}` holds text, but is not part of a prompt in {}", api.title());
            let help =
                format!("move `{field}` into the messages, or under `metadata` if the model never sees it");
            self.error(Code::FieldUnread, field, message, help);
        }
        let (most, may_be_cut) = (model.context_tokens, self.body.get("truncation") == "auto");
        if f64::from(tokens) > f64::from(most) * (1.0 + model.api.count_margin) && !may_be_cut {
            let message = format!("the prompt has {tokens} tokens, and {} takes {most}", model.name());
            self.error(
                Code::RequestRejected,
                layout.prompt.field_at(usize::MAX),
                message,
                "shorten the prompt",
            );
        }
    }
}
