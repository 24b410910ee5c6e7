//! Planted faults are named, dated and priced, and healthy logs raise no alarm.

use prefixsim::logs::{Log, ReadOptions};
use prefixsim::replay::{Cause, Diagnosis, ReplayOptions, ReplayResult, replay};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::traffic::{App, CLAUDE, Fault, GPT, HOUR_S, START_S, Traffic};

/// How many kinds of traffic each test tries. Set `PLANTED_SEEDS` for a wider search.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("PLANTED_SEEDS").map_or(6, |count| count.parse().unwrap())
}

pub(super) fn diagnose(text: &str) -> ReplayResult {
    let log = Log::from_reader("log", text.as_bytes(), &ReadOptions::default()).unwrap();
    let options = ReplayOptions { observed_only: true, ..ReplayOptions::default() };
    replay(&log, &options, |_| Ok(()), &Default::default()).unwrap()
}

pub(super) fn seconds(time: &Option<String>) -> Option<f64> {
    Some(time.as_ref()?.parse::<jiff::Timestamp>().unwrap().as_second() as f64)
}

/// Some hours of a chat, and perhaps of an agent and a classifier. A fault lasts from one to three
/// hours, or with every third seed for the whole log.
fn traffic(seed: u64, fault: Fault) -> Traffic {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let misses = random.random_range(0.0..0.08);
    let chat = App {
        name: "chat",
        model: if random.random_bool(0.3) { CLAUDE } else { GPT },
        prefix: random.random_range(5000..14000),
        turns: 3..random.random_range(8..24),
        rpm: random.random_range(5.0..10.0),
        message_tokens: random.random_range(1200..3000),
        pauses: 0.03,
        misses,
    };
    let agent = App { name: "agent", model: GPT, prefix: 20_000, turns: 10..40, rpm: 2.0, ..chat.clone() };
    let classifier =
        App { name: "classifier", prefix: 2000, turns: 1..2, message_tokens: 400, ..agent.clone() };
    let mut apps = vec![chat, agent, classifier];
    apps.truncate(random.random_range(1..=3));
    match fault {
        Fault::WritesNotRead => apps[0].model = CLAUDE,
        Fault::PrefixChanged(..1024) => apps[0].model = GPT,
        Fault::Expired => apps[0].pauses = 0.35,
        Fault::HotKey => (apps[0].model, apps[0].rpm) = (GPT, apps[0].rpm + 25.0),
        _ => {}
    }
    let from = random.random_range(1.0..4.0) * HOUR_S;
    let is_whole = seed % 3 == 2 && !matches!(fault, Fault::PrefixChanged(_));
    let during = if is_whole { 0.0..f64::MAX } else { from..from + random.random_range(1.0..3.0) * HOUR_S };
    Traffic { seed, hours: if is_whole { 3.0 } else { 7.5 }, apps, fault, during, logs_sessions: true }
}

/// What is wrong with the diagnosis of some traffic, if anything.
fn error(traffic: &Traffic, code: Cause) -> Option<String> {
    let (text, usd) = traffic.log();
    let found = diagnose(&text).diagnosis;
    let is_right = |fault: &Diagnosis| {
        let is_near =
            |time, planted: f64| seconds(time).is_some_and(|time| (time - START_S - planted).abs() <= 900.0);
        let is_dated = match traffic.during.start {
            0.0 => fault.start.is_none() && fault.end.is_none(),
            start => is_near(&fault.start, start) && is_near(&fault.end, traffic.during.end),
        };
        let is_named =
            traffic.apps.len() == 1 || fault.group.as_ref().is_some_and(|group| group.contains("chat"));
        let is_priced = fault.usd.is_some_and(|found| (found / usd - 1.0).abs() <= 0.15);
        fault.code == code && is_dated && is_named && is_priced && !fault.message.contains("secret")
    };
    (found.len() != 1 || !is_right(&found[0])).then(|| format!("{traffic:?} cost ${usd:.2}, but: {found:?}"))
}

#[track_caller]
fn assert_found(code: Cause, traffic: impl Fn(u64) -> Traffic) {
    let errors: Vec<String> = seeds().filter_map(|seed| error(&traffic(seed), code)).collect();
    assert!(errors.is_empty(), "{} wrong:\n\n{}", errors.len(), errors.join("\n\n"));
}

#[test]
fn a_changed_prefix() {
    assert_found(Cause::PrefixChanged, |seed| {
        traffic(seed, Fault::PrefixChanged([2100, 40, 4000][seed as usize % 3]))
    });
}

#[test]
fn a_changed_prefix_in_single_requests_or_without_session_ids() {
    assert_found(Cause::PrefixChanged, |seed| {
        let mut traffic = Traffic { logs_sessions: false, ..traffic(seed, Fault::PrefixChanged(2100)) };
        if seed % 2 == 0 {
            traffic.apps[0].turns = 1..2;
            traffic.apps[0].model = GPT;
        }
        traffic
    });
}

#[test]
fn history_that_is_not_reused() {
    assert_found(Cause::HistoryNotReused, |seed| traffic(seed, Fault::HistoryNotReused));
}

#[test]
fn writes_that_are_not_read() {
    assert_found(Cause::WritesNotRead, |seed| traffic(seed, Fault::WritesNotRead));
}

#[test]
fn entries_that_expire() {
    assert_found(Cause::Expired, |seed| traffic(seed, Fault::Expired));
}

#[test]
fn scattered_conversations() {
    assert_found(Cause::Scattered, |seed| traffic(seed, Fault::Scattered(3 + seed as usize % 4)));
}

#[test]
fn a_hot_key() {
    assert_found(Cause::HotKey, |seed| traffic(seed, Fault::HotKey));
}

#[test]
fn healthy_logs_raise_no_alarm() {
    for seed in seeds() {
        let mut traffic = Traffic { logs_sessions: seed % 3 > 0, ..traffic(seed, Fault::None) };
        // Keys that run hot and do not suffer for it are healthy too.
        if seed % 4 == 1 {
            (traffic.apps[0].rpm, traffic.hours) = (150.0, 1.0);
        }
        let result = diagnose(&traffic.log().0);
        assert_eq!(result.diagnosis, [], "{traffic:?}");
        let bill = result.bill.unwrap();
        let parts = bill.usd_best_reuse.unwrap() + bill.gap.iter().map(|part| part.usd).sum::<f64>();
        assert!((parts / bill.usd - 1.0).abs() < 1e-4, "{bill:?}");
    }
}
