//! Users' request logs, in any known format, as one compact table for each model.
//!
//! A log is cut into rows (`source`), each row's fields are found by name (`formats`, `names`,
//! `row`) and become a `record`, and the records are gathered in file order (`collect`).

mod batch;
mod clock;
mod collect;
mod document;
mod formats;
pub(crate) mod json;
mod model;
pub(crate) mod names;
mod numbers;
pub(crate) mod prompts;
pub(crate) mod record;
mod row;
pub(crate) mod source;
mod table;
pub(crate) mod timestamp;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::units::Time;
use crate::{Error, Result};
use prompts::Prompts;

/// How to read a log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReadOptions {
    /// Headers for fields, where the log's own names are not recognised: `input` to `Tokens In`.
    pub columns: BTreeMap<String, String>,
    /// The size of a block, where the log has block ids.
    pub block_tokens: u32,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { columns: BTreeMap::new(), block_tokens: 512 }
    }
}

/// A log that has been read.
///
/// ```
/// use prefixsim::logs::{Log, ReadOptions};
///
/// let text = "arrival_s,input_tokens,cached_tokens,output_tokens\n0,5000,0,50\n2,5000,4096,50\n";
/// let log = Log::from_reader("example", text.as_bytes(), &ReadOptions::default())?;
/// assert_eq!(log.models[0].requests[1].cached_tokens(), Some(4096));
/// # Ok::<(), prefixsim::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Log {
    /// The file's path, or `stdin`.
    pub name: String,
    /// The formats that its requests were in.
    pub formats: Vec<&'static str>,
    /// Its requests by model, busiest first. Never empty.
    pub models: Vec<ModelLog>,
    /// How many rows were left out, by reason.
    pub skipped: BTreeMap<Skip, u64>,
    /// What was skipped or assumed in reading, in sentences.
    pub notes: Vec<String>,
}

/// The requests to one model.
#[derive(Debug, Clone, Default)]
pub struct ModelLog {
    /// The model without its provider or date, such as `gpt-5.2`; empty where the log names none.
    pub model: String,
    /// The first arrival on the log's own clock: since 1970, where it has dates.
    pub start: Time,
    /// In order of arrival, and of the file where that ties. Never empty.
    pub requests: Vec<Request>,
    /// The retention policies that requests name; see [`ModelLog::retention`].
    pub retentions: Vec<String>,
    /// See [`ModelLog::key_text`].
    key_texts: Vec<String>,
    pub(crate) prompts: Prompts,
    /// How many requests do not show their whole prompt.
    pub(crate) without_prompt: usize,
}

/// One request that was served. Keys, conversations, deployments and machines are numbered from 1
/// in order of arrival, so that their text reaches no report; 0 means that none was logged.
#[derive(Debug, Clone, Copy, Default)]
pub struct Request {
    /// Since the model's first request.
    pub arrival: Time,
    /// All input, cached or not.
    pub input_tokens: u32,
    /// Input billed as cache writes.
    pub written_tokens: u32,
    /// Output, reasoning included.
    pub output_tokens: u32,
    /// Its `prompt_cache_key`.
    pub key: u32,
    /// Its conversation or session.
    pub conversation: u32,
    /// The deployment that served it.
    pub deployment: u32,
    /// The machine that served it, which only a simulator's log can tell.
    pub machine: u32,
    // Options would make a request a quarter larger, so these are `u32::MAX` or NaN when unknown.
    cached_tokens: u32,
    ttft_s: f32,
    total_s: f32,
    wait_s: f32,
    retention: u32,
    /// The node of [`ModelLog::prompts`] in which its prompt ends; the root if it was not logged.
    pub(crate) prompt: u32,
}

impl Request {
    fn labels(&mut self) -> [&mut u32; 4] {
        [&mut self.key, &mut self.conversation, &mut self.deployment, &mut self.machine]
    }

    /// Input read from the cache, where the log says.
    pub fn cached_tokens(&self) -> Option<u32> {
        (self.cached_tokens != u32::MAX).then_some(self.cached_tokens)
    }

