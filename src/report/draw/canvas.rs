//! Shapes and text in pixels, on plotters' SVG backend.

use plotters::prelude::{Color, DrawingBackend, FontDesc, FontStyle, RGBColor, SVGBackend, ShapeStyle};
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::font::{FAMILY, Font};
use crate::report::chart::{Colour, Stroke};
use crate::report::format::one_line;

/// The backend takes whole coordinates, so it draws larger and the view box scales it back.
pub(super) const SUBPIXELS: f64 = 5.0;
pub(super) const WHITE: Colour = Colour(255, 255, 255);
pub(super) const GRID: Colour = Colour(0xe7, 0xea, 0xee);

pub(super) type Xy = (f64, f64);

#[derive(Clone, Copy)]
pub(super) enum Align {
    Left,
    Centre,
    Right,
}

#[derive(Clone, Copy)]
pub(super) struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    pub(super) fn around((x, y): Xy, width: f64, height: f64) -> Self {
        Self {
            left: x - width / 2.0,
            top: y - height / 2.0,
            right: x + width / 2.0,
            bottom: y + height / 2.0,
        }
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }

    pub(super) fn holds(&self, (x, y): Xy) -> bool {
        (self.left..=self.right).contains(&x) && (self.top..=self.bottom).contains(&y)
    }
}

/// The backend writes to a string and cannot fail, so its results are dropped.
pub(super) struct Canvas<'a> {
    backend: SVGBackend<'a>,
    pub frame: Frame,
    /// An interval has been drawn that goes on past its axis.
    pub has_open_end: bool,
}

/// A chart's width, and the margins of what is drawn in it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Frame {
    pub width: f64,
    pub left: f64,
    pub right: f64,
}

impl Frame {
    /// For a desktop, a slide or paper.
    pub(super) const WIDE: Self = Self { width: 880.0, left: 28.0, right: 852.0 };
    /// For a phone.
    pub(super) const NARROW: Self = Self { width: 380.0, left: 10.0, right: 370.0 };

    pub(super) fn is_narrow(self) -> bool {
        self == Self::NARROW
    }

    /// The width between the margins.
    pub(super) fn room(self) -> f64 {
        self.right - self.left
    }
}

impl<'a> Canvas<'a> {
    pub(super) fn new(backend: SVGBackend<'a>, frame: Frame) -> Self {
        Self { backend, frame, has_open_end: false }
    }

    /// One line of text, centred on the height of `at`.
    pub(super) fn text(&mut self, text: &str, at: Xy, font: Font, align: Align) {
        if text.trim().is_empty() {
            return;
        }
        let weight = if font.bold { FontStyle::Bold } else { FontStyle::Normal };
        let across = match align {
            Align::Left => HPos::Left,
            Align::Centre => HPos::Center,
            Align::Right => HPos::Right,
        };
        // plotters divides a font's size by 1.24.
        let face = FontDesc::new(FAMILY.into(), font.size * SUBPIXELS * 1.24, weight);
        let style = face.color(&rgb(font.colour)).pos(Pos::new(across, VPos::Center));
        let _ = self.backend.draw_text(&one_line(text), &style, whole((at.0, at.1 + font.size * 0.08)));
    }

    /// Several lines, together centred on the height of `at`.
    pub(super) fn lines(&mut self, lines: &[String], (x, y): Xy, font: Font, align: Align) {
        for (index, line) in lines.iter().enumerate() {
            let offset = index as f64 - (lines.len() - 1) as f64 / 2.0;
            self.text(line, (x, y + offset * font.line_height()), font, align);
        }
    }

    pub(super) fn rect(&mut self, rect: Rect, colour: Colour, opacity: f64) {
        let corners = (whole((rect.left, rect.top)), whole((rect.right, rect.bottom)));
        let _ = self.backend.draw_rect(corners.0, corners.1, &style(colour, opacity, 0.0), true);
    }

    pub(super) fn polygon(&mut self, corners: impl IntoIterator<Item = Xy>, colour: Colour, opacity: f64) {
        let _ = self.backend.fill_polygon(corners.into_iter().map(whole), &style(colour, opacity, 0.0));
    }

    pub(super) fn line(&mut self, points: &[Xy], colour: Colour, width: f64) {
        let _ = self.backend.draw_path(points.iter().copied().map(whole), &style(colour, 1.0, width));
    }

