//! Results with figures chosen by the test.

use prefixsim::result::{
    Assumption, Basis, Causes, Cell, CostByCause, Figure, Figures, KeyRate, Latency, Percentile, RuleOfThumb,
    RunResult, Setup, Tokens,
};
use serde_json::{Value, json};

/// Names that would do harm if they were taken for markup, a formula or a path.
pub(super) const HOSTILE: [&str; 6] =
    ["</script><b>x</b>", "=1+1", "../x", "고객 지원 봇", "a|b `c \u{1b}[31m\u{0}", "\"quoted\", & more"];

/// A value with an interval of plus or minus a share of it.
pub(super) fn about(value: f64, share: f64) -> Figure {
    Figure::new(value, Some(value * (1.0 - share)), Some(value * (1.0 + share)))
}

pub(super) fn latency(p95: f64) -> Latency {
    let at =
        |value| Percentile { figure: about(value, 0.01), trial_low: value * 0.9, trial_high: value * 1.1 };
    Latency { mean: about(p95 * 0.6, 0.01), p50: at(p95 * 0.55), p95: at(p95), p99: at(p95 * 1.4) }
}

/// 30 requests a minute on a calm fleet, whose misses have all expired.
pub(super) fn cell(settings: Value, hit_ratio: f64, p95: f64) -> Cell {
    let (input, cached) = (1_000_000, (hit_ratio * 1e6) as u64);
    let retention = settings["retention"].as_str().unwrap_or("in_memory").to_owned();
    let buckets = settings["workload.buckets"].as_u64().unwrap_or(0);
    let key = |n| {
        let mean_rpm = 30.0 / buckets as f64;
        KeyRate {
            label: format!("bucket {n}"),
            mean_rpm,
            peak_rpm: (mean_rpm + 4.0 * mean_rpm.sqrt()) as u32,
        }
    };
    let (reads, misses) = (1500.0 * hit_ratio, 15_000.0 * (1.0 - hit_ratio));
    let bill = 3000.0 + reads + misses;
    Cell {
        settings: settings.as_object().unwrap().clone(),
        trials: 200,
        figures: Figures {
            requests: 1_800_000,
            rpm: about(30.0, 0.001),
            hit_ratio: about(hit_ratio, 0.001),
            request_hit_ratio: about(hit_ratio, 0.001),
            hit_ceiling: about(0.976, 0.0),
            usd_per_1k_requests: about(bill / 1314.0, 0.002),
            ttft_s: latency(p95),
            total_s: latency(p95 + 4.0),
            tokens: Tokens { input, cached, written: 0, output: 30_000 },
            uncached_tokens: Causes { expired: input - cached, ..Causes::default() },
            ..Figures::default()
        },
        usd_per_month: about(bill, 0.002),
        usd_per_month_no_cache: about(18_000.0, 0.002),
        usd_by_cause: CostByCause {
            cached: reads,
            uncached: Causes { expired: misses, ..Causes::default() },
            output: 3000.0,
            ..CostByCause::default()
        },
        rule_of_thumb: RuleOfThumb::for_rate(30.0, Some(15)),
        setup: Setup {
            model: "gpt-5.2".into(),
            provider: "azure".into(),
            retention_is_best_case: retention == "24h",
            retention,
            fleet: "calm".into(),
            machines: 256,
            slots: 32,
            overflow_rpm: Some(15),
            warmup_s: 3600.0,
            duration_s: 21_600.0,
            ..Setup::default()
        },
        key_rates: (0..buckets.min(32)).map(key).collect(),
        ..Cell::default()
    }
}

pub(super) fn run(name: &str, cells: Vec<Cell>) -> RunResult {
    let slots = Assumption {
        name: "fleet.slots".into(),
        of: "calm".into(),
        value: json!(32),
        basis: Basis::Assumed,
        source: "a guess at a batch size".into(),
        date: Some("2026-05-13".into()),
        range: Some([json!(8), json!(128)]),
    };
    let scenario = json!({ "name": name });
    RunResult { format: 1, scenario, cells, assumptions: vec![slots], ..RunResult::default() }
}

/// A tail with few buckets, and a cold cache with many unless retention is long.
pub(super) fn bucket_sweep() -> RunResult {
    let rows = [
        (1, 0.961, 18.0),
        (2, 0.961, 14.0),
        (3, 0.962, 9.0),
        (8, 0.962, 4.0),
        (32, 0.96, 2.5),
        (512, 0.36, 2.2),
    ];
    let cells = rows.iter().flat_map(|&(buckets, hit_ratio, p95)| {
        [("in_memory", hit_ratio), ("24h", 0.963)].map(|(retention, hit_ratio)| {
            let mut cell =
                cell(json!({ "workload.buckets": buckets, "retention": retention }), hit_ratio, p95);
            cell.figures.wait_s = latency(p95 - 2.0);
            cell.figures.overflow_share = about(0.5 / f64::from(buckets * buckets), 0.01);
            cell.setup = Setup { fleet: "busy".into(), slots: 1, tight: true, ..cell.setup };
            cell
        })
    });
    run("bucket-sweep", cells.collect())
}

/// A case for each hostile name, in a run and on an axis with such a name too.
pub(super) fn hostile() -> RunResult {
    let cells = HOSTILE
        .iter()
        .zip(1..)
        .map(|(name, n)| cell(json!({ "@case": name }), 0.15 * f64::from(n), f64::from(n)));
    run(HOSTILE[0], cells.collect())
}
