//! From values to pixels, with round ticks.

use super::canvas::{Align, Canvas, Frame};
use super::font::Font;
use crate::report::chart::{Axis, Mark, Spacing, ends};
use crate::report::format::{Unit, date, time_unit, trimmed};
use crate::result::Figure;

pub(super) struct Scale {
    low: f64,
    high: f64,
    pub log: bool,
    pub ticks: Vec<(f64, String)>,
    /// The pixels of the low and the high end.
    pub pixels: (f64, f64),
}

impl Scale {
    /// A scale that holds every figure and mark, with about so many ticks.
    pub(super) fn new(
        axis: &Axis,
        figures: impl Iterator<Item = Figure>,
        marks: &[Mark],
        ticks: f64,
    ) -> Self {
        let figures: Vec<Figure> = figures.filter(|figure| figure.value.is_finite()).collect();
        let marked = marks.iter().flat_map(|mark| [mark.at, mark.until.unwrap_or(mark.at)]);
        let (least, most) = extent(figures.iter().map(|figure| figure.value).chain(marked));
        let intervals = || figures.iter().map(|figure| ends(*figure));
        let highest = extent(intervals().map(|(_, high)| high).chain([most])).1;
        let log = axis.spacing == Spacing::Wide && least > 0.0 && highest >= least * 8.0;
        // The axis holds every interval but one so wild that it would flatten the values. That one,
        // like an interval with no upper end, is given some room and an arrow.
        let (floor, reach) = if log {
            (least / 4.0, most * 1000.0)
        } else {
            (least - 10.0 * least.abs(), most + 10.0 * most.abs())
        };
        let past = if axis.unit == Unit::Share { most.max(1.0) } else { most + most.abs() * 0.5 };
        let bounds =
            intervals().flat_map(|(low, high)| [low.max(floor), if high > reach { past } else { high }]);
        let (low, high) = extent(bounds.chain([least, most]));

        let mut scale = if log {
            Self::by_ratio(axis.unit, low, high, ticks)
        } else {
            Self::even(axis, low, high, ticks)
        };
        if !axis.ticks.is_empty() {
            scale.ticks.clone_from(&axis.ticks);
            if low < high {
                (scale.low, scale.high) = (low, high);
            }
        }
        scale.ticks.retain(|(at, _)| (scale.low - 1e-9..=scale.high + 1e-9).contains(at));
        scale
    }

