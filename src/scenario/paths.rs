//! Dotted paths: what `--set`, a sweep's axis and a case change.

use toml::{Table, Value};

use crate::document::{join, split};
use crate::{Error, Result};

const SECTIONS: [&str; 7] = ["workload", "fleet", "cache", "deployment", "gateway", "price", "ptu"];
const MAX_DEPTH: usize = 8;

/// Where a value was written.
#[derive(Debug, Clone)]
pub(super) enum Origin {
    Flag(String),
    File(Vec<String>),
}

impl Origin {
    fn child(&self, path: &str) -> Self {
        match self {
            Self::Flag(_) => self.clone(),
            Self::File(parent) => Self::File([parent.clone(), split(path)].concat()),
        }
    }
}

/// One value put at one path.
#[derive(Debug, Clone)]
pub(super) struct Edit {
    pub path: String,
    pub value: Value,
    pub origin: Origin,
}

/// A path and the values that a sweep gives it.
#[derive(Debug, Clone)]
pub(super) struct Axis {
    pub path: String,
    pub values: Vec<Value>,
    pub origin: Origin,
}

/// Settings that change together, under a name.
#[derive(Debug, Clone)]
pub(super) struct Case {
    pub name: String,
    pub edits: Vec<Edit>,
}

impl Case {
    pub(super) fn to_table(&self) -> Table {
        let settings = self.edits.iter().map(|edit| (edit.path.clone(), edit.value.clone()));
        [("name".to_owned(), self.name.clone().into())].into_iter().chain(settings).collect()
    }
}

impl Edit {
    pub(super) fn apply(&self, root: &mut Table) -> Result<()> {
        let parts = split(&self.path);
        if parts.len() > MAX_DEPTH || parts.iter().any(String::is_empty) {
            return Err(Error::field(&self.path, "is not a path").help("a path looks like workload.rpm"));
        }
        if parts[0] == "workload" {
            root.entry("workload").or_insert_with(|| vec![Table::new()].into());
        }
        let mut whole = Value::Table(std::mem::take(root));
        let targets = whole.as_table().map(|root| targets(&self.path, root)).unwrap_or_default();
        let put = targets.iter().try_for_each(|target| {
            forget_other_rate(&mut whole, target);
            let slot = target.iter().try_fold(&mut whole, |value, part| step_into(value, part));
            slot.map(|slot| *slot = self.value.clone())
        });
        if let Value::Table(table) = whole {
            *root = table;
        }
        put.ok_or_else(|| {
            Error::field(&self.path, "names no item of the list").help("items are numbered from 0")
        })
    }
}

/// A workload has a mean rate or a peak rate, so setting either replaces the other.
fn forget_other_rate(root: &mut Value, target: &[String]) {
    if let [section, number, field] = target
        && section == "workload"
        && ["rpm", "peak_rpm"].contains(&field.as_str())
        && let Some(Value::Table(workload)) = step_into(root, section).and_then(|all| step_into(all, number))
    {
        workload.retain(|name, _| name == field || !["rpm", "peak_rpm"].contains(&name));
    }
}

fn step_into<'a>(value: &'a mut Value, part: &str) -> Option<&'a mut Value> {
    match value {
        Value::Array(items) => items.get_mut(part.parse::<usize>().ok()?),
        Value::Table(table) => Some(table.entry(part).or_insert_with(|| Table::new().into())),
        _ => {
            *value = Table::new().into();
            step_into(value, part)
        }
    }
}

/// Each workload's name, stated or by default.
fn workload_names(root: &Table) -> Vec<String> {
    let workloads = root.get("workload").and_then(Value::as_array).into_iter().flatten();
    let stated = workloads.map(|workload| workload.get("name").and_then(Value::as_str));
    stated
        .zip(1..)
        .map(|(name, number)| name.map_or_else(|| format!("workload-{number}"), str::to_owned))
        .collect()
}

/// The places that `path` stands for, with workloads by number.
fn targets(path: &str, root: &Table) -> Vec<Vec<String>> {
    let parts = split(path);
    let Some(rest) = parts.strip_prefix(&["workload".to_owned()]).filter(|rest| !rest.is_empty()) else {
        return vec![parts];
    };
    let at = |index: usize, rest: &[String]| [&["workload".to_owned(), index.to_string()], rest].concat();
    let names = workload_names(root);
    match names.iter().position(|name| rest.len() > 1 && *name == rest[0]) {
        Some(index) => vec![at(index, &rest[1..])],
        None => (0..names.len()).map(|index| at(index, rest)).collect(),
    }
}

