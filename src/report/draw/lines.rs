//! Stacked panels of lines, bands and labelled points.

use super::canvas::{Align, Canvas, GRID, Rect, WHITE, Xy, blend};
use super::font::Font;
use super::labels::Labels;
use super::legend::{Legend, Sample, draw_marks, name_marks};
use super::scale::Scale;
use crate::report::chart::{Colour, Lines, Panel, Point, Series, Stroke, ends};

/// A line of more points than this has no markers.
const MOST_MARKERS: usize = 32;

pub(super) fn draw(canvas: &mut Canvas, plot: &Lines, top: f64) -> f64 {
    let frame = canvas.frame;
    let all_series = || plot.panels.iter().flat_map(|panel| &panel.series);
    let mut legend = Legend::default();
    for series in all_series() {
        let sample = match series.stroke {
            Stroke::None => Sample::Marker,
            Stroke::Area => Sample::Swatch,
            _ if has_markers(series) => Sample::MarkedLine,
            stroke => Sample::Line(stroke),
        };
        let colour = if sample == Sample::Swatch { blend(series.colour, WHITE, 0.35) } else { series.colour };
        legend.add(&series.name, colour, sample);
    }
    let mut y = legend.draw_on_top(canvas, top);

    let (height, ticks) = match plot.panels.len() {
        1 if frame.is_narrow() => (280.0, 6.0),
        1 => (350.0, 7.0),
        2 => (200.0, 5.0),
        3 => (140.0, 4.0),
        _ => (110.0, 3.0),
    };
    let vertical = plot.panels.iter().map(|panel| {
        let points = panel.series.iter().flat_map(|series| &series.points);
        Scale::new(&panel.y, points.map(|point| point.y), &panel.marks, ticks)
    });
    let vertical: Vec<Scale> = vertical.collect();
    let tick_width = Font::TICK.widest(vertical.iter().flat_map(|scale| &scale.ticks).map(|tick| &tick.1));
    let left = frame.left + tick_width.min(160.0) + 8.0;
    let mut across = Scale::new(
        &plot.x,
        all_series().flat_map(|s| &s.points).map(|point| point.x),
        &plot.marks,
        (frame.room() / 100.0).max(4.0),
    );
    across.pixels = (left + 16.0, frame.right - 16.0);

    for (index, (panel, mut up)) in plot.panels.iter().zip(vertical).enumerate() {
        y = heading(canvas, panel, &up, y) + 4.0;
        if index == 0 {
            y = name_marks(canvas, &plot.marks, &across, (left, frame.right), y);
        }
        let is_labelled =
            panel.series.iter().flat_map(|series| &series.points).any(|point| !point.label.is_empty());
        let headroom = if is_labelled || !panel.marks.is_empty() { 18.0 } else { 8.0 };
        let area = Rect { left, top: y, right: frame.right, bottom: y + height + headroom };
        up.pixels = (area.bottom, area.top + headroom);
        grid(canvas, area, &across, &up);
        draw_marks(canvas, &plot.marks, &across, area.top, area.bottom);
        contents(canvas, panel, area, &across, &up);
        y = area.bottom + 16.0;
    }
    across.label_across(canvas, y);
    let title = Font::HEADING.shorten(&across.title(&plot.x), frame.right - left);
    canvas.text(&title, ((left + frame.right) / 2.0, y + 22.0), Font::HEADING, Align::Centre);
    y + 32.0
}

fn has_markers(series: &Series) -> bool {
    series.stroke == Stroke::None || series.stroke == Stroke::Solid && series.points.len() <= MOST_MARKERS
}

/// The panel's title, and what its strokes mean.
fn heading(canvas: &mut Canvas, panel: &Panel, up: &Scale, top: f64) -> f64 {
    let frame = canvas.frame;
    let title = Font::HEADING.shorten(&up.title(&panel.y), frame.room());
    canvas.text(&title, (frame.left, top + 10.5), Font::HEADING, Align::Left);
    let mut strokes = Legend::default();
    for series in &panel.series {
        let sample = if series.stroke == Stroke::None { Sample::Marker } else { Sample::Line(series.stroke) };
        let is_shared =
            panel.series.iter().any(|other| other.variant == series.variant && other.colour != series.colour);
        strokes.add(&series.variant, if is_shared { Colour::INK } else { series.colour }, sample);
    }
    let beside = frame.right + 19.0 - strokes.width();
    if beside > frame.left + Font::HEADING.width(&title) + 20.0 {
        strokes.draw(canvas, beside, top).max(top + 21.0)
    } else {
        strokes.draw(canvas, frame.left, top + 21.0)
    }
}

