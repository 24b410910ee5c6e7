//! What ends an entry: idling too long, or too much text passing through its machine.

use rustc_hash::FxHashMap;

use super::field::log_normal;
use super::fitter::{Fitter, Search, Served};
use super::repeats::{Repeat, misses, runs};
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
pub(super) fn memory(fitter: &mut Fitter, repeats: &[Option<Repeat>]) -> Vec<bool> {
    let field = Field::MemoryTokens;
    let mut spared = vec![true; repeats.len()];
    if fitter.base.loads[0].policy.extended {
        fitter.give_up(field, "under this retention, evicted entries still hit from storage");
        return spared;
    }
    if !fitter.names_machines()
        && fitter.fitted.get(&Field::Replicas).is_some_and(|replicas| replicas.value > 1.0)
    {
        fitter.give_up(field, "a key has several machines, and the log does not say which served what");
        return spared;
    }
    let depths = depths(fitter, repeats);
    let case = |index: usize| {
        Some((depths[index]?, repeats[index]?.gap, repeats[index]?.missed(&fitter.logged[index])?))
    };
    let mut cases: Vec<(f64, f64, bool)> = (0..repeats.len()).filter_map(case).collect();
    let deepest = cases.iter().filter(|(.., missed)| !missed).map(|(depth, ..)| *depth).fold(0.0, f64::max);
    // A deeper miss counts if the next longer gap, no deeper than that, was a hit.
    cases.sort_by(|a, b| b.1.total_cmp(&a.1));
    let evicted = cases.windows(2).filter(|pair| !pair[0].2 && pair[1].0 > deepest);
    let mut evicted: Vec<f64> = evicted.map(|pair| pair[1].0).collect();
    if evicted.len() < 16 {
        fitter.give_up(field, "no miss is seen to follow the traffic on its machine and not the clock");
        return spared;
    }
    evicted.sort_by(f64::total_cmp);
    // Depths are only as exact as the inferred prompts. Under a key they also count its strays.
    let mut outlasted: Vec<f64> =
        cases.iter().filter(|(.., missed)| !missed).map(|(depth, ..)| *depth).collect();
    outlasted.sort_by(|a, b| b.total_cmp(a));
    let (value, least) =
        if fitter.names_machines() { (deepest, 0.9) } else { (outlasted[outlasted.len() / 500], 0.7) };
    let estimate = Figure::new(value, Some(least * value), Some(1.1 * evicted[2]));
    let evidence = format!("{} misses that heavy traffic explains and idling does not", evicted.len());
    fitter.offer(field, estimate, &evidence);
    spared
        .iter_mut()
        .zip(depths)
        .for_each(|(spared, depth)| *spared = depth.is_some_and(|depth| depth < 0.8 * value));
    spared
}

