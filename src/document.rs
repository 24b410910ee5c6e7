//! TOML documents: reading typed values out of them, and finding the line that an error is about.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use crate::{Error, Result};

/// The text of a scenario, model or fleet file, and what to call it in errors.
#[derive(Debug, Clone, Default)]
pub(crate) struct Document {
    pub name: String,
    pub text: String,
}

impl Document {
    pub(crate) fn parse(&self) -> Result<Table> {
        self.text.parse().map_err(|error: toml::de::Error| {
            let place = error.span().map_or_else(|| self.name.clone(), |span| self.line_at(span.start));
            Error::new(error.message()).at(place).help(
                "this is TOML: text and durations take quotes (warmup = \"1h\"), \
                 and numbers take a decimal point and no commas (6600, 0.5)",
            )
        })
    }

    /// The line that sets `path`, or else the table that would hold it, and whether it is the former.
    pub(crate) fn locate(&self, path: &[String]) -> (String, bool) {
        let Ok(root) = DeTable::parse(&self.text) else { return (self.name.clone(), false) };
        let root = DeValue::Table(root.into_inner());
        let (mut value, mut offset, mut rest) = (&root, None, path);
        // A sweep's key is a whole dotted path, so try each length of key.
        while let Some((length, child)) = (1..=rest.len()).find_map(|length| {
            let key = rest[..length].join(".");
            // A lone `[workload]` table stands for the first of a list.
            let key = key.strip_prefix("0.").filter(|_| value.is_table()).unwrap_or(&key);
            let child = value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?))?;
            Some((length, child))
        }) {
            (value, offset, rest) = (child.get_ref(), Some(child.span().start), &rest[length..]);
        }
        (
            offset.map_or_else(|| self.name.clone(), |offset| self.line_at(offset)),
            offset.is_some() && rest.is_empty(),
        )
    }

    fn line_at(&self, offset: usize) -> String {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        format!("{}:{line}", self.name)
    }
}

/// The parts of a dotted path.
pub(crate) fn split(path: &str) -> Vec<String> {
    path.split('.').map(|part| part.trim().trim_matches(['"', '\'']).to_owned()).collect()
}

/// Two dotted paths as one; either may be empty.
pub(crate) fn join(parent: &str, child: &str) -> String {
    format!("{parent}.{child}").trim_matches('.').to_owned()
}

/// Reads `table`, which stands at `path`, as a `T`.
pub(crate) fn read<T: DeserializeOwned>(table: Table, path: &str) -> Result<T> {
    let mut value = Value::Table(table);
    tidy_numbers(&mut value, path)?;
    serde_path_to_error::deserialize(value).map_err(|error| {
        let field = error.path().iter().fold(path.to_owned(), |path, segment| match segment {
            Segment::Seq { index } => join(&path, &index.to_string()),
            other => join(&path, &other.to_string()),
        });
        reword(&field, error.inner().message())
    })
}

/// The table that [`read`] would turn back into `value`.
pub(crate) fn write(value: &impl Serialize) -> Table {
    let mut value = Value::try_from(value).expect("settings hold only what TOML can");
    tidy_numbers(&mut value, "").expect("settings hold only finite numbers");
    value.try_into().expect("settings are tables")
}

/// Refuses `nan` and `inf`, which TOML allows, and lets `2e6` stand for a whole number.
fn tidy_numbers(value: &mut Value, path: &str) -> Result<()> {
    match value {
        Value::Float(number) if !number.is_finite() => {
            return Err(Error::field(path, format!("{number} is not a number that can be simulated"))
                .help("write a finite number; a limit can be \"none\" and a speed \"instant\""));
        }
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e18 => {
            *value = (*number as i64).into()
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                tidy_numbers(item, &join(path, &index.to_string()))?;
            }
        }
        Value::Table(table) => {
            for (key, item) in table {
                tidy_numbers(item, &join(path, key))?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// Puts serde's message in the user's terms.
fn reword(field: &str, message: &str) -> Error {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let first = quoted.next().unwrap_or_default();
    if message.starts_with("unknown field") {
        return Error::field(field, "unknown field").suggest(first, quoted);
    }
    if message.starts_with("missing field") {
        return Error::field(join(field, first), "is missing").help(format!("add `{first} = ...`"));
    }
    let plain = [
        ("invalid type: ", "found "),
        ("invalid value: ", "found "),
        ("found sequence", "found a list"),
        ("expected a sequence", "expected a list"),
        ("expected u32", "expected a whole number from 0 to 4294967295"),
        ("expected u64", "expected a whole number that is not negative"),
        ("expected f64", "expected a number"),
        ("expected struct", "expected a table of"),
    ];
    Error::field(field, plain.iter().fold(message.to_owned(), |text, (from, to)| text.replace(from, to)))
}

/// Refuses a value of `field` outside `range`.
pub(crate) fn within<T: PartialOrd + Display>(field: &str, value: T, range: RangeInclusive<T>) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Error::field(field, format!("{value} is out of range")).help(format!(
        "use a value from {} to {}",
        range.start(),
        range.end()
    )))
}

/// Places the field of any error in `result` under `path`.
pub(crate) fn under<T>(path: &str, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.under(path))
}

impl Error {
    pub(crate) fn under(self, path: &str) -> Self {
        Self { field: Some(join(path, self.field.as_deref().unwrap_or_default())), ..self }
    }
}
