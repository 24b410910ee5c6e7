//! Charts that take each cell apart: its tokens, its bill and its keys.

use super::charts::left_out;
use super::metric::{CAUSES, Metric, PER_1K};
use super::sweep::{Line, Spot, Sweep, SweepAxis, bare};
use super::{highest, spread};
use crate::report::chart::{Axis, Bar, Bars, Chart, Colour, LegendKey, Plot, Row, Spacing, exact};
use crate::report::format::{Unit, count};
use crate::report::key_rates;
use crate::result::Causes;

const MOST_ROWS: usize = 30;

const CAUSE_COLOURS: Causes<Colour> = Causes {
    new: Colour::GREY,
    unaligned: Colour::ORANGE,
    elsewhere: Colour::BLUE,
    expired: Colour::RED,
    evicted: Colour::PINK,
    not_ready: Colour::GREEN,
};

pub(super) fn of(sweep: &Sweep) -> Vec<Chart> {
    [uncached(sweep), cost(sweep), key_rates(sweep)].into_iter().flatten().collect()
}

/// A row for each cell that there is room for, grouped by line, and a remark if some are left out.
pub(super) fn rows(sweep: &Sweep, bars: impl Fn(&Spot) -> Vec<Bar>) -> (Vec<Row>, String) {
    let main = sweep.main();
    let lines = match main {
        Some(main) => sweep.some_lines(main, (MOST_ROWS / main.labels.len()).clamp(3, 8)),
        None => vec![sweep.spots.iter().collect()],
    };
    let spots = lines.iter().flat_map(|line| spread(line, MOST_ROWS / lines.len()));
    let rows = spots.map(|spot| Row {
        group: sweep.name(spot, main),
        label: main.map(|main| bare(&main.phrase(spot))).unwrap_or_default(),
        bars: bars(spot),
    });
    let rows: Vec<Row> = rows.collect();
    let remark = left_out(rows.len(), sweep);
    (rows, remark)
}

fn by_cause(values: Causes<f64>) -> impl Iterator<Item = (LegendKey, f64)> {
    let keys = CAUSES.zip(CAUSE_COLOURS, |(name, _), colour| (name, colour)).named();
    keys.into_iter()
        .zip(values.named())
        .map(|((_, (name, colour)), (_, value))| (LegendKey::new(name, colour), value))
}

fn absent(spot: &Spot) -> Vec<Bar> {
    vec![Bar { text: spot.absence().into(), ..Bar::default() }]
}

fn uncached(sweep: &Sweep) -> Option<Chart> {
    sweep.served().find(|spot| spot.tokens.cached < spot.tokens.input)?;
    let (rows, remark) = rows(sweep, |spot| match spot.tokens.input {
        0 => absent(spot),
        input => {
            let shares = spot.uncached_tokens.zip(CAUSES, |tokens, _| tokens as f64 / input as f64);
            vec![Bar::stacked(by_cause(shares), Unit::Share)]
        }
    });
    let axis = Axis::new("Uncached share of input tokens", Unit::Share, Spacing::FromZero);
    Some(Chart {
        name: "uncached-tokens".into(),
        title: format!("Where the uncached tokens went, on {}", sweep.fleet()),
        subtitle: "New tokens can never hit. Unaligned ones matched, but fell to the minimum, the step or a breakpoint. \
                   Elsewhere means on another machine or under another key."
            .into(),
        footnote: sweep.footnote(&remark),
        plot: Plot::Bars(Bars { columns: vec![(axis, vec![])], rows }),
    })
}

