//! Charts of how the figures move across a sweep.

use super::breakdowns;
use super::findings::{Finding, FindingKind};
use super::metric::{CEILING, HIT, Metric, P50, P95, P99, PER_1K, SLOWEST_P95, THROTTLED, WORST_HIT};
use super::sweep::{Line, Setting, Sweep, SweepAxis, bare, spread};
use crate::report::chart::{
    Axis, Bar, Bars, Chart, Colour, Grid, Heat, LegendKey, Lines, Mark, Panel, Plot, Point, Row, Series,
    Spacing, Stroke, exact,
};
use crate::report::format::{Unit, list};
use crate::report::words::CAUSES;

const MOST_LINES: usize = Colour::SERIES.len();
const MOST_LABELLED_POINTS: usize = 48;
const MOST_HEAT_CELLS: (usize, usize) = (24, 20);

/// The chart that makes the decision comes first.
pub(super) fn of(sweep: &Sweep, findings: &[Finding]) -> Vec<Chart> {
    if sweep.served().next().is_none() {
        return Vec::new();
    }
    let main = sweep.main();
    let scatter = main.and_then(|main| hit_vs_tail(sweep, main, findings));
    let charts = match main {
        Some(main) if main.is_curve() && main.is("buckets") => [scatter, Some(curves(sweep, main, findings))],
        Some(main) if main.is_curve() => [Some(curves(sweep, main, findings)), scatter],
        _ => [Some(side_by_side(sweep, findings)), scatter],
    };
    charts.into_iter().chain([main.and_then(|main| heat_map(sweep, main))]).flatten().collect()
}

/// The cells that the answer chooses: one, or one for each of several circumstances.
fn chosen<'a>(sweep: &'a Sweep, findings: &[Finding]) -> Line<'a> {
    let best = findings.iter().filter(|finding| finding.kind == FindingKind::Best && finding.answers);
    best.flat_map(|best| &best.cells).map(|&cell| &sweep.settings[cell]).collect()
}

fn has_vendors(sweep: &Sweep) -> bool {
    sweep.settings.iter().any(|setting| setting.cell.setup.provider != sweep.settings[0].cell.setup.provider)
}

/// Whether the settings move the bill far more than the tail, so that cost is what decides.
fn is_about_cost(sweep: &Sweep) -> bool {
    let range = |metric: Metric| {
        metric.extremes(&sweep.settings).map_or(0.0, |[least, most]| metric.gap(least, most))
    };
    has_vendors(sweep) || range(Metric::cost(&sweep.settings)) > 1.5 * range(P95).max(0.1)
}

/// The counted cause that a finding gives for the step from the chosen cell to this one.
fn fault(setting: &Setting, chosen: &Setting, findings: &[Finding]) -> Option<&'static str> {
    let finding = findings.iter().find(|finding| {
        finding.kind == FindingKind::Change && finding.cells == [chosen.index, setting.index]
    })?;
    let is_colder = setting.hit_ratio.value < chosen.hit_ratio.value;
    finding.causes.iter().find_map(|&cause| match cause {
        "queue" => (P95.figure(setting).value > P95.figure(chosen).value).then_some("requests queue"),
        "expired" => is_colder.then_some("entries expire"),
        "evicted" => is_colder.then_some("entries are evicted"),
        _ => CAUSES
            .named()
            .into_iter()
            .find(|(name, _)| *name == cause && is_colder)
            .map(|(_, words)| words.label),
    })
}

fn intervals(sweep: &Sweep, marks: &str) -> String {
    let mut text = String::new();
    if sweep.settings.iter().any(|setting| setting.cell.trials > 1) {
        text += &format!("{marks} are 95% intervals, which cover sampling error and not the assumptions. ");
    }
    if sweep.settings.iter().any(|setting| setting.cell.saturated) {
        text += "Where the fleet is overloaded, latency is left out. ";
    }
    text
}

