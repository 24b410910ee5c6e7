//! Gathers parsed rows, in file order, into a [`Log`].

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::io::Read;
use std::sync::mpsc;

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::batch::{self, Batch, Parsed, Prompt};
use super::clock::Clock;
use super::formats::{FORMATS, MOONCAKE};
use super::model::{MAX_NAMES, Model, sort, too_many};
use super::names::{Name, Names};
use super::record::{Record, model_name};
use super::{Log, ModelLog, Request, Skip, source};
use crate::{Error, Result};

const MAX_ROWS: u64 = 50_000_000;
/// How many chunks are parsed together.
const ROUND: usize = 16;

pub(super) const NAME_COLUMNS: &str =
    "name the columns: `--column time=HEADER --column input_tokens=HEADER --column output_tokens=HEADER`";

/// One thread cuts rows, the pool parses a round of chunks, and the round before is gathered meanwhile.
pub(super) fn read(name: &str, bytes: impl Read + Send, names: &Names, block_tokens: u32) -> Result<Log> {
    let mut collector = Collector { block_tokens, ..Collector::default() };
    std::thread::scope(|scope| {
        let (sender, chunks) = mpsc::sync_channel(ROUND);
        let splitter = scope.spawn(|| source::split(bytes, names, sender));
        let mut parsed: Vec<Result<Batch>> = Vec::new();
        loop {
            let mut bytes = 0;
            let mut round = Vec::new();
            while let Some(chunk) =
                (bytes < ROUND * source::CHUNK_BYTES).then(|| chunks.recv().ok()).flatten()
            {
                bytes += chunk.text.len() + chunk.ends.len();
                round.push(chunk);
            }
            if round.is_empty() && parsed.is_empty() {
                return splitter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
            let (gathered, next) = rayon::join(
                || parsed.drain(..).try_for_each(|batch| collector.add(batch?)),
                || {
                    round
                        .into_par_iter()
                        .with_max_len(1)
                        .map(|chunk| batch::parse(&chunk, names, block_tokens))
                        .collect()
                },
            );
            gathered?;
            parsed = next;
        }
    })?;
    collector.finish(name, names)
}

#[derive(Default)]
struct Collector<'n> {
    block_tokens: u32,
    rows: u64,
    models: Vec<Model>,
    skipped: BTreeMap<Skip, u64>,
    /// Whether each format gave a request.
    formats: [bool; FORMATS.len()],
    /// Hashes of the requests that have an id.
    seen: FxHashSet<u64>,
    clock: Clock<'n>,
    bare_latency: Option<&'n Name>,
    without_output: u64,
    /// The first line that a block trace could not have.
    not_a_trace: Option<u64>,
    has_blocks: bool,
}

impl<'n> Collector<'n> {
    fn add(&mut self, batch: Batch<'n>) -> Result<()> {
        let mut models = vec![None; batch.words.len()];
        for row in &batch.rows {
            self.rows += 1;
            if self.rows > MAX_ROWS {
                return Err(
                    Error::new("the log is over the limit of 50 million rows").help("take a shorter period")
                );
            }
            let has_blocks = matches!(row.prompt, Prompt::Blocks(_));
            self.has_blocks |= has_blocks;
            let is_whole = |record: &Record| has_blocks && record.has_output;
            if row.record.as_ref().map_or_else(|skip| *skip == Skip::NoUsage, |record| !is_whole(record)) {
                self.not_a_trace.get_or_insert(row.line);
            }
            match &row.record {
                Err(skip) => *self.skipped.entry(*skip).or_default() += 1,
                Ok(record) if self.is_duplicate(record) => {
                    *self.skipped.entry(Skip::Duplicate).or_default() += 1
                }
                Ok(record) => {
                    let word = row.model as usize;
                    let model = models[word].map_or_else(|| self.model(&batch.words[word]), Ok)?;
                    models[word] = Some(model);
                    self.keep(model, record, row, &batch).map_err(|error| error.at(row.line))?;
                }
            }
        }
        Ok(())
    }

