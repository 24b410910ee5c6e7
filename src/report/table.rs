//! Tables of figures that are already written out.

use super::format::Unit;
use super::words;
use crate::result::{Assumption, Basis, Figure};

/// Follows a figure whose interval has no upper end.
const OPEN_END: &str = " (+)";

/// Rows under a heading.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Table {
    /// The heading; may be empty.
    pub title: String,
    /// The columns, left to right.
    pub columns: Vec<Column>,
    /// An entry for each column.
    pub rows: Vec<Vec<TableEntry>>,
    /// A line below the table; may be empty.
    pub note: String,
    /// Detail that the page shows, and the terminal and Markdown leave out.
    pub page_only: bool,
}

/// A column's heading and alignment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    /// The heading.
    pub title: String,
    /// Figures are set flush right and never wrapped.
    pub figures: bool,
}

impl Column {
    /// A column of words.
    pub fn text(title: impl Into<String>) -> Self {
        Self { title: title.into(), figures: false }
    }

    /// A column of figures.
    pub fn figures(title: impl Into<String>) -> Self {
        Self { title: title.into(), figures: true }
    }
}

/// One place in a table.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TableEntry {
    /// What every format shows.
    pub text: String,
    /// Small print that the page adds, such as the interval.
    pub detail: String,
}

impl TableEntry {
    /// A figure with its interval as the small print. A `+` marks an interval with no upper end.
    pub fn figure(figure: Figure, unit: Unit) -> Self {
        let (text, interval) = (unit.format(figure.value), unit.interval(figure));
        let detail = if interval == text { String::new() } else { interval };
        let is_open = figure.low.is_some() && figure.high.is_none();
        Self { text: if is_open { text + OPEN_END } else { text }, detail }
    }
}

impl Unit {
    /// A figure's interval, such as `2.40–2.62 s` or `2.40 s or more`; empty with one trial.
    pub fn interval(self, figure: Figure) -> String {
        match (figure.low, figure.high) {
            (Some(low), Some(high)) => self.range(low, high),
            (Some(low), None) => format!("{} or more", self.format(low)),
            (None, _) => String::new(),
        }
    }
}

impl<T: Into<String>> From<T> for TableEntry {
    fn from(text: T) -> Self {
        Self { text: text.into(), detail: String::new() }
    }
}

impl Table {
    /// The note, and what the mark of an open interval means where the table has one.
    pub(super) fn full_note(&self) -> String {
        let has_open_end = self.rows.iter().flatten().any(|entry| entry.text.ends_with(OPEN_END));
        let mark = "(+) The trials are too few to put an upper end on this figure.";
        format!("{} {}", self.note, if has_open_end { mark } else { "" }).trim().to_owned()
    }

    /// Each value with its basis, source and date; the least certain come first.
    pub fn of_assumptions(assumptions: &[Assumption]) -> Self {
        let basis = |assumption: &Assumption| match assumption.basis {
            Basis::Assumed => (0, "assumed"),
            Basis::Measured => (1, "measured"),
            Basis::Documented => (2, "documented"),
            Basis::Set => (3, "set by you"),
        };
        let mut sorted: Vec<&Assumption> = assumptions.iter().collect();
        sorted.sort_by_key(|assumption| basis(assumption));
        let rows = sorted.into_iter().map(|assumption| {
            let value = |value| words::assumption_value(&assumption.name, value);
            let range =
                assumption.range.as_ref().map(|[low, high]| format!("{} to {}", value(low), value(high)));
            vec![
                TableEntry { text: words::assumption(&assumption.name), detail: assumption.name.clone() },
                assumption.of.as_str().into(),
                TableEntry { text: value(&assumption.value), detail: range.unwrap_or_default() },
                basis(assumption).1.into(),
                assumption.source.as_str().into(),
                assumption.date.as_deref().unwrap_or_default().into(),
            ]
        });
        Self {
            title: "Assumptions".into(),
            columns: ["name", "of", "value", "basis", "source", "date"].map(Column::text).into(),
            rows: rows.collect(),
            note: "Documented: the vendor states it. Measured: from public data or a log. \
                   Assumed: nobody outside the provider knows. Small print is the field's name and its plausible range."
                .into(),
            page_only: true,
        }
    }
}
