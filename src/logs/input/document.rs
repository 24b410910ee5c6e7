//! Finds the rows in JSON that is not one row to a line, without holding the whole document: a
//! list, a list under a known key, OTLP's nested lists, or objects printed one after another.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::bytes::fill;
use super::chunk::{CHUNK_BYTES, Fault, MAX_ROW_BYTES, Sink, too_long};
use super::syntax::{is_remark, json_problem};
use crate::logs::formats::{OUTER_LISTS, PERIOD_KEYS, ROW_LISTS, SERVICE_ATTRIBUTES};
use crate::{Error, Result};

/// Lists of lists go three deep in OTLP.
const MAX_DEPTH: u32 = 8;

/// Whether JSON that starts like this has a row on each line.
pub(super) fn is_lines(head: &[u8]) -> bool {
    let mut lines = head.split(|byte| *byte == b'\n');
    let first = lines.next().unwrap_or_default().trim_ascii_end();
    match serde_json::from_slice::<BTreeMap<String, &RawValue>>(first) {
        Ok(row) => {
            let has_list =
                row.iter().any(|(key, value)| is_list_key(key.as_bytes()) && value.get().starts_with('['));
            !has_list || row.keys().any(|key| is_among(key.as_bytes(), &PERIOD_KEYS))
        }
        Err(_) if matches!(first.last(), Some(b'{' | b'[' | b',')) => false,
        // A broken first row.
        Err(_) => lines.next().is_some_and(|second| second.starts_with(b"{\"")),
    }
}

fn is_list_key(key: &[u8]) -> bool {
    is_among(key, &ROW_LISTS) || is_among(key, &OUTER_LISTS)
}

fn is_among(key: &[u8], keys: &[&str]) -> bool {
    keys.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(key))
}

/// The attributes of an OTLP resource that name its service, as members to open a row with.
fn service_members(resource: &[u8]) -> Vec<u8> {
    let resource: Value = serde_json::from_slice(resource).unwrap_or_default();
    let attributes = resource["attributes"].as_array().into_iter().flatten();
    attributes
        .filter(|attribute| SERVICE_ATTRIBUTES.iter().any(|name| attribute["key"] == *name))
        .flat_map(|attribute| {
            format!("{}:{},", attribute["key"], attribute["value"]["stringValue"]).into_bytes()
        })
        .collect()
}

pub(super) fn split(text: impl Read, sink: &mut Sink) -> Result<()> {
    let mut document = Document {
        text,
        buffer: Vec::new(),
        at: 0,
        line: 1,
        rows: 0,
        ran_out: false,
        service: Vec::new(),
        sink,
    };
    while let Some(next) = document.peek()? {
        let before = (document.line, document.rows);
        match next {
            b'[' => document.list(false, 0)?,
            b'{' => match document.object(0) {
                // The file ends on the line that this object began, so it is a line of JSON Lines.
                Err(error)
                    if document.ran_out && before == (document.line, document.rows) && before.1 > 0 =>
                {
                    return document.sink.fault(Fault::Unfinished(error));
                }
                read => read?,
            },
            b',' => document.at += 1,
            _ if is_remark(&document.buffer[document.at..]) => document.skip_line(),
            _ => return Err(document.expected("an object or a list")),
        }
    }
    Ok(())
}

struct Document<'d, 's, R> {
    text: R,
    buffer: Vec<u8>,
    at: usize,
    line: u64,
    rows: u64,
    /// More text was wanted, and there was none, not even a line break.
    ran_out: bool,
    /// See [`service_members`].
    service: Vec<u8>,
    sink: &'d mut Sink<'s>,
}

impl<R: Read> Document<'_, '_, R> {
    /// A list of rows, or of objects that hold lists if it is `outer`.
    fn list(&mut self, outer: bool, depth: u32) -> Result<()> {
        self.items(b']', |this| {
            if outer && depth < MAX_DEPTH && this.peek()? == Some(b'{') {
                return this.object(depth + 1);
            }
            let (line, row) = this.value()?;
            match &this.buffer[row] {
                [b'{', members @ ..] if !this.service.is_empty() && members.contains(&b':') => {
                    this.sink.piece(&[b"{", &*this.service, members].concat());
                }
                row => this.sink.piece(row),
            }
            this.rows += 1;
            this.sink.end_row(line)
        })
    }

