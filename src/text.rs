//! Users' files as UTF-8, however they were saved.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Error, Result};

/// The most that a scenario, model or fleet file may hold.
const MAX_BYTES: u64 = 4 << 20;

/// Follows and strips a byte-order mark.
pub(crate) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Reads a small text file whole.
pub(crate) fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
    decoded(file)
        .take(MAX_BYTES + 1)
        .read_to_string(&mut text)
        .map_err(|cause| Error::io("read", path, cause).help("it must be a text file, saved as UTF-8"))?;
    if text.len() as u64 > MAX_BYTES {
        return Err(Error::io("read", path, "it is over the limit of 4 MiB")
            .help("to simulate a log, name it as a workload's `trace`, or use `prefixsim replay`"));
    }
    Ok(text)
}
