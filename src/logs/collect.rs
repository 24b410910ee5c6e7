//! Gathers parsed rows in the order of the files, and counts each call once.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::batch::{Batch, Call, Outcome, Parsed, Prompt, Words};
use super::clock::{Clock, Place};
use super::formats::FORMATS;
use super::grouping::Grouping;
use super::input::{Fault, Input};
use super::model::{MAX_NAMES, ModelBuilder, too_many};
use super::names::Name;
use super::options::ReadOptions;
use super::request::Request;
use super::served::{implied_provider, model_name};
use super::sessions::Sessions;
use super::skip::Skip;
use crate::{Error, Result};

const MAX_ROWS: u64 = 50_000_000;

/// What the notes will say of the rows.
#[derive(Default)]
pub(super) struct Tally<'n> {
    pub(super) rows: u64,
    pub(super) skipped: BTreeMap<Skip, u64>,
    /// Whether each format gave a request.
    pub(super) formats: [bool; FORMATS.len()],
    pub(super) bare_latency: Option<&'n Name>,
    pub(super) unread_cached: Option<String>,
    pub(super) without_output: u64,
    pub(super) first_events: u64,
    pub(super) unknown_tiers: u64,
    /// Rows that are one call, and rows that sum several.
    pub(super) single_rows: u64,
    pub(super) summed_rows: u64,
    /// The file and the error of the first row that was skipped as broken.
    pub(super) first_broken: Option<(usize, Error)>,
    /// The files in folders that were no logs, each with its error if it had one.
    pub(super) passed_over: Vec<(usize, Option<Error>)>,
}

/// Where a call was kept.
#[derive(Clone, Copy)]
struct Kept {
    model: u16,
    /// Only to tell one file from the next, so it may wrap around.
    file: u16,
    index: u32,
}

/// The file that is being read.
#[derive(Default)]
struct CurrentFile {
    index: usize,
    has_calls: bool,
    /// In a folder, text that is no row is an error only in a file that turns out to be a log.
    first_fault: Option<Error>,
    faults: u64,
    /// The first line that a block trace could not have.
    not_a_trace: Option<u64>,
    is_trace: bool,
    last_call: Option<Kept>,
}

pub(super) struct Collector<'a, 'n> {
    inputs: &'a [Input],
    skips_broken_rows: bool,
    file: CurrentFile,
    pub(super) tally: Tally<'n>,
    pub(super) models: Vec<ModelBuilder>,
    /// Each spelling of a model, with its index and the provider that the spelling implies.
    spellings: FxHashMap<String, (u16, &'static str)>,
    /// The model of each request, in the order of the clock's times.
    pub(super) owners: Vec<u16>,
    pub(super) clock: Clock<'n>,
    pub(super) grouping: Grouping,
    sessions: Sessions,
    /// The calls that have an id or a fingerprint, by a hash of that.
    seen: FxHashMap<u64, Kept>,
    /// The conversation of each request that names the one before it.
    conversations: FxHashMap<u64, u64>,
}

impl<'a, 'n> Collector<'a, 'n> {
    pub(super) fn new(inputs: &'a [Input], options: &ReadOptions) -> Self {
        Self {
            inputs,
            skips_broken_rows: options.skip_broken_rows,
            file: CurrentFile::default(),
            tally: Tally::default(),
            models: Vec::new(),
            spellings: FxHashMap::default(),
            owners: Vec::new(),
            clock: Clock::default(),
            grouping: Grouping::new(&options.by),
            sessions: Sessions::default(),
            seen: FxHashMap::default(),
            conversations: FxHashMap::default(),
        }
    }

    pub(super) fn add(&mut self, mut batch: Batch<'n>) -> Result<()> {
        if batch.file != self.file.index {
            self.end_file()?;
            self.file = CurrentFile { index: batch.file, ..CurrentFile::default() };
            self.sessions.start_file();
        }
        let mut rows = std::mem::take(&mut batch.rows);
        self.tally.unread_cached = self.tally.unread_cached.take().or(batch.unread_cached.take());
        let added =
            rows.iter_mut().try_for_each(|row| self.add_row(row, &batch).map_err(|error| error.at(row.line)));
        added
            .and_then(|()| self.add_fault(batch.fault))
            .map_err(|error| in_file(error, &self.inputs[batch.file]))
    }

    /// After the last batch of each file.
    pub(super) fn end_file(&mut self) -> Result<()> {
        let input = &self.inputs[self.file.index];
        if let Some(line) = self.file.not_a_trace.filter(|_| self.file.is_trace) {
            let error = Error::new(
                "a row of a trace needs `timestamp`, `input_length`, `output_length` and `hash_ids`",
            );
            return Err(in_file(error.at(line).help("mend or remove that row"), input));
        }
        if input.is_found && !self.file.has_calls {
            self.tally.passed_over.push((self.file.index, self.file.first_fault.take()));
        }
        Ok(())
    }

