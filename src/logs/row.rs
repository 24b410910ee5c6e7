//! The values of one row that matter, from JSON or from a table's cells.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::LazyLock;

use jiter::{Jiter, NumberInt, Peek};
use regex_lite::{Captures, Regex};
use rustc_hash::FxBuildHasher;

use super::labels::{self, LabelKind};
use super::names::Name;
use super::numbers::is_blank;
use super::paths::{KeyPaths, TOP};

/// Reused from row to row, so that reading allocates nothing. A method that gives `None` met text
/// that is not the JSON it expects.
pub(super) struct Row<'n> {
    pub(super) paths: KeyPaths<'n>,
    pub(super) text: String,
    /// Each name found, and where its value is in `text`. A null is empty.
    pub(super) values: Vec<(&'n Name, Range<usize>)>,
    pub(super) marks: u128,
    /// Names whose values should have been JSON, or block ids, and were not.
    pub(super) unreadable: Vec<&'n Name>,
    /// The block ids of this row, after those of the rows before it.
    pub(super) blocks: Vec<u64>,
    /// See [`labels::push`].
    pub(super) labels: String,
    /// The first path, in any row so far, that looks like a count of cached tokens and is not read.
    pub(super) unread_cached: Option<usize>,
}

/// How much a row held at some point, so that what came after can be taken back.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    text: usize,
    values: usize,
    unreadable: usize,
    labels: usize,
}

impl<'n> Row<'n> {
    pub(super) fn new(paths: KeyPaths<'n>) -> Self {
        let (text, values, unreadable, blocks, labels) = Default::default();
        Self { paths, text, values, marks: 0, unreadable, blocks, labels, unread_cached: None }
    }

    pub(super) fn clear(&mut self) {
        self.cut_back(Extent::default());
        self.marks = 0;
    }

    pub(super) fn extent(&self) -> Extent {
        Extent {
            text: self.text.len(),
            values: self.values.len(),
            unreadable: self.unreadable.len(),
            labels: self.labels.len(),
        }
    }

    pub(super) fn cut_back(&mut self, extent: Extent) {
        self.text.truncate(extent.text);
        self.values.truncate(extent.values);
        self.unreadable.truncate(extent.unreadable);
        self.labels.truncate(extent.labels);
    }

    /// Takes the members of a JSON object at a path.
    #[inline]
    pub(super) fn object(&mut self, path: usize, json: &str) -> Option<()> {
        let (extent, blocks) = (self.extent(), self.blocks.len());
        self.whole(json, |row, parser| row.members(path, json, parser)).or_else(|| {
            let mended = without_lone_surrogates(json)?;
            self.cut_back(extent);
            self.blocks.truncate(blocks);
            self.whole(&mended, |row, parser| row.members(path, &mended, parser))
        })
    }

    /// The path of a key at the top of the row.
    pub(super) fn column(&mut self, key: &str) -> usize {
        self.paths.child(TOP, key.as_bytes())
    }

    /// Takes a cell of a table.
    #[inline]
    pub(super) fn cell(&mut self, path: usize, text: &str) {
        let name = self.paths.all[path].name;
        self.marks |= name.map_or(0, |name| name.marks);
        match name.filter(|name| name.is_blocks) {
            Some(name) if self.whole(text, |row, parser| row.ids(name, parser)).is_none() => {
                self.unreadable.push(name)
            }
            Some(_) => {}
            None => self.text_value(path, text),
        }
    }

    #[inline]
    fn whole(&mut self, json: &str, read: impl FnOnce(&mut Self, &mut Jiter) -> Option<()>) -> Option<()> {
        // Python writes `NaN` for a missing value.
        let mut parser = Jiter::new(json.as_bytes()).with_allow_inf_nan();
        read(self, &mut parser)?;
        parser.finish().ok()
    }

    fn members(&mut self, parent: usize, json: &str, parser: &mut Jiter) -> Option<()> {
        let mut key = parser.next_object_bytes().ok()?;
        while let Some(spelt) = key {
            let path = self.paths.child(parent, spelt);
            self.value(path, json, parser)?;
            key = parser.next_key_bytes().ok()?;
        }
        Some(())
    }

    #[inline]
    fn value(&mut self, index: usize, json: &str, parser: &mut Jiter) -> Option<()> {
        let path = &self.paths.all[index];
        if !path.is_wanted {
            return parser.next_skip().ok();
        }
        if let Some(name) = path.name {
            self.marks |= name.marks;
            if name.is_blocks {
                return self.ids(name, parser);
            }
        }
        let kind = parser.peek().ok()?;
        let start = parser.current_index();
        match kind {
            Peek::String => {
                return parser.known_str().ok().map(|text| self.text_value(index, text.trim_ascii()));
            }
            Peek::Null => return parser.known_null().ok().map(|()| self.keep(index, "")),
            Peek::Object if path.is_entered => self.members(index, json, parser)?,
            Peek::Array if path.is_attributes => self.attributes(index, json, parser)?,
            _ => parser.known_skip(kind).ok()?,
        }
        self.keep(index, json.get(start..parser.current_index())?);
        Some(())
    }

