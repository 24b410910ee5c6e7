//! Places labels beside their points, clear of each other and, where they can be, of the lines.

use super::canvas::{Align, Canvas, Rect, WHITE, Xy, along, blend, distance};
use super::font::Font;
use crate::report::chart::Colour;

/// Points nearer than this read as one, and share a label.
const TOGETHER: f64 = 9.0;
const HEIGHT: f64 = 17.0;
/// How far a label may stand from its point. Beyond the first, a thin line leads to it.
const REACHES: [f64; 6] = [8.0, 20.0, 34.0, 52.0, 76.0, 110.0];
/// A label would rather stand this much further from its point than on a filled area.
const ON_FILL: f64 = 120.0;

struct Label {
    at: Xy,
    text: String,
    colour: Colour,
}

pub(super) struct Labels {
    area: Rect,
    /// The heights of the grid lines.
    rules: Vec<f64>,
    labels: Vec<Label>,
    line_names: Vec<(String, f64)>,
    /// Markers and placed labels, which no label may cover.
    taken: Vec<Rect>,
    /// Points along the lines, which a label would rather not cover.
    ink: Vec<Xy>,
    /// Points along the upper edges of filled areas.
    fill_edges: Vec<Xy>,
}

impl Labels {
    pub(super) fn new(area: Rect, rules: Vec<f64>) -> Self {
        Self {
            area,
            rules,
            labels: vec![],
            line_names: vec![],
            taken: vec![],
            ink: vec![],
            fill_edges: vec![],
        }
    }

    pub(super) fn avoid(&mut self, path: &[Xy]) {
        self.ink.extend(along(path).into_iter().step_by(4));
    }

    /// Notes that the chart is filled below `edge`.
    pub(super) fn avoid_under(&mut self, edge: &[Xy]) {
        self.fill_edges.extend(along(edge).into_iter().step_by(4));
    }

    fn is_on_fill(&self, room: Rect) -> bool {
        let above = Rect { top: f64::NEG_INFINITY, ..room };
        self.fill_edges.iter().any(|&point| above.holds(point))
    }

    /// Clears the ground for a label: a white plate on a filled area, and elsewhere a gap in the grid.
    fn clear(&self, canvas: &mut Canvas, centre: Xy, width: f64) {
        let room = Rect::around(centre, width + 2.0, HEIGHT - 3.0);
        if self.is_on_fill(room) {
            canvas.rect(Rect::around(centre, width + 2.0, HEIGHT), WHITE, 1.0);
        } else if !self.ink.iter().any(|&ink| room.holds(ink)) {
            for &y in self.rules.iter().filter(|&&y| room.holds((centre.0, y))) {
                canvas.line(&[(room.left, y), (room.right, y)], WHITE, 2.0);
            }
        }
    }

    /// Names a horizontal line.
    pub(super) fn name_line(&mut self, name: &str, y: f64) {
        self.line_names.push((Font::LABEL.shorten(name, 300.0), y));
    }

    /// Names one series' points. Where they are `ordered`, a huddle is named by its ends.
    pub(super) fn name_points<'a>(
        &mut self,
        points: impl Iterator<Item = (Xy, &'a str)>,
        colour: Colour,
        ordered: bool,
    ) {
        let mut huddles: Vec<Vec<(Xy, &str)>> = Vec::new();
        for (at, name) in points {
            self.taken.push(Rect::around(at, 11.0, 11.0));
            let joins = |huddle: &&mut Vec<(Xy, &str)>| match ordered {
                true => distance(huddle[huddle.len() - 1].0, at) < TOGETHER * 1.8 && distance(huddle[0].0, at) < TOGETHER * 3.0,
                false => distance(huddle[0].0, at) < TOGETHER,
            } && Font::LABEL.width(huddle[0].1) + Font::LABEL.width(name) < 130.0;
            let recent = if ordered { huddles.len().saturating_sub(1) } else { 0 };
            match huddles[recent..].iter_mut().find(joins) {
                _ if name.is_empty() => {}
                Some(huddle) => huddle.push((at, name)),
                None => huddles.push(vec![(at, name)]),
            }
        }
        for huddle in huddles {
            let (at, names): (Xy, Vec<&str>) =
                (huddle[huddle.len() / 2].0, huddle.iter().map(|point| point.1).collect());
            let text = match names[..] {
                [first, _, .., last] if ordered => format!("{first}–{last}"),
                _ => names.join(", "),
            };
            let text = Font::LABEL.shorten(&text, (self.area.right - self.area.left - 30.0).min(330.0));
            match self
                .labels
                .iter_mut()
                .find(|twin| twin.text == text && distance(twin.at, at) < TOGETHER * 1.5)
            {
                Some(twin) => twin.colour = Colour::INK,
                None => self.labels.push(Label { at, text, colour: blend(colour, Colour::INK, 0.2) }),
            }
        }
    }