    fn by_ratio(unit: Unit, low: f64, high: f64, ticks: f64) -> Self {
        let decades = (high / low).log10();
        let steps: &[f64] = match ticks / decades {
            each if each >= 5.0 => &[1.0, 2.0, 3.0, 5.0],
            each if each >= 2.0 => &[1.0, 2.0, 5.0],
            each if each >= 1.4 => &[1.0, 3.0],
            _ => &[1.0],
        };
        let powers = low.log10().floor() as i32..=high.log10().ceil() as i32;
        let round: Vec<f64> =
            powers.flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power))).collect();
        // An end goes out to a tick that is near.
        let low = round.iter().rfind(|&&at| at <= low && at > low / 1.6).map_or(low / 1.1, |&at| at);
        let high = round.iter().find(|&&at| at >= high && at < high * 1.6).map_or(high * 1.1, |&at| at);
        let ticks = round.into_iter().map(|at| (at, tick(unit, at, at))).collect();
        Self { low, high, log: true, ticks, pixels: (0.0, 1.0) }
    }

    fn even(axis: &Axis, mut low: f64, mut high: f64, ticks: f64) -> Self {
        let is_time = matches!(axis.unit, Unit::Duration | Unit::Date);
        if axis.spacing == Spacing::Fitted || axis.unit == Unit::Date {
            // Noise must not be magnified into a trend.
            let least_span = match axis.unit {
                Unit::Share => 0.1,
                Unit::Seconds => high.abs() * 0.4,
                Unit::Date => 120.0,
                _ => high.abs() * 0.1,
            };
            let short = (least_span - (high - low)).max(0.0);
            let top = if axis.unit == Unit::Share { high.max(1.0) } else { f64::INFINITY };
            let bottom = low.min(0.0);
            high = (high + short / 2.0).min(top);
            low = low.min(high - least_span).max(bottom);
        } else {
            (low, high) = (low.min(0.0), high.max(0.0));
        }
        if high - low < 1e-9 {
            high = low + 1.0;
        }
        let rough = (high - low) / ticks;
        let power = 10f64.powf(rough.log10().floor());
        let mut step = [1.0, 2.0, 2.5, 5.0]
            .iter()
            .map(|n| n * power)
            .find(|&step| step >= rough * 0.85)
            .unwrap_or(power * 10.0);
        if is_time {
            let minutes =
                [0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 15.0, 30.0, 60.0, 120.0, 180.0, 360.0, 720.0, 1440.0];
            let clock = minutes.iter().map(|minutes| minutes * 60.0).find(|&step| step >= rough);
            step = if rough <= 10.0 { step } else { clock.unwrap_or((rough / 86_400.0).ceil() * 86_400.0) };
        }
        let (first, last) = ((low / step + 1e-9).floor(), (high / step - 1e-9).ceil());
        if !is_time {
            (low, high) = (first * step, last * step);
        }
        let ticks = (first as i64..=last as i64)
            .map(|n| n as f64 * step)
            .map(|at| (at, tick(axis.unit, at, step * 2.0)));
        Self { low, high, log: false, ticks: ticks.collect(), pixels: (0.0, 1.0) }
    }

    /// The pixel of a value; one beyond an end stops there.
    pub(super) fn at(&self, value: f64) -> f64 {
        let value = value.max(self.low).min(self.high);
        let share = if self.log {
            (value / self.low).ln() / (self.high / self.low).ln()
        } else {
            (value - self.low) / (self.high - self.low)
        };
        self.pixels.0 + share * (self.pixels.1 - self.pixels.0)
    }

    /// Whether a value lies past the high end.
    pub(super) fn is_past(&self, value: f64) -> bool {
        value > self.high + self.high.abs() * 1e-9
    }

    pub(super) fn title(&self, axis: &Axis) -> String {
        match axis.unit {
            _ if self.log => format!("{} (log scale)", axis.title),
            Unit::Date => format!("{}, from {}", axis.title, date(self.low, "%-d %b %Y")),
            _ => axis.title.clone(),
        }
    }

    /// The ticks of a horizontal scale whose labels have room. Of two that collide, an end of the
    /// scale stays, or else the rounder in binary: 1,024 and not 1,023.
    pub(super) fn ticks_across(&self, frame: Frame) -> Vec<(f64, String)> {
        let mut ticks: Vec<&(f64, String)> = self.ticks.iter().collect();
        let rank =
            |at: f64| if at == self.low || at == self.high { u32::MAX } else { (at as u64).trailing_zeros() };
        ticks.sort_by_key(|tick| std::cmp::Reverse(rank(tick.0)));
        let mut placed: Vec<(f64, String)> = Vec::new();
        let half = |label: &str| Font::TICK.width(label) / 2.0 + 4.0;
        for (at, label) in ticks {
            let (x, label) = (self.at(*at), Font::TICK.shorten(label, 140.0));
            let is_clear = placed.iter().all(|(other, text)| (x - other).abs() >= half(&label) + half(text));
            if is_clear && x >= half(&label) && x + half(&label) <= frame.width {
                placed.push((x, label));
            }
        }
        placed
    }

    pub(super) fn label_across(&self, canvas: &mut Canvas, y: f64) {
        for (x, label) in self.ticks_across(canvas.frame) {
            canvas.text(&label, (x, y), Font::TICK, Align::Centre);
        }
    }
}

/// The least and the most of the finite values; zeros if there are none.
pub(super) fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let pairs = values.filter(|value| value.is_finite()).map(|value| (value, value));
    pairs.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
}

/// A round value with no trailing zeros. A duration is in the unit that suits `span`.
fn tick(unit: Unit, at: f64, span: f64) -> String {
    let short = |value: f64| match value.abs() {
        size if size >= 1e6 => format!("{}M", trimmed(value / 1e6, 6)),
        size if size >= 1e4 || (size > 0.0 && span >= 5e3) => format!("{}k", trimmed(value / 1e3, 6)),
        _ => trimmed(value, 6),
    };
    match unit {
        Unit::Number => short(at),
        Unit::Share => format!("{}%", trimmed(at * 100.0, 4)),
        Unit::Seconds => format!("{} s", trimmed(at, 6)),
        Unit::Usd => format!("{}${}", if at < 0.0 { "-" } else { "" }, short(at.abs())),
        Unit::Date if at % 86_400.0 == 0.0 => date(at, "%-d %b"),
        Unit::Date => date(at, if span < 120.0 { "%H:%M:%S" } else { "%H:%M" }),
        Unit::Duration => {
            let (size, name) = time_unit(span);
            format!("{} {name}", trimmed(at / size, 2))
        }
    }
}
