//! Finds the request body and its time in each row of a file.

use std::io::Read;
use std::sync::mpsc;

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::logs::names::Names;
use crate::logs::{json, source, timestamp};
use crate::units::Time;
use crate::{Error, Result};

pub(super) const EXPECTED: &str = "`check` reads a scenario, or Chat Completions, Responses or Batch requests \
                                   as JSON or JSON Lines; for a log of usage, try `prefixsim replay`";

/// Where Batch input and gateways' logs keep the body.
const WRAPPERS: [&str; 4] = ["body", "request", "request_body", "proxy_server_request"];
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

/// Passes on each row and its line. The place of an error is that line.
pub(super) fn each_row(
    bytes: impl Read + Send,
    mut each: impl FnMut(u64, Value) -> Result<()>,
) -> Result<()> {
    let names = Names::new(&Default::default())?;
    let not_json = || Error::new("it is neither a scenario nor JSON").help(EXPECTED);
    std::thread::scope(|scope| {
        let (sender, chunks) = mpsc::sync_channel(16);
        let splitter = scope.spawn(|| source::split(bytes, &names, sender));
        for chunk in chunks {
            if chunk.ends.len() != chunk.lines.len() {
                return Err(not_json());
            }
            for ((&start, &end), &line) in [0].iter().chain(&chunk.ends).zip(&chunk.ends).zip(&chunk.lines) {
                let bytes = &chunk.text[start..end];
                let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
                let text = text.trim().trim_start_matches('\u{feff}');
                if !text.is_empty() && !source::is_remark(text.as_bytes()) {
                    each(line, parse(text, line)?).map_err(|error| error.at(line))?;
                }
            }
        }
        // The reader of tables asks for columns, which is no help here.
        let is_about_columns =
            |error: &Error| error.help.as_ref().is_some_and(|help| help.contains("--column"));
        let split = splitter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        split.map_err(|error| if is_about_columns(&error) { not_json() } else { error })
    })
}

fn parse(text: &str, line: u64) -> Result<Value> {
    serde_json::from_str(text).map_err(|cause| match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) => Error::new(format!("the row cannot be read: {cause} of the row"))
            .at(line)
            .help("JSON may nest 128 deep, and a `\\u` escape must be a whole character"),
        Err(_) => json::broken(text.as_bytes(), line),
    })
}

/// The fields of one request.
pub(super) struct Body {
    fields: Value,
    time: Option<(&'static str, Value)>,
}

impl Body {
    pub(super) fn find(mut row: Value) -> Result<Self> {
        let mut time = None;
        loop {
            let Value::Object(mut fields) = row else {
                return Err(Error::new("a request must be a JSON object").help(EXPECTED));
            };
            let stated = |name: &'static str| {
                let value = fields.get(name).or_else(|| fields.get("metadata")?.get(name))?;
                (!value.is_null()).then(|| (name, value.clone()))
            };
            time = time.or_else(|| TIMES.into_iter().find_map(stated));
            let is_filled = |name: &&str| {
                fields.get(*name).is_some_and(|value| !value.is_null() && *value != Value::Object(Map::new()))
            };
            row = match WRAPPERS.into_iter().find(is_filled).map(|name| fields[name].take()) {
                Some(Value::String(text)) => serde_json::from_str(&text).unwrap_or_default(),
                Some(inner) => inner,
                None => {
                    // The Python SDK sends these beside its own fields.
                    if let Some(Value::Object(extra)) = fields.remove("extra_body") {
                        fields.extend(extra);
                    }
                    return Ok(Self { fields: fields.into(), time });
                }
            };
        }
    }

    /// The value at a dotted path; null where there is none.
    pub(super) fn get(&self, path: &str) -> &Value {
        path.split('.').fold(&self.fields, |value, name| &value[name])
    }

    pub(super) fn text(&self, path: &str) -> Result<Option<&str>> {
        match self.get(path) {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text)),
            _ => Err(Error::field(path, "must be a string").help("put it in quotes")),
        }
    }

    pub(super) fn time(&self) -> Result<Option<Time>> {
        let Some((name, value)) = &self.time else { return Ok(None) };
        let reading = timestamp::parse(value.as_str().map_or(value.to_string(), str::to_owned).trim());
        reading.and_then(|reading| reading.unambiguous()).map(Some).ok_or_else(|| {
            Error::field(name, "cannot be read as one time")
                .help("write it like 2026-09-21T09:00:00Z, or in seconds")
        })
    }
}
