//! Charts described as data. Three kinds of [`Plot`] cover every command.

use super::format::Unit;
use crate::result::Figure;

/// A chart, not yet drawn.
#[derive(Debug, Clone, PartialEq)]
pub struct Chart {
    /// Its files' name, without the extension.
    pub name: String,
    /// The heading.
    pub title: String,
    /// How to read it.
    pub subtitle: String,
    /// What it assumes: the fleet at least, since charts get pasted alone.
    pub footnote: String,
    /// What it shows.
    pub plot: Plot,
}

/// The kinds of chart.
#[derive(Debug, Clone, PartialEq)]
pub enum Plot {
    /// Lines and labelled points.
    Lines(Lines),
    /// Horizontal bars, ranges and dots.
    Bars(Bars),
    /// Grids of shaded values.
    Heat(Heat),
}

/// A colour as red, green and blue. The named ones are Okabe and Ito's, for colour-blind readers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Colour(pub u8, pub u8, pub u8);

#[expect(missing_docs, reason = "the names say it all")]
impl Colour {
    pub const BLUE: Self = Self(0x00, 0x72, 0xb2);
    pub const RED: Self = Self(0xd5, 0x5e, 0x00);
    pub const GREEN: Self = Self(0x00, 0x9e, 0x73);
    pub const PINK: Self = Self(0xcc, 0x79, 0xa7);
    pub const ORANGE: Self = Self(0xe6, 0x9f, 0x00);
    pub const SKY: Self = Self(0x56, 0xb4, 0xe9);
    pub const YELLOW: Self = Self(0xf0, 0xe4, 0x42);
    pub const INK: Self = Self(0x1f, 0x29, 0x33);
    pub const GREY: Self = Self(0x8d, 0x97, 0xa1);
    pub const PALE: Self = Self(0xd5, 0xda, 0xdf);

    /// The colours of lines, in order. Each has a marker shape of its own.
    pub const SERIES: [Self; 6] = [Self::BLUE, Self::RED, Self::GREEN, Self::PINK, Self::ORANGE, Self::SKY];

    /// The colour of the `index`th line.
    pub fn series(index: usize) -> Self {
        Self::SERIES[index % Self::SERIES.len()]
    }
}

impl Default for Colour {
    fn default() -> Self {
        Self::BLUE
    }
}

/// A value with no interval. NaN stands for a value that is missing.
pub fn exact(value: f64) -> Figure {
    Figure::new(value, None, None)
}

/// A figure's interval, which may end at infinity, or its value twice where it has none.
pub(super) fn ends(figure: Figure) -> (f64, f64) {
    figure.low.map_or((figure.value, figure.value), |low| (low, figure.high.unwrap_or(f64::INFINITY)))
}

/// A scale, whose range is found from what it must show.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Axis {
    /// What it measures.
    pub title: String,
    /// How its ticks are written.
    pub unit: Unit,
    /// How values are spread along it.
    pub spacing: Spacing,
    /// Ticks in place of round numbers. Those that would collide are left out.
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// An axis with round ticks.
    pub fn new(title: impl Into<String>, unit: Unit, spacing: Spacing) -> Self {
        Self { title: title.into(), unit, spacing, ticks: Vec::new() }
    }
}

/// How values are spread along an axis.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Spacing {
    /// Evenly, from zero.
    #[default]
    FromZero,
    /// Evenly, around the values.
    Fitted,
    /// By ratio if the values are positive and span a factor of eight, otherwise from zero.
    Wide,
}

/// A labelled reference on an axis.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Mark {
    /// Where the line is.
    pub at: f64,
    /// Makes it a shaded span that ends here.
    pub until: Option<f64>,
    /// What it stands for.
    pub label: String,
}

impl Mark {
    /// A dashed line.
    pub fn new(at: f64, label: impl Into<String>) -> Self {
        Self { at, until: None, label: label.into() }
    }
}

/// Panels stacked over one horizontal axis.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Lines {
    /// The shared axis.
    pub x: Axis,
    /// References on it, through every panel.
    pub marks: Vec<Mark>,
    /// Top to bottom.
    pub panels: Vec<Panel>,
}

