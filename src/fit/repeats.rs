//! The requests that should have hit: each repeats text that was sent before under its key.

use rustc_hash::FxHashMap;

use super::fitter::{Fitter, Marks, Served};
use crate::trace::{Inference, Trace, TraceRequest};
use crate::units::Time;

/// Rounding hides whether a shorter run of text was found.
const SHORTEST_RUN: u32 = 256;
/// Text this new may not have been readable yet: writes are reported to take up to 30 s.
const SETTLING: Time = Time(40 * Time::SECOND.0);

/// The deepest run of a request's text that an earlier one sent under the same key.
#[derive(Debug, Clone, Copy)]
pub(super) struct Repeat {
    /// The request that sent it last.
    pub earlier: usize,
    /// Seconds since then.
    pub gap: f64,
    /// The run's node in the trace, and where it starts and ends in the prompt.
    pub node: u32,
    pub from: u32,
    pub to: u32,
    /// How many earlier requests sent it under this key.
    pub uses: u32,
    /// Whether a miss on it says anything about routing or expiry: it has had time to be written.
    pub is_evidence: bool,
}

impl Repeat {
    /// Whether most of the run went uncached.
    pub(super) fn missed(&self, served: &Served) -> Option<bool> {
        served.cached.filter(|_| self.is_evidence).map(|cached| cached < self.from.midpoint(self.to))
    }
}

/// Marks the requests that missed, among those that `wanted` picks by their index and reuse.
pub(super) fn misses(
    repeats: &[Option<Repeat>],
    served: &[Served],
    wanted: impl Fn(usize, &Repeat) -> bool,
) -> Marks {
    let missed =
        |(index, served): (usize, _)| repeats[index].filter(|repeat| wanted(index, repeat))?.missed(served);
    served.iter().enumerate().map(missed).collect()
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

/// What each of the fitter's requests repeats.
pub(super) fn find(fitter: &Fitter) -> Vec<Option<Repeat>> {
    struct Use {
        first: Time,
        last: usize,
        reach: u32,
        count: u32,
    }
    let Trace { requests, nodes, .. } = fitter.trace;
    let least = fitter.base.loads[0].rules.min_tokens;
    let mut uses: FxHashMap<(u32, u32), Use> = FxHashMap::default();
    let (mut repeats, mut own_turns) = (Vec::new(), 0);
    for (index, request) in requests[..fitter.requests.len()].iter().enumerate() {
        let mut found = None;
        for (node, from, end) in runs(fitter.trace, request) {
            let unused = Use { first: request.arrival, last: index, reach: 0, count: 0 };
            let used = uses.entry((node, request.key)).or_insert(unused);
            let to = used.reach.min(end);
            if found.is_none() && to >= least.max(from + SHORTEST_RUN) {
                let gap = (request.arrival - requests[used.last].arrival).secs();
                let is_evidence = request.arrival - used.first >= SETTLING;
                found =
                    Some(Repeat { earlier: used.last, gap, node, from, to, uses: used.count, is_evidence });
                own_turns += usize::from(!nodes[node as usize].shared);
            }
            (used.last, used.reach, used.count) = (index, used.reach.max(end), used.count + 1);
        }
        repeats.push(found);
    }
    // Turns that were only recognised by their hits would make the cache look perfect.
    if fitter.trace.inferred.contains(&Inference::Conversations) && 20 * own_turns > repeats.len() {
        repeats.fill(None);
    }
    repeats
}
