//! Charts of how the figures move across a sweep, and over time.

use super::metric::{CEILING, HIT, Metric, P50, P95, P99, SLOWEST_P95, THROTTLED, WORST_HIT};
use super::sweep::{Line, Spot, Sweep, SweepAxis, bare};
use super::{breakdowns, lessons, spread};
use crate::report::chart::{
    Axis, Bar, Bars, Chart, Colour, Grid, Heat, LegendKey, Lines, Mark, Panel, Plot, Point, Series, Spacing,
    Stroke, exact,
};
use crate::report::format::Unit;
use crate::result::TimePoint;

const MOST_LINES: usize = Colour::SERIES.len();
const MOST_LABELLED_POINTS: usize = 48;
const MOST_HEAT_CELLS: (usize, usize) = (24, 20);

pub(super) fn of(sweep: &Sweep) -> Vec<Chart> {
    if sweep.served().next().is_none() {
        return Vec::new();
    }
    let mut charts = match sweep.main() {
        Some(main) if main.is_curve() => vec![hit_vs_tail(sweep, main), Some(curves(sweep, main))],
        Some(main) => vec![Some(side_by_side(sweep)), hit_vs_tail(sweep, main)],
        None => vec![Some(side_by_side(sweep))],
    };
    // The scatter leads only for bucket counts, where it is the lesson.
    if sweep.main().is_some_and(|main| main.is_curve() && !main.is("buckets")) {
        charts.swap(0, 1);
    }
    charts.extend([over_time(sweep), sweep.main().and_then(|main| heat_map(sweep, main))]);
    charts.into_iter().flatten().collect()
}

/// Says so where a chart has room for only some of what was run.
pub(super) fn left_out(shown: usize, sweep: &Sweep) -> String {
    let all = sweep.spots.len();
    if shown < all {
        format!("Shows {shown} of {all} settings; results.json has them all. ")
    } else {
        String::new()
    }
}

fn intervals(sweep: &Sweep, marks: &str) -> String {
    let mut text = String::new();
    if sweep.spots.iter().any(|spot| spot.cell.trials > 1) {
        text += &format!("{marks} are 95% intervals, which cover sampling error and not the assumptions. ");
    }
    if sweep.spots.iter().any(|spot| spot.cell.saturated) {
        text += "Where the fleet is overloaded, latency is left out. ";
    }
    text
}

