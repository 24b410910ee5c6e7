//! A straight-line fit that a few very slow requests cannot pull: Cauchy weights, with jackknife intervals.

use rayon::prelude::*;

use super::fitter::{BLOCKS, T, block};
use crate::stats::scatter;

/// The constant, then uncached, cached and output tokens.
pub(super) type Terms = [f64; 4];
/// The coefficients that are given, and not fitted.
pub(super) type Held = [Option<f64>; 4];

/// A request's terms and its latency.
pub(super) type Row = (Terms, f64);

/// The seconds that each term costs, then the median and the 95th percentile of the latency that
/// tokens do not account for.
pub(super) type Estimates = [f64; 6];

/// The estimates, and half the width of each one's 95% interval.
pub(super) fn with_margins(rows: &[Row], held: Held) -> (Estimates, Estimates) {
    let (line, scale, variances) = converge(rows, held);
    let leave_out = |left: usize| {
        let kept = rows.iter().enumerate().filter(|(index, _)| block(*index, rows.len()) != left);
        let kept: Vec<Row> = kept.map(|(_, row)| *row).collect();
        estimates(&kept, (0..6).fold(line, |line, _| reweigh(&kept, held, line, scale).0))
    };
    let replicas: Vec<Estimates> = (0..BLOCKS).into_par_iter().map(leave_out).collect();
    let margins = std::array::from_fn(|at| {
        let values: Vec<f64> = replicas.iter().map(|replica| replica[at]).collect();
        let jackknife = scatter(&values) * (BLOCKS - 1) as f64 / BLOCKS as f64;
        // Terms that always move together look steady to a jackknife, but not to the usual formula.
        T * jackknife.max(variances.get(at).map_or(0.0, |variance| variance * scale * scale)).sqrt()
    });
    (estimates(rows, line), margins)
}

pub(super) fn without_margins(rows: &[Row], held: Held) -> Estimates {
    estimates(rows, converge(rows, held).0)
}

/// The line, the typical distance from it, and its coefficients' variances for a distance of 1.
fn converge(rows: &[Row], held: Held) -> (Terms, f64, Terms) {
    let (mut line, mut variances) = reweigh(rows, held, [0.0; 4], f64::INFINITY);
    let mut scale = 0.0;
    for _ in 0..15 {
        let mut distances: Vec<f64> = rows.iter().map(|row| residual(row, line).abs()).collect();
        scale = (1.4826 * *distances.select_nth_unstable_by(rows.len() / 2, f64::total_cmp).1).max(1e-3);
        (line, variances) = reweigh(rows, held, line, scale);
    }
    (line, scale, variances)
}

fn residual((terms, latency): &Row, line: Terms) -> f64 {
    latency - terms.iter().zip(line).map(|(term, cost)| term * cost).sum::<f64>()
}

/// Least squares, with less weight on the rows that are far from `line`.
fn reweigh(rows: &[Row], held: Held, line: Terms, scale: f64) -> (Terms, Terms) {
    let given = held.map(|cost| cost.unwrap_or(0.0));
    // The normal equations, their right-hand side, and the identity that becomes their inverse.
    let mut system = [[0.0; 9]; 4];
    for row @ (terms, _) in rows {
        let weight = 1.0 / (1.0 + (residual(row, line) / (2.385 * scale)).powi(2));
        let extended = [terms[0], terms[1], terms[2], terms[3], residual(row, given)];
        for (equation, term) in system.iter_mut().zip(terms) {
            equation.iter_mut().zip(extended).for_each(|(sum, other)| *sum += weight * term * other);
        }
    }
    for (at, equation) in system.iter_mut().enumerate() {
        if held[at].is_some() {
            *equation = [0.0; 9];
        }
        // The ridge gives a term that cannot be told from the others a huge variance, not an error.
        equation[at] += 1e-12 * equation[at].max(1.0);
        equation[5 + at] = f64::from(held[at].is_none());
    }
    for at in 0..4 {
        let pivot = system[at].map(|entry| entry / system[at][at]);
        for equation in &mut system {
            let factor = equation[at];
            equation.iter_mut().zip(pivot).for_each(|(entry, pivot)| *entry -= factor * pivot);
        }
        system[at] = pivot;
    }
    (std::array::from_fn(|at| given[at] + system[at][4]), std::array::from_fn(|at| system[at][5 + at].abs()))
}

fn estimates(rows: &[Row], line: Terms) -> Estimates {
    // Decoding speed varies too, and in long answers that would pass for overhead. So only the shorter half count.
    let mut outputs: Vec<f64> = rows.iter().map(|(terms, _)| terms[3]).collect();
    let median = *outputs.select_nth_unstable_by(rows.len() / 2, f64::total_cmp).1;
    let shorter = rows.iter().filter(|(terms, _)| terms[3] <= median);
    let mut rest: Vec<f64> = shorter.map(|row| residual(row, line) + line[0]).collect();
    rest.sort_unstable_by(f64::total_cmp);
    [line[0], line[1], line[2], line[3], quantile(&rest, 0.5), quantile(&rest, 0.95)]
}

/// The mean of the sorted values around a rank. A jackknife needs it that smooth.
pub(super) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let (rank, reach) = (share * sorted.len() as f64, (share * (1.0 - share) * sorted.len() as f64).sqrt());
    let near = &sorted[(rank - reach) as usize..((rank + reach).ceil() as usize).min(sorted.len())];
    near.iter().sum::<f64>() / near.len() as f64
}
