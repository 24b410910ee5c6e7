//! Sets each request beside what it could have reused, and prices the difference.

use rustc_hash::FxHashMap;

use super::labels::ModelLabels;
use super::openings::{AllOpenings, Expected};
use super::row::{Basis, Outcome, Row, share};
use super::turns::Turns;
use crate::logs::{ModelLog, Request};
use crate::replay::prices::Prices;
use crate::replay::result::Cost;
use crate::units::Time;

/// How many turns back a hit's end is looked for.
const MOST_TURNS_BACK: usize = 64;
/// An application's writes go unread if it has this many requests, and under this share continue one.
const REQUESTS_FOR_UNREAD: u64 = 5;
const FEW_FOLLOW_UPS: f64 = 0.05;

/// One model's requests, and the rules that they ran under.
pub(in crate::replay) struct Served<'a> {
    pub log: &'a ModelLog,
    pub prices: Prices<'a>,
    pub cost: Option<Cost>,
    /// The shortest prompt that is cached, where the model is known.
    pub min_tokens: Option<u32>,
    /// The documented grid of cached lengths.
    pub step_tokens: u32,
    pub overflow_rpm: Option<u32>,
}

/// What a request hands on to the turn after it.
#[derive(Clone, Copy)]
struct Thread {
    prefix: u32,
    first_input: u32,
    turn: u16,
    missed: bool,
    /// Its place among the rows, if it has one.
    row: Option<u32>,
}

impl Served<'_> {
    /// The bill of the requests that have a cached count.
    pub(in crate::replay) fn usd(&self) -> Option<f64> {
        self.cost.as_ref()?.usd
    }
}

/// In order of arrival.
pub(super) fn rows(served: &Served, labels: &ModelLabels) -> Vec<Row> {
    let (log, apps) = (served.log, &labels.apps[..]);
    let turns = Turns::new(log, apps, served.step_tokens);
    let openings = AllOpenings::new(log, apps, &turns);
    let is_single_turn = single_turn_apps(log, apps, &turns);
    let hits = log.requests.iter().filter_map(Request::cached_tokens).filter(|cached| *cached > 0);
    // A model that is not known and never hit may have no cache at all.
    let min_tokens = served.min_tokens.or_else(|| hits.min()).unwrap_or(u32::MAX);
    let has_times = log.check_replayable().is_ok();
    let mut last_uses: FxHashMap<(u32, u32), Time> = FxHashMap::default();
    let mut started = vec![false; is_single_turn.len()];
    let mut threads: Vec<Thread> = Vec::with_capacity(apps.len());
    let mut rows: Vec<Row> = Vec::with_capacity(apps.len());
    for ((index, request), key_rpm) in log.requests.iter().enumerate().zip(key_rates(log, apps)) {
        let (app, earlier) = (apps[index], turns.earlier(index));
        let last_use = last_uses.insert((app, request.key), request.arrival);
        let is_first = !std::mem::replace(&mut started[app as usize], true) && !log.clock.is_summed;
        let before = earlier.map(|earlier| threads[earlier]);
        let opening = openings.get(app, request.key);
        let cached = request.cached_tokens().unwrap_or(0);
        let mut expected = match before {
            Some(thread) => follow_up(&log.requests, index, &turns, thread, min_tokens),
            None => opening.expect(request, calls(log, request), turns.slack),
        };
        if is_first {
            expected = Expected { reusable: cached, outcome: Outcome::Hit, ..expected };
        }
        let thread = Thread {
            prefix: expected.prefix,
            first_input: before.map_or(request.input_tokens, |before| before.first_input),
            turn: before.map_or(0, |before| before.turn.saturating_add(1)),
            missed: expected.outcome != Outcome::Hit,
            row: request.cached_tokens().map(|_| rows.len() as u32),
        };
        threads.push(thread);
        if expected.outcome == Outcome::AtEarlierTurn
            && let Some(row) = turn_after_hit(&log.requests, index, &turns).and_then(|turn| threads[turn].row)
        {
            rows[row as usize].is_known_move = true;
        }
        if request.cached_tokens().is_none() {
            continue;
        }

        let rates = served.prices.rates(log, request);
        let lost = expected.reusable - cached;
        let rewritten = lost.min(request.written_tokens);
        let pays_for_writes = request.written_tokens > 0 && rates.written > rates.input;
        let is_unread = pays_for_writes
            && match log.clock.is_summed {
                true => cached < request.written_tokens / 10,
                false => is_single_turn[app as usize] && !opening.has_unlinked_turns(),
            };
        let needed = lost.max(expected.prefix.saturating_sub(cached));
        let unread = if is_unread { request.written_tokens.saturating_sub(needed) } else { 0 };
        let extra_usd = f64::from(rewritten) * (rates.written - rates.cached)
            + f64::from(lost - rewritten) * (rates.input - rates.cached)
            + f64::from(unread) * (rates.written - rates.input);
        let since = earlier.map(|earlier| log.requests[earlier].arrival).or(last_use).filter(|_| has_times);
        rows.push(Row {
            time: log.start + request.arrival,
            calls: calls(log, request),
            input: request.input_tokens,
            cached,
            reusable: expected.reusable,
            unread,
            usd: served.prices.billed(&rates, request) as f32,
            usd_no_cache: Prices::without_cache(&rates, request) as f32,
            extra_usd: extra_usd as f32,
            pause_s: since.map_or(f32::NAN, |since| (request.arrival - since).secs() as f32),
            labels: labels.sets[index],
            labels_before: labels.sets[earlier.unwrap_or(index)],
            key: request.key,
            key_rpm,
            turn: thread.turn,
            basis: if log.clock.is_summed { Basis::Summed } else { expected.basis },
            outcome: match expected.outcome {
                Outcome::Hit if unread > request.input_tokens / 10 => Outcome::Unread,
                outcome => outcome,
            },
            is_hot: has_times && served.overflow_rpm.is_some_and(|limit| u32::from(key_rpm) > limit),
            has_new_key: request.key != 0 && last_use.is_none(),
            follows_a_miss: before.is_some_and(|before| before.missed && before.turn > 0),
            is_known_move: false,
            pays_for_writes,
        });
    }
    rows
}

