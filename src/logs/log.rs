//! A log that has been read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::served::{ModelLog, model_name};
use super::skip::Skip;
use crate::{Error, Result};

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
    /// The path of the file or folder, or `stdin`; of several, the first and how many more.
    pub name: String,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    /// The formats that its requests were in.
    pub formats: Vec<&'static str>,
    /// Its requests by model, busiest first. Never empty.
    pub models: Vec<ModelLog>,
    /// How many rows were left out, by reason.
    pub skipped: BTreeMap<Skip, u64>,
    /// What was skipped, concluded or assumed in reading, in sentences.
    pub notes: Vec<String>,
}

impl Log {
    /// Its first file's name without the endings, which names its results.
    pub(crate) fn stem(&self) -> String {
        let first =
            self.files.first().and_then(|file| file.to_str()).filter(|file| self.name.starts_with(file));
        let name = first.unwrap_or(&self.name).trim_end_matches(".gz").trim_end_matches(".zst");
        Path::new(name).file_stem().map_or("log".into(), |stem| stem.to_string_lossy().into_owned())
    }

    /// The requests to a model. A log with only one gives those whatever the name, so that its
    /// traffic can be tried on another model.
    pub fn model(&self, name: &str) -> Result<&ModelLog> {
        let wanted = model_name(name);
        let found = self.models.iter().find(|log| log.model == wanted || self.models.len() == 1);
        found.ok_or_else(|| {
            Error::new(format!("the log has several models, and no request to `{name}`"))
                .at(&self.name)
                .suggest(name, self.models.iter().map(|log| &log.model).filter(|model| !model.is_empty()))
        })
    }
}
