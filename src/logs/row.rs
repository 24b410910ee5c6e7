//! The values of one row that some format has a name for, from JSON or from a table's cells.

use std::borrow::Cow;
use std::fmt;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::names::{Name, Names, append_folded};
use crate::Error;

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

    /// Takes the fields of a JSON object.
    pub(super) fn object(&mut self, json: &str) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_str(json);
        parser.deserialize_map(&mut *self)?;
        parser.end()
    }

    /// Takes a cell of the column with this folded header.
    pub(super) fn cell(&mut self, header: &[u8], name: &'n Name, text: &str) {
        self.marks |= name.marks;
        if name.holds_fields != 0 {
            self.path.clear();
            self.path.extend_from_slice(header);
        }
        let text = text.trim();
        if !name.is_blocks {
            self.take(name, text);
        } else if Blocks(&mut self.blocks).deserialize(&mut serde_json::Deserializer::from_str(text)).is_err()
        {
            self.unreadable.push(name);
        }
    }

    fn take(&mut self, name: &'n Name, text: &str) {
        if name.is_read {
            self.values.push((name, self.text.len()..self.text.len() + text.len()));
            self.text.push_str(text);
        }
        if name.holds_fields != 0 {
            let read = match text.as_bytes().first() {
                Some(b'{') => self.object(text),
                Some(b'[') if self.path == b"attributes" => self.attributes(text),
                _ => Ok(()),
            };
            if read.is_err() {
                self.unreadable.push(name);
            }
        }
    }

    /// OTLP spells an object as `[{"key": K, "value": {"intValue": V}}]`.
    fn attributes(&mut self, json: &str) -> serde_json::Result<()> {
        let parent = self.path.len();
        for attribute in serde_json::from_str::<Vec<Attribute>>(json)? {
            self.path.truncate(parent);
            append_folded(&mut self.path, &attribute.key);
            if let (Some(name), Some(value)) =
                (self.names.get(&self.path), attribute.value.and_then(|v| v.scalar))
            {
                self.marks |= name.marks;
                self.take(name, &unquoted(value));
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Attribute<'a> {
    #[serde(borrow)]
    key: Cow<'a, str>,
    #[serde(borrow)]
    value: Option<AttributeValue<'a>>,
}

#[derive(Deserialize)]
struct AttributeValue<'a> {
    #[serde(borrow, rename = "stringValue", alias = "intValue", alias = "doubleValue", alias = "boolValue")]
    #[serde(alias = "string_value", alias = "int_value", alias = "double_value", alias = "bool_value")]
    scalar: Option<&'a RawValue>,
}

/// A JSON value as a table would hold it: a string's contents, nothing for null, else the JSON.
fn unquoted(value: &RawValue) -> Cow<'_, str> {
    let json = value.get();
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        // A prompt that was cut inside a surrogate pair is still a prompt.
        Some(inner) if inner.contains('\\') => serde_json::from_str(json).map_or(inner.into(), Cow::Owned),
        Some(inner) => inner.trim().into(),
        None if json == "null" => "".into(),
        None => json.into(),
    }
}

impl<'de> Visitor<'de> for &mut Row<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let parent = self.path.len();
        while map.next_key_seed(Key(&mut self.path))?.is_some() {
            // A key of punctuation alone would name its parent again, without end.
            match self.names.get(&self.path).filter(|_| self.path.len() > parent) {
                None => drop(map.next_value::<de::IgnoredAny>()?),
                Some(name) => {
                    self.marks |= name.marks;
                    if name.is_blocks {
                        map.next_value_seed(Blocks(&mut self.blocks))?;
                    } else {
                        self.take(name, &unquoted(map.next_value()?));
                    }
                }
            }
            self.path.truncate(parent);
        }
        Ok(())
    }
}

/// Appends a key to a path.
struct Key<'a>(&'a mut Vec<u8>);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<(), E> {
        append_folded(self.0, key);
        Ok(())
    }
}

/// Appends a list of block ids, which are most of a trace's bytes and so are never kept as text.
struct Blocks<'a>(&'a mut Vec<u64>);

impl<'de> DeserializeSeed<'de> for Blocks<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Blocks<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of block ids")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut ids: A) -> Result<(), A::Error> {
        while let Some(id) = ids.next_element_seed(BlockId)? {
            self.0.push(id);
        }
        Ok(())
    }
}

struct BlockId;

impl<'de> DeserializeSeed<'de> for BlockId {
    type Value = u64;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<u64, D::Error> {
        parser.deserialize_any(self)
    }
}

impl Visitor<'_> for BlockId {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number or a string as a block id")
    }

    fn visit_u64<E>(self, id: u64) -> Result<u64, E> {
        Ok(id)
    }

    fn visit_i64<E>(self, id: i64) -> Result<u64, E> {
        Ok(id as u64)
    }

    fn visit_str<E>(self, id: &str) -> Result<u64, E> {
        Ok(id.parse().unwrap_or_else(|_| FxBuildHasher.hash_one(id)))
    }
}

/// A JSON error in a row that starts on `line`. The parser's own message may quote a prompt.
pub(super) fn broken_json(error: &serde_json::Error, line: u64) -> Error {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let error = if error.is_eof() {
        Error::new("the row is cut short, so it is not valid JSON").at(line)
    } else {
        let expected = cause.rfind("expected ").filter(|_| error.is_data());
        Error::new(format!("the row is not valid: {}", &cause[expected.unwrap_or(0)..]))
            .at(line + (error.line() as u64).saturating_sub(1))
    };
    error.help("mend or remove that row")
}
