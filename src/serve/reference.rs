//! What the figures on show are compared with: a pinned result, or a lesson's before its move.

use serde::Serialize;

use super::jobs::Refinement;
use super::reading::{METRICS, Metric, Reading};
use super::view::View;
use crate::report::format::Unit;
use crate::result::Cell;

/// A view with its figures.
#[derive(Clone, Copy)]
pub(super) struct Simulated<'a> {
    pub view: &'a View,
    pub figures: &'a Refinement,
}

impl<'a> Simulated<'a> {
    pub(super) fn cell(self, point: usize, line: Option<usize>) -> Option<&'a Cell> {
        self.figures.cell(self.view.cell(point, line))
    }

    pub(super) fn current(self) -> &'a Cell {
        self.cell(self.view.current, None).expect("every round runs the chosen cell")
    }

    pub(super) fn workload(self) -> Option<&'a str> {
        self.view.panel.workload.as_deref()
    }

    /// The workload of `shown`, if this has one of that name too, so that like is compared with like.
    pub(super) fn workload_beside(self, shown: Self) -> Option<&'a str> {
        shown.workload().filter(|name| self.current().workloads.iter().any(|own| own.name == *name))
    }

    /// Its point for each column of `shown`, where they have one in common.
    pub(super) fn points_under(self, shown: Self) -> Vec<Option<usize>> {
        let is_alike = self.view.across.id == shown.view.across.id;
        let place = |id: &String| self.view.points.iter().position(|point| is_alike && point.id == *id);
        shown.view.points.iter().map(|point| place(&point.id)).collect()
    }

    /// How its controls stand, where that differs from `shown`.
    pub(super) fn settings_unlike(self, shown: Self) -> String {
        let (own, other) = (&self.view.panel, &shown.view.panel);
        let name = &own.changes.experiment.name;
        let mut words: Vec<String> =
            Vec::from_iter((*name != other.changes.experiment.name).then(|| name.clone()));
        words.extend(own.settings_unlike(other));
        words.join(" · ")
    }
}

#[derive(Serialize)]
pub(super) struct Reference {
    name: &'static str,
    settings: String,
    reading: Reading,
    /// The column of the chart on show in which it stands, if any.
    column: Option<usize>,
    /// Its own line, for each of those columns.
    readings: Vec<Option<Reading>>,
    differences: Vec<Change>,
}

/// How one figure has changed since the pin.
#[derive(Serialize)]
pub(super) struct Change {
    pub label: &'static str,
    pub was: String,
    pub change: String,
}

impl Reference {
    pub(super) fn before(cell: &Cell, column: usize) -> Self {
        let (reading, column) = (Reading::of(cell, None), Some(column));
        Self {
            name: "before",
            settings: String::new(),
            reading,
            column,
            readings: vec![],
            differences: vec![],
        }
    }

    pub(super) fn pinned(pin: Simulated, shown: Simulated) -> Self {
        let (points, workload) = (pin.points_under(shown), pin.workload_beside(shown));
        let settings = pin.settings_unlike(shown);
        Self {
            name: "pinned",
            reading: Reading::of(pin.current(), workload),
            column: points.iter().position(|&point| point == Some(pin.view.current)),
            readings: points
                .iter()
                .map(|&point| Some(Reading::of(pin.cell(point?, None)?, workload)))
                .collect(),
            differences: changes(pin, shown),
            settings,
        }
    }
}

pub(super) fn changes(pin: Simulated, shown: Simulated) -> Vec<Change> {
    let workload = pin.workload_beside(shown);
    let mut was = Reading::of(pin.current(), workload).words;
    let change = |metric: &Metric| {
        let figures = metric.of(shown.current(), shown.workload()).zip(metric.of(pin.current(), workload));
        let Some((now, before)) = figures else { return "cannot be compared".into() };
        let signed = |value: f64| {
            let size = match metric.unit {
                Unit::Share => format!("{:.1}", value.abs() * 100.0),
                unit => unit.format(value.abs()),
            };
            if is_zero(&size) { size } else { format!("{}{size}", if value < 0.0 { "−" } else { "+" }) }
        };
        let gap = now.minus(before);
        let size = signed(gap.value) + if metric.unit == Unit::Share { " points" } else { "" };
        match gap.low.zip(gap.high).map(|(low, high)| (signed(low), signed(high))) {
            _ if gap.value == 0.0 => "the same".into(),
            _ if is_zero(&size) && gap.is_clear() => "almost the same".into(),
            _ if is_zero(&size) => "no clear change".into(),
            _ if !gap.is_clear() => format!("{size}, which may be chance"),
            Some((low, high)) if low != high => format!("{size} ({low} to {high})"),
            _ => size,
        }
    };
    let row = |metric: &Metric| Change {
        label: metric.label,
        was: was.remove(metric.name).unwrap_or_default(),
        change: change(metric),
    };
    METRICS.iter().map(row).collect()
}

/// Whether a number has been rounded to nothing, as in `0.000 s`.
fn is_zero(text: &str) -> bool {
    !text.contains(|c| ('1'..='9').contains(&c))
}
