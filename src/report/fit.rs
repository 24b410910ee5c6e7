//! The report of a fit: what the log tells, what it does not, and how well that predicts the rest.

use super::chart::{
    Axis, Bar, Bars, Colour, LegendKey, Lines, Mark, Panel, Plot, Point, Row, Series, Spacing, exact,
};
use super::format::{Unit, count, list};
use super::{Chart, Column, Input, Report, Table, TableEntry, reuse};
use crate::fit::{Field, FitResult, Prediction, Shapes};
use crate::stats::{Percentiles, Period};

/// The name of the fleet file in the report's folder.
pub const FLEET_FILE: &str = "fitted.toml";
/// Only the longest congestion episodes are listed.
const MOST_SPELLS: usize = 12;
/// A prediction is poor beyond this much of the hit ratio or of the follow-ups, or this share of a latency.
const POOR_HITS: f64 = 0.025;
const POOR_SHAPE: f64 = 0.05;
const POOR_LATENCY: f64 = 0.25;

impl Report {
    /// What a fit shows, with the fleet file and `results.json` as its files.
    pub fn of_fit(result: &FitResult) -> Self {
        let json = serde_json::to_string_pretty(result).expect("a result has only text as keys");
        let Shapes { observed, fitted: on_fitted, default } = &result.holdout.reuse;
        let shapes = [("the log", observed), ("fitted fleet", on_fitted), ("default fleet", default)];
        let tables = std::iter::once(holdout(result)).chain(reuse::tables(&shapes)).chain([
            fitted(result),
            unidentified(result),
            spells(result),
        ]);
        let footnote = format!("The last fifth of {}, simulated without its cached counts.", result.name);
        let shape_charts =
            reuse::charts(&shapes).into_iter().map(|chart| Chart { footnote: footnote.clone(), ..chart });
        Self {
            title: format!("A fleet fitted to {}", result.name),
            subtitle: format!(
                "{}, `{}`; fitted on the first {} and tested on {} after them",
                result.model,
                result.retention,
                count(result.requests, "request"),
                Unit::Number.format(result.holdout.requests as f64)
            ),
            verdict: Some(judgement(result)),
            inputs: inputs(result),
            sentences: std::iter::once(summary(result)).chain(congestion(result)).collect(),
            tables: tables.filter(|table| !table.rows.is_empty()).collect(),
            charts: holdout_chart(result).into_iter().chain(shape_charts).chain(over_time(result)).collect(),
            caveats: caveats(result),
            notes: result.notes.clone(),
            files: vec![(FLEET_FILE.into(), result.fleet_file.clone()), ("results.json".into(), json + "\n")],
            ..Self::default()
        }
    }
}

fn inputs(result: &FitResult) -> Vec<Input> {
    // A result that 0.1.0 stored names neither.
    let known = [("Provider", &result.provider), ("Default fleet", &result.default_fleet)];
    known
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| Input::new(name, value))
        .collect()
}

fn unit(field: Field) -> Unit {
    match field {
        Field::Overhead | Field::OverheadP95 => Unit::Seconds,
        Field::Stray | Field::MoveChance | Field::OffGridShare => Unit::Share,
        Field::Idle => Unit::Duration,
        _ => Unit::Number,
    }
}

fn value(field: Field, value: Option<f64>) -> TableEntry {
    match value {
        Some(value) if field == Field::ShareAcrossKeys => (value > 0.0).to_string().into(),
        Some(value) => unit(field).format(value).into(),
        None => "no limit".into(),
    }
}

fn table(title: &str, columns: impl Into<Vec<Column>>, rows: impl Iterator<Item = Vec<TableEntry>>) -> Table {
    Table { title: title.into(), columns: columns.into(), rows: rows.collect(), ..Table::default() }
}

fn fitted(result: &FitResult) -> Table {
    let rows = result.fleet.iter().map(|(&field, estimate)| {
        let interval = match (estimate.low, estimate.high) {
            (low, high) if low == high => "-".into(),
            (Some(low), None) => format!("over {}", unit(field).format(low)),
            (None, Some(high)) => format!("under {}", unit(field).format(high)),
            _ => unit(field).interval(*estimate),
        };
        let [fitted, default] =
            [Some(estimate.value), result.defaults[&field]].map(|number| value(field, number));
        vec![field.name().into(), fitted, interval.into(), default, result.evidence[&field].as_str().into()]
    });
    let [fitted, interval, default] = ["fitted", "interval", "default"].map(Column::figures);
    table("Fitted", [Column::text("field"), fitted, interval, default, Column::text("from")], rows)
}

