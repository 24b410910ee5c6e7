//! Charts of what a log shows.

use crate::replay::{ModelReplay, Percentiles, Step};
use crate::report::chart::{
    Axis, Bar, Bars, Colour, Key, Lines, Panel, Plot, Point, Row, Series, Spacing, Stroke, exact,
};
use crate::report::format::{Unit, count};
use crate::report::{Chart, key_rates};
use crate::result::{Cell, TimePoint};

const MOST_KEYS: usize = 16;

pub(super) fn observed(model: &ModelReplay, as_logged: Option<&Cell>) -> Vec<Chart> {
    [over_time(model, as_logged), key_rates(model), idle_gaps(model)].into_iter().flatten().collect()
}

fn footnote(model: &ModelReplay) -> String {
    let (requests, span) =
        (count(model.observed.requests, "logged request"), Unit::Duration.format(model.observed.span_s));
    format!("Observed in {requests} over {span}.")
}

fn over_time(model: &ModelReplay, as_logged: Option<&Cell>) -> Option<Chart> {
    let [step, _, ..] = &model.timeline[..] else { return None };
    let point = |start: f64, end: f64, value: Option<f64>| {
        Point::new(start.midpoint(end), exact(value.unwrap_or(f64::NAN)))
    };
    let observed = |read: &dyn Fn(&Step) -> Option<f64>| Series {
        name: "observed".into(),
        points: model.timeline.iter().map(|step| point(step.start_s, step.end_s, read(step))).collect(),
        ..Series::default()
    };
    let is_idle =
        |time: f64| model.timeline.get((time / step.end_s) as usize).is_none_or(|step| step.rpm == 0.0);
    let simulated = |read: fn(&TimePoint) -> Option<f64>| Series {
        name: "simulated as logged".into(),
        colour: Colour::RED,
        points: as_logged
            .iter()
            .flat_map(|cell| &cell.timeline)
            // Its steps may be shorter, and its line breaks only where the log's does.
            .filter(|point| read(point).is_some() || is_idle(point.start_s))
            .map(|step| point(step.start_s, step.end_s, read(step)))
            .collect(),
        ..Series::default()
    };
    let latency = |read: fn(&Step) -> Option<Percentiles>| {
        vec![
            Series { variant: "p95".into(), ..observed(&|step| read(step).map(|at| at.p95)) },
            Series {
                variant: "p50".into(),
                stroke: Stroke::Dashed,
                ..observed(&|step| read(step).map(|at| at.p50))
            },
        ]
    };
    let mut ttft = latency(|step| step.ttft_s);
    if as_logged.is_some_and(|cell| !cell.saturated)
        && (model.observed.ttft_s.is_some() || model.observed.total_s.is_none())
    {
        ttft.push(Series { variant: "p95".into(), ..simulated(|step| step.ttft_p95_s) });
    }
    let total = if model.observed.ttft_s.is_none() { latency(|step| step.total_s) } else { Vec::new() };
    let panels = [
        (
            Axis::new("Hit ratio", Unit::Share, Spacing::FromZero),
            vec![observed(&|step| step.hit_ratio), simulated(|step| step.hit_ratio)],
        ),
        (Axis::new("TTFT", Unit::Seconds, Spacing::Wide), ttft),
        (Axis::new("Total latency", Unit::Seconds, Spacing::Wide), total),
        (
            Axis::new("Requests a minute", Unit::Number, Spacing::FromZero),
            vec![observed(&|step| Some(step.rpm))],
        ),
    ];
    let panels = panels.into_iter().filter_map(|(y, mut series)| {
        series.retain(|series| series.points.iter().any(|point| !point.y.value.is_nan()));
        // The log is drawn on top of the simulation.
        series.reverse();
        (!series.is_empty()).then_some(Panel { y, marks: Vec::new(), series })
    });
    let simulation =
        as_logged.map(|cell| format!(" Simulated by prefixsim on the {} fleet.", cell.setup.fleet));
    Some(Chart {
        name: "over-time".into(),
        title: "Hit ratio and the latency tail, over time".into(),
        subtitle: format!(
            "Each observed point is a step of {}. A tail that moves while the hit ratio holds is not the cache's doing.",
            Unit::Duration.format(step.end_s - step.start_s)
        ),
        footnote: footnote(model) + &simulation.unwrap_or_default(),
        plot: Plot::Lines(Lines {
            x: Axis::new("Time since the first request", Unit::Duration, Spacing::Fitted),
            marks: Vec::new(),
            panels: panels.collect(),
        }),
    })
}

fn key_rates(model: &ModelReplay) -> Option<Chart> {
    let limit = model.overflow_rpm?;
    let shown = match model.keys {
        0 => "The log has no keys, so all its requests count as one.".to_owned(),
        keys if keys as usize > MOST_KEYS => {
            format!("The hottest {MOST_KEYS} of {}.", count(keys.into(), "key"))
        }
        _ => String::new(),
    };
    let keys = model.key_rates.iter().take(MOST_KEYS).map(|key| (String::new(), key));
    Some(key_rates::chart(keys, limit, format!("{} {shown}", footnote(model)).trim_end().to_owned()))
}

fn idle_gaps(model: &ModelReplay) -> Option<Chart> {
    model.idle_gaps.iter().find(|gap| gap.from_s.is_some())?;
    let rows = model.idle_gaps.iter().map(|gap| Row {
        group: String::new(),
        label: gap.label.clone(),
        bars: vec![
            Bar::of(Key::new("", Colour::BLUE), exact(gap.hit_ratio), Unit::Share),
            Bar::of(Key::new("", Colour::GREY), exact(gap.requests as f64), Unit::Number),
        ],
    });
    let column = |title, unit| (Axis::new(title, unit, Spacing::FromZero), Vec::new());
    Some(Chart {
        name: "idle-gaps".into(),
        title: "Hit ratio by idle gap".into(),
        subtitle: format!(
            "The gap is the time since the {}'s last request. A fall after 5-10 minutes is in_memory expiry.",
            model.idle_gaps_by
        ),
        footnote: footnote(model),
        plot: Plot::Bars(Bars {
            columns: vec![column("Hit ratio", Unit::Share), column("Requests", Unit::Number)],
            rows: rows.collect(),
        }),
    })
}
