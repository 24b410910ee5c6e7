//! One model's requests as they are gathered: their names numbered, their prompts in a tree.

use rustc_hash::FxHashMap;

use super::batch::{Call, Prompt, Words};
use super::counts::{Counts, MAX_TOKENS, Scope};
use super::formats::{FORMATS, PROVIDERS};
use super::labels::printable;
use super::meaning::{Conclusions, CountMeaning};
use super::prompts::{Builder, TEXT_BLOCK};
use super::request::Request;
use super::served::ModelLog;
use crate::{Error, Result};

/// The most models in a log, and retention policies for a model.
pub(super) const MAX_NAMES: usize = 1000;
const MAX_BLOCKS: usize = 1 << 30;
const MOST_KEY_TEXTS: usize = 10_000;
/// The longest key that providers take.
const KEY_CHARS: usize = 64;

#[derive(Default)]
pub(super) struct ModelBuilder {
    pub(super) log: ModelLog,
    prompts: Option<Builder>,
    /// The numbers of [`Request::labels`], by hash.
    numbers: [FxHashMap<u64, u32>; 5],
    /// The numbers of the retention policies, as rows spell them.
    retentions: FxHashMap<String, u16>,
    /// How many rows name each provider.
    providers: Vec<(String, u64)>,
    meaning: CountMeaning,
    /// Some first-token time is that of a stream's first event, which may or may not hold a token.
    pub(super) has_first_events: bool,
}

impl ModelBuilder {
    pub(super) fn new(model: String) -> Self {
        Self { log: ModelLog { model, ..ModelLog::default() }, ..Self::default() }
    }

    /// Adds a row, and says how many requests it became: one, unless it sums more than a request holds.
    #[inline]
    pub(super) fn push(
        &mut self,
        call: &Call,
        words: &Words<&str>,
        format: usize,
        blocks: &[u64],
    ) -> Result<usize> {
        let (record, ids) = (&call.record, call.record.ids);
        let mut request = record.request;
        let hashes = [ids.key, ids.conversation, ids.deployment, ids.machine, ids.prefix];
        for ((number, numbers), hash) in request.labels().into_iter().zip(&mut self.numbers).zip(hashes) {
            if hash != 0 {
                let next = numbers.len() as u32 + 1;
                *number = *numbers.entry(hash).or_insert(next);
            }
        }
        if (self.log.key_texts.len() + 1..=MOST_KEY_TEXTS).contains(&(request.key as usize)) {
            self.log.key_texts.push(printable(words.key, KEY_CHARS));
        }
        self.count_provider(if words.provider.is_empty() {
            FORMATS[format].provider
        } else {
            words.provider
        });
        self.has_first_events |= FORMATS[format].stamps_first_event;

        let written_for = record.lifetimes[0].map_or("", |most| most.retention);
        let retention = if words.retention.is_empty() { written_for } else { words.retention };
        request.retention = self.retention(retention)?;
        let other = record.lifetimes.iter().flatten().find(|lifetime| lifetime.retention != retention);
        request.other_retention = self.retention(other.map_or("", |other| other.retention))?;
        let other_written = other.map_or(0, |other| other.tokens);

        if let Some(sum) = record.sum.filter(|sum| sum.calls != Some(1)) {
            return Ok(self.push_sum(request, &record.counts, other_written, sum.calls, format));
        }
        request.prompt = match &call.prompt {
            Prompt::Unknown => 0,
            Prompt::Blocks { ids, block_tokens } => {
                self.prompt(&blocks[ids.clone()], record.counts.whole_input() as u32, *block_tokens, false)?
            }
            Prompt::Text { ids, bytes } => self.prompt(&blocks[ids.clone()], *bytes, TEXT_BLOCK, true)?,
        };
        request.other_written_tokens = other_written as u32;
        self.keep(request, &record.counts, format, call.could_show_cached);
        Ok(1)
    }

    #[inline]
    fn keep(&mut self, request: Request, counts: &Counts, format: usize, could_show_cached: bool) {
        self.meaning.push(counts, format, could_show_cached);
        self.log.without_prompt += usize::from(request.prompt == 0);
        self.log.requests.push(Request {
            input_tokens: counts.input as u32,
            cached_tokens: counts.cached.map_or(u32::MAX, |cached| cached as u32),
            written_tokens: counts.written as u32,
            output_tokens: counts.output.unwrap_or(0) as u32,
            ..request
        });
    }

