//! Finds the rows in JSON that is not one row to a line, without holding the whole document: a
//! list, a list under a known key, OTLP's nested lists, or objects printed one after another.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::formats::{OUTER_LISTS, ROW_LISTS};
use super::json::broken;
use super::source::{CHUNK_BYTES, MAX_ROW_BYTES, Sink, fill, is_remark, too_long};
use crate::{Error, Result};

/// Lists of lists go three deep in OTLP.
const MAX_DEPTH: u32 = 8;

/// Whether JSON that starts like this has a row on each line.
pub(super) fn is_lines(head: &[u8]) -> bool {
    let mut lines = head.split(|byte| *byte == b'\n');
    let first = lines.next().unwrap_or_default().trim_ascii_end();
    match serde_json::from_slice::<BTreeMap<String, &RawValue>>(first) {
        Ok(row) => {
            !row.iter().any(|(key, value)| is_list_key(key.as_bytes()) && value.get().starts_with('['))
        }
        Err(_) if matches!(first.last(), Some(b'{' | b'[' | b',')) => false,
        // A broken first row.
        Err(_) => lines.next().is_some_and(|second| second.starts_with(b"{\"")),
    }
}

fn is_list_key(key: &[u8]) -> bool {
    ROW_LISTS.iter().chain(&OUTER_LISTS).any(|known| known.as_bytes().eq_ignore_ascii_case(key))
}

pub(super) fn split(text: impl Read, sink: &mut Sink) -> Result<()> {
    let mut document = Document { text, buffer: Vec::new(), at: 0, line: 1, sink };
    while let Some(next) = document.peek()? {
        match next {
            b'[' => document.list(false, 0)?,
            b'{' => document.object(0)?,
            b',' => document.at += 1,
            _ if is_remark(&document.buffer[document.at..]) => document.skip_line(),
            _ => return Err(document.expected("an object or a list")),
        }
    }
    Ok(())
}

struct Document<'s, 'n, R> {
    text: R,
    buffer: Vec<u8>,
    at: usize,
    line: u64,
    sink: &'s mut Sink<'n>,
}

impl<R: Read> Document<'_, '_, R> {
    /// A list of rows, or of objects that hold lists if it is `outer`.
    fn list(&mut self, outer: bool, depth: u32) -> Result<()> {
        self.items(b']', |this| {
            if outer && depth < MAX_DEPTH && this.peek()? == Some(b'{') {
                return this.object(depth + 1);
            }
            let (line, row) = this.value()?;
            this.sink.piece(&this.buffer[row]);
            this.sink.end_row(line)
        })
    }

    /// An object that holds lists of rows, or else is a row.
    fn object(&mut self, depth: u32) -> Result<()> {
        let (line, mut row, mut is_row) = (self.line, b"{".to_vec(), depth == 0);
        self.items(b'}', |this| {
            let (_, key) = this.value()?;
            let key = this.buffer[key].to_vec();
            let name = key.strip_prefix(b"\"").and_then(|key| key.strip_suffix(b"\"")).unwrap_or_default();
            if !this.eat(b':')? {
                return Err(this.expected("`:`"));
            }
            if is_list_key(name) && this.peek()? == Some(b'[') {
                is_row = false;
                return this.list(OUTER_LISTS.iter().any(|outer| outer.as_bytes() == name), depth);
            }
            let (_, value) = this.value()?;
            let comma: &[u8] = if row.len() > 1 { b"," } else { b"" };
            [comma, &key, b":", &this.buffer[value]].iter().for_each(|part| row.extend_from_slice(part));
            if row.len() > MAX_ROW_BYTES { Err(too_long(line)) } else { Ok(()) }
        })?;
        if is_row {
            row.push(b'}');
            self.sink.piece(&row);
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
                Some(Err(_)) => Err(broken(&self.buffer[self.at..], self.line)),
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
