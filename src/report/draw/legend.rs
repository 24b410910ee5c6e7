//! What is written above a plot: its legend, and the names of its marks.

use super::canvas::{Align, Canvas, Rect};
use super::font::Font;
use super::scale::Scale;
use crate::report::chart::{Colour, Mark, Stroke};

const SAMPLE: f64 = 24.0;
const ROW: f64 = 21.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sample {
    Swatch,
    Marker,
    Line(Stroke),
    MarkedLine,
}

#[derive(Default)]
pub(super) struct Legend(Vec<(String, Colour, Sample)>);

impl Legend {
    /// Adds an entry, unless its name is empty or already there.
    pub(super) fn add(&mut self, name: &str, colour: Colour, sample: Sample) {
        if !name.is_empty() && !self.0.iter().any(|entry| entry.0 == name) {
            self.0.push((name.to_owned(), colour, sample));
        }
    }

    pub(super) fn width(&self) -> f64 {
        self.0.iter().map(|(name, _, sample)| entry_width(name, *sample)).sum()
    }

    /// Flows from `left` over as many rows as it takes, and returns the height below them.
    pub(super) fn draw(&self, canvas: &mut Canvas, left: f64, top: f64) -> f64 {
        let (mut x, mut y) = (left, top + ROW / 2.0);
        for (name, colour, sample) in &self.0 {
            let name = &Font::LABEL.shorten(name, canvas.frame.room() - SAMPLE - 6.0);
            if x > left && x + entry_width(name, *sample) > canvas.frame.right + 20.0 {
                (x, y) = (left, y + ROW);
            }
            let width = sample_width(*sample);
            let (line, centre) = ([(x, y), (x + width, y)], (x + width / 2.0, y));
            match sample {
                Sample::Swatch => canvas.rect(Rect::around(centre, 12.0, 12.0), *colour, 1.0),
                Sample::Line(stroke) => canvas.stroke(&line, *colour, 2.0, *stroke),
                Sample::MarkedLine => canvas.line(&line, *colour, 2.0),
                Sample::Marker => {}
            }
            if matches!(sample, Sample::Marker | Sample::MarkedLine) {
                canvas.marker(centre, *colour, 4.0);
            }
            canvas.text(name, (x + width + 6.0, y), Font::LABEL, Align::Left);
            x += entry_width(name, *sample);
        }
        if self.0.is_empty() { top } else { y + ROW / 2.0 }
    }

    /// At the head of a chart, with space below.
    pub(super) fn draw_on_top(&self, canvas: &mut Canvas, top: f64) -> f64 {
        self.draw(canvas, canvas.frame.left, top) + if self.0.is_empty() { 0.0 } else { 10.0 }
    }
}

fn sample_width(sample: Sample) -> f64 {
    if matches!(sample, Sample::Swatch | Sample::Marker) { 12.0 } else { SAMPLE }
}

fn entry_width(name: &str, sample: Sample) -> f64 {
    sample_width(sample) + 6.0 + Font::LABEL.width(name) + 20.0
}

/// Names the marks of a horizontal scale, in as many rows as keep them apart and within `bounds`.
/// Returns the height below them.
pub(super) fn name_marks(
    canvas: &mut Canvas,
    marks: &[Mark],
    scale: &Scale,
    bounds: (f64, f64),
    top: f64,
) -> f64 {
    let font = Font { colour: Colour::INK, ..Font::TICK };
    let place = |mark: &Mark| (scale.at(mark.at) + scale.at(mark.until.unwrap_or(mark.at))) / 2.0;
    let mut taken: Vec<Rect> = Vec::new();
    for mark in marks.iter().filter(|mark| !mark.label.is_empty()) {
        let label = font.shorten(&mark.label, bounds.1 - bounds.0);
        let (x, half) = (place(mark), font.width(&label) / 2.0);
        // A name leans away from a close neighbour, so that each still touches its own line.
        let near = marks.iter().filter(|other| !std::ptr::eq(*other, mark)).map(|other| place(other) - x);
        let lean =
            near.filter(|gap| gap.abs() < half * 2.0 + 12.0).map(f64::signum).sum::<f64>().clamp(-1.0, 1.0);
        let x = (x - lean * (half - 4.0).max(0.0)).min(bounds.1 - half).max(bounds.0 + half);
        let mut y = top + 9.0;
        let room = |y: f64| Rect::around((x, y), half * 2.0 + 8.0, 16.0);
        while taken.iter().any(|other| other.overlaps(&room(y))) {
            y += 17.0;
        }
        canvas.text(&label, (x, y), font, Align::Centre);
        taken.push(room(y));
    }
    taken.iter().map(|rect| rect.bottom + 2.0).fold(top, f64::max)
}

/// Draws the marks of a horizontal scale between two heights.
pub(super) fn draw_marks(canvas: &mut Canvas, marks: &[Mark], scale: &Scale, top: f64, bottom: f64) {
    for mark in marks {
        let x = scale.at(mark.at);
        match mark.until.map(|until| scale.at(until)) {
            Some(end) => {
                canvas.rect(Rect { left: x.min(end), top, right: x.max(end), bottom }, Colour::GREY, 0.16)
            }
            None => canvas.stroke(&[(x, top), (x, bottom)], Colour::INK, 1.0, Stroke::Dashed),
        }
    }
}
