//! The trace of a log that does not show its prompts, inferred from conversation ids, lengths and
//! cached counts.
//!
//! A request either carries on an earlier one, whose whole prompt it repeats, or opens a thread.
//! What openers find in the cache tells the lengths of the shared prefixes.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Node;
use super::draft::Draft;
use crate::logs::{ModelLog, Request};
use crate::{Error, Result};

/// Providers round cached counts down to this, and cache no prompt under the minimum.
const STEP: u32 = 128;
const MIN_CACHED: u32 = 1024;
/// A cached count is a shared prefix if at least one opener's hit in this many has it.
const RAREST_PREFIX: u64 = 50;
/// How many threads of one conversation, such as sub-agents, are followed at once.
const MAX_THREADS: usize = 8;

pub(super) fn draft(log: &ModelLog, prefix_tokens: Option<u32>) -> Result<Draft> {
    let requests = &log.requests[..];
    let mut draft = Draft::new(log, STEP);
    let (groups, source) = groups(log);
    let grows = history_is_resent(requests, &groups);
    let prefixes = match prefix_tokens {
        Some(length) => Vec::from_iter((length > 0).then_some(Prefix { length, typical_input: 0 })),
        None => shared_prefixes(requests, &earlier_turns(requests, &groups, grows, &[])),
    };
    let earlier = earlier_turns(requests, &groups, grows, &prefixes);
    let later_turns = earlier.iter().flatten().count();
    let says_nothing = |request: &Request| request.cached_tokens().unwrap_or(0) == 0;
    let could_be_cached = requests.iter().filter(|request| request.input_tokens >= MIN_CACHED).count() > 1;
    if prefix_tokens.is_none() && later_turns == 0 && could_be_cached && requests.iter().all(says_nothing) {
        return Err(Error::new(
            "the log shows no prompts, conversations or cache hits, so what its requests share is unknown",
        )
        .help(
            "give the length of their shared prefix: `--prefix-tokens N`, or a workload's `prefix_tokens`",
        ));
    }

    let mut openings = Openings::new(requests, &earlier, &prefixes, prefix_tokens);
    let mut conversations = groups.iter().copied().max().unwrap_or(0);
    for ((request, earlier), &group) in requests.iter().zip(&earlier).zip(&groups) {
        let earlier = earlier.map(|index| draft.trace.requests[index as usize]);
        let leaf = match earlier {
            Some(turn) if openings.nodes.get(&turn.input_tokens) != Some(&turn.leaf) => {
                draft.trace.nodes[turn.leaf as usize].end = request.input_tokens;
                turn.leaf
            }
            Some(turn) => draft.extend(turn.leaf, request.input_tokens),
            None => {
                let opening = openings.node(request, &mut draft);
                draft.extend(opening, request.input_tokens)
            }
        };
        conversations += u32::from(group == 0 && earlier.is_none());
        let conversation =
            if group != 0 { group } else { earlier.map_or(conversations, |turn| turn.conversation) };
        draft.send(request, leaf, conversation);
    }
    draft.trace.notes = notes(&prefixes, prefix_tokens.is_some(), later_turns, source);
    Ok(draft)
}

/// Each request's conversation, or 0, and what told them.
fn groups(log: &ModelLog) -> (Vec<u32>, Option<&'static str>) {
    let by = |number: fn(&Request) -> u32| log.requests.iter().map(number).collect::<Vec<_>>();
    if log.has_conversations() {
        return (by(|request| request.conversation), Some("conversation ids"));
    }
    let keys = by(|request| request.key);
    let (mut pairs, mut longer) = (0, 0);
    for (before, request) in successive(&log.requests, &keys) {
        pairs += 1;
        longer += u32::from(request.input_tokens >= before.input_tokens + STEP / 4);
    }
    if pairs >= 5 && f64::from(longer) >= 0.9 * f64::from(pairs) {
        return (keys, Some("keys, under each of which prompts only grow"));
    }
    (vec![0; keys.len()], None)
}