fn hit_vs_tail(sweep: &Sweep, main: &SweepAxis, findings: &[Finding]) -> Option<Chart> {
    let lines = sweep.some_lines(main, 3);
    let timed = sweep.settings.iter().filter(|setting| setting.is_timed()).count();
    // Of keys, a tail that stays put is an answer too.
    if timed < 3
        || is_about_cost(sweep) && !main.is("buckets") && !main.is("key")
        || !(P95.moves_in(sweep) || main.is("buckets") || main.is("key"))
    {
        return None;
    }
    let chosen = chosen(sweep, findings);
    // The other chosen points are often too near for a long label, and the title names them.
    let remark = |setting: &Setting| match chosen.first()? {
        chosen if chosen.index == setting.index => Some("use this"),
        chosen => fault(setting, chosen, findings),
    };
    let series = lines.iter().enumerate().map(|(index, line)| {
        let named = spread(line, MOST_LABELLED_POINTS / lines.len());
        let points = line.iter().map(|setting| {
            let label =
                if named.iter().any(|named| named.at == setting.at) { main.label(setting) } else { "" };
            Point {
                x: P95.figure(setting),
                y: HIT.figure(setting),
                label: remark(setting)
                    .map_or(label.into(), |remark| format!("{}: {remark}", bare(&main.phrase(setting)))),
            }
        });
        Series {
            name: sweep.name(line[0], Some(main)),
            colour: Colour::series(index),
            stroke: if main.numbers.is_some() { Stroke::Solid } else { Stroke::None },
            whiskers: true,
            points: points.collect(),
            ..Series::default()
        }
    });
    let [fastest, slowest] = P95.extremes(&sweep.settings)?.map(|setting| P95.figure(setting).value);
    let x =
        Axis { spacing: if slowest < fastest * 8.0 { Spacing::Fitted } else { Spacing::Wide }, ..P95.axis() };
    let panel =
        Panel { y: Axis { spacing: Spacing::Fitted, ..HIT.axis() }, marks: vec![], series: series.collect() };
    let labels = if main.is("buckets") {
        "bucket count".into()
    } else if main.is("case") {
        "case".into()
    } else {
        format!("value of {}", main.name)
    };
    let faults = sweep.settings.iter().filter(|_| main.is("buckets")).filter_map(|setting| {
        let chosen = chosen.first()?;
        let side = if main.number(setting) < main.number(chosen) { "too few" } else { "too many" };
        Some(format!("With {side}, {}. ", fault(setting, chosen, findings)?))
    });
    let faults: String = faults.collect();
    Some(Chart {
        name: "hit-vs-tail".into(),
        title: match &chosen[..] {
            [only] if main.is("buckets") => format!("Use {}", main.phrase(only)),
            [_, _] | [_, _, _] if main.is("buckets") => {
                let each = chosen.iter().map(|setting| {
                    format!("{} with {}", main.phrase(setting), sweep.name(setting, Some(main)))
                });
                format!("Use {}", list(&each.collect::<Vec<_>>()))
            }
            _ => "Hit ratio against the latency tail".into(),
        },
        subtitle: format!(
            "{faults}Hit ratio against TTFT p95 on {}, with a point for each {labels}. Up and to the left is better.",
            sweep.fleet()
        ),
        footnote: sweep.footnote(&(sweep.left_out(lines.concat().len()) + &intervals(sweep, "Whiskers"))),
        plot: Plot::Lines(Lines { x, marks: vec![], panels: vec![panel] }),
    })
}

