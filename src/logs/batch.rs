//! One chunk of rows, parsed. This is the part of reading that runs in parallel.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Mutex;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::fields::Fields;
use super::formats::{COLUMNS, Field};
use super::input::{Chunk, Fault, is_cut_short, json_of_line, json_problem, text_of};
use super::labels::{self, LabelKind};
use super::names::{folded, format_of};
use super::numbers::Locale;
use super::options::{DEFAULT_BLOCK_TOKENS, ReadOptions};
use super::paths::{KeyPaths, TOP, Vocabulary};
use super::prompts::TEXT_BLOCK;
use super::record::{self, Record};
use super::row::{Row, list_items};
use super::sessions::SessionLine;
use super::skip::Skip;
use crate::{Error, Result};

/// Rows whose keys are data, such as ids, would otherwise make the paths grow without end.
const MOST_PATHS_KEPT: usize = 2000;

pub(super) struct Batch<'n> {
    pub(super) file: usize,
    pub(super) rows: Vec<Parsed<'n>>,
    /// The block ids of every prompt, end to end.
    pub(super) blocks: Vec<u64>,
    /// The text of every row's [`Words`], end to end.
    pub(super) text: String,
    /// A column that looks like a count of cached tokens, and is not read.
    pub(super) unread_cached: Option<String>,
    /// What is wrong with the text that follows these rows.
    pub(super) fault: Option<Fault>,
}

pub(super) struct Parsed<'n> {
    pub(super) line: u64,
    pub(super) format: usize,
    pub(super) outcome: Outcome<'n>,
    pub(super) session: Option<Box<SessionLine>>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every row is a call, and a box would be slower")]
pub(super) enum Outcome<'n> {
    Call(Call<'n>),
    Skipped(Skip),
    /// It is no JSON object.
    Malformed(Error),
    /// One of its fields cannot be read.
    Invalid(Error),
}

pub(super) struct Call<'n> {
    pub(super) record: Record<'n>,
    pub(super) words: Words<Range<u32>>,
    pub(super) prompt: Prompt,
    /// A hash of the whole row, by which another file's copy is known; 0 if there is only one file.
    pub(super) fingerprint: u64,
    /// See [`Fields::has_cached_field`]; a row of JSON could have any field.
    pub(super) could_show_cached: bool,
}

/// The text that a request keeps; empty for none.
pub(super) struct Words<T> {
    pub(super) model: T,
    pub(super) provider: T,
    pub(super) retention: T,
    pub(super) key: T,
    pub(super) labels: T,
}

impl Words<Range<u32>> {
    #[inline]
    pub(super) fn within<'t>(&self, text: &'t str) -> Words<&'t str> {
        let word = |range: &Range<u32>| &text[range.start as usize..range.end as usize];
        Words {
            model: word(&self.model),
            provider: word(&self.provider),
            retention: word(&self.retention),
            key: word(&self.key),
            labels: word(&self.labels),
        }
    }
}

/// What a row shows of its prompt.
pub(super) enum Prompt {
    Unknown,
    /// Logged ids, among the batch's blocks.
    Blocks {
        ids: Range<usize>,
        block_tokens: u32,
    },
    /// Hashes of its text, among the batch's blocks.
    Text {
        ids: Range<usize>,
        bytes: u32,
    },
}

/// What every chunk is parsed with.
#[derive(Clone, Copy)]
pub(super) struct Context<'v, 'n> {
    pub(super) vocabulary: Vocabulary<'n>,
    pub(super) options: &'v ReadOptions,
    pub(super) has_several_files: bool,
    /// Columns that have turned out to be no use as labels.
    pub(super) dropped: &'v FxHashSet<String>,
    /// The paths that earlier chunks met.
    pub(super) spare_paths: &'v Mutex<Vec<KeyPaths<'n>>>,
}

