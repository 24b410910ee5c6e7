//! Lays a body out as a prompt, and finds its markers.
//!
//! Every member of a message is read, whether or not its name is known, so no text is passed over.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde_json::{Map, Value};

use super::api::Section;
use super::body::Body;
use super::pieces::Pieces;
use super::prompt::{Block, BodyField, Prompt, Role};
use crate::{Error, Result};

/// The fields that mark a breakpoint.
const MARKERS: [&str; 3] = ["prompt_cache_breakpoint", "cache_control", "cachePoint"];
/// Members that the model does not read as text.
const LABELS: [&str; 5] = ["role", "type", "id", "status", "annotations"];
/// Members that hold a message's blocks.
const BLOCK_LISTS: [&str; 4] = ["content", "parts", "output", "tool_calls"];
/// Members that the provider parses, so that the order inside them is lost. Any other is JSON text.
const PARSED: [&str; 17] = [
    "text",
    "source",
    "function",
    "document",
    "toolUse",
    "toolResult",
    "guardContent",
    "searchResult",
    "citationsContent",
    "reasoningContent",
    "reasoningText",
    "functionCall",
    "function_call",
    "functionResponse",
    "function_response",
    "summary",
    "thinking_blocks",
];
/// Members that hold media.
const MEDIA: [&str; 16] = [
    "image",
    "image_url",
    "video",
    "video_url",
    "audio",
    "audio_url",
    "input_audio",
    "file",
    "file_id",
    "file_url",
    "file_data",
    "fileData",
    "inline_data",
    "inlineData",
    "bytes",
    "s3Location",
];
/// Members that hold encrypted text.
const ENCRYPTED: [&str; 6] = [
    "encrypted_content",
    "redactedContent",
    "signature",
    "thought_signature",
    "thoughtSignature",
    "thought_signatures",
];
/// The types of objects that are media as a whole.
const MEDIA_TYPES: [&str; 3] = ["base64", "url", "file"];
/// The types of other objects whose text cannot be read.
const OPAQUE_TYPES: [&str; 4] = ["redacted_thinking", "reasoning", "item_reference", "image_generation_call"];

/// How the text that stands in for something opaque starts.
pub(super) const OPAQUE_TEXT: &str = "[opaque ";

/// What a marker is a member of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder<'a> {
    Body,
    Tool,
    Message,
    /// A content block, with its `type`.
    Block(&'a str),
    EmptyText,
    /// A block of Converse that holds something else too.
    SharedBlock,
}

/// A breakpoint as the body spells it, valid or not.
pub(super) struct Marker<'a> {
    pub(super) name: &'static str,
    pub(super) value: &'a Value,
    pub(super) holder: Holder<'a>,
    pub(super) field: BodyField,
    /// The block that it follows; none if it opens the prompt.
    pub(super) block: Option<usize>,
}

pub(super) struct Layout<'a> {
    pub(super) prompt: Prompt,
    pub(super) markers: Vec<Marker<'a>>,
    pub(super) has_images: bool,
    pub(super) has_citations: bool,
}

pub(super) fn lay_out<'a>(body: &'a Body, pieces: &mut Pieces) -> Result<Layout<'a>> {
    let layout =
        Layout { prompt: Prompt::default(), markers: Vec::new(), has_images: false, has_citations: false };
    let field = BodyField { name: "", index: None };
    let mut writer = Writer { layout, pieces, field, role: Role::Tool, has_message: false };
    for &(name, section) in body.api.sections() {
        writer.field = BodyField { name, index: None };
        writer.section(section, body.get(name))?;
    }
    writer.field = BodyField { name: "cache_control", index: None };
    writer.mark(&body.fields, Holder::Body);
    writer.layout.prompt.pieces.shrink_to_fit();
    writer.layout.prompt.blocks.shrink_to_fit();
    Ok(writer.layout)
}

struct Writer<'a, 'p> {
    layout: Layout<'a>,
    pieces: &'p mut Pieces,
    field: BodyField,
    role: Role,
    has_message: bool,
}

