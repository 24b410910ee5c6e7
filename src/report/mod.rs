//! Everything that shows a result: terminal text, Markdown, a page, charts and a folder of files.
//!
//! A command fills a [`Report`] with text, [`Table`]s and descriptions of [`Chart`]s. Nothing is
//! drawn until a chart, the page or the folder is asked for.

pub mod caveats;
pub mod chart;
mod check;
mod csv;
#[cfg(feature = "charts")]
mod draw;
pub mod fit;
mod inputs;
mod key_rates;
mod output;
#[cfg(feature = "charts")]
mod page;
pub mod plan;
pub mod replay;
pub mod reuse;
mod run;
mod table;
mod text;
pub mod words;

use std::path::{Path, PathBuf};

pub use chart::Chart;
pub use csv::flat_row;
pub use inputs::Input;
pub use output::default_dir;
#[cfg(feature = "cli")]
pub(crate) use output::{is_input, write_file};
pub use run::{Evidence, Explained, Finding, FindingKind};
pub use table::{Column, Table, TableEntry};

use crate::Result;
use crate::result::Assumption;
pub use crate::units::format;

/// What a command has to show. In its prose, a name between backticks is set as code.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    /// The scenario's or the log's name.
    pub title: String,
    /// One line on what was run.
    pub subtitle: String,
    /// What was asked.
    pub question: Option<String>,
    /// The answer, shown before everything else.
    pub verdict: Option<String>,
    /// What the answer was worked out from, shown right after it.
    pub inputs: Vec<Input>,
    /// What the figures mean, most important first.
    pub sentences: Vec<String>,
    /// The figures.
    pub tables: Vec<Table>,
    /// The charts, most important first.
    pub charts: Vec<Chart>,
    /// Text to paste elsewhere.
    pub snippets: Vec<Snippet>,
    /// How far to trust the figures.
    pub caveats: Vec<String>,
    /// What was skipped or inferred in the input. The terminal text leaves these to stderr.
    pub notes: Vec<String>,
    /// The values behind the figures. The terminal text leaves them out.
    pub assumptions: Vec<Assumption>,
    /// More files for [`Report::write`], as a plain file name and its text.
    pub files: Vec<(String, String)>,
}

/// Code or configuration, shown unwrapped.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Snippet {
    /// What it is for.
    pub title: String,
    /// As a Markdown fence names it.
    pub language: String,
    /// The text itself.
    pub code: String,
}

impl Report {
    /// The chart with this name, if the result made it meaningful.
    pub fn chart(&self, name: &str) -> Option<&Chart> {
        self.charts.iter().find(|chart| chart.name == name)
    }

    /// Writes the page, the Markdown, each chart as SVG and PNG, and [`Report::files`] into `dir`,
    /// in place of an earlier report's files. Returns their paths, the page first.
    ///
    /// # Errors
    /// If the folder cannot be written, holds another command's result, or has a file in the way that
    /// prefixsim did not write. An earlier report is then left whole.
    pub fn write(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        self.write_keeping(dir, &[])
    }

    /// The first of `output/NAME`, `output/NAME-2` and so on in which this report would replace
    /// neither one of `inputs` nor another command's result.
    pub fn free_dir(&self, name: &str, inputs: &[PathBuf]) -> PathBuf {
        let first = default_dir(name);
        let mut dir = first.clone();
        for number in 2u32.. {
            if output::check_folder(&dir, &self.files, inputs).is_ok() {
                break;
            }
            dir = format!("{}-{number}", first.display()).into();
        }
        dir
    }

    /// Like [`Report::write`], and never replaces or removes one of `inputs`.
    pub fn write_keeping(&self, dir: &Path, inputs: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut files: Vec<(String, Vec<u8>)> = Vec::new();
        #[cfg(feature = "charts")]
        {
            use rayon::prelude::*;
            files.push(("report.html".into(), self.html().into()));
            files.par_extend(self.charts.par_iter().flat_map_iter(|chart| {
                let name = &chart.name;
                [(format!("{name}.svg"), chart.svg().into()), (format!("{name}.png"), chart.png())]
            }));
        }
        files.push(("report.md".into(), self.markdown().into()));
        files.extend(self.files.iter().map(|(name, text)| (name.clone(), text.clone().into())));
        output::write_dir(dir, &files, inputs)
    }
}
