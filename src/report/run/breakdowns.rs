//! Charts that take each cell apart: its tokens, its bill and its keys.

use super::metric::{Metric, PER_1K};
use super::sweep::{Line, Setting, Sweep, SweepAxis, bare, highest, spread};
use crate::report::chart::{Axis, Bar, Bars, Chart, Colour, LegendKey, Plot, Row, Spacing, exact};
use crate::report::format::{Unit, count};
use crate::report::words::CAUSES;
use crate::report::{key_rates, reuse};
use crate::result::{Causes, ReuseShape};

pub(super) const MOST_ROWS: usize = 30;

const CAUSE_COLOURS: Causes<Colour> = Causes {
    new: Colour::GREY,
    unaligned: Colour::ORANGE,
    elsewhere: Colour::BLUE,
    expired: Colour::RED,
    evicted: Colour::PINK,
    not_ready: Colour::GREEN,
};

pub(super) fn of(sweep: &Sweep) -> Vec<Chart> {
    let shapes = shapes(sweep);
    let named: Vec<_> = shapes.iter().map(|(name, shape)| (name.as_str(), *shape)).collect();
    let footnote = sweep.footnote(&sweep.left_out(named.len()));
    let by_turn =
        reuse::charts(&named).into_iter().map(|chart| Chart { footnote: footnote.clone(), ..chart });
    [uncached(sweep), cost(sweep), key_rates(sweep)].into_iter().flatten().chain(by_turn).collect()
}

/// The shape of reuse in a few cells, each under its name.
pub(super) fn shapes<'a>(sweep: &Sweep<'a>) -> Vec<(String, &'a ReuseShape)> {
    let name = |setting: &Setting| {
        if sweep.axes.is_empty() { "simulated".into() } else { sweep.name(setting, None) }
    };
    let settings: Vec<&Setting> =
        sweep.served().filter(|setting| setting.cell.reuse.follow_ups.is_some()).collect();
    spread(&settings, 4).into_iter().map(|setting| (name(setting), &setting.cell.reuse)).collect()
}

/// A row for each cell that there is room for, grouped by line, and a remark if some are left out.
pub(super) fn rows(sweep: &Sweep, bars: impl Fn(&Setting) -> Vec<Bar>) -> (Vec<Row>, String) {
    let main = sweep.main();
    let lines = match main {
        Some(main) => sweep.some_lines(main, (MOST_ROWS / main.labels.len()).clamp(3, 8)),
        None => vec![sweep.settings.iter().collect()],
    };
    let settings = lines.iter().flat_map(|line| spread(line, MOST_ROWS / lines.len()));
    let rows = settings.map(|setting| Row {
        group: sweep.name(setting, main),
        label: main.map(|main| bare(&main.phrase(setting))).unwrap_or_default(),
        bars: bars(setting),
    });
    let rows: Vec<Row> = rows.collect();
    let remark = sweep.left_out(rows.len());
    (rows, remark)
}

fn by_cause(values: Causes<f64>) -> impl Iterator<Item = (LegendKey, f64)> {
    let keys = CAUSES.zip(CAUSE_COLOURS, |words, colour| (words.label, colour)).named();
    keys.into_iter()
        .zip(values.named())
        .map(|((_, (name, colour)), (_, value))| (LegendKey::new(name, colour), value))
}

fn absent(setting: &Setting) -> Vec<Bar> {
    vec![Bar { text: setting.absence().into(), ..Bar::default() }]
}

fn uncached(sweep: &Sweep) -> Option<Chart> {
    sweep.served().find(|setting| setting.tokens.cached < setting.tokens.input)?;
    let (rows, remark) = rows(sweep, |setting| match setting.tokens.input {
        0 => absent(setting),
        _ => vec![Bar::stacked(by_cause(setting.uncached_shares()), Unit::Share)],
    });
    let axis = Axis::new("Uncached share of input tokens", Unit::Share, Spacing::FromZero);
    Some(Chart {
        name: "uncached-tokens".into(),
        title: format!("Why tokens went uncached, on {}", sweep.fleet()),
        subtitle:
            "Text that was never sent before cannot hit. The rest had been sent, and was paid for again."
                .into(),
        footnote: sweep.footnote(&remark),
        plot: Plot::Bars(Bars { columns: vec![(axis, vec![])], rows }),
    })
}

