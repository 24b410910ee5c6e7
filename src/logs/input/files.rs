//! The files that paths and folders stand for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{Error, Result};

/// The endings of the files that are taken from a folder. The last few are taken only so that a
/// note can say that they were not read.
const ENDINGS: [&str; 13] =
    ["jsonl", "ndjson", "json", "csv", "tsv", "sse", "log", "gz", "zst", "zstd", "parquet", "xlsx", "zip"];

/// One file of a log.
pub(in crate::logs) struct Input {
    /// `None` for a stream.
    pub(in crate::logs) path: Option<PathBuf>,
    /// What messages call it.
    pub(in crate::logs) name: String,
    /// It was found in a folder, so it may well be something other than a log.
    pub(in crate::logs) is_found: bool,
}

/// Each file once, in the order given, and by name within a folder. `-` is standard input.
pub(in crate::logs) fn inputs(paths: &[PathBuf]) -> Result<Vec<Input>> {
    let (mut inputs, mut seen) = (Vec::new(), BTreeSet::new());
    for path in paths {
        if path == Path::new("-") {
            if seen.insert(path.clone()) {
                inputs.push(Input { path: None, name: "stdin".into(), is_found: false });
            }
            continue;
        }
        let is_found = path.metadata().map_err(|cause| Error::io("read", path, cause))?.is_dir();
        for file in if is_found { files_in(path)? } else { vec![path.clone()] } {
            if seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                inputs.push(Input { name: file.display().to_string(), path: Some(file), is_found });
            }
        }
    }
    Ok(inputs)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_visible =
        |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let path = entry.map_err(|cause| Error::io("read", folder, cause))?.into_path();
        // A rotated log is `requests.jsonl.1`.
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let ending = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c)).rsplit_once('.');
        if ending.is_some_and(|(_, ending)| ENDINGS.contains(&ending)) && path.is_file() {
            files.push(path);
        }
    }
    if files.is_empty() {
        return Err(Error::new("the folder holds no log").at(folder.display()).help(
            "a folder gives its .jsonl, .json, .csv, .tsv, .sse, .log, .gz and .zst files; name any other",
        ));
    }
    Ok(files)
}
