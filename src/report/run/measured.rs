//! A scenario's `measured` figures beside the simulated ones, and beside a constant's error.

use serde_json::Value;

use super::sweep::{Setting, Sweep, spread};
use crate::report::chart::{Axis, Bar, Bars, Colour, LegendKey, Plot, Row, Spacing, exact};
use crate::report::format::{Unit, list, one_line};
use crate::report::{Chart, Column, Report, Table, TableEntry};
use crate::result::{Figure, Figures, RunResult};

/// A simulated figure is near a measured one within this much hit ratio, or this factor of latency.
const NEAR_HITS: f64 = 0.025;
const NEAR_FACTOR: f64 = 1.5;
const MOST_SETTINGS: usize = 4;
const MOST_CHARTED: usize = 30;

/// A field of `measured`, its name in words, and the simulated figure.
type Metric = (&'static str, &'static str, fn(&Figures) -> Figure);
const METRICS: [Metric; 5] = [
    ("hit_ratio", "hit ratio", |figures| figures.hit_ratio),
    ("ttft_p50_s", "TTFT p50", |figures| figures.ttft_s.p50.figure),
    ("ttft_p95_s", "TTFT p95", |figures| figures.ttft_s.p95.figure),
    ("total_p50_s", "total latency p50", |figures| figures.total_s.p50.figure),
    ("total_p95_s", "total latency p95", |figures| figures.total_s.p95.figure),
];

/// One workload that was measured, and its figures under each setting that it is compared with.
struct Subject<'a> {
    label: String,
    measured: Value,
    simulated: Vec<(&'a Setting<'a>, &'a Figures)>,
}

/// One metric of every subject that has it: a label, the measurement, and each setting's figure,
/// which is NaN where the setting is overloaded or served nothing.
struct Comparison {
    name: &'static str,
    unit: Unit,
    rows: Vec<(String, f64, Vec<f64>)>,
}

/// Puts the comparison at the head of a run's report, if its scenario has measurements.
pub(super) fn add(report: &mut Report, result: &RunResult, sweep: &Sweep) {
    let (settings, subjects) = subjects(&result.scenario, sweep);
    let comparisons: Vec<_> =
        METRICS.iter().filter_map(|metric| Comparison::new(metric, &subjects)).collect();
    if comparisons.is_empty() {
        return;
    }
    let mut sources: Vec<_> =
        subjects.iter().filter_map(|subject| subject.measured["source"].as_str()).map(one_line).collect();
    sources.sort();
    sources.dedup();
    let mut origin =
        if sources.is_empty() { String::new() } else { format!("Measured in {}. ", list(&sources)) };
    if settings.len() > 1 && settings.len() < sweep.settings.len() {
        origin += &format!("{} of the {} settings are compared. ", settings.len(), sweep.settings.len());
    }
    report.sentences.splice(..0, comparisons.iter().rev().map(|comparison| comparison.sentence(&settings)));
    report.tables.splice(..0, comparisons.iter().map(|comparison| comparison.table(&settings)));
    report.charts.insert(0, chart(&comparisons, &settings, sweep.footnote(origin.trim_end())));
    report.caveats.insert(0, format!(
        "{origin}Where a setting was read from those measurements, agreement is a reconstruction and not a \
         prediction. The constant is their median, so it has seen them too."
    ));
}

/// The settings are rival accounts of the same measurements, unless the cases bring their own.
fn subjects<'a>(scenario: &Value, sweep: &'a Sweep) -> (Vec<String>, Vec<Subject<'a>>) {
    let workloads = scenario["workload"].as_array().map_or(&[][..], Vec::as_slice);
    let subject = |settings: &[&'a Setting], index: usize| {
        let figures = |setting: &&'a Setting<'a>| {
            (*setting, setting.cell.workloads.get(index).map_or(&setting.cell.figures, |own| &own.figures))
        };
        Subject {
            label: one_line(workloads[index]["name"].as_str().unwrap_or_default()),
            measured: measured(scenario, &workloads[index], settings[0]),
            simulated: settings.iter().map(figures).collect(),
        }
    };
    let settings: Vec<&Setting> = sweep.settings.iter().collect();
    let differ = |pair: &[&Setting]| {
        workloads.iter().any(|of| measured(scenario, of, pair[0]) != measured(scenario, of, pair[1]))
    };
    if settings.windows(2).any(differ) {
        let pairs =
            settings.iter().flat_map(|setting| (0..workloads.len()).map(move |index| (*setting, index)));
        let subjects = pairs.map(|(setting, index)| {
            let (subject, setting) = (subject(&[setting], index), sweep.name(setting, None));
            Subject {
                label: if workloads.len() > 1 { format!("{setting}: {}", subject.label) } else { setting },
                ..subject
            }
        });
        return (vec!["simulated".into()], subjects.collect());
    }
    let settings = spread(&settings, MOST_SETTINGS);
    let name =
        |setting: &&Setting| if settings.len() > 1 { sweep.name(setting, None) } else { "simulated".into() };
    (
        settings.iter().map(name).collect(),
        (0..workloads.len())
            .filter(|_| !settings.is_empty())
            .map(|index| subject(&settings, index))
            .collect(),
    )
}

