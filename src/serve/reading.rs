//! A cell's figures as the page shows them: to draw, and in the words of the reports.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::report::format::Unit;
use crate::result::{Cell, Figure, Figures, Percentile};

#[derive(Serialize)]
pub(super) struct Reading {
    /// Texts by name, for the page and for a lesson's `{before.NAME}` and `{after.NAME}`.
    pub words: BTreeMap<String, String>,
    /// Each is missing where it would mean nothing.
    hit: Option<Figure>,
    p50: Option<Percentile>,
    p95: Option<Percentile>,
    overloaded: bool,
    throttled: bool,
}

/// A figure that the page shows with its interval, and that a pin compares.
pub(super) struct Metric {
    pub name: &'static str,
    pub label: &'static str,
    pub unit: Unit,
    get: fn(&Figures) -> &Figure,
}

pub(super) const HIT: Metric =
    Metric { name: "hit", label: "Hit ratio", unit: Unit::Share, get: |figures| &figures.hit_ratio };
pub(super) const P95: Metric =
    Metric { name: "p95", label: "TTFT p95", unit: Unit::Seconds, get: |figures| &figures.ttft_s.p95.figure };
const P50: Metric =
    Metric { name: "p50", label: "Median", unit: Unit::Seconds, get: |figures| &figures.ttft_s.p50.figure };
const OVERFLOW: Metric =
    Metric { name: "overflow", label: "Overflow", unit: Unit::Share, get: |figures| &figures.overflow_share };
pub(super) const COST: Metric = Metric {
    name: "cost",
    label: "Cost per 1,000",
    unit: Unit::Usd,
    get: |figures| &figures.usd_per_1k_requests,
};
pub(super) const METRICS: [Metric; 5] = [HIT, P95, P50, OVERFLOW, COST];

impl Metric {
    /// None without requests, and for a latency on an overloaded fleet.
    pub(super) fn of<'a>(&self, cell: &'a Cell, workload: Option<&str>) -> Option<&'a Figure> {
        let figures = figures_of(cell, workload);
        (why_missing(cell, figures, self.unit).is_none()).then(|| (self.get)(figures))
    }
}

fn figures_of<'a>(cell: &'a Cell, workload: Option<&str>) -> &'a Figures {
    let own = cell.workloads.iter().find(|own| Some(own.name.as_str()) == workload);
    own.map_or(&cell.figures, |own| &own.figures)
}

fn why_missing(cell: &Cell, figures: &Figures, unit: Unit) -> Option<&'static str> {
    match unit {
        _ if figures.requests == 0 => Some("no requests"),
        Unit::Seconds if cell.saturated => Some("overloaded"),
        _ => None,
    }
}

impl Reading {
    /// The figures of one workload, or of all.
    pub(super) fn of(cell: &Cell, workload: Option<&str>) -> Self {
        let figures = figures_of(cell, workload);
        let (ttft, mut words) = (&figures.ttft_s, BTreeMap::new());
        let mut add = |name: &str, unit: Unit, text: String| {
            words.insert(name.to_owned(), why_missing(cell, figures, unit).map_or(text, str::to_owned));
        };
        for Metric { name, unit, get, .. } in METRICS {
            add(name, unit, unit.format(get(figures).value));
            add(&format!("{name}_interval"), unit, unit.interval(*get(figures)));
        }
        let follow_ups = cell.reuse.follow_ups.iter().flat_map(|turns| {
            [("follow_up_hit", turns.hit_ratio), ("kept", turns.kept), ("lost", turns.lost)]
        });
        let shares = [
            ("ceiling", figures.hit_ceiling.value),
            ("misses", 1.0 - figures.request_hit_ratio.value),
            ("throttled", figures.throttled_share.value),
        ];
        for (name, share) in shares.into_iter().chain(follow_ups) {
            add(name, Unit::Share, Unit::Share.format(share));
        }
        add("wait", Unit::Seconds, Unit::Seconds.format(figures.wait_s.p95.figure.value));
        add("single_runs", Unit::Seconds, Unit::Seconds.range(ttft.p95.trial_low, ttft.p95.trial_high));
        add("fleet", Unit::Number, cell.setup.fleet.clone());

        let is_timed = P95.of(cell, workload).is_some();
        Self {
            words,
            hit: HIT.of(cell, workload).copied(),
            p50: is_timed.then_some(ttft.p50),
            p95: is_timed.then_some(ttft.p95),
            overloaded: cell.saturated,
            throttled: figures.throttled_share.value > 0.0,
        }
    }
}