fn unidentified(result: &FitResult) -> Table {
    let rows = result.unidentified.iter().map(|field| {
        vec![
            field.name().into(),
            value(*field, result.defaults[field]),
            result.evidence[field].as_str().into(),
        ]
    });
    table(
        "Not identified",
        [Column::text("field"), Column::figures("stays at"), Column::text("because")],
        rows,
    )
}

fn spells(result: &FitResult) -> Table {
    let mut spells = result.congestion.clone();
    spells.sort_by_key(|spell| std::cmp::Reverse(spell.requests));
    spells.truncate(MOST_SPELLS);
    spells.sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
    let rows = spells.iter().map(|spell| {
        let [start, lasts] =
            [spell.start_s, spell.end_s - spell.start_s].map(|span| Unit::Duration.format(span));
        let [p50, p95] = [spell.delay_p50_s, spell.delay_p95_s].map(|delay| Unit::Seconds.format(delay));
        [start, lasts, Unit::Number.format(spell.requests as f64), p50, p95].map(TableEntry::from).into()
    });
    let title =
        if spells.len() < result.congestion.len() { "The largest congestion episodes" } else { "Congestion" };
    table(title, ["starts at", "lasts", "requests", "adds at p50", "at p95"].map(Column::figures), rows)
}

fn predictions(result: &FitResult) -> Vec<(&'static str, Unit, Prediction)> {
    let holdout = &result.holdout;
    let all = [
        ("hit ratio", Unit::Share, holdout.hit_ratio),
        ("TTFT p50", Unit::Seconds, holdout.ttft_p50_s),
        ("TTFT p95", Unit::Seconds, holdout.ttft_p95_s),
        ("total p50", Unit::Seconds, holdout.total_p50_s),
        ("total p95", Unit::Seconds, holdout.total_p95_s),
        ("history kept", Unit::Share, holdout.kept),
        ("history lost", Unit::Share, holdout.lost),
    ];
    all.into_iter().filter_map(|(name, unit, prediction)| Some((name, unit, prediction?))).collect()
}

/// In points for a share, and relative to what was observed for a latency.
fn error(unit: Unit, simulated: f64, observed: f64) -> String {
    match unit {
        // Adding zero takes the sign off a rounded -0.
        Unit::Share => format!("{:+.1} points", (1000.0 * (simulated - observed)).round() / 10.0 + 0.0),
        _ if observed > 0.0 => format!("{:+}%", (100.0 * (simulated / observed - 1.0)).round() + 0.0),
        _ => "-".into(),
    }
}

fn holdout(result: &FitResult) -> Table {
    let rows =
        predictions(result).into_iter().map(|(name, unit, Prediction { observed, fitted, default, .. })| {
            let simulated =
                [fitted, default].map(|figure| [unit.format(figure), error(unit, figure, observed)]);
            [name.to_owned(), unit.format(observed)]
                .into_iter()
                .chain(simulated.concat())
                .map(TableEntry::from)
                .collect()
        });
    let figures = ["in the log", "fitted fleet", "error", "default fleet", "error"].map(Column::figures);
    table("On the rest of the log", [&[Column::text("")], &figures[..]].concat(), rows)
}

fn summary(result: &FitResult) -> String {
    let differs = |field: &&Field| {
        let (estimate, default) = (result.fleet[field], result.defaults[field].unwrap_or(f64::INFINITY));
        !(estimate.low.unwrap_or(0.0)..=estimate.high.unwrap_or(f64::INFINITY)).contains(&default)
    };
    let changed: Vec<String> =
        result.fleet.keys().filter(differs).map(|field| format!("`{}`", field.name())).collect();
    let told = format!("The log tells {} of the {} fields", result.fleet.len(), result.evidence.len());
    match (result.fleet.len(), changed.len()) {
        (0, _) => {
            "The log tells nothing about the fleet, so the fleet file holds only defaults. A fit needs \
                   latencies or cached counts, and some hundreds of requests."
                .into()
        }
        (_, 0) => format!("{told}, and agrees with their defaults."),
        _ => format!("{told}. It rules out the default of {}.", list(&changed)),
    }
}

fn congestion(result: &FitResult) -> Option<String> {
    let requests: u64 = result.congestion.iter().map(|spell| spell.requests).sum();
    (requests > 0).then(|| {
        format!(
            "{} held {}. Their latencies are left out, so the fleet describes calm times; a scenario's \
             `[[fleet.congestion]]` puts an episode back.",
            count(result.congestion.len() as u64, "congestion episode"),
            count(requests, "request")
        )
    })
}