fn cost(sweep: &Sweep) -> Option<Chart> {
    sweep.served().find(|setting| setting.cell.usd_per_month.value > 0.0)?;
    let metric = Metric::cost(&sweep.settings);
    let (rows, remark) = rows(sweep, |setting| {
        if setting.requests == 0 {
            return absent(setting);
        }
        let (bill, usd) = (setting.cell.usd_per_month.value, setting.cell.usd_by_cause);
        let parts: Vec<(LegendKey, f64)> = if setting.cell.setup.ptu.is_some() {
            let reserved = setting.cell.usd_reserved.unwrap_or(bill);
            vec![
                (LegendKey::new("PTUs", Colour(0x2f, 0x4b, 0x6e)), reserved),
                (
                    LegendKey::new("spilled requests, at token prices", Colour(0xc9, 0xa6, 0x6b)),
                    bill - reserved,
                ),
            ]
        } else {
            let first = [
                (LegendKey::new("output", Colour::PALE), usd.output),
                (LegendKey::new("cache reads", Colour::SKY), usd.cached),
            ];
            let last = [
                (LegendKey::new("surcharge for cache writes", Colour::YELLOW), usd.write_premium),
                (LegendKey::new("keep-alive pings", Colour(0x5b, 0x3a, 0x8c)), usd.pings),
            ];
            let mut parts: Vec<_> = first.into_iter().chain(by_cause(usd.uncached)).chain(last).collect();
            let rest = bill - parts.iter().map(|(_, usd)| usd).sum::<f64>();
            parts.push((LegendKey::new("cache storage", Colour(0x8c, 0x6d, 0x31)), rest.max(0.0)));
            parts
        };
        let scale =
            if metric == PER_1K && bill > 0.0 { setting.usd_per_1k_requests.value / bill } else { 1.0 };
        let mut bar = Bar::stacked(parts.into_iter().map(|(key, usd)| (key, usd * scale)), Unit::Usd);
        let no_cache = exact(setting.cell.usd_per_month_no_cache.value * scale);
        bar.dots.push((LegendKey::new("with no cache", Colour::INK), no_cache));
        vec![bar]
    });
    let subtitle = match sweep.served().all(|setting| setting.cell.setup.ptu.is_some()) {
        true => "PTUs are paid for whether they are used or not.",
        false => "Uncached input is split by why it missed the cache.",
    };
    Some(Chart {
        name: "cost-by-cause".into(),
        title: format!("What the bill pays for, on {}", sweep.fleet()),
        subtitle: subtitle.into(),
        footnote: sweep.footnote(&remark),
        plot: Plot::Bars(Bars { columns: vec![(metric.axis(), vec![])], rows }),
    })
}

/// Shown only where some key reaches the overflow rate.
fn key_rates<'a>(sweep: &'a Sweep<'a>) -> Option<Chart> {
    let hottest = |setting: &Setting| setting.cell.key_rates.first().map_or(0.0, |key| key.mean_rpm);
    let limit = sweep.served().find_map(|setting| setting.cell.setup.overflow_rpm)?;
    let overflows = |setting: &Setting| setting.cell.key_rates.iter().any(|key| key.peak_rpm > limit);
    let lines = sweep.main().map_or_else(|| vec![sweep.settings.iter().collect()], |main| sweep.lines(main));
    // Cells that differ only in retention, say, drive their keys alike. A few are shown whole, and
    // of many, the line in which most overflow.
    let unlike = |all: &[&'a Setting<'a>]| {
        let mut settings: Line = Vec::new();
        for setting in spread(all, 100) {
            let keys = |setting: &Setting| setting.cell.key_rates.len();
            let is_like = |other: &&Setting| {
                keys(other) == keys(setting) && (hottest(other) / hottest(setting)).ln().abs() < 0.03
            };
            if hottest(setting) > 0.0
                && setting.cell.setup.overflow_rpm == Some(limit)
                && !settings.iter().any(is_like)
            {
                settings.push(setting);
            }
        }
        settings
    };
    let mut settings = unlike(&lines.concat());
    if settings.len() > 4 {
        let overflowing = |line: &&Line| line.iter().filter(|setting| overflows(setting)).count() as f64;
        settings = unlike(highest(&lines, overflowing)?);
        // Of the cells that stay under the line, the nearest to it says enough.
        let calm = highest(settings.iter().filter(|setting| !overflows(setting)), |setting| hottest(setting))
            .copied();
        settings.retain(|setting| overflows(setting) || calm.is_some_and(|calm| calm.at == setting.at));
        settings = spread(&settings, 5);
    }
    settings.iter().find(|setting| overflows(setting))?;

    let changes_rates = |axis: &SweepAxis| sweep.lines(axis).iter().any(|line| unlike(line).len() > 1);
    let rows = settings.iter().flat_map(|setting| {
        let keys = &setting.cell.key_rates;
        let shown = keys.len().min(20 / settings.len());
        let busiest = if shown < keys.len() {
            format!("the busiest {}", count(shown as u64, "key"))
        } else {
            String::new()
        };
        // A setting that has no bearing on the rates would only distract.
        let axes = sweep.axes.iter().filter(|axis| {
            settings.iter().any(|other| axis.label(other) != axis.label(setting)) || changes_rates(axis)
        });
        let group: Vec<String> = axes
            .map(|axis| bare(&axis.phrase(setting)))
            .chain([busiest])
            .filter(|part| !part.is_empty())
            .collect();
        keys[..shown].iter().map(move |key| (group.join(", "), key))
    });
    let chart = key_rates::chart(rows, limit, sweep.footnote("Rates are from the first trial."));
    Some(Chart { title: format!("{}, on {}", chart.title, sweep.fleet()), ..chart })
}
