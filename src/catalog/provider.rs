//! Who hosts a model, and the parts of a provider's file.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize};

use super::built_in::{Kind, is_path};
use super::file::Sourced;
use crate::error::suggestion;

/// Who hosts a model: the name of a file in `models/providers/`, or the path of a user's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Provider(&'static str);

#[allow(non_upper_case_globals, reason = "programs name these as they would an enum's variants")]
impl Provider {
    /// Azure OpenAI.
    pub const Azure: Self = Self("azure");
    /// OpenAI's own API.
    pub const OpenAi: Self = Self("openai");
    /// Stands in for a provider that a model's file does not name.
    pub const Other: Self = Self("other");

    /// The built-in providers.
    pub fn all() -> Vec<Self> {
        Kind::Provider.names().map(Self).collect()
    }

    /// As a scenario spells it.
    pub fn name(self) -> &'static str {
        self.0
    }

    /// What reports call it: its file's `title`, or else the file's name.
    pub fn title(self) -> String {
        let file = Sourced::load(Kind::Provider, self.0).unwrap_or_default();
        self.title_in(&file)
    }

    /// A user's file does not inherit the title of the provider that it extends.
    pub(super) fn title_in(self, file: &Sourced) -> String {
        let title = file.get("title").filter(|_| !self.is_file() || file.is_users("title"));
        let stem = || Path::new(self.0).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        title.and_then(toml::Value::as_str).map_or_else(stem, str::to_owned)
    }

    /// Whether it is a file of the user's.
    pub fn is_file(self) -> bool {
        is_path(self.0)
    }
}

impl FromStr for Provider {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        // Each path is kept once for the life of the program, which lets a provider be `Copy`.
        static PATHS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
        if is_path(name) {
            let mut paths = PATHS.lock().unwrap_or_else(PoisonError::into_inner);
            let path = paths.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
            paths.insert(path);
            return Ok(Self(path));
        }
        let known = Kind::Provider.names().find(|known| known.eq_ignore_ascii_case(name.trim()));
        known.map(Self).ok_or_else(|| {
            let choices = suggestion(name, Kind::Provider.names());
            format!("`{name}` is not a built-in provider, nor a path that ends in .toml; {choices}")
        })
    }
}

impl Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl<'de> Deserialize<'de> for Provider {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl JsonSchema for Provider {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Provider".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let file = serde_json::json!({ "type": "string", "pattern": "\\.toml$" });
        schemars::json_schema!({ "anyOf": [{ "enum": Self::all() }, file] })
    }
}

/// How a provider chooses a request's machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Routing {
    /// A request can carry a cache key.
    pub takes_key: bool,
    /// One prefix and key overflows above the fleet's rate, so that buckets of keys can help.
    pub overflows: bool,
}

/// What counts against a deployment's rate limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RateLimits {
    /// Room comes back steadily, as in a token bucket, and not all at once at the end of a minute.
    pub refills: bool,
    /// Cached input counts towards `tpm`.
    pub counts_cached: bool,
    /// Output counts towards `tpm`, at `max_tokens`. Otherwise it can have a limit of its own.
    pub counts_output: bool,
}

/// What a model's requests say about caching.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Api {
    /// The family of request bodies: `"openai"`, `"anthropic"` or `"gemini"`.
    pub format: String,
    /// What requests call the model, where that is not its file's name.
    pub model: Option<String>,
    /// The caching fields that it accepts.
    pub fields: Vec<String>,
    /// Those of them that it discourages.
    pub deprecated_fields: Vec<String>,
    /// Values of those fields that are accepted and change nothing.
    pub deprecated_retentions: Vec<String>,
    /// The dotted path of the field that states the retention.
    pub retention_field: Option<String>,
    /// The longest cache key.
    pub max_key_chars: Option<usize>,
    /// Nothing is cached unless the request marks a breakpoint.
    pub needs_marker: bool,
    /// A request with more breakpoints than the most is refused; otherwise its latest are written.
    pub refuses_extra_breakpoints: bool,
    /// How many of a request's first breakpoints are looked up; all if left out.
    pub first_breakpoints_read: Option<u32>,
    /// How many of its latest are.
    pub latest_breakpoints_read: Option<u32>,
    /// The dotted paths of the settings whose change loses the whole prompt.
    pub invalidators: Vec<String>,
    /// Those whose change loses all that follows the tools.
    pub system_invalidators: Vec<String>,
    /// Those whose change loses all that follows the system prompt.
    pub message_invalidators: Vec<String>,
    /// Its tokenizer is published, so tokens can be counted exactly.
    pub public_tokenizer: bool,
    /// How far a count may be off without it, as a share.
    pub count_margin: f64,
}

/// The templates of the code that calls a model: files in `models/recipes/`, or paths.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Templates {
    pub python: Option<String>,
    pub typescript: Option<String>,
    /// Text for the templates, such as the name of the SDK's client.
    #[serde(default)]
    pub words: std::collections::BTreeMap<String, String>,
}
