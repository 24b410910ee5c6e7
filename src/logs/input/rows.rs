//! The rows of a JSON file as text, for readers of other things than logs.

use std::io::Read;

use super::chunk::{Chunk, Fault, Sink};
use super::split::split;
use super::syntax::{json_of_line, text_of};
use super::table;
use crate::{Error, Result};

/// Passes on the line and the text of each row of a JSON file. The place of an error is its line.
///
/// A row is not checked to be valid JSON, and a last line that is cut short is not left out.
pub(crate) fn each_json_row(bytes: impl Read, mut each: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
    let mut receive = |chunk: Chunk| {
        let starts = [0].iter().chain(&chunk.ends);
        for ((&start, &end), &line) in starts.zip(&chunk.ends).zip(&chunk.lines) {
            if let Some(json) = json_of_line(&text_of(&chunk.text[start..end])) {
                each(line, json).map_err(|error| error.at(line))?;
            }
        }
        match chunk.fault {
            Some(Fault::BrokenFile(error)) if error == table::no_header() => {
                Err(Error::new("it is not JSON"))
            }
            Some(Fault::BrokenRow(error) | Fault::Unfinished(error) | Fault::BrokenFile(error)) => Err(error),
            None => Ok(()),
        }
    };
    let mut sink = Sink::new(0, &mut receive);
    let ending = split("FILE", bytes, &|_| false, &mut sink);
    sink.close(ending)
}