/// Each request of a group but the first, after the one before it.
fn successive<'a>(
    requests: &'a [Request],
    groups: &'a [u32],
) -> impl Iterator<Item = (&'a Request, &'a Request)> {
    let mut last = vec![None; groups.iter().max().map_or(0, |most| *most as usize + 1)];
    let grouped = requests.iter().zip(groups).filter(|(_, group)| **group != 0);
    grouped.filter_map(move |(request, group)| Some((last[*group as usize].replace(request)?, request)))
}

/// A session may send each question afresh. Then its later hits stop short of the turn before.
fn history_is_resent(requests: &[Request], groups: &[u32]) -> bool {
    let (mut hits, mut whole) = (0_u64, 0_u64);
    for (before, request) in successive(requests, groups) {
        if let Some(cached @ 1..) = request.cached_tokens() {
            hits += 1;
            whole += u64::from(cached + 2 * STEP > before.input_tokens);
        }
    }
    hits < 20 || whole * 20 >= hits
}

/// The request that each one carries on. In a group, that is the longest thread that fits in it.
/// Otherwise it is the latest under the same key whose length is what this one found cached.
fn earlier_turns(requests: &[Request], groups: &[u32], grows: bool, prefixes: &[Prefix]) -> Vec<Option<u32>> {
    let length = |index: u32| requests[index as usize].input_tokens;
    let mut threads =
        vec![SmallVec::<[u32; 4]>::new(); groups.iter().max().map_or(0, |most| *most as usize + 1)];
    // Requests not yet carried on, as a stack for each key and length: its top, and what is below each.
    let mut open: FxHashMap<(u32, u32), Option<u32>> = FxHashMap::default();
    let mut below = vec![None; requests.len()];
    let link = |((index, request), &group): ((u32, &Request), &u32)| {
        if group != 0 {
            let threads = &mut threads[group as usize];
            let fits =
                (0..threads.len()).filter(|&thread| grows && length(threads[thread]) <= request.input_tokens);
            let earlier =
                fits.max_by_key(|&thread| length(threads[thread])).map(|thread| threads.remove(thread));
            if threads.len() == MAX_THREADS {
                threads.remove(0);
            }
            threads.push(index);
            return earlier;
        }
        let cached = request.cached_tokens()?;
        let may_continue = cached > 0
            && request.input_tokens / STEP > cached / STEP
            && prefixes.iter().all(|prefix| prefix.length / STEP != cached / STEP);
        let top = open.get_mut(&(request.key, cached / STEP)).filter(|_| may_continue);
        let earlier = top.and_then(|top| std::mem::replace(top, below[(*top)? as usize]));
        below[index as usize] =
            open.entry((request.key, request.input_tokens / STEP)).or_default().replace(index);
        earlier
    };
    (0..).zip(requests).zip(groups).map(link).collect()
}

struct Prefix {
    length: u32,
    /// The mean length of the prompts that were seen to open with it.
    typical_input: u32,
}

/// The cached counts that are common among openers, shortest first.
fn shared_prefixes(requests: &[Request], earlier: &[Option<u32>]) -> Vec<Prefix> {
    #[derive(Default)]
    struct Tally {
        openers: u64,
        input: u64,
        later_turns: u64,
    }
    let mut tallies: BTreeMap<u32, Tally> = BTreeMap::new();
    for (request, earlier) in requests.iter().zip(earlier) {
        let Some(cached @ 1..) = request.cached_tokens() else { continue };
        let tally = tallies.entry(cached).or_default();
        if earlier.is_some() {
            tally.later_turns += 1;
        } else {
            tally.openers += 1;
            tally.input += u64::from(request.input_tokens);
        }
    }
    let openers: u64 = tallies.values().map(|tally| tally.openers).sum();
    let is_common = |tally: &Tally| {
        tally.openers * RAREST_PREFIX >= openers.max(1) && 2 * tally.openers >= tally.later_turns
    };
    let common = tallies.into_iter().filter(|(_, tally)| is_common(tally));
    common
        .map(|(length, tally)| Prefix { length, typical_input: (tally.input / tally.openers) as u32 })
        .collect()
}

