//! How often a fit recovers the truth: random hidden fleets under ten kinds of traffic.

use std::collections::BTreeMap;

use prefixsim::fit::Field::*;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::hidden::{INSIDE, fitted};

const TURNS: &str = "workload.turns=10 workload.suffix_tokens={median=800,p95=4000} \
                     workload.think_time={median='40s',p95='15m'}";
const TRAFFIC: [&str; 10] = [
    "",
    "workload.suffix_tokens=100",
    "workload.suffix_tokens=100 workload.buckets=1",
    "workload.buckets=100",
    "TURNS workload.key=conversation",
    "TURNS",
    "TURNS workload.document_tokens={median=20000,p95=50000}",
    "workload.suffix_tokens=100 workload.buckets=3",
    "workload.key=request cache.share_across_keys=true",
    "fleet.congestion=[{start='2h',lasts='1h',delay={median='5s',p95='60s'}}]",
];

#[test]
#[ignore = "takes minutes; run it with --ignored --nocapture"]
fn survey() {
    let mut tallies: BTreeMap<_, [u32; 3]> = BTreeMap::new();
    for seed in 200..220 {
        let (kind, mut stream) = (seed % TRAFFIC.len(), SplitMix64::seed_from_u64(seed as u64));
        let mut between = |low: f64, high: f64| stream.random_range(low.ln()..high.ln()).exp();
        let (overhead, idle) = (between(0.3, 2.5), between(120.0, 1200.0));
        let slots = if kind == 7 { between(1.0, 3.5).round() } else { 32.0 };
        let truth = BTreeMap::from([
            (Overhead, overhead),
            (OverheadP95, overhead * between(1.2, 2.5)),
            (PrefillTps, between(4e3, 6e4)),
            (CachedTps, between(1.5e5, 1e6)),
            (DecodeTps, if kind == 7 { between(50.0, 70.0) / slots } else { between(25.0, 150.0) }),
            (Stray, between(0.01, 0.15)),
            (Idle, if kind == 8 { 450.0 } else { idle }),
            (Machines, between(24.0, 800.0).round()),
            (Slots, slots),
            (MemoryTokens, if kind == 6 { between(1.5e5, 4e5).round() } else { 2e6 }),
            (ShareAcrossKeys, f64::from(kind == 8)),
            (Replicas, 1.0),
        ]);
        let plain = [PrefillTps, CachedTps, DecodeTps, Stray, Machines, Slots, MemoryTokens];
        let sets = format!(
            "seed={seed} duration=330m fleet.overhead={{median={overhead},p95={}}} cache.idle={{min={},max={}}} {} {}",
            truth[&OverheadP95],
            truth[&Idle] * 0.6,
            truth[&Idle] * 1.4,
            plain.map(|field| format!("fleet.{}={}", field.name(), truth[&field])).join(" "),
            TRAFFIC[kind].replace("TURNS", TURNS)
        );
        for (columns, without) in [("all columns", &[][..]), ("no machine or wait", INSIDE)] {
            for (field, estimate) in fitted(&[&sets.split_whitespace().collect::<Vec<_>>()], without).fleet {
                let Some(&truth) = truth.get(&field) else { continue };
                let holds =
                    (estimate.low.unwrap_or(0.0)..=estimate.high.unwrap_or(f64::MAX)).contains(&truth);
                let marks = [true, (estimate.value - truth).abs() <= 0.15 * truth, holds];
                if !holds {
                    println!("seed {seed}, {columns}: {field:?} is {truth}, not {estimate:?}");
                }
                let tally = tallies.entry((columns, field)).or_default();
                tally.iter_mut().zip(marks).for_each(|(count, mark)| *count += u32::from(mark));
            }
        }
    }
    for ((columns, field), [fitted, near, held]) in &tallies {
        println!("{columns}, {}: {fitted} fitted, {near} within 15%, {held} in the interval", field.name());
    }
    let sum = |at: usize| f64::from(tallies.values().map(|tally| tally[at]).sum::<u32>());
    assert!(sum(2) >= 0.93 * sum(0));
}
