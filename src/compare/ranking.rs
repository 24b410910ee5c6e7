//! Which of several cells on common traffic is best, and by how much two of them differ.

use super::targets::Targets;
use crate::result::{Cell, Figure};
use crate::units::Time;

/// Costs that differ by less than this share count as equal.
pub const SAME_COST: f64 = 0.005;
/// Between equal costs, a tail has to be longer by this share to count against a setting.
const SAME_TAIL: f64 = 0.1;
/// With no stated target, no saving makes up for a tail that is this much longer than the shortest.
const BAD_TAIL: f64 = 0.25;

/// What a paired difference shows, given the smallest difference that would matter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contrast {
    /// The first figure is lower, by enough to matter.
    Lower,
    /// It is higher, by enough to matter.
    Higher,
    /// Any difference is too small to matter.
    Negligible,
    /// The trials are too few to tell.
    Unclear,
}

impl Contrast {
    /// Compares the same figure of two cells. Less than `tolerance`, as a share of `other`, is negligible.
    pub fn between(figure: &Figure, other: &Figure, tolerance: f64) -> Self {
        let (gap, matters) = (figure.minus(other), tolerance * other.value.abs());
        // A single trial has no interval, so its estimate has to do.
        let (low, high) = if figure.low.is_some() { gap.bounds() } else { (gap.value, gap.value) };
        if gap.value > matters && low > 0.0 {
            Self::Higher
        } else if gap.value < -matters && high < 0.0 {
            Self::Lower
        } else if gap.value.abs() <= matters && low.abs().max(high.abs()) <= 2.0 * matters {
            Self::Negligible
        } else {
            Self::Unclear
        }
    }
}

/// What is minimised.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cost {
    /// The whole bill, over the requests served.
    Bill,
    /// The load on provisioned capacity that has no size yet.
    PtuLoad,
}

impl Cost {
    pub(crate) fn of(self, cell: &Cell) -> &Figure {
        cell.ptu_needed
            .as_ref()
            .filter(|_| self == Self::PtuLoad)
            .unwrap_or(&cell.figures.usd_per_1k_requests)
    }
}

/// Ranks cells that are given in order of preference: the order decides between equals.
#[derive(Clone, Copy)]
pub(crate) struct Ranker<'a> {
    pub targets: &'a Targets,
    pub cost: Cost,
    /// The share by which costs may differ and still be equal.
    pub tolerance: f64,
}

impl Ranker<'_> {
    /// The places of `cells`, from best to worst.
    pub(crate) fn order(&self, cells: &[&Cell]) -> Vec<usize> {
        let mut left: Vec<usize> = (0..cells.len()).collect();
        let mut order = Vec::new();
        while let Some(best) = self.best(cells, left.clone()) {
            left.retain(|&place| place != best);
            order.push(best);
        }
        order
    }

    /// Keeps those that meet the targets or come nearest, then the cheapest, then the fastest.
    fn best(&self, cells: &[&Cell], mut places: Vec<usize>) -> Option<usize> {
        let shortfall = |place: usize| self.targets.shortfall(cells[place]).estimate;
        let least = places.iter().map(|&place| shortfall(place)).fold(f64::MAX, f64::min);
        let near = if least > 0.0 { least + 2.0 * SAME_COST * (1.0 + least) } else { 0.0 };
        places.retain(|&place| shortfall(place) <= near);

        let cost = |place: usize| self.cost.of(cells[place]);
        let cheapest = cost(*places.iter().min_by(|&&a, &&b| cost(a).value.total_cmp(&cost(b).value))?);
        places.retain(|&place| {
            let is_dearer = Contrast::between(cost(place), cheapest, self.tolerance) == Contrast::Higher;
            !is_dearer && cost(place).value <= cheapest.value * (1.0 + 1.5 * self.tolerance)
        });

        let tail = |place: usize| self.targets.tail().of(cells[place]);
        let fastest = tail(*places.iter().min_by(|&&a, &&b| tail(a).value.total_cmp(&tail(b).value))?);
        places.retain(|&place| Contrast::between(&tail(place), &fastest, SAME_TAIL) != Contrast::Higher);
        places.first().copied()
    }
}

/// The places of `cells` from best to worst, where the user has stated no target: the cheapest of
/// those that serve the traffic with a tail near the shortest. Between equals the earlier one wins.
pub fn rank(cells: &[Cell]) -> Vec<usize> {
    let serving = Targets { throttled: Some(1.0), ..Targets::default() };
    let tails = cells.iter().filter(|cell| serving.shortfall(cell).estimate <= 0.0);
    let shortest = tails.map(|cell| cell.figures.ttft_s.p95.figure.value).reduce(f64::min);
    let targets = Targets { p95: shortest.map(|tail| Time::from_secs(tail * (1.0 + BAD_TAIL))), ..serving };
    Ranker { targets: &targets, cost: Cost::Bill, tolerance: SAME_COST }.order(&Vec::from_iter(cells))
}