/// A workload's `measured`, after the changes that a cell's case and axes make to it.
fn measured(scenario: &Value, workload: &Value, setting: &Setting) -> Value {
    let settings = &setting.cell.settings;
    let mut cases = scenario["case"].as_array().into_iter().flatten();
    let case = cases.find(|case| Some(&case["name"]) == settings.get("case")).and_then(Value::as_object);
    let mut measured = workload["measured"].clone();
    for (path, value) in case.into_iter().flatten().chain(settings) {
        let mut parts: Vec<&str> = path.split('.').collect();
        if parts.len() > 2 && workload["name"] == parts[1] {
            parts.remove(1);
        }
        match parts[..] {
            ["workload", "measured"] => measured = value.clone(),
            ["workload", "measured", field] => measured[field] = value.clone(),
            _ => {}
        }
    }
    measured
}

impl Comparison {
    fn new((field, name, figure): &Metric, subjects: &[Subject]) -> Option<Self> {
        let unit = if field.ends_with("_s") { Unit::Seconds } else { Unit::Share };
        let simulated = |(setting, figures): &(&Setting, &Figures)| {
            let is_known = figures.requests > 0 && (unit == Unit::Share || setting.is_timed());
            if is_known { figure(figures).value } else { f64::NAN }
        };
        let row = |subject: &Subject| {
            Some((
                subject.label.clone(),
                subject.measured[field].as_f64()?,
                subject.simulated.iter().map(simulated).collect(),
            ))
        };
        let rows: Vec<_> = subjects.iter().filter_map(row).collect();
        (!rows.is_empty()).then_some(Self { name, unit, rows })
    }

    /// Hit ratios are compared by difference, and latencies by ratio.
    fn scaled(&self, value: f64) -> f64 {
        if self.unit == Unit::Share { value } else { value.ln() }
    }

    fn distance(&self, a: f64, b: f64) -> f64 {
        (self.scaled(a) - self.scaled(b)).abs()
    }

    fn is_near(&self, a: f64, b: f64) -> bool {
        self.distance(a, b) <= self.scaled(if self.unit == Unit::Share { NEAR_HITS } else { NEAR_FACTOR })
    }

    /// The mean distance from the measurements, of a predictor that sees each row's simulated figures.
    fn error(&self, predict: impl Fn(&[f64]) -> f64) -> f64 {
        let distances =
            self.rows.iter().map(|(_, measured, simulated)| self.distance(predict(simulated), *measured));
        distances.sum::<f64>() / self.rows.len() as f64
    }