    /// Adds a row of a usage export, in parts that each fit a request and that add up exactly.
    fn push_sum(
        &mut self,
        request: Request,
        counts: &Counts,
        other_written: u64,
        calls: Option<u32>,
        format: usize,
    ) -> usize {
        let (input, cached) = (counts.whole_input(), counts.cached.unwrap_or(0));
        let written = counts.written.min(input - cached);
        let other_written = other_written.min(written);
        let parts =
            input.max(counts.output.unwrap_or(0)).div_ceil(MAX_TOKENS).min(calls.map_or(u64::MAX, u64::from));
        self.log.lacks_call_counts |= calls.is_none();
        for index in 0..parts {
            let part = |whole: u64| whole / parts + u64::from(index < whole % parts);
            let written_part = part(written - other_written) + part(other_written);
            let counts = Counts {
                input: part(input - cached - written) + part(cached) + written_part,
                cached: counts.cached.map(part),
                written: written_part,
                output: counts.output.map(part),
                named: Scope::Inclusive,
                totalled: None,
            };
            let request = Request {
                calls: calls.map_or(1, |calls| part(calls.into()) as u32),
                cost_usd: request.cost_usd / parts as f32,
                other_written_tokens: part(other_written) as u32,
                ..request
            };
            self.keep(request, &counts, format, true);
        }
        parts as usize
    }

    fn prompt(&mut self, ids: &[u64], length: u32, block: u32, is_text: bool) -> Result<u32> {
        let builder = self.prompts.get_or_insert_with(|| Builder::new(block, is_text));
        if builder.stored_blocks() > MAX_BLOCKS {
            return Err(Error::new("the log is over the limit of a billion distinct blocks of prompt"));
        }
        let is_comparable = (builder.prompts.is_text, builder.prompts.block) == (is_text, block);
        Ok(if is_comparable { builder.insert(ids, length) } else { 0 })
    }

    #[inline]
    fn retention(&mut self, logged: &str) -> Result<u16> {
        if logged.is_empty() {
            return Ok(0);
        }
        if let Some(number) = self.retentions.get(logged) {
            return Ok(*number);
        }
        let name = printable(logged, KEY_CHARS).to_ascii_lowercase().replace('-', "_");
        let known = &mut self.log.retentions;
        let index = known.iter().position(|known| *known == name).unwrap_or(known.len());
        if self.retentions.len() == MAX_NAMES {
            return Err(too_many("retention policies", "retention"));
        }
        known.extend((index == known.len()).then_some(name));
        Ok(*self.retentions.entry(logged.to_owned()).or_insert(index as u16 + 1))
    }

    #[inline]
    fn count_provider(&mut self, logged: &str) {
        const MOST_PROVIDERS: usize = 32;
        let has_room = !logged.is_empty() && self.providers.len() < MOST_PROVIDERS;
        match self.providers.iter_mut().find(|(name, _)| name == logged) {
            Some((_, rows)) => *rows += 1,
            None if has_room => self.providers.push((logged.to_owned(), 1)),
            None => {}
        }
    }

    /// The requests in the order of their rows, with their counts put right.
    pub(super) fn finish(mut self, conclusions: &mut Conclusions) -> ModelLog {
        let writes_may_overlap = !self.log.model.contains("claude");
        self.meaning.settle(&mut self.log.requests, writes_may_overlap, conclusions);
        let provider = self.providers.iter().rev().max_by_key(|(_, rows)| *rows).map(|(logged, _)| {
            let name = printable(logged, KEY_CHARS).to_lowercase();
            PROVIDERS
                .iter()
                .find(|(part, _)| name.contains(part))
                .map_or(name, |(_, word)| (*word).to_owned())
        });
        ModelLog {
            prompts: self.prompts.map(|builder| builder.prompts).unwrap_or_default(),
            provider,
            ..self.log
        }
    }
}

pub(super) fn too_many(things: &str, field: &str) -> Error {
    Error::new(format!("the log is over the limit of {MAX_NAMES} {things}"))
        .help(format!("if that column holds something else, name the right one: `--column {field}=HEADER`"))
}
