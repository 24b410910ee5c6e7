//! Where requests go: the stray share, the fleet's size, and whether keys share a cache.

use rustc_hash::{FxHashMap, FxHashSet};
use statrs::function::gamma::ln_gamma;

use super::bench::{Bench, Marks, Search, Seen};
use super::field::percentile;
use super::reuse::{Reuse, misses};
use super::{Field, enough};
use crate::result::Figure;
use crate::trace::TraceRequest;
use crate::units::Time;

const STRAYS: [f64; 13] = [0., 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.14, 0.19, 0.25, 0.32, 0.4];
const MOST_MACHINES: u32 = 100_000;

/// The stray share that gives as many misses within `soon` seconds of a use as the log has. Where
/// the log names machines, strays are seen directly.
pub(super) fn stray(bench: &mut Bench, reuses: &[Option<Reuse>], soon: f64) {
    let (requests, reach) = (&bench.trace.requests[..], bench.config.fleet.machines);
    let is_direct = bench.names_machines();
    let early_misses = |seen: &[Seen]| misses(reuses, seen, |_, reuse| reuse.gap <= soon);
    let marks =
        |seen: &[Seen]| if is_direct { lone_visits(requests, seen, reach) } else { early_misses(seen) };
    let logged = marks(&bench.logged);
    let witnesses = logged.iter().flatten().count();
    if !enough(witnesses) {
        return bench.give_up(
            Field::Stray,
            "too few requests with a cached count soon repeat a prompt under its key",
        );
    }
    let set = |config: &mut _, share| Field::Stray.set(config, share);
    let search = Search { grid: &STRAYS, start: bench.config.fleet.stray, set: &set, marks: &marks };
    let estimate = bench.solve(&bench.config, &search);
    let marked = logged.iter().filter(|mark| **mark == Some(true)).count();
    let evidence = match is_direct {
        true => format!("{marked} of {witnesses} requests going to an unusual machine"),
        false => format!("{marked} of {witnesses} requests missing within {soon} s of the last use"),
    };
    let mut trial = bench.config.clone();
    trial.fleet.stray = if is_direct { estimate.value } else { 0.0 };
    let early = bench.compare(&trial, &early_misses);
    if Some(&estimate.value) == STRAYS.last() || (is_direct && early.is_unexplained()) {
        let why =
            "more requests miss or move than strays explain: the prompts may differ more than the log shows";
        if is_direct && requests.iter().all(|request| request.key == requests[0].key) {
            bench.give_up(Field::Machines, why);
        }
        return bench.give_up(Field::Stray, why);
    }
    if !is_direct && early.simulated > 0.05 * early.witnesses {
        return bench
            .give_up(Field::Stray, "so many requests miss for other reasons that strays do not stand out");
    }
    bench.offer(Field::Stray, estimate, &evidence);
    // The value suits the fleet's size as it stands. On fewer machines, more strays would hit.
    if bench.fitted.contains_key(&Field::Stray) {
        let Figure { value, low, high, .. } = bench.for_any_size(estimate, &search);
        let size =
            if bench.sizes().len() > 2 { format!(", if there are {reach} machines") } else { String::new() };
        bench.accept(
            Field::Stray,
            Figure::new(value, low.or(Some(0.0)), high.or(Some(1.0))),
            &(evidence + &size),
        );
    }
}

/// Marks each request whose machine served none of its key's `reach` requests before or after it.
fn lone_visits(requests: &[TraceRequest], seen: &[Seen], reach: u32) -> Marks {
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
pub(super) fn count_machines(bench: &mut Bench) {
    let requests = bench.requests;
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
        let each = bench.base.fleet.overflow_rpm.get().map_or(peak, |rpm| *rpm as usize);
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
        return bench.give_up(Field::Machines, "the log names more machines than a fleet can have");
    };
    // Half the 95th percentile of chi-squared with one degree of freedom.
    let likely = || curve.iter().filter(|point| point.1 >= peak - 1.921);
    let low = likely().next().map(|point| point.0);
    let high = likely().next_back().filter(|point| Some(*point) != curve.last()).map(|point| point.0);
    bench.offer(
        Field::Machines,
        Figure::new(high.map_or(low.unwrap_or(best), |_| best), low, high),
        &evidence,
    );
}