    /// A label for which there is no room at all is left out.
    pub(super) fn draw(mut self, canvas: &mut Canvas) {
        for (name, y) in std::mem::take(&mut self.line_names) {
            let width = Font::LABEL.width(&name) + 6.0;
            let (last, span) = (self.area.right - width / 2.0, self.area.right - self.area.left - width);
            let places = (0..=8)
                .flat_map(|n| [-10.0, 10.0].map(|dy| ((last - span * f64::from(n) / 8.0, y + dy), 0.0)));
            if let Some(centre) = self.take_best(places, width) {
                self.clear(canvas, centre, width);
                canvas.text(&name, centre, Font::LABEL, Align::Centre);
            }
        }
        // A long label can be read at the end of a leader, so the short ones choose first.
        self.labels.sort_by_key(|label| label.text.len() > 12);
        for Label { at, text, colour } in std::mem::take(&mut self.labels) {
            let width = Font::LABEL.width(&text) + 4.0;
            let Some(centre) = self.take_best(self.places(at, width).into_iter(), width) else { continue };
            let leader = along(&[at, nearest(Rect::around(centre, width, HEIGHT), at)]);
            if leader.len() as f64 > REACHES[0] + 5.0 {
                canvas.line(&[leader[6], leader[leader.len() - 1]], colour, 0.6);
                self.ink.extend(leader);
            }
            self.clear(canvas, centre, width);
            canvas.text(&text, centre, Font { colour, ..Font::LABEL }, Align::Centre);
        }
    }

    /// The centres that a label might have, each with its cost.
    fn places(&self, at: Xy, width: f64) -> Vec<(Xy, f64)> {
        // A direction from the point, then how far sideways the label hangs, in half widths.
        let sides: [(f64, f64, f64); 12] = [
            (1.0, 0.0, 1.0),
            (0.0, -1.0, 0.0),
            (0.0, 1.0, 0.0),
            (-1.0, 0.0, -1.0),
            (1.0, -1.0, 1.0),
            (1.0, 1.0, 1.0),
            (-1.0, -1.0, -1.0),
            (-1.0, 1.0, -1.0),
            (0.0, -1.0, 0.8),
            (0.0, -1.0, -0.8),
            (0.0, 1.0, 0.8),
            (0.0, 1.0, -0.8),
        ];
        let near = Rect::around(at, 2.0 * (width + 120.0), 280.0);
        let others = self
            .taken
            .iter()
            .filter(|rect| rect.overlaps(&near) && !rect.overlaps(&Rect::around(at, TOGETHER, TOGETHER)));
        let others: Vec<&Rect> = others.collect();
        let place = |reach: f64, (dx, dy, slide): (f64, f64, f64)| {
            let step = reach / dx.hypot(dy);
            let centre = (at.0 + dx * step + slide * width / 2.0, at.1 + dy * (step + HEIGHT / 2.0));
            let room = Rect::around(centre, width + 8.0, HEIGHT + 8.0);
            let leader: Vec<Xy> = along(&[at, nearest(room, at)]).into_iter().step_by(4).collect();
            let crossed = others.iter().filter(|rect| leader.iter().any(|&point| rect.holds(point))).count();
            // Next to another point, a label could be taken for that one's.
            let crowded = others.iter().filter(|rect| rect.overlaps(&room)).count();
            (centre, reach + 90.0 * crossed as f64 + 5.0 * crowded as f64)
        };
        REACHES.iter().flat_map(|&reach| sides.map(|side| place(reach, side))).collect()
    }

    fn take_best(&mut self, places: impl Iterator<Item = (Xy, f64)>, width: f64) -> Option<Xy> {
        let area = Rect { top: self.area.top - 4.0, right: self.area.right + 8.0, ..self.area };
        let free = places.filter_map(|(centre, cost)| {
            let room = Rect::around(centre, width, HEIGHT);
            let inside = area.holds((room.left, room.top)) && area.holds((room.right, room.bottom));
            (inside && !self.taken.iter().any(|other| other.overlaps(&room))).then(|| {
                let covered = self.ink.iter().filter(|&&point| room.holds(point)).count() as f64;
                (centre, cost + 25.0 * covered + if self.is_on_fill(room) { ON_FILL } else { 0.0 })
            })
        });
        let (centre, _) = free.min_by(|a, b| a.1.total_cmp(&b.1))?;
        self.taken.push(Rect::around(centre, width, HEIGHT));
        Some(centre)
    }
}

fn nearest(rect: Rect, (x, y): Xy) -> Xy {
    (x.clamp(rect.left, rect.right), y.clamp(rect.top, rect.bottom))
}