pub(super) fn parse<'n>(mut chunk: Chunk, context: Context<'_, 'n>) -> Batch<'n> {
    let mut parser = Parser::new(&chunk, context);
    let columns: Vec<_> =
        chunk.header.iter().flat_map(|header| &header.names).map(|name| parser.row.column(name)).collect();
    let whole = str::from_utf8(&chunk.text).unwrap_or_default();
    let piece = |index: usize| {
        let range = index.checked_sub(1).map_or(0, |before| chunk.ends[before])..chunk.ends[index];
        whole.get(range.clone()).map_or_else(|| text_of(&chunk.text[range]), Into::into)
    };
    for (index, &line) in chunk.lines.iter().enumerate() {
        parser.start_row();
        if chunk.header.is_some() {
            for (column, &path) in columns.iter().enumerate() {
                if context.has_several_files || parser.row.paths.all[path].is_wanted {
                    let cell = piece(index * columns.len() + column);
                    parser.fingerprint(cell.trim());
                    parser.row.cell(path, cell.trim());
                }
            }
            parser.finish_row(line);
        } else if let Some(json) = json_of_line(&piece(index)) {
            parser.fingerprint(json);
            if parser.row.object(TOP, json).is_some() {
                parser.finish_row(line);
            } else if chunk.is_unterminated && index + 1 == chunk.lines.len() && is_unfinished(json) {
                chunk.fault = Some(Fault::Unfinished(json_problem(json.as_bytes(), line)));
            } else {
                parser.reject(line, Outcome::Malformed(json_problem(json.as_bytes(), line)));
            }
        }
    }
    let Parser { row, rows, text, .. } = parser;
    let unread_cached = row.unread_cached.map(|path| labels::printable(&row.paths.all[path].dotted, 80));
    if let (..MOST_PATHS_KEPT, Ok(mut spare)) = (row.paths.all.len(), context.spare_paths.lock()) {
        spare.push(row.paths);
    }
    Batch { file: chunk.file, rows, blocks: row.blocks, text, unread_cached, fault: chunk.fault }
}

fn is_unfinished(json: &str) -> bool {
    json.starts_with('{') && is_cut_short(json.as_bytes())
}

struct Parser<'v, 'n> {
    context: Context<'v, 'n>,
    row: Row<'n>,
    file: usize,
    /// A table's, which JSON has none of.
    locale: Option<Locale>,
    /// The fields that the user groups by, each with its name as typed.
    chosen_fields: Vec<(Field, &'v str)>,
    /// The marks of the row before, and its format.
    last_format: (u128, usize),
    first_block: usize,
    fingerprint: u64,
    rows: Vec<Parsed<'n>>,
    text: String,
    prompt_text: Vec<u8>,
}

impl<'v, 'n> Parser<'v, 'n> {
    fn new(chunk: &Chunk, context: Context<'v, 'n>) -> Self {
        let spare = context.spare_paths.lock().ok().and_then(|mut spare| spare.pop());
        let mut row = Row::new(spare.unwrap_or_else(|| KeyPaths::new(context.vocabulary)));
        row.paths.drop_labels(context.dropped);
        row.blocks.reserve(chunk.text.len() / 8);
        let field_named = |typed: &'v String| {
            COLUMNS
                .iter()
                .find(|(name, _)| folded(name) == folded(typed))
                .map(|(_, field)| (*field, typed.as_str()))
        };
        Self {
            context,
            row,
            file: chunk.file,
            locale: chunk.header.as_ref().map(|header| header.locale),
            chosen_fields: context.options.by.iter().filter_map(field_named).collect(),
            last_format: (0, format_of(0)),
            first_block: 0,
            fingerprint: 0,
            rows: Vec::with_capacity(chunk.lines.len()),
            text: String::new(),
            prompt_text: Vec::new(),
        }
    }

    #[inline]
    fn start_row(&mut self) {
        self.row.clear();
        (self.first_block, self.fingerprint) = (self.row.blocks.len(), 0);
    }

    #[inline]
    fn fingerprint(&mut self, text: &str) {
        if self.context.has_several_files {
            self.fingerprint = FxBuildHasher.hash_one((self.fingerprint, text)).max(1);
        }
    }

    fn reject(&mut self, line: u64, outcome: Outcome<'n>) {
        self.rows.push(Parsed { line, format: format_of(0), outcome, session: None });
    }

    #[inline]
    fn finish_row(&mut self, line: u64) {
        if self.row.marks != self.last_format.0 {
            self.last_format = (self.row.marks, format_of(self.row.marks));
        }
        if let Err(error) = self.interpret(line, false) {
            self.reject(line, Outcome::Invalid(error.at(line)));
        }
    }

