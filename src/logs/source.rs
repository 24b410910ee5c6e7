//! Cuts a stream of bytes into rows, whether it is JSON Lines, a JSON document or a table.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use flate2::read::MultiGzDecoder;

use super::document;
use super::names::Names;
use super::table::{self, Columns};
use crate::{Error, Result};

/// Small enough to stay in a core's cache between being read and being parsed.
pub(super) const CHUNK_BYTES: usize = 128 << 10;
pub(super) const MAX_ROW_BYTES: usize = 64 << 20;

/// Whole rows, to be parsed on any thread.
#[derive(Default)]
pub(crate) struct Chunk<'n> {
    pub(crate) text: Vec<u8>,
    /// Where each piece ends: a row of JSON, or a cell of one of `columns`.
    pub(crate) ends: Vec<usize>,
    /// The line on which each row starts.
    pub(crate) lines: Vec<u64>,
    pub(super) columns: Option<Arc<Columns<'n>>>,
}

/// Gathers rows into chunks and passes them on.
pub(super) struct Sink<'n> {
    pub(super) chunk: Chunk<'n>,
    sender: SyncSender<Chunk<'n>>,
}

impl<'n> Sink<'n> {
    pub(super) fn piece(&mut self, text: &[u8]) {
        self.chunk.text.extend_from_slice(text);
        self.chunk.ends.push(self.chunk.text.len());
    }

    pub(super) fn end_row(&mut self, line: u64) -> Result<()> {
        self.chunk.lines.push(line);
        if self.chunk.text.len() + self.chunk.ends.len() < CHUNK_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        let next = Chunk { columns: self.chunk.columns.clone(), ..Chunk::default() };
        // The receiver leaves only with an error of its own, which is the one that is shown.
        self.sender.send(std::mem::replace(&mut self.chunk, next)).map_err(Error::new)
    }
}

/// Sends every row of a log.
pub(crate) fn split<'n>(bytes: impl Read, names: &'n Names, sender: SyncSender<Chunk<'n>>) -> Result<()> {
    let (magic, bytes) = peek(bytes, 2)?;
    let bytes: Box<dyn Read> =
        if magic == [0x1f, 0x8b] { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    let (head, text) = peek(crate::text::decoded(bytes), CHUNK_BYTES)?;
    let mut sink = Sink { chunk: Chunk::default(), sender };
    let done = match after_remarks(&head) {
        _ if head.contains(&0) => {
            Err(Error::new("it is not a text file").help("export it as CSV or JSON Lines"))
        }
        [] if head.len() < CHUNK_BYTES => Err(Error::new("it is empty")),
        json @ [b'{', ..] if document::is_lines(json) => lines(text, &mut sink),
        [b'{' | b'[', ..] => document::split(text, &mut sink),
        _ => table::split(&head, text, names, &mut sink),
    };
    // Rows before a broken one go first, since one of them may be broken too.
    sink.flush().and(done)
}

/// Whether a line is a comment, or the fence around something copied from Markdown.
#[inline]
pub(crate) fn is_remark(line: &[u8]) -> bool {
    matches!(line, [b'#', ..] | [b'/', b'/', ..] | [b'`', b'`', b'`', ..])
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

/// The first bytes of a stream, and the whole stream.
fn peek(mut bytes: impl Read, count: usize) -> Result<(Vec<u8>, impl Read)> {
    let mut head = Vec::new();
    fill(&mut bytes, &mut head, count)?;
    Ok((head.clone(), Cursor::new(head).chain(bytes)))
}

/// Appends up to `count` bytes, and says whether there were any.
pub(super) fn fill(bytes: &mut impl Read, buffer: &mut Vec<u8>, count: usize) -> Result<bool> {
    buffer.reserve(count);
    Ok(bytes.take(count as u64).read_to_end(buffer).map_err(unreadable)? > 0)
}

pub(super) fn unreadable(cause: io::Error) -> Error {
    Error::new(format!("cannot read it: {cause}"))
}

pub(super) fn too_long(line: u64) -> Error {
    Error::new("the row is over the limit of 64 MiB")
        .at(line)
        .help("look for a quote or bracket that is never closed")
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
