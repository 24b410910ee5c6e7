//! What a trace takes from a log's prefix names, resets and keys, and how it grows.

use prefixsim::logs::{Log, ReadOptions};
use prefixsim::trace::{Inference, Trace};

use super::log;
use crate::support::{Sandbox, assert_near};

/// Rows of conversation, key, prefix, event, input and cached tokens, a second apart.
fn trace<S: AsRef<str>>(rows: &[S]) -> Trace {
    let rows: String =
        rows.iter().enumerate().map(|(at, row)| format!("{at},10,{}\n", row.as_ref())).collect();
    of_text(&format!("time_s,output_tokens,conversation,key,prefix,event,input_tokens,cached_tokens\n{rows}"))
}

fn of_text(text: &str) -> Trace {
    let log = Log::from_reader("log.csv", text.as_bytes(), &ReadOptions::default()).unwrap();
    Trace::from_log(&log.models[0], None, 1).unwrap()
}

fn seen(trace: &Trace) -> Vec<u32> {
    trace.requests.iter().map(|request| request.seen_tokens).collect()
}

#[test]
fn a_named_prefix_is_as_long_as_its_hits_or_else_its_shortest_prompt() {
    assert_eq!(seen(&trace(&["a,,p,,3000,0", "b,,q,,3000,0", "c,,p,,4000,2048"])), [0, 0, 2048]);
    assert_eq!(
        seen(&trace(&["a,,p,,3500,", "b,,q,,3000,", "c,,p,,3200,", "d,,q,,9000,"])),
        [0, 0, 3200, 3000]
    );
}

#[test]
fn a_named_prefix_that_never_hits_is_too_short_to_be_cached() {
    let rows = (0..10).flat_map(|n| [format!("c{n},,p,,3000,0"), format!("c{n},,p,,4000,2944")]);
    assert_eq!(seen(&trace(&rows.collect::<Vec<_>>()))[2..4], [2944 / 2, 3000]);
}

#[test]
fn a_reset_starts_afresh_and_a_trimmed_prompt_goes_back_to_an_earlier_turn() {
    let reset = trace(&["a,,,user,3000,", "a,,,reset,4000,", "a,,,tool,5000,"]);
    assert_eq!(seen(&reset), [0, 0, 4000]);
    assert_eq!(reset.requests.iter().map(|request| request.turn).collect::<Vec<_>>(), [0, 0, 1]);
    let trimmed = trace(&["a,,,,8000,", "a,,,,9000,", "a,,,,10000,", "a,,,,9500,", "a,,,,11000,"]);
    assert_eq!(seen(&trimmed), [0, 8000, 9000, 9000, 9500]);
}

#[test]
fn keys_share_a_prefix_only_once_new_keys_are_seen_to_hit() {
    let rows = |first_hit: u32| -> Vec<String> {
        (0..20).flat_map(|n| [format!(",k{n},,,5000,{first_hit}"), format!(",k{n},,,5000,4096")]).collect()
    };
    let (apart, shared) = (trace(&rows(0)), trace(&rows(4096)));
    assert_eq!((seen(&apart)[2], seen(&shared)[2]), (0, 4096));
    assert!(
        apart.inferred.contains(&Inference::KeysKeptApart)
            && !shared.inferred.contains(&Inference::KeysKeptApart)
    );
}

#[test]
fn dropping_tenants_keys_is_not_forecast_to_share_their_documents() {
    let tenants = [
        "workload.rpm=40",
        "workload.prefix_tokens=1500",
        "workload.suffix_tokens=100",
        "workload.tenants=60",
        "workload.tenant_tokens=10000",
        "workload.key=tenant",
        "workload.buckets=1",
        "duration=2h",
    ];
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", log(&tenants, &[]));
    let replayed = format!(
        "model = 'gpt-5.2'\nretention = 'in_memory'\ntrials = 2\nfleet.profile = 'calm'\nworkload.trace = '{}'",
        sandbox.path("log.csv").display()
    );
    let forecast = crate::support::cell(&replayed, &["workload.key=none"]).figures.hit_ratio.value;
    let truth = crate::support::cell(super::CHAT, &[&tenants[..], &["workload.key=none"]].concat());
    // The true traffic shares 1,500 tokens that the log cannot show, so the forecast is a little low.
    let truth = truth.figures.hit_ratio.value;
    assert!((truth - 0.1..truth + 0.02).contains(&forecast), "{forecast} against {truth}");
}

#[test]
fn turns_that_are_known_only_by_their_hits_are_listed_as_an_assumption() {
    let names = |without: &[&str]| -> Vec<String> {
        let text = log(&["workload.turns=5", "workload.suffix_tokens=900", "duration=1h"], without);
        of_text(&text).assumptions().into_iter().map(|assumption| assumption.name).collect()
    };
    assert!(names(&["conversation"]).contains(&"trace.conversations".to_owned()));
    assert!(!names(&[]).contains(&"trace.conversations".to_owned()));
}

#[test]
fn a_fraction_of_a_copy_is_a_sample_of_whole_conversations() {
    let rows = (0..200).flat_map(|n| [format!("c{n},,p,,3000,2048"), format!("c{n},,p,,4000,2944")]);
    let trace = trace(&rows.collect::<Vec<_>>());
    for factor in [0.3, 1.6, 2.25] {
        let scaled = trace.scaled(factor).unwrap();
        let count = scaled.requests.len() as u32;
        assert_near(count.into(), 400.0 * factor, 4.0);
        // Each conversation repeats its own first turn, and all but one the prefix.
        assert_eq!(seen(&scaled).iter().sum::<u32>(), count / 2 * (3000 + 2048) - 2048);
    }
    assert!(trace.scaled(0.0).is_err() && trace.scaled(f64::NAN).is_err());
}
