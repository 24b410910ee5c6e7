//! Scenarios: what to simulate.
//!
//! A [`Scenario`] is the text that a user wrote, with any changes made to it since. Resolving it
//! checks it and fills in its defaults, which gives a [`Study`]: one [`Config`] for each cell.

mod cell;
mod config;
mod fields;
mod files;
mod footprint;
mod load;
mod paths;
mod provenance;
mod rate;
mod reopen;
mod sizing;
mod steady;
mod stored;
mod study;
mod workload;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};
pub use toml::{Table, Value};

pub use config::{Config, Load, OpenQuestion};
pub use fields::{Balance, Gateway, Start, StickyBy, schema};
pub(crate) use steady::Spread;
pub use steady::Turnover;
pub use study::Study;
pub use workload::{
    Arrivals, Breakpoint, BucketBy, Changes, Compact, Curve, KeepAlive, KeyStrategy, Measured, Spike,
    Volatile, Workload,
};

pub(crate) use workload::MAX_TURNS;

use self::files::Files;
use self::paths::{Axis, Case, Edit, Origin};
use self::stored::StoredDefaults;
use crate::catalog::{Listing, is_path};
use crate::document::{self, Document};
use crate::result::Assumption;
use crate::trace::Trace;
use crate::{Error, Result, text};

static EXPERIMENTS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/experiments");

/// The experiment that runs when none is named.
pub const DEFAULT_EXPERIMENT: &str = "bucket-sweep";

/// A scenario, not yet checked. Clones share the files that they have read.
///
/// ```
/// let mut scenario = prefixsim::Scenario::open("bucket-sweep")?;
/// scenario.set("workload.rpm", 84)?;
/// scenario.set_flag("sweep.workload.buckets=[6, 9]")?;
/// assert_eq!(scenario.resolve()?.cells.len(), 2 * 2);
/// # Ok::<(), prefixsim::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Scenario {
    document: Arc<Document>,
    /// Everything but the cases and the sweep.
    base: Table,
    cases: Vec<Case>,
    axes: Vec<Axis>,
    /// What has changed `base`, so that an error can point at the flag.
    edits: Vec<Edit>,
    files: Files,
    stored: Arc<StoredDefaults>,
}

impl Scenario {
    /// The built-in experiments, each with its question.
    pub fn built_in() -> Vec<Listing> {
        Listing::of(&EXPERIMENTS, "question")
    }