fn judgement(result: &FitResult) -> String {
    let predictions = predictions(result);
    let is_poor = |(name, unit, prediction): &&(&str, Unit, Prediction)| {
        let limit = match unit {
            Unit::Share if *name == "hit ratio" => POOR_HITS,
            Unit::Share => POOR_SHAPE,
            _ => POOR_LATENCY * prediction.observed,
        };
        prediction.error.abs() > limit
    };
    let poor = predictions.iter().filter(is_poor);
    let poor: Vec<String> =
        poor.map(|(name, unit, at)| format!("{name} ({})", error(*unit, at.fitted, at.observed))).collect();
    let rest = format!("On the {} that it was not fitted on", count(result.holdout.requests, "request"));
    match (predictions.len(), poor.len()) {
        (0, _) => "The rest of the log has no calm request with a latency or a cached count, so the fleet is untested.".into(),
        (_, 0) => format!("{rest}, the fleet is within {} points of any hit ratio and {}% of any latency that the log gives.", 100.0 * POOR_HITS, 100.0 * POOR_LATENCY),
        _ => format!("{rest}, the fleet misses {}. Trust its results that much less.", list(&poor)),
    }
}

fn caveats(result: &FitResult) -> Vec<String> {
    let tail = result.fleet.get(&Field::Overhead).zip(result.fleet.get(&Field::OverheadP95));
    let is_heavy = tail.is_some_and(|(median, p95)| p95.value > 6.0 * median.value + 1.0);
    let heavy = "The overhead has a very long tail, with slow requests scattered among fast ones. If the log joins \
                 several runs or deployments, or its clock restarts, fit each part alone.";
    let always = "The intervals cover sampling error, given the model's rules and the prompts as they were \
                  inferred. A provider's fleet changes, so fit again from time to time.";
    let caveats = [(is_heavy, heavy), (!result.fleet.is_empty(), always)];
    caveats.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.to_owned()).collect()
}

fn holdout_chart(result: &FitResult) -> Option<Chart> {
    let predictions = predictions(result);
    let row = |label: &str, colour, figure: fn(&Prediction) -> f64| {
        let bar = |(_, unit, at): &(_, Unit, Prediction)| {
            Bar::of(LegendKey::new("", colour), exact(figure(at)), *unit)
        };
        Row { label: label.into(), bars: predictions.iter().take(3).map(bar).collect(), ..Row::default() }
    };
    let columns = predictions
        .iter()
        .take(3)
        .map(|(name, unit, _)| (Axis::new(*name, *unit, Spacing::FromZero), vec![]));
    let rows = vec![
        row("the log", Colour::INK, |at| at.observed),
        row("fitted fleet", Colour::BLUE, |at| at.fitted),
        row("default fleet", Colour::GREY, |at| at.default),
    ];
    (!predictions.is_empty()).then(|| Chart {
        name: "holdout".into(),
        title: "The rest of the log, observed and simulated".into(),
        subtitle: "The fit did not use these requests, and their simulation did not see their cached counts."
            .into(),
        footnote: format!(
            "{} of {}, outside congestion episodes. Simulated by prefixsim.",
            count(result.holdout.requests, "request"),
            result.name
        ),
        plot: Plot::Bars(Bars { columns: columns.collect(), rows }),
    })
}

fn over_time(result: &FitResult) -> Option<Chart> {
    type Latency = fn(&Period) -> Option<Percentiles>;
    let kinds: [(&str, Latency); 2] = [("TTFT", |step| step.ttft_s), ("Total latency", |step| step.total_s)];
    let (title, latency) =
        kinds.into_iter().find(|(_, of)| result.timeline.iter().filter_map(of).count() >= 3)?;
    let series = |name: &str, colour, at: fn(Percentiles) -> f64| {
        let point = |step: &Period| {
            Point::new(step.start_s.midpoint(step.end_s), exact(latency(step).map_or(f64::NAN, at)))
        };
        Series {
            name: name.into(),
            colour,
            points: result.timeline.iter().map(point).collect(),
            ..Series::default()
        }
    };
    let spans = result.congestion.iter().enumerate().map(|(index, spell)| Mark {
        until: Some(spell.end_s),
        ..Mark::new(spell.start_s, if index == 0 { "congestion" } else { "" })
    });
    Some(Chart {
        name: "latency-over-time".into(),
        title: format!("{title} through the log"),
        subtitle: "The fit uses what lies before the line and outside any shaded episode.".into(),
        footnote: format!("As logged in {}; nothing here is simulated.", result.name),
        plot: Plot::Lines(Lines {
            x: Axis::new("Time since the first request", Unit::Duration, Spacing::FromZero),
            marks: spans.chain([Mark::new(result.holdout.start_s, "held out from here")]).collect(),
            panels: vec![Panel {
                y: Axis::new(title, Unit::Seconds, Spacing::Wide),
                marks: Vec::new(),
                series: vec![
                    series("p50", Colour::BLUE, |at| at.p50),
                    series("p95", Colour::RED, |at| at.p95),
                ],
            }],
        }),
    })
}
