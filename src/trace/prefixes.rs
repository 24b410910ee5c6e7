//! The prefixes that conversations share, in a log that does not show its prompts.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Inference;
use super::turns::{self, Turns};
use crate::logs::Request;
use crate::units::Time;

/// A cached count is a shared prefix if at least one opener's hit in this many has it.
const RAREST_PREFIX: u64 = 50;
/// A named prefix is too short to be cached once this many openers have repeated it with no hit.
const CONVINCING_MISSES: u32 = 8;

pub(super) struct Prefixes {
    /// The lengths of those that have no name, each with the mean length of the prompts that open with it.
    pub unnamed: BTreeMap<u32, u32>,
    /// The length of each that the log names, by its number; 0 where only one thread opens with it.
    pub named: Vec<u32>,
    /// The length that the user gave.
    pub given: Option<u32>,
    /// An unnamed prefix is other text under each key.
    pub differ_by_key: bool,
}

impl Prefixes {
    pub(super) fn find(requests: &[Request], turns: &Turns, given: Option<u32>) -> Self {
        let earlier = turns.earlier(&[]);
        let unnamed = match given {
            Some(length) => BTreeMap::from_iter((length > 0).then_some((length, 0))),
            None => common_hits(requests, turns, &earlier),
        };
        let differ_by_key = given.is_none() && !unnamed.is_empty() && keys_stay_apart(requests);
        Self { unnamed, named: named_lengths(requests, turns, &earlier, given), given, differ_by_key }
    }

    pub(super) fn lengths(&self) -> Vec<u32> {
        let mut lengths: Vec<u32> = self.unnamed.keys().copied().collect();
        lengths.extend(self.named.iter().filter(|length| **length > 0).take(RAREST_PREFIX as usize));
        lengths
    }

    /// Whether `length` is that of a prefix which `request` may open with.
    pub(super) fn has(&self, request: &Request, length: u32) -> bool {
        self.within(request, length) == length
    }

    /// The longest prefix that the first `tokens` of `request` can hold; 0 for none.
    pub(super) fn within(&self, request: &Request, tokens: u32) -> u32 {
        match request.prefix {
            0 => self.unnamed.range(..=tokens).next_back().map_or(0, |(length, _)| *length),
            name => Some(self.named[name as usize]).filter(|length| *length <= tokens).unwrap_or(0),
        }
    }

    /// What was guessed, and the note that says so.
    pub(super) fn describe(&self) -> (Option<Inference>, String) {
        let lengths: Vec<_> = self.unnamed.keys().map(u32::to_string).collect();
        let named = self.named.iter().filter(|length| **length > 0).count();
        let note = match (&lengths[..], self.given) {
            (_, Some(0)) => "Conversations are taken to share no prefix, as given.".to_owned(),
            (_, Some(length)) if named > 0 => {
                format!("Each prefix that the log names has {length} tokens, as given.")
            }
            (_, Some(length)) => {
                format!("Every prompt that is long enough opens with the same {length} tokens, as given.")
            }
            _ if named > 0 => format!(
                "The log names the prefixes that conversations share, {named} in all. Each is taken to be as long \
                 as its first turns' usual hit or, with no cached counts to go by, as its shortest prompt."
            ),
            ([], None) => return (Some(Inference::Openings), Inference::Openings.sentence().to_owned()),
            ([length], None) => {
                format!("A shared prefix of {length} tokens is inferred from the cached counts.")
            }
            _ => format!(
                "Shared prefixes of {} tokens are inferred from the cached counts.",
                lengths.join(", ")
            ),
        };
        (self.given.is_none().then_some(Inference::PrefixLength), note)
    }
}

/// The cached counts that are common among openers with no named prefix.
fn common_hits(requests: &[Request], turns: &Turns, earlier: &[Option<u32>]) -> BTreeMap<u32, u32> {
    #[derive(Default)]
    struct Tally {
        openers: u64,
        input: u64,
        /// Requests that only this count marks as later turns.
        followers: u64,
    }
    let mut tallies: FxHashMap<u32, Tally> = FxHashMap::default();
    for ((request, earlier), group) in requests.iter().zip(earlier).zip(&turns.groups) {
        let (Some(cached @ 1..), 0) = (request.cached_tokens(), request.prefix) else { continue };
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

fn named_lengths(
    requests: &[Request],
    turns: &Turns,
    earlier: &[Option<u32>],
    given: Option<u32>,
) -> Vec<u32> {
    #[derive(Default, Clone)]
    struct Tally {
        openers: u32,
        shortest: Option<u32>,
        /// Openers that found nothing, although the one before had the same key.
        misses: u32,
        last_key: Option<u32>,
        hits: BTreeMap<u32, u32>,
    }
    let names: Vec<u32> = requests.iter().map(|request| request.prefix).collect();
    let mut tallies = vec![Tally::default(); turns::count(&names)];
    for ((request, earlier), group) in requests.iter().zip(earlier).zip(&turns.groups) {
        if request.prefix == 0 || (earlier.is_some() && *group != 0) {
            continue;
        }
        let tally = &mut tallies[request.prefix as usize];
        tally.openers += 1;
        tally.shortest = Some(request.input_tokens.min(tally.shortest.unwrap_or(u32::MAX)));
        let repeats_key = tally.last_key.replace(request.key) == Some(request.key);
        match request.cached_tokens() {
            Some(0) => tally.misses += u32::from(repeats_key),
            Some(cached) => *tally.hits.entry(cached).or_default() += 1,
            None => {}
        }
    }
    let least_hit = requests.iter().filter_map(Request::cached_tokens).filter(|cached| *cached > 0).min();
    let length = |tally: &Tally| {
        let shortest = tally.shortest.filter(|_| tally.openers > 1).unwrap_or(0);
        let usual_hit = tally.hits.range(..=shortest).max_by_key(|(_, times)| **times).map(|(hit, _)| *hit);
        // It still decides where requests go, so it keeps a length, well under any hit.
        let too_short = least_hit.filter(|_| tally.misses >= CONVINCING_MISSES).map(|least| least / 2);
        given.or(usual_hit).or(too_short).map_or(shortest, |length| length.min(shortest))
    };
    tallies.iter().map(length).collect()
}

/// Whether the log has several keys, and never shows one finding text that another wrote. Equal
/// lengths prove nothing, since each tenant may have a document of its own. Only a hit on a key's
/// first request does, late enough that the key cannot have been in use before the log began.
fn keys_stay_apart(requests: &[Request]) -> bool {
    let is_hit = |request: &Request| request.cached_tokens() > Some(0);
    let (mut last_use, mut firsts, mut longest_pause) = (FxHashMap::default(), Vec::new(), Time::ZERO);
    let known = || requests.iter().filter(|request| request.cached_tokens().is_some());
    for request in known() {
        match last_use.insert(request.key, request.arrival) {
            None => firsts.push(request),
            Some(before) if is_hit(request) => longest_pause = longest_pause.max(request.arrival - before),
            Some(_) => {}
        }
    }
    let quarter = known().next_back().map_or(Time::ZERO, |last| Time(last.arrival.0 / 4));
    firsts.retain(|first| first.arrival >= quarter.max(longest_pause * 2));
    let hits = firsts.iter().filter(|first| is_hit(first)).count();
    last_use.len() > 1 && (hits < 3 || hits * (RAREST_PREFIX as usize) < firsts.len())
}
