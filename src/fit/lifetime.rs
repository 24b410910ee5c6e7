//! What ends an entry: idling too long, or too much text passing through its machine.

use rustc_hash::FxHashMap;

use super::bench::{Bench, Search, Seen};
use super::field::log_normal;
use super::reuse::{Reuse, misses, runs};
use super::{Field, enough};
use crate::result::Figure;
use crate::scenario::Config;
use crate::units::Limit;

/// An idle time's 95th percentile over its median.
const SPREADS: [f64; 8] = [1.0, 1.15, 1.3, 1.6, 2.2, 3.5, 6.0, 12.0];
/// A machine is taken to hold at least one long prompt.
const LEAST_MEMORY: f64 = 200_000.0;

/// The memory is the most text that any entry outlasted on its machine, provided that entries under
/// more were lost while others lasted longer. Returns which requests eviction cannot have touched.
pub(super) fn memory(bench: &mut Bench, reuses: &[Option<Reuse>]) -> Vec<bool> {
    let field = Field::MemoryTokens;
    let mut spared = vec![true; reuses.len()];
    if bench.base.loads[0].policy.extended {
        bench.give_up(field, "under this retention, evicted entries still hit from storage");
        return spared;
    }
    let depths = depths(bench, reuses);
    let witness = |index: usize| {
        Some((depths[index]?, reuses[index]?.gap, reuses[index]?.missed(&bench.logged[index])?))
    };
    let mut witnesses: Vec<(f64, f64, bool)> = (0..reuses.len()).filter_map(witness).collect();
    let deepest =
        witnesses.iter().filter(|(.., missed)| !missed).map(|(depth, ..)| *depth).fold(0.0, f64::max);
    // A deeper miss counts if the next longer gap, no deeper than that, was a hit.
    witnesses.sort_by(|a, b| b.1.total_cmp(&a.1));
    let evicted = witnesses.windows(2).filter(|pair| !pair[0].2 && pair[1].0 > deepest);
    let mut evicted: Vec<f64> = evicted.map(|pair| pair[1].0).collect();
    if evicted.len() < 16 {
        bench.give_up(field, "no miss is seen to follow the traffic on its machine and not the clock");
        return spared;
    }
    evicted.sort_by(f64::total_cmp);
    // Depths are only as exact as the inferred prompts. Under a key they also count its strays.
    let mut outlasted: Vec<f64> =
        witnesses.iter().filter(|(.., missed)| !missed).map(|(depth, ..)| *depth).collect();
    outlasted.sort_by(|a, b| b.total_cmp(a));
    let (value, least) =
        if bench.names_machines() { (deepest, 0.9) } else { (outlasted[outlasted.len() / 500], 0.7) };
    let estimate = Figure::new(value, Some(least * value), Some(1.1 * evicted[2]));
    let evidence = format!("{} misses that heavy traffic explains and idling does not", evicted.len());
    bench.offer(field, estimate, &evidence);
    spared
        .iter_mut()
        .zip(depths)
        .for_each(|(spared, depth)| *spared = depth.is_some_and(|depth| depth < 0.8 * value));
    spared
}

/// For each reuse on the same machine, the distinct tokens used there since. Where the log names no
/// machines, a key stands for one unless it overflows.
fn depths(bench: &Bench, reuses: &[Option<Reuse>]) -> Vec<Option<f64>> {
    let is_named = bench.names_machines();
    let machine =
        |index: usize| if is_named { bench.logged[index].machine } else { bench.trace.requests[index].key };
    let mut order: Vec<usize> = (0..reuses.len()).collect();
    order.sort_by_key(|&index| machine(index));
    let mut depths = vec![None; order.len()];
    let limit = bench.base.fleet.overflow_rpm.get().map_or(order.len(), |rpm| *rpm as usize);
    let overflows = order.windows(limit + 1).filter(|run| {
        let (first, last) = (run[0], run[limit]);
        machine(first) == machine(last)
            && (bench.requests[last].arrival - bench.requests[first].arrival).minutes() < 1.0
    });
    if !is_named && overflows.count() * 20 > order.len() {
        return depths;
    }
    // Each run of text is counted at its latest use on the machine.
    let (mut latest, mut tokens) =
        (FxHashMap::<_, (usize, f64)>::default(), Sums(vec![0.0; order.len() + 1]));
    for (place, &index) in order.iter().enumerate() {
        let request = &bench.trace.requests[index];
        let name = |node: u32| (machine(index), request.key, node);
        if let Some(reuse) = reuses[index]
            && let Some(&(earlier, _)) = latest.get(&name(reuse.node))
            && order[earlier] == reuse.earlier
        {
            depths[index] = Some(
                tokens.before(place) - tokens.before(earlier + 1) + f64::from(reuse.to - reuse.from) / 2.0,
            );
        }
        for (node, from, to) in runs(bench.trace, request) {
            let length = f64::from(to - from);
            if let Some((earlier, old_length)) = latest.insert(name(node), (place, length)) {
                tokens.add(earlier, -old_length);
            }
            tokens.add(place, length);
        }
    }
    depths
}

/// Running sums of numbers that change: a Fenwick tree.
struct Sums(Vec<f64>);