/// The shared nodes that threads start from.
struct Openings<'a> {
    prefixes: &'a [Prefix],
    given: Option<u32>,
    /// What the first opener to hit under each key found cached.
    by_key: FxHashMap<u32, u32>,
    /// By length.
    nodes: FxHashMap<u32, u32>,
}

impl<'a> Openings<'a> {
    fn new(
        requests: &[Request],
        earlier: &[Option<u32>],
        prefixes: &'a [Prefix],
        given: Option<u32>,
    ) -> Self {
        let mut by_key = FxHashMap::default();
        for (request, _) in
            requests.iter().zip(earlier).filter(|(request, earlier)| request.key != 0 && earlier.is_none())
        {
            if let Some(cached) =
                request.cached_tokens().filter(|cached| prefixes.iter().any(|p| p.length == *cached))
            {
                by_key.entry(request.key).or_insert(cached);
            }
        }
        Self { prefixes, given, by_key, nodes: FxHashMap::default() }
    }

    /// The node that an opener starts from. A miss says nothing of its prefix, so it gets that of
    /// its key, or else that of the prompts most like it in length.
    fn node(&mut self, request: &Request, draft: &mut Draft) -> u32 {
        let input = request.input_tokens;
        let likely = || {
            let fitting = self.prefixes.iter().filter(|prefix| prefix.length <= input);
            let nearest =
                fitting.min_by_key(|prefix| prefix.typical_input.abs_diff(input)).map(|prefix| prefix.length);
            self.by_key.get(&request.key).copied().filter(|length| *length <= input).or(nearest)
        };
        let found = request
            .cached_tokens()
            .filter(|cached| *cached > self.given.filter(|n| *n <= input).unwrap_or(0));
        found.or_else(likely).map_or(Node::ROOT, |length| self.of_length(length, draft))
    }

    /// Common lengths are different prompts. A rare one carries on the longest of them that it can.
    fn of_length(&mut self, length: u32, draft: &mut Draft) -> u32 {
        if let Some(node) = self.nodes.get(&length) {
            return *node;
        }
        let common = self.prefixes.iter().map(|prefix| prefix.length).rfind(|common| *common <= length);
        let parent = common
            .filter(|common| *common < length)
            .map_or(Node::ROOT, |common| self.of_length(common, draft));
        let node = draft.extend(parent, length);
        draft.heads[node as usize] = common == Some(length);
        self.nodes.insert(length, node);
        node
    }
}

fn notes(prefixes: &[Prefix], given: bool, later_turns: usize, source: Option<&str>) -> Vec<String> {
    let lengths: Vec<_> = prefixes.iter().map(|prefix| prefix.length.to_string()).collect();
    let head = match (&lengths[..], given) {
        ([], true) => "Conversations are taken to share no prefix, as given.".to_owned(),
        ([], false) => {
            "No prefix that conversations share could be inferred; `--prefix-tokens N` gives one.".to_owned()
        }
        ([length], true) => {
            format!("Every prompt that is long enough opens with the same {length} tokens, as given.")
        }
        ([length], false) => format!(
            "A shared prefix of {length} tokens is inferred from the cached counts. Different prompts of that \
             length would look like one."
        ),
        _ => format!("Shared prefixes of {} tokens are inferred from the cached counts.", lengths.join(", ")),
    };
    let turns = match source {
        _ if later_turns == 0 => None,
        Some(source) => Some(format!(
            "{later_turns} requests are taken to repeat an earlier turn, going by the {source}."
        )),
        None => Some(format!(
            "{later_turns} requests are taken to repeat an earlier turn, whose length they found cached. A later turn \
             that missed looks like a new conversation, so gains from other keys or retention are understated."
        )),
    };
    [head].into_iter().chain(turns).collect()
}
