//! Catalogue files: values that carry their basis, source and date, and `extends`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::built_in::{self, Kind, is_path};
use crate::document::{self, Document};
use crate::result::{Assumption, Basis};
use crate::{Error, Result, text};

const MAX_EXTENDS: usize = 8;
/// A table with one of these keys is a value, and not a section.
const VALUE_KEYS: [&str; 6] = ["value", "min", "max", "median", "p95", "mean"];
/// The fields that can name another file.
const FILE_FIELDS: [&str; 5] = ["provider", "providers", "fleet", "python", "typescript"];

/// The defaults that belong to no model or fleet.
pub(crate) fn defaults() -> &'static Sourced {
    static DEFAULTS: LazyLock<Sourced> = LazyLock::new(|| {
        Sourced::load_within(Kind::Model, "defaults", 1).expect("a test loads every built-in file")
    });
    &DEFAULTS
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct SourcedValue {
    value: Value,
    basis: Option<Basis>,
    source: Option<String>,
    date: Option<Value>,
    range: Option<[Value; 2]>,
    /// It comes from a file of the user's.
    #[serde(skip)]
    is_users: bool,
}

impl SourcedValue {
    fn bare(value: Value) -> Self {
        Self { value, basis: None, source: None, date: None, range: None, is_users: false }
    }
}

/// A file with all that it extends, as values by dotted path. Serialised, it is only its name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sourced {
    pub name: String,
    #[serde(skip)]
    entries: Vec<(String, SourcedValue)>,
    /// The file, then those that it extends.
    #[serde(skip)]
    documents: Vec<Document>,
    /// The names of those documents that are built in.
    #[serde(skip)]
    built_in: Vec<String>,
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
            false => built_in::rules(name)
                .filter(|_| kind == Kind::Model && depth > 0)
                .map_or_else(|| kind.find(name), Ok)?,
        };
        Self::parse(kind, name, document, depth)
    }

    /// The contents of a user's file, given in place. Errors and results call it `name`.
    pub(crate) fn inline(kind: Kind, name: &str, text: String) -> Result<Self> {
        Self::parse(kind, &format!("{name}.toml"), Document { name: name.to_owned(), text }, 0)
    }

    fn parse(kind: Kind, name: &str, document: Document, depth: usize) -> Result<Self> {
        let mut table = document.parse()?;
        let located = |error: Error| {
            let path = document::split(error.field.as_deref().unwrap_or("extends"));
            error.at(document.locate(&path).0)
        };
        table.remove("about");
        if !is_path(name) {
            table.remove("aliases");
        }
        let mut sourced = match table.remove("extends") {
            None => Self::default(),
            Some(Value::String(parent)) if depth < MAX_EXTENDS => {
                let parent = if is_path(&parent) { beside(Path::new(name), &parent) } else { parent };
                Self::load_within(kind, &parent, depth + 1).map_err(located)?
            }
            Some(_) => {
                let message =
                    format!("must name a file, and lead through at most {MAX_EXTENDS} with no loop");
                return Err(located(Error::field("extends", message)));
            }
        };
        let mut own = Self::default();
        own.add(table, "").map_err(located)?;
        for (path, entry) in own.entries.iter_mut().filter(|_| is_path(name)) {
            entry.is_users = true;
            if path.rsplit('.').next().is_some_and(|field| FILE_FIELDS.contains(&field)) {
                put_beside(Path::new(name), &mut entry.value);
            }
        }
        sourced.overlay(own);
        sourced.name =
            Path::new(&document.name).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        sourced.built_in.extend((!is_path(name)).then(|| document.name.clone()));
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
                value => self.put(&path, SourcedValue::bare(value)),
            }
        }
        Ok(())
    }

    fn put(&mut self, path: &str, entry: SourcedValue) {
        match self.entries.iter_mut().find(|(known, _)| known == path) {
            Some((_, known)) => *known = entry,
            None => self.entries.push((path.to_owned(), entry)),
        }
    }

    /// The value at `path`.
    pub(crate) fn get(&self, path: &str) -> Option<&Value> {
        self.entries.iter().find(|(known, _)| known == path).map(|(_, entry)| &entry.value)
    }

    /// Whether the value at `path` is labelled as assumed.
    pub(crate) fn is_assumed(&self, path: &str) -> bool {
        self.entries.iter().any(|(known, entry)| known == path && entry.basis == Some(Basis::Assumed))
    }

    /// Whether a file of the user's gives the value at `path`.
    pub(super) fn is_users(&self, path: &str) -> bool {
        self.entries.iter().any(|(known, entry)| known == path && entry.is_users)
    }

    /// Whether it has any value under `section`.
    pub(super) fn has_section(&self, section: &str) -> bool {
        !self.section(section).entries.is_empty()
    }

    /// Puts a value with no source at `path`.
    pub(super) fn insert(&mut self, path: &str, value: impl Into<Value>) {
        self.put(path, SourcedValue::bare(value.into()));
    }

    /// Takes out the value at `path`.
    pub(super) fn remove(&mut self, path: &str) -> Option<Value> {
        let index = self.entries.iter().position(|(known, _)| known == path)?;
        Some(self.entries.remove(index).1.value)
    }

    /// Lets a scenario's own values replace these.
    pub(super) fn set(&mut self, overrides: Table) -> Result<()> {
        let mut own = Self::default();
        own.add(overrides, "")?;
        for (_, entry) in &mut own.entries {
            entry.source.get_or_insert_with(|| "the scenario".to_owned());
        }
        self.overlay(own);
        Ok(())
    }

    /// The names of the built-in files among this one and those that it extends, the nearest first.
    pub(super) fn built_in_names(&self) -> impl DoubleEndedIterator<Item = &str> {
        let built_in = self.documents.iter().filter(|document| self.built_in.contains(&document.name));
        built_in.filter_map(|document| Path::new(&document.name).file_stem()?.to_str())
    }

    /// Takes every value that this file lacks from `base`.
    pub(super) fn extend(&mut self, mut base: Self) {
        std::mem::swap(&mut self.entries, &mut base.entries);
        self.documents.append(&mut base.documents);
        self.overlay(base);
    }

    /// Like [`Sourced::overlay`], but keeps the values that a file of the user's gives.
    pub(crate) fn overlay_built_in(&mut self, mut other: Self) {
        other.entries.retain(|(path, _)| !self.is_users(path));
        self.overlay(other);
    }

    /// The files on disk that it was read from.
    pub(crate) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let templates = ["recipe.python", "recipe.typescript"].map(|path| self.get(path)?.as_str());
        let names =
            self.documents.iter().map(|document| &*document.name).chain(templates.into_iter().flatten());
        names.map(PathBuf::from).filter(|path| path.is_file())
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
        let inside = |(path, entry): &(String, SourcedValue)| {
            Some((path.strip_prefix(&prefix)?.to_owned(), entry.clone()))
        };
        Self {
            name: self.name.clone(),
            entries: self.entries.iter().filter_map(inside).collect(),
            ..Self::default()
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

/// The path of the file that `file` calls `name`.
fn beside(file: &Path, name: &str) -> String {
    file.with_file_name(name).display().to_string()
}

/// Makes the paths in a value of `file` independent of the working folder.
fn put_beside(file: &Path, value: &mut Value) {
    match value {
        Value::Array(values) => values.iter_mut().for_each(|value| put_beside(file, value)),
        Value::String(name)
            if is_path(name) || (name.ends_with(".jinja") && built_in::template(name).is_none()) =>
        {
            *name = beside(std::path::absolute(file).as_deref().unwrap_or(file), name);
        }
        _ => {}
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