    /// Seconds to the first token, where the log says.
    pub fn ttft_s(&self) -> Option<f64> {
        known(self.ttft_s)
    }

    /// Seconds to the last token, where the log says.
    pub fn total_s(&self) -> Option<f64> {
        known(self.total_s)
    }

    /// Seconds in a machine's queue, where the log says.
    pub fn wait_s(&self) -> Option<f64> {
        known(self.wait_s)
    }
}

fn known(seconds: f32) -> Option<f64> {
    (!seconds.is_nan()).then_some(f64::from(seconds))
}

/// Why a row is not among the requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// The request failed or was refused.
    Failed,
    /// An earlier row has the same id, time and token counts.
    Duplicate,
    /// It records something else: an agent step, an embedding, another category of event.
    NotInference,
    /// A gateway answered from its own cache, so the provider never saw it.
    GatewayCache,
    /// It has no count of input tokens.
    NoUsage,
}

impl Skip {
    /// The reason, as it follows a count of rows.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Duplicate => "duplicate",
            Self::NotInference => "not inference",
            Self::GatewayCache => "answered from the gateway's own cache",
            Self::NoUsage => "without token counts",
        }
    }
}

impl Log {
    /// Reads a file, or standard input if the path is `-`.
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Self> {
        if path == Path::new("-") {
            return Self::from_reader("stdin", std::io::stdin(), options);
        }
        let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
        Self::from_reader(&path.display().to_string(), file, options)
    }

    /// Reads a stream, plain or gzipped, which messages will call `name`.
    pub fn from_reader(name: &str, bytes: impl Read + Send, options: &ReadOptions) -> Result<Self> {
        let names = names::Names::new(&options.columns)?;
        if options.block_tokens == 0 {
            return Err(Error::new("a block cannot have 0 tokens").help("Mooncake traces have 512"));
        }
        collect::read(name, bytes, &names, options.block_tokens).map_err(|mut error| {
            // Inside the reader, a place is a line number.
            error.place = Some(error.place.map_or(name.to_owned(), |line| format!("{name}:{line}")));
            error
        })
    }

    /// Its file's name without the endings, which names its results.
    pub(crate) fn stem(&self) -> String {
        Path::new(self.name.trim_end_matches(".gz"))
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// The requests to a model. A log with only one gives those whatever the name, so that its
    /// traffic can be tried on another model.
    pub fn model(&self, name: &str) -> Result<&ModelLog> {
        let wanted = record::model_name(name);
        let found = self.models.iter().find(|log| log.model == wanted || self.models.len() == 1);
        found.ok_or_else(|| {
            Error::new(format!("the log has several models, and no request to `{name}`"))
                .at(&self.name)
                .suggest(name, self.models.iter().map(|log| &log.model).filter(|model| !model.is_empty()))
        })
    }
}

impl ModelLog {
    /// From the first arrival to the last.
    pub fn span(&self) -> Time {
        self.requests.last().map_or(Time::ZERO, |last| last.arrival)
    }

    /// Whether its conversation ids join any requests. A gateway may make one up for each call.
    pub fn has_conversations(&self) -> bool {
        let ids = || self.requests.iter().map(|request| request.conversation).filter(|id| *id != 0);
        ids().count() > ids().max().unwrap_or(0) as usize
    }

    /// Whether any request is billed for a cache write.
    pub fn has_writes(&self) -> bool {
        self.requests.iter().any(|request| request.written_tokens > 0)
    }

    /// Whether nine requests in ten show their prompts, as block ids or as whole text.
    pub fn shows_prompts(&self) -> bool {
        10 * self.without_prompt <= self.requests.len()
    }

    /// The text of a [`Request::key`], if it is among the first 10,000 in the file. It may be
    /// confidential, so show it only when asked to.
    pub fn key_text(&self, key: u32) -> Option<&str> {
        self.key_texts.get((key as usize).checked_sub(1)?).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// The retention policy that one of these requests names.
    pub fn retention(&self, request: &Request) -> Option<&str> {
        self.retentions.get((request.retention as usize).checked_sub(1)?).map(String::as_str)
    }
}
