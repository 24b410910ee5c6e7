//! What to know before relying on a cell's figures.

use serde::{Deserialize, Serialize};

use super::Cell;

/// One reason for care, in the words that every command and page uses.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caveat {
    /// What it is about.
    pub kind: CaveatKind,
    /// Whole sentences. A name between backticks is code.
    pub message: String,
}

/// The kinds of caveat, most serious first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CaveatKind {
    /// No request was recorded.
    NothingServed,
    /// Queues keep growing.
    Overloaded,
    /// The figures had not settled.
    Drifting,
    /// The vendor does not say how something works, and the answer changes the figures.
    OpenQuestion,
    /// The fleet's slots are a hypothesis.
    BusyFleet,
    /// The bill rests on an assumed price.
    AssumedPrice,
    /// A retention gets all of a lifetime that is only a ceiling.
    BestCaseRetention,
    /// The figures rest on the overflow rule, which no public log tests.
    UntestedOverflow,
    /// There are no intervals.
    OneTrial,
    /// The tail's interval is wide, or has no upper end.
    RoughTail,
}

/// Overflow below this share of requests decides no figure.
const LITTLE_OVERFLOW: f64 = 0.05;

impl Caveat {
    /// The caveats that a cell's own figures and setup call for.
    pub(crate) fn of(cell: &Cell, ptu_price_is_assumed: bool) -> Vec<Self> {
        let (figures, setup) = (&cell.figures, &cell.setup);
        if figures.requests == 0 {
            let message = "No request was served while figures were recorded: raise `rpm` or `duration`.";
            return vec![Self { kind: CaveatKind::NothingServed, message: message.to_owned() }];
        }
        let mut caveats = Vec::new();
        let mut add = |applies: bool, kind, message: &str| {
            caveats.extend(applies.then(|| Self { kind, message: message.to_owned() }));
        };
        add(
            cell.saturated,
            CaveatKind::Overloaded,
            "The fleet is overloaded: its queues keep growing, so latency would only measure the length of the run.",
        );
        add(
            cell.drifting,
            CaveatKind::Drifting,
            match setup.warmup_s > 0.0 {
                true => {
                    "The two halves of the run differ, so these are not steady-state figures. For those, leave out `warmup`."
                }
                false => {
                    "The two halves of the run differ, so these are not steady-state figures. A longer `duration` comes nearer."
                }
            },
        );
        let slots =
            if setup.slots == 1 { "1 request".to_owned() } else { format!("{} requests", setup.slots) };
        add(
            setup.tight,
            CaveatKind::BusyFleet,
            &format!(
                "The `{}` fleet is a hypothesis, not a measurement: that other customers leave room for only \
                 {slots} at a time on each machine.",
                setup.fleet
            ),
        );
        add(
            ptu_price_is_assumed,
            CaveatKind::AssumedPrice,
            "The price of a PTU is assumed, and it decides this bill: set yours with `ptu.usd_per_hour` or \
             `ptu.usd_per_month`.",
        );
        add(
            setup.retention_is_best_case,
            CaveatKind::BestCaseRetention,
            "Extended retention is taken at its best: every entry gets the full lifetime, which the provider \
             states only as a ceiling.",
        );
        add(
            figures.overflow_share.value > LITTLE_OVERFLOW,
            CaveatKind::UntestedOverflow,
            &format!(
                "No public log tests the overflow above {} RPM; it follows the vendors' documentation.",
                setup.overflow_rpm.unwrap_or_default()
            ),
        );
        add(
            cell.trials == 1,
            CaveatKind::OneTrial,
            "One trial gives no intervals, so a difference may be chance: raise `trials`.",
        );
        let (low, high) = figures.ttft_s.p99.figure.bounds();
        add(
            !cell.saturated && high > 3.0 * low,
            CaveatKind::RoughTail,
            "TTFT p99 is only roughly known, because it rests on events that few trials meet: raise `trials`.",
        );
        caveats
    }

    /// Each caveat of some cells once, most serious first, with the indices of the cells that have it.
    pub fn gather<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<(&'a Self, Vec<usize>)> {
        let mut gathered: Vec<(&Self, Vec<usize>)> = Vec::new();
        for (index, cell) in cells.into_iter().enumerate() {
            for caveat in &cell.caveats {
                match gathered.iter_mut().find(|(known, _)| *known == caveat) {
                    Some((_, cells)) => cells.push(index),
                    None => gathered.push((caveat, vec![index])),
                }
            }
        }
        gathered.sort_by_key(|(caveat, _)| caveat.kind);
        gathered
    }
}
