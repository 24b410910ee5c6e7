//! The rows of a JSON file, and their times.

use std::io::Read;
use std::sync::mpsc;

use super::body::EXPECTED;
use crate::logs::names::Names;
use crate::logs::source;
use crate::{Error, Result};

/// Passes on each row and its line. The place of an error is that line.
pub(super) fn each_json_row(
    bytes: impl Read + Send,
    mut each: impl FnMut(u64, &str) -> Result<()>,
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
                    each(line, text).map_err(|error| error.at(line))?;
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
