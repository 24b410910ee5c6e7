//! Which request carries on which, in a log that does not show its prompts. A later turn repeats
//! the whole prompt of the one before; any other request opens a thread.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::logs::{ModelLog, Request};

/// Providers round cached counts down to this, and one model to the coarser step.
pub(super) const STEP: u32 = 128;
const COARSE_STEP: u32 = 2048;
/// How many threads of one conversation, such as sub-agents, are followed at once.
const MAX_THREADS: usize = 8;

pub(super) struct Turns<'a> {
    requests: &'a [Request],
    /// Each request's conversation; 0 where only its cached count can tell.
    pub(super) groups: Vec<u32>,
    /// What told the groups.
    pub(super) source: Option<&'static str>,
    step: u32,
    /// Each turn of a group repeats the one before.
    resends_history: bool,
}

impl<'a> Turns<'a> {
    pub(super) fn new(log: &'a ModelLog) -> Self {
        let (requests, (groups, source)) = (&log.requests[..], groups(log));
        let step = step(requests);
        // A session may send each question afresh. Then its later hits stop short of the turn before.
        let (mut hits, mut whole) = (0_u64, 0_u64);
        for (before, request) in successive(requests, &groups) {
            if let Some(cached @ 1..) = request.cached_tokens() {
                hits += 1;
                whole += u64::from(cached + step + STEP > before.input_tokens);
            }
        }
        Self { requests, groups, source, step, resends_history: hits < 20 || whole * 20 >= hits }
    }

    /// The request that each one carries on. In a group, that is the thread whose length it found
    /// cached, or else the longest that fits in it. Otherwise it is the latest under the same key
    /// whose length it found cached, unless that is one of the shared `prefixes`.
    pub(super) fn earlier(&self, prefixes: &[u32]) -> Vec<Option<u32>> {
        let Self { requests, step, .. } = *self;
        let length = |index: u32| requests[index as usize].input_tokens;
        let mut threads = vec![SmallVec::<[u32; 4]>::new(); count(&self.groups)];
        // Requests not yet carried on, as a stack for each key and length: its top, and what is below each.
        let mut open: FxHashMap<(u32, u32), Option<u32>> = FxHashMap::default();
        let mut below = vec![None; requests.len()];
        let link = |((index, request), &group): ((u32, &Request), &u32)| {
            if group != 0 {
                let threads = &mut threads[group as usize];
                let fits = (0..threads.len()).filter(|&thread| {
                    self.resends_history && length(threads[thread]) <= request.input_tokens
                });
                let was_found = |length: u32| {
                    request.cached_tokens().is_some_and(|cached| cached / step == length / step)
                };
                let likeliest =
                    fits.max_by_key(|&thread| (was_found(length(threads[thread])), length(threads[thread])));
                let earlier = likeliest.map(|thread| threads.remove(thread));
                if threads.len() == MAX_THREADS {
                    threads.remove(0);
                }
                threads.push(index);
                return earlier;
            }
            let (cached, input) = (request.cached_tokens()? / step, request.input_tokens / step);
            let may_continue =
                (1..input).contains(&cached) && prefixes.iter().all(|prefix| prefix / step != cached);
            let top = open.get_mut(&(request.key, cached)).filter(|_| may_continue);
            let earlier = top.and_then(|top| std::mem::replace(top, below[(*top)? as usize]));
            below[index as usize] = open.entry((request.key, input)).or_default().replace(index);
            earlier
        };
        (0..).zip(requests).zip(&self.groups).map(link).collect()
    }
}

fn groups(log: &ModelLog) -> (Vec<u32>, Option<&'static str>) {
    let by = |number: fn(&Request) -> u32| {
        let mut groups: Vec<u32> = log.requests.iter().map(number).collect();
        let mut sizes = vec![0_u32; count(&groups)];
        groups.iter().for_each(|group| sizes[*group as usize] += 1);
        // An id that comes once may have been made up for the call.
        groups.iter_mut().filter(|group| sizes[**group as usize] == 1).for_each(|group| *group = 0);
        groups
    };
    if log.has_conversations() {
        return (by(|request| request.conversation), Some("conversation ids"));
    }
    let keys = by(|request| request.key);
    let (mut pairs, mut longer) = (0_u64, 0_u64);
    for (before, request) in successive(&log.requests, &keys) {
        pairs += 1;
        longer += u64::from(request.input_tokens >= before.input_tokens + STEP / 4);
    }
    if pairs >= 5 && 10 * longer >= 9 * pairs {
        return (keys, Some("keys, under each of which prompts only grow"));
    }
    (vec![0; keys.len()], None)
}

/// How many groups there can be, 0 included.
pub(super) fn count(groups: &[u32]) -> usize {
    groups.iter().max().map_or(1, |most| *most as usize + 1)
}

/// Each request of a group but the first, after the one before it.
fn successive<'a>(
    requests: &'a [Request],
    groups: &'a [u32],
) -> impl Iterator<Item = (&'a Request, &'a Request)> {
    let mut last = vec![None; count(groups)];
    let grouped = requests.iter().zip(groups).filter(|(_, group)| **group != 0);
    grouped.filter_map(move |(request, group)| Some((last[*group as usize].replace(request)?, request)))
}

/// One or two counts could be multiples of the coarse step by chance.
fn step(requests: &[Request]) -> u32 {
    let hits = requests.iter().filter_map(Request::cached_tokens).filter(|cached| *cached > 0);
    let coarse: Option<FxHashSet<u32>> =
        hits.map(|cached| (cached % COARSE_STEP == 0).then_some(cached)).collect();
    if coarse.is_some_and(|counts| counts.len() > 2) { COARSE_STEP } else { STEP }
}
