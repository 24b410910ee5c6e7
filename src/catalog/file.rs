//! Catalogue files: values that carry their basis, source and date, and `extends`.

use std::path::Path;
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::document::{self, Document};
use crate::result::{Assumption, Basis};
use crate::{Error, Result, text};

static MODELS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/models");
const MAX_EXTENDS: usize = 8;
/// A table with one of these keys is a value, and not a section.
const VALUE_KEYS: [&str; 6] = ["value", "min", "max", "median", "p95", "mean"];

/// What a catalogue file describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A model: its caching rules, prices and capacity.
    Model,
    /// A fleet: the provider's machines.
    Fleet,
}

/// A built-in file, for `prefixsim list`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Listing {
    /// The name to use it by.
    pub name: String,
    /// What it is, in a line.
    pub about: String,
}

impl Listing {
    /// The TOML files in `folder` by name, each with the text of its field `about_field`.
    pub(crate) fn of(folder: &Dir<'_>, about_field: &str) -> Vec<Self> {
        let mut listings: Vec<Self> = folder
            .files()
            .filter_map(|file| {
                let table: Table = file.contents_utf8()?.parse().ok()?;
                let name = file.path().file_stem()?.to_str()?.to_owned();
                Some(Self { name, about: table.get(about_field)?.as_str()?.to_owned() })
            })
            .collect();
        listings.sort_by(|a, b| a.name.cmp(&b.name));
        listings
    }
}

impl Kind {
    /// The built-in files of this kind.
    pub fn built_in(self) -> Vec<Listing> {
        let folder = if self == Self::Model { Some(&MODELS) } else { MODELS.get_dir("fleets") };
        folder.map(|folder| Listing::of(folder, "about")).unwrap_or_default()
    }

    fn find(self, name: &str, as_parent: bool) -> Result<Document> {
        let folders: &[&str] = match self {
            Self::Model if as_parent => &["", "rules/"],
            Self::Model => &[""],
            Self::Fleet => &["fleets/"],
        };
        let lower = name.trim().to_lowercase();
        let file =
            folders.iter().find_map(|folder| MODELS.get_file(format!("{folder}{}.toml", undated(&lower))));
        file.map(embedded).ok_or_else(|| {
            let kind = if self == Self::Model { "model" } else { "fleet" };
            Error::new(format!("`{name}` is not a built-in {kind}, nor a path that ends in .toml"))
                .suggest(name, self.built_in().iter().map(|listing| &listing.name))
        })
    }
}

fn embedded(file: &include_dir::File<'_>) -> Document {
    let text = file.contents_utf8().unwrap_or_default().to_owned();
    Document { name: format!("models/{}", file.path().display()), text }
}

/// `gpt-5.2` for the snapshot `gpt-5.2-2025-12-11`.
fn undated(name: &str) -> &str {
    let is_date = |tail: &str| tail.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit());
    match name.split_at_checked(name.len().saturating_sub("-2025-12-11".len())) {
        Some((model, date)) if date.starts_with("-20") && is_date(date) => model,
        _ => name,
    }
}

/// Whether `name` means a file of the user's, and not a built-in one.
pub(crate) fn is_path(name: &str) -> bool {
    name.to_lowercase().ends_with(".toml") || name.contains(['/', '\\'])
}

/// The defaults that belong to no model or fleet.
pub(crate) fn defaults() -> &'static Sourced {
    static DEFAULTS: LazyLock<Sourced> = LazyLock::new(|| {
        Sourced::load_within(Kind::Model, "defaults", 1).expect("a test loads every built-in file")
    });
    &DEFAULTS
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    value: Value,
    basis: Option<Basis>,
    source: Option<String>,
    date: Option<Value>,
    range: Option<[Value; 2]>,
}

/// A file with all that it extends, as values by dotted path. Serialised, it is only its name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sourced {
    pub name: String,
    #[serde(skip)]
    entries: Vec<(String, Entry)>,
    /// The file, then those that it extends.
    #[serde(skip)]
    documents: Vec<Document>,
}

impl Sourced {
    /// Loads a built-in name or a path.
    pub(crate) fn load(kind: Kind, name: &str) -> Result<Self> {
        Self::load_within(kind, name, 0)
    }

    /// `depth` counts the files that extend this one.
    fn load_within(kind: Kind, name: &str, depth: usize) -> Result<Self> {
        let document = match is_path(name) {
            true => Document { name: name.to_owned(), text: text::read(Path::new(name))? },
            false => kind.find(name, depth > 0)?,
        };
        let mut table = document.parse()?;
        let located = |error: Error| {
            let path = document::split(error.field.as_deref().unwrap_or("extends"));
            error.at(document.locate(&path).0)
        };
        table.remove("about");
        let mut sourced = match table.remove("extends") {
            None => Self::default(),
            Some(Value::String(parent)) if depth < MAX_EXTENDS => {
                let beside = Path::new(name).with_file_name(&parent).display().to_string();
                Self::load_within(kind, if is_path(&parent) { &beside } else { &parent }, depth + 1)
                    .map_err(located)?
            }
            Some(_) => {
                let message =
                    format!("must name a file, and lead through at most {MAX_EXTENDS} with no loop");
                return Err(located(Error::field("extends", message)));
            }
        };
        sourced.add(table, "").map_err(located)?;
        sourced.name =
            Path::new(&document.name).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        sourced.documents.insert(0, document);
        Ok(sourced)
    }

