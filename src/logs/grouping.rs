//! Numbers each combination of labels as the rows go by, and gives up on columns with too many values.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::groups::{GroupColumn, Groups};
use super::labels::{self, LabelKind, printable};
use super::names::folded;
use crate::{Error, Result};

const MAX_COLUMNS: usize = 64;
const MAX_CHOSEN_VALUES: usize = 60_000;
const MAX_KNOWN_VALUES: usize = 1000;
const MAX_OTHER_VALUES: usize = 100;
/// Each time that there are this many more combinations, the column with the most values is dropped.
const GROUPS_PER_DROP: usize = 50_000;
/// A column of an unknown kind needs this many rows for each of its values.
const ROWS_PER_VALUE: u64 = 5;
const REMEMBERED_ROWS: usize = 10_000;
/// The column of the tags that have no family.
const PLAIN_TAGS: &str = "tag";

struct Column {
    name: String,
    kind: LabelKind,
    /// Each value's number, from 1.
    numbers: FxHashMap<String, u16>,
}

/// A column's index, and the number of its value.
type Combination = Vec<(u16, u16)>;

#[derive(Default)]
pub(super) struct Grouping {
    chosen: Vec<String>,
    columns: Vec<Column>,
    /// The names of columns that are no use as labels, so that the parsers can pass over them.
    pub(super) dropped: FxHashSet<String>,
    groups: FxHashMap<Combination, u32>,
    /// The groups of recent rows, by all their labels.
    remembered: FxHashMap<String, u32>,
    /// How many rows each group has.
    rows: Vec<u64>,
}

impl Grouping {
    pub(super) fn new(chosen: &[String]) -> Self {
        let groups = FxHashMap::from_iter([(Vec::new(), 0)]);
        Self { chosen: chosen.to_vec(), groups, rows: vec![0], ..Self::default() }
    }

    /// The group of a row with these labels, until [`finish`](Self::finish) renumbers it.
    #[inline]
    pub(super) fn group(&mut self, labels: &str) -> Result<u32> {
        if labels.is_empty() {
            return Ok(0);
        }
        let group = match self.remembered.get(labels) {
            Some(group) => *group,
            None => self.look_up(labels)?,
        };
        self.rows[group as usize] += 1;
        Ok(group)
    }

    fn look_up(&mut self, labels: &str) -> Result<u32> {
        let mut combination = Combination::new();
        for (kind, name, value) in labels::each(labels) {
            if kind != LabelKind::Tags {
                combination.extend(self.number(kind, name, value)?);
                continue;
            }
            let tags_are_chosen = self.is_chosen(name) || self.is_chosen(PLAIN_TAGS);
            let mut plain = Vec::new();
            for (family, tag) in labels::tags(value) {
                match family {
                    None => plain.push(tag),
                    Some(family) if self.dropped.contains(family) => {}
                    Some(family) if self.is_chosen(family) => {
                        combination.extend(self.number(LabelKind::Chosen, family, tag)?);
                    }
                    Some(family) => match labels::kind_of(family, false) {
                        Some(LabelKind::Other) => {
                            combination.extend(self.number(LabelKind::Other, family, tag)?)
                        }
                        Some(_) => combination.extend(self.number(LabelKind::Known, family, tag)?),
                        None => {}
                    },
                }
            }
            plain.sort_unstable();
            if tags_are_chosen {
                let whole = |(family, tag): (Option<&str>, &str)| {
                    family.map_or(tag.to_owned(), |family| format!("{family}:{tag}"))
                };
                let all: Vec<_> = labels::tags(value).map(whole).collect();
                combination.extend(self.number(LabelKind::Chosen, PLAIN_TAGS, &all.join(", "))?);
            } else {
                plain.retain(|tag| labels::is_label(tag, LabelKind::Known));
                combination.extend(self.number(LabelKind::Known, PLAIN_TAGS, &plain.join(", "))?);
            }
        }
        combination.sort_by_key(|(column, _)| *column);
        combination.dedup_by_key(|(column, _)| *column);
        let next = self.groups.len();
        let group = *self.groups.entry(combination).or_insert(next as u32);
        if self.groups.len() > next {
            self.rows.push(0);
            if next.is_multiple_of(GROUPS_PER_DROP) {
                self.drop_widest();
            }
        }
        if self.remembered.len() == REMEMBERED_ROWS {
            self.remembered.clear();
        }
        self.remembered.insert(labels.to_owned(), group);
        Ok(group)
    }

    fn is_chosen(&self, name: &str) -> bool {
        self.chosen.iter().any(|chosen| folded(chosen) == folded(name))
    }