/// Hit ratio above the latency percentiles, along a numeric axis.
fn curves(sweep: &Sweep, main: &SweepAxis, findings: &[Finding]) -> Chart {
    // The points that the answer quotes are labelled with their values.
    let answers = findings.iter().filter(|finding| finding.answers);
    let quoted: Vec<usize> = answers.flat_map(|finding| finding.cells.iter().copied()).collect();
    let point = |setting: &Setting, metric: Metric, stroke: Stroke| Point {
        label: if stroke == Stroke::Solid && quoted.contains(&setting.index) {
            metric.text(setting)
        } else {
            String::new()
        },
        ..Point::new(main.number(setting), metric.figure(setting))
    };
    let lines = sweep.some_lines(main, MOST_LINES);
    let curve = |(index, line): (usize, &Line), metric: Metric, variant: &str, stroke: Stroke| Series {
        name: if stroke == Stroke::Solid { sweep.name(line[0], Some(main)) } else { String::new() },
        variant: variant.into(),
        colour: Colour::series(index),
        stroke,
        whiskers: false,
        points: line.iter().map(|setting| point(setting, metric, stroke)).collect(),
    };
    let panel = |y: Axis, strokes: &[(Metric, &str, Stroke)]| {
        let series = strokes.iter().filter(|(metric, ..)| metric.shows_in(sweep) || *metric == HIT);
        let series = series.flat_map(|&(metric, variant, stroke)| {
            lines.iter().enumerate().map(move |line| curve(line, metric, variant, stroke))
        });
        Panel { y, marks: vec![], series: series.collect() }
    };

    let mut hits = panel(
        Axis { spacing: Spacing::Fitted, ..HIT.axis() },
        &[(HIT, "", Stroke::Solid), (WORST_HIT, "worst tenant", Stroke::Dashed)],
    );
    let same_ceiling = |line: &Line| line.iter().zip(&lines[0]).all(|(a, b)| CEILING.gap(a, b) == 0.0);
    if lines.iter().all(same_ceiling) {
        let ceiling = curve((0, &lines[0]), CEILING, "a perfect cache", Stroke::Dotted);
        hits.series.insert(0, Series { colour: Colour::GREY, ..ceiling });
    }
    let latency = if lines.len() <= 3 {
        let y = Axis { title: "Time to first token".into(), ..P95.axis() };
        panel(y, &[(P50, "p50", Stroke::Dotted), (P95, "p95", Stroke::Solid), (P99, "p99", Stroke::Dashed)])
    } else {
        panel(P95.axis(), &[(P95, "", Stroke::Solid)])
    };
    let cost = Metric::cost(&sweep.settings);
    let alone = |metric: Metric| panel(metric.axis(), &[(metric, "", Stroke::Solid)]);
    let is_capacity = main.is("ptu") || main.is("tpm");
    let bill = (is_capacity || !main.is("buckets") && cost.moves_in(sweep)).then(|| alone(cost));
    let (subject, panels) = if is_capacity && THROTTLED.shows_in(sweep) {
        ("Refused requests and cost", vec![Some(alone(THROTTLED)), bill, Some(latency)])
    } else if is_capacity {
        ("Cost and latency", vec![bill, Some(latency)])
    } else if bill.is_some() && is_about_cost(sweep) {
        ("Cost and hit ratio", vec![bill, Some(hits), Some(latency), Some(alone(THROTTLED))])
    } else {
        ("Hit ratio and latency", vec![Some(hits), Some(latency), Some(alone(THROTTLED)), bill])
    };
    let panels = panels.into_iter().flatten().filter(|panel| !panel.series.is_empty()).collect();

    let mut x = Axis::new(main.title(), Unit::Number, Spacing::Wide);
    if let Some((numbers, _)) = &main.numbers {
        x.ticks = numbers.iter().copied().zip(main.labels.iter().cloned()).collect();
    }
    let mut marks = bucket_marks(sweep, main);
    let has_rule = !marks.is_empty();
    let chosen = chosen(sweep, findings);
    marks.extend(chosen.iter().filter(|_| main.is("buckets")).map(|setting| {
        let with = if chosen.len() > 1 {
            format!(" with {}", sweep.name(setting, Some(main)))
        } else {
            String::new()
        };
        Mark::new(main.number(setting), format!("use {}{with}", main.label(setting)))
    }));
    if let [line] = &lines[..] {
        marks.extend(
            line.iter()
                .find(|setting| setting.cell.saturated)
                .map(|setting| Mark::new(main.number(setting), "overloaded")),
        );
    }
    Chart {
        name: "hit-and-latency".into(),
        title: format!("{subject} by {}, on {}", main.noun(), sweep.fleet()),
        subtitle: match sweep.settings[0].cell.setup.overflow_rpm.filter(|_| has_rule) {
            None if is_capacity && !THROTTLED.shows_in(sweep) => {
                "Every capacity tried refuses under 0.1% of requests.".into()
            }
            None => sweep.question.unwrap_or_default().into(),
            Some(limit) => format!(
                "The rule of thumb looks only at the rate: at most {limit} requests a minute for a bucket, or two \
                 thirds of that for headroom."
            ),
        },
        footnote: sweep.footnote(&(sweep.left_out(lines.concat().len()) + &intervals(sweep, "Bands"))),
        plot: Plot::Lines(Lines { x, marks, panels }),
    }
}