    fn add(&mut self, table: Table, parent: &str) -> Result<()> {
        for (key, value) in table {
            let path = document::join(parent, &key);
            match value {
                Value::Table(table) if table.contains_key("value") => {
                    self.put(&path, document::read(table, &path)?)
                }
                Value::Table(table) if !VALUE_KEYS.iter().any(|key| table.contains_key(*key)) => {
                    self.add(table, &path)?;
                }
                value => self.put(&path, Entry { value, basis: None, source: None, date: None, range: None }),
            }
        }
        Ok(())
    }

    fn put(&mut self, path: &str, entry: Entry) {
        match self.entries.iter_mut().find(|(known, _)| known == path) {
            Some((_, known)) => *known = entry,
            None => self.entries.push((path.to_owned(), entry)),
        }
    }

    /// Takes out the values under `section`.
    pub(crate) fn take(&mut self, section: &str) -> Self {
        let taken = self.section(section);
        self.entries.retain(|(path, _)| !path.starts_with(&format!("{section}.")));
        taken
    }

    /// The values under `section`.
    pub(crate) fn section(&self, section: &str) -> Self {
        let prefix = format!("{section}.");
        let inside =
            |(path, entry): &(String, Entry)| Some((path.strip_prefix(&prefix)?.to_owned(), entry.clone()));
        Self {
            name: self.name.clone(),
            entries: self.entries.iter().filter_map(inside).collect(),
            documents: vec![],
        }
    }

    /// Lets the values of `other` replace these.
    pub(crate) fn overlay(&mut self, other: Self) {
        other.entries.into_iter().for_each(|(path, entry)| self.put(&path, entry));
    }

    /// The bare values, with `overrides` in their place.
    pub(crate) fn values(&self, overrides: &Table) -> Table {
        let mut root = Table::new();
        for (path, entry) in &self.entries {
            insert(&mut root, path, entry.value.clone());
        }
        root.extend(overrides.clone());
        root
    }

    /// Reads and checks the whole file, so that an error points into it and not at a scenario.
    pub(crate) fn read<T: DeserializeOwned>(&self, check: impl Fn(&T) -> Result<()>) -> Result<T> {
        let read =
            document::read(self.values(&Table::new()), "").and_then(|value| check(&value).map(|()| value));
        read.map_err(|error| self.locate(error))
    }

    /// Names the line, in this file or one that it extends, of an error about a field.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let path = document::split(error.field.as_deref().unwrap_or_default());
        let places: Vec<_> = self.documents.iter().map(|document| document.locate(&path)).collect();
        let place = places.iter().find(|(_, exact)| *exact).or(places.first());
        error.at(place.map_or(&self.name, |(place, _)| place))
    }

    /// Each value, named under `section`. Where `used` differs from `standard`, which is this file
    /// as the same type writes it, the scenario has set it.
    pub(crate) fn assumptions(&self, section: &str, standard: &Table, used: &Table) -> Vec<Assumption> {
        let json = |value: &Value| serde_json::to_value(value).unwrap_or_default();
        let assumption = |path: &str, value: &Value| Assumption {
            name: document::join(section, path),
            of: self.name.clone(),
            value: json(value),
            basis: Basis::Set,
            source: "the scenario".to_owned(),
            date: None,
            range: None,
        };
        let changed = |path: &str| used.get(path).filter(|&value| Some(value) != standard.get(path));
        let listed = self.entries.iter().map(|(path, entry)| match changed(path) {
            Some(value) => assumption(path, value),
            None => Assumption {
                basis: entry.basis.unwrap_or(Basis::Set),
                source: entry.source.clone().unwrap_or_else(|| format!("{}.toml", self.name)),
                date: entry
                    .date
                    .as_ref()
                    .map(|date| date.as_str().map_or_else(|| date.to_string(), str::to_owned)),
                range: entry.range.as_ref().map(|range| range.each_ref().map(json)),
                ..assumption(path, &entry.value)
            },
        });
        let unlisted = used.keys().filter(|key| self.entries.iter().all(|(path, _)| path != *key));
        listed.chain(unlisted.filter_map(|key| Some(assumption(key, changed(key)?)))).collect()
    }
}

fn insert(table: &mut Table, path: &str, value: Value) {
    let Some((section, rest)) = path.split_once('.') else {
        table.insert(path.to_owned(), value);
        return;
    };
    if let Value::Table(inner) = table.entry(section).or_insert_with(|| Table::new().into()) {
        insert(inner, rest, value);
    }
}
