//! The table of formats and the user's `--column` flags, indexed by field name.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::formats::{COLUMNS, FORMATS, Field, Format, PLAIN};
use crate::{Error, Result};

/// Each format has this many bits in a set of marks: one for each group, and the last for `unless`.
const MARK_BITS: usize = 5;
const _: () = assert!(FORMATS.len() * MARK_BITS <= u128::BITS as usize);

/// How a time is written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Unstated,
    /// A number, each of which is this many microseconds.
    Micros(f64),
    DayFirst,
    MonthFirst,
}

const UNITS: [(&str, Unit); 9] = [
    ("s", Unit::Micros(1e6)),
    ("sec", Unit::Micros(1e6)),
    ("seconds", Unit::Micros(1e6)),
    ("ms", Unit::Micros(1e3)),
    ("us", Unit::Micros(1.0)),
    ("ns", Unit::Micros(1e-3)),
    ("days", Unit::Micros(86_400e6)),
    ("dmy", Unit::DayFirst),
    ("mdy", Unit::MonthFirst),
];

/// What a name means in one format.
#[derive(Debug, Clone, Copy)]
pub(super) struct Meaning {
    pub(super) field: Field,
    pub(super) unit: Unit,
    /// Of the names that a row has for a field, the lowest wins.
    pub(super) rank: u32,
}

impl Meaning {
    /// Whether a `--column` flag gave it.
    pub(super) fn is_chosen(self) -> bool {
        self.rank == 0
    }
}

/// All that is known of one name.
#[derive(Debug, Default)]
pub(super) struct Name {
    /// As the table or the user spells it.
    pub(super) spelling: String,
    pub(super) meanings: [Option<Meaning>; FORMATS.len()],
    /// The groups of marks that it is in.
    pub(super) marks: u128,
    /// A bit for each format that has fields inside it.
    pub(super) holds_fields: u32,
    /// Some format wants its value.
    pub(super) is_read: bool,
    /// Some format wants to know whether a row has it.
    pub(super) is_noticed: bool,
    pub(super) is_blocks: bool,
    /// A `--column` flag gave it, and no row has had it yet.
    awaited: AtomicBool,
}

pub(super) struct Names {
    names: FxHashMap<Vec<u8>, Name>,
    /// The headers given by `--column`.
    chosen: Vec<String>,
}

impl Names {
    pub(super) fn new(columns: &BTreeMap<String, String>) -> Result<Self> {
        let mut names = Self { names: FxHashMap::default(), chosen: columns.values().cloned().collect() };
        let chosen =
            columns.iter().map(|(field, header)| Ok((column(field)?, header))).collect::<Result<Vec<_>>>()?;
        let is_free = |field| chosen.iter().all(|((taken, _), _)| *taken != field);
        for (index, format) in FORMATS.into_iter().enumerate() {
            for (group, marks) in format.marks.iter().enumerate().chain([(MARK_BITS - 1, &format.unless)]) {
                for path in nested(format, marks) {
                    names.entry(&path, index).marks |= 1 << (index * MARK_BITS + group);
                }
            }
            for &((field, unit), header) in &chosen {
                names.define(header, index, Meaning { field, unit, rank: 0 });
                *names.named(header).awaited.get_mut() = true;
            }
            let own = format.fields.iter().map(|(field, paths)| (*field, nested(format, paths)));
            let plain = PLAIN.fields.iter().map(|(field, paths)| {
                let applies = |path: &&str| !format.ignores.split(' ').any(|ignored| ignored == *path);
                (*field, paths.split_whitespace().filter(applies).map(str::to_owned).collect())
            });
            let mut rank = 0;
            for (field, paths) in own.chain(plain).filter(|(field, _)| is_free(*field)) {
                for (path, unit) in paths.iter().flat_map(|path| with_units(path, field)) {
                    rank += 1;
                    names.define(&path, index, Meaning { field, unit, rank });
                }
            }
        }
        Ok(names)
    }

    /// Whether some format reads a column of this name, or fields inside it.
    pub(super) fn knows(&self, header: &str) -> bool {
        self.names.contains_key(&folded(header))
    }