/// The rule-of-thumb counts, where every cell has the same.
fn bucket_marks(sweep: &Sweep, main: &SweepAxis) -> Vec<Mark> {
    let counts = |setting: &Setting| {
        (setting.cell.rule_of_thumb.minimum_buckets, setting.cell.rule_of_thumb.recommended_buckets)
    };
    let (minimum, recommended) = counts(&sweep.settings[0]);
    let applies = |setting: &Setting| {
        setting.cell.rule_of_thumb.prefix_rpm > 0.0
            && setting.cell.setup.overflow_rpm.is_some()
            && counts(setting) == (minimum, recommended)
    };
    let mark = |count: u32, name: &str| Mark::new(count.into(), format!("{name} {count}"));
    match main.is("buckets") && sweep.settings.iter().all(applies) {
        false => vec![],
        true if minimum == recommended => vec![mark(minimum, "rule of thumb")],
        true => vec![mark(minimum, "minimum"), mark(recommended, "with headroom")],
    }
}

/// A row for each cell, where the settings are names and not a scale.
fn side_by_side(sweep: &Sweep, findings: &[Finding]) -> Chart {
    // Totals would blend workloads that fare differently.
    let workloads = sweep.settings[0].cell.workloads.len();
    let by_workload = workloads > 1 && workloads * sweep.settings.len() <= breakdowns::MOST_ROWS;
    let cost = if by_workload { PER_1K } else { Metric::cost(&sweep.settings) };
    let mut columns = vec![(HIT, Colour::BLUE), (P95, Colour::RED), (cost, Colour::GREEN)];
    let mut subject = "Hit ratio, latency tail and cost";
    if has_vendors(sweep) {
        // No vendor's speed is known well enough to set it against another's.
        (subject, columns) = ("Cost and hit ratio", vec![columns[2], columns[0]]);
    } else if is_about_cost(sweep) {
        columns.rotate_right(1);
        subject = "Cost, hit ratio and latency tail";
    }
    columns.extend(THROTTLED.shows_in(sweep).then_some((THROTTLED, Colour::PINK)));
    let wide_runs = findings.iter().any(|finding| finding.kind == FindingKind::OneRun);
    let bars = |setting: &Setting| {
        let bar = |&(metric, colour): &(Metric, Colour)| {
            let Some(figure) = metric.of(setting) else {
                return Bar { text: setting.absence().into(), ..Bar::default() };
            };
            let mut bar = Bar::of(LegendKey::new("", colour), figure, metric.unit);
            let beside = |name: &str, colour: Colour, other: Metric| {
                other
                    .of(setting)
                    .filter(|_| !by_workload || other == CEILING)
                    .map(|at| (LegendKey::new(name, colour), exact(at.value)))
            };
            if metric == HIT {
                bar.dots.extend(beside("a perfect cache", Colour::GREY, CEILING));
                bar.dots.extend(beside("worst tenant", Colour::ORANGE, WORST_HIT));
            } else if metric == P95 {
                bar.dots.extend(beside("worst tenant", Colour::ORANGE, SLOWEST_P95));
                if wide_runs {
                    bar.interval = Some((setting.ttft_s.p95.trial_low, setting.ttft_s.p95.trial_high));
                }
            }
            bar
        };
        columns.iter().map(bar).collect()
    };
    let (rows, remark) = if by_workload {
        let each = (0..workloads).flat_map(|index| {
            sweep.settings.iter().filter_map(move |setting| setting.workloads().nth(index))
        });
        let row = |setting: Setting| {
            let (workload, name) =
                (setting.workload.unwrap_or_default().to_owned(), sweep.name(&setting, None));
            match name.is_empty() {
                true => Row { group: name, label: workload, bars: bars(&setting) },
                false => Row { group: workload, label: name, bars: bars(&setting) },
            }
        };
        (each.map(row).collect(), String::new())
    } else {
        breakdowns::rows(sweep, bars)
    };
    let axes =
        columns.iter().map(|(metric, _)| (Axis { spacing: Spacing::FromZero, ..metric.axis() }, vec![]));
    let runs = "The whiskers on TTFT hold nine single runs in ten: what one benchmark might show.";
    Chart {
        name: "hit-and-latency".into(),
        title: format!("{subject}, on {}", sweep.fleet()),
        subtitle: if wide_runs { runs } else { sweep.question.unwrap_or_default() }.into(),
        footnote: sweep
            .footnote(&(remark + &intervals(sweep, if wide_runs { "Other whiskers" } else { "Whiskers" }))),
        plot: Plot::Bars(Bars { columns: axes.collect(), rows }),
    }
}

