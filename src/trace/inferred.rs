//! The trace of a log that does not show its prompts, inferred from conversation ids, lengths and
//! cached counts. What the requests that open a thread find in the cache tells what they share.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Node;
use super::draft::Draft;
use super::turns::{self, STEP, Turns};
use crate::logs::{ModelLog, Request};
use crate::units::Time;
use crate::{Error, Result};

/// Providers cache no shorter prompt.
const MIN_CACHED: u32 = 1024;
/// A cached count is a shared prefix if at least one opener's hit in this many has it.
const RAREST_PREFIX: u64 = 50;
/// A hit on other text, unused for this many minutes, means that one of this many openers wrote it.
const IDLE_MINUTES: i64 = 10;
const RECENT_OPENERS: usize = 64;

/// The lengths of the shared prefixes, each with the mean length of the prompts that open with it.
type Prefixes = BTreeMap<u32, u32>;

pub(super) fn draft(log: &ModelLog, given: Option<u32>) -> Result<Draft> {
    let (requests, turns) = (&log.requests[..], Turns::new(log));
    let prefixes = match given {
        Some(length) => Prefixes::from_iter((length > 0).then_some((length, 0))),
        None => shared_prefixes(requests, &turns),
    };
    let earlier = turns.earlier(&Vec::from_iter(prefixes.keys().copied()));
    let later_turns = earlier.iter().flatten().count();
    let says_nothing = |request: &Request| request.cached_tokens().unwrap_or(0) == 0;
    let could_be_cached = requests.iter().filter(|request| request.input_tokens >= MIN_CACHED).count() > 1;
    if given.is_none() && later_turns == 0 && could_be_cached && requests.iter().all(says_nothing) {
        let unknown =
            "the log shows no prompts, conversations or cache hits, so what its requests share is unknown";
        return Err(Error::new(unknown).help(
            "give the length of their shared prefix: `--prefix-tokens N`, or a workload's `prefix_tokens`",
        ));
    }

    let mut draft = Draft::new(log, STEP);
    let mut shared =
        Shared { prefixes: &prefixes, by_text: FxHashMap::default(), nodes: FxHashSet::default() };
    let mut conversations = turns::count(&turns.groups) as u32;
    for (index, opening) in openings(requests, &earlier, &prefixes, given).into_iter().enumerate() {
        let (request, group) = (&requests[index], turns.groups[index]);
        let earlier = earlier[index].map(|index| draft.trace.requests[index as usize]);
        let leaf = match earlier {
            Some(turn) if !shared.nodes.contains(&turn.leaf) => {
                draft.trace.nodes[turn.leaf as usize].end = request.input_tokens;
                turn.leaf
            }
            Some(turn) => draft.extend(turn.leaf, request.input_tokens),
            None => {
                let opening = shared.node(request.key, opening, &mut draft);
                draft.extend(opening, request.input_tokens)
            }
        };
        conversations += u32::from(group == 0 && earlier.is_none());
        let conversation =
            if group != 0 { group } else { earlier.map_or(conversations, |turn| turn.conversation) };
        draft.send(request, leaf, conversation);
    }
    draft.trace.notes.push(prefix_note(&prefixes, given.is_some()));
    let repeats =
        format!("An earlier turn is taken to be repeated in {later_turns} of {} requests", requests.len());
    draft.trace.notes.extend((later_turns > 0).then(|| match turns.source {
        Some(source) => format!("{repeats}, going by the {source}."),
        None => format!(
            "{repeats}, which found its length cached. A later turn that missed looks like a new \
             conversation, so gains from other keys or retention are understated."
        ),
    }));
    Ok(draft)
}

/// The cached counts that are common among openers.
fn shared_prefixes(requests: &[Request], turns: &Turns) -> Prefixes {
    #[derive(Default)]
    struct Tally {
        openers: u64,
        input: u64,
        /// Requests that only this count marks as later turns.
        followers: u64,
    }
    let mut tallies: FxHashMap<u32, Tally> = FxHashMap::default();
    for ((request, earlier), group) in requests.iter().zip(turns.earlier(&[])).zip(&turns.groups) {
        let Some(cached @ 1..) = request.cached_tokens() else { continue };
        let tally = tallies.entry(cached).or_default();
        if earlier.is_none() {
            tally.openers += 1;
            tally.input += u64::from(request.input_tokens);
        } else if *group == 0 {
            tally.followers += 1;
        }
    }
    let openers: u64 = tallies.values().map(|tally| tally.openers).sum();
    tallies.retain(|_, tally| {
        tally.openers * RAREST_PREFIX >= openers.max(1) && 2 * tally.openers >= tally.followers
    });
    tallies.into_iter().map(|(length, tally)| (length, (tally.input / tally.openers) as u32)).collect()
}