fn grid(canvas: &mut Canvas, area: Rect, across: &Scale, up: &Scale) {
    let mut below = f64::INFINITY;
    for (at, label) in &up.ticks {
        let y = up.at(*at);
        if (below - y).abs() >= Font::TICK.line_height() {
            canvas.line(&[(area.left, y), (area.right, y)], GRID, 1.0);
            canvas.text(&Font::TICK.shorten(label, 160.0), (area.left - 8.0, y), Font::TICK, Align::Right);
            below = y;
        }
    }
    canvas.line(&[(area.left, area.bottom), (area.right, area.bottom)], Colour::GREY, 1.0);
    for (x, _) in across.ticks_across(canvas.frame) {
        canvas.line(&[(x, area.bottom), (x, area.bottom + 4.0)], Colour::GREY, 1.0);
    }
}

fn contents(canvas: &mut Canvas, panel: &Panel, area: Rect, across: &Scale, up: &Scale) {
    let place = |point: &Point| (across.at(point.x.value), up.at(point.y.value));
    let mut labels = Labels::new(area, up.ticks.iter().map(|tick| up.at(tick.0)).collect());
    for series in panel.series.iter().filter(|series| series.stroke == Stroke::Area) {
        for run in runs(series) {
            let base = [&run[run.len() - 1], &run[0]].map(|point| (place(point).0, up.at(0.0)));
            canvas.polygon(run.iter().map(place).chain(base), blend(series.colour, WHITE, 0.35), 1.0);
            labels.avoid_under(&run.iter().map(place).collect::<Vec<_>>());
        }
    }
    for mark in &panel.marks {
        let (y, end) = (up.at(mark.at), up.at(mark.until.unwrap_or(mark.at)));
        let line = [(area.left, y), (area.right, y)];
        canvas.rect(Rect { top: y.min(end), bottom: y.max(end), ..area }, Colour::GREY, 0.16);
        canvas.stroke(&line, Colour::INK, 1.0, if y == end { Stroke::Dashed } else { Stroke::None });
        labels.name_line(&mark.label, y.min(end));
        labels.avoid(&line);
    }
    for series in &panel.series {
        for run in runs(series) {
            let edge = |point: &Point, bound: f64| (across.at(point.x.value), up.at(bound));
            if series.whiskers || series.stroke == Stroke::None || run.len() == 1 {
                for point in run {
                    let ((left, right), (low, high), y) = (ends(point.x), ends(point.y), place(point).1);
                    for (path, is_open) in [
                        ([(across.at(left), y), (across.at(right), y)], across.is_past(right)),
                        ([edge(point, low), edge(point, high)], up.is_past(high)),
                    ] {
                        canvas.whisker(path[0], path[1], is_open, blend(series.colour, WHITE, 0.4));
                        labels.avoid(&path);
                    }
                }
            } else if run.iter().any(|point| point.y.low.is_some()) {
                let lower = run.iter().map(|point| edge(point, ends(point.y).0));
                let upper = run.iter().rev().map(|point| edge(point, ends(point.y).1));
                canvas.polygon(lower.chain(upper), series.colour, 0.16);
                for point in run.iter().filter(|point| up.is_past(ends(point.y).1)) {
                    canvas.arrowhead(edge(point, f64::INFINITY), (0.0, -1.0), series.colour);
                }
            }
        }
    }
    // Lines often coincide. Two or three are set a pixel off centre, so that they run side by side,
    // and the first one's markers are larger, so that they show from under the rest.
    let solid: Vec<&Series> = panel.series.iter().filter(|series| series.stroke == Stroke::Solid).collect();
    let rank = |series: &Series| solid.iter().position(|other| other.colour == series.colour);
    let is_under = |series: &Series| solid.len() > 1 && rank(series) == Some(0);
    for series in panel.series.iter().filter(|series| series.stroke != Stroke::None) {
        let width = if series.stroke == Stroke::Solid { 2.0 } else { 1.4 };
        let rank = rank(series).filter(|_| solid.len() <= 3);
        let shift = rank.map_or(0.0, |rank| width * ((solid.len() - 1) as f64 / 2.0 - rank as f64));
        for run in runs(series) {
            let path: Vec<Xy> = run.iter().map(place).map(|(x, y)| (x, y + shift)).collect();
            canvas.stroke(&path, series.colour, width, series.stroke);
            labels.avoid(&path);
        }
    }
    for series in &panel.series {
        for run in runs(series) {
            let radius = if !has_markers(series) {
                1.6
            } else if is_under(series) {
                5.0
            } else {
                3.8
            };
            for point in run.iter().filter(|_| has_markers(series) || run.len() == 1) {
                canvas.marker(place(point), series.colour, radius);
            }
        }
        let points = runs(series).flatten().map(|point| (place(point), point.label.as_str()));
        labels.name_points(points, series.colour, series.stroke != Stroke::None);
    }
    labels.draw(canvas);
}

/// The stretches of a line between its missing values.
fn runs(series: &Series) -> impl Iterator<Item = &[Point]> {
    let is_missing = |point: &Point| !(point.x.value.is_finite() && point.y.value.is_finite());
    series.points.split(is_missing).filter(|run| !run.is_empty())
}
