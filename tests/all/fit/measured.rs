//! A run's report puts `measured` figures beside its own.

use prefixsim::report::Report;

use crate::support::{assert_mentions, run};

/// Every request takes exactly 2 s, and after the first they all hit 2,048 of 4,096 tokens.
const EXACT: &str = r#"
model = "gpt-5.2"
retention = "in_memory"
duration = "20m"
warmup = "5m"
trials = 2
fleet = { profile = "calm", overhead = "2s", prefill_tps = "instant", cached_tps = "instant", decode_tps = "instant", stray = 0 }
workload = [
    { name = "a", rpm = 2, arrivals = "paced", prefix_tokens = 2048, suffix_tokens = 2048 },
    { name = "b", rpm = 2, arrivals = "paced", prefix_tokens = 2048, suffix_tokens = 2048 },
    { name = "c", rpm = 2, arrivals = "paced", prefix_tokens = 2048, suffix_tokens = 2048 },
]
"#;
const MEASURED: [&str; 3] = [
    "workload.a.measured={ hit_ratio = 0.51, ttft_p95_s = 2 }",
    "workload.b.measured={ hit_ratio = 0.58, ttft_p95_s = 4 }",
    "workload.c.measured={ ttft_p95_s = 8, source = 'a notebook' }",
];

fn rows(report: &Report, table: usize) -> Vec<String> {
    let row = |row: &Vec<prefixsim::report::TableEntry>| {
        row.iter().map(|entry| &*entry.text).collect::<Vec<_>>().join("|")
    };
    report.tables[table].rows.iter().map(row).collect()
}

#[test]
fn errors_match_those_worked_out_on_paper() {
    let report = Report::of_run(&run(EXACT, &MEASURED));
    assert_eq!(
        rows(&report, 0),
        ["a|51.0%|✓ 50.0%|54.5%", "b|58.0%|50.0%|54.5%", "mean error||4.5 points|3.5 points"]
    );
    // The cube roots of 1 × 2 × 4 and of 2 × 1 × 2.
    assert_eq!(rows(&report, 1)[3], "mean error||2.00×|1.59×");
    assert_mentions(
        &report.terminal(),
        &["worse than a constant (1.59×)", "explains “b” and “c”", "Measured in a notebook"],
    );
    assert_mentions(&report.chart("measured").unwrap().svg(), &["58.0%", "8.00"]);
}

#[test]
fn measurements_change_no_figure_and_without_them_nothing_is_added() {
    let plain = run(EXACT, &[]);
    assert_eq!(plain.cells, run(EXACT, &MEASURED).cells);
    assert!(!Report::of_run(&plain).terminal().contains("Measured and simulated"));
}

#[test]
fn settings_are_rivals_unless_each_has_its_own_measurements() {
    let rivals = Report::of_run(&run(EXACT, &[MEASURED[2], "sweep.fleet.overhead=[2s, 8s]"]));
    assert_eq!(rows(&rivals, 0), ["c|8.00 s|2.00 s|✓ 8.00 s", "mean error||4.00×|1.00×"]);
    assert_mentions(&rivals.verdict.unwrap(), &["8s” comes closest"]);

    let cases = "case=[{ name = 'x', workload.a.measured.ttft_p50_s = 2 }, \
                 { name = 'y', fleet.overhead = '4s', workload.a.measured = { ttft_p50_s = 8 } }]";
    let own = Report::of_run(&run(EXACT, &[cases]));
    assert_eq!(rows(&own, 0)[..2], ["x: a|2.00 s|✓ 2.00 s|5.00 s", "y: a|8.00 s|4.00 s|5.00 s"]);
}