    #[inline]
    fn interpret(&mut self, line: u64, is_item: bool) -> Result<()> {
        let format = self.last_format.1;
        let fields = Fields::new(&self.row, format, self.locale.unwrap_or_default())?;
        if let Some(list) = fields.get(Field::Items).filter(|_| !is_item) {
            let (key, list) = (list.name.spelling.as_str(), list.text.to_owned());
            return self.items(line, key, &list);
        }
        let session = SessionLine::read(&fields, &self.row.labels).map(Box::new);
        let mut record = match record::read(&fields)? {
            Ok(record) => record,
            Err(skip) => {
                self.rows.push(Parsed { line, format, outcome: Outcome::Skipped(skip), session });
                return Ok(());
            }
        };
        if is_item && record.sum.is_none() && record.ids.conversation == 0 {
            // A trajectory is one conversation.
            record.ids.conversation = FxBuildHasher.hash_one((self.file, line)).max(1);
        }
        let words = words(&fields, &self.row.labels, &self.chosen_fields, &mut self.text);
        let could_show_cached = self.locale.is_none() || fields.has_cached_field;
        let input = record.counts.whole_input().min(u32::MAX.into()) as u32;
        let prompt = if self.row.blocks.len() > self.first_block {
            let stated = self.context.options.block_tokens;
            let block_tokens =
                fields.format().block_tokens.filter(|_| stated == DEFAULT_BLOCK_TOKENS).unwrap_or(stated);
            self.logged_blocks(input, block_tokens, line)?
        } else if !is_item && whole_text(&fields, input, &mut self.prompt_text) {
            let blocks = self.prompt_text.chunks(TEXT_BLOCK as usize);
            self.row.blocks.extend(blocks.map(|block| FxBuildHasher.hash_one(block)));
            Prompt::Text {
                ids: self.first_block..self.row.blocks.len(),
                bytes: self.prompt_text.len() as u32,
            }
        } else {
            Prompt::Unknown
        };
        let call = Call { record, words, prompt, fingerprint: self.fingerprint, could_show_cached };
        self.rows.push(Parsed { line, format, outcome: Outcome::Call(call), session });
        Ok(())
    }

    /// Reads each item of a list as a row, together with the fields beside the list.
    fn items(&mut self, line: u64, key: &str, list: &str) -> Result<()> {
        let not_a_list =
            || Error::new(format!("`{key}` must be a list of objects")).help("mend or remove that row");
        let (path, beside) = (self.row.column(key), self.row.extent());
        for item in list_items(list).ok_or_else(not_a_list)? {
            self.row.cut_back(beside);
            self.row.object(path, item).ok_or_else(not_a_list)?;
            self.fingerprint(item);
            self.interpret(line, true)?;
        }
        Ok(())
    }

    fn logged_blocks(&mut self, input: u32, block_tokens: u32, line: u64) -> Result<Prompt> {
        let blocks = &mut self.row.blocks;
        let (count, needed) = (blocks.len() - self.first_block, input.div_ceil(block_tokens) as usize);
        if count == (input / block_tokens) as usize && count < needed {
            // Some traces give no id to a short last block, which then matches no other.
            blocks.push(FxBuildHasher.hash_one(("short", self.file, line)));
        } else if count != needed {
            let message = format!(
                "{input} tokens make {needed} blocks of {block_tokens}, but the row has {count} block ids"
            );
            return Err(Error::new(message).help(
                "if its blocks have another size, set the workload's `block_tokens` or `--block-tokens`",
            ));
        }
        Ok(Prompt::Blocks { ids: self.first_block..blocks.len(), block_tokens })
    }
}

/// Appends a row's words to `text`.
#[inline]
fn words(fields: &Fields, labels: &str, chosen: &[(Field, &str)], text: &mut String) -> Words<Range<u32>> {
    let mut word = |field| {
        let start = text.len() as u32;
        text.push_str(fields.text(field).unwrap_or_default());
        start..text.len() as u32
    };
    let [model, provider, retention, key] =
        [Field::Model, Field::Provider, Field::Retention, Field::Key].map(&mut word);
    let start = text.len() as u32;
    text.push_str(labels);
    let usual = [(Field::Deployment, "deployment"), (Field::Provider, "provider")];
    let usual = usual.iter().chain(fields.format().labels).map(|label| (LabelKind::Known, *label));
    for (kind, (field, name)) in chosen.iter().map(|label| (LabelKind::Chosen, *label)).chain(usual) {
        if let Some(value) = fields.text(field) {
            labels::push(text, kind, name, value);
        }
    }
    Words { model, provider, retention, key, labels: start..text.len() as u32 }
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
        && fields.has(Field::Prompt)
        && memchr::memmem::find(text, b"litellm_truncated").is_none()
}