    /// Takes a string or a cell, which may itself hold JSON.
    #[inline]
    fn text_value(&mut self, index: usize, text: &str) {
        self.keep(index, text);
        let path = &self.paths.all[index];
        let name = path.name;
        let read = match text.as_bytes().first() {
            Some(b'{') if path.is_entered => self.object(index, text),
            Some(b'[') if path.is_attributes => {
                self.whole(text, |row, parser| row.attributes(index, text, parser))
            }
            _ => return,
        };
        self.unreadable.extend(name.filter(|_| read.is_none()));
    }

    #[inline]
    fn keep(&mut self, index: usize, text: &str) {
        let path = &self.paths.all[index];
        if let Some(name) = path.name.filter(|name| name.is_read || name.is_noticed) {
            let start = self.text.len();
            self.text.push_str(if name.is_read { text } else { "" });
            self.values.push((name, start..self.text.len()));
        }
        if let Some((kind, name)) = &path.label {
            // An object's members are labels of their own. Postgres writes a list as `{a,b}`.
            let is_object = text.starts_with('{') && (*kind != LabelKind::Tags || text.contains("\":"));
            if !is_blank(text) && !is_object {
                labels::push(&mut self.labels, *kind, name, text);
            }
        }
        if path.looks_cached
            && self.unread_cached.is_none()
            && text.parse().is_ok_and(|count: f64| count > 1.0)
        {
            self.unread_cached = Some(index);
        }
    }

    /// OTLP spells an object as a list of `{"key": K, "value": {"intValue": V}}`.
    fn attributes(&mut self, parent: usize, json: &str, parser: &mut Jiter) -> Option<()> {
        let mut item = parser.next_array().ok()?;
        while let Some(kind) = item {
            match kind {
                Peek::Object => self.attribute(parent, json, parser)?,
                _ => parser.known_skip(kind).ok()?,
            }
            item = parser.array_step().ok()?;
        }
        Some(())
    }

    fn attribute(&mut self, parent: usize, json: &str, parser: &mut Jiter) -> Option<()> {
        let (mut path, mut wrapped) = (None, "");
        let mut key = parser.next_object_bytes().ok()?;
        while let Some(spelt) = key {
            let (is_key, is_value) = (spelt == b"key", spelt == b"value");
            let kind = parser.peek().ok()?;
            let start = parser.current_index();
            if is_key && kind == Peek::String {
                path = Some(self.paths.child(parent, parser.known_bytes().ok()?));
            } else {
                parser.known_skip(kind).ok()?;
            }
            if is_value && kind == Peek::Object {
                wrapped = json.get(start..parser.current_index())?;
            }
            key = parser.next_key_bytes().ok()?;
        }
        let mut inner = Jiter::new(wrapped.as_bytes()).with_allow_inf_nan();
        match path {
            Some(path) if matches!(inner.next_object_bytes(), Ok(Some(_))) => {
                self.value(path, wrapped, &mut inner)
            }
            _ => Some(()),
        }
    }

    /// Appends a list of block ids, each a whole number or a string.
    fn ids(&mut self, name: &'n Name, parser: &mut Jiter) -> Option<()> {
        if parser.peek().ok()? != Peek::Array {
            self.unreadable.push(name);
            return parser.next_skip().ok();
        }
        let mut item = parser.known_array().ok()?;
        while let Some(kind) = item {
            let id = match parser.known_int(kind) {
                Ok(NumberInt::Int(id)) => Some(id as u64),
                _ if kind == Peek::String => {
                    let id = parser.known_bytes().ok()?;
                    whole_number(id).or_else(|| Some(FxBuildHasher.hash_one(id)))
                }
                _ if kind.is_num() => whole_number(parser.known_number_bytes(kind).ok()?),
                _ => parser.known_skip(kind).ok().map(|()| None)?,
            };
            match id {
                Some(id) => self.blocks.push(id),
                None => self.unreadable.push(name),
            }
            item = parser.array_step().ok()?;
        }
        Some(())
    }
}

/// An id such as `17`, `-17` or `17.0`. One too large for 64 bits wraps around.
#[inline]
fn whole_number(text: &[u8]) -> Option<u64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let number = digits.strip_suffix(b".0").unwrap_or(digits).iter().try_fold(0_u64, |number, byte| {
        byte.is_ascii_digit().then(|| number.wrapping_mul(10).wrapping_add(u64::from(byte - b'0')))
    })?;
    Some(if digits.len() < text.len() { number.wrapping_neg() } else { number })
}

/// Loggers cut long prompts, sometimes in the middle of an emoji. The row is still good.
fn without_lone_surrogates(json: &str) -> Option<String> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)").expect("the pattern is valid")
    });
    if !json.contains("\\ud") && !json.contains("\\uD") {
        return None;
    }
    let mend = |escape: &Captures| escape.get(1).map_or(&escape[0], |_| "\\ufffd").to_owned();
    Some(ESCAPE.replace_all(json, mend).into_owned())
}

/// The items of a JSON list, each as its text.
pub(super) fn list_items(json: &str) -> Option<Vec<&str>> {
    let mut parser = Jiter::new(json.as_bytes()).with_allow_inf_nan();
    let (mut items, mut item) = (Vec::new(), parser.next_array().ok()?);
    while let Some(kind) = item {
        let start = parser.current_index();
        parser.known_skip(kind).ok()?;
        items.push(json.get(start..parser.current_index())?);
        item = parser.array_step().ok()?;
    }
    Some(items)
}