    /// Looks up a path that is [`folded`].
    #[inline]
    pub(super) fn get(&self, folded: &[u8]) -> Option<&Name> {
        let name = self.names.get(folded)?;
        if name.awaited.load(Relaxed) {
            name.awaited.store(false, Relaxed);
        }
        Some(name)
    }

    /// Once the log is read: a `--column` flag that found nothing is a mistake.
    pub(super) fn check_chosen(&self) -> Result<()> {
        match self.chosen.iter().find(|header| self.names[&folded(header)].awaited.load(Relaxed)) {
            Some(header) => {
                Err(Error::new(format!("it has no column `{header}`")).help("check the `--column` flags"))
            }
            None => Ok(()),
        }
    }

    fn define(&mut self, path: &str, format: usize, meaning: Meaning) {
        let name = self.entry(path, format);
        name.meanings[format].get_or_insert(meaning);
        name.is_read |= !meaning.field.is_presence();
        name.is_noticed |= meaning.field.is_presence();
        name.is_blocks |= meaning.field == Field::Blocks;
    }

    fn entry(&mut self, path: &str, format: usize) -> &mut Name {
        for (dot, _) in path.match_indices('.') {
            self.named(&path[..dot]).holds_fields |= 1 << format;
        }
        self.named(path)
    }

    fn named(&mut self, path: &str) -> &mut Name {
        self.names
            .entry(folded(path))
            .or_insert_with(|| Name { spelling: path.to_owned(), ..Name::default() })
    }
}

/// The index of the format that a row with these marks is in.
#[inline]
pub(super) fn format_of(marks: u128) -> usize {
    let fits = |&index: &usize| {
        let needed = (1 << FORMATS[index].marks.len()) - 1;
        (marks >> (index * MARK_BITS)) & ((1 << MARK_BITS) - 1) == needed
    };
    (0..FORMATS.len()).find(fits).unwrap_or(FORMATS.len() - 1)
}

/// A name without its letter case and punctuation.
pub(super) fn folded(name: &str) -> Vec<u8> {
    let mut bytes = name.to_ascii_lowercase().into_bytes();
    bytes.retain(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    bytes
}

fn nested(format: &Format, paths: &str) -> Vec<String> {
    let under = |path: &str| match path.strip_prefix('/') {
        Some(top_level) => vec![top_level.to_owned()],
        None => format.under.iter().map(|parent| format!("{parent}{path}")).collect(),
    };
    paths.split_whitespace().flat_map(under).collect()
}

/// The spellings of one path of the table.
fn with_units(path: &str, field: Field) -> Vec<(String, Unit)> {
    if let Some((path, stated)) = path.split_once(':') {
        let unit = UNITS.iter().filter(|(suffix, _)| *suffix == stated);
        return unit.map(|(_, unit)| (path.to_owned(), *unit)).collect();
    }
    let units = UNITS.iter().filter(|_| field.is_time() && !path.contains('.'));
    let suffixed = units.map(|(suffix, unit)| (format!("{path}_{suffix}"), *unit));
    suffixed.chain([(path.to_owned(), Unit::Unstated)]).collect()
}

/// The field that the left side of `--column FIELD=HEADER` names. The plain format's names do too.
fn column(typed: &str) -> Result<(Field, Unit)> {
    let own = COLUMNS
        .into_iter()
        .flat_map(|(name, field)| [name, name.trim_end_matches("_tokens")].map(|n| (field, n)));
    let plain = PLAIN.fields.iter();
    let plain = plain.flat_map(|(field, paths)| paths.split_whitespace().map(|path| (*field, path)));
    let wanted = folded(typed);
    let found = own.chain(plain).find_map(|(field, path)| {
        with_units(path, field)
            .into_iter()
            .find(|(path, _)| folded(path) == wanted)
            .map(|(_, unit)| (field, unit))
    });
    found.ok_or_else(|| {
        Error::new(format!("a log has no field `{typed}`"))
            .at("--column")
            .suggest(typed, COLUMNS.map(|(name, _)| name))
    })
}
