//! The requests that should have hit: each repeats text that was sent before under its key.

use rustc_hash::FxHashMap;

use super::bench::{Bench, Marks, Seen};
use crate::logs::ModelLog;
use crate::trace::{Trace, TraceRequest};
use crate::units::Time;

/// Rounding hides whether a shorter run of text was found.
const SHORTEST_RUN: u32 = 256;
/// Text this new may not have been readable yet: writes are reported to take up to 30 s.
const SETTLING: Time = Time(40 * Time::SECOND.0);

/// The deepest run of a request's text that an earlier one sent under the same key.
#[derive(Debug, Clone, Copy)]
pub(super) struct Reuse {
    /// The request that sent it last.
    pub earlier: usize,
    /// Seconds since then.
    pub gap: f64,
    /// The run's node in the trace, and where it starts and ends in the prompt.
    pub node: u32,
    pub from: u32,
    pub to: u32,
    /// Whether a miss on it says anything about the fleet.
    pub is_witness: bool,
}

impl Reuse {
    /// Whether most of the run went uncached.
    pub(super) fn missed(&self, seen: &Seen) -> Option<bool> {
        seen.cached.filter(|_| self.is_witness).map(|cached| cached < self.from.midpoint(self.to))
    }
}

/// Marks the requests that missed, among those that `wanted` picks by their index and reuse.
pub(super) fn misses(
    reuses: &[Option<Reuse>],
    seen: &[Seen],
    wanted: impl Fn(usize, &Reuse) -> bool,
) -> Marks {
    let missed = |(index, seen): (usize, _)| reuses[index].filter(|reuse| wanted(index, reuse))?.missed(seen);
    seen.iter().enumerate().map(missed).collect()
}

/// A prompt's nodes from the deepest, each with where it starts and ends in the prompt.
pub(super) fn runs<'a>(
    trace: &'a Trace,
    request: &'a TraceRequest,
) -> impl Iterator<Item = (u32, u32, u32)> + 'a {
    let node = |at: u32| trace.nodes.get(at as usize);
    let path = std::iter::successors(Some(request.leaf), move |at| Some(node(*at)?.parent));
    path.map_while(move |at| {
        let from = node(node(at)?.parent).map_or(0, |parent| parent.end);
        Some((at, from, node(at)?.end.min(request.input_tokens)))
    })
}

/// What each of the bench's requests repeats.
pub(super) fn find(bench: &Bench, log: &ModelLog) -> Vec<Option<Reuse>> {
    struct Use {
        first: Time,
        last: usize,
        reach: u32,
    }
    let Trace { requests, nodes, .. } = bench.trace;
    let least = bench.base.loads[0].rules.min_tokens;
    let mut uses: FxHashMap<(u32, u32), Use> = FxHashMap::default();
    let (mut reuses, mut own_turns) = (Vec::new(), Vec::new());
    for (index, request) in requests[..bench.requests.len()].iter().enumerate() {
        let mut found = None;
        for (node, from, end) in runs(bench.trace, request) {
            let unused = Use { first: request.arrival, last: index, reach: 0 };
            let used = uses.entry((node, request.key)).or_insert(unused);
            let to = used.reach.min(end);
            if found.is_none() && to >= least.max(from + SHORTEST_RUN) {
                let gap = (request.arrival - requests[used.last].arrival).secs();
                let is_witness = request.arrival - used.first >= SETTLING;
                found = Some(Reuse { earlier: used.last, gap, node, from, to, is_witness });
                own_turns.extend((!nodes[node as usize].shared).then_some(index));
            }
            (used.last, used.reach) = (index, used.reach.max(end));
        }
        reuses.push(found);
    }
    // Turns that were only recognised by their hits would make the cache look perfect.
    let is_logged = log.has_conversations() || log.requests.iter().any(|request| request.prompt != 0);
    let all_hit = own_turns.iter().all(|&index| bench.logged[index].cached != Some(0));
    if !is_logged && all_hit && 20 * own_turns.len() > reuses.len() {
        reuses.iter_mut().flatten().for_each(|reuse| reuse.is_witness = false);
    }
    reuses
}
