//! The values of one row that some format has a name for, from JSON or from a table's cells.

use std::ops::Range;

use super::json::{Json, unquoted};
use super::names::{Name, Names, folded};

/// Reused from row to row, so that reading allocates nothing.
pub(super) struct Row<'n> {
    names: &'n Names,
    /// The keys of the row before. Most rows have the same in the same order, and need no look-up.
    keys: Vec<Key<'n>>,
    next_key: usize,
    pub(super) text: String,
    /// Each name found, and where its value is in `text`. A null is empty.
    pub(super) values: Vec<(&'n Name, Range<usize>)>,
    pub(super) marks: u64,
    /// Names whose values should have been JSON, and were not.
    pub(super) unreadable: Vec<&'n Name>,
    /// The block ids of this row, after those of the rows before it.
    pub(super) blocks: Vec<u64>,
}

#[derive(Default)]
struct Key<'n> {
    /// The folded path of its object.
    parent: &'n [u8],
    quoted: String,
    name: Option<&'n Name>,
}

impl<'n> Row<'n> {
    pub(super) fn new(names: &'n Names) -> Self {
        let (keys, text, values, unreadable, blocks) = Default::default();
        Self { names, keys, next_key: 0, text, values, marks: 0, unreadable, blocks }
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.values.clear();
        self.unreadable.clear();
        (self.next_key, self.marks) = (0, 0);
    }

    /// Takes the fields of a JSON object at this folded path, if that is what the text is.
    pub(super) fn object(&mut self, path: &'n [u8], text: &str) -> Option<()> {
        let mut json = Json(text);
        self.members(path, &mut json).filter(|()| json.0.is_empty())
    }

    /// Takes a cell of a table.
    pub(super) fn cell(&mut self, name: &'n Name, text: &str) {
        self.marks |= name.marks;
        if !name.is_blocks {
            self.take(name, text);
        } else if Json(text).ids(&mut self.blocks).is_none() {
            self.unreadable.push(name);
        }
    }

    fn members(&mut self, path: &'n [u8], json: &mut Json) -> Option<()> {
        json.items(*b"{}", |json| {
            let name = self.name(path, json)?;
            json.eat(b':')?;
            match name {
                None => json.value().map(drop),
                Some(name) if name.is_blocks => json.ids(&mut self.blocks),
                Some(name) if !name.is_read && holds_fields(name, json.0) => self.nested(name, json),
                Some(name) => json.value().map(|value| self.take(name, &unquoted(value))),
            }
        })
    }

    /// Steps over a key of the object at `parent`, and gives its name if it has one.
    #[inline(always)]
    fn name(&mut self, parent: &'n [u8], json: &mut Json) -> Option<Option<&'n Name>> {
        let expected = self.keys.get(self.next_key).filter(|key| std::ptr::eq(key.parent, parent));
        let name = match expected.and_then(|key| Some((json.0.strip_prefix(&key.quoted)?, key.name))) {
            Some((rest, name)) => {
                json.0 = rest;
                name
            }
            None => self.look_up(parent, json.value().filter(|key| key.starts_with('"'))?),
        };
        self.next_key += 1;
        self.marks |= name.map_or(0, |name| name.marks);
        Some(name)
    }

    fn look_up(&mut self, parent: &'n [u8], quoted: &str) -> Option<&'n Name> {
        let mut path = folded(&unquoted(quoted));
        path.splice(..0, parent.iter().copied());
        // A key of punctuation alone would name its parent again, without end.
        let name = self.names.get(&path).filter(|_| path.len() > parent.len());
        self.keys.resize_with(self.keys.len().max(self.next_key + 1), Key::default);
        let key = &mut self.keys[self.next_key];
        quoted.clone_into(&mut key.quoted);
        (key.parent, key.name) = (parent, name);
        name
    }

    #[inline]
    fn take(&mut self, name: &'n Name, text: &str) {
        if name.is_read {
            self.values.push((name, self.text.len()..self.text.len() + text.len()));
            self.text.push_str(text);
        }
        let mut json = Json(text);
        if holds_fields(name, text) && (self.nested(name, &mut json).is_none() || !json.0.is_empty()) {
            self.unreadable.push(name);
        }
    }

    fn nested(&mut self, name: &'n Name, json: &mut Json) -> Option<()> {
        if json.0.starts_with('{') {
            return self.members(&name.folded, json);
        }
        json.items(*b"[]", |json| match json.0.starts_with('{') {
            true => self.attribute(&name.folded, json),
            false => json.value().map(drop),
        })
    }

    /// OTLP spells an object as a list of `{"key": K, "value": {"intValue": V}}`.
    fn attribute(&mut self, parent: &'n [u8], json: &mut Json) -> Option<()> {
        let (mut name, mut value) = (None, "");
        json.items(*b"{}", |json| match json.key()? {
            "\"key\"" if json.0.starts_with('"') => self.name(parent, json).map(|found| name = found),
            "\"value\"" if json.0.starts_with('{') => {
                json.items(*b"{}", |json| json.key().and_then(|_| json.value()).map(|text| value = text))
            }
            _ => json.value().map(drop),
        })?;
        name.into_iter().for_each(|name| self.take(name, &unquoted(value)));
        Some(())
    }
}

/// Whether some format has fields inside a value that starts like this.
#[inline]
fn holds_fields(name: &Name, value: &str) -> bool {
    name.holds_fields != 0
        && (value.starts_with('{') || (value.starts_with('[') && name.folded == b"attributes"))
}
