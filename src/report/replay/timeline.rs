//! The chart of a log over time, with its faults shaded.

use jiff::Timestamp;

use super::charts::footnote;
use super::words::cause_name;
use crate::replay::{Diagnosis, ModelReplay, Percentiles, Period, ReplayResult};
use crate::report::Chart;
use crate::report::chart::{Axis, Colour, Lines, Mark, Panel, Plot, Point, Series, Spacing, Stroke, exact};
use crate::report::format::{Unit, capitalised, list};
use crate::result::{Cell, TimePoint};

/// More shaded periods than this would hide the lines.
const MOST_FAULTS: usize = 4;

pub(super) fn chart(result: &ReplayResult, model: &ModelReplay, as_logged: Option<&Cell>) -> Option<Chart> {
    let [step, _, ..] = &model.timeline[..] else { return None };
    // Without dates, time is counted from the log's first request.
    let (x, zero_s) = match result.clock.has_dates {
        true => (Axis::new("Time, UTC", Unit::Date, Spacing::Fitted), 0.0),
        false => (
            Axis::new("Time since the first request", Unit::Duration, Spacing::Fitted),
            result.observed.totals.start_s,
        ),
    };
    let point = |start: f64, end: f64, value: Option<f64>| {
        Point::new(model.observed.start_s - zero_s + start.midpoint(end), exact(value.unwrap_or(f64::NAN)))
    };
    let observed = |read: &dyn Fn(&Period) -> Option<f64>| Series {
        name: "observed".into(),
        colour: Colour::INK,
        points: model.timeline.iter().map(|step| point(step.start_s, step.end_s, read(step))).collect(),
        ..Series::default()
    };
    let is_idle =
        |time: f64| model.timeline.get((time / step.end_s) as usize).is_none_or(|step| step.rpm == 0.0);
    let simulated = |read: fn(&TimePoint) -> Option<f64>| Series {
        name: "simulated as logged".into(),
        colour: Colour::BLUE,
        points: as_logged
            .iter()
            .flat_map(|cell| &cell.timeline)
            // Its steps may be shorter, and its line breaks only where the log's does.
            .filter(|point| read(point).is_some() || is_idle(point.start_s))
            .map(|step| point(step.start_s, step.end_s, read(step)))
            .collect(),
        ..Series::default()
    };
    let latency = |read: fn(&Period) -> Option<Percentiles>| {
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
        ("hit ratio", Unit::Share, vec![observed(&|step| step.hit_ratio), simulated(|step| step.hit_ratio)]),
        ("TTFT", Unit::Seconds, ttft),
        ("total latency", Unit::Seconds, total),
        (
            "requests a minute",
            Unit::Number,
            vec![observed(&|step| Some(step.rpm).filter(|_| !result.clock.lacks_call_counts))],
        ),
    ];
    let drawn = panels.into_iter().filter_map(|(name, unit, mut series)| {
        series.retain(|series| series.points.iter().any(|point| !point.y.value.is_nan()));
        let is_observed = series.first()?.name == "observed";
        // The log is drawn on top of the simulation.
        series.reverse();
        let spacing = if unit == Unit::Seconds { Spacing::Wide } else { Spacing::FromZero };
        let panel = Panel { y: Axis::new(capitalised(name), unit, spacing), marks: Vec::new(), series };
        Some((if is_observed { name.to_owned() } else { format!("simulated {name}") }, panel))
    });
    let (names, panels): (Vec<String>, Vec<Panel>) = drawn.unzip();
    panels.first()?;
    let faults = result.diagnosis.iter().filter(|fault| fault.models.iter().any(|name| name == model.name()));
    let is_part = |mark: &Mark| mark.until.is_some_and(|end| end - mark.at < 0.9 * model.observed.span_s);
    let marks: Vec<Mark> =
        faults.filter_map(|fault| shading(fault, zero_s)).filter(is_part).take(MOST_FAULTS).collect();
    Some(Chart {
        name: "over-time".into(),
        title: format!("{}, over time", capitalised(&list(&names))),
        subtitle: format!(
            "Each observed point is a step of {}.{}",
            Unit::Duration.format(step.end_s - step.start_s),
            if marks.is_empty() { "" } else { " The shading marks faults in the diagnosis." }
        ),
        footnote: footnote(model, as_logged),
        plot: Plot::Lines(Lines { x, marks, panels }),
    })
}

fn shading(fault: &Diagnosis, zero_s: f64) -> Option<Mark> {
    let seconds =
        |time: &Option<String>| Some(time.as_ref()?.parse::<Timestamp>().ok()?.as_second() as f64 - zero_s);
    Some(Mark {
        at: seconds(&fault.start)?,
        until: seconds(&fault.end),
        label: cause_name(fault.code).to_owned(),
    })
}