    fn number(&mut self, kind: LabelKind, name: &str, value: &str) -> Result<Option<(u16, u16)>> {
        if value.is_empty() || (kind != LabelKind::Chosen && self.dropped.contains(name)) {
            return Ok(None);
        }
        let is_chosen = kind == LabelKind::Chosen;
        let is_same = |column: &Column| column.name == name && column.kind == kind;
        let index = self.columns.iter().position(is_same).unwrap_or(self.columns.len());
        if index == self.columns.len() {
            if index >= MAX_COLUMNS && !is_chosen {
                return Ok(None);
            }
            self.columns.push(Column { name: name.to_owned(), kind, numbers: FxHashMap::default() });
        }
        let numbers = &mut self.columns[index].numbers;
        if let Some(number) = numbers.get(value) {
            return Ok(Some((index as u16, *number)));
        }
        if is_chosen && numbers.len() == MAX_CHOSEN_VALUES {
            return Err(Error::new(format!(
                "`{name}` is over the limit of {MAX_CHOSEN_VALUES} values to group by"
            ))
            .help("give `--by` a column with fewer"));
        }
        let limit = if kind == LabelKind::Other { MAX_OTHER_VALUES } else { MAX_KNOWN_VALUES };
        if !is_chosen && (numbers.len() >= limit || !labels::is_label(value, kind)) {
            self.dropped.insert(name.to_owned());
            return Ok(None);
        }
        let number = numbers.len() as u16 + 1;
        numbers.insert(value.to_owned(), number);
        Ok(Some((index as u16, number)))
    }

    fn drop_widest(&mut self) {
        let is_open =
            |column: &&Column| column.kind != LabelKind::Chosen && !self.dropped.contains(&column.name);
        let widest = self.columns.iter().filter(is_open).max_by_key(|column| column.numbers.len());
        self.dropped.extend(widest.map(|column| column.name.clone()));
    }

    /// The columns worth keeping, and the final number of each group.
    pub(super) fn finish(self) -> Result<(Groups, Vec<u32>)> {
        let mut combinations: Vec<_> = self.groups.iter().collect();
        combinations.sort_by_key(|(_, group)| **group);
        let mut rows_by_column = vec![0; self.columns.len()];
        for ((combination, _), rows) in combinations.iter().zip(&self.rows) {
            combination.iter().for_each(|(column, _)| rows_by_column[usize::from(*column)] += rows);
        }
        let mut kept: Vec<usize> = (0..self.columns.len()).collect();
        kept.retain(|&index| self.is_useful(&self.columns[index], rows_by_column[index]));
        kept.sort_by_key(|&index| self.columns[index].kind);
        self.check_chosen(&kept)?;

        let mut columns: Vec<_> = kept.iter().map(|&index| self.columns[index].shown()).collect();
        let mut merged = BTreeMap::new();
        let renumber = |(combination, _): (&Combination, _)| {
            let value = |&index: &usize| {
                combination
                    .iter()
                    .find(|(column, _)| usize::from(*column) == index)
                    .map_or(0, |(_, value)| *value)
            };
            let next = merged.len() as u32;
            *merged.entry(kept.iter().map(value).collect::<Vec<_>>()).or_insert_with_key(|values| {
                columns.iter_mut().zip(values).for_each(|(column, value)| column.by_group.push(*value));
                next
            })
        };
        let numbers = combinations.into_iter().map(renumber).collect();
        Ok((Groups { columns }, numbers))
    }

    fn is_useful(&self, column: &Column, rows: u64) -> bool {
        let values = column.numbers.len() as u64;
        match column.kind {
            LabelKind::Chosen => true,
            _ if self.dropped.contains(&column.name) || self.is_chosen(&column.name) => false,
            LabelKind::Other => values > 1 && rows >= ROWS_PER_VALUE * values,
            _ => true,
        }
    }

    fn check_chosen(&self, kept: &[usize]) -> Result<()> {
        let names = || kept.iter().map(|&index| &self.columns[index].name);
        let is_found = |chosen: &&String| {
            let means_tags = labels::kind_of(chosen, false) == Some(LabelKind::Tags);
            names().any(|name| folded(name) == folded(chosen) || (means_tags && name == PLAIN_TAGS))
        };
        let Some(missing) = self.chosen.iter().find(|chosen| !is_found(chosen)) else { return Ok(()) };
        let choices = names()
            .map(String::as_str)
            .chain(["model", "key", "conversation"])
            .filter(|name| name != missing);
        Err(Error::new(format!("no request has a value for `{missing}` to group by"))
            .suggest(missing, choices))
    }
}

impl Column {
    fn shown(&self) -> GroupColumn {
        let mut values = vec![String::new(); self.numbers.len()];
        let is_numbered = self.kind == LabelKind::Other;
        for (value, number) in &self.numbers {
            values[usize::from(*number) - 1] =
                if is_numbered { format!("#{number}") } else { printable(value, 80) };
        }
        GroupColumn {
            name: printable(&self.name, 80),
            values,
            is_chosen: self.kind == LabelKind::Chosen,
            is_numbered,
            by_group: Vec::new(),
        }
    }
}
