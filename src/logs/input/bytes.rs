//! The text inside a file, which may be compressed.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use flate2::read::MultiGzDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::chunk::CHUNK_BYTES;
use crate::{Error, Result};

/// A kind of file that is not read, known by the bytes at an offset.
struct Foreign {
    offset: usize,
    signature: &'static [u8],
    kind: &'static str,
    conversion: &'static str,
}

const FROM_EXCEL: &str = "save it as CSV, or run: \
    python -c \"import pandas; pandas.read_excel('FILE').to_csv('log.csv', index=False)\"";

const fn foreign(signature: &'static [u8], kind: &'static str, conversion: &'static str) -> Foreign {
    Foreign { offset: 0, signature, kind, conversion }
}

const ZIP: &[u8] = b"PK\x03\x04";
const FOREIGN: [Foreign; 10] = [
    foreign(b"\xd0\xcf\x11\xe0", "an Excel spreadsheet", FROM_EXCEL),
    foreign(
        b"PAR1",
        "a Parquet file",
        "convert it: python -c \"import pandas; pandas.read_parquet('FILE')\
         .to_json('log.jsonl', orient='records', lines=True, date_format='iso')\"",
    ),
    foreign(
        b"ARROW1",
        "an Arrow file",
        "convert it: python -c \"import pandas; pandas.read_feather('FILE')\
         .to_json('log.jsonl', orient='records', lines=True, date_format='iso')\"",
    ),
    foreign(
        b"SQLite format 3\0",
        "an SQLite database",
        "export a table: sqlite3 -header -csv FILE 'select * from TABLE' > log.csv",
    ),
    foreign(ZIP, "a zip archive", "unpack it, and name the folder: unzip FILE -d logs"),
    foreign(b"7z\xbc\xaf", "a 7-Zip archive", "unpack it, and name the folder: 7z x FILE -ologs"),
    foreign(b"\xfd7zXZ", "compressed with xz", "decompress it: xz -dk FILE"),
    foreign(b"\x04\x22\x4d\x18", "compressed with lz4", "decompress it: lz4 -d FILE"),
    Foreign { offset: 4, ..foreign(b"1AY&SY", "compressed with bzip2", "decompress it: bzip2 -dk FILE") },
    Foreign {
        offset: 257,
        ..foreign(
            b"ustar",
            "a tar archive",
            "unpack it, and name the folder: mkdir logs && tar -xf FILE -C logs",
        )
    },
];

/// The first bytes of a file's text, and all its text. `name` is for the line that converts it.
pub(super) fn open<'r>(name: &str, bytes: impl Read + 'r) -> Result<(Vec<u8>, impl Read + 'r)> {
    let (magic, bytes) = peek(bytes, 4)?;
    let bytes: Box<dyn Read> = match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(bytes)),
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            Box::new(Zstd { source: BufReader::new(bytes), frame: FrameDecoder::new() })
        }
        _ => Box::new(bytes),
    };
    let (head, text) = peek(crate::text::decoded(bytes), CHUNK_BYTES)?;
    if str::from_utf8(&head).is_err() || head.contains(&0) {
        refuse_binary(name, &head)?;
    }
    Ok((head, text))
}

fn refuse_binary(name: &str, head: &[u8]) -> Result<()> {
    let has = |part: &str| memchr::memmem::find(head, part.as_bytes()).is_some();
    let is_spreadsheet = head.starts_with(ZIP) && (has("xl/") || has("opendocument.spreadsheet"));
    let matches = |file: &&Foreign| head.get(file.offset..).is_some_and(|at| at.starts_with(file.signature));
    let (kind, conversion) = match FOREIGN.iter().find(matches) {
        _ if is_spreadsheet => ("a spreadsheet", FROM_EXCEL),
        Some(file) => (file.kind, file.conversion),
        None if head.contains(&0) => ("not a text file", "export it as CSV or JSON Lines, in UTF-8"),
        None => return Ok(()),
    };
    // A name that the shell would interpret is left for the user to type.
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) && !name.starts_with('-');
    let conversion = if is_plain { conversion.replace("FILE", name) } else { conversion.to_owned() };
    Err(Error::new(format!("it is {kind}")).help(conversion))
}

/// The frames of a zstd file, one after another.
struct Zstd<R> {
    source: R,
    frame: FrameDecoder,
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.source, one_block).map_err(io::Error::other)?;
                continue;
            }
            if self
                .frame
                .get_checksum_from_data()
                .is_some_and(|sum| Some(sum) != self.frame.get_calculated_checksum())
            {
                return Err(io::Error::other("its checksum is wrong"));
            }
            if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            }
            match self.frame.reset(&mut self.source) {
                Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                    length,
                    ..
                })) => {
                    io::copy(&mut self.source.by_ref().take(length.into()), &mut io::sink())?;
                }
                started => started.map_err(io::Error::other)?,
            }
        }
        self.frame.read(buffer)
    }
}

/// The first bytes of a stream, and the whole stream.
fn peek<R: Read>(mut bytes: R, count: usize) -> Result<(Vec<u8>, impl Read)> {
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
