//! The report of a plan: a capacity review, with its answer first.

mod assumptions;
mod charts;
mod findings;
mod fleets;
mod purchase;
mod shape;
mod tables;
mod verdict;
mod words;

use self::words::target;
use super::format::{Unit, list};
use super::{Input, Report, Snippet, csv};
use crate::plan::Plan;

impl Report {
    /// What a plan shows, with `results.json`, `results.csv` and the code to paste as files.
    pub fn of_plan(plan: &Plan) -> Self {
        let json = serde_json::to_string_pretty(plan).expect("a result has only text as keys");
        let mut report = Self {
            title: match plan.name() {
                "plan" => "Capacity review".into(),
                name => format!("Capacity review: {name}"),
            },
            subtitle: subtitle(plan),
            verdict: Some(verdict::of(plan)),
            inputs: inputs(plan),
            sentences: findings::of(plan),
            tables: tables::of(plan),
            charts: charts::of(plan),
            caveats: findings::caveats(plan),
            notes: plan.notes.clone(),
            assumptions: plan.assumptions.clone(),
            files: vec![
                ("results.json".into(), json + "\n"),
                ("results.csv".into(), csv::of_cells(&plan.cells)),
            ],
            ..Self::default()
        };
        report.inputs.extend(terms(&report));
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
    let targets: Vec<String> = plan.targets.limits().into_iter().map(target).collect();
    let with = if targets.is_empty() { String::new() } else { format!(", with {}", list(&targets)) };
    format!("{} at {}. Aim: the lowest bill{with}.", words::model(&plan.today), words::rate(plan))
}

/// The vendors' words that the report uses, in plain ones.
fn terms(report: &Report) -> Option<Input> {
    let meanings = [
        ("PTU", "A PTU is a unit of capacity that is paid for whether or not it is used."),
        ("spillover", "Spillover serves what the PTUs have no room for, at pay-as-you-go prices."),
        ("429", "A 429 is a request that the provider refuses as over your capacity or quota."),
    ];
    let texts = || {
        let inputs = report.inputs.iter().map(|input| &input.value);
        report.sentences.iter().chain(&report.verdict).chain([&report.subtitle]).chain(inputs)
    };
    let is_used = |term: &str| texts().flat_map(|text| text.split(' ')).any(|word| word.starts_with(term));
    let used: Vec<&str> =
        meanings.iter().filter(|(term, _)| is_used(term)).map(|(_, meaning)| *meaning).collect();
    (!used.is_empty()).then(|| Input::new("Terms", used.join(" ")))
}

/// Today's, from which the plan starts.
fn inputs(plan: &Plan) -> Vec<Input> {
    let mut inputs = Input::of_scenario(&plan.scenario, [&plan.today]);
    for input in inputs.iter_mut().filter(|input| ["Model", "Deployment", "Billing"].contains(&&*input.name))
    {
        input.name += " today";
    }
    let growth = plan.options.growth.map(|factor| {
        Input::new("Growth", format!("the traffic above is {} times today's", Unit::Number.format(factor)))
    });
    let after_traffic = inputs.iter().take_while(|input| input.name == "Traffic").count();
    inputs.splice(after_traffic..after_traffic, growth);
    inputs
}
