//! The values of one row that some format has a name for, from JSON or from a table's cells.

use std::ops::Range;

use super::json::{Json, unquoted};
use super::names::{Name, Names, append_folded};

/// Reused from row to row, so that reading allocates nothing.
pub(super) struct Row<'n> {
    names: &'n Names,
    /// The folded path of the value being read.
    path: Vec<u8>,
    pub(super) text: String,
    /// Each name found, and where its value is in `text`. A null is empty.
    pub(super) values: Vec<(&'n Name, Range<usize>)>,
    pub(super) marks: u64,
    /// A name whose value should have been JSON, and was not.
    pub(super) unreadable: Vec<&'n Name>,
    /// The block ids of this row, after those of the rows before it.
    pub(super) blocks: Vec<u64>,
}

impl<'n> Row<'n> {
    pub(super) fn new(names: &'n Names) -> Self {
        let (path, text, values, unreadable, blocks) = Default::default();
        Self { names, path, text, values, marks: 0, unreadable, blocks }
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.values.clear();
        self.unreadable.clear();
        self.path.clear();
        self.marks = 0;
    }

    /// Takes the fields of a JSON object, if that is what the text is.
    pub(super) fn object(&mut self, text: &str) -> Option<()> {
        let (mut json, parent) = (Json(text), self.path.len());
        json.items(*b"{}", |json| match self.name(parent, &json.key()?) {
            Some(name) if name.is_blocks => json.ids(&mut self.blocks),
            Some(name) => json.value().map(|value| self.take(name, &unquoted(value))),
            None => json.value().map(drop),
        })?;
        json.0.is_empty().then_some(())
    }

    /// Takes a cell of the column with this folded header.
    pub(super) fn cell(&mut self, header: &[u8], name: &'n Name, text: &str) {
        self.marks |= name.marks;
        if name.holds_fields != 0 {
            self.path.clear();
            self.path.extend_from_slice(header);
        }
        if !name.is_blocks {
            self.take(name, text);
        } else if Json(text).ids(&mut self.blocks).is_none() {
            self.unreadable.push(name);
        }
    }

    /// Looks up a key of the object whose path has this length.
    #[inline]
    fn name(&mut self, parent: usize, key: &str) -> Option<&'n Name> {
        self.path.truncate(parent);
        append_folded(&mut self.path, key);
        // A key of punctuation alone would name its parent again, without end.
        let name = self.names.get(&self.path).filter(|_| self.path.len() > parent)?;
        self.marks |= name.marks;
        Some(name)
    }

    #[inline]
    fn take(&mut self, name: &'n Name, text: &str) {
        if name.is_read {
            self.values.push((name, self.text.len()..self.text.len() + text.len()));
            self.text.push_str(text);
        }
        let read = match text.as_bytes().first() {
            Some(b'{') if name.holds_fields != 0 => self.object(text),
            Some(b'[') if self.path == b"attributes" => self.attributes(text),
            _ => Some(()),
        };
        if read.is_none() {
            self.unreadable.push(name);
        }
    }

    /// OTLP spells an object as `[{"key": K, "value": {"intValue": V}}]`.
    fn attributes(&mut self, text: &str) -> Option<()> {
        let parent = self.path.len();
        Json(text).items(*b"[]", |json| {
            let (mut key, mut value) = ("", "");
            json.items(*b"{}", |json| match &*json.key()? {
                "key" => json.value().map(|text| key = text),
                "value" if json.0.starts_with('{') => {
                    json.items(*b"{}", |json| json.key().and_then(|_| json.value()).map(|text| value = text))
                }
                _ => json.value().map(drop),
            })?;
            if let Some(name) = self.name(parent, &unquoted(key)) {
                self.take(name, &unquoted(value));
            }
            Some(())
        })
    }
}
