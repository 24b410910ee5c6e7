//! Users' request logs, in any known format, as one compact table for each model.
//!
//! A log is cut into rows (`source`), each row's fields are found by name (`formats`, `names`,
//! `row`) and become a `record`, and the records are gathered in file order (`collect`).

mod batch;
mod clock;
mod collect;
mod document;
mod formats;
mod groups;
pub(crate) mod json;
mod model;
pub(crate) mod names;
mod numbers;
pub(crate) mod prompts;
pub(crate) mod record;
mod request;
mod row;
mod served;
pub(crate) mod source;
mod table;
pub(crate) mod timestamp;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};
pub use groups::{GroupColumn, Groups};
pub use request::{CacheWrite, Event, Request, Tier};
pub use served::{LogClock, ModelLog};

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

    /// Reads files and folders as one log.
    pub fn read_all(paths: &[PathBuf], options: &ReadOptions) -> Result<Self> {
        match paths {
            [path] => Self::read(path, options),
            _ => Err(Error::new("name one log")),
        }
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