/// A row of an export that does not count its calls is taken to sum many.
fn calls(log: &ModelLog, request: &Request) -> u32 {
    const MANY: u32 = 100;
    if log.lacks_call_counts { MANY } else { request.calls }
}

/// A follow-up could have reused the whole prompt of the turn before.
fn follow_up(requests: &[Request], index: usize, turns: &Turns, thread: Thread, min_tokens: u32) -> Expected {
    let mut earlier = std::iter::successors(turns.earlier(index), |turn| turns.earlier(*turn))
        .take(MOST_TURNS_BACK)
        .map(|turn| &requests[turn]);
    let (cached, prefix) = (requests[index].cached_tokens().unwrap_or(0), thread.prefix);
    let whole = Expected { reusable: cached, prefix, basis: Basis::FollowUp, outcome: Outcome::Hit };
    let Some(before) = earlier.next() else { return whole };
    let repeated = before.input_tokens;
    let is_too_short = cached == 0 && repeated < min_tokens.saturating_add(turns.slack);
    if is_too_short || cached + turns.slack.max(repeated / 50) >= repeated {
        return whole;
    }
    let ends_at = |turn: &Request| (cached..=cached + turns.slack).contains(&turn.input_tokens);
    let outcome = match cached {
        0 => Outcome::Nothing,
        _ if cached + turns.slack < prefix => Outcome::InsidePrefix,
        _ if cached <= prefix
            || cached + turns.slack < thread.first_input
            || before.cached_tokens() == Some(cached) =>
        {
            Outcome::AtPrefix
        }
        _ if earlier.take_while(|turn| turn.input_tokens >= cached).any(ends_at) => Outcome::AtEarlierTurn,
        _ => Outcome::Elsewhere,
    };
    Expected { reusable: repeated.saturating_sub(turns.usual_shortfall).max(cached), outcome, ..whole }
}

/// The turn that followed the one at which a request's hit ends.
fn turn_after_hit(requests: &[Request], index: usize, turns: &Turns) -> Option<usize> {
    let cached = requests[index].cached_tokens()?;
    let follows_as_much =
        |turn: &usize| turns.earlier(*turn).is_some_and(|before| requests[before].input_tokens >= cached);
    std::iter::successors(turns.earlier(index), |turn| turns.earlier(*turn))
        .take(MOST_TURNS_BACK)
        .take_while(follows_as_much)
        .last()
}

/// For each application, whether next to none of its requests continue another.
fn single_turn_apps(log: &ModelLog, apps: &[u32], turns: &Turns) -> Vec<bool> {
    let count = apps.iter().max().map_or(0, |most| *most as usize + 1);
    let (mut requests, mut follow_ups) = (vec![0; count], vec![0; count]);
    for (index, app) in apps.iter().enumerate() {
        requests[*app as usize] += u64::from(calls(log, &log.requests[index]));
        follow_ups[*app as usize] += u64::from(turns.earlier(index).is_some());
    }
    let is_single = |(all, later)| all >= REQUESTS_FOR_UNREAD && share(later, all) < FEW_FOLLOW_UPS;
    requests.into_iter().zip(follow_ups).map(is_single).collect()
}

/// For each request, how many its key had in the last 60 s. Without a key, its application counts.
fn key_rates(log: &ModelLog, apps: &[u32]) -> impl Iterator<Item = u16> {
    let requests = &log.requests;
    let keys = requests.iter().map(|request| request.key).max().unwrap_or(0);
    let counter = move |index: usize| match requests[index].key {
        0 => (keys + 1 + apps[index]) as usize,
        key => key as usize,
    };
    let mut in_window = vec![0_u32; (0..requests.len()).map(counter).max().unwrap_or(0) + 1];
    let mut oldest = 0;
    (0..requests.len()).map(move |index| {
        while requests[index].arrival - requests[oldest].arrival >= Time::MINUTE {
            in_window[counter(oldest)] -= 1;
            oldest += 1;
        }
        in_window[counter(index)] += 1;
        u16::try_from(in_window[counter(index)]).unwrap_or(u16::MAX)
    })
}
