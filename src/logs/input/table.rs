//! Finds the header and the rows of a CSV file, whatever its separator.

use std::cell::Cell;
use std::io::{self, Read};
use std::sync::Arc;

use csv::{ByteRecord, ReaderBuilder, Terminator};

use super::bytes::unreadable;
use super::chunk::{Fault, Header, MAX_ROW_BYTES, Sink, too_long};
use super::syntax::{is_remark, text_of};
use crate::logs::numbers::Locale;
use crate::{Error, Result};

/// How many rows of titles and remarks may stand above the header, and the header.
const MAX_HEADER_ROW: usize = 50;

const SEPARATORS: [(u8, Locale); 4] =
    [(b',', Locale::Point), (b';', Locale::Comma), (b'\t', Locale::Unknown), (b'|', Locale::Unknown)];

/// How a spreadsheet labels a row of sums. Where times are numbers, it would pass for a request.
const SUMMARIES: [&str; 5] = ["total", "totals", "subtotal", "grand total", "sum"];

/// The advice for a file whose fields are not recognised.
pub(in crate::logs) const NAME_COLUMNS: &str =
    "name the columns: `--column time=HEADER --column input_tokens=HEADER --column output_tokens=HEADER`";

pub(super) fn no_header() -> Error {
    Error::new("it is neither JSON nor a table with known headers").help(NAME_COLUMNS)
}

pub(super) fn split(
    head: &[u8],
    text: impl Read,
    is_known: &dyn Fn(&str) -> bool,
    sink: &mut Sink,
) -> Result<()> {
    let newline = if head.contains(&b'\n') { b'\n' } else { b'\r' };
    let dialect = |separator| {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator).terminator(Terminator::Any(newline));
        builder
    };
    // The header is the row, and the separator the one, that gives the most known names.
    let candidates = SEPARATORS.into_iter().flat_map(|(separator, locale)| {
        let rows = dialect(separator).from_reader(head).into_byte_records().take(MAX_HEADER_ROW);
        rows.flatten()
            .enumerate()
            .map(move |(above, row)| (known(&row, is_known), row, above, separator, locale))
    });
    let best =
        candidates.filter(|(known, ..)| !known.is_empty()).min_by_key(|(known, ..)| usize::MAX - known.len());
    let (known, header, above, separator, locale) = best.ok_or_else(no_header)?;
    let needed = known.last().map_or(0, |column| column + 1);
    let names = header.iter().map(|cell| text_of(cell).trim().to_owned()).collect();
    sink.chunk.header = Some(Arc::new(Header { names, locale }));

    let meter = Meter::default();
    let mut reader = dialect(separator).from_reader(Metered { text, newline, meter: &meter });
    let (mut row, mut line) = (ByteRecord::new(), 0);
    for index in 0.. {
        match reader.read_byte_record(&mut row) {
            Ok(true) => meter.row_bytes.set(0),
            Ok(false) => break,
            Err(_) if meter.row_bytes.get() > MAX_ROW_BYTES => return Err(too_long(line + 1)),
            Err(cause) => return Err(unreadable(cause.into())),
        }
        // The text was given a last line break, so only an open quote runs into its end.
        let (is_open, is_unterminated) = (meter.is_spent.get(), meter.added_newline.get());
        let breaks = memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
        line = (reader.position().line() - breaks - u64::from(!is_open && newline == b'\n')).max(line + 1);
        if is_open {
            let error = Error::new("a quote is never closed").at(line).help("mend or remove that row");
            let is_one_line = memchr::memchr_iter(newline, row.as_slice()).count() == 1;
            return if is_unterminated && is_one_line {
                sink.fault(Fault::Unfinished(error))
            } else {
                Err(error)
            };
        }
        let Some(last) = (0..row.len()).rfind(|&cell| !row[cell].trim_ascii().is_empty()) else { continue };
        // Files that were joined end to end repeat their header.
        let is_header = || row.iter().zip(&header).all(|(a, b)| a.trim_ascii().ends_with(b.trim_ascii()));
        if index <= above || (last == 0 && is_remark(&row[0])) || is_header() {
            continue;
        }
        if SUMMARIES.iter().any(|label| row[0].trim_ascii().eq_ignore_ascii_case(label.as_bytes())) {
            let error = Error::new("the row sums up others, and is no request");
            sink.fault(Fault::BrokenRow(error.at(line).help("remove that row")))?;
        } else if last >= header.len() || row.len() < needed {
            let error =
                Error::new(format!("the row has {} cells, and the header {}", row.len(), header.len()))
                    .at(line)
                    .help("mend or remove that row; a value that holds the separator needs quotes");
            let is_cut = is_unterminated && row.len() < needed;
            sink.fault(if is_cut { Fault::Unfinished(error) } else { Fault::BrokenRow(error) })?;
        } else {
            (0..header.len()).for_each(|column| sink.piece(row.get(column).unwrap_or_default()));
            sink.end_row(line)?;
        }
    }
    Ok(())
}

/// The columns whose names are known.
fn known(header: &ByteRecord, is_known: &dyn Fn(&str) -> bool) -> Vec<usize> {
    (0..header.len()).filter(|&column| is_known(text_of(&header[column]).trim())).collect()
}

#[derive(Default)]
struct Meter {
    /// Read since the last whole row.
    row_bytes: Cell<usize>,
    last_byte: Cell<u8>,
    /// The text did not end in a line break, and was given one.
    added_newline: Cell<bool>,
    is_spent: Cell<bool>,
}

/// Stops a row that never ends from filling the memory, or from passing as whole.
struct Metered<'a, R> {
    text: R,
    newline: u8,
    meter: &'a Meter,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Meter { row_bytes, last_byte, added_newline, is_spent } = self.meter;
        if row_bytes.get() > MAX_ROW_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut count = self.text.read(buffer)?;
        if count == 0 && last_byte.get() != self.newline {
            added_newline.set(true);
            count = [self.newline].as_slice().read(buffer)?;
        }
        row_bytes.set(row_bytes.get() + count);
        last_byte.set(buffer[..count].last().copied().unwrap_or(self.newline));
        is_spent.set(count == 0);
        Ok(count)
    }
}
