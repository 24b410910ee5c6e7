//! The tables and the chart of observed against forecast.

use prefixsim::report::chart::{Axis, Bar, Bars, Colour, LegendKey, Plot, Row, Spacing, exact};
use prefixsim::report::format::Unit;
use prefixsim::report::{Chart, Column, Report, Table};

use crate::Scored;
use crate::forecast::Figures;

const FLEETS: [&str; 3] = ["calm", "default", "fitted"];

pub(crate) fn of(scored: &[Scored]) -> Report {
    Report {
        title: "Forecasts of real logs".into(),
        subtitle: "Fitted on the earlier half of each log's conversations, and tested on the later".into(),
        sentences: mean_errors(scored).into_iter().collect(),
        tables: vec![shares(scored), latencies(scored)],
        charts: vec![chart(scored)],
        ..Report::default()
    }
}

fn mean_errors(scored: &[Scored]) -> Option<String> {
    let shaping: Vec<&Scored> = scored.iter().filter(|scored| scored.case.shaped_default).collect();
    let mean = |fleet: usize, error: fn(Figures) -> f64| {
        let errors = shaping.iter().map(|scored| error(scored.forecasts[fleet].1.less(&scored.observed)));
        100.0 * errors.sum::<f64>() / shaping.len() as f64
    };
    let [calm, default] = [0, 1].map(|fleet| {
        let all = mean(fleet, |error| (error.hit_ratio.abs() + error.kept.abs() + error.lost.abs()) / 3.0);
        format!(
            "{:.1} points in the hit ratio and {all:.1} over all three figures",
            mean(fleet, |error| error.hit_ratio.abs())
        )
    });
    (!shaping.is_empty()).then(|| {
        format!("On the logs that shaped the default, each scored with the others' values, its mean error is {default}. That of `calm` is {calm}.")
    })
}

fn table(
    title: &str,
    scored: &[Scored],
    write: impl Fn(&Figures) -> Option<String>,
    first_fleet: usize,
) -> Table {
    let row = |scored: &Scored| {
        let forecasts = scored.forecasts[first_fleet..].iter().map(|(_, forecast)| write(forecast));
        let texts = [Some(scored.case.name.clone()), write(&scored.observed)].into_iter().chain(forecasts);
        texts.map(|text| text.map(Into::into)).collect()
    };
    let names = ["observed"].iter().chain(&FLEETS[first_fleet..]).map(|name| Column::figures(*name));
    Table {
        title: title.into(),
        columns: std::iter::once(Column::text("log")).chain(names).collect(),
        rows: scored.iter().filter_map(row).collect(),
        ..Table::default()
    }
}

fn shares(scored: &[Scored]) -> Table {
    let write = |of: &Figures| {
        Some([of.hit_ratio, of.kept, of.lost].map(|share| format!("{:.1}", 100.0 * share)).join(" / "))
    };
    table("Follow-ups: hit ratio / kept / lost, in percent", scored, write, 0)
}

fn latencies(scored: &[Scored]) -> Table {
    let write = |of: &Figures| Some(format!("{:.1} / {:.1}", of.total_p50?, of.total_p95?));
    table("Total latency: p50 / p95, in seconds", scored, write, 2)
}

fn chart(scored: &[Scored]) -> Chart {
    type Share = fn(&Figures) -> f64;
    let shares: [(&str, Share); 3] =
        [("Hit ratio", |of| of.hit_ratio), ("Kept their history", |of| of.kept), ("Lost it", |of| of.lost)];
    let colours = [Colour::RED, Colour::ORANGE, Colour::BLUE];
    let row = |scored: &Scored| {
        let bar = |(_, share): (&str, Share)| Bar {
            spans: vec![(LegendKey::new("observed", Colour::PALE), 0.0, share(&scored.observed))],
            dots: (scored.forecasts.iter().zip(colours))
                .map(|((fleet, forecast), colour)| (LegendKey::new(*fleet, colour), exact(share(forecast))))
                .collect(),
            ..Bar::default()
        };
        Row { label: scored.case.name.clone(), bars: shares.map(bar).into(), ..Row::default() }
    };
    let columns = shares.map(|(name, _)| (Axis::new(name, Unit::Share, Spacing::FromZero), vec![])).into();
    Chart {
        name: "observed-and-forecast".into(),
        title: "Follow-ups in real logs, observed and forecast".into(),
        subtitle: "A forecast is right where its marker sits at the end of the bar.".into(),
        footnote: "The later half of each log's conversations, simulated without its cached counts.".into(),
        plot: Plot::Bars(Bars { columns, rows: scored.iter().map(row).collect() }),
    }
}
