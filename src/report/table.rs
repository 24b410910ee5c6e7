//! Tables of figures that are already written out.

use super::format::{self, Unit};
use crate::result::{Assumption, Basis, Figure};

/// Rows under a heading.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Table {
    /// The heading; may be empty.
    pub title: String,
    /// The columns, left to right.
    pub columns: Vec<Column>,
    /// An entry for each column.
    pub rows: Vec<Vec<Entry>>,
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
pub struct Entry {
    /// What every format shows.
    pub text: String,
    /// Small print that the page adds, such as the interval.
    pub detail: String,
}

impl Entry {
    /// A figure with its interval as the small print.
    pub fn figure(figure: Figure, unit: Unit) -> Self {
        Self { text: unit.format(figure.value), detail: unit.interval(figure) }
    }
}

impl<T: Into<String>> From<T> for Entry {
    fn from(text: T) -> Self {
        Self { text: text.into(), detail: String::new() }
    }
}

impl Table {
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
            let range = assumption
                .range
                .as_ref()
                .map(|[low, high]| format!("{} to {}", format::value(low), format::value(high)));
            vec![
                assumption.name.as_str().into(),
                assumption.of.as_str().into(),
                Entry { text: format::value(&assumption.value), detail: range.unwrap_or_default() },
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
                   Assumed: nobody outside the provider knows. Small print is the plausible range."
                .into(),
            page_only: true,
        }
    }
}
