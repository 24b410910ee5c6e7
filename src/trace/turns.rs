//! Which request carries on which, in a log that does not show its prompts. A later turn repeats
//! the whole prompt of the one before; any other request opens a thread.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::logs::{Event, ModelLog, Request};

/// The last few tokens of a prompt close its message, and the next turn need not repeat them.
const CLOSING_TOKENS: u32 = 16;
/// A turn adds at least this many tokens to its conversation.
const LEAST_GROWTH: u32 = 32;
/// How many threads of one conversation, such as sub-agents, are followed at once.
const MAX_THREADS: usize = 8;
/// A prompt that shrinks to no less than this share was trimmed. A compaction leaves far less.
const TRIMMED: f64 = 0.8;
const MAX_TRIMMED_TURNS: usize = 200;

pub(super) struct Turns<'a> {
    requests: &'a [Request],
    /// Each request's conversation; 0 where only its cached count can tell.
    pub(super) groups: Vec<u32>,
    /// What told the groups.
    pub(super) source: Option<&'static str>,
    /// What the cached counts seem to be rounded down to.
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
                whole += u64::from(cached.saturating_add((2 * step).max(cached / 50)) > before.input_tokens);
            }
        }
        Self { requests, groups, source, step, resends_history: hits < 20 || whole * 20 >= hits }
    }

    /// The request that each one carries on, in its group or else by its cached count.
    pub(super) fn earlier(&self, prefixes: &[u32]) -> Vec<Option<u32>> {
        let mut earlier = Vec::with_capacity(self.requests.len());
        let mut threads = vec![Threads::new(); count(&self.groups)];
        // Requests not yet carried on, as a stack for each key and length: its top, and what is below each.
        let mut open: FxHashMap<(u32, u32), Option<u32>> = FxHashMap::default();
        let mut below = vec![None; self.requests.len()];
        // Counts on a grid with an offset all lie at the same place in a step.
        let first_hit = self.requests.iter().filter_map(Request::cached_tokens).find(|cached| *cached > 0);
        let steps = |tokens: u32| tokens.saturating_sub(first_hit.unwrap_or(0) % self.step) / self.step;
        for ((index, request), &group) in (0..).zip(self.requests).zip(&self.groups) {
            if group != 0 {
                earlier.push(self.carry_on(&mut threads[group as usize], index, &earlier));
                continue;
            }
            let Some(cached) = request.cached_tokens().map(steps) else {
                earlier.push(None);
                continue;
            };
            // The latest under the same key whose length it found cached, unless that is a shared prefix.
            let input = steps(request.input_tokens);
            let may_continue = (1..input).contains(&cached)
                && request.event != Event::Reset
                && prefixes.iter().all(|prefix| steps(*prefix) != cached);
            let mut lengths = cached..=cached + CLOSING_TOKENS / self.step;
            earlier.push(lengths.find_map(|length| {
                let top = open.get_mut(&(request.key, length)).filter(|_| may_continue && length < input)?;
                std::mem::replace(top, below[(*top)? as usize])
            }));
            below[index as usize] = open.entry((request.key, input)).or_default().replace(index);
        }
        earlier
    }

    /// Adds a request to its group's threads. It carries on the one whose length it found cached, or
    /// else the longest that fits in it. If it is a little shorter than the latest, it went back to
    /// an earlier turn of that one.
    fn carry_on(&self, threads: &mut Threads, index: u32, earlier: &[Option<u32>]) -> Option<u32> {
        let request = &self.requests[index as usize];
        let (input, length) = (request.input_tokens, |turn: u32| self.requests[turn as usize].input_tokens);
        if request.event == Event::Reset || !self.resends_history {
            threads.clear();
        }
        let was_found = |length: u32| {
            let lengths = |cached: u32| cached..cached.saturating_add(self.step);
            request.cached_tokens().is_some_and(|cached| lengths(cached).contains(&length))
        };
        let is_near = |shorter: u32, longer: u32| f64::from(shorter) >= TRIMMED * f64::from(longer);
        let fits = (0..threads.len()).map(|at| (at, length(threads[at]))).filter(|(_, fit)| *fit <= input);
        let likeliest = fits.max_by_key(|&(_, fit)| (was_found(fit), fit));
        let is_sure = likeliest.is_some_and(|(_, fit)| was_found(fit) || is_near(fit, input));
        let trimmed =
            threads.last().filter(|&&last| !is_sure && length(last) > input && is_near(input, length(last)));
        let went_back_to = std::iter::successors(trimmed.copied(), |turn| earlier[*turn as usize])
            .take(MAX_TRIMMED_TURNS)
            .find(|turn| length(*turn) <= input);
        let carried_on = match went_back_to {
            Some(turn) => threads.pop().and(Some(turn)),
            None => likeliest.map(|(at, _)| threads.remove(at)),
        };
        if threads.len() == MAX_THREADS {
            threads.remove(0);
        }
        threads.push(index);
        carried_on
    }
}

/// The latest request of each thread of a conversation, the most recent last.
type Threads = SmallVec<[u32; 4]>;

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
        longer += u64::from(request.input_tokens >= before.input_tokens + LEAST_GROWTH);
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

/// The largest power of two that the cached counts are all spaced by. A few counts could be so by
/// chance, and are trusted only as far as an eighth of the smallest.
fn step(requests: &[Request]) -> u32 {
    let hits = requests.iter().filter_map(Request::cached_tokens).filter(|cached| *cached > 0);
    let counts: FxHashSet<u32> = hits.collect();
    let Some(&least) = counts.iter().min() else { return CLOSING_TOKENS };
    let origin = if counts.len() >= 12 { least } else { 0 };
    let spacing = 1 << counts.iter().fold(1 << 20, |bits, count| bits | (count - origin)).trailing_zeros();
    let trusted = if counts.len() > 2 { spacing } else { 1 << (least / 8).max(1).ilog2() };
    CLOSING_TOKENS.max(trusted.min(spacing))
}