impl Sums {
    fn add(&mut self, place: usize, amount: f64) {
        let mut node = place + 1;
        while let Some(sum) = self.0.get_mut(node) {
            *sum += amount;
            node += node & node.wrapping_neg();
        }
    }

    fn before(&self, place: usize) -> f64 {
        std::iter::successors(Some(place), |node| (*node > 0).then(|| node & (node - 1)))
            .map(|node| self.0[node])
            .sum()
    }
}

/// The idle time that gives as many misses as the log has after gaps of over `soon` seconds: first
/// roughly, then its spread, then its median from the gaps near it.
pub(super) fn idle(bench: &mut Bench, reuses: &[Option<Reuse>], spared: &[bool], soon: f64) {
    let field = Field::Idle;
    let between = |seen: &[Seen], from: f64, to: f64| {
        misses(reuses, seen, |index, reuse| spared[index] && reuse.gap > from && reuse.gap <= to)
    };
    let witnesses = |from, to| between(&bench.logged, from, to).iter().flatten().count();
    if !enough(witnesses(soon.max(60.0), f64::INFINITY)) {
        return bench.give_up(field, "too few requests with a cached count repeat a prompt after a pause");
    }
    let mut config = bench.config.clone();
    config.fleet.memory_tokens = Limit::None;
    if bench.names_machines() && spared.contains(&false) {
        // Only requests that stayed on their machine are known to be spared.
        (config.fleet.stray, config.fleet.overflow_rpm, config.fleet.max_wait) =
            (0.0, Limit::None, Limit::None);
    }
    let cap = config.loads[0].rules.idle_cap.or_never().secs().min(86_400.0);
    let medians: Vec<f64> =
        (0..40).map(|step| 15.0 * 1.25_f64.powi(step)).filter(|idle| *idle < 1.25 * cap).collect();
    let median = |config: &Config, start, from, to| {
        let hits =
            |seen: &[Seen]| between(seen, from, to).iter().map(|mark| mark.map(|missed| !missed)).collect();
        bench.solve(
            config,
            &Search { grid: &medians, start, set: &|config, idle| field.set(config, idle), marks: &hits },
        )
    };
    let mut estimate = median(&config, field.get(&config), soon, f64::INFINITY);
    let mut gaps = (soon, f64::INFINITY);
    for _ in 0..2 {
        let rough = estimate.value;
        let near = ((rough / 2.0).max(soon), rough * 2.0);
        if estimate.low.and(estimate.high).is_none()
            || !enough(witnesses(near.0, rough).min(witnesses(rough, near.1)))
        {
            break;
        }
        // The wider the spread, the more misses before the median and hits after it.
        let surprises = |seen: &[Seen]| {
            let marks = between(seen, (rough / 4.0).max(soon), rough * 4.0).into_iter().zip(reuses);
            marks.map(|(missed, reuse)| Some(missed? == (reuse.as_ref()?.gap <= rough))).collect()
        };
        let set =
            |config: &mut Config, spread| config.loads[0].rules.idle = Limit::Is(log_normal(rough, spread));
        let spread =
            bench.solve(&config, &Search { grid: &SPREADS, start: 1.3, set: &set, marks: &surprises });
        set(&mut config, (spread.value * 100.0).round() / 100.0);
        (estimate, gaps) = (median(&config, rough, near.0, near.1), near);
    }
    let evidence =
        format!("the hits of {} requests after pauses of over {:.0} s", witnesses(gaps.0, gaps.1), gaps.0);
    // A few chance misses can pull the median to where the log has hardly any gaps.
    let beyond = between(&bench.logged, estimate.value, f64::INFINITY);
    let expired = beyond.iter().filter(|missed| **missed == Some(true)).count();
    let is_shown = match estimate.high {
        Some(_) => expired >= 10 && 3 * expired >= beyond.iter().flatten().count(),
        None => estimate.low > Some(field.get(bench.base)),
    };
    if !is_shown {
        return bench.give_up(field, "too few pauses are long enough for entries to expire");
    }

    field.set(&mut config, estimate.value);
    if bench.compare(&config, &|seen| between(seen, -1.0, soon)).is_unexplained() {
        return bench
            .give_up(field, "requests miss even without a pause, for a reason that the log does not show");
    }
    // The true shape need not be log-normal. And where the log cannot tell eviction from expiry,
    // entries may well last as long as the default says.
    let (low, mut high) = (estimate.low.map(|low| 0.95 * low), estimate.high.map(|high| 1.05 * high));
    let sent: f64 = bench.requests.iter().map(|request| f64::from(request.input_tokens)).sum();
    let keys = bench.requests.iter().map(|request| request.key).fold(1, u32::max);
    let least_cache = LEAST_MEMORY * bench.sizes()[0].min(keys.into());
    let may_evict = sent * estimate.value / bench.config.duration.secs() > least_cache;
    if may_evict && !bench.names_machines() {
        high = high.map(|high| high.max(field.get(bench.base))).filter(|high| high.is_finite());
    }
    let value = low.filter(|_| estimate.high.is_none()).or(high.filter(|_| low.is_none()));
    bench.config.loads[0].rules.idle = config.loads[0].rules.idle;
    bench.offer(field, Figure::new(value.unwrap_or(estimate.value), low, high), &evidence);
}
