//! Cuts a file into rows, whether it is JSON Lines, a JSON document or a table.

use std::io::Read;

use super::bytes::{fill, open};
use super::chunk::{CHUNK_BYTES, MAX_ROW_BYTES, Sink, too_long};
use super::syntax::{is_event_stream, is_remark};
use super::{document, table};
use crate::{Error, Result};

/// Sends every row of a file. A table's header is the row with the most names that `is_known`.
pub(in crate::logs) fn split(
    name: &str,
    bytes: impl Read,
    is_known: &dyn Fn(&str) -> bool,
    sink: &mut Sink,
) -> Result<()> {
    let (head, text) = open(name, bytes)?;
    match after_remarks(&head) {
        [] if head.len() < CHUNK_BYTES => Err(Error::new("it is empty")),
        json @ [b'{', ..] if document::is_lines(json) => lines(text, sink),
        [b'{' | b'[', ..] => document::split(text, sink),
        events if is_event_stream(events) => lines(text, sink),
        _ => table::split(&head, text, is_known, sink),
    }
}

fn after_remarks(mut text: &[u8]) -> &[u8] {
    loop {
        text = text.trim_ascii_start();
        match memchr::memchr2(b'\n', b'\r', text) {
            Some(end) if is_remark(text) => text = &text[end..],
            _ => return text,
        }
    }
}

fn lines(mut text: impl Read, sink: &mut Sink) -> Result<()> {
    let mut line = 1;
    loop {
        let chunk = &mut sink.chunk;
        let searched = chunk.text.len();
        if searched > MAX_ROW_BYTES {
            return Err(too_long(line));
        }
        if !fill(&mut text, &mut chunk.text, CHUNK_BYTES)? {
            chunk.ends.push(searched);
            chunk.is_unterminated = true;
            return sink.end_row(line);
        }
        chunk.ends.extend(memchr::memchr_iter(b'\n', &chunk.text[searched..]).map(|at| searched + at));
        if let Some(&last) = chunk.ends.last() {
            chunk.lines.extend(line..line + chunk.ends.len() as u64);
            line += chunk.ends.len() as u64;
            let rest = chunk.text.split_off(last + 1);
            sink.flush()?;
            sink.chunk.text = rest;
        }
    }
}