impl<'a> Writer<'a, '_> {
    fn section(&mut self, section: Section, value: &'a Value) -> Result<()> {
        let is_gemini = self.field.name == "contents";
        match (section, value) {
            (_, Value::Null) => {}
            (Section::Schema, format) if format["type"] == "text" => {}
            (Section::Schema, schema) => {
                self.role = Role::Instructions;
                self.text(&schema.to_string());
                self.end_block();
            }
            (Section::Stored, reference) => {
                self.layout.prompt.is_partial = true;
                self.opaque(reference);
            }
            (Section::Instructions, instructions) => self.message("system", instructions),
            (Section::Messages, Value::String(_)) if self.field.name != "messages" => {
                self.message("user", value)
            }
            (Section::Messages, Value::Object(_)) if is_gemini => self.message(role_of(value), value),
            (_, Value::Array(items)) => {
                for (index, item) in (0..).zip(items) {
                    self.field.index = Some(index);
                    match item {
                        Value::Object(_) if section == Section::Tools => self.tool(item),
                        _ if item.is_object() || is_gemini => self.message(role_of(item), item),
                        _ => return Err(self.misshapen("must be an object")),
                    }
                }
            }
            _ => return Err(self.misshapen("must be a list")),
        }
        Ok(())
    }

    fn misshapen(&self, message: &str) -> Error {
        Error::field(self.field, message).help("write the request as it is sent")
    }

    fn tool(&mut self, tool: &'a Value) {
        self.role = Role::Tool;
        let declarations =
            ["functionDeclarations", "function_declarations"].map(|name| tool[name].as_array());
        let wrapped = ["function", "toolSpec"].iter().find_map(|name| tool.get(name));
        let definitions = match declarations {
            [Some(list), _] | [_, Some(list)] => list.as_slice(),
            _ => std::slice::from_ref(wrapped.unwrap_or(tool)),
        };
        // A deferred tool enters the prompt only when a search finds it.
        for definition in definitions.iter().filter(|definition| definition["defer_loading"] != true) {
            let members: Map<_, _> =
                members(definition).map(|(name, value)| (name.to_owned(), value.clone())).collect();
            if !members.is_empty() {
                self.text(&Value::Object(members).to_string());
                self.end_block();
            }
        }
        wrapped.into_iter().chain([tool]).for_each(|holder| self.mark(holder, Holder::Tool));
    }

    /// Four tokens frame a message. The one that closes it is written with the next, so that the end
    /// of a message and the end of its last block are one place.
    fn message(&mut self, role: &str, message: &'a Value) {
        self.role = match role {
            "system" | "developer" => Role::Instructions,
            "assistant" | "model" | "reasoning" | "tool_use" => Role::Assistant,
            _ if role.ends_with("_call") => Role::Assistant,
            _ => Role::User,
        };
        let closing = if std::mem::replace(&mut self.has_message, true) { "\n" } else { "" };
        [closing, "<", role, ">"].into_iter().for_each(|text| self.text(text));
        if message.is_object() && !is_opaque(message) {
            // Labels such as a name or a call's id come before the blocks.
            let (lists, labels): (Vec<_>, Vec<_>) =
                members(message).partition(|(name, _)| BLOCK_LISTS.contains(name));
            labels.into_iter().for_each(|(name, value)| self.member(name, value));
            lists.into_iter().for_each(|(_, list)| self.blocks(list));
            self.mark(message, Holder::Message);
        } else {
            self.blocks(message);
        }
        self.end_block();
        self.layout.prompt.blocks.last_mut().into_iter().for_each(|block| block.ends_message = true);
    }

    fn blocks(&mut self, list: &'a Value) {
        for block in list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice) {
            self.content(block);
            self.end_block();
        }
    }

    fn content(&mut self, content: &'a Value) {
        match content {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter().for_each(|item| self.content(item)),
            Value::Object(_) => {
                let kind = content["type"].as_str().unwrap_or_default();
                self.layout.has_images |= kind.contains("image") || content.get("image").is_some();
                self.layout.has_citations |= content["citations"]["enabled"] == true;
                if is_opaque(content) {
                    self.layout.prompt.media += usize::from(MEDIA_TYPES.contains(&kind));
                    self.opaque(members(content).collect::<Vec<_>>());
                } else {
                    members(content).for_each(|(name, value)| self.member(name, value));
                }
                self.mark(
                    content,
                    if content["text"] == "" { Holder::EmptyText } else { Holder::Block(kind) },
                );
            }
            other => self.text(&other.to_string()),
        }
    }

    fn member(&mut self, name: &str, value: &'a Value) {
        match value {
            _ if LABELS.contains(&name) => {}
            _ if MEDIA.contains(&name) || ENCRYPTED.contains(&name) => {
                self.layout.prompt.media += usize::from(MEDIA.contains(&name));
                self.opaque(value);
            }
            Value::String(text) => self.text(text),
            _ if PARSED.contains(&name) || BLOCK_LISTS.contains(&name) => self.content(value),
            Value::Array(items) if items.is_empty() => {}
            json => self.text(&json.to_string()),
        }
    }

    fn text(&mut self, text: &str) {
        let prompt = &mut self.layout.prompt;
        prompt.tokens += self.pieces.add(text, &mut prompt.pieces);
    }

    fn opaque(&mut self, value: impl std::hash::Hash) {
        self.layout.prompt.uncountable.get_or_insert(self.layout.prompt.pieces.len());
        self.text(&format!("{OPAQUE_TEXT}{:x}]", FxBuildHasher.hash_one(value)));
    }

    /// Ends a block here, unless nothing was written since the last one.
    fn end_block(&mut self) {
        let Prompt { pieces, tokens, blocks, .. } = &mut self.layout.prompt;
        if blocks.last().map_or(0, |block| block.end_pieces) < pieces.len() {
            let (field, role) = (self.field, self.role);
            blocks.push(Block {
                field,
                role,
                ends_message: false,
                end_pieces: pieces.len(),
                end_tokens: *tokens,
            });
        }
    }

    fn mark(&mut self, object: &'a Value, holder: Holder<'a>) {
        for name in MARKERS.into_iter().filter(|name| !object[name].is_null()) {
            self.end_block();
            let block = self.layout.prompt.blocks.len().checked_sub(1);
            let is_shared = name == "cachePoint" && members(object).next().is_some();
            let holder = if is_shared { Holder::SharedBlock } else { holder };
            self.layout.markers.push(Marker { name, value: &object[name], holder, field: self.field, block });
        }
    }
}

fn role_of(message: &Value) -> &str {
    message["role"].as_str().or(message["type"].as_str()).unwrap_or("user")
}

fn is_opaque(object: &Value) -> bool {
    object["type"].as_str().is_some_and(|kind| MEDIA_TYPES.contains(&kind) || OPAQUE_TYPES.contains(&kind))
}

/// The members of an object but its markers, in an order that does not depend on the sender.
fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
    let mut members: Vec<_> =
        all.filter(|(name, value)| !value.is_null() && !MARKERS.contains(name)).collect();
    members.sort_by_key(|(name, _)| (*name != "name", BLOCK_LISTS.contains(name), *name));
    members.into_iter()
}
