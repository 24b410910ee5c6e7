//! Finds the request body, its model and its time in a row of a file.

use serde_json::{Map, Value};

use super::api::Api;
use crate::logs::parse_time;
use crate::units::Time;
use crate::{Error, Result};

pub(super) const EXPECTED: &str = "`check` reads a scenario, or request bodies as JSON or JSON Lines: Chat \
                                   Completions, Responses, Anthropic Messages, Bedrock Converse or Gemini; \
                                   for a log of usage, try `prefixsim replay`";

/// Where batch input and gateways' logs keep the body, as JSON pointers.
const WRAPPERS: [&str; 7] = [
    "/body",
    "/request",
    "/request_body",
    "/proxy_server_request",
    "/params",
    "/modelInput",
    "/input/inputBodyJson",
];
/// Objects whose members are read as fields of the body.
const NESTED_FIELDS: [&str; 5] =
    ["extra_body", "config", "generationConfig", "generation_config", "additionalModelRequestFields"];
const TIMES: [&str; 10] = [
    "timestamp",
    "time",
    "ts",
    "start_time",
    "startTime",
    "created_at",
    "created",
    "sent_at",
    "arrival_s",
    "TimeGenerated",
];

/// The fields of one request.
pub(super) struct Body {
    pub(super) api: Api,
    pub(super) fields: Value,
    /// The model or deployment that it names; empty for none.
    pub(super) model: String,
    pub(super) time: Option<Time>,
    /// It is a row of a batch's input.
    pub(super) is_batch: bool,
}

impl Body {
    /// The body in a row; none if the row asks for embeddings or a count, which use no cache.
    pub(super) fn find(row: &str) -> Result<Option<Self>> {
        let mut row: Value = serde_json::from_str(row).map_err(unreadable)?;
        let (mut time, mut model, mut url) = (None, String::new(), String::new());
        let is_batch = ["custom_id", "recordId"].iter().any(|name| !row[name].is_null());
        loop {
            if !row.is_object() {
                return Err(Error::new("a request must be a JSON object").help(EXPECTED));
            }
            time = if time.is_some() { time } else { time_in(&row)? };
            url = row["url"].as_str().or(row["path"].as_str()).map_or(url, str::to_owned);
            for name in ["model", "modelId"] {
                model = text_at(&row, name)?.map_or(model, str::to_owned);
            }
            let is_filled = |path: &&str| match row.pointer(path) {
                Some(Value::Object(members)) => !members.is_empty(),
                Some(Value::String(text)) => text.trim_start().starts_with('{'),
                _ => false,
            };
            // A log's row may keep the settings under `params`, beside the prompt.
            let is_wrapper = |path: &&str| *path != "/params" || Api::of(&row, "").is_none();
            let wrapper = WRAPPERS.into_iter().filter(is_filled).find(is_wrapper);
            row = match wrapper.and_then(|path| row.pointer_mut(path)).map(Value::take) {
                Some(Value::String(text)) => serde_json::from_str(&text).map_err(unreadable)?,
                Some(inner) => inner,
                None => break,
            };
        }
        if model.is_empty() {
            model = model_in(&url).unwrap_or_default();
        }
        if model.contains("embed")
            || ["count_tokens", "countTokens", "input_tokens"].iter().any(|end| url.contains(end))
        {
            return Ok(None);
        }
        let api = Api::of(&row, &model).ok_or_else(|| {
            Error::new("this is not a request: it has no `messages` or `input`, and no `contents`")
                .help(EXPECTED)
        })?;
        Ok(Some(Self { api, fields: flattened(row, api), model, time, is_batch }))
    }

    /// The value at a dotted path; null where there is none.
    pub(super) fn get(&self, path: &str) -> &Value {
        value_at(&self.fields, path)
    }

    pub(super) fn text(&self, path: &str) -> Result<Option<&str>> {
        text_at(&self.fields, path)
    }
}

fn value_at<'a>(object: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(object, |value, name| &value[name])
}

fn text_at<'a>(object: &'a Value, path: &str) -> Result<Option<&'a str>> {
    match value_at(object, path) {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        _ => Err(Error::field(path, "must be a string").help("put it in quotes")),
    }
}

fn unreadable(cause: serde_json::Error) -> Error {
    if cause.is_eof() {
        return Error::new("the row is cut short, so it is not valid JSON").help("mend or remove that row");
    }
    Error::new(format!("the row is not valid JSON: {cause} of the row"))
        .help("mend or remove that row; JSON may nest 128 deep, and a `\\u` escape must be a whole character")
}

fn time_in(row: &Value) -> Result<Option<Time>> {
    let stated = |name: &'static str| {
        [&row[name], &row["metadata"][name]]
            .into_iter()
            .find(|value| !value.is_null())
            .map(|value| (name, value))
    };
    let Some((name, value)) = TIMES.into_iter().find_map(stated) else { return Ok(None) };
    parse_time(value.as_str().map_or(value.to_string(), str::to_owned).trim()).map(Some).ok_or_else(|| {
        Error::field(name, "cannot be read as one time")
            .help("write it like 2026-09-21T09:00:00Z, or in seconds")
    })
}

/// Gemini, Vertex, Bedrock and Azure name the model or the deployment in the URL.
fn model_in(url: &str) -> Option<String> {
    let (_, rest) = ["/models/", "/model/", "/deployments/"].iter().find_map(|part| url.split_once(part))?;
    let name = rest.split(['/', '?']).next()?;
    let is_method = |method: &str| method.starts_with(char::is_alphabetic);
    let name = name.rsplit_once(':').filter(|(_, method)| is_method(method)).map_or(name, |(name, _)| name);
    Some(name.replace("%3A", ":").replace("%2F", "/"))
}

/// Lifts the members of [`NESTED_FIELDS`] into the body. Gemini takes two spellings of every name.
fn flattened(body: Value, api: Api) -> Value {
    let Value::Object(members) = body else { return body };
    let mut fields = Map::new();
    let mut pending: Vec<_> = members.into_iter().filter(|(_, value)| !value.is_null()).rev().collect();
    let mut nested = Vec::new();
    while let Some((name, value)) = pending.pop().or_else(|| nested.pop()) {
        match value {
            Value::Object(inner) if NESTED_FIELDS.contains(&name.as_str()) => nested.extend(inner),
            Value::Null => {}
            value if api == Api::Gemini && !name.starts_with("prompt_cache") => {
                drop(fields.insert(camel_case(&name), value));
            }
            value => drop(fields.insert(name, value)),
        }
    }
    fields.into()
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        camel.extend(letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters));
    }
    camel
}

/// The start of a name or a value from the request, safe to print.
pub(super) fn quoted(text: &str) -> String {
    text.replace('`', "'").escape_debug().take(40).collect()
}
