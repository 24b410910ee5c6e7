//! Finds the header and the rows of a CSV file, whatever its separator.

use std::cell::Cell;
use std::io::{self, Read};
use std::sync::Arc;

use csv::{ByteRecord, ReaderBuilder, Terminator};

use super::names::{Name, Names, folded};
use super::numbers::Locale;
use super::source::{MAX_ROW_BYTES, Sink, is_remark, too_long, unreadable};
use crate::{Error, Result};

/// How many rows of titles and remarks may stand above the header, and the header.
const MAX_HEADER_ROW: usize = 50;

const SEPARATORS: [(u8, Locale); 4] =
    [(b',', Locale::Point), (b';', Locale::Comma), (b'\t', Locale::Unknown), (b'|', Locale::Unknown)];

/// How a spreadsheet labels a row of sums. Where times are numbers, it would pass for a request.
const SUMMARIES: [&str; 5] = ["total", "totals", "subtotal", "grand total", "sum"];

/// The columns that some format has a name for.
pub(super) struct Columns<'n> {
    pub(super) known: Vec<Column<'n>>,
    pub(super) locale: Locale,
}

pub(super) struct Column<'n> {
    index: usize,
    pub(super) name: &'n Name,
}

pub(super) fn split<'n>(head: &[u8], text: impl Read, names: &'n Names, sink: &mut Sink<'n>) -> Result<()> {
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
            .map(move |(above, row)| (known(&row, names), row, above, separator, locale))
    });
    let best =
        candidates.filter(|(known, ..)| !known.is_empty()).min_by_key(|(known, ..)| usize::MAX - known.len());
    let Some((known, header, above, separator, locale)) = best else {
        return Err(Error::new("it is neither JSON nor a table with known headers")
            .help(super::collect::NAME_COLUMNS));
    };
    let needed = known.iter().map(|column| column.index + 1).max().unwrap_or(0);
    let columns = Arc::new(Columns { known, locale });
    sink.chunk.columns = Some(columns.clone());

    let meter = Meter::default();
    let ending = [newline];
    let mut reader = dialect(separator).from_reader(Metered(text.chain(&ending[..]), &meter));
    let (mut row, mut line) = (ByteRecord::new(), 0);
    for index in 0.. {
        match reader.read_byte_record(&mut row) {
            Ok(true) => meter.row_bytes.set(0),
            Ok(false) => break,
            Err(_) if meter.row_bytes.get() > MAX_ROW_BYTES => return Err(too_long(line + 1)),
            Err(cause) => return Err(unreadable(cause.into())),
        }
        // The text was given a last line break, so only an open quote runs into its end.
        let is_open = meter.is_spent.get();
        let breaks = memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
        line = (reader.position().line() - breaks - u64::from(!is_open && newline == b'\n')).max(line + 1);
        if is_open {
            return Err(Error::new("a quote is never closed").at(line).help("mend or remove that row"));
        }
        let Some(last) = (0..row.len()).rfind(|&cell| !row[cell].trim_ascii().is_empty()) else { continue };
        // Files that were joined end to end repeat their header.
        let is_header = || row.iter().zip(&header).all(|(a, b)| a.trim_ascii().ends_with(b.trim_ascii()));
        if index <= above || (last == 0 && is_remark(&row[0])) || is_header() {
            continue;
        }
        if SUMMARIES.iter().any(|label| row[0].trim_ascii().eq_ignore_ascii_case(label.as_bytes())) {
            return Err(Error::new("the row sums up others, and is no request")
                .at(line)
                .help("remove that row"));
        }
        if last >= header.len() || row.len() < needed {
            return Err(Error::new(format!(
                "the row has {} cells, and the header {}",
                row.len(),
                header.len()
            ))
            .at(line)
            .help("mend or remove that row; a value that holds the separator needs quotes"));
        }
        columns.known.iter().for_each(|column| sink.piece(&row[column.index]));
        sink.end_row(line)?;
    }
    Ok(())
}

fn known<'n>(header: &ByteRecord, names: &'n Names) -> Vec<Column<'n>> {
    let column = |(index, cell)| {
        Some(Column { index, name: names.get(&folded(String::from_utf8_lossy(cell).trim()))? })
    };
    header.iter().enumerate().filter_map(column).collect()
}

#[derive(Default)]
struct Meter {
    /// Read since the last whole row.
    row_bytes: Cell<usize>,
    is_spent: Cell<bool>,
}

/// Stops a row that never ends from filling the memory, or from passing as whole.
struct Metered<'a, R>(R, &'a Meter);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Meter { row_bytes, is_spent } = self.1;
        if row_bytes.get() > MAX_ROW_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let count = self.0.read(buffer)?;
        row_bytes.set(row_bytes.get() + count);
        is_spent.set(count == 0);
        Ok(count)
    }
}
