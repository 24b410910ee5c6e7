//! The shapes of traffic and of prompts, worked out on paper.

use std::collections::BTreeSet;

use prefixsim::units::Time;

use super::{first_cached, on_paper, served};
use crate::support::{assert_agrees, assert_near};

fn requests_by_hour<const HOURS: usize>(sets: &str) -> [usize; HOURS] {
    let served = served(&format!("duration={HOURS}h; {sets}"));
    let hour = |arrival: Time| (arrival.0 / Time::HOUR.0) as usize;
    std::array::from_fn(|index| served.iter().filter(|(request, _)| hour(request.arrival) == index).count())
}

fn inputs<const N: usize>(sets: &str) -> [u32; N] {
    let served = served(sets);
    std::array::from_fn(|index| served[index].0.input_tokens)
}

#[test]
fn a_curve_keeps_the_mean_rate() {
    assert_eq!(requests_by_hour("workload.curve={period='3h',levels=[1,0,5]}"), [300, 0, 1500, 300]);
}

#[test]
fn a_spike_multiplies_the_rate() {
    assert_eq!(requests_by_hour("workload.spike={at='1h',lasts='30m',factor=3}"), [600, 1200, 600]);
}

#[test]
fn a_batch_repeats_its_window() {
    assert_eq!(requests_by_hour("workload.start=1h; workload.end=90m; workload.every=2h"), [0, 300, 0, 300]);
}

#[test]
fn the_timeline_follows_the_clock() {
    let timeline = on_paper("workload.spike={at='90m',lasts='1m',factor=3}").timeline;
    let busy: Vec<_> =
        timeline.iter().filter(|step| step.rpm != 10.0).map(|step| (step.start_s, step.rpm)).collect();
    assert_eq!((timeline.len(), busy), (60, vec![(5400.0, 30.0)]));
    assert!(on_paper("").timeline.is_empty());
}

/// A second workload sends five requests after the first has stopped.
fn after_another(more: &str) -> prefixsim::result::Cell {
    let each = "rpm=10, arrivals='paced', prefix_tokens=2048, suffix_tokens=0";
    on_paper(&format!(
        "workload=[{{name='a', end='1h', {each}}}, {{name='b', start='61m', end='61.5m', {each}}}]; warmup=0; {more}"
    ))
}

#[test]
fn workloads_have_figures_of_their_own_and_share_a_named_prefix() {
    let misses = |more: &str| {
        let cell = after_another(more);
        let [a, b] = [0, 1].map(|index| &cell.workloads[index].figures);
        assert_eq!([a.requests, b.requests, cell.figures.requests], [600, 5, 605]);
        [a, b].map(|figures| (figures.tokens.input - figures.tokens.cached) / 2048)
    };
    assert_eq!(misses(""), [1, 1]);
    assert_eq!(misses("workload.prefix=system"), [1, 0]);
    assert_eq!(misses("workload.prefix=system; workload.buckets=1; workload.b.key_group=own"), [1, 1]);
}

#[test]
fn each_workload_writes_under_its_own_retention() {
    let late = "workload.prefix=system; workload.b.start=100m; workload.b.end=101m";
    let hits =
        |more: &str| after_another(&format!("{late}; {more}")).workloads[1].figures.request_hit_ratio.value;
    assert_eq!([hits("workload.b.retention=24h"), hits("workload.a.retention=24h")], [0.9, 1.0]);
}

#[test]
fn popularity_follows_zipfs_law() {
    let served = served(
        "duration=40h; workload.tenants=3; workload.tenant_skew=1; workload.prefixes=2; workload.prefix_skew=2",
    );
    let share = |count: usize| count as f64 / served.len() as f64;
    for (rank, expected) in [(0, 6.0 / 11.0), (1, 3.0 / 11.0), (2, 2.0 / 11.0)] {
        assert_near(
            share(served.iter().filter(|(request, _)| request.tenant() == rank).count()),
            expected,
            0.01,
        );
    }
    assert_near(share(served.iter().filter(|(request, _)| request.variant() == 0).count()), 0.8, 0.01);
}

#[test]
fn the_worst_tenant_is_the_one_whose_key_goes_cold() {
    let tenants = "workload.arrivals=poisson; workload.rpm=1.8; workload.tenants=2; workload.tenant_skew=3";
    let worst =
        on_paper(&format!("{tenants}; workload.key=tenant; duration=2d; trials=20")).worst_tenant.unwrap();
    assert_eq!(worst.tenant, 2);
    assert_agrees(worst.hit_ratio, super::theory::idle_hit_ratio(1.8 / 9.0), 0.01);
}

