//! Faults that fill most of a log, and what may be said of them.

use std::collections::HashMap;
use std::fmt::Write;

use prefixsim::replay::Cause;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::planted::{diagnose, seconds};
use super::traffic::{App, Fault, GPT, HOUR_S, START_S, Traffic};
use crate::support::{Sandbox, assert_mentions, assert_near};

/// A chat that has a fault from some hour until the log ends.
fn never_mended(fault: Fault, from_hour: f64, hours: f64, logs_sessions: bool) -> Traffic {
    let chat = App {
        name: "chat",
        model: GPT,
        prefix: 7300,
        turns: 3..12,
        rpm: 3.0,
        message_tokens: 1500,
        pauses: 0.0,
        misses: 0.03,
    };
    Traffic { seed: 1, hours, apps: vec![chat], fault, during: from_hour * HOUR_S..f64::MAX, logs_sessions }
}

#[test]
fn a_short_healthy_start_sets_the_standard() {
    let faults = [
        (Fault::PrefixChanged(2100), Cause::PrefixChanged),
        (Fault::HistoryNotReused, Cause::HistoryNotReused),
    ];
    for (fault, code) in faults {
        for (from_hour, logs_sessions) in [(1.0, true), (1.0, false), (10.0, false)] {
            let (text, usd) = never_mended(fault, from_hour, 72.0, logs_sessions).log();
            let found = diagnose(&text).diagnosis;
            let [found] = &found[..] else { panic!("{fault:?}, {from_hour}, {logs_sessions}: {found:?}") };
            assert_eq!(found.code, code, "{found:?}");
            assert_near(seconds(&found.start).unwrap(), START_S + from_hour * HOUR_S, 900.0);
            assert_near(found.usd.unwrap(), usd, 0.15 * usd);
        }
    }
}

#[test]
fn the_first_rows_of_a_usage_export_can_set_the_standard() {
    let mut text =
        "start_time,end_time,num_model_requests,model,input_tokens,output_tokens,input_cached_tokens\n"
            .to_owned();
    for hour in 0..168 {
        let (start, cached) =
            (START_S + HOUR_S * f64::from(hour), if hour < 8 { 2_400_000 } else { 600_000 });
        writeln!(text, "{start},{},600,gpt-5.2,3000000,60000,{cached}", start + HOUR_S).unwrap();
    }
    let fault = &diagnose(&text).diagnosis[0];
    assert_eq!(fault.start.as_deref(), Some("2026-10-05T08:00:00Z"));
    assert_near(fault.usd.unwrap(), 160.0 * 1.8 * 1.575, 0.1);
}

fn shown(text: &str, flags: &[&str]) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", text);
    sandbox.run(&[&["replay", "log.csv", "--observed-only", "--no-files"], flags].concat()).exits(0).stdout
}

#[test]
fn the_end_of_a_chosen_period_is_not_the_end_of_the_log() {
    let (text, _) = never_mended(Fault::PrefixChanged(2100), 2.0, 5.0, true).log();
    assert_mentions(&shown(&text, &["--json"]), &["had not recovered when the log ends"]);
    let part = shown(&text, &["--json", "--until", "2026-10-05 04:00"]);
    assert_mentions(&part, &["had not recovered when the chosen period ends"]);
}

#[test]
fn a_column_of_an_unknown_kind_gives_the_group_by_number() {
    let mut traffic = never_mended(Fault::PrefixChanged(2100), 2.0, 5.0, true);
    traffic.apps[0].name = "patient-a";
    traffic.apps.push(App { name: "patient-b", ..traffic.apps[0].clone() });
    let text = traffic.log().0.replacen(",app,", ",created_by,", 1);
    for flags in [&[][..], &["--json"]] {
        let unasked = shown(&text, flags);
        assert_mentions(&unasked, &["created_by #", "--by"]);
        assert!(!unasked.contains("patient"), "{unasked}");
    }
    assert_mentions(&shown(&text, &["--json", "--by", "created_by"]), &["created_by patient-a"]);
}

#[test]
fn what_follow_ups_kept_is_left_out_where_only_hits_link_them() {
    let traffic = |logs_sessions| never_mended(Fault::PrefixChanged(2100), 2.0, 4.0, logs_sessions).log().0;
    let linked = diagnose(&traffic(true)).models.remove(0).reuse;
    assert_near(linked.follow_ups.unwrap().lost, 0.5, 0.15);

    let unlinked = diagnose(&traffic(false).replacen("prompt_cache_key", "unread_key", 1));
    let reuse = &unlinked.models[0].reuse;
    assert!(reuse.follow_ups.is_none() && reuse.by_turn.is_empty() && !reuse.by_length.is_empty());
    assert_mentions(&unlinked.notes.join(" "), &["only the turns that hit can be linked"]);
}

/// Conversations that draw one of four backends afresh on 30% of turns. A backend holds nothing of a
/// conversation until it has served it. Gives the log, and what pinning would save.
fn redrawn(seed: u64, chance_misses: f64) -> (String, f64) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut text = "time_s,model,conversation,input_tokens,cached_tokens,output_tokens\n".to_owned();
    let mut lost = 0;
    for conversation in 0..2500 {
        let (mut held, mut backend, mut before) = (HashMap::new(), 0, 0);
        for turn in 0..40 {
            let input = before.max(5000) + random.random_range(400..1600);
            if random.random_bool(0.3) {
                backend = random.random_range(0..4);
            }
            let found = held.insert(backend, input).unwrap_or(0);
            let [pinned, cached] = if random.random_bool(chance_misses) { [0, 0] } else { [before, found] };
            (lost, before) = (lost + pinned - cached, input);
            writeln!(text, "{},gpt-5.2,c{conversation},{input},{cached},200", 60 * conversation + 25 * turn)
                .unwrap();
            if random.random_bool(0.11) {
                break;
            }
        }
    }
    (text, f64::from(lost) * 1.575e-6)
}

#[test]
fn cold_misses_on_a_new_backend_are_part_of_scattering_and_chance_misses_are_not() {
    for (seed, chance_misses) in [(1, 0.0), (3, 0.03), (4, 0.06)] {
        let (text, usd) = redrawn(seed, chance_misses);
        let found = diagnose(&text).diagnosis;
        let [found] = &found[..] else { panic!("{found:?}") };
        assert_eq!(found.code, Cause::Scattered);
        assert_near(found.usd.unwrap(), usd, 0.15 * usd);
    }
}
