//! One model's requests as they are gathered: their labels numbered, their prompts in a tree.

use rustc_hash::FxHashMap;

use super::batch::{Batch, Parsed, Prompt};
use super::prompts::{Builder, TEXT_BLOCK};
use super::record::printable;
use super::{ModelLog, Request};
use crate::units::Time;
use crate::{Error, Result};

/// The most models in a log, and retention policies for a model.
pub(super) const MAX_NAMES: usize = 1000;
const MAX_BLOCKS: usize = 1 << 30;
const MOST_KEY_TEXTS: usize = 10_000;
/// The longest key that providers take.
const KEY_CHARS: usize = 64;

#[derive(Default)]
pub(super) struct Model {
    pub(super) log: ModelLog,
    block_tokens: u32,
    prompts: Option<Builder>,
    /// The numbers of [`Request::labels`], by hash.
    numbers: [FxHashMap<u64, u32>; 5],
}

impl Model {
    pub(super) fn new(model: String, block_tokens: u32) -> Self {
        Self { log: ModelLog { model, ..ModelLog::default() }, block_tokens, ..Self::default() }
    }

    pub(super) fn push(
        &mut self,
        mut request: Request,
        labels: [u64; 5],
        row: &Parsed,
        batch: &Batch,
    ) -> Result<()> {
        for ((number, numbers), hash) in request.labels().into_iter().zip(&mut self.numbers).zip(labels) {
            if hash != 0 {
                let next = numbers.len() as u32 + 1;
                *number = *numbers.entry(hash).or_insert(next);
            }
        }
        if (self.log.key_texts.len() + 1..=MOST_KEY_TEXTS).contains(&(request.key as usize)) {
            self.log.key_texts.push(printable(&batch.keys[row.key.clone()], KEY_CHARS));
        }
        if row.retention != 0 {
            request.retention = self.retention(&batch.words[row.retention as usize])?;
        }
        request.prompt = match &row.prompt {
            Prompt::Unknown => 0,
            Prompt::Blocks(ids) => self.prompt(&batch.blocks[ids.clone()], request.input_tokens, false)?,
            Prompt::Text(ids, bytes) => self.prompt(&batch.blocks[ids.clone()], *bytes, true)?,
        };
        self.log.without_prompt += usize::from(request.prompt == 0);
        self.log.requests.push(request);
        Ok(())
    }

    fn prompt(&mut self, ids: &[u64], length: u32, is_text: bool) -> Result<u32> {
        let block = if is_text { TEXT_BLOCK } else { self.block_tokens };
        let builder = self.prompts.get_or_insert_with(|| Builder::new(block, is_text));
        if builder.stored_blocks() > MAX_BLOCKS {
            return Err(Error::new("the log is over the limit of a billion distinct blocks of prompt"));
        }
        Ok(if builder.prompts.is_text == is_text { builder.insert(ids, length) } else { 0 })
    }

    fn retention(&mut self, logged: &str) -> Result<u16> {
        let (name, known) = (logged.to_ascii_lowercase().replace('-', "_"), &mut self.log.retentions);
        let index = known.iter().position(|known| *known == name).unwrap_or(known.len());
        if index == MAX_NAMES {
            return Err(too_many("retention policies", "retention"));
        }
        known.extend((index == known.len()).then_some(name));
        Ok(index as u16 + 1)
    }

    pub(super) fn finish(self) -> ModelLog {
        ModelLog { prompts: self.prompts.map(|builder| builder.prompts).unwrap_or_default(), ..self.log }
    }
}

pub(super) fn too_many(things: &str, field: &str) -> Error {
    Error::new(format!("the log is over the limit of {MAX_NAMES} {things}"))
        .help(format!("if that column holds something else, name the right one: `--column {field}=HEADER`"))
}

/// Puts the requests in order of arrival, counted from the first.
pub(super) fn sort(log: &mut ModelLog) {
    if !log.requests.is_sorted_by_key(|request| request.arrival) {
        log.requests.sort_by_cached_key(|request| request.arrival);
        renumber(log);
    }
    log.start = log.requests.first().map_or(Time::ZERO, |first| first.arrival);
    log.clock.has_dates = log.start > Time::DAY * 1000;
    log.requests.iter_mut().for_each(|request| request.arrival = request.arrival - log.start);
}

/// A key's number decides its machines, which must not depend on the order of the rows.
fn renumber(log: &mut ModelLog) {
    let mut numbers = [(); 5].map(|()| FxHashMap::from_iter([(0, 0)]));
    for request in &mut log.requests {
        for (label, numbers) in request.labels().into_iter().zip(&mut numbers) {
            let next = numbers.len() as u32;
            *label = *numbers.entry(*label).or_insert(next);
        }
    }
    let [keys, ..] = numbers;
    let texts = std::mem::replace(&mut log.key_texts, vec![String::new(); keys.len() - 1]);
    (1..).zip(texts).for_each(|(old, text)| log.key_texts[keys[&old] as usize - 1] = text);
}
