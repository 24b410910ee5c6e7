//! Writing files so that a failure loses nothing, and nobody else's file is touched.
//!
//! A hidden manifest in the folder lists each file written there with its checksum. A file is
//! prefixsim's to replace or remove only while it still matches, and only if it is neither an input
//! of this command nor part of another command's result.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;

use crate::{Error, Result};

const MANIFEST: &str = ".prefixsim-files";
const RESULT: &str = "results.json";
const STAGING: &str = ".prefixsim-staging";

/// How every chart ends. A chart that was committed and checked out has no manifest beside it.
pub(super) const SVG_ENDING: &str = "<!-- drawn by prefixsim --></svg>\n";
/// A `Software` text chunk, then the closing chunk.
pub(super) const PNG_ENDING: &[u8] =
    b"\0\0\0\x12tEXtSoftware\0prefixsim\xd5\xf2\xcf\x76\0\0\0\0IEND\xae\x42\x60\x82";

/// `output/NAME`, with the name made safe as one folder's name on any system.
pub fn default_dir(name: &str) -> PathBuf {
    let words =
        name.split(|c: char| !(c.is_alphanumeric() || "_.".contains(c))).filter(|word| !word.is_empty());
    let joined = words.collect::<Vec<_>>().join("-");
    let joined = joined.trim_start_matches(['.', '-']);
    let safe = joined[..joined.floor_char_boundary(120)].trim_end_matches(['.', '-']);
    Path::new("output").join(if safe.is_empty() { "unnamed" } else { safe })
}

/// Whether `path` is one of `inputs`, however each is spelt or linked.
pub(crate) fn is_input(path: &Path, inputs: &[PathBuf]) -> bool {
    let is_among =
        |path: PathBuf| inputs.iter().any(|input| fs::canonicalize(input).is_ok_and(|input| input == path));
    fs::canonicalize(path).is_ok_and(is_among)
}

/// The command that wrote a `results.json`, told by a field that only its result has.
fn command_of(result: &[u8]) -> Option<&'static str> {
    let fields: BTreeMap<String, IgnoredAny> = serde_json::from_slice(result).ok()?;
    let marks = [("targets", "plan"), ("fleet_file", "fit"), ("observed", "replay"), ("cells", "run")];
    marks.into_iter().find(|(field, _)| fields.contains_key(*field)).map(|(_, command)| command)
}

/// The commands whose results are the one in `dir` and the one among `files`.
fn commands(dir: &Path, files: &[(String, impl AsRef<[u8]>)]) -> [Option<&'static str>; 2] {
    let new = files.iter().find(|(name, _)| name == RESULT).and_then(|(_, new)| command_of(new.as_ref()));
    [contents(&dir.join(RESULT)).and_then(|old| command_of(&old)), new]
}

/// Refuses a folder in which `files` would replace one of `inputs` or another command's result.
pub(super) fn check_folder(
    dir: &Path,
    files: &[(String, impl AsRef<[u8]>)],
    inputs: &[PathBuf],
) -> Result<()> {
    let help = "choose another folder with `--out`";
    if let Some(path) = files.iter().map(|(name, _)| dir.join(name)).find(|path| is_input(path, inputs)) {
        return Err(Error::io("replace", &path, "it is an input of this command").help(help));
    }
    match commands(dir, files) {
        [Some(old), Some(new)] if old != new => Err(Error::io(
            "write to",
            dir,
            format!("it holds a result of `{old}`, which `{new}` would replace"),
        )
        .help(help)),
        _ => Ok(()),
    }
}

/// Replaces `path` with what `fill` writes, whole or not at all.
pub(crate) fn write_file(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut buffered = BufWriter::new(file);
        fill(&mut buffered).and_then(|()| buffered.flush())
    };
    let write = || {
        // A pipe or a device cannot be replaced, and a link should keep pointing at its file.
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return fill(&File::create(path)?);
        }
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let dir = target.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(dir)?;
        let staged =
            tempfile::Builder::new().prefix(".prefixsim-").make_in(dir, |path| File::create_new(path))?;
        fill(staged.as_file())?;
        staged.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause| Error::io("write", path, cause))
}