    pub(super) fn stroke(&mut self, points: &[Xy], colour: Colour, width: f64, stroke: Stroke) {
        let (dash, gap) = match stroke {
            Stroke::None => return,
            Stroke::Solid | Stroke::Area => return self.line(points, colour, width),
            Stroke::Dashed => (6, 4),
            Stroke::Dotted => (2, 3),
        };
        for steps in along(points).chunks(dash + gap) {
            self.line(&[steps[0], steps[dash.min(steps.len() - 1)]], colour, width);
        }
    }

    /// A line between two points of one height or one place across, with a cap at each end. Where the
    /// interval goes on past `to`, that end is an arrow.
    pub(super) fn whisker(&mut self, from: Xy, to: Xy, is_open: bool, colour: Colour) {
        if distance(from, to) < 2.0 {
            return;
        }
        let (dx, dy) = if from.1 == to.1 { (0.0, 3.0) } else { (3.0, 0.0) };
        let cap = |(x, y): Xy| [(x, y), (x - dx, y - dy), (x + dx, y + dy), (x, y)];
        if is_open {
            self.line(&[&cap(from)[..], &[to]].concat(), colour, 1.1);
            self.arrowhead(to, (dy / 3.0, -dx / 3.0), colour);
        } else {
            self.line(&[cap(from), cap(to)].concat(), colour, 1.1);
        }
    }

    /// Says that an interval goes on from `tip`, in a `direction` of length one.
    pub(super) fn arrowhead(&mut self, (x, y): Xy, (dx, dy): Xy, colour: Colour) {
        let barb = |side: f64| (x - 5.0 * dx + side * dy, y - 5.0 * dy + side * dx);
        self.polygon([(x + 3.0 * dx, y + 3.0 * dy), barb(3.8), barb(-3.8)], colour, 1.0);
        self.has_open_end = true;
    }

    /// Each colour has its own shape, so that lines can be told apart in grey print too.
    pub(super) fn marker(&mut self, (x, y): Xy, colour: Colour, radius: f64) {
        let (corners, turn, stretch) = match colour {
            Colour::RED | Colour::INK => (4, 0.0, 1.15),
            Colour::GREEN => (3, 0.0, 1.3),
            Colour::PINK => (4, 0.5, 1.2),
            Colour::ORANGE => (3, 0.5, 1.3),
            Colour::SKY => (5, 0.0, 1.1),
            _ => (0, 0.0, 1.0),
        };
        for (radius, colour) in [((radius + 0.9) * stretch, WHITE), (radius * stretch, colour)] {
            if corners == 0 {
                let _ = self.backend.draw_circle(
                    whole((x, y)),
                    (radius * SUBPIXELS) as u32,
                    &style(colour, 1.0, 0.0),
                    true,
                );
            } else {
                let angles =
                    (0..corners).map(|n| (f64::from(n) + turn) * std::f64::consts::TAU / f64::from(corners));
                self.polygon(
                    angles.map(|angle| (x + radius * angle.sin(), y - radius * angle.cos())),
                    colour,
                    1.0,
                );
            }
        }
    }
}

pub(super) fn distance(a: Xy, b: Xy) -> f64 {
    (a.0 - b.0).hypot(a.1 - b.1)
}

/// Points one pixel apart along a path.
pub(super) fn along(path: &[Xy]) -> Vec<Xy> {
    let (mut steps, mut ahead) = (Vec::new(), 0.0);
    for pair in path.windows(2) {
        let (from, to, length) = (pair[0], pair[1], distance(pair[0], pair[1]));
        while ahead < length {
            steps
                .push((from.0 + (to.0 - from.0) * ahead / length, from.1 + (to.1 - from.1) * ahead / length));
            ahead += 1.0;
        }
        ahead -= length;
    }
    steps
}

/// The colour that lies `share` of the way from one to another.
pub(super) fn blend(from: Colour, to: Colour, share: f64) -> Colour {
    let channel = |from: u8, to: u8| (f64::from(from) + (f64::from(to) - f64::from(from)) * share) as u8;
    Colour(channel(from.0, to.0), channel(from.1, to.1), channel(from.2, to.2))
}

fn whole((x, y): Xy) -> (i32, i32) {
    ((x * SUBPIXELS).round() as i32, (y * SUBPIXELS).round() as i32)
}

fn rgb(Colour(red, green, blue): Colour) -> RGBColor {
    RGBColor(red, green, blue)
}

fn style(colour: Colour, opacity: f64, width: f64) -> ShapeStyle {
    rgb(colour).mix(opacity).stroke_width((width * SUBPIXELS).round() as u32)
}
