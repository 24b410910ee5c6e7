//! A request's prompt in the order that the model sees it: tools, schema, instructions, messages.

use std::fmt::{self, Display};
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde_json::Value;

use super::body::{Body, EXPECTED};
use super::pieces::{Id, Pieces};
use crate::{Error, Result};

/// Fields of a message that the model does not read as text of their own.
const UNREAD: [&str; 7] =
    ["role", "type", "id", "status", "annotations", "cache_control", "prompt_cache_breakpoint"];

/// Positions are counts of pieces.
#[derive(Default)]
pub(super) struct Prompt {
    pub(super) pieces: Vec<Id>,
    /// Where each field starts.
    fields: Vec<(usize, Field)>,
    /// Its explicit breakpoints.
    pub(super) marks: Vec<usize>,
    /// The lifetimes that those state for themselves.
    pub(super) lifetimes: Vec<String>,
    /// Whether the provider adds a breakpoint at its end.
    pub(super) marks_its_end: bool,
    /// A prefix this long holds what cannot be counted: an image, or context that the provider stores.
    pub(super) uncountable: Option<usize>,
}

/// A field of a request, and the index in it.
#[derive(Clone, Copy, Default)]
pub(super) struct Field(&'static str, Option<usize>);

impl Field {
    pub(super) fn is_tool(self) -> bool {
        matches!(self.0, "tools" | "functions")
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)?;
        self.1.map_or(Ok(()), |index| write!(f, "[{index}]"))
    }
}

impl Prompt {
    pub(super) fn read(body: &Body, pieces: &mut Pieces) -> Result<Self> {
        let has = |path: &str| !body.get(path).is_null();
        let is_stored = ["previous_response_id", "conversation", "prompt.id"].into_iter().any(has);
        if !is_stored && !["messages", "input"].into_iter().any(has) {
            return Err(Error::new("this is not a request: it has no `messages` or `input`").help(EXPECTED));
        }
        let marks_its_end = body.text("prompt_cache_options.mode")? != Some("explicit");
        let prompt = Self { marks_its_end, uncountable: is_stored.then_some(0), ..Self::default() };
        let mut writer = Writer { prompt, pieces };
        for name in [
            "tools",
            "functions",
            "response_format.json_schema",
            "text.format.schema",
            "instructions",
            "messages",
            "input",
        ] {
            match (name, body.get(name)) {
                (_, Value::Null) => {}
                (_, Value::Array(items)) => {
                    (0..)
                        .zip(items)
                        .try_for_each(|(index, item)| writer.item(Field(name, Some(index)), item))?;
                }
                ("instructions" | "input", text @ Value::String(_)) => {
                    writer.start(Field(name, None));
                    writer.message(if name == "input" { "user" } else { "developer" }, [text]);
                }
                ("response_format.json_schema" | "text.format.schema", schema) => {
                    writer.start(Field(name, None));
                    writer.text(&schema.to_string());
                }
                _ => return Err(Error::field(name, "must be a list").help("write the request as it is sent")),
            }
        }
        Ok(writer.prompt)
    }

    /// The field that holds the piece at a position.
    pub(super) fn field(&self, at: usize) -> Field {
        self.fields
            .iter()
            .rfind(|(start, _)| *start <= at)
            .map_or(Field("messages", None), |(_, field)| *field)
    }

    /// Each field, with its first position and its pieces.
    pub(super) fn parts(&self) -> impl Iterator<Item = (Field, usize, &[Id])> {
        let ends = self.fields.iter().skip(1).map(|(start, _)| *start).chain([self.pieces.len()]);
        self.fields.iter().zip(ends).map(|(&(start, field), end)| (field, start, &self.pieces[start..end]))
    }

    /// What it seems meant to share, with no other to compare it to: all but its last message.
    pub(super) fn lead(&self) -> usize {
        self.fields.last().map(|(start, _)| *start).max(self.marks.last().copied()).unwrap_or(0)
    }
}

struct Writer<'a> {
    prompt: Prompt,
    pieces: &'a mut Pieces,
}

impl Writer<'_> {
    fn start(&mut self, field: Field) {
        self.prompt.fields.push((self.prompt.pieces.len(), field));
    }

    fn text(&mut self, text: &str) {
        self.pieces.cut(text, &mut self.prompt.pieces);
    }

    fn item(&mut self, field: Field, item: &Value) -> Result<()> {
        let Value::Object(members) = item.get("function").unwrap_or(item) else {
            return Err(Error::field(field, "must be an object").help("write the request as it is sent"));
        };
        // The provider parses these members, so their order is lost; it keeps the order inside a schema.
        let mut members: Vec<_> = members.iter().filter(|(_, value)| !value.is_null()).collect();
        members.sort_by_key(|(name, _)| (*name != "name", *name));
        self.start(field);
        if field.is_tool() {
            let members = members.into_iter().map(|(name, value)| (name.clone(), value.clone()));
            self.text(&Value::Object(members.collect()).to_string());
        } else {
            let read = members.into_iter().filter(|(name, _)| !UNREAD.contains(&name.as_str()));
            let role = item["role"].as_str().or(item["type"].as_str()).unwrap_or("user");
            if role == "reasoning" {
                self.opaque(item);
            } else {
                self.message(role, read.map(|(_, value)| value));
            }
        }
        self.mark(item);
        Ok(())
    }

    /// The three signs stand for the three tokens that frame a message.
    fn message<'v>(&mut self, role: &str, members: impl IntoIterator<Item = &'v Value>) {
        ["<", role, ">"].into_iter().for_each(|text| self.text(text));
        for member in members {
            for block in member.as_array().map_or(std::slice::from_ref(member), Vec::as_slice) {
                let is_media =
                    |kind: &str| ["image", "file", "audio"].iter().any(|media| kind.contains(media));
                match block.as_str().or(block["text"].as_str()) {
                    Some(text) => self.text(text),
                    None if block["type"].as_str().is_some_and(is_media) => self.opaque(block),
                    None => self.text(&block.to_string()),
                }
                self.mark(block);
            }
        }
        self.text("\n");
    }

    fn opaque(&mut self, block: &Value) {
        let members =
            block.as_object().into_iter().flatten().filter(|(name, _)| !UNREAD.contains(&name.as_str()));
        self.text(&format!("[{:x}]", FxBuildHasher.hash_one(members.collect::<Vec<_>>())));
        self.prompt.uncountable.get_or_insert(self.prompt.pieces.len());
    }

    fn mark(&mut self, block: &Value) {
        let breakpoint = &block["prompt_cache_breakpoint"];
        if !breakpoint.is_null() {
            self.prompt.marks.push(self.prompt.pieces.len());
            self.prompt.lifetimes.extend(breakpoint["ttl"].as_str().map(str::to_owned));
        }
    }
}
