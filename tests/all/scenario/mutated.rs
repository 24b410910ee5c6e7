//! No edit of a valid scenario makes the reader or the engine panic.

use prefixsim::Scenario;
use prefixsim::scenario::schema;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::SMALL;
use crate::support::seeded;

const VALUES: &[&str] = &[
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e-300",
    "1e300",
    "nan",
    "4294967295",
    "99999999",
    "9223372036854775807",
    "true",
    "''",
    "none",
    "auto",
    "instant",
    "1us",
    "1m",
    "9000d",
    "[]",
    "[0]",
    "{}",
    "{mean=0}",
    "{mean=1e9}",
    "{min=0,max=1e9}",
    "{median=0,p95=0}",
    "{median=1e6,p95=1e9}",
    "{at=0,changes='1us'}",
    "{at=9000,to=0}",
    "{at=0,lasts='9000d',factor=0}",
    "{period='1m',levels=[0,1e9]}",
    "{every='1s',for='1m'}",
    "[{mean_gap='1m',lasts=0,delay=1e9}]",
    "[{start=0,lasts=1e9,delay=1e9}]",
];

/// Every field, by its path.
fn paths() -> Vec<String> {
    let schema = schema();
    let fields =
        |of: &serde_json::Value| of["properties"].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let sections =
        [("workload", "Workload"), ("fleet", "Fleet"), ("deployment", "Deployment"), ("cache", "CacheRules")];
    let inner = sections.into_iter().flat_map(|(section, name)| {
        fields(&schema["definitions"][name]).into_iter().map(move |field| format!("{section}.{field}"))
    });
    inner.chain(fields(&schema)).collect()
}

/// Runs what is valid and quick. An error must say where it is, and a result hold no NaN.
fn runs_or_is_refused(scenario: prefixsim::Result<Scenario>) {
    match scenario.and_then(|scenario| scenario.resolve()) {
        Err(error) => assert!(error.place.is_some(), "{error}"),
        Ok(study) if study.work() < 50_000.0 => {
            let result = prefixsim::sweep::run(&study, &Default::default()).unwrap();
            let read: prefixsim::RunResult =
                serde_json::from_value(serde_json::to_value(&result).unwrap()).unwrap();
            assert!(!prefixsim::report::Report::of_run(&read).terminal().contains("NaN"));
        }
        Ok(_) => {}
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn odd_values_run_or_are_refused(sets in prop::collection::vec((select(paths()), select(VALUES)), 1..30)) {
        // A value that is refused is dropped, so that the odd ones which remain meet each other.
        let mut scenario = Scenario::parse(SMALL, "s.toml")?;
        for (path, value) in sets {
            let mut changed = scenario.clone();
            match changed.set_flag(&format!("{path}={value}")).and_then(|()| changed.resolve()) {
                Ok(_) => scenario = changed,
                Err(error) => runs_or_is_refused(Err(error)),
            }
        }
        runs_or_is_refused(Ok(scenario));
    }

    #[test]
    fn spliced_text_runs_or_is_refused(name in select(Scenario::built_in()), cuts in any::<[Index; 3]>()) {
        let text: Vec<char> = Scenario::built_in_text(&name.name).unwrap().chars().collect();
        let [from, to, length] = cuts.map(|cut| cut.index(text.len()));
        let patch = text[from..].iter().take(length % 20);
        let spliced: String = text[..to].iter().chain(patch).chain(text[to..].iter().skip(length % 7)).collect();
        runs_or_is_refused(Scenario::parse(&spliced, "s.toml"));
    }
}
