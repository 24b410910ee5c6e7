//! Slow spells: runs of requests that take far longer than their tokens explain.

use super::regression::quantile;
use super::{SlowSpell, enough};

/// One calm request in ten is slow, and seven in ten in an episode. These are the log-odds that a
/// slow request, and one that is not, add to its being in one.
const SLOW: f64 = 1.946;
const NOT_SLOW: f64 = -1.099;
const WINDOW: usize = 20;

impl SlowSpell {
    /// Whether an arrival falls in one of some spells that are in order.
    pub(super) fn any_holds(spells: &[Self], arrival_s: f64) -> bool {
        let next = spells.get(spells.partition_point(|spell| spell.end_s < arrival_s));
        next.is_some_and(|spell| spell.start_s <= arrival_s)
    }
}

/// The spells of at least `shortest_s`, from each request's arrival and unexplained latency.
pub(super) fn find(points: &[(f64, f64)], shortest_s: f64) -> Vec<SlowSpell> {
    // Until the spells are known, the calmest third of the log stands for calm times.
    let mut windows: Vec<Vec<f64>> = points.chunks_exact(WINDOW).map(sorted).collect();
    windows.sort_by(|a, b| a[WINDOW / 2].total_cmp(&b[WINDOW / 2]));
    let mut calmest = windows[..windows.len().div_ceil(3)].concat();
    calmest.sort_unstable_by(f64::total_cmp);
    let first = scan(points, &calmest, shortest_s);
    scan(points, &sorted(points.iter().filter(|point| !SlowSpell::any_holds(&first, point.0))), shortest_s)
}

fn sorted<'a>(points: impl IntoIterator<Item = &'a (f64, f64)>) -> Vec<f64> {
    let mut excesses: Vec<f64> = points.into_iter().map(|point| point.1).collect();
    excesses.sort_unstable_by(f64::total_cmp);
    excesses
}

/// Page's cumulative sum: a spell runs from where the odds start to rise to where they peak.
fn scan(points: &[(f64, f64)], calm: &[f64], shortest_s: f64) -> Vec<SlowSpell> {
    if !enough(calm.len()) {
        return Vec::new();
    }
    let median = quantile(calm, 0.5);
    let slow = quantile(calm, 0.9).max(1.5 * median).max(median + 0.25);
    let convincing = (points.len() as f64).ln() + 5.0;
    let (mut spells, mut start) = (Vec::new(), 0);
    while start < points.len() {
        let (mut odds, mut peak, mut end) = (0.0, 0.0, start);
        for (index, (_, excess)) in points.iter().enumerate().skip(start) {
            odds += if *excess > slow { SLOW } else { NOT_SLOW };
            if odds > peak {
                (peak, end) = (odds, index);
            } else if odds <= (peak - 2.0 * convincing).max(0.0) {
                break;
            }
        }
        let (start_s, end_s) = (points[start].0, points[end].0);
        if peak >= convincing && end_s - start_s >= shortest_s {
            let inside = sorted(&points[start..=end]);
            let [delay_p50_s, delay_p95_s] =
                [0.5, 0.95].map(|share| quantile(&inside, share) - quantile(calm, share));
            spells.push(SlowSpell {
                start_s,
                end_s,
                requests: inside.len() as u64,
                delay_p50_s,
                delay_p95_s,
            });
        }
        start = end + 1;
    }
    spells
}