fn heat_map(sweep: &Sweep, main: &SweepAxis) -> Option<Chart> {
    if sweep.axes.len() < 2 || sweep.settings.len() < 6 {
        return None;
    }
    let lines: Vec<Line> = sweep
        .some_lines(main, MOST_HEAT_CELLS.0)
        .iter()
        .map(|line| spread(line, MOST_HEAT_CELLS.1))
        .collect();
    if lines.iter().any(|line| line.len() != lines[0].len()) {
        return None;
    }
    let cost = Metric::cost(&sweep.settings);
    let figures = [(HIT, Colour::BLUE), (P95, Colour::RED), (THROTTLED, Colour::PINK), (cost, Colour::GREEN)];
    let figures = figures.into_iter().filter(|(metric, _)| *metric == HIT || metric.moves_in(sweep)).take(3);
    let grids = figures.map(|(metric, colour)| {
        let value = |setting: &&Setting| {
            metric.of(setting).map(|figure| figure.value).ok_or(setting.absence().to_owned())
        };
        let spacing = if metric == HIT { Spacing::Fitted } else { metric.axis().spacing };
        let values = lines.iter().map(|line| line.iter().map(value).collect()).collect();
        Grid { axis: Axis { spacing, ..metric.axis() }, colour, values }
    });
    let others: Vec<String> =
        sweep.axes.iter().filter(|axis| axis.index != main.index).map(SweepAxis::noun).collect();
    let shown = lines.iter().map(Vec::len).sum();
    Some(Chart {
        name: "heat-map".into(),
        title: format!("{} against {}, on {}", main.title(), others.join(" and "), sweep.fleet()),
        subtitle: format!("{} Darker is higher.", sweep.question.unwrap_or_default()),
        footnote: sweep.footnote(&sweep.left_out(shown)),
        plot: Plot::Heat(Heat {
            x_title: main.title(),
            columns: lines[0].iter().map(|setting| main.label(setting).to_owned()).collect(),
            rows: lines.iter().map(|line| sweep.name(line[0], Some(main))).collect(),
            grids: grids.collect(),
        }),
    })
}
