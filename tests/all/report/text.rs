use prefixsim::report::format::Unit;
use prefixsim::report::{Column, Report, Table};
use prefixsim::result::{FleetNeeded, WorkloadFigures};
use serde_json::json;
use textwrap::core::display_width;

use super::made_up::{about, bucket_sweep, cell, hostile, run};

fn squeezed(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn numbers_read_well() {
    let cases = [
        (Unit::Share, 0.9617, "96.2%"),
        (Unit::Share, 0.0001, "<0.1%"),
        (Unit::Seconds, 2.514, "2.51 s"),
        (Unit::Seconds, 9.999, "10.0 s"),
        (Unit::Seconds, 1234.5, "1,234 s"),
        (Unit::Duration, 1024.0, "17 min"),
        (Unit::Duration, 21_600.0, "6 h"),
        (Unit::Usd, 1_234_567.8, "$1,234,568"),
        (Unit::Usd, 0.0421, "$0.0421"),
        (Unit::Usd, -12.5, "-$12.50"),
        (Unit::Number, 30.0, "30"),
        (Unit::Number, f64::NAN, "-"),
    ];
    for (unit, value, text) in cases {
        assert_eq!(unit.format(value), text);
    }
}

#[test]
fn the_hit_ratio_stands_beside_the_percentiles() {
    let lines = squeezed(&Report::of_run(&bucket_sweep()).terminal());
    assert!(
        lines.contains(&"buckets retention hit ratio TTFT p50 p95 p99 overflowed cost a month".into()),
        "{lines:#?}"
    );
    assert!(lines.contains(&"1 in_memory 96.1% 9.90 s 18.0 s 25.2 s 50.0% $5,027".into()), "{lines:#?}");
}

#[test]
fn columns_appear_only_where_they_mean_something() {
    let mut one = cell(json!({}), 0.9, 2.0);
    let plain = Report::of_run(&run("plain", vec![one.clone()])).terminal();
    assert!(
        ["429", "PTU", "tenant", "workload", "overflow"].iter().all(|word| !plain.contains(word)),
        "{plain}"
    );

    one.figures.throttled_share = about(0.2, 0.1);
    one.workloads = ["chat", "batch"]
        .map(|name| WorkloadFigures { name: name.into(), figures: one.figures.clone() })
        .into();
    let rich = Report::of_run(&run("rich", vec![one])).terminal();
    assert!(["429", "By workload", "batch"].iter().all(|word| rich.contains(word)), "{rich}");
}

#[test]
fn overload_stands_in_place_of_latency() {
    let mut overloaded = cell(json!({}), 0.9, 777.0);
    (overloaded.saturated, overloaded.fleet_needed) = (true, Some(FleetNeeded { machines: 900, slots: 40 }));
    let report = Report::of_run(&run("overloaded", vec![overloaded]));
    let text = squeezed(&report.terminal()).join(" ");
    assert!(
        text.contains("90.0% - overloaded -") && text.contains("900 machines") && !text.contains("777"),
        "{text}"
    );
    #[cfg(feature = "charts")]
    assert!(!report.html().contains("777 s"));
}

#[test]
fn a_wide_table_fits_and_loses_no_figure() {
    let columns = ["case", "other"]
        .map(Column::text)
        .into_iter()
        .chain((0..14).map(|n| Column::figures(format!("column {n}"))));
    let names = ["a very long name of a case ".repeat(8), "고객".repeat(60)];
    let row = names.into_iter().chain((0..14).map(|n| format!("{n}.123456 s"))).map(Into::into).collect();
    let table = Table { columns: columns.collect(), rows: vec![row], ..Table::default() };
    let text =
        Report { tables: vec![table], sentences: vec!["word ".repeat(80)], ..Report::default() }.terminal();
    assert!(text.lines().all(|line| display_width(line) <= 100), "{text}");
    assert!((0..14).all(|n| text.contains(&format!(" {n}.123456 s"))), "{text}");
}

#[test]
fn names_stay_text() {
    let report = Report::of_run(&hostile());
    assert!(!report.terminal().contains(['\u{1b}', '\0']));
    let markdown = report.markdown();
    assert!(
        markdown.starts_with("# \\</script\\>\\<b\\>") && markdown.contains("| a\\|b \\`c"),
        "{markdown}"
    );
    #[cfg(feature = "charts")]
    {
        let page = report.html();
        assert!(!page.contains("</script") && !page.contains("<b>"));
        assert!(page.contains("<h1>&lt;/script&gt;") && page.contains("고객 지원 봇"));
    }
}

#[cfg(feature = "charts")]
#[test]
fn the_page_stands_alone_and_lists_its_assumptions() {
    let report = Report::of_run(&bucket_sweep());
    let page = report.html();
    assert_eq!(page.matches("<svg").count(), 2 * report.charts.len(), "a wide and a narrow drawing of each");
    assert!(["src=", "href=", "url(", "@import"].iter().all(|link| !page.contains(link)));
    for fact in [
        "fleet.slots",
        ">assumed</td>",
        "a guess at a batch size",
        "2026-05-13",
        "8 requests to 128 requests",
        "serves at once",
    ] {
        assert!(page.contains(fact), "{fact}");
    }
}
