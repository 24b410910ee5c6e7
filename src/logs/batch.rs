//! One chunk of rows, parsed. This is the part of reading that runs in parallel.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Skip;
use super::formats::Field;
use super::json::broken;
use super::names::Names;
use super::numbers::Locale;
use super::prompts::TEXT_BLOCK;
use super::record::{Fields, Record};
use super::row::Row;
use super::source::{Chunk, is_remark};
use crate::{Error, Result};

pub(super) struct Batch<'n> {
    pub(super) rows: Vec<Parsed<'n>>,
    /// The block ids of every prompt, end to end.
    pub(super) blocks: Vec<u64>,
    /// The models and retention policies that rows name.
    pub(super) words: Vec<String>,
    /// The text of every key, end to end.
    pub(super) keys: String,
}

pub(super) struct Parsed<'n> {
    pub(super) line: u64,
    pub(super) format: usize,
    pub(super) record: Result<Record<'n>, Skip>,
    /// Indices into the batch's words; 0, the empty word, for none.
    pub(super) model: u32,
    pub(super) retention: u32,
    /// Among the batch's keys.
    pub(super) key: Range<usize>,
    pub(super) prompt: Prompt,
}

/// What a row shows of its prompt.
pub(super) enum Prompt {
    Unknown,
    /// Logged ids, among the batch's blocks.
    Blocks(Range<usize>),
    /// Hashes of its text, among the batch's blocks, and its length in bytes.
    Text(Range<usize>, u32),
}

pub(super) fn parse<'n>(chunk: &Chunk<'n>, names: &'n Names, block_tokens: u32) -> Result<Batch<'n>> {
    let mut row = Row::new(names);
    row.blocks.reserve(chunk.text.len() / 8);
    let mut rows = Vec::with_capacity(chunk.lines.len());
    let mut words = FxHashMap::from_iter([(String::new(), 0)]);
    let (mut text, mut keys) = (Vec::new(), String::new());
    let starts = std::iter::once(&0).chain(&chunk.ends);
    let whole = str::from_utf8(&chunk.text).unwrap_or_default();
    let mut pieces = starts.zip(&chunk.ends).map(|(&start, &end)| match whole.get(start..end) {
        Some(piece) => piece.trim().into(),
        // A stray byte in a prompt does not spoil its row.
        None => String::from_utf8_lossy(chunk.text[start..end].trim_ascii()),
    });
    for &line in &chunk.lines {
        row.clear();
        let first_block = row.blocks.len();
        if let Some(columns) = &chunk.columns {
            for (column, cell) in columns.known.iter().zip(&mut pieces) {
                row.cell(column.name, &cell);
            }
        } else {
            let json = pieces.next().unwrap_or_default();
            // Files that were joined end to end may each have a byte-order mark.
            match json.trim_start_matches('\u{feff}') {
                json if json.is_empty() || is_remark(json.as_bytes()) => continue,
                json => row.object(b"", json).ok_or_else(|| broken(json.as_bytes(), line))?,
            }
        }
        let locale = chunk.columns.as_ref().map_or(Locale::Point, |columns| columns.locale);
        let fields = Fields::new(&row, locale).map_err(|error| error.at(line))?;
        let record = fields.record().map_err(|error| error.at(line))?;
        let [model, retention] = [Field::Model, Field::Retention].map(|field| {
            let Some(word) = fields.text(field) else { return 0 };
            let next = words.len() as u32;
            words.get(word).copied().unwrap_or_else(|| *words.entry(word.to_owned()).or_insert(next))
        });
        let (format, first_key) = (fields.format, keys.len());
        keys.push_str(fields.text(Field::Key).unwrap_or_default());
        let prompt = match record.as_ref().map(|record| record.request.input_tokens) {
            Ok(input) if row.blocks.len() > first_block => {
                logged_blocks(&mut row.blocks, first_block, input, block_tokens, line)?
            }
            Ok(input) if whole_text(&fields, input, &mut text) => {
                row.blocks
                    .extend(text.chunks(TEXT_BLOCK as usize).map(|block| FxBuildHasher.hash_one(block)));
                Prompt::Text(first_block..row.blocks.len(), text.len() as u32)
            }
            _ => Prompt::Unknown,
        };
        rows.push(Parsed { line, format, record, model, retention, key: first_key..keys.len(), prompt });
    }
    let mut words: Vec<_> = words.into_iter().collect();
    words.sort_by_key(|(_, index)| *index);
    Ok(Batch { rows, blocks: row.blocks, keys, words: words.into_iter().map(|(word, _)| word).collect() })
}

fn logged_blocks(
    blocks: &mut Vec<u64>,
    first: usize,
    input: u32,
    block_tokens: u32,
    line: u64,
) -> Result<Prompt> {
    let (count, needed) = (blocks.len() - first, input.div_ceil(block_tokens) as usize);
    if count == (input / block_tokens) as usize && count < needed {
        // Some traces give no id to a short last block, which then matches no other.
        blocks.push(FxBuildHasher.hash_one(("short", line)));
    } else if count != needed {
        let message = format!(
            "{input} tokens make {needed} blocks of {block_tokens}, but the row has {count} block ids"
        );
        return Err(Error::new(message)
            .at(line)
            .help("if its blocks have another size, set the workload's `block_tokens` or `--block-tokens`"));
    }
    Ok(Prompt::Blocks(first..blocks.len()))
}

/// Puts a row's prompt in `text`, in the order that the model sees it, and says whether it is whole.
fn whole_text(fields: &Fields, input_tokens: u32, text: &mut Vec<u8>) -> bool {
    text.clear();
    for part in
        [Field::Tools, Field::Instructions, Field::Prompt].into_iter().filter_map(|field| fields.text(field))
    {
        // A pretty-printer's indentation is no part of the prompt.
        if part.starts_with("[\n") || part.starts_with("[\r\n") {
            part.lines().for_each(|line| text.extend_from_slice(line.trim_start().as_bytes()));
        } else {
            text.extend_from_slice(part.as_bytes());
        }
    }
    // Real text has two to five bytes for each token; less means that it was cut or redacted.
    2 * text.len() >= 3 * input_tokens as usize
        && fields.text(Field::Prompt).is_some()
        && memchr::memmem::find(text, b"litellm_truncated").is_none()
}