#[test]
fn auto_buckets_are_sized_for_each_prefix() {
    // The two prefixes run at 60 and 15 RPM.
    let served =
        served("workload.rpm=75; workload.prefixes=2; workload.prefix_skew=2; workload.buckets=auto");
    let keys = |variant| {
        let own = served.iter().filter(|(request, _)| request.variant() == variant);
        own.map(|(request, _)| request.key.to_string()).collect::<BTreeSet<_>>().len()
    };
    assert_eq!([keys(0), keys(1)], [6, 2]);
}

#[test]
fn key_rates_are_those_of_each_bucket() {
    let rates = on_paper("workload.rpm=60; workload.buckets=3; workload.bucket_by=round_robin").key_rates;
    let rates: Vec<_> =
        rates.iter().map(|rate| (rate.label.as_str(), rate.mean_rpm, rate.peak_rpm)).collect();
    assert_eq!(rates, [("bucket 1", 20.0, 20), ("bucket 2", 20.0, 20), ("bucket 3", 20.0, 20)]);
}

#[test]
fn a_fan_out_misses_together_unless_it_is_primed() {
    let fan = "workload.rpm=4; workload.fan_out=4; workload.document_tokens=1024; fleet.prefill_tps=1000";
    assert_eq!(first_cached(fan), [0, 0, 0, 0, 2048, 2048, 2048, 2048]);
    assert_eq!(first_cached(&format!("{fan}; workload.prime=true")), [0, 3072, 3072, 3072, 2048, 3072]);
}

#[test]
fn nothing_after_volatile_text_matches_once_it_has_changed() {
    let volatile = |changes: &str| format!("workload.volatile={{at=1300,changes='{changes}'}}");
    assert_eq!(first_cached(&volatile("request")), [0, 1280, 1280]);
    assert_eq!(first_cached(&volatile("18s")), [0, 2048, 2048, 1280, 2048]);
    assert_eq!(
        first_cached(&format!("{}; workload.turns=2", volatile("conversation"))),
        [0, 2048, 1280, 2048]
    );
    assert_eq!(first_cached("workload.volatile={at=1023,changes='request'}"), [0, 0, 0]);
}

#[test]
fn a_rollout_makes_the_prefix_new() {
    assert_eq!(first_cached("workload.rollout=12s"), [0, 2048, 0, 2048]);
    assert_eq!(on_paper("workload.rollout=90m").figures.uncached_tokens.new, 2048);
}

const LONG_TALK: &str =
    "workload.rpm=1; workload.turns=5; workload.suffix_tokens=512; workload.output_tokens=512";

#[test]
fn compaction_replaces_the_history_with_a_summary() {
    let compact = format!("{LONG_TALK}; workload.compact={{at=4000,to=128}}");
    assert_eq!(inputs(&compact), [2560, 3584, 2688, 3712, 2688]);
    assert_eq!(first_cached(&compact), [0, 2560, 2048, 2688, 2048]);
}

#[test]
fn reasoning_is_billed_but_not_carried_into_the_next_prompt() {
    let reasoning = format!("{LONG_TALK}; workload.reasoning_share=0.75");
    assert_eq!(inputs(&reasoning), [2560, 3200, 3840]);
    assert_eq!(on_paper(&reasoning).figures.tokens.output, 60 * 512);
}

#[test]
fn a_conversation_ends_at_the_context_limit() {
    // The third prompt would be 272,560 tokens, so each conversation has two of its five turns.
    assert_eq!(on_paper(&format!("{LONG_TALK}; workload.prefix_tokens=270000")).figures.rpm.value, 0.4);
}

#[test]
fn pings_keep_a_prompt_warm_and_cost_money_but_have_no_latency() {
    let rare = "workload.rpm=0.05; workload.output_tokens=100; fleet.decode_tps=10";
    assert_eq!(on_paper(rare).figures.hit_ratio.value, 0.0);
    let figures = on_paper(&format!("{rare}; workload.keep_alive={{every='4.5m',for='1h'}}")).figures;
    assert_eq!((figures.requests, figures.pings, figures.hit_ratio.value), (3, 12, 1.0));
    assert_eq!(figures.total_s.mean.value, 10.0);
    let (read, output) = (5.0 * 2048.0 * 0.175, (100.0 + 4.0) * 14.0);
    assert_near(figures.usd_per_1k_requests.value, (read + output) / 1000.0, 1e-9);
}

#[test]
fn pings_count_towards_the_overflow_rate() {
    let overflows = |every: &str| {
        let served = served(&format!("workload.keep_alive={{every='{every}',for='1h'}}"));
        served.iter().filter(|(_, outcome)| outcome.overflowed).count() as f64 / served.len() as f64
    };
    assert_eq!([overflows("7s"), overflows("4s")], [0.0, 0.25], "20 a minute, with a ping in each gap");
}
