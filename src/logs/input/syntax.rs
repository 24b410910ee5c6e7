//! What surrounds a row of JSON, and the words for one that is not valid.

use std::borrow::Cow;
use std::fmt::Write;

use jiter::{Jiter, JiterErrorType, JsonErrorType};
use serde::de::IgnoredAny;

use crate::Error;

/// The fields of a server-sent event, other than its data.
const EVENT_FIELDS: [&str; 4] = ["event:", "id:", "retry:", ":"];

/// Whether a line is a comment, or the fence around something copied from Markdown.
#[inline]
pub(super) fn is_remark(line: &[u8]) -> bool {
    matches!(line, [b'#', ..] | [b'/', b'/', ..] | [b'`', b'`', b'`', ..])
}

/// Whether text opens as a stream of server-sent events.
pub(super) fn is_event_stream(head: &[u8]) -> bool {
    ["data:", "event:", ": "].iter().any(|field| head.starts_with(field.as_bytes()))
}

/// Bytes as text. One that is not UTF-8 becomes `%B0`, so that ids which differ stay different.
pub(in crate::logs) fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    for part in bytes.utf8_chunks() {
        text.push_str(part.valid());
        for byte in part.invalid() {
            let _ = write!(text, "%{byte:02X}");
        }
    }
    text.into()
}

/// The JSON on a line, unless the line is blank, a remark, or the framing of a server-sent event.
#[inline]
pub(in crate::logs) fn json_of_line(line: &str) -> Option<&str> {
    // Files that were joined end to end may each have a byte-order mark.
    let line = line.trim().trim_start_matches('\u{feff}');
    if line.starts_with('{') {
        return Some(line);
    }
    let json = line.strip_prefix("data:").map_or(line, str::trim_start);
    let is_framing = json == "[DONE]" || EVENT_FIELDS.iter().any(|field| line.starts_with(field));
    (!json.is_empty() && !is_framing && !is_remark(json.as_bytes())).then_some(json)
}

/// Whether JSON is valid as far as it goes, but does not end.
pub(in crate::logs) fn is_cut_short(json: &[u8]) -> bool {
    use JsonErrorType::{
        EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue,
    };
    matches!(
        first_error(json),
        Some(EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue)
    )
}

fn first_error(json: &[u8]) -> Option<JsonErrorType> {
    match Jiter::new(json).with_allow_inf_nan().next_skip().err()?.error_type {
        JiterErrorType::JsonError(error) => Some(error),
        JiterErrorType::WrongType { .. } => None,
    }
}

/// What is wrong with a row that starts on `line` and could not be read.
pub(in crate::logs) fn json_problem(row: &[u8], line: u64) -> Error {
    let error = match serde_json::from_slice::<IgnoredAny>(row) {
        _ if is_cut_short(row) => Error::new("the row is cut short, so it is not valid JSON"),
        _ if first_error(row) == Some(JsonErrorType::RecursionLimitExceeded) => {
            Error::new("the row is over the limit of 200 levels of nesting")
        }
        Ok(_) => Error::new("a row must be a JSON object"),
        Err(error) => {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            Error::new(format!("the row is not valid JSON: {cause}"))
                .at(line + error.line().max(1) as u64 - 1)
        }
    };
    error.at(line).help("mend or remove that row")
}