    /// Frees what only the reading needed.
    pub(super) fn forget_ids(&mut self) {
        (self.seen, self.conversations, self.sessions) = Default::default();
    }

    fn add_fault(&mut self, fault: Option<Fault>) -> Result<()> {
        match fault {
            None => Ok(()),
            Some(Fault::Unfinished(_)) => self.skip(Skip::Unfinished, 1),
            Some(Fault::BrokenRow(error)) => self.malformed(error),
            Some(Fault::BrokenFile(error)) if self.may_be_no_log() => self.malformed(error),
            Some(Fault::BrokenFile(error)) => Err(error),
        }
    }

    fn may_be_no_log(&self) -> bool {
        self.inputs[self.file.index].is_found && !self.file.has_calls
    }

    fn malformed(&mut self, error: Error) -> Result<()> {
        if !self.may_be_no_log() {
            return self.broken(error, 1);
        }
        self.file.first_fault.get_or_insert(error);
        self.file.faults += 1;
        Ok(())
    }

    fn broken(&mut self, error: Error, rows: u64) -> Result<()> {
        if !self.skips_broken_rows {
            let fix = error.help.as_ref().map_or(String::new(), |help| format!("{help}; "));
            return Err(error.help(format!("{fix}`--skip-broken-rows` counts such rows and goes on")));
        }
        self.tally.first_broken.get_or_insert((self.file.index, error));
        self.skip(Skip::Broken, rows)
    }

    fn skip(&mut self, reason: Skip, rows: u64) -> Result<()> {
        *self.tally.skipped.entry(reason).or_default() += rows;
        self.count_rows(rows)
    }

    #[inline]
    fn count_rows(&mut self, rows: u64) -> Result<()> {
        self.tally.rows += rows;
        if self.tally.rows.max(self.owners.len() as u64) > MAX_ROWS {
            return Err(
                Error::new("the log is over the limit of 50 million rows").help("take a shorter period")
            );
        }
        Ok(())
    }

    #[inline]
    fn add_row(&mut self, row: &mut Parsed<'n>, batch: &Batch) -> Result<()> {
        if let Some(line) = &row.session {
            if let Some(output) = line.final_output() {
                if let Some(request) = self.file.last_call.map(|kept| self.request(kept)) {
                    request.output_tokens = request.output_tokens.max(output);
                }
                return self.skip(Skip::Duplicate, 1);
            }
            self.sessions.note(line);
        }
        let call = match &mut row.outcome {
            Outcome::Call(call) => call,
            Outcome::Malformed(error) => return self.malformed(error.clone()),
            Outcome::Invalid(error) => return self.broken(error.clone(), 1),
            Outcome::Skipped(reason) => {
                self.file.not_a_trace =
                    self.file.not_a_trace.or((*reason == Skip::NoUsage).then_some(row.line));
                return self.skip(*reason, 1);
            }
        };
        self.file.has_calls = true;
        if let Some(error) = self.file.first_fault.take() {
            self.broken(error, self.file.faults)?;
        }
        let has_blocks = matches!(call.prompt, Prompt::Blocks { .. });
        self.file.is_trace |= has_blocks && FORMATS[row.format].is_trace;
        if !has_blocks || call.record.counts.output.is_none() {
            self.file.not_a_trace.get_or_insert(row.line);
        }

        let words = call.words.within(&batch.text);
        let Some(line) = &row.session else {
            return self.add_call(call, &words, row.format, row.line, batch);
        };
        if let Err(reason) = self.sessions.complete(line, &mut call.record, words.model) {
            return self.skip(reason, 1);
        }
        let rollout = std::mem::take(&mut self.sessions.rollout);
        let words = match rollout.model.is_empty() && rollout.id.is_empty() {
            true => words,
            false => Words {
                model: &*rollout.model,
                provider: &rollout.provider,
                key: &rollout.id,
                labels: &rollout.labels,
                ..words
            },
        };
        let added = self.add_call(call, &words, row.format, row.line, batch);
        self.sessions.rollout = rollout;
        added
    }

