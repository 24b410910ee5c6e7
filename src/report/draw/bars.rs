//! Rows of bars, ranges and dots, in columns side by side.

use std::ops::Range;

use super::canvas::{Align, Canvas, GRID, Rect};
use super::font::Font;
use super::legend::{Legend, Sample, draw_marks, name_marks};
use super::scale::Scale;
use crate::report::chart::{Bar, Bars, Colour, Mark, ends, exact};
use crate::result::Figure;

const COLUMN_GAP: f64 = 26.0;
const GROUP_HEIGHT: f64 = 26.0;

pub(super) fn draw(canvas: &mut Canvas, plot: &Bars, top: f64) -> f64 {
    let top = legend(plot).draw_on_top(canvas, top);
    let all = 0..plot.columns.len();
    if canvas.frame.is_narrow() {
        // Columns do not fit side by side, so each gets the rows again.
        all.fold(top, |y, column| draw_columns(canvas, plot, column..column + 1, y) + 10.0) - 10.0
    } else {
        draw_columns(canvas, plot, all, top)
    }
}

fn draw_columns(canvas: &mut Canvas, plot: &Bars, shown: Range<usize>, mut y: f64) -> f64 {
    let frame = canvas.frame;
    let most = match shown.len() {
        _ if frame.is_narrow() => 125.0,
        3.. => 190.0,
        _ => 260.0,
    };
    let labels: Vec<Vec<String>> = plot
        .rows
        .iter()
        .map(|row| Font::LABEL.wrap(&row.label, most, if frame.is_narrow() { 5 } else { 3 }))
        .collect();
    let label_width = Font::LABEL.widest(labels.iter().flatten());
    let left = frame.left + if label_width > 0.0 { label_width + 12.0 } else { 8.0 };
    let width = (frame.right - left + COLUMN_GAP) / shown.len() as f64 - COLUMN_GAP;

    let is_table = shown.len() > 1;
    let mut columns = Vec::new();
    let mut titled = y;
    for (index, (axis, marks)) in plot.columns[shown.clone()].iter().enumerate() {
        let bars = || plot.rows.iter().filter_map(|row| row.bars.get(shown.start + index));
        let figures = bars().flat_map(|bar| {
            let spans = bar.spans.iter().flat_map(|span| [span.1, span.2]).map(exact);
            let interval = bar.interval.map(|(low, high)| match high.is_finite() {
                true => exact(high),
                false => Figure::new(low, Some(low), None),
            });
            spans.chain(interval).chain(bar.dots.iter().map(|dot| dot.1))
        });
        let start = left + index as f64 * (width + COLUMN_GAP);
        let text_width =
            Font::LABEL.widest(bars().filter(|bar| !is_blank(bar)).map(|bar| &bar.text)).min(width / 2.0);
        // Side by side, the texts stand before their bars like a table's figures; alone, after them.
        let (from, end) = if is_table {
            (start + text_width + 10.0, start + width - 8.0)
        } else {
            (start, start + width - text_width - 10.0)
        };
        let mut scale = Scale::new(axis, figures, marks, ((end - from) / 55.0).clamp(2.5, 8.0));
        scale.pixels = (from, end);
        let title = Font::HEADING.wrap(&scale.title(axis), width, 2);
        let height = Font::HEADING.line_height() * title.len() as f64;
        canvas.lines(&title, (start, y + height / 2.0), Font::HEADING, Align::Left);
        titled = titled.max(name_marks(canvas, marks, &scale, (start, start + width), y + height + 4.0));
        columns.push((scale, marks, start));
    }

    y = titled;
    let pitch = if plot.rows.len() > 12 { 21.0 } else { 30.0 };
    let rows: Vec<_> = plot.rows.iter().zip(&labels).collect();
    for group in rows.chunk_by(|a, b| a.0.group == b.0.group) {
        if !group[0].0.group.is_empty() {
            let heading = Font::HEADING.shorten(&group[0].0.group, frame.right - frame.left);
            canvas.text(&heading, (frame.left, y + GROUP_HEIGHT / 2.0 + 2.0), Font::HEADING, Align::Left);
            y += GROUP_HEIGHT;
        }
        let height = |label: &[String]| {
            (Font::LABEL.line_height() * label.len() as f64 + 8.0 * f64::from(label.len() > 1)).max(pitch)
        };
        let (top, bottom) = (y, y + group.iter().map(|(_, label)| height(label)).sum::<f64>());
        for (x, _) in columns.iter().flat_map(|(scale, ..)| scale.ticks_across(frame)) {
            canvas.line(&[(x, top), (x, bottom)], GRID, 1.0);
        }
        for (row, label) in group {
            let middle = y + height(label) / 2.0;
            canvas.lines(label, (left - 12.0, middle), Font::LABEL, Align::Right);
            for (bar, (scale, marks, start)) in row.bars.iter().skip(shown.start).zip(&columns) {
                draw_bar(canvas, bar, scale, middle, pitch * 0.66);
                if is_table && !is_blank(bar) {
                    let right = scale.pixels.0 - 9.0;
                    canvas.text(
                        &Font::LABEL.shorten(&bar.text, right - start),
                        (right, middle),
                        Font::LABEL,
                        Align::Right,
                    );
                } else {
                    caption(canvas, bar, scale, marks, middle, start + width);
                }
            }
            y += height(label);
        }
        for (scale, marks, _) in &columns {
            draw_marks(canvas, marks, scale, top, bottom);
        }
    }
    for (scale, ..) in &columns {
        scale.label_across(canvas, y + 12.0);
    }
    y + 22.0
}