fn cost(sweep: &Sweep) -> Option<Chart> {
    sweep.served().find(|spot| spot.cell.usd_per_month.value > 0.0)?;
    let metric = Metric::cost(sweep);
    let (rows, mut remark) = rows(sweep, |spot| {
        if spot.requests == 0 {
            return absent(spot);
        }
        let thousands_a_month = spot.rpm.value * 60.0 * 730.0 / 1000.0;
        let per = if metric == PER_1K { thousands_a_month } else { 1.0 };
        let usd = spot.cell.usd_by_cause;
        let first = [
            (LegendKey::new("output", Colour::PALE), usd.output),
            (LegendKey::new("cache reads", Colour::SKY), usd.cached),
        ];
        let last = [
            (LegendKey::new("write premium", Colour::YELLOW), usd.write_premium),
            (LegendKey::new("keep-alive pings", Colour(0x5b, 0x3a, 0x8c)), usd.pings),
        ];
        let parts = first.into_iter().chain(by_cause(usd.uncached)).chain(last);
        let mut bar = Bar::stacked(parts.map(|(key, usd)| (key, usd / per)), Unit::Usd);
        if spot.cell.setup.ptu.is_none() {
            bar.dots.push((
                LegendKey::new("with no cache", Colour::INK),
                exact(spot.cell.usd_per_month_no_cache.value / per),
            ));
        }
        vec![bar]
    });
    if sweep.spots.iter().any(|spot| spot.cell.setup.ptu.is_some()) {
        remark +=
            "Provisioned capacity is billed by the PTU; this is what its traffic would cost by the token. ";
    }
    Some(Chart {
        name: "cost-by-cause".into(),
        title: format!("What the money buys, on {}", sweep.fleet()),
        subtitle: "At token prices. Uncached input is split by why it missed the cache.".into(),
        footnote: sweep.footnote(&remark),
        plot: Plot::Bars(Bars { columns: vec![(metric.axis(), vec![])], rows }),
    })
}

/// Shown only where some key reaches the overflow rate.
fn key_rates<'a>(sweep: &'a Sweep<'a>) -> Option<Chart> {
    let hottest = |spot: &Spot| spot.cell.key_rates.first().map_or(0.0, |key| key.mean_rpm);
    let limit = sweep.served().find_map(|spot| spot.cell.setup.overflow_rpm)?;
    let overflows = |spot: &Spot| spot.cell.key_rates.iter().any(|key| key.peak_rpm > limit);
    let lines = sweep.main().map_or_else(|| vec![sweep.spots.iter().collect()], |main| sweep.lines(main));
    // Cells that differ only in retention, say, drive their keys alike. A few are shown whole, and
    // of many, the line in which most overflow.
    let unlike = |all: &[&'a Spot<'a>]| {
        let mut spots: Line = Vec::new();
        for spot in spread(all, 100) {
            let keys = |spot: &Spot| spot.cell.key_rates.len();
            let is_like = |other: &&Spot| {
                keys(other) == keys(spot) && (hottest(other) / hottest(spot)).ln().abs() < 0.03
            };
            if hottest(spot) > 0.0
                && spot.cell.setup.overflow_rpm == Some(limit)
                && !spots.iter().any(is_like)
            {
                spots.push(spot);
            }
        }
        spots
    };
    let mut spots = unlike(&lines.concat());
    if spots.len() > 4 {
        let overflowing = |line: &&Line| line.iter().filter(|spot| overflows(spot)).count() as f64;
        spots = unlike(highest(&lines, overflowing)?);
        // Of the cells that stay under the line, the nearest to it says enough.
        let calm = highest(spots.iter().filter(|spot| !overflows(spot)), |spot| hottest(spot)).copied();
        spots.retain(|spot| overflows(spot) || calm.is_some_and(|calm| calm.at == spot.at));
        spots = spread(&spots, 5);
    }
    spots.iter().find(|spot| overflows(spot))?;

    let changes_rates = |axis: &SweepAxis| sweep.lines(axis).iter().any(|line| unlike(line).len() > 1);
    let rows = spots.iter().flat_map(|spot| {
        let keys = &spot.cell.key_rates;
        let shown = keys.len().min(20 / spots.len());
        let busiest = if shown < keys.len() {
            format!("the busiest {}", count(shown as u64, "key"))
        } else {
            String::new()
        };
        // A setting that has no bearing on the rates would only distract.
        let axes = sweep.axes.iter().filter(|axis| {
            spots.iter().any(|other| axis.label(other) != axis.label(spot)) || changes_rates(axis)
        });
        let group: Vec<String> = axes
            .map(|axis| bare(&axis.phrase(spot)))
            .chain([busiest])
            .filter(|part| !part.is_empty())
            .collect();
        keys[..shown].iter().map(move |key| (group.join(", "), key))
    });
    let chart = key_rates::chart(rows, limit, sweep.footnote("Rates are from the first trial."));
    Some(Chart { title: format!("{}, on {}", chart.title, sweep.fleet()), ..chart })
}
