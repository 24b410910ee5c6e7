//! Charts are checked as resvg lays them out, with the real font, and not by their own measure.

use prefixsim::report::{Chart, Report};
use prefixsim::result::{Cell, FleetNeeded, RunResult, TimePoint};
use proptest::prelude::*;
use resvg::tiny_skia::Pixmap;
use resvg::usvg::{self, FontData, FontKey, Node, Rect};
use serde_json::{Map, Value, json};

use super::made_up::{HOSTILE, about, bucket_sweep, cell, hostile, run};

struct DejaVu;

impl usvg::FontResolver for DejaVu {
    fn select_font(&self, font: &usvg::Font) -> Option<FontKey> {
        Some(FontKey(font.weight().into()))
    }

    fn select_fallback(&self, _: char, _: &usvg::Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, FontKey(weight): FontKey) -> Option<FontData> {
        Some(FontData::new(
            if weight > 400 { dejavu::sans_condensed::bold() } else { dejavu::sans_condensed::regular() },
            0,
        ))
    }
}

fn collect_texts(group: &usvg::Group, texts: &mut Vec<(String, Rect)>) {
    for node in group.children() {
        match node {
            Node::Group(group) => collect_texts(group, texts),
            Node::Text(text) => texts.push((text.chunks()[0].text().trim().into(), text.abs_bounding_box())),
            _ => {}
        }
    }
}

/// The chart's texts, once it is checked that each is inside the chart and clear of the others.
#[track_caller]
pub(super) fn legible_texts(chart: &Chart) -> Vec<String> {
    texts_in(chart, &chart.narrow_svg());
    texts_in(chart, &chart.svg())
}

#[track_caller]
fn texts_in(chart: &Chart, svg: &str) -> Vec<String> {
    let resolvers = usvg::Resolvers { font: &DejaVu, ..Default::default() };
    let tree = usvg::Tree::from_str(svg, &usvg::Options::default(), &resolvers).unwrap();
    let mut texts = Vec::new();
    collect_texts(tree.root(), &mut texts);
    for (index, (text, a)) in texts.iter().enumerate() {
        let inside = a.left() >= 0.0
            && a.top() >= 0.0
            && a.right() <= tree.size().width()
            && a.bottom() <= tree.size().height();
        assert!(inside, "{}: {text:?} is cut off", chart.name);
        assert!(!text.contains("NaN") && !text.contains("inf "), "{}: {text:?}", chart.name);
        for (other, b) in &texts[..index] {
            let overlap =
                a.left() < b.right() && b.left() < a.right() && a.top() < b.bottom() && b.top() < a.bottom();
            assert!(!overlap, "{}: {text:?} overlaps {other:?}", chart.name);
        }
    }
    texts.into_iter().map(|text| text.0).collect()
}

fn names(result: &RunResult) -> Vec<String> {
    Report::of_run(result).charts.into_iter().map(|chart| chart.name).collect()
}

#[test]
fn a_report_has_only_the_charts_that_mean_something() {
    let all = ["hit-vs-tail", "hit-and-latency", "heat-map", "uncached-tokens", "cost-by-cause", "key-rates"];
    assert_eq!(names(&bucket_sweep()), all);
    let mut one = cell(json!({}), 0.9, 2.0);
    assert_eq!(
        names(&run("one", vec![one.clone()])),
        ["hit-and-latency", "uncached-tokens", "cost-by-cause"]
    );
    one.timeline = timeline(0.9, 2.0);
    assert!(names(&run("one", vec![one])).contains(&"over-time".into()));
}

#[test]
fn the_bucket_charts_are_labelled_and_name_their_fleet() {
    let report = Report::of_run(&bucket_sweep());
    for chart in &report.charts {
        assert!(legible_texts(chart)[..3].join(" ").contains("busy fleet"), "{}", chart.name);
    }
    let shows = |name: &str, wanted: &[&str]| {
        let texts = legible_texts(report.chart(name).unwrap());
        assert!(wanted.iter().all(|text| texts.contains(&(*text).into())), "{texts:?}");
    };
    shows(
        "hit-vs-tail",
        &[
            "in_memory",
            "24h",
            "1 bucket: requests queue",
            "2",
            "3",
            "8",
            "32 buckets: use this",
            "512 buckets: entries expire",
        ],
    );
    shows("hit-and-latency", &["minimum 2", "with headroom 3", "p50", "p95", "p99", "512"]);
    shows("key-rates", &["overflow at 15", "bucket 0"]);
    shows("uncached-tokens", &["expired", "64.0%"]);
}

