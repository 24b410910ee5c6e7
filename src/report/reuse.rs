//! The shape of reuse, and the range over measured fleets, as every command shows them.

use super::chart::{
    Axis, Bar, Bars, Colour, LegendKey, Lines, Panel, Plot, Point, Row, Series, Spacing, exact,
};
use super::format::Unit;
use super::{Chart, Column, Table, TableEntry};
use crate::result::{FleetRange, FollowUps, OnFleet, ReuseBand, ReuseShape};

/// A shape and what it is of, such as `observed` or `simulated`.
pub type Named<'a> = (&'a str, &'a ReuseShape);

const DEFINITION: &str = "A follow-up is a later turn whose prompt did not shrink. It kept its history if at least 90% \
                          of the previous prompt was cached, and lost it if under half was.";
const COLOURS: [Colour; 3] = [Colour::INK, Colour::BLUE, Colour::GREY];

/// One way to sort requests into bands.
struct Banding {
    name: &'static str,
    title: &'static str,
    axis: &'static str,
    bands: fn(&ReuseShape) -> &[ReuseBand],
    label: fn(&ReuseBand) -> String,
}

const BANDINGS: [Banding; 2] = [
    Banding {
        name: "hit-by-turn",
        title: "Hit ratio by turn",
        axis: "Turn of the conversation",
        bands: |shape| &shape.by_turn,
        label: |band| match band.to {
            Some(to) if to == band.from => to.to_string(),
            Some(to) => format!("{}–{to}", band.from),
            None => format!("{}+", band.from),
        },
    },
    Banding {
        name: "hit-by-length",
        title: "Hit ratio by prompt length",
        axis: "Prompt, in thousands of tokens",
        bands: |shape| &shape.by_length,
        label: |band| match band.to {
            Some(to) => format!("{}–{}", band.from / 1000, (to + 1) / 1000),
            None => format!("{}+", band.from / 1000),
        },
    },
];

impl Banding {
    /// The bands that any of the shapes has, in order, unless there is only one.
    fn all(&self, shapes: &[Named]) -> Option<Vec<ReuseBand>> {
        let mut all: Vec<ReuseBand> =
            shapes.iter().flat_map(|(_, shape)| (self.bands)(shape)).copied().collect();
        all.sort_by_key(|band| band.from);
        all.dedup_by_key(|band| band.from);
        (all.len() > 1).then_some(all)
    }

    fn hit_ratio(&self, shape: &ReuseShape, band: &ReuseBand) -> f64 {
        (self.bands)(shape).iter().find(|own| own.from == band.from).map_or(f64::NAN, |own| own.hit_ratio)
    }

    fn table(&self, shapes: &[Named]) -> Option<Table> {
        let row = |band: &ReuseBand| {
            let ratios = shapes.iter().map(|(_, shape)| Unit::Share.format(self.hit_ratio(shape, band)));
            std::iter::once((self.label)(band)).chain(ratios).map(TableEntry::from).collect()
        };
        let names = shapes.iter().map(|(name, _)| Column::figures(*name));
        Some(Table {
            title: self.title.into(),
            columns: std::iter::once(Column::text(self.axis.to_lowercase())).chain(names).collect(),
            rows: self.all(shapes)?.iter().map(row).collect(),
            page_only: true,
            ..Table::default()
        })
    }

    fn chart(&self, shapes: &[Named]) -> Option<Chart> {
        let bands = self.all(shapes)?;
        let places = || (0..).map(f64::from).zip(&bands);
        let series = |(index, (name, shape)): (usize, &Named)| Series {
            name: if shapes.len() > 1 { (*name).to_owned() } else { String::new() },
            colour: if shapes.len() > 1 { COLOURS[index % COLOURS.len()] } else { Colour::BLUE },
            points: places().map(|(x, band)| Point::new(x, exact(self.hit_ratio(shape, band)))).collect(),
            ..Series::default()
        };
        let ticks = places().map(|(x, band)| (x, (self.label)(band))).collect();
        let panel = Panel {
            y: Axis::new("Hit ratio", Unit::Share, Spacing::FromZero),
            series: shapes.iter().enumerate().map(series).collect(),
            ..Panel::default()
        };
        let x = Axis { ticks, ..Axis::new(self.axis, Unit::Number, Spacing::Fitted) };
        let plot = Plot::Lines(Lines { x, panels: vec![panel], ..Lines::default() });
        Some(chart(
            self.name,
            self.title,
            "Cached tokens over input tokens, for the requests in each band.",
            plot,
        ))
    }
}

fn chart(name: &str, title: &str, subtitle: &str, plot: Plot) -> Chart {
    Chart { name: name.into(), title: title.into(), subtitle: subtitle.into(), footnote: String::new(), plot }
}