fn hit_vs_tail(sweep: &Sweep, main: &SweepAxis) -> Option<Chart> {
    let lines = sweep.some_lines(main, 3);
    let timed = sweep.spots.iter().filter(|spot| spot.is_timed()).count();
    // Of keys, a tail that stays put is an answer too.
    if timed < 3 || !(P95.moves_in(sweep) || main.is("buckets") || main.is("key")) {
        return None;
    }
    let series = lines.iter().enumerate().map(|(index, line)| {
        let named = spread(line, MOST_LABELLED_POINTS / lines.len());
        let points = line.iter().map(|spot| {
            let label = if named.iter().any(|named| named.at == spot.at) { main.label(spot) } else { "" };
            Point {
                x: P95.figure(spot),
                y: HIT.figure(spot),
                label: failure(main, line, spot).unwrap_or(label.into()),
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
    let [fastest, slowest] = P95.extremes(&sweep.spots)?.map(|spot| P95.figure(spot).value);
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
    Some(Chart {
        name: "hit-vs-tail".into(),
        title: match (
            lines.iter().any(|line| lessons::hot_end(main, line).is_some()),
            lines.iter().any(|line| lessons::cold_end(main, line).is_some()),
        ) {
            (true, true) => "Too few buckets grow a tail, and too many go cold",
            (true, false) => "Too few buckets grow a tail that the hit ratio does not show",
            (false, true) => "Too many buckets go cold",
            (false, false) => "Hit ratio against the latency tail",
        }
        .into(),
        subtitle: format!(
            "Hit ratio against TTFT p95 on {}, with a point for each {labels}. Up and to the left is better.",
            sweep.fleet()
        ),
        footnote: sweep.footnote(&(left_out(lines.concat().len(), sweep) + &intervals(sweep, "Whiskers"))),
        plot: Plot::Lines(Lines { x, marks: vec![], panels: vec![panel] }),
    })
}

/// Names the end of a line of bucket counts that fails, and how.
fn failure(main: &SweepAxis, line: &Line, spot: &Spot) -> Option<String> {
    let how = if lessons::hot_end(main, line).is_some_and(|end| end.at == spot.at) {
        "hits, but queues"
    } else {
        lessons::cold_end(main, line).filter(|(_, end)| end.at == spot.at).map(|_| "gone cold")?
    };
    Some(format!("{}: {how}", bare(&main.phrase(spot))))
}

/// Hit ratio above the latency percentiles, along a numeric axis.
fn curves(sweep: &Sweep, main: &SweepAxis) -> Chart {
    let lines = sweep.some_lines(main, MOST_LINES);
    let curve = |(index, line): (usize, &Line), metric: Metric, variant: &str, stroke: Stroke| Series {
        name: if stroke == Stroke::Solid { sweep.name(line[0], Some(main)) } else { String::new() },
        variant: variant.into(),
        colour: Colour::series(index),
        stroke,
        whiskers: false,
        points: line.iter().map(|spot| Point::new(main.number(spot), metric.figure(spot))).collect(),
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
    let same_ceiling = |line: &Line| line.iter().zip(&lines[0]).all(|(a, b)| !CEILING.differs(a, b));
    if lines.iter().all(same_ceiling) {
        let ceiling = curve((0, &lines[0]), CEILING, "ceiling: a perfect cache", Stroke::Dotted);
        hits.series.insert(0, Series { colour: Colour::GREY, ..ceiling });
    }
    let latency = if lines.len() <= 3 {
        let y = Axis { title: "Time to first token".into(), ..P95.axis() };
        panel(y, &[(P50, "p50", Stroke::Dotted), (P95, "p95", Stroke::Solid), (P99, "p99", Stroke::Dashed)])
    } else {
        panel(P95.axis(), &[(P95, "", Stroke::Solid)])
    };
    let cost = Metric::cost(sweep);
    let more = [(THROTTLED, THROTTLED.shows_in(sweep)), (cost, !main.is("buckets") && cost.varies_in(sweep))];
    let more = more
        .into_iter()
        .filter(|more| more.1)
        .map(|(metric, _)| panel(metric.axis(), &[(metric, "", Stroke::Solid)]));
    let panels = [hits, latency].into_iter().chain(more).filter(|panel| !panel.series.is_empty()).collect();

    let mut x = Axis::new(main.title(), Unit::Number, Spacing::Wide);
    if let Some((numbers, _)) = &main.numbers {
        x.ticks = numbers.iter().copied().zip(main.labels.iter().cloned()).collect();
    }
    let mut marks = bucket_marks(sweep, main);
    let has_rule = !marks.is_empty();
    if let [line] = &lines[..] {
        marks.extend(
            line.iter()
                .find(|spot| spot.cell.saturated)
                .map(|spot| Mark::new(main.number(spot), "overloaded")),
        );
    }
    Chart {
        name: "hit-and-latency".into(),
        title: format!("Hit ratio and latency by {}, on {}", main.noun(), sweep.fleet()),
        subtitle: match has_rule {
            false => sweep.question.unwrap_or_default().into(),
            true => {
                "By the rule of thumb, a bucket should take 15 requests a minute at most, and 10 for comfort."
                    .into()
            }
        },
        footnote: sweep.footnote(&(left_out(lines.concat().len(), sweep) + &intervals(sweep, "Bands"))),
        plot: Plot::Lines(Lines { x, marks, panels }),
    }
}

/// The rule-of-thumb counts, where every cell has the same.
fn bucket_marks(sweep: &Sweep, main: &SweepAxis) -> Vec<Mark> {
    let counts =
        |spot: &Spot| (spot.cell.rule_of_thumb.minimum_buckets, spot.cell.rule_of_thumb.recommended_buckets);
    let (minimum, recommended) = counts(&sweep.spots[0]);
    let applies =
        |spot: &Spot| spot.cell.rule_of_thumb.prefix_rpm > 0.0 && counts(spot) == (minimum, recommended);
    let mark = |count: u32, name: &str| Mark::new(count.into(), format!("{name} {count}"));
    match main.is("buckets") && sweep.spots.iter().all(applies) {
        false => vec![],
        true if minimum == recommended => vec![mark(minimum, "minimum and recommended")],
        true => vec![mark(minimum, "minimum"), mark(recommended, "recommended")],
    }
}

/// A row for each cell, where the settings are names and not a scale.
fn side_by_side(sweep: &Sweep) -> Chart {
    let cost = Metric::cost(sweep);
    let mut columns = vec![(HIT, Colour::BLUE), (P95, Colour::RED), (cost, Colour::GREEN)];
    columns.extend(THROTTLED.shows_in(sweep).then_some((THROTTLED, Colour::PINK)));
    let wide_runs = sweep.spots.iter().any(super::findings::one_run_misleads);
    let (rows, remark) = breakdowns::rows(sweep, |spot| {
        let bar = |&(metric, colour): &(Metric, Colour)| {
            let Some(figure) = metric.of(spot) else {
                return Bar { text: spot.absence().into(), ..Bar::default() };
            };
            let mut bar = Bar::of(LegendKey::new("", colour), figure, metric.unit);
            let beside = |name: &str, colour: Colour, other: Metric| {
                other.of(spot).map(|at| (LegendKey::new(name, colour), exact(at.value)))
            };
            if metric == HIT {
                bar.dots.extend(beside("ceiling: a perfect cache", Colour::GREY, CEILING));
                bar.dots.extend(beside("worst tenant", Colour::ORANGE, WORST_HIT));
            } else if metric == P95 {
                bar.dots.extend(beside("worst tenant", Colour::ORANGE, SLOWEST_P95));
                if wide_runs {
                    bar.interval = Some((spot.ttft_s.p95.trial_low, spot.ttft_s.p95.trial_high));
                }
            }
            bar
        };
        columns.iter().map(bar).collect()
    });
    let axes =
        columns.iter().map(|(metric, _)| (Axis { spacing: Spacing::FromZero, ..metric.axis() }, vec![]));
    let runs = "The whiskers on TTFT hold nine single runs in ten: what one benchmark might show.";
    Chart {
        name: "hit-and-latency".into(),
        title: format!("Hit ratio, latency tail and cost, on {}", sweep.fleet()),
        subtitle: if wide_runs { runs } else { sweep.question.unwrap_or_default() }.into(),
        footnote: sweep
            .footnote(&(remark + &intervals(sweep, if wide_runs { "Other whiskers" } else { "Whiskers" }))),
        plot: Plot::Bars(Bars { columns: axes.collect(), rows }),
    }
}

fn over_time(sweep: &Sweep) -> Option<Chart> {
    let mut spots: Line = sweep.spots.iter().collect();
    if let Some(main) = sweep.main() {
        spots = spread(&sweep.some_lines(main, (4 / main.labels.len()).max(1)).concat(), 4);
    }
    spots.retain(|spot| !spot.cell.timeline.is_empty());
    spots.first()?;
    let panel = |y: Axis, read: fn(&TimePoint) -> Option<f64>| {
        let series = spots.iter().enumerate().filter(|(_, spot)| y.unit != Unit::Seconds || spot.is_timed());
        let series = series.map(|(index, spot)| {
            let point = |step: &TimePoint| {
                Point::new(step.start_s.midpoint(step.end_s), exact(read(step).unwrap_or(f64::NAN)))
            };
            let points = spot.cell.timeline.iter().map(point).collect();
            Series {
                name: sweep.name(spot, None),
                colour: Colour::series(index),
                points,
                ..Series::default()
            }
        });
        let series: Vec<Series> = series.collect();
        let shows = series.iter().flat_map(|series| &series.points).any(|point| point.y.value > 0.0);
        (shows || y.title == HIT.title).then_some(Panel { y, marks: vec![], series })
    };
    let in_use = panel(Axis::new("Capacity in use", Unit::Share, Spacing::FromZero), |step| step.utilisation);
    let mut rate =
        panel(Axis::new("Requests a minute", Unit::Number, Spacing::FromZero), |step| Some(step.rpm));
    if let Some(Panel { series, .. }) = &mut rate
        && series.iter().all(|line| line.points == series[0].points)
    {
        *series = vec![Series { name: String::new(), colour: Colour::GREY, ..series[0].clone() }];
    }
    let panels = [
        rate,
        panel(Axis { spacing: Spacing::Fitted, ..HIT.axis() }, |step| step.hit_ratio),
        panel(P95.axis(), |step| step.ttft_p95_s),
        in_use.map(|panel| Panel { marks: vec![Mark::new(1.0, "full")], ..panel }),
        panel(THROTTLED.axis(), |step| Some(step.throttled_share)),
    ];
    let step = spots[0].cell.timeline[0];
    Some(Chart {
        name: "over-time".into(),
        title: format!("Over time, on {}", sweep.fleet()),
        subtitle: format!(
            "Each point pools every trial's requests in a step of {}.",
            Unit::Duration.format(step.end_s - step.start_s)
        ),
        footnote: sweep.footnote(&left_out(spots.len(), sweep)),
        plot: Plot::Lines(Lines {
            x: Axis::new("Time since the start", Unit::Duration, Spacing::Fitted),
            marks: vec![],
            panels: panels.into_iter().flatten().collect(),
        }),
    })
}

fn heat_map(sweep: &Sweep, main: &SweepAxis) -> Option<Chart> {
    if sweep.axes.len() < 2 || sweep.spots.len() < 6 {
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
    let cost = Metric::cost(sweep);
    let figures = [(HIT, Colour::BLUE), (P95, Colour::RED), (THROTTLED, Colour::PINK), (cost, Colour::GREEN)];
    let figures = figures.into_iter().filter(|(metric, _)| *metric == HIT || metric.moves_in(sweep)).take(3);
    let grids = figures.map(|(metric, colour)| {
        let value =
            |spot: &&Spot| metric.of(spot).map(|figure| figure.value).ok_or(spot.absence().to_owned());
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
        footnote: sweep.footnote(&left_out(shown, sweep)),
        plot: Plot::Heat(Heat {
            x_title: main.title(),
            columns: lines[0].iter().map(|spot| main.label(spot).to_owned()).collect(),
            rows: lines.iter().map(|line| sweep.name(line[0], Some(main))).collect(),
            grids: grids.collect(),
        }),
    })
}
