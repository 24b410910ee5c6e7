//! A finding as data: its kind, the figures that prove it, and its one wording.

use serde::Serialize;

use crate::report::format::capitalised;
use crate::report::run::metric::Metric;
use crate::report::run::sweep::Setting;
use crate::result::{Difference, Figure};

/// Something that a run showed.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// What it is about.
    pub kind: FindingKind,
    /// Whether it is part of the answer that opens the report.
    pub answers: bool,
    /// Whole sentences. A name between backticks is code.
    pub message: String,
    /// The cells that it speaks of, as indices into the result's.
    pub cells: Vec<usize>,
    /// The figures behind it.
    pub evidence: Vec<Evidence>,
    /// The counted causes that it names: a field of `uncached_tokens`, `queue`, `retries` or `misses`.
    pub causes: Vec<&'static str>,
}

/// The kinds of finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// The figures of a run with one cell.
    Summary,
    /// The setting that ranks first.
    Best,
    /// Of several models, the one with the lowest bill.
    Cheapest,
    /// The least capacity that refuses no request.
    Capacity,
    /// Two cells clearly differ.
    Change,
    /// Two cells differ by too little to matter.
    NoDifference,
    /// The trials are too few to tell whether two cells differ.
    TooFewTrials,
    /// TTFT p95 jumps where misses pass 5% of requests.
    TailJump,
    /// One tenant fares far worse than the total shows.
    WorstTenant,
    /// One moment is far worse than the averages show.
    WorstMoment,
    /// Single runs differ widely.
    OneRun,
    /// The fleet that an overloaded cell would take.
    Overloaded,
    /// What becomes of refused requests.
    Throttled,
    /// The PTUs that the traffic takes.
    Ptus,
    /// The main reason why tokens went uncached.
    Uncached,
    /// The same cell on other fleets.
    OtherFleets,
    /// The same cell under the other answer to a question that the vendor leaves open.
    OpenQuestion,
    /// The bucket counts that the rate alone suggests.
    RuleOfThumb,
}

/// One figure, in each cell that a finding speaks of.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Evidence {
    /// Its path in a cell, such as `ttft_s.p95`.
    pub figure: String,
    /// The workload that it is of, unless it is of all.
    pub workload: Option<String>,
    /// Its values.
    pub values: Vec<Figure>,
    /// Of two cells, the second less the first, with the paired 95% interval.
    pub difference: Option<Difference>,
}

impl Finding {
    pub(super) fn new(kind: FindingKind, settings: &[&Setting], message: &str) -> Self {
        let cells = settings.iter().map(|setting| setting.index).collect();
        Self { kind, answers: false, message: capitalised(message), cells, evidence: vec![], causes: vec![] }
    }

    /// Adds each of `metrics` that all of `settings` have.
    pub(super) fn showing(mut self, metrics: &[Metric], settings: &[&Setting]) -> Self {
        for metric in metrics {
            let values: Option<Vec<Figure>> = settings.iter().map(|setting| metric.of(setting)).collect();
            let workload = settings.first().and_then(|setting| setting.workload).map(str::to_owned);
            self.evidence
                .extend(values.map(|values| Evidence { workload, ..Evidence::new(metric.path, values) }));
        }
        self
    }

    /// Adds a figure that is no [`Metric`].
    pub(super) fn and(mut self, figure: &str, values: impl IntoIterator<Item = Figure>) -> Self {
        self.evidence
            .push(Evidence { difference: None, ..Evidence::new(figure, values.into_iter().collect()) });
        self
    }

    pub(super) fn answering(self, answers: bool) -> Self {
        Self { answers, ..self }
    }
}

impl Evidence {
    fn new(figure: &str, values: Vec<Figure>) -> Self {
        let difference = if let [from, to] = &values[..] { Some(to.minus(from)) } else { None };
        Self { figure: figure.to_owned(), workload: None, values, difference }
    }
}