/// Which requests are the first under their key, yet repeat text sent under another. Early in the
/// log a key may only look new, and the simulated fleet is still cold.
pub(super) fn strangers(bench: &Bench) -> Vec<bool> {
    let (requests, rules) = (&bench.trace.requests[..bench.requests.len()], &bench.base.loads[0].rules);
    let (mut last_use, mut longest_gap) = (FxHashMap::default(), 0.0_f64);
    let is_first = |request: &TraceRequest| {
        let before = last_use.insert(request.key, request.arrival);
        longest_gap = longest_gap.max((request.arrival - before.unwrap_or(request.arrival)).secs());
        before.is_none()
    };
    let is_first: Vec<bool> = requests.iter().map(is_first).collect();
    let lifetime =
        rules.idle.get().map_or(rules.max_age.or_never().secs(), |idle| 2.0 * percentile(idle, 0.95));
    let settled = lifetime.min(2.0 * longest_gap).max(bench.config.duration.secs() / 4.0);
    let is_stranger = |(request, is_first): (&TraceRequest, bool)| {
        is_first
            && request.key != 0
            && request.seen_tokens >= rules.min_tokens
            && request.arrival.secs() >= settled
    };
    requests.iter().zip(is_first).map(is_stranger).collect()
}

fn cold_strangers(strangers: &[bool], seen: &[Seen]) -> Marks {
    seen.iter()
        .zip(strangers)
        .map(|(seen, is)| seen.cached.filter(|_| *is).map(|cached| cached == 0))
        .collect()
}

/// Keys share a cache if new ones hit. They do not if none does, when on any fleet some would.
pub(super) fn sharing(bench: &mut Bench, strangers: &[bool]) {
    let field = Field::ShareAcrossKeys;
    if !strangers.contains(&true) {
        return bench.give_up(field, "no new key is seen to repeat another key's prompt");
    }
    let mut sparse = bench.config.clone();
    field.set(&mut sparse, 1.0);
    Field::Machines.set(&mut sparse, bench.sizes().last().copied().unwrap_or(1.0));
    let cold = bench.compare(&sparse, &|seen| cold_strangers(strangers, seen));
    let hits = cold.witnesses - cold.logged;
    let evidence = format!("{hits} of {} new keys hitting at once", cold.witnesses);
    // A key that was last used before the log began may linger.
    let shares = hits >= (0.02 * cold.witnesses).max(5.0) || hits >= (0.2 * cold.witnesses).max(3.0);
    let value = f64::from(shares);
    match shares || (hits == 0.0 && cold.witnesses - cold.simulated >= 8.0) {
        true => bench.accept(field, Figure::new(value, Some(value), Some(value)), &evidence),
        false => bench.give_up(field, &format!("{evidence} proves nothing either way")),
    }
}

/// Where keys share a cache, a new one lands on a warm machine less often the more there are.
pub(super) fn size_by_sharing(bench: &mut Bench, strangers: &[bool]) {
    let rules = &bench.config.loads[0].rules;
    // With no idle limit, how warm the fleet is depends on what came before the log.
    if !rules.share_across_keys || rules.idle.get().is_none() || !strangers.contains(&true) {
        return bench
            .give_up(Field::Machines, "the log names no machines, and shows no warmth that keys share");
    }
    let sizes: Vec<f64> = (2..=26).map(|step| 2_f64.powf(f64::from(step) / 2.0).round()).collect();
    let set = |config: &mut _, size| Field::Machines.set(config, size);
    let marks = |seen: &[Seen]| cold_strangers(strangers, seen);
    let Figure { value, low, high, .. } =
        bench.solve(&bench.config, &Search { grid: &sizes, start: 128.0, set: &set, marks: &marks });
    // Twice the machines look the same as half the lifetime.
    let (shorter, longer) = bench
        .fitted
        .get(&Field::Idle)
        .map_or((5.0 / 7.5, 10.0 / 7.5), |idle| (idle.bounds().0 / idle.value, idle.bounds().1 / idle.value));
    let estimate = Figure::new(value, low.map(|low| low * shorter), high.map(|high| high * longer));
    bench.offer(Field::Machines, estimate, "how often a new key finds a warm machine, at this idle lifetime");
}
