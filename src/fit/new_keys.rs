//! What the first request under a key tells: a prefix that is warm everywhere, or caches that keys share.

use rustc_hash::FxHashMap;

use super::Field;
use super::field::percentile;
use super::fitter::{Fitter, Marks, Search, Served};
use crate::result::Figure;
use crate::trace::TraceRequest;

/// Which requests are the first under their key. Early in the log a key may only look new, and the
/// simulated fleet is still cold.
fn new_keys(fitter: &Fitter) -> Vec<bool> {
    let (requests, rules) = (&fitter.trace.requests[..fitter.requests.len()], &fitter.base.loads[0].rules);
    let (mut last_use, mut longest_gap) = (FxHashMap::default(), 0.0_f64);
    let is_first = |request: &TraceRequest| {
        let before = last_use.insert(request.key, request.arrival);
        longest_gap = longest_gap.max((request.arrival - before.unwrap_or(request.arrival)).secs());
        before.is_none()
    };
    let is_first: Vec<bool> = requests.iter().map(is_first).collect();
    let lifetime =
        rules.idle.get().map_or(rules.max_age.or_never().secs(), |idle| 2.0 * percentile(idle, 0.95));
    let settled = lifetime.min(2.0 * longest_gap).max(fitter.config.duration.secs() / 4.0);
    let is_new_key = |(request, is_first): (&TraceRequest, bool)| {
        is_first
            && request.key != 0
            && request.input_tokens >= rules.min_tokens
            && request.arrival.secs() >= settled
    };
    requests.iter().zip(is_first).map(is_new_key).collect()
}

fn cold_new_keys(new_keys: &[bool], seen: &[Served]) -> Marks {
    seen.iter()
        .zip(new_keys)
        .map(|(seen, is)| seen.cached.filter(|_| *is).map(|cached| cached == 0))
        .collect()
}

/// Finds what new keys tell, and returns those that repeat text sent under another key.
pub(super) fn fit(fitter: &mut Fitter) -> Vec<bool> {
    let mut new_keys = new_keys(fitter);
    if warm_prefix(fitter, &new_keys) {
        fitter.give_up(
            Field::ShareAcrossKeys,
            "a prefix that is warm everywhere explains the hits of new keys",
        );
        return vec![false; new_keys.len()];
    }
    let least = fitter.base.loads[0].rules.min_tokens;
    new_keys
        .iter_mut()
        .zip(&fitter.trace.requests)
        .for_each(|(is, request)| *is &= request.seen_tokens >= least);
    sharing(fitter, &new_keys);
    new_keys
}

/// If nearly every new key hits, others keep its prefix warm: the log's own traffic would leave gaps.
fn warm_prefix(fitter: &mut Fitter, new_keys: &[bool]) -> bool {
    let counts = fitter.logged.iter().zip(new_keys).filter_map(|(served, is)| served.cached.filter(|_| *is));
    let mut counts: Vec<f64> = counts.map(f64::from).collect();
    counts.sort_unstable_by(f64::total_cmp);
    let (keys, hits) = (counts.len(), counts.iter().filter(|count| **count > 0.0).count());
    let evidence = format!("{hits} of {keys} new keys hitting at once");
    if keys < 8 || 100 * hits < 85 * keys {
        let why =
            if keys < 8 { "too few keys are new".to_owned() } else { format!("there are only {evidence}") };
        fitter.give_up(Field::WarmTokens, &why);
        return false;
    }
    // The ranks that hold a median 19 times in 20.
    let reach = (keys as f64).sqrt() as usize;
    let (low, high) = (counts[keys / 2 - reach], counts[(keys / 2 + reach).min(keys - 1)]);
    fitter.accept(Field::WarmTokens, Figure::new(counts[keys / 2], Some(low), Some(high)), &evidence);
    true
}

/// Keys share a cache if new ones hit. They do not if none does, when on any fleet some would.
fn sharing(fitter: &mut Fitter, new_keys: &[bool]) {
    let field = Field::ShareAcrossKeys;
    if !new_keys.contains(&true) {
        return fitter.give_up(field, "no new key is seen to repeat another key's prompt");
    }
    let mut sparse = fitter.config.clone();
    field.set(&mut sparse, 1.0);
    Field::Machines.set(&mut sparse, fitter.sizes().last().copied().unwrap_or(1.0));
    let cold = fitter.compare(&sparse, &|seen| cold_new_keys(new_keys, seen));
    let hits = cold.cases - cold.logged;
    let evidence = format!("{hits} of {} new keys hitting at once", cold.cases);
    // A key that was last used before the log began may linger.
    let shares = hits >= (0.02 * cold.cases).max(5.0) || hits >= (0.2 * cold.cases).max(3.0);
    let value = f64::from(shares);
    match shares || (hits == 0.0 && cold.cases - cold.simulated >= 8.0) {
        true => fitter.accept(field, Figure::new(value, Some(value), Some(value)), &evidence),
        false => fitter.give_up(field, &format!("{evidence} proves nothing either way")),
    }
}

/// Where keys share a cache, a new one lands on a warm machine less often the more there are.
pub(super) fn size_by_sharing(fitter: &mut Fitter, new_keys: &[bool]) {
    let rules = &fitter.config.loads[0].rules;
    // With no idle limit, how warm the fleet is depends on what came before the log.
    if !rules.share_across_keys || rules.idle.get().is_none() || !new_keys.contains(&true) {
        return fitter
            .give_up(Field::Machines, "the log names no machines, and shows no warmth that keys share");
    }
    let sizes: Vec<f64> = (2..=26).map(|step| 2_f64.powf(f64::from(step) / 2.0).round()).collect();
    let set = |config: &mut _, size| Field::Machines.set(config, size);
    let marks = |seen: &[Served]| cold_new_keys(new_keys, seen);
    let Figure { value, low, high, .. } =
        fitter.solve(&fitter.config, &Search { grid: &sizes, start: 128.0, set: &set, marks: &marks });
    // A shorter lifetime leaves fewer machines warm, just as a larger fleet does, so doubt about one is
    // doubt about the other.
    let (shorter, longer) = fitter
        .fitted
        .get(&Field::Idle)
        .map_or((5.0 / 7.5, 10.0 / 7.5), |idle| (idle.bounds().0 / idle.value, idle.bounds().1 / idle.value));
    // A request finds the warmest of its replicas, and new keys cannot tell how many it has.
    let replicas =
        if fitter.fitted.contains_key(&Field::Replicas) { 1 } else { fitter.config.fleet.replicas };
    let estimate = Figure::new(
        value,
        low.map(|low| low * shorter / f64::from(replicas)),
        high.map(|high| high * longer),
    );
    fitter.offer(
        Field::Machines,
        estimate,
        "how often a new key finds a warm machine, at this idle lifetime",
    );
}