/// Puts `files` in `dir` in place of those that an earlier call put there.
pub(super) fn write_dir(dir: &Path, files: &[(String, Vec<u8>)], inputs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if let Some((name, _)) = files.iter().find(|(name, _)| !is_plain(name)) {
        return Err(
            Error::new(format!("{name:?} cannot name a report's file")).help("use a name with no folder")
        );
    }
    let elsewhere = "choose another folder with `--out`, or write nothing with `--no-files`";
    fs::create_dir_all(dir).map_err(|cause| Error::io("create the folder", dir, cause).help(elsewhere))?;
    // Two runs take turns, on the systems that can lock a folder.
    let _lock = File::open(dir).and_then(|folder| folder.lock().map(|()| folder));

    check_folder(dir, files, inputs)?;
    // Without the earlier result, nothing says whose the listed files are.
    let [earlier_command, command] = commands(dir, files);

    let manifest = fs::read_to_string(dir.join(MANIFEST)).unwrap_or_default();
    let is_listed = |name: &str, bytes: &[u8]| {
        let entry = entry(name, bytes);
        manifest.split_inclusive('\n').any(|line| line == entry)
    };
    for (name, new) in files {
        let path = dir.join(name);
        let is_chart = |old: &[u8]| old.ends_with(SVG_ENDING.as_bytes()) || old.ends_with(PNG_ENDING);
        let is_ours = |old: Vec<u8>| is_listed(name, &old) || old == *new || is_chart(&old);
        if path.symlink_metadata().is_ok() && !contents(&path).is_some_and(is_ours) {
            return Err(Error::io(
                "replace",
                &path,
                "prefixsim did not write it, or it has been edited since",
            )
            .help("move or delete it, or choose another folder with `--out`"));
        }
    }

    let staging = dir.join(STAGING);
    let _ = fs::remove_dir_all(&staging);
    let listing: String = files.iter().map(|(name, bytes)| entry(name, bytes)).collect();
    let staged =
        stage(&staging, files, &listing).map_err(|cause| Error::io("write to", dir, cause).help(elsewhere));
    let outcome = staged.and_then(|()| {
        // Until the last rename both generations are listed, so a run killed here is still known.
        write_file(&dir.join(MANIFEST), |file| write!(file, "{manifest}{listing}"))?;
        let install = |name: &str| {
            let path = dir.join(name);
            fs::rename(staging.join(name), &path).map_err(|cause| Error::io("replace", &path, cause))?;
            Ok(path)
        };
        let written = files.iter().map(|(name, _)| install(name)).collect::<Result<Vec<_>>>()?;
        for (_, name) in manifest.lines().filter_map(|line| line.split_once(' ')) {
            let path = dir.join(name);
            let is_stale = earlier_command == command
                && is_plain(name)
                && !written.contains(&path)
                && !is_input(&path, inputs);
            if is_stale && contents(&path).is_some_and(|old| is_listed(name, &old)) {
                fs::remove_file(&path).map_err(|cause| Error::io("remove", &path, cause))?;
            }
        }
        install(MANIFEST).map(|_| written)
    });
    let _ = fs::remove_dir_all(&staging);
    outcome
}

fn stage(staging: &Path, files: &[(String, Vec<u8>)], listing: &str) -> io::Result<()> {
    fs::create_dir(staging)?;
    files.iter().try_for_each(|(name, bytes)| fs::write(staging.join(name), bytes))?;
    fs::write(staging.join(MANIFEST), listing)
}

fn entry(name: &str, bytes: &[u8]) -> String {
    let mut checksum = flate2::Crc::new();
    checksum.update(bytes);
    format!("{:08x} {name}\n", checksum.sum())
}

fn is_plain(name: &str) -> bool {
    Path::new(name).file_name().is_some_and(|file| file == name)
        && !name.starts_with('.')
        && !name.contains('\n')
}

/// The bytes of an ordinary file. A link is never prefixsim's.
fn contents(path: &Path) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(fs::Metadata::is_file).and_then(|_| fs::read(path).ok())
}
