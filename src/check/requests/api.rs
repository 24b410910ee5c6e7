//! The forms of request body, and which of their fields hold the prompt.
//!
//! The names are those of the official SDKs' types: openai 3.77.0, anthropic 2.25.0, botocore 1.45.11
//! and google-genai 3.12.0.

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Api {
    Chat,
    Responses,
    Messages,
    Converse,
    Gemini,
}

/// What a field adds to the prompt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Tools,
    Schema,
    Instructions,
    /// A reference to text that the provider keeps.
    Stored,
    Messages,
}

/// Fields that may hold sentences which are no part of the prompt: settings, and what logs add.
const NOT_PROMPT: [&str; 33] = [
    "metadata",
    "requestMetadata",
    "labels",
    "user",
    "safety_identifier",
    "prompt_cache_key",
    "stop",
    "stop_sequences",
    "stopSequences",
    "prediction",
    "inferenceConfig",
    "context_management",
    "compaction",
    "web_search_options",
    "tool_choice",
    "headers",
    "extra_headers",
    "httpOptions",
    "litellm_params",
    "litellm_metadata",
    "response",
    "response_body",
    "choices",
    "candidates",
    "output",
    "completion",
    "error",
    "error_information",
    "exception",
    "user_agent",
    "tags",
    "test",
    "comment",
];

/// Names that mean prompt text, however short it is.
const PROMPT_NAMES: [&str; 10] = [
    "system",
    "system_prompt",
    "system_instruction",
    "systemInstruction",
    "instructions",
    "prompt",
    "preamble",
    "messages",
    "input",
    "contents",
];

impl Api {
    /// The form of a body, if it is one. `model` is the name that it or its wrapper gives.
    pub(super) fn of(body: &Value, model: &str) -> Option<Self> {
        let has = |name: &str| !body[name].is_null();
        if !has("messages") {
            let is_stored = has("previous_response_id") || has("conversation") || body["prompt"].is_object();
            return match () {
                () if has("contents") => Some(Self::Gemini),
                () if has("input") || is_stored => Some(Self::Responses),
                () => has("promptVariables").then_some(Self::Converse),
            };
        }
        let items = |name: &str| body[name].as_array().into_iter().flatten();
        let is_untyped = |block: &Value| block.is_object() && block["type"].is_null();
        let is_converse = has("toolConfig")
            || has("inferenceConfig")
            || items("messages").any(|message| is_untyped(&message["content"][0]));
        // Gateways also take Claude's requests in the form of Chat Completions.
        let is_chat = has("response_format")
            || items("tools").any(|tool| tool["function"].is_object())
            || items("messages").any(|message| message["role"] != "user" && message["role"] != "assistant");
        Some(match () {
            () if has("anthropic_version") => Self::Messages,
            () if is_converse => Self::Converse,
            () if has("system") && !model.contains("gpt") => Self::Messages,
            () if model.contains("claude") && !is_chat && !has("prompt_cache_key") => Self::Messages,
            () => Self::Chat,
        })
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Chat => "Chat Completions",
            Self::Responses => "the Responses API",
            Self::Messages => "the Messages API",
            Self::Converse => "Converse",
            Self::Gemini => "the Gemini API",
        }
    }

    pub(super) fn is_openai(self) -> bool {
        matches!(self, Self::Chat | Self::Responses)
    }

    /// The field with which it marks a breakpoint.
    pub(super) fn marker(self) -> Option<&'static str> {
        match self {
            Self::Chat | Self::Responses => Some("prompt_cache_breakpoint"),
            Self::Messages => Some("cache_control"),
            Self::Converse => Some("cachePoint"),
            Self::Gemini => None,
        }
    }

    /// The dotted paths that hold the prompt, in its order.
    pub(super) fn sections(self) -> &'static [(&'static str, Section)] {
        use Section::{Instructions, Messages, Schema, Stored, Tools};
        match self {
            Self::Chat => &[
                ("tools", Tools),
                ("functions", Tools),
                ("response_format.json_schema", Schema),
                ("messages", Messages),
            ],
            Self::Responses => &[
                ("tools", Tools),
                ("text.format", Schema),
                ("instructions", Instructions),
                ("prompt", Stored),
                ("conversation", Stored),
                ("previous_response_id", Stored),
                ("input", Messages),
            ],
            Self::Messages => &[
                ("tools", Tools),
                ("mcp_servers", Tools),
                ("output_config.format", Schema),
                ("output_format", Schema),
                ("system", Instructions),
                ("thread", Stored),
                ("messages", Messages),
            ],
            Self::Converse => &[
                ("toolConfig.tools", Tools),
                ("outputConfig.textFormat", Schema),
                ("output_config.format", Schema),
                ("system", Instructions),
                ("promptVariables", Stored),
                ("messages", Messages),
            ],
            Self::Gemini => &[
                ("cachedContent", Stored),
                ("tools", Tools),
                ("responseSchema", Schema),
                ("responseJsonSchema", Schema),
                ("systemInstruction", Instructions),
                ("contents", Messages),
            ],
        }
    }

    /// The fields of a body that seem to hold prompt text and are not among its sections.
    pub(super) fn unread(self, body: &Value) -> Vec<String> {
        let mut unread = Vec::new();
        self.find_unread(body, "", &mut unread);
        unread
    }

    fn find_unread(self, object: &Value, parent: &str, unread: &mut Vec<String>) {
        for (name, value) in object.as_object().into_iter().flatten() {
            let path = format!("{parent}{name}");
            let (paths, inside) = (self.sections().iter().map(|(path, _)| *path), format!("{path}."));
            if NOT_PROMPT.contains(&name.as_str()) || paths.clone().any(|read| read == path) {
                continue;
            }
            if paths.clone().any(|read| read.starts_with(&inside)) && value.is_object() {
                self.find_unread(value, &inside, unread);
            } else if holds_words(value, if PROMPT_NAMES.contains(&name.as_str()) { 1 } else { 12 }) {
                unread.push(path);
            }
        }
    }
}

fn holds_words(value: &Value, least: usize) -> bool {
    match value {
        // Chinese and Japanese have no spaces, and about two characters to a word.
        Value::String(text) => {
            text.split_whitespace().count() + text.chars().filter(|c| c.len_utf8() > 2).count() / 2 >= least
        }
        Value::Array(items) => items.iter().any(|item| holds_words(item, least)),
        Value::Object(members) => members.values().any(|member| holds_words(member, least)),
        _ => false,
    }
}