fn follow_ups<'a>(shapes: &[Named<'a>]) -> Vec<(&'a str, FollowUps)> {
    shapes.iter().filter_map(|(name, shape)| Some((*name, shape.follow_ups?))).collect()
}

/// What follow-ups kept, then the hit ratio by turn and by length, which only the page shows.
pub fn tables(shapes: &[Named]) -> Vec<Table> {
    let row = |(name, turns): (&str, FollowUps)| {
        let shares = [turns.hit_ratio, turns.kept, turns.partly_kept, turns.lost]
            .map(|share| Unit::Share.format(share));
        std::iter::once(name.to_owned()).chain(shares).map(TableEntry::from).collect()
    };
    let figures = ["hit ratio", "kept", "partly kept", "lost"].map(Column::figures);
    let history = Table {
        title: "What follow-ups kept of their history".into(),
        columns: std::iter::once(Column::text("")).chain(figures).collect(),
        rows: follow_ups(shapes).into_iter().map(row).collect(),
        note: DEFINITION.into(),
        ..Table::default()
    };
    let bands = BANDINGS.iter().filter_map(|banding| banding.table(shapes));
    (!history.rows.is_empty()).then_some(history).into_iter().chain(bands).collect()
}

/// The charts `history-kept`, `hit-by-turn` and `hit-by-length`, as far as the shapes have anything to
/// show. Their footnotes are left to the caller, who knows the fleet.
pub fn charts(shapes: &[Named]) -> Vec<Chart> {
    let row = |(name, turns): (&str, FollowUps)| {
        let parts = [
            (LegendKey::new("kept", Colour::BLUE), turns.kept),
            (LegendKey::new("partly kept", Colour::SKY), turns.partly_kept),
            (LegendKey::new("lost", Colour::RED), turns.lost),
        ];
        let text =
            format!("{} kept, {} lost", Unit::Share.format(turns.kept), Unit::Share.format(turns.lost));
        Row {
            label: name.into(),
            bars: vec![Bar { text, ..Bar::stacked(parts, Unit::Share) }],
            ..Row::default()
        }
    };
    let rows: Vec<Row> = follow_ups(shapes).into_iter().map(row).collect();
    let history = (!rows.is_empty()).then(|| {
        let ticks =
            [0, 25, 50, 75, 100].map(|percent| (f64::from(percent) / 100.0, format!("{percent}%"))).into();
        let axis = Axis { ticks, ..Axis::new("Share of follow-ups", Unit::Share, Spacing::FromZero) };
        let plot = Plot::Bars(Bars { columns: vec![(axis, vec![])], rows });
        chart("history-kept", "What follow-ups kept of their history", DEFINITION, plot)
    });
    history.into_iter().chain(BANDINGS.iter().filter_map(|banding| banding.chart(shapes))).collect()
}

/// How far the hit ratio and the bill differ between the measured services, with a gateway's apart.
pub fn range_sentence(range: &FleetRange) -> String {
    let between =
        |unit: Unit, figure: fn(&OnFleet) -> f64| range.span(figure).map(|(low, high)| unit.range(low, high));
    let direct =
        between(Unit::Share, |on| on.hit_ratio.value).zip(between(Unit::Usd, |on| on.usd_per_month.value));
    let direct = direct.map(|(hits, bill)| {
        format!(
            "On the fleets measured from public logs, the hit ratio is {hits} and the bill {bill} a month."
        )
    });
    let gateways = range.gateways().map(|on| {
        let (hits, bill) = (Unit::Share.format(on.hit_ratio.value), Unit::Usd.format(on.usd_per_month.value));
        format!(
            "Behind a gateway like the one measured as `{}`, the hit ratio is {hits} and the bill {bill}.",
            on.fleet
        )
    });
    direct.into_iter().chain(gateways).collect::<Vec<_>>().join(" ")
}

/// The figures on each measured fleet, a gateway's last.
pub fn range_table(range: &FleetRange) -> Table {
    let row = |on: &OnFleet| {
        let name = if on.gateway { format!("{} (a gateway)", on.fleet) } else { on.fleet.clone() };
        let figures =
            [(on.hit_ratio, Unit::Share), (on.ttft_p95_s, Unit::Seconds), (on.usd_per_month, Unit::Usd)];
        std::iter::once(name.into())
            .chain(figures.map(|(figure, unit)| TableEntry::figure(figure, unit)))
            .collect()
    };
    let figures = ["hit ratio", "TTFT p95", "a month"].map(Column::figures);
    Table {
        title: "On each measured fleet".into(),
        columns: std::iter::once(Column::text("fleet")).chain(figures).collect(),
        rows: range.fleets.iter().filter(|on| !on.gateway).chain(range.gateways()).map(row).collect(),
        note: "Services differ. Each fleet was fitted to public logs of coding agents; `prefixsim fit` fits yours. \
               No public log tests the overflow of a busy key, which follows the vendors' documented rule."
            .into(),
        ..Table::default()
    }
}
