//! Rows on their way from the thread that cuts them to the threads that parse them.

use std::sync::Arc;

use crate::logs::numbers::Locale;
use crate::{Error, Result};

/// Small enough to stay in a core's cache between being read and being parsed.
pub(in crate::logs) const CHUNK_BYTES: usize = 128 << 10;
pub(super) const MAX_ROW_BYTES: usize = 64 << 20;

/// Whole rows of one file.
#[derive(Default)]
pub(in crate::logs) struct Chunk {
    /// The file's index among the inputs.
    pub(in crate::logs) file: usize,
    pub(in crate::logs) text: Vec<u8>,
    /// Where each piece ends: a row of JSON, or a cell of a table.
    pub(in crate::logs) ends: Vec<usize>,
    /// The line on which each row starts.
    pub(in crate::logs) lines: Vec<u64>,
    /// A table's header. Each of its rows has a piece for each column.
    pub(in crate::logs) header: Option<Arc<Header>>,
    /// The file ends in the last row, with no line break.
    pub(in crate::logs) is_unterminated: bool,
    /// What is wrong with the text that follows these rows.
    pub(in crate::logs) fault: Option<Fault>,
}

pub(in crate::logs) struct Header {
    pub(in crate::logs) names: Vec<String>,
    pub(in crate::logs) locale: Locale,
}

/// Text that gives no row. The place of an error is its line.
pub(in crate::logs) enum Fault {
    /// One row is broken, and the next can be read.
    BrokenRow(Error),
    /// The file ends in the middle of its last line.
    #[cfg_attr(not(feature = "tokenizer"), expect(dead_code, reason = "only `check` refuses such a file"))]
    Unfinished(Error),
    /// The rest of the file cannot be read.
    BrokenFile(Error),
}

/// Gathers rows into chunks and passes them on.
pub(in crate::logs) struct Sink<'s> {
    pub(super) chunk: Chunk,
    receiver: &'s mut dyn FnMut(Chunk) -> Result<()>,
    /// The receiver's own error, after which it is sent nothing more.
    refusal: Option<Error>,
}

impl<'s> Sink<'s> {
    pub(in crate::logs) fn new(file: usize, receiver: &'s mut dyn FnMut(Chunk) -> Result<()>) -> Self {
        Self { chunk: Chunk { file, ..Chunk::default() }, receiver, refusal: None }
    }

    pub(super) fn piece(&mut self, text: &[u8]) {
        self.chunk.text.extend_from_slice(text);
        self.chunk.ends.push(self.chunk.text.len());
    }

    pub(super) fn end_row(&mut self, line: u64) -> Result<()> {
        self.chunk.lines.push(line);
        if self.chunk.text.len() + self.chunk.ends.len() < CHUNK_BYTES { Ok(()) } else { self.flush() }
    }

    pub(super) fn fault(&mut self, fault: Fault) -> Result<()> {
        self.chunk.fault = Some(fault);
        self.flush()
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        let next = Chunk { file: self.chunk.file, header: self.chunk.header.clone(), ..Chunk::default() };
        let full = std::mem::replace(&mut self.chunk, next);
        if self.refusal.is_none() {
            self.refusal = (self.receiver)(full).err();
        }
        self.refusal.clone().map_or(Ok(()), Err)
    }

    /// Sends the last rows, and after them the error that ended the file, if one did.
    pub(in crate::logs) fn close(mut self, ending: Result<()>) -> Result<()> {
        self.chunk.fault = ending.err().map(Fault::BrokenFile);
        self.flush()
    }
}

pub(super) fn too_long(line: u64) -> Error {
    Error::new("the row is over the limit of 64 MiB")
        .at(line)
        .help("look for a quote or bracket that is never closed")
}