    #[inline]
    fn add_call(
        &mut self,
        call: &mut Call<'n>,
        words: &Words<&str>,
        format: usize,
        line: u64,
        batch: &Batch,
    ) -> Result<()> {
        let (model, implied_provider) = self.model(words.model)?;
        let index = self.models[usize::from(model)].log.requests.len() as u32;
        let here = Kept { model, file: self.file.index as u16, index };
        if let Some(earlier) = self.earlier_row(call, format, here) {
            self.merge(earlier, call);
            return self.skip(Skip::Duplicate, 1);
        }
        let record = &mut call.record;
        if record.ids.parent != 0 {
            record.ids.conversation =
                self.conversations.get(&record.ids.parent).copied().unwrap_or(record.ids.request);
            self.conversations.insert(record.ids.request, record.ids.conversation);
        }
        record.request.group = self.grouping.group(words.labels)?;

        let tally = &mut self.tally;
        tally.formats[format] = true;
        tally.bare_latency = tally.bare_latency.or(record.bare_latency);
        tally.without_output += u64::from(record.counts.output.is_none());
        tally.first_events += u64::from(record.had_first_event);
        tally.unknown_tiers += u64::from(record.has_unknown_tier);
        tally.single_rows += u64::from(record.sum.is_none());
        tally.summed_rows +=
            u64::from(record.sum.is_some_and(|sum| sum.calls != Some(1) || FORMATS[format].is_summed));
        if tally.single_rows > 0 && tally.summed_rows > 0 {
            return Err(Error::new(
                "some rows are single requests and others sum many, so calls may be counted twice",
            )
            .help("read the log and the usage export one at a time"));
        }

        let provider = if words.provider.is_empty() { implied_provider } else { words.provider };
        let requests = self.models[usize::from(model)].push(
            call,
            &Words { provider, ..*words },
            format,
            &batch.blocks,
        )?;
        for _ in 0..requests {
            let period = call.record.sum.and_then(|sum| sum.period);
            self.clock.push(&call.record.start, period, Place { file: self.file.index, line });
            self.owners.push(model);
        }
        self.file.last_call = Some(here);
        self.count_rows(1)
    }

    /// The request that an earlier row made of the same call, if there is one.
    #[inline]
    fn earlier_row(&mut self, call: &Call, format: usize, here: Kept) -> Option<Kept> {
        let (record, format) = (&call.record, FORMATS[format]);
        let has_id = record.ids.request != 0 && record.sum.is_none_or(|sum| sum.calls == Some(1));
        let identity = if has_id {
            let time = record.start.stamp.reading.possible().next().filter(|_| !format.repeats_calls);
            // A stream's output grows from row to row, but a plain `id` column may not be a call's id.
            let output = record.counts.output.filter(|_| format.marks.is_empty());
            FxBuildHasher.hash_one((record.ids.request, record.counts.input, time, output))
        } else {
            Some(call.fingerprint).filter(|fingerprint| *fingerprint != 0)?
        };
        match self.seen.entry(identity) {
            // Within a file, rows that have no id and look the same are different calls.
            Entry::Occupied(earlier) => {
                Some(*earlier.get()).filter(|earlier| has_id || earlier.file != here.file)
            }
            Entry::Vacant(entry) => {
                entry.insert(here);
                None
            }
        }
    }

    /// A later row of a call may have more of its output, or the cached count.
    fn merge(&mut self, earlier: Kept, call: &Call) {
        let (counts, later) = (&call.record.counts, &call.record.request);
        if call.record.sum.is_some() {
            return;
        }
        let request = self.request(earlier);
        request.output_tokens = request.output_tokens.max(counts.output.unwrap_or(0) as u32);
        request.total_s = request.total_s.max(later.total_s);
        if let Some(cached) = counts.cached.filter(|cached| *cached <= counts.input) {
            request.cached_tokens = request.cached_tokens().unwrap_or(0).max(cached as u32);
        }
    }

    fn request(&mut self, kept: Kept) -> &mut Request {
        &mut self.models[usize::from(kept.model)].log.requests[kept.index as usize]
    }

    #[inline]
    fn model(&mut self, logged: &str) -> Result<(u16, &'static str)> {
        if let Some(known) = self.spellings.get(logged) {
            return Ok(*known);
        }
        if self.spellings.len() == MAX_NAMES {
            return Err(too_many("models", "model"));
        }
        let name = model_name(logged);
        let index = self.models.iter().position(|model| model.log.model == name).unwrap_or(self.models.len());
        if index == self.models.len() {
            self.models.push(ModelBuilder::new(name));
        }
        Ok(*self.spellings.entry(logged.to_owned()).or_insert((index as u16, implied_provider(logged))))
    }
}

/// Until here, the place of an error is a line number.
pub(super) fn in_file(mut error: Error, input: &Input) -> Error {
    error.place = Some(error.place.map_or(input.name.clone(), |line| format!("{}:{line}", input.name)));
    error
}