/// For each reuse on the same machine, the distinct tokens used there since. Where the log names no
/// machines, a key stands for one unless it overflows.
fn depths(fitter: &Fitter, repeats: &[Option<Repeat>]) -> Vec<Option<f64>> {
    let is_named = fitter.names_machines();
    let machine =
        |index: usize| if is_named { fitter.logged[index].machine } else { fitter.trace.requests[index].key };
    let mut order: Vec<usize> = (0..repeats.len()).collect();
    order.sort_by_key(|&index| machine(index));
    let mut depths = vec![None; order.len()];
    let limit = fitter.base.fleet.overflow_rpm.get().map_or(order.len(), |rpm| *rpm as usize);
    let overflows = order.windows(limit + 1).filter(|run| {
        let (first, last) = (run[0], run[limit]);
        machine(first) == machine(last)
            && (fitter.requests[last].arrival - fitter.requests[first].arrival).minutes() < 1.0
    });
    if !is_named && overflows.count() * 20 > order.len() {
        return depths;
    }
    // Each run of text is counted at its latest use on the machine.
    let (mut latest, mut tokens) =
        (FxHashMap::<_, (usize, f64)>::default(), Sums(vec![0.0; order.len() + 1]));
    for (place, &index) in order.iter().enumerate() {
        let request = &fitter.trace.requests[index];
        let name = |node: u32| (machine(index), request.key, node);
        if let Some(repeat) = repeats[index]
            && let Some(&(earlier, _)) = latest.get(&name(repeat.node))
            && order[earlier] == repeat.earlier
        {
            depths[index] = Some(
                tokens.before(place) - tokens.before(earlier + 1) + f64::from(repeat.to - repeat.from) / 2.0,
            );
        }
        for (node, from, to) in runs(fitter.trace, request) {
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
pub(super) fn idle(fitter: &mut Fitter, repeats: &[Option<Repeat>], spared: &[bool], soon: f64) {
    let field = Field::Idle;
    let between = |served: &[Served], from: f64, to: f64| {
        misses(repeats, served, |index, repeat| spared[index] && repeat.gap > from && repeat.gap <= to)
    };
    let cases = |from, to| between(&fitter.logged, from, to).iter().flatten().count();
    if !enough(cases(soon.max(60.0), f64::INFINITY)) {
        return fitter.give_up(field, "too few requests with a cached count repeat a prompt after a pause");
    }
    let mut config = fitter.config.clone();
    config.fleet.memory_tokens = Limit::None;
    if fitter.names_machines() && spared.contains(&false) {
        // Only requests that stayed on their machine are known to be spared.
        (config.fleet.stray, config.fleet.overflow_rpm, config.fleet.max_wait) =
            (0.0, Limit::None, Limit::None);
    }
    let cap = config.loads[0].rules.idle_cap.or_never().secs().min(86_400.0);
    let medians: Vec<f64> =
        (0..40).map(|step| 15.0 * 1.25_f64.powi(step)).filter(|idle| *idle < 1.25 * cap).collect();
    let median = |config: &Config, start, from, to| {
        let hits = |served: &[Served]| {
            between(served, from, to).iter().map(|mark| mark.map(|missed| !missed)).collect()
        };
        fitter.solve(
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
            || !enough(cases(near.0, rough).min(cases(rough, near.1)))
        {
            break;
        }
        // The wider the spread, the more misses before the median and hits after it.
        let surprises = |served: &[Served]| {
            let marks = between(served, (rough / 4.0).max(soon), rough * 4.0).into_iter().zip(repeats);
            marks.map(|(missed, repeat)| Some(missed? == (repeat.as_ref()?.gap <= rough))).collect()
        };
        let set =
            |config: &mut Config, spread| config.loads[0].rules.idle = Limit::Is(log_normal(rough, spread));
        let spread =
            fitter.solve(&config, &Search { grid: &SPREADS, start: 1.3, set: &set, marks: &surprises });
        set(&mut config, (spread.value * 100.0).round() / 100.0);
        (estimate, gaps) = (median(&config, rough, near.0, near.1), near);
    }
    let evidence =
        format!("the hits of {} requests after pauses of over {:.0} s", cases(gaps.0, gaps.1), gaps.0);
    // A few chance misses can pull the median to where the log has hardly any gaps.
    let beyond = between(&fitter.logged, estimate.value, f64::INFINITY);
    let expired = beyond.iter().filter(|missed| **missed == Some(true)).count();
    let is_shown = match estimate.high {
        Some(_) => expired >= 10 && 3 * expired >= beyond.iter().flatten().count(),
        None => estimate.low > Some(field.get(fitter.base)),
    };
    if !is_shown {
        return fitter.give_up(field, "too few pauses are long enough for entries to expire");
    }

    field.set(&mut config, estimate.value);
    if fitter.compare(&config, &|served| between(served, -1.0, soon)).is_unexplained() {
        return fitter
            .give_up(field, "requests miss even without a pause, for a reason that the log does not show");
    }
    // The true shape need not be log-normal. And where the log cannot tell eviction from expiry,
    // entries may well last as long as the default says.
    let (low, mut high) = (estimate.low.map(|low| 0.95 * low), estimate.high.map(|high| 1.05 * high));
    let sent: f64 = fitter.requests.iter().map(|request| f64::from(request.input_tokens)).sum();
    let keys = fitter.requests.iter().map(|request| request.key).fold(1, u32::max);
    let least_cache = LEAST_MEMORY * fitter.sizes()[0].min(keys.into());
    let may_evict = sent * estimate.value / fitter.config.duration.secs() > least_cache;
    if may_evict && !fitter.names_machines() {
        high = high.map(|high| high.max(field.get(fitter.base))).filter(|high| high.is_finite());
    }
    let value = low.filter(|_| estimate.high.is_none()).or(high.filter(|_| low.is_none()));
    fitter.config.loads[0].rules.idle = config.loads[0].rules.idle;
    fitter.offer(field, Figure::new(value.unwrap_or(estimate.value), low, high), &evidence);
}