    /// An object that holds lists of rows, or else is a row.
    fn object(&mut self, depth: u32) -> Result<()> {
        let (line, mut row, mut is_row, mut is_period) = (self.line, b"{".to_vec(), depth == 0, false);
        if depth <= 1 {
            self.service.clear();
        }
        self.items(b'}', |this| {
            let (_, quoted) = this.value()?;
            let quoted = this.buffer[quoted].to_vec();
            let [b'"', key @ .., b'"'] = &quoted[..] else { return Err(this.expected("a key in quotes")) };
            if !this.eat(b':')? {
                return Err(this.expected("`:`"));
            }
            is_period |= is_among(key, &PERIOD_KEYS);
            if is_list_key(key) && !(is_period && key == b"results") && this.peek()? == Some(b'[') {
                is_row = false;
                return this.list(is_among(key, &OUTER_LISTS), depth);
            }
            let (_, value) = this.value()?;
            if depth == 1 && key == b"resource" {
                this.service = service_members(&this.buffer[value]);
            } else if is_row {
                row.extend((row.len() > 1).then_some(b','));
                for part in [&quoted[..], b":", &this.buffer[value]] {
                    row.extend_from_slice(part);
                }
            }
            if row.len() > MAX_ROW_BYTES { Err(too_long(line)) } else { Ok(()) }
        })?;
        if is_row {
            row.push(b'}');
            self.sink.piece(&row);
            self.rows += 1;
            self.sink.end_row(line)?;
        }
        Ok(())
    }

    /// Steps through what lies between the opening bracket, which is next, and `close`.
    fn items(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.at += 1;
        while !self.eat(close)? {
            item(self)?;
            if !self.eat(b',')? && self.peek()? != Some(close) {
                return Err(self.expected(&format!("`,` or `{}`", close as char)));
            }
        }
        Ok(())
    }

    /// Steps over one value, and gives its first line and its place in the buffer.
    fn value(&mut self) -> Result<(u64, Range<usize>)> {
        self.peek()?;
        loop {
            let rest = &self.buffer[self.at..];
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
            let (parsed, length, held) = (values.next(), values.byte_offset(), rest.len());
            // The buffer may end inside a number, which then looks whole or looks broken.
            let is_whole = matches!(parsed, Some(Ok(_))) && length < held;
            if !is_whole && held <= MAX_ROW_BYTES && self.refill(held.max(CHUNK_BYTES))? {
                continue;
            }
            return match parsed {
                Some(Ok(_)) => {
                    let (line, value) = (self.line, self.at..self.at + length);
                    self.line += memchr::memchr_iter(b'\n', &self.buffer[value.clone()]).count() as u64;
                    self.at = value.end;
                    Ok((line, value))
                }
                Some(Err(error)) if error.is_eof() && held > MAX_ROW_BYTES => Err(too_long(self.line)),
                Some(Err(error)) => {
                    self.ran_out = error.is_eof() && !self.buffer[self.at..].contains(&b'\n');
                    Err(json_problem(&self.buffer[self.at..], self.line))
                }
                None => Err(self.expected("more, but the file ends")),
            };
        }
    }

    fn skip_line(&mut self) {
        self.at += self.buffer[self.at..].iter().take_while(|byte| !b"\r\n".contains(byte)).count();
    }

    fn eat(&mut self, byte: u8) -> Result<bool> {
        let found = self.peek()? == Some(byte);
        self.at += usize::from(found);
        Ok(found)
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>> {
        while self.at < self.buffer.len() || self.refill(CHUNK_BYTES)? {
            let byte = self.buffer[self.at];
            if !byte.is_ascii_whitespace() {
                return Ok(Some(byte));
            }
            self.line += u64::from(byte == b'\n');
            self.at += 1;
        }
        self.ran_out = true;
        Ok(None)
    }

    fn refill(&mut self, count: usize) -> Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.at));
        fill(&mut self.text, &mut self.buffer, count)
    }

    fn expected(&self, what: &str) -> Error {
        Error::new(format!("this is not valid JSON: expected {what}"))
            .at(self.line)
            .help("export the log again")
    }
}
