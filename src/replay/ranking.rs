//! The simulated settings against the log, and against each other.

use super::{Comparison, Gap, ModelReplay, Percentiles, Sharing};
use crate::result::{Cell, Latency};

/// No saving makes up for a tail that is this much longer than it need be.
const BAD_TAIL: f64 = 0.25;
/// Smaller differences than these are not worth a change.
const SAME_COST: f64 = 0.01;
const SAME_TAIL: f64 = 0.1;

/// `cells` are in order of how little they change, and will stand from `offset` in the result.
pub(super) fn compare(
    model: &ModelReplay,
    cells: &[Cell],
    copies: u32,
    sharing: Sharing,
    offset: usize,
) -> Comparison {
    let baseline = usize::from(copies > 1);
    let mut left: Vec<usize> = (baseline..cells.len()).collect();
    let mut ranking = Vec::new();
    while let Some(best) = best(cells, left.clone()) {
        left.retain(|cell| *cell != best);
        ranking.push(offset + best);
    }
    Comparison {
        as_logged: offset,
        gap: gap(model, &cells[0]),
        sharing,
        copies,
        baseline: offset + baseline,
        ranking,
    }
}

fn best(cells: &[Cell], mut candidates: Vec<usize>) -> Option<usize> {
    if candidates.iter().any(|&cell| !cells[cell].saturated) {
        candidates.retain(|&cell| !cells[cell].saturated);
    }
    let mut keep_lowest = |figure: fn(&Cell) -> f64, tolerance: f64| {
        let lowest = candidates.iter().map(|&cell| figure(&cells[cell])).fold(f64::INFINITY, f64::min);
        candidates.retain(|&cell| figure(&cells[cell]) <= lowest * (1.0 + tolerance));
    };
    let tail = |cell: &Cell| cell.figures.ttft_s.p95.figure.value;
    keep_lowest(|cell| 1.0 + cell.figures.failed_share.value, SAME_COST);
    keep_lowest(tail, BAD_TAIL);
    keep_lowest(|cell| cell.figures.usd_per_1k_requests.value, SAME_COST);
    keep_lowest(tail, SAME_TAIL);
    candidates.first().copied()
}

fn gap(model: &ModelReplay, cell: &Cell) -> Gap {
    let (observed, simulated) = (&model.observed, &cell.figures);
    let latency = |observed: Option<Percentiles>, simulated: Latency| {
        let observed = observed.filter(|_| !cell.saturated);
        observed.map(|at| (simulated.p50.figure.value - at.p50, simulated.p95.figure.value - at.p95)).unzip()
    };
    let (ttft_p50_s, ttft_p95_s) = latency(observed.ttft_s, simulated.ttft_s);
    let (total_p50_s, total_p95_s) = latency(observed.total_s, simulated.total_s);
    // A log's bill is known only at token prices, and only for the writes that it counts.
    let cost = model.cost.as_ref().filter(|cost| cell.setup.ptu.is_none() && !cost.lacks_writes);
    let usd = cost.and_then(|cost| cost.usd_per_1k_requests);
    Gap {
        hit_ratio: observed.hit_ratio.map(|ratio| simulated.hit_ratio.value - ratio),
        ttft_p50_s,
        ttft_p95_s,
        total_p50_s,
        total_p95_s,
        usd_per_1k_requests: usd.map(|usd| simulated.usd_per_1k_requests.value - usd),
    }
}