#[test]
fn any_name_stays_text_in_the_svg_and_draws_as_a_png() {
    let report = Report::of_run(&hostile());
    let chart = report.chart("hit-vs-tail").unwrap();
    let texts = legible_texts(chart);
    assert!(HOSTILE[..4].iter().all(|name| texts.contains(&(*name).into())), "{texts:?}");

    let image = Pixmap::decode_png(&chart.png()).unwrap();
    assert_eq!(image.width(), 1760);
    let title_ink = image.pixels()[..1760 * 100].iter().filter(|pixel| pixel.red() < 100).count();
    assert!(title_ink > 1000, "the title is drawn");
}

fn timeline(hit_ratio: f64, p95: f64) -> Vec<TimePoint> {
    let step = |n: u32| TimePoint {
        start_s: f64::from(n) * 600.0,
        end_s: f64::from(n + 1) * 600.0,
        rpm: f64::from(n % 7) * 10.0,
        hit_ratio: (!n.is_multiple_of(7)).then_some(hit_ratio),
        ttft_p95_s: Some(p95 * f64::from(n % 5 + 1)),
        utilisation: Some(hit_ratio),
        ..TimePoint::default()
    };
    (0..40).map(step).collect()
}

fn axis() -> impl Strategy<Value = Vec<Value>> {
    let values = prop_oneof![
        prop::collection::vec((0..2000u32).prop_map(|n| json!(n)), 1..9),
        prop::collection::vec((1..300u32).prop_map(|n| json!(format!("{n}m"))), 1..6),
        prop::collection::vec("[a-zW한 ]{0,90}".prop_map(|name| json!(name)), 1..5),
    ];
    prop_oneof![6 => values, 1 => Just(vec![json!(true), json!(["prefix", "last"]), json!({ "median": 180, "p95": 340 })])]
}

prop_compose! {
    fn odd_cell()(hit_ratio in 0.0..1.0, exponent in -1.0..3.5, noise in 0.0..1.5, kind in 0..12) -> Cell {
        let p95 = 10f64.powf(exponent);
        let mut odd = cell(json!({ "workload.buckets": kind }), if kind < 4 { 0.96 } else { hit_ratio }, p95);
        match kind {
            0 => (odd.saturated, odd.fleet_needed) = (true, Some(FleetNeeded { machines: 9, slots: 9 })),
            1 => odd.figures = Default::default(),
            2 => odd.figures.ttft_s.p95.figure = about(p95, noise),
            3 => odd.timeline = timeline(hit_ratio, p95),
            4 => odd.figures.throttled_share = about(hit_ratio, 0.0),
            _ => {}
        }
        odd
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, max_shrink_iters: 0, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_sweep_makes_text_overlap(
        axes in prop::collection::vec(axis(), 0..4),
        figures in prop::collection::vec(odd_cell(), 1..20),
        first in 0..4usize,
    ) {
        let paths = ["workload.buckets", "retention", "case", "workload.a-long-name-of-a-workload.think_time"];
        let mut settings = vec![Map::new()];
        for (path, values) in paths.iter().cycle().skip(first).zip(&axes) {
            let with = |so_far: &Map<String, Value>, value: &Value| so_far.clone().into_iter().chain([((*path).into(), value.clone())]).collect();
            settings = settings.iter().flat_map(|so_far| values.iter().map(move |value| with(so_far, value))).collect();
        }
        let cells = settings.into_iter().zip(figures.iter().cycle()).map(|(settings, cell)| Cell { settings, ..cell.clone() });
        let report = Report::of_run(&run("odd", cells.collect()));
        for chart in &report.charts {
            legible_texts(chart);
        }
        let text = report.terminal();
        prop_assert!(text.lines().all(|line| textwrap::core::display_width(line) <= 100) && !text.contains("NaN"), "{text}");
    }
}