    /// The text of a built-in experiment.
    pub fn built_in_text(name: &str) -> Option<&'static str> {
        EXPERIMENTS.get_file(format!("{}.toml", name.to_lowercase()))?.contents_utf8()
    }

    /// Opens a built-in experiment, a TOML or JSON file, or the scenario in a `results.json`.
    pub fn open(name: &str) -> Result<Self> {
        let path = Path::new(name);
        if let Some(text) = Self::built_in_text(name).filter(|_| !path.is_file()) {
            return Self::parse(text, &format!("experiments/{name}.toml"));
        }
        if !path.exists() && !is_path(name) {
            return Err(Error::new(format!("`{name}` is neither a file nor a built-in experiment"))
                .suggest(name, Self::built_in().iter().map(|listing| &listing.name)));
        }
        let text = text::read(path)?;
        let mut scenario = if text.trim_start().starts_with('{') {
            let json = serde_json::from_str(&text).map_err(|cause| {
                Error::new(cause)
                    .at(name)
                    .help("to simulate a log, name it as a `trace`, or use `prefixsim replay`")
            })?;
            Self::from_json(&json, name)?
        } else {
            Self::parse(&text, name)?
        };
        scenario.files.folder = path.parent().unwrap_or(path).to_owned();
        Ok(scenario)
    }

    /// Whether `path` is for [`Scenario::open`], and not a log, request bodies or standard input.
    pub fn is_at(path: &Path) -> bool {
        if !path.exists() || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        {
            return path != "-";
        }
        // A pipe can be read only once, and a large file is no scenario.
        let Some(Ok(text)) = path.is_file().then(|| text::read(path)) else { return false };
        match serde_json::from_str::<serde_json::Value>(&text) {
            // Opening a result that has no scenario says what the file is.
            Ok(json) if json["format"].is_u64() && json["notes"].is_array() => true,
            Ok(json) => json.get("scenario").unwrap_or(&json).get("workload").is_some(),
            Err(_) => text.parse::<Table>().is_ok_and(|table| !table.is_empty()),
        }
    }

    /// Reads TOML text. Errors call it `name`, whose stem also names a scenario that has no name.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        let document = Document { name: name.to_owned(), text: text.to_owned() };
        Self::new(document.parse()?, document)
    }

    fn new(mut base: Table, document: Document) -> Result<Self> {
        let (cases, sweep) = (base.remove("case"), base.remove("sweep"));
        if let Some(workload @ Value::Table(_)) = base.get_mut("workload") {
            *workload = vec![workload.clone()].into();
        }
        let mut scenario = Self { document: Arc::new(document), base, ..Self::default() };
        for (path, value) in [("case", cases), ("sweep", sweep)] {
            value
                .map_or(Ok(()), |value| scenario.change(path, value, &Origin::File(vec![path.to_owned()])))?;
        }
        Ok(scenario)
    }

    /// Sets the value at a dotted path, and stops sweeping it. `sweep.PATH` sets an axis, and
    /// `sweep` or `case` replaces them all.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) -> Result<()> {
        self.set_from(path, path, value)
    }

    /// Like [`Scenario::set`], with errors about the value pointing at `flag`.
    pub fn set_from(&mut self, flag: &str, path: &str, value: impl Into<Value>) -> Result<()> {
        let (path, mut value) = (document::split(path).join("."), value.into());
        files::anchor(&path, &mut value);
        self.change(&path, value, &Origin::Flag(flag.to_owned()))
    }

    /// Applies the `PATH=VALUE` of a `--set` flag. A value that is not TOML is taken as text.
    pub fn set_flag(&mut self, assignment: &str) -> Result<()> {
        let flag = format!("--set {assignment}");
        let (path, text) = assignment.split_once('=').ok_or_else(|| {
            Error::new("expected PATH=VALUE").at(&flag).help("for example --set workload.rpm=60")
        })?;
        let value = paths::parse_value(text).map_err(|error| error.at(&flag))?;
        self.set_from(&flag, path, value)
    }

    fn change(&mut self, path: &str, value: Value, origin: &Origin) -> Result<()> {
        let changed = match path.split_once('.').unwrap_or((path, "")) {
            ("case", "") => paths::cases(value, origin, &self.base).map(|cases| self.cases = cases),
            ("sweep", "") => paths::axes("", value, origin).map(|axes| self.axes = axes),
            ("sweep", path) => {
                paths::axes(path, value, origin).map(|axes| axes.into_iter().for_each(|a| self.sweep(a)))
            }
            _ => self.pin(Edit { path: path.to_owned(), value, origin: origin.clone() }),
        };
        changed.map_err(|error| match origin {
            Origin::Flag(flag) => error.at(flag),
            Origin::File(_) => self.locate(error, &self.base, &[]),
        })
    }

    fn sweep(&mut self, axis: Axis) {
        match self.axes.iter_mut().find(|known| known.path == axis.path) {
            Some(known) => *known = axis,
            None => self.axes.push(axis),
        }
    }

    fn pin(&mut self, edit: Edit) -> Result<()> {
        edit.apply(&mut self.base)?;
        let base = &self.base;
        self.axes.retain(|axis| !paths::covers(&edit.path, &axis.path, base));
        for case in &mut self.cases {
            case.edits.retain(|other| !paths::covers(&edit.path, &other.path, base));
        }
        if let Some(axis) = self.axes.iter().find(|axis| paths::covers(&axis.path, &edit.path, base)) {
            return Err(Error::new(format!("`{}` is part of the swept `{}`", edit.path, axis.path))
                .help(format!("set `{}` first, which stops sweeping it", axis.path)));
        }
        if !edit.path.contains('.') {
            Arc::make_mut(&mut self.stored).forget(&edit.path);
        }
        self.edits.push(edit);
        Ok(())
    }

    /// The scenario as it now stands, without defaults: written as TOML, it runs the same.
    pub fn to_table(&self) -> Table {
        let mut table = self.base.clone();
        if !self.cases.is_empty() {
            table.insert("case".into(), self.cases.iter().map(Case::to_table).collect::<Vec<_>>().into());
        }
        if !self.axes.is_empty() {
            let axes: Table =
                self.axes.iter().map(|axis| (axis.path.clone(), axis.values.clone().into())).collect();
            table.insert("sweep".into(), axes.into());
        }
        table
    }

    /// Completes the `scenario` of a new result with what it still needs of the result that this one
    /// came out of. `assumptions` are those of the new result.
    pub(crate) fn add_stored_defaults(&self, scenario: &mut serde_json::Value, assumptions: &[Assumption]) {
        self.stored.write_into(scenario, assumptions);
    }

    /// The files that it came from and that resolving it has read, which no command may overwrite.
    pub fn files_read(&self) -> Vec<PathBuf> {
        let own = Some(PathBuf::from(&self.document.name)).filter(|path| path.is_file());
        own.into_iter().chain(self.files.read()).collect()
    }

    /// Refuses every model, fleet and trace that is a file: for scenarios from strangers.
    pub fn forbid_files(&mut self) {
        self.files.forbidden = true;
    }

    /// Makes `trace = name` mean a trace that is already in memory.
    pub fn provide_trace(&mut self, name: &str, trace: Arc<Trace>) {
        self.files.provided.insert(name.to_owned(), trace);
    }

    /// Names the place of an error about a field of `table`, which is the base after `more` edits.
    fn locate(&self, mut error: Error, table: &Table, more: &[Edit]) -> Error {
        let Some(field) = error.field.take() else { return error };
        let blamed = |edit: &&Edit| paths::touches(&edit.path, &field, table);
        let place = match self.edits.iter().chain(more).rfind(blamed).map(|edit| &edit.origin) {
            Some(Origin::Flag(flag)) => flag.clone(),
            Some(Origin::File(path)) => self.document.locate(path).0,
            None => self.document.locate(&document::split(&field)).0,
        };
        error.field = Some(paths::as_written(&field, table)).filter(|field| *field != place);
        error.at(place)
    }
}
