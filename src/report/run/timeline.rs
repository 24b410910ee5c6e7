//! The chart of a run over time, where something in the scenario changes with the clock.

use super::metric::{HIT, P95, THROTTLED};
use super::sweep::{Line, Sweep, spread};
use crate::report::chart::{Axis, Chart, Colour, Lines, Mark, Panel, Plot, Point, Series, Spacing, exact};
use crate::report::format::Unit;
use crate::result::TimePoint;

pub(super) fn chart(sweep: &Sweep) -> Option<Chart> {
    let mut settings: Line = sweep.settings.iter().collect();
    if let Some(main) = sweep.main() {
        settings = spread(&sweep.some_lines(main, (4 / main.labels.len()).max(1)).concat(), 4);
    }
    settings.retain(|setting| !setting.cell.timeline.is_empty());
    settings.first()?;
    let panel = |y: Axis, read: fn(&TimePoint) -> Option<f64>| {
        let series =
            settings.iter().enumerate().filter(|(_, setting)| y.unit != Unit::Seconds || setting.is_timed());
        let series = series.map(|(index, setting)| {
            let point = |step: &TimePoint| {
                Point::new(step.start_s.midpoint(step.end_s), exact(read(step).unwrap_or(f64::NAN)))
            };
            let points = setting.cell.timeline.iter().map(point).collect();
            Series {
                name: sweep.name(setting, None),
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
    let step = settings[0].cell.timeline[0];
    Some(Chart {
        name: "over-time".into(),
        title: format!("Over time, on {}", sweep.fleet()),
        subtitle: format!(
            "Each point pools the requests of every workload and trial in a step of {}.",
            Unit::Duration.format(step.end_s - step.start_s)
        ),
        footnote: sweep.footnote(&sweep.left_out(settings.len())),
        plot: Plot::Lines(Lines {
            x: Axis::new("Time since the start", Unit::Duration, Spacing::Fitted),
            marks: vec![],
            panels: panels.into_iter().flatten().collect(),
        }),
    })
}
