//! Grids of values, shaded from pale to dark.

use super::canvas::{Align, Canvas, GRID, Rect, WHITE, blend};
use super::font::Font;
use super::scale::{Scale, extent};
use crate::report::chart::{Colour, Grid, Heat, exact};

pub(super) fn draw(canvas: &mut Canvas, plot: &Heat, top: f64) -> f64 {
    if canvas.frame.is_narrow() && plot.columns.len() > plot.rows.len() {
        draw_grids(canvas, &turned(plot), top)
    } else {
        draw_grids(canvas, plot, top)
    }
}

/// With rows and columns swapped.
fn turned(plot: &Heat) -> Heat {
    let turn = |grid: &Grid| {
        let column = |index: usize| grid.values.iter().filter_map(|row| row.get(index).cloned()).collect();
        Grid { values: (0..plot.columns.len()).map(column).collect(), ..grid.clone() }
    };
    Heat {
        x_title: format!("Rows: {}", plot.x_title),
        columns: plot.rows.clone(),
        rows: plot.columns.clone(),
        grids: plot.grids.iter().map(turn).collect(),
    }
}

fn draw_grids(canvas: &mut Canvas, plot: &Heat, top: f64) -> f64 {
    let frame = canvas.frame;
    let labels: Vec<String> =
        plot.rows.iter().map(|row| Font::LABEL.shorten(row, frame.room() * 0.3)).collect();
    let left = frame.left + Font::LABEL.widest(&labels) + 10.0;
    let width = (frame.right - left) / plot.columns.len().max(1) as f64;
    let height = if plot.rows.len() > 8 { 20.0 } else { 34.0 };
    // Narrow columns are named at every second or third.
    let stride = ((Font::TICK.widest(&plot.columns).min(70.0) + 8.0) / width).ceil().max(1.0);
    let names = plot.columns.iter().map(|name| Font::TICK.wrap(name, width * stride - 6.0, 3));
    let names: Vec<(usize, Vec<String>)> = names.enumerate().step_by(stride as usize).collect();
    let names_height =
        names.iter().map(|name| name.1.len()).max().unwrap_or(0) as f64 * Font::TICK.line_height();

    let mut y = top;
    for grid in &plot.grids {
        let mut scale = Scale::new(&grid.axis, values(grid).map(exact), &[], 4.0);
        scale.pixels = (0.0, 1.0);
        canvas.text(
            &Font::HEADING.shorten(&grid.axis.title, frame.room().min(420.0)),
            (frame.left, y + 10.0),
            Font::HEADING,
            Align::Left,
        );
        y += if frame.is_narrow() { 20.0 } else { 0.0 };
        key(canvas, grid, &scale, y + 10.0);
        y += 26.0;
        let words = |value: &Result<f64, String>| {
            value.clone().map_or_else(|word| word, |v| grid.axis.unit.format(v))
        };
        let widest = Font::TICK.widest(values(grid).map(|value| words(&Ok(value))));
        let size = (Font::TICK.size * (width - 5.0) / widest).min(Font::TICK.size);
        for (row, label) in grid.values.iter().zip(&labels) {
            canvas.text(label, (left - 10.0, y + height / 2.0), Font::LABEL, Align::Right);
            for (column, value) in row.iter().enumerate() {
                let centre = (left + (column as f64 + 0.5) * width, y + height / 2.0);
                let depth = value.as_ref().ok().map(|&value| scale.at(value));
                let fill = depth.map_or(GRID, |depth| shade(grid.colour, depth));
                canvas.rect(Rect::around(centre, width - (width / 8.0).min(1.6), height - 1.6), fill, 1.0);
                let font =
                    Font { size, colour: if is_dark(fill) { WHITE } else { Colour::INK }, bold: false };
                if size >= 8.0 {
                    canvas.text(&font.shorten(&words(value), width - 4.0), centre, font, Align::Centre);
                }
            }
            y += height;
        }
        for (column, name) in &names {
            let x = (left + (*column as f64 + 0.5) * width, y + 4.0 + names_height / 2.0);
            if x.0 + Font::TICK.widest(name) / 2.0 < frame.width {
                canvas.lines(name, x, Font::TICK, Align::Centre);
            }
        }
        y += names_height + 12.0;
    }
    let title = Font::HEADING.shorten(&plot.x_title, frame.right - left);
    canvas.text(&title, ((left + frame.right) / 2.0, y + 6.0), Font::HEADING, Align::Centre);
    y + 16.0
}

fn values(grid: &Grid) -> impl Iterator<Item = f64> {
    grid.values.iter().flatten().filter_map(|value| value.as_ref().ok().copied())
}

/// The shades from the least value to the most.
fn key(canvas: &mut Canvas, grid: &Grid, scale: &Scale, y: f64) {
    let frame = canvas.frame;
    let (least, most) = extent(values(grid));
    let [low, high] = [least, most].map(|value| grid.axis.unit.format(value));
    let left = frame.right - Font::TICK.width(&high) - 126.0;
    for step in 0..12 {
        let depth = scale.at(least) + (scale.at(most) - scale.at(least)) * f64::from(step) / 11.0;
        canvas.rect(
            Rect::around((left + 5.0 + f64::from(step) * 10.0, y), 10.2, 10.0),
            shade(grid.colour, depth),
            1.0,
        );
    }
    canvas.text(&low, (left - 6.0, y), Font::TICK, Align::Right);
    canvas.text(&high, (frame.right, y), Font::TICK, Align::Right);
}

/// One hue that darkens steadily, which reads the same with any colour vision.
fn shade(colour: Colour, depth: f64) -> Colour {
    blend(WHITE, blend(colour, Colour::INK, 0.25 * depth * depth), 0.07 + 0.93 * depth)
}

fn is_dark(Colour(red, green, blue): Colour) -> bool {
    0.3 * f64::from(red) + 0.59 * f64::from(green) + 0.11 * f64::from(blue) < 145.0
}
