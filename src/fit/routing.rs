//! Where requests go: the stray share and the fleet's size.

use rustc_hash::{FxHashMap, FxHashSet};
use statrs::function::gamma::ln_gamma;

use super::fitter::{Fitter, Marks, Search, Served};
use super::repeats::{Repeat, misses};
use super::{Field, enough};
use crate::result::Figure;
use crate::trace::TraceRequest;
use crate::units::Time;

const STRAYS: [f64; 18] =
    [0., 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.14, 0.19, 0.25, 0.32, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];
/// Where only misses show strays, more than this are more likely prompts that differ.
const MOST_STRAYS_UNSEEN: f64 = 0.4;
const MOST_MACHINES: u32 = 100_000;

/// The stray share that gives as many misses within `soon` seconds of a use as the log has. Where
/// the log names machines, strays are seen directly.
pub(super) fn stray(fitter: &mut Fitter, repeats: &[Option<Repeat>], soon: f64) {
    let (requests, reach) = (&fitter.trace.requests[..], fitter.config.fleet.machines);
    let is_direct = fitter.names_machines();
    let early_misses = |seen: &[Served]| misses(repeats, seen, |_, repeat| repeat.gap <= soon);
    let marks =
        |seen: &[Served]| if is_direct { lone_visits(requests, seen, reach) } else { early_misses(seen) };
    let logged = marks(&fitter.logged);
    let cases = logged.iter().flatten().count();
    if !enough(cases) {
        return fitter.give_up(
            Field::Stray,
            "too few requests with a cached count soon repeat a prompt under its key",
        );
    }
    let set = |config: &mut _, share| Field::Stray.set(config, share);
    let grid = &STRAYS[..STRAYS.partition_point(|share| is_direct || *share <= MOST_STRAYS_UNSEEN)];
    let search = Search { grid, start: fitter.config.fleet.stray, set: &set, marks: &marks };
    let estimate = fitter.solve(&fitter.config, &search);
    let marked = logged.iter().filter(|mark| **mark == Some(true)).count();
    let evidence = match is_direct {
        true => format!("{marked} of {cases} requests going to an unusual machine"),
        false => format!("{marked} of {cases} requests missing within {soon} s of the last use"),
    };
    let mut trial = fitter.config.clone();
    trial.fleet.stray = if is_direct { estimate.value } else { 0.0 };
    let early = fitter.compare(&trial, &early_misses);
    if Some(&estimate.value) == grid.last() || (is_direct && early.is_unexplained()) {
        let why =
            "more requests miss or move than strays explain: the prompts may differ more than the log shows";
        if is_direct && requests.iter().all(|request| request.key == requests[0].key) {
            fitter.give_up(Field::Machines, why);
        }
        return fitter.give_up(Field::Stray, why);
    }
    if !is_direct && early.simulated > 0.05 * early.cases {
        return fitter
            .give_up(Field::Stray, "so many requests miss for other reasons that strays do not stand out");
    }
    fitter.offer(Field::Stray, estimate, &evidence);
    // The value suits the fleet's size as it stands. On fewer machines, more strays would hit.
    if fitter.fitted.contains_key(&Field::Stray) {
        let Figure { value, low, high, .. } = fitter.for_any_size(estimate, &search);
        let size =
            if fitter.sizes().len() > 2 { format!(", if there are {reach} machines") } else { String::new() };
        fitter.accept(
            Field::Stray,
            Figure::new(value, low.or(Some(0.0)), high.or(Some(1.0))),
            &(evidence + &size),
        );
    }
}

/// Marks each request whose machine served none of its key's `reach` requests before or after it.
fn lone_visits(requests: &[TraceRequest], seen: &[Served], reach: u32) -> Marks {
    let mut sent: FxHashMap<u32, u32> = FxHashMap::default();
    let mut visits = FxHashMap::default();
    let mut marks = vec![Some(true); seen.len()];
    for (index, (request, seen)) in requests.iter().zip(seen).enumerate() {
        let number = *sent.entry(request.key).and_modify(|sent| *sent += 1).or_insert(1);
        if let Some((before, earlier)) = visits.insert((request.key, seen.machine), (number, index))
            && number - before <= reach
        {
            (marks[index], marks[earlier]) = (Some(false), Some(false));
        }
    }
    marks.iter().zip(requests).map(|(mark, request)| mark.filter(|_| sent[&request.key] > 1)).collect()
}

/// The fleet's size by capture and recapture (Darroch, 1958): each key draws its machines at random,
/// so the smaller the fleet, the more often two draw the same one.
pub(super) fn count_machines(fitter: &mut Fitter) {
    let requests = fitter.requests;
    let mut by_key: FxHashMap<u32, FxHashSet<u32>> = FxHashMap::default();
    let mut served: FxHashMap<u32, usize> = FxHashMap::default();
    for request in requests {
        by_key.entry(request.key).or_default().insert(request.machine);
        *served.entry(request.machine).or_default() += 1;
    }
    let (seen, mut aside) = (served.len(), 0);
    let mut draws: Vec<usize> = by_key.values().map(FxHashSet::len).collect();
    if by_key.len() == 1 {
        // Each stray is then a draw, once the machines that the key fills by its rate are set aside.
        let minute_before =
            |at: usize| requests.partition_point(|r| r.arrival + Time::MINUTE <= requests[at].arrival);
        let peak = (0..requests.len()).map(|at| at + 1 - minute_before(at)).max().unwrap_or(0);
        let each = fitter.base.fleet.overflow_rpm.get().map_or(peak, |rpm| *rpm as usize);
        let mut loads: Vec<usize> = served.into_values().collect();
        loads.sort_unstable_by(|a, b| b.cmp(a));
        aside = loads.partition_point(|load| *load > 4 * loads[seen / 2] + 4).max(peak / each + 2).min(seen);
        draws = vec![1; loads[aside..].iter().sum()];
    }
    draws.sort_unstable();
    let draws: Vec<(usize, f64)> =
        draws.chunk_by(|a, b| a == b).map(|same| (same[0], same.len() as f64)).collect();
    let likelihood = |size: usize| {
        let ways =
            |drawn: usize| ln_gamma((size - aside + 1) as f64) - ln_gamma((size - aside + 1 - drawn) as f64);
        (
            size as f64,
            ways(seen - aside) - draws.iter().map(|(drawn, times)| times * ways(*drawn)).sum::<f64>(),
        )
    };
    let sizes = std::iter::successors(Some(seen), |size| Some(size + 1 + size / 500));
    let curve: Vec<_> = sizes.take_while(|size| *size <= MOST_MACHINES as usize).map(likelihood).collect();
    let evidence = format!("how often the log's {seen} machines recur");
    let Some(&(best, peak)) = curve.iter().max_by(|a, b| a.1.total_cmp(&b.1)) else {
        return fitter.give_up(Field::Machines, "the log names more machines than a fleet can have");
    };
    // Half the 95th percentile of chi-squared with one degree of freedom.
    let likely = || curve.iter().filter(|point| point.1 >= peak - 1.921);
    let low = likely().next().map(|point| point.0);
    let high = likely().next_back().filter(|point| Some(*point) != curve.last()).map(|point| point.0);
    fitter.offer(
        Field::Machines,
        Figure::new(high.map_or(low.unwrap_or(best), |_| best), low, high),
        &evidence,
    );
}