fn legend(plot: &Bars) -> Legend {
    let bars = || plot.rows.iter().flat_map(|row| &row.bars);
    let mut legend = Legend::default();
    let longest = bars().flat_map(|bar| &bar.spans).map(|span| (span.2 - span.1).abs()).fold(0.0, f64::max);
    let sliver = if plot.columns.len() == 1 { longest / 1000.0 } else { 0.0 };
    // In the order of stacking, whichever row first shows a part.
    for place in 0..bars().map(|bar| bar.spans.len()).max().unwrap_or(0) {
        for (key, ..) in
            bars().filter_map(|bar| bar.spans.get(place)).filter(|span| (span.2 - span.1).abs() > sliver)
        {
            legend.add(&key.name, key.colour, Sample::Swatch);
        }
    }
    for (key, _) in bars().flat_map(|bar| &bar.dots) {
        legend.add(&key.name, key.colour, Sample::Marker);
    }
    legend
}

fn is_blank(bar: &Bar) -> bool {
    bar.spans.is_empty() && bar.dots.is_empty()
}

fn draw_bar(canvas: &mut Canvas, bar: &Bar, scale: &Scale, y: f64, thickness: f64) {
    for (key, from, to) in bar.spans.iter().filter(|span| (span.2 - span.1).abs() > 0.0) {
        let (from, to) = (scale.at(*from), scale.at(*to));
        canvas.rect(Rect::around(((from + to) / 2.0, y), (to - from).abs(), thickness), key.colour, 1.0);
    }
    if let Some((low, high)) = bar.interval {
        canvas.whisker((scale.at(low), y), (scale.at(high), y), scale.is_past(high), Colour::INK);
    }
    for (key, figure) in bar.dots.iter().filter(|dot| dot.1.value.is_finite()) {
        let (low, high) = ends(*figure);
        canvas.whisker((scale.at(low), y), (scale.at(high), y), scale.is_past(high), key.colour);
        canvas.marker((scale.at(figure.value), y), key.colour, 4.2);
    }
}

/// Sets a bar's text just past its end, and past any dot or mark that would run through it.
fn caption(canvas: &mut Canvas, bar: &Bar, scale: &Scale, marks: &[Mark], y: f64, right: f64) {
    let dots = || bar.dots.iter().map(|dot| dot.1).filter(|dot| dot.value.is_finite());
    let tips = bar.spans.iter().map(|span| span.1.max(span.2)).chain(bar.interval.map(|interval| interval.1));
    let end = tips.reduce(f64::max).or_else(|| dots().map(|dot| dot.value).reduce(f64::max));
    let mut x = end.map_or(scale.pixels.0, |end| scale.at(end)) + 6.0;

    let dots = dots().map(|dot| (scale.at(ends(dot).0) - 5.0, scale.at(ends(dot).1) + 4.0));
    let mut obstacles: Vec<(f64, f64)> =
        dots.chain(marks.iter().map(|mark| (scale.at(mark.at), scale.at(mark.at)))).collect();
    obstacles.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (from, to) in obstacles {
        if from < x + Font::LABEL.width(&bar.text) + 3.0 {
            x = x.max(to + 5.0);
        }
    }
    let font = if is_blank(bar) { Font::TICK } else { Font::LABEL };
    canvas.text(&font.shorten(&bar.text, right - x + 0.5), (x, y), font, Align::Left);
}
