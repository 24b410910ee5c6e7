//! Reads a log: one thread cuts rows, the pool parses a round of chunks, and the round before is
//! gathered meanwhile.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, SyncSender};

use rayon::prelude::*;

use super::batch::{self, Batch, Context};
use super::collect::Collector;
use super::finish::finish;
use super::input::{self, CHUNK_BYTES, Chunk, Input, Sink};
use super::log::Log;
use super::names::Names;
use super::options::ReadOptions;
use super::paths::Vocabulary;
use super::period::Period;
use super::stamp::zone_named;
use crate::{Error, Result};

/// How many chunks are parsed together.
const ROUND: usize = 16;

impl Log {
    /// Reads a file or a folder, or standard input if the path is `-`.
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Self> {
        Self::read_all(&[path.to_owned()], options)
    }

    /// Reads files and folders as one log, in which a call that several of them hold counts once.
    pub fn read_all(paths: &[PathBuf], options: &ReadOptions) -> Result<Self> {
        let name = match paths {
            [] => return Err(Error::new("no log is named")),
            [first, ..] if first == Path::new("-") => "stdin".to_owned(),
            [first, ..] => first.display().to_string(),
        };
        let name = if paths.len() == 1 { name } else { format!("{name} and {} more", paths.len() - 1) };
        read(&name, &input::inputs(paths)?, io::stdin(), options)
    }

    /// Reads a stream, plain or compressed, which messages will call `name`.
    pub fn from_reader(name: &str, bytes: impl Read + Send, options: &ReadOptions) -> Result<Self> {
        read(name, &[Input { path: None, name: name.to_owned(), is_found: false }], bytes, options)
    }
}

/// `stream` is the input that has no path.
fn read(name: &str, inputs: &[Input], mut stream: impl Read + Send, options: &ReadOptions) -> Result<Log> {
    let names = Names::new(&options.columns)?;
    if options.block_tokens == 0 {
        return Err(Error::new("a block cannot have 0 tokens").help("Mooncake traces have 512"));
    }
    let zone = options.time_zone.as_deref().map(|name| {
        zone_named(name).ok_or_else(|| {
            Error::new(format!("`{}` is not a time zone", name.escape_debug()))
                .at("--time-zone")
                .help("write it like Europe/Berlin, +09:00 or UTC")
        })
    });
    let zone = zone.transpose()?;
    let period = Period::new(options.since.as_deref(), options.until.as_deref(), zone.as_ref())?;
    let mut collector = Collector::new(inputs, options);
    std::thread::scope(|scope| {
        let (sender, chunks) = mpsc::sync_channel(ROUND);
        scope.spawn(|| cut(inputs, &mut stream, &names, sender));
        gather(chunks, &mut collector, &names, options, inputs.len() > 1)
    })?;
    names
        .check_chosen()
        .and_then(|()| finish(collector, name, inputs, zone.as_ref(), &period))
        .map_err(|error| error.at(name))
}

fn cut(inputs: &[Input], stream: &mut dyn Read, names: &Names, sender: SyncSender<Chunk>) -> Result<()> {
    // The receiver leaves only with an error of its own, which is the one that is shown.
    let mut send = |chunk| sender.send(chunk).map_err(Error::new);
    let is_known = |header: &str| names.knows(header);
    for (index, input) in inputs.iter().enumerate() {
        let mut sink = Sink::new(index, &mut send);
        let ending = match input.path.as_ref().map(File::open) {
            None => input::split("FILE", &mut *stream, &is_known, &mut sink),
            Some(Ok(file)) => input::split(&input.name, file, &is_known, &mut sink),
            Some(Err(cause)) => Err(Error::new(format!("cannot read it: {cause}"))),
        };
        sink.close(ending)?;
    }
    Ok(())
}

fn gather<'n>(
    chunks: Receiver<Chunk>,
    collector: &mut Collector<'_, 'n>,
    names: &'n Names,
    options: &'n ReadOptions,
    has_several_files: bool,
) -> Result<()> {
    let (vocabulary, spare_paths) = (Vocabulary { names, chosen: &options.by }, Mutex::default());
    let mut parsed: Vec<Batch> = Vec::new();
    loop {
        let (mut round, mut bytes) = (Vec::new(), 0);
        while let Some(chunk) = (bytes < ROUND * CHUNK_BYTES).then(|| chunks.recv().ok()).flatten() {
            // Even a chunk that holds only a broken row takes some room.
            bytes += (chunk.text.len() + chunk.ends.len()).max(CHUNK_BYTES / 64);
            round.push(chunk);
        }
        if round.is_empty() && parsed.is_empty() {
            return collector.end_file();
        }
        let dropped = collector.grouping.dropped.clone();
        let context =
            Context { vocabulary, options, has_several_files, dropped: &dropped, spare_paths: &spare_paths };
        let (gathered, next) = rayon::join(
            || parsed.drain(..).try_for_each(|batch| collector.add(batch)),
            || round.into_par_iter().with_max_len(1).map(|chunk| batch::parse(chunk, context)).collect(),
        );
        gathered?;
        parsed = next;
    }
}