    /// The median, which no other constant beats. One measurement would be its own.
    fn constant(&self) -> Option<f64> {
        let mut values: Vec<f64> = self.rows.iter().map(|row| row.1).collect();
        values.sort_by(f64::total_cmp);
        (values.len() > 1).then(|| values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]))
    }

    fn spell(&self, error: f64) -> String {
        match self.unit {
            _ if !error.is_finite() => "-".into(),
            Unit::Share => format!("{:.1} points", 100.0 * error),
            _ => format!("{:.2}×", error.exp()),
        }
    }

    fn table(&self, settings: &[String]) -> Table {
        let row = |(label, measured, simulated): &(String, f64, Vec<f64>)| {
            let predicted = simulated.iter().copied().chain(self.constant());
            let marked = |value| {
                format!(
                    "{}{}",
                    if self.is_near(value, *measured) { "✓ " } else { "" },
                    self.unit.format(value)
                )
            };
            [label.clone(), self.unit.format(*measured)]
                .into_iter()
                .chain(predicted.map(marked))
                .map(TableEntry::from)
                .collect()
        };
        let errors = (0..settings.len()).map(|at| self.error(|simulated| simulated[at]));
        let errors = errors
            .chain(self.constant().map(|constant| self.error(|_| constant)))
            .map(|error| self.spell(error));
        let last = ["mean error".to_owned(), String::new()]
            .into_iter()
            .chain(errors)
            .map(TableEntry::from)
            .collect();
        let names = ["measured"]
            .into_iter()
            .chain(settings.iter().map(String::as_str))
            .chain(self.constant().map(|_| "constant"));
        Table {
            title: format!("Measured and simulated: {}", self.name),
            columns: [Column::text("")].into_iter().chain(names.map(Column::figures)).collect(),
            rows: self.rows.iter().map(row).chain([last]).collect(),
            note: match self.unit {
                Unit::Share => {
                    format!("✓ marks a figure within {} points of the measured one.", 100.0 * NEAR_HITS)
                }
                _ => format!("✓ marks a figure within a factor of {NEAR_FACTOR} of the measured one."),
            },
            page_only: false,
        }
    }

    fn sentence(&self, settings: &[String]) -> String {
        let errors: Vec<f64> = (0..settings.len()).map(|at| self.error(|simulated| simulated[at])).collect();
        let Some(best) = (0..errors.len())
            .filter(|&at| errors[at].is_finite())
            .min_by(|&a, &b| errors[a].total_cmp(&errors[b]))
        else {
            return format!("The measured {} has no simulated figure to stand beside.", self.name);
        };
        let error = self.spell(errors[best]);
        let is_level = errors.iter().all(|other| self.spell(*other) == error);
        let who = if is_level {
            "The simulation is".to_owned()
        } else {
            format!("“{}” comes closest: it is", settings[best])
        };
        let near = self.rows.iter().filter(|row| self.is_near(row.2[best], row.1)).count();
        let mut text = format!("{who} off the measured {} by {error}", self.name);
        if let Some(constant) = self.constant().map(|constant| self.error(|_| constant)) {
            let verdict = if errors[best] < 0.9 * constant {
                "better than"
            } else if errors[best] > 1.1 * constant {
                "worse than"
            } else {
                "about as good as"
            };
            text += &format!(
                " on average, {verdict} a constant ({}), and near in {near} of {}",
                self.spell(constant),
                self.rows.len()
            );
        }
        let unexplained =
            self.rows.iter().filter(|row| !row.2.iter().any(|value| self.is_near(*value, row.1)));
        let unexplained: Vec<String> = unexplained.map(|row| format!("“{}”", row.0)).collect();
        match unexplained.len() {
            1..=4 if self.rows.len() > 1 => {
                format!("{text}. Nothing simulated explains {}.", list(&unexplained))
            }
            _ => text + ".",
        }
    }
}

/// A row of dots for each measurement: the hit ratio first, then the highest percentile.
fn chart(comparisons: &[Comparison], settings: &[String], footnote: String) -> Chart {
    let shown = spread(&comparisons.iter().collect::<Vec<_>>(), 2);
    let mut labels: Vec<&String> = Vec::new();
    for (label, ..) in shown.iter().flat_map(|comparison| &comparison.rows).take(2 * MOST_CHARTED) {
        labels.extend((!labels.contains(&label)).then_some(label));
    }
    let names: Vec<(&str, Colour)> = [("measured", Colour::INK)]
        .into_iter()
        .chain(settings.iter().enumerate().map(|(at, name)| (name.as_str(), Colour::series(at))))
        .collect();
    let rows = labels.iter().take(MOST_CHARTED / 2).flat_map(|label| {
        let shown = &shown;
        names.iter().enumerate().map(move |(at, &(name, colour))| {
            let bar = |comparison: &&Comparison| {
                let row = comparison.rows.iter().find(|row| row.0 == **label);
                let value = row
                    .map(|row| if at == 0 { row.1 } else { row.2[at - 1] })
                    .filter(|value| value.is_finite());
                value.map_or(Bar::default(), |value| {
                    Bar::of(LegendKey::new("", colour), exact(value), comparison.unit)
                })
            };
            Row { group: (*label).clone(), label: name.into(), bars: shown.iter().map(bar).collect() }
        })
    });
    let axis =
        |comparison: &&Comparison| (Axis::new(comparison.name, comparison.unit, Spacing::FromZero), vec![]);
    Chart {
        name: "measured".into(),
        title: "Measured beside simulated".into(),
        subtitle: "Where a setting was read from the measurements, a match is a reconstruction and not a prediction.".into(),
        footnote,
        plot: Plot::Bars(Bars { columns: shown.iter().map(axis).collect(), rows: rows.collect() }),
    }
}