/// One vertical axis and its lines.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Panel {
    /// The axis.
    pub y: Axis,
    /// References on it.
    pub marks: Vec<Mark>,
    /// Later ones are drawn on top.
    pub series: Vec<Series>,
}

/// A line, or a set of points.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Series {
    /// What its colour means, for the chart's legend; may be empty.
    pub name: String,
    /// What its stroke means, for the panel's legend, such as `p99`; may be empty.
    pub variant: String,
    /// Its colour.
    pub colour: Colour,
    /// How its points are joined.
    pub stroke: Stroke,
    /// Shows intervals as whiskers in both directions, and not as a band around the line.
    pub whiskers: bool,
    /// In the order that they are joined. A missing value breaks the line.
    pub points: Vec<Point>,
}

/// How points are joined.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stroke {
    /// A full line, with markers unless the points are many.
    #[default]
    Solid,
    /// Dashes.
    Dashed,
    /// Dots.
    Dotted,
    /// Filled down to the axis. To stack areas, put the highest first.
    Area,
    /// Markers alone.
    None,
}

/// A point with its intervals.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Point {
    /// Across.
    pub x: Figure,
    /// Up.
    pub y: Figure,
    /// Set beside it, where there is room; may be empty. Points that coincide share a label.
    pub label: String,
}

impl Point {
    /// An unlabelled point at an exact place across.
    pub fn new(x: f64, y: Figure) -> Self {
        Self { x: exact(x), y, label: String::new() }
    }
}

/// Labelled rows, through one or more columns side by side.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Bars {
    /// Each column's axis and the references on it.
    pub columns: Vec<(Axis, Vec<Mark>)>,
    /// Top to bottom.
    pub rows: Vec<Row>,
}

/// One row of [`Bars`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row {
    /// A heading, shown where it differs from the row above; may be empty.
    pub group: String,
    /// The row's name.
    pub label: String,
    /// One for each column.
    pub bars: Vec<Bar>,
}

/// What one row shows in one column.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Bar {
    /// Filled stretches, each from one value to another.
    pub spans: Vec<(LegendKey, f64, f64)>,
    /// Markers, each with whiskers for its interval.
    pub dots: Vec<(LegendKey, Figure)>,
    /// Whiskers with no marker. An upper end of infinity is drawn as an arrow.
    pub interval: Option<(f64, f64)>,
    /// Set just past its end or, where there are several columns, before it.
    pub text: String,
}

impl Bar {
    /// A bar from zero, with the figure's interval and its value in words.
    pub fn of(key: LegendKey, figure: Figure, unit: Unit) -> Self {
        let (interval, text) = (figure.low.map(|_| ends(figure)), unit.format(figure.value));
        Self { spans: vec![(key, 0.0, figure.value)], interval, text, ..Self::default() }
    }

    /// Parts laid end to end from zero, with their sum in words.
    pub fn stacked(parts: impl IntoIterator<Item = (LegendKey, f64)>, unit: Unit) -> Self {
        let mut total = 0.0;
        let spans = parts.into_iter().map(|(key, size)| {
            total += size;
            (key, total - size, total)
        });
        Self { spans: spans.collect(), text: unit.format(total), ..Self::default() }
    }
}

/// A colour and what it means. The legend lists each name that shows; a name may be empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LegendKey {
    /// What it means.
    pub name: String,
    /// Its colour.
    pub colour: Colour,
}

impl LegendKey {
    /// A named colour.
    pub fn new(name: impl Into<String>, colour: Colour) -> Self {
        Self { name: name.into(), colour }
    }
}

/// Grids with the same rows and columns, one above another.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Heat {
    /// What the columns vary.
    pub x_title: String,
    /// Their names.
    pub columns: Vec<String>,
    /// The rows' names.
    pub rows: Vec<String>,
    /// One for each figure.
    pub grids: Vec<Grid>,
}

/// One figure's values in a [`Heat`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Grid {
    /// What the values are, and whether they are shaded by ratio.
    pub axis: Axis,
    /// The shade of the highest value.
    pub colour: Colour,
    /// Row by row; where there is no value, the word to show.
    pub values: Vec<Vec<Result<f64, String>>>,
}
