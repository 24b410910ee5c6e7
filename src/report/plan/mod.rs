//! The report of a plan: a capacity review that prints on one page.

mod charts;
mod findings;
mod words;

use self::words::{choice, gauge_name, gauge_unit, target};
use super::format::{Unit, count, list};
use super::{Column, Entry, Report, Snippet, Table, csv};
use crate::plan::{Gauge, Plan};
use crate::result::{Cell, Figure};

impl Report {
    /// What a plan shows, with `results.json`, `results.csv` and the code to paste as files.
    pub fn of_plan(plan: &Plan) -> Self {
        let json = serde_json::to_string_pretty(plan).expect("a result has only text as keys");
        let mut report = Self {
            title: if plan.name() == "plan" {
                "Capacity review".into()
            } else {
                format!("Capacity review: {}", plan.name())
            },
            subtitle: subtitle(plan),
            verdict: Some(findings::verdict(plan)),
            // The caveats stand among these, so that the terminal ends with what to paste.
            sentences: findings::of(plan),
            tables: vec![comparison(plan)],
            charts: vec![charts::frontier(plan), charts::sensitivity(plan)],
            notes: plan.notes.clone(),
            assumptions: plan.assumptions.clone(),
            files: vec![
                ("results.json".into(), json + "\n"),
                ("results.csv".into(), csv::of_cells(&plan.cells)),
            ],
            style: include_str!("review.css"),
            ..Self::default()
        };
        for recipe in plan.recipe.iter() {
            for (title, extension, code) in
                [("Python", "py", &recipe.python), ("TypeScript", "ts", &recipe.typescript)]
            {
                report.files.push((format!("prompt_cache.{extension}"), code.clone()));
                report.snippets.push(Snippet {
                    title: title.into(),
                    language: title.to_lowercase(),
                    code: code.clone(),
                });
            }
        }
        report
    }
}

fn subtitle(plan: &Plan) -> String {
    let (setup, rpm) = (&plan.today.setup, Unit::Number.format(plan.today.figures.rpm.value));
    let targets: Vec<String> = plan.targets.limits().into_iter().map(target).collect();
    let aim =
        if targets.is_empty() { "the lowest cost, with no other target".to_owned() } else { list(&targets) };
    format!("{} on {} at {rpm} RPM, `{}` fleet. Aim: {aim}.", setup.model, setup.provider, setup.fleet)
}

/// The figures that a plan shows: the hit ratio, the tail, and whatever else has a target.
fn gauges(plan: &Plan) -> Vec<Gauge> {
    let mut gauges = vec![Gauge::HitRatio, plan.targets.tail()];
    let others =
        plan.targets.limits().into_iter().map(|limit| limit.0).filter(|gauge| !gauges.contains(gauge));
    gauges.extend(others.collect::<Vec<_>>());
    gauges
}

/// With its interval, unless that reads the same.
fn entry(figure: Figure, unit: Unit) -> Entry {
    let entry = Entry::figure(figure, unit);
    if entry.detail == entry.text { entry.text.into() } else { entry }
}

fn comparison(plan: &Plan) -> Table {
    let gauges = gauges(plan);
    let row = |name: &str, cell: &Cell| {
        let figures = gauges.iter().map(|&gauge| match cell.saturated && gauge.is_latency() {
            true => "overloaded".into(),
            false => entry(gauge.of(cell), gauge_unit(gauge)),
        });
        let mut setting = choice(&cell.settings).replace('`', "");
        if let Some(ptu) = cell.setup.ptu.filter(|_| cell.settings["deployment.ptu"] == "none") {
            setting += &format!(", {} for the peak", count(ptu, "PTU"));
        }
        let words = [name.into(), setting.into()];
        words.into_iter().chain(figures).chain([entry(cell.usd_per_month, Unit::Usd)]).collect()
    };
    let figures = gauges.iter().map(|&gauge| gauge_name(gauge)).chain(["a month"]).map(Column::figures);
    let chosen = if plan.recommendation.is_some() { "recommended" } else { "nearest" };
    Table {
        columns: ["", "setting"].map(Column::text).into_iter().chain(figures).collect(),
        rows: vec![row("today", &plan.today), row(chosen, plan.chosen())],
        ..Table::default()
    }
}
