//! Every log format, as the names of its fields. These tables are the only place that knows them.
//!
//! Names are paths, separated by spaces, best first. Letter case and punctuation do not count, so
//! `usage.prompt_tokens` finds a nested field, a flattened column or `Usage Prompt Tokens`. A time
//! may state its unit after a colon; one that does not is also found with a unit as its suffix. A
//! name that starts with `/` is at the top of the row, whatever the format's other names are under.

mod agents;
mod apis;
mod format;
mod gateways;
mod plain;

pub(super) use apis::BATCH_INPUT;
pub(super) use format::{COLUMNS, Field, Format, Session, WRITES_BY_LIFETIME};
pub(super) use plain::PLAIN;

/// A row is in the first format whose marks it has.
pub(super) const FORMATS: [&Format; 23] = [
    &plain::BAILIAN,
    &plain::MOONCAKE,
    &agents::MINI_SWE_AGENT,
    &agents::CLAUDE_CODE,
    &gateways::OPENINFERENCE,
    &gateways::OTLP,
    &gateways::LANGFUSE,
    &gateways::LITELLM,
    &gateways::API_MANAGEMENT,
    &gateways::AZURE,
    &gateways::OPENROUTER,
    &apis::ANTHROPIC_USAGE,
    &apis::OPENAI_USAGE,
    &apis::OPENAI_USAGE_API,
    &apis::BEDROCK_LOG,
    &apis::BEDROCK,
    &apis::GEMINI,
    &apis::CHAT,
    &apis::ANTHROPIC,
    &apis::RESPONSES,
    &BATCH_INPUT,
    &agents::CODEX,
    &PLAIN,
];

/// The keys under which a JSON document keeps its list of rows.
pub(super) const ROW_LISTS: [&str; 10] =
    ["data", "observations", "records", "value", "logs", "rows", "results", "items", "requests", "spans"];

/// The keys of lists whose items hold further lists.
pub(super) const OUTER_LISTS: [&str; 4] = ["resourceSpans", "scopeSpans", "resource_spans", "scope_spans"];

/// An object with one of these keys is a period of a usage export, and its `results` need its times.
pub(super) const PERIOD_KEYS: [&str; 4] = ["start_time", "end_time", "starting_at", "ending_at"];

/// The attributes of an OTLP resource that its spans are labelled with.
pub(super) const SERVICE_ATTRIBUTES: [&str; 4] =
    ["service.name", "service.version", "deployment.environment", "deployment.environment.name"];

/// The catalogue's word for a provider, by a part of what logs call it. The first match counts.
pub(super) const PROVIDERS: [(&str, &str); 10] = [
    ("azure", "azure"),
    ("az.ai", "azure"),
    ("bedrock", "bedrock"),
    ("vertex", "vertex"),
    ("gemini", "google"),
    ("google", "google"),
    ("openai", "openai"),
    ("anthropic", "anthropic"),
    ("mistral", "mistral"),
    ("x_ai", "xai"),
];
