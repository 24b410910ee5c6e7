//! Gathers parsed rows, in file order, into a [`Log`].

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::io::Read;
use std::sync::mpsc;

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::batch::{self, Batch, Parsed, Prompt};
use super::clock::Clock;
use super::formats::{FORMATS, MOONCAKE};
use super::names::{Name, Names};
use super::prompts::{Builder, TEXT_BLOCK};
use super::record::{Record, model_name};
use super::{Log, ModelLog, Skip, source};
use crate::units::Time;
use crate::{Error, Result};

const MAX_ROWS: u64 = 50_000_000;
const MAX_BLOCKS: usize = 1 << 30;
/// The most models in a log, and retention policies for a model.
const MAX_NAMES: usize = 1000;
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

#[derive(Default)]
struct Model {
    log: ModelLog,
    prompts: Option<Builder>,
    /// Keys, conversations, deployments and machines, by hash.
    numbers: [FxHashMap<u64, u32>; 4],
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
                    let model = match models[row.model as usize] {
                        Some(model) => model,
                        None => {
                            *models[row.model as usize].insert(self.model(&batch.words[row.model as usize])?)
                        }
                    };
                    self.keep(model, record, row, &batch).map_err(|error| error.at(row.line))?;
                }
            }
        }
        Ok(())
    }

    fn is_duplicate(&mut self, record: &Record) -> bool {
        let [id, ..] = record.labels;
        let tokens = (record.request.input_tokens, record.request.output_tokens);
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
        self.models.push(Model { log: ModelLog { model: name, ..ModelLog::default() }, ..Model::default() });
        Ok(self.models.len() - 1)
    }

    fn keep(&mut self, index: usize, record: &Record<'n>, row: &Parsed, batch: &Batch) -> Result<()> {
        self.formats[row.format] = true;
        self.bare_latency = self.bare_latency.or(record.bare_latency);
        self.without_output += u64::from(!record.has_output);
        let model = &mut self.models[index];
        let mut request = record.request;
        request.arrival = self.clock.read(record, row.line, (index, model.log.requests.len()));
        let numbered =
            [&mut request.key, &mut request.conversation, &mut request.deployment, &mut request.machine];
        for ((number, numbers), &hash) in
            numbered.into_iter().zip(&mut model.numbers).zip(&record.labels[1..])
        {
            if hash != 0 {
                let next = numbers.len() as u32 + 1;
                *number = *numbers.entry(hash).or_insert(next);
            }
        }
        if row.retention != 0 {
            request.retention = model.retention(&batch.words[row.retention as usize])?;
        }
        let (blocks, length, block, is_text) = match &row.prompt {
            Prompt::Unknown => (&(0..0), 0, 0, false),
            Prompt::Blocks(blocks) => (blocks, request.input_tokens, self.block_tokens, false),
            Prompt::Text(blocks, bytes) => (blocks, *bytes, TEXT_BLOCK, true),
        };
        if length > 0 {
            let builder = model.prompts.get_or_insert_with(|| Builder::new(block, is_text));
            if builder.distinct_blocks() > MAX_BLOCKS {
                return Err(Error::new("the log is over the limit of a billion distinct blocks of prompt"));
            }
            if builder.prompts.is_text == is_text {
                request.prompt = builder.insert(&batch.blocks[blocks.clone()], length);
            }
        }
        model.log.requests.push(request);
        Ok(())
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
            let detail = if reasons.is_empty() { String::new() } else { format!("; skipped {skipped}") };
            return Err(Error::new(format!("it holds no requests{detail}")).help(NAME_COLUMNS));
        }
        let mut notes = Vec::from_iter((!reasons.is_empty()).then(|| format!("Skipped {skipped}.")));
        notes.extend(formats().map(|format| format.caveat.to_owned()).filter(|caveat| !caveat.is_empty()));
        let formats = formats().map(|format| format.name).collect();
        let with_prompts = |model: Model| ModelLog {
            prompts: model.prompts.map(|builder| builder.prompts).unwrap_or_default(),
            ..model.log
        };
        let mut models: Vec<_> = self.models.into_iter().map(with_prompts).collect();
        self.clock.settle(&mut models, &mut notes)?;
        if let Some(Name { spelling, .. }) = self.bare_latency {
            notes.push(format!(
                "`{spelling}` has no unit, so it was left out. To use it, say what it is: \
                 `--column ttft_ms={spelling}`, or `ttft_s`, `total_ms` or `total_s`."
            ));
        }
        if self.without_output > 0 {
            notes.push(format!(
                "{} requests have no count of output tokens, which is taken as 0; \
                 `--column output_tokens=HEADER` names one.",
                self.without_output
            ));
        }
        notes.extend(drop_false_ttft(&mut models));
        models.iter_mut().for_each(sort);
        models.sort_by(|a, b| b.requests.len().cmp(&a.requests.len()).then_with(|| a.model.cmp(&b.model)));
        Ok(Log { name: name.to_owned(), formats, models, skipped: self.skipped, notes })
    }
}

impl Model {
    fn retention(&mut self, logged: &str) -> Result<u32> {
        let same = |a: u8, b: u8| a == b.to_ascii_lowercase() || (a, b) == (b'_', b'-');
        let retentions = &mut self.log.retentions;
        let is_it = |known: &String| {
            known.len() == logged.len() && known.bytes().zip(logged.bytes()).all(|(a, b)| same(a, b))
        };
        let index = retentions.iter().position(is_it).unwrap_or(retentions.len());
        if index == MAX_NAMES {
            return Err(too_many("retention policies", "retention"));
        }
        if index == retentions.len() {
            retentions.push(logged.to_ascii_lowercase().replace('-', "_"));
        }
        Ok(index as u32 + 1)
    }
}

fn too_many(things: &str, field: &str) -> Error {
    Error::new(format!("the log is over the limit of {MAX_NAMES} {things}"))
        .help(format!("if that column holds something else, name the right one: `--column {field}=HEADER`"))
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

fn sort(log: &mut ModelLog) {
    if !log.requests.is_sorted_by_key(|request| request.arrival) {
        log.requests.sort_by_cached_key(|request| request.arrival);
    }
    log.start = log.requests.first().map_or(Time::ZERO, |first| first.arrival);
    log.requests.iter_mut().for_each(|request| request.arrival = request.arrival - log.start);
}