    fn is_duplicate(&mut self, record: &Record) -> bool {
        let (id, tokens) = (record.id, (record.request.input_tokens, record.request.output_tokens));
        id != 0 && !self.seen.insert(FxBuildHasher.hash_one((id, record.start.possible().next(), tokens)))
    }

    fn model(&mut self, logged: &str) -> Result<usize> {
        let name = model_name(logged);
        if let Some(index) = self.models.iter().position(|model| model.log.model == name) {
            return Ok(index);
        }
        if self.models.len() == MAX_NAMES {
            return Err(too_many("models", "model"));
        }
        self.models.push(Model::new(name, self.block_tokens));
        Ok(self.models.len() - 1)
    }

    fn keep(&mut self, index: usize, record: &Record<'n>, row: &Parsed, batch: &Batch) -> Result<()> {
        self.formats[row.format] = true;
        self.bare_latency = self.bare_latency.or(record.bare_latency);
        self.without_output += u64::from(!record.has_output);
        let model = &mut self.models[index];
        let arrival = self.clock.read(record, row.line, (index as u32, model.log.requests.len() as u32));
        model.push(Request { arrival, ..record.request }, record.labels, row, batch)
    }

    fn finish(self, name: &str, names: &Names) -> Result<Log> {
        names.check_chosen()?;
        let formats =
            || FORMATS.into_iter().zip(self.formats).filter(|(_, used)| *used).map(|(format, _)| format);
        if let Some(line) =
            self.not_a_trace.filter(|_| self.has_blocks && formats().any(|f| f.name == MOONCAKE.name))
        {
            return Err(Error::new(
                "a row of a trace needs `timestamp`, `input_length`, `output_length` and `hash_ids`",
            )
            .at(line)
            .help("mend or remove that row"));
        }
        let reasons: Vec<_> =
            self.skipped.iter().map(|(skip, rows)| format!("{rows} {}", skip.phrase())).collect();
        let skipped =
            format!("{} of {} rows: {}", self.skipped.values().sum::<u64>(), self.rows, reasons.join(", "));
        if self.models.is_empty() {
            return Err(match self.rows {
                0 => Error::new("it holds no rows"),
                _ => Error::new(format!("it holds no requests; skipped {skipped}")).help(NAME_COLUMNS),
            });
        }
        let mut notes = Vec::from_iter((!reasons.is_empty()).then(|| format!("Skipped {skipped}.")));
        notes.extend(formats().map(|format| format.caveat.to_owned()).filter(|caveat| !caveat.is_empty()));
        let formats = formats().map(|format| format.name).collect();
        let mut models: Vec<_> = self.models.into_iter().map(Model::finish).collect();
        self.clock.settle(&mut models, &mut notes)?;
        if let Some(Name { spelling, .. }) = self.bare_latency {
            notes.push(format!(
                "`{spelling}` has no unit, so it was left out. To use it, say what it is: \
                 `--column ttft_ms={spelling}`, or `ttft_s`, `total_ms` or `total_s`."
            ));
        }
        if self.without_output > 0 {
            notes.push(format!(
                "Output tokens are taken as 0 where a row has no count ({} in all); \
                 `--column output_tokens=HEADER` names the column.",
                self.without_output
            ));
        }
        notes.extend(drop_false_ttft(&mut models));
        models.iter_mut().for_each(sort);
        models.sort_by(|a, b| b.requests.len().cmp(&a.requests.len()).then_with(|| a.model.cmp(&b.model)));
        Ok(Log { name: name.to_owned(), formats, models, skipped: self.skipped, notes })
    }
}

/// Calls that were not streamed are often logged with their whole time as the time to first token.
fn drop_false_ttft(models: &mut [ModelLog]) -> Option<String> {
    let requests = models.iter().flat_map(|log| &log.requests);
    let mut pairs = requests.filter_map(|request| request.ttft_s().zip(request.total_s())).peekable();
    if pairs.peek().is_none() || pairs.any(|(ttft, total)| ttft != total) {
        return None;
    }
    for request in models.iter_mut().flat_map(|log| &mut log.requests) {
        request.total_s = request.total_s.max(std::mem::replace(&mut request.ttft_s, f32::NAN));
    }
    Some("First-token latency equals total latency in every row, so it is read as total latency.".to_owned())
}
