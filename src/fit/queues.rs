//! Queueing: whether the log's requests wait for each other, and how many slots that implies.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::fitter::{Fitter, Search, Served};
use super::timing::{Clock, service};
use super::{Field, SlowSpell};
use crate::logs::Request;
use crate::result::Figure;
use crate::units::Time;

const SLOTS: [f64; 15] = [1., 2., 3., 4., 5., 6., 8., 10., 12., 16., 24., 32., 48., 64., 128.];
/// Requests are compared with one this far back, so that a slow hour says nothing.
const LAG: usize = 25;

/// In a log that does not give waits but shows them: for each request, how many that may share its
/// machine were still running.
pub(super) fn rivals(fitter: &Fitter, clock: Clock) -> Option<Vec<usize>> {
    let (requests, fleet) = (fitter.requests, &fitter.config.fleet);
    if requests.iter().any(|request| request.wait_s().is_some()) {
        return None;
    }
    let excess: Vec<f64> = requests
        .iter()
        .zip(&fitter.logged)
        .map(|(request, served)| clock.excess(request, served, fleet))
        .collect();
    // Load is judged by tokens, since a slow provider would itself keep more requests running.
    let slows_requests = |group: &fn(&Request) -> u32| {
        let load = running(requests, *group, |request| service(request, fleet));
        let pairs = (LAG..requests.len())
            .map(|at| (load[at] as f64 - load[at - LAG] as f64) * (excess[at] - excess[at - LAG]));
        let signs: Vec<f64> = pairs.filter(|product| product.abs() > 0.0).map(f64::signum).collect();
        signs.iter().sum::<f64>() > 5.0 * (signs.len() as f64).sqrt()
    };
    let nearest: fn(&Request) -> u32 = if fitter.names_machines() { |r| r.machine } else { |r| r.key };
    let group = [nearest, |_| 0].into_iter().find(slows_requests)?;
    let latency = |request: &Request| {
        request.total_s().unwrap_or(request.ttft_s().unwrap_or(0.0) + service(request, fleet))
    };
    Some(running(requests, group, latency))
}

fn running(requests: &[Request], group: fn(&Request) -> u32, lasts: impl Fn(&Request) -> f64) -> Vec<usize> {
    let mut ends: FxHashMap<u32, BinaryHeap<Reverse<Time>>> = FxHashMap::default();
    let ahead = |request: &Request| {
        let ends = ends.entry(group(request)).or_default();
        while ends.peek().is_some_and(|end| end.0 <= request.arrival) {
            ends.pop();
        }
        ends.push(Reverse(request.arrival + Time::from_secs(lasts(request))));
        ends.len() - 1
    };
    requests.iter().map(ahead).collect()
}

/// The slots at which as many requests wait as in the log.
pub(super) fn slots(fitter: &mut Fitter, clock: Clock, shows_queues: bool, spells: &[SlowSpell]) {
    let (requests, fleet) = (fitter.requests, fitter.config.fleet.clone());
    let gives_waits = requests.iter().any(|request| request.wait_s().is_some_and(|wait| wait > 0.0));
    if !gives_waits && !shows_queues {
        return fitter.give_up(Field::Slots, "no request is seen to wait for another");
    }
    if gives_waits && fitter.names_machines() {
        return count_slots(fitter);
    }
    let slow = Field::OverheadP95.get(&fitter.config) + 0.1;
    let is_prompt = |(request, served): (&Request, &Served)| {
        if gives_waits {
            return served.wait.is_finite().then_some(served.wait == 0.0);
        }
        let excess = clock.excess(request, served, &fleet);
        (excess.is_finite() && !SlowSpell::any_holds(spells, request.arrival.secs()))
            .then_some(excess <= slow)
    };
    let marks = |served: &[Served]| requests.iter().zip(served).map(is_prompt).collect();
    let set = |config: &mut _, slots| Field::Slots.set(config, slots);
    let search = Search { grid: &SLOTS, start: 2.0, set: &set, marks: &marks };
    let Figure { value, low, high, .. } = fitter.for_any_size(fitter.solve(&fitter.config, &search), &search);
    let waited = marks(&fitter.logged).iter().filter(|mark| **mark == Some(false)).count();
    let evidence = format!("the {waited} requests that {}", if gives_waits { "waited" } else { "were slow" });
    // The grid is coarse.
    let estimate = Figure::new(value, Some(low.unwrap_or(1.0) * 0.9), high.map(|high| high * 1.1));
    fitter.offer(Field::Slots, estimate, &evidence);
}

/// With waits and machines in the log: the number of requests on a machine from which the next waits.
fn count_slots(fitter: &mut Fitter) {
    let (requests, fleet) = (fitter.requests, &fitter.config.fleet);
    let ahead = running(requests, |r| r.machine, |r| r.wait_s().unwrap_or(0.0) + service(r, fleet));
    let waited = |request: &Request| request.wait_s() > Some(0.0);
    let mut outcomes: Vec<(usize, bool)> = ahead.into_iter().zip(requests.iter().map(waited)).collect();
    outcomes.sort_unstable();
    // Each further slot explains the requests at that load that did not wait, and not those that did.
    let levels = outcomes.chunk_by(|a, b| a.0 == b.0).scan(0_i64, |score, level| {
        *score += level.iter().map(|(_, waited)| if *waited { -1 } else { 1 }).sum::<i64>();
        Some((*score, level[0].0 + 1))
    });
    let slots = levels.max().map_or(1.0, |(_, slots)| slots as f64);
    let cases = outcomes.iter().filter(|(ahead, waited)| *waited && *ahead as f64 >= slots).count();
    if cases < 5 {
        return fitter.give_up(Field::Slots, "too few requests wait for others in the log");
    }
    // Service times are estimates, which blurs a large count.
    let estimate = Figure::new(slots, Some(0.95 * slots), Some(1.05 * slots));
    fitter.accept(Field::Slots, estimate, &format!("the {cases} requests that waited"));
}
