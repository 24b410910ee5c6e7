//! The page's charts as one that can be pasted: with the chosen point, the pin and the inputs.

use super::reading::{COST, HIT, Metric, P95};
use super::reference::{self, Simulated};
use super::stop::Scale;
use crate::report::chart::{
    Axis, Chart, Colour, Lines, Mark, Panel, Plot, Point, Series, Spacing, Stroke, exact,
};
use crate::report::format::Unit;
use crate::report::{Input, Report};
use crate::result::Cell;

/// Its files' name.
pub(super) const NAME: &str = "explorer";

pub(super) fn of(shown: Simulated, pin: Option<Simulated>) -> Chart {
    let (view, result) = (shown.view, &shown.figures.result);
    let (label, current) = (&view.across.label, view.current as f64);
    let mut x = Axis::new(label, Unit::Number, Spacing::Fitted);
    x.ticks = view.points.iter().enumerate().map(|(at, point)| (at as f64, point.label.clone())).collect();
    let chosen = Mark { at: current - 0.25, until: Some(current + 0.25), label: "chosen".into() };
    let panels = [HIT, P95, COST].iter().map(|metric| panel(metric, shown, pin)).collect();

    let mut subtitle = format!("Chosen: {label} {}.", view.points[view.current].label);
    if let Some(workload) = shown.workload() {
        subtitle += &format!(" The figures are those of {workload}.");
    }
    if let Some(pin) = pin {
        let changes = reference::changes(pin, shown).into_iter();
        let changes: Vec<String> = changes.map(|one| format!("{} {}", one.label, one.change)).collect();
        let settings = Some(pin.settings_unlike(shown)).filter(|settings| !settings.is_empty());
        subtitle += &format!(
            " Pinned, in dashes: {}. Against the pin: {}.",
            settings.as_deref().unwrap_or("the same settings"),
            changes.join("; ")
        );
    }
    let inputs = Input::of_scenario(&result.scenario, [shown.current()]).into_iter();
    let inputs = inputs.map(|input| format!("{}: {}.", input.name, input.value));
    let footnote: Vec<String> = inputs.chain(Report::of_run(result).caveats).collect();
    let title = result.question().filter(|_| view.is_on_topic);
    Chart {
        name: NAME.into(),
        title: title.map_or_else(|| format!("{}: hit ratio, tail and cost", result.name()), str::to_owned),
        subtitle,
        footnote: footnote.join(" "),
        plot: Plot::Lines(Lines { x, marks: vec![chosen], panels }),
    }
}

fn panel(metric: &Metric, shown: Simulated, pin: Option<Simulated>) -> Panel {
    let view = shown.view;
    let is_curve = view.across.scale != Scale::Names && view.points[0].value.is_some();
    let point = |column: usize, cell: Option<&Cell>, workload: Option<&str>, is_labelled: bool| {
        let figure = cell.and_then(|cell| metric.of(cell, workload)).copied();
        let label = figure.filter(|_| is_labelled).map(|figure| metric.unit.format(figure.value));
        Point {
            label: label.unwrap_or_default(),
            ..Point::new(column as f64, figure.unwrap_or(exact(f64::NAN)))
        }
    };
    let line = |(index, (line, name)): (usize, (Option<usize>, String))| {
        let at =
            |at: usize| point(at, shown.cell(at, line), shown.workload(), index == 0 && at == view.current);
        Series {
            name,
            colour: Colour::series(index),
            stroke: if is_curve { Stroke::Solid } else { Stroke::None },
            whiskers: !is_curve,
            points: (0..view.points.len()).map(at).collect(),
            ..Series::default()
        }
    };
    let mut panel = Panel {
        y: Axis::new(metric.label, metric.unit, Spacing::FromZero),
        marks: Vec::new(),
        series: view.named_lines().into_iter().enumerate().map(line).rev().collect(),
    };
    let Some(pin) = pin else { return panel };

    // As on the page: the pin's own line where it shares this axis, and else a level.
    let (places, workload) = (pin.points_under(shown), pin.workload_beside(shown));
    if is_curve && places.contains(&Some(pin.view.current)) {
        let at = |(column, place): (usize, &Option<usize>)| {
            let mut point =
                point(column, pin.cell((*place)?, None), workload, *place == Some(pin.view.current));
            if !point.label.is_empty() {
                point.label.insert_str(0, "pinned ");
            }
            Some(point)
        };
        let points = places.iter().enumerate().filter_map(at).collect();
        let (colour, stroke) = (Colour::INK, Stroke::Dashed);
        panel
            .series
            .insert(0, Series { variant: "pinned".into(), colour, stroke, points, ..Series::default() });
    } else if let Some(figure) = metric.of(pin.current(), workload) {
        panel.marks.push(Mark::new(figure.value, format!("pinned {}", metric.unit.format(figure.value))));
    }
    panel
}