/// How much shared text each opener starts with. A hit tells. A miss gets the text that a later hit
/// shows it to have written, else the prefix of its key, else that of the prompts most like it.
fn openings(
    requests: &[Request],
    earlier: &[Option<u32>],
    prefixes: &Prefixes,
    given: Option<u32>,
) -> Vec<u32> {
    let openers = || requests.iter().enumerate().filter(|(index, _)| earlier[*index].is_none());
    let mut prefix_of_key = FxHashMap::default();
    for (_, request) in openers().filter(|(_, request)| request.key != 0) {
        if let Some(prefix) = request.cached_tokens().filter(|cached| prefixes.contains_key(cached)) {
            prefix_of_key.entry(request.key).or_insert(prefix);
        }
    }
    let mut lengths = vec![0; requests.len()];
    // Each key's openers so far, as a list: its last, and the one before each.
    let (mut last, mut before) = (FxHashMap::default(), vec![None; requests.len()]);
    let mut last_uses = FxHashMap::default();
    for (index, request) in openers() {
        let Request { key, input_tokens: input, arrival, .. } = *request;
        before[index] = last.insert(key, index as u32);
        let likely = || {
            let nearest = prefixes.range(..=input).min_by_key(|(_, typical)| typical.abs_diff(input));
            prefix_of_key.get(&key).filter(|length| **length <= input).or(nearest.map(|(length, _)| length))
        };
        let found =
            request.cached_tokens().filter(|cached| *cached > given.filter(|n| *n <= input).unwrap_or(0));
        lengths[index] = found.or_else(|| likely().copied()).unwrap_or(0);
        if let Some(length) = found.filter(|length| !prefixes.contains_key(length))
            && last_uses
                .insert((key, length), arrival)
                .is_none_or(|used| arrival - used > Time::MINUTE * IDLE_MINUTES)
        {
            let recent = std::iter::successors(before[index], |index| before[*index as usize]);
            let could_write = |&index: &usize| {
                (requests[index].cached_tokens().unwrap_or(0) + 1..=requests[index].input_tokens)
                    .contains(&length)
                    && (lengths[index] == 0 || prefixes.contains_key(&lengths[index]))
            };
            let writers = recent.take(RECENT_OPENERS).map(|index| index as usize).filter(could_write);
            if let Some(writer) = writers.min_by_key(|&index| requests[index].input_tokens) {
                lengths[writer] = length;
            }
        }
    }
    lengths
}

/// The nodes that threads start from.
struct Shared<'a> {
    prefixes: &'a Prefixes,
    /// By key and length.
    by_text: FxHashMap<(u32, u32), u32>,
    nodes: FxHashSet<u32>,
}

impl Shared<'_> {
    /// Each prefix is a prompt of its own, under any key. Other text, such as a document, belongs to
    /// one key and carries on the longest prefix that it can.
    fn node(&mut self, key: u32, length: u32, draft: &mut Draft) -> u32 {
        if length == 0 {
            return Node::ROOT;
        }
        let prefix = self.prefixes.range(..=length).next_back().map_or(0, |(prefix, _)| *prefix);
        let text = (if prefix == length { 0 } else { key }, length);
        if let Some(node) = self.by_text.get(&text) {
            return *node;
        }
        let parent = self.node(key, if prefix == length { 0 } else { prefix }, draft);
        let node = draft.extend(parent, length);
        draft.heads[node as usize] = prefix == length;
        self.by_text.insert(text, node);
        self.nodes.insert(node);
        node
    }
}

fn prefix_note(prefixes: &Prefixes, is_given: bool) -> String {
    let lengths: Vec<_> = prefixes.keys().map(u32::to_string).collect();
    match (&lengths[..], is_given) {
        ([], true) => "Conversations are taken to share no prefix, as given.".to_owned(),
        ([], false) => {
            "No prefix that conversations share could be inferred; `--prefix-tokens N` gives one.".to_owned()
        }
        ([length], true) => {
            format!("Every prompt that is long enough opens with the same {length} tokens, as given.")
        }
        ([length], false) => {
            format!("A shared prefix of {length} tokens is inferred from the cached counts.")
        }
        _ => format!("Shared prefixes of {} tokens are inferred from the cached counts.", lengths.join(", ")),
    }
}