/// Whether setting `path` replaces all that `other` sets.
pub(super) fn covers(path: &str, other: &str, root: &Table) -> bool {
    let mine = targets(path, root);
    targets(other, root).iter().all(|target| mine.iter().any(|parent| target.starts_with(parent)))
}

/// Whether setting `path` could have caused an error about `field`.
pub(super) fn touches(path: &str, field: &str, root: &Table) -> bool {
    let field = split(field);
    path == field.join(".")
        || targets(path, root).iter().any(|target| target.starts_with(&field) || field.starts_with(target))
}

/// `field`, with a workload's number replaced by the way that users address it.
pub(super) fn as_written(field: &str, root: &Table) -> String {
    let mut parts = split(field);
    let names = workload_names(root);
    if let [section, number, ..] = parts.as_slice()
        && section == "workload"
        && let Some(name) = number.parse().ok().and_then(|index: usize| names.get(index))
    {
        if names.len() > 1 { parts[1].clone_from(name) } else { drop(parts.remove(1)) }
    }
    parts.join(".")
}

/// A value as typed after `--set PATH=`, where the shell has often eaten the quotes.
pub(super) fn parse_value(text: &str) -> Result<Value> {
    let text = text.trim();
    let unreadable = |cause: &str| {
        Error::new(cause).help("write it as TOML, such as '{ median = \"10s\", p95 = \"7m\" }'")
    };
    match text.parse::<Value>() {
        Ok(value) if !value.is_datetime() => Ok(value),
        Err(cause) if text.starts_with(['[', '{']) => {
            let words = text.strip_prefix('[').and_then(|list| list.strip_suffix(']'));
            let words = words
                .filter(|words| !words.contains(['[', '{']))
                .ok_or_else(|| unreadable(cause.message()))?;
            words.split(',').map(parse_value).collect::<Result<_>>().map(Value::Array)
        }
        _ => Ok(text.into()),
    }
}

/// The axes in `value`, which stands at `path` within `[sweep]`.
pub(super) fn axes(path: &str, value: Value, origin: &Origin) -> Result<Vec<Axis>> {
    match value {
        Value::Table(table) => {
            let nested = table.into_iter().map(|(key, value)| axes(&join(path, &key), value, origin));
            Ok(nested.collect::<Result<Vec<_>>>()?.concat())
        }
        Value::Array(values) if !values.is_empty() && !path.is_empty() => {
            Ok(vec![Axis { path: path.to_owned(), values, origin: origin.child(path) }])
        }
        _ => Err(Error::field(join("sweep", path), "an axis is a path and a list of values")
            .help("for example \"workload.buckets\" = [1, 2, 4]")),
    }
}

/// The `[[case]]` tables in `value`.
pub(super) fn cases(value: Value, origin: &Origin, root: &Table) -> Result<Vec<Case>> {
    let malformed = |path: String, cause: &str| {
        Error::field(path, cause).help("write each as [[case]], with a `name` and the paths that it sets")
    };
    let tables: Vec<Table> =
        value.try_into().map_err(|_| malformed("case".into(), "is not a list of tables"))?;
    let mut names = rustc_hash::FxHashSet::default();
    let cases = tables.into_iter().enumerate().map(|(index, mut table)| match table.remove("name") {
        Some(Value::String(name)) if names.insert(name.clone()) => {
            let mut edits = Vec::new();
            flatten("", table, &origin.child(&index.to_string()), root, &mut edits);
            Ok(Case { name, edits })
        }
        _ => Err(malformed(format!("case.{index}.name"), "each case needs a name of its own")),
    });
    cases.collect()
}

/// Opens up the tables that TOML makes of unquoted dotted keys, down to the fields.
fn flatten(parent: &str, table: Table, origin: &Origin, root: &Table, edits: &mut Vec<Edit>) {
    for (key, value) in table {
        let path = join(parent, &key);
        let is_workload = path
            .strip_prefix("workload.")
            .is_some_and(|name| workload_names(root).iter().any(|known| known == name));
        match value {
            Value::Table(table) if is_workload || SECTIONS.contains(&path.as_str()) => {
                flatten(&path, table, origin, root, edits);
            }
            value => edits.push(Edit { origin: origin.child(&path), path, value }),
        }
    }
}
