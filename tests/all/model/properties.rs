//! What holds of every scenario.

use prefixsim::engine::{Outcome, simulate};
use prefixsim::workload::Request;
use prefixsim::{RunResult, Scenario};
use proptest::prelude::*;
use proptest::sample::select;

use super::split;
use crate::support::{scenario, seeded};

const BASE: &str = r#"
model = "gpt-5.2"
retention = "in_memory"
duration = "40m"
warmup = "5m"
trials = 3
workload = [{ name = "a", rpm = 20, prefix_tokens = 3000 }, { name = "b", rpm = 5, prefix_tokens = 3000 }]
"#;

/// Each row is one choice, and every combination is valid.
const CHOICES: &[&[&str]] = &[
    &[
        "",
        "retention=24h",
        "provider=openai; workload.b.retention=24h",
        "model=gpt-6-sol; retention=30m",
        "model=gpt-6-sol; retention=12h; workload.a.breakpoints=[prefix]; workload.b.breakpoints=[prefix,last]",
    ],
    &[
        "",
        "fleet.profile=calm",
        "fleet.profile=azure-gateway",
        "cache.warm_tokens=2000; cache.off_grid_share=0.5",
    ],
    &["", "workload.a.rpm=0", "workload.a.rpm=150", "workload.arrivals=paced"],
    &[
        "",
        "workload.prefix=shared",
        "workload.prefix_tokens=900",
        "workload.prefixes=7; workload.prefix_skew=1",
    ],
    &["", "workload.buckets=5", "workload.key=tenant", "workload.key=conversation", "workload.b.key=request"],
    &["", "workload.tenants=90; workload.tenant_skew=1.2; workload.tenant_tokens=700"],
    &["", "workload.turns={mean=5}", "workload.turns=12; workload.compact={at=6000,to=300}"],
    &["", "workload.suffix_tokens=0; workload.output_tokens=0", "workload.suffix_tokens={mean=900}"],
    &[
        "",
        "workload.fan_out=5; workload.document_tokens={mean=2000}",
        "workload.fan_out=3; workload.prime=true",
    ],
    &[
        "",
        "workload.volatile={at=100,changes='request'}",
        "workload.volatile={at=900,changes='conversation'}",
        "workload.volatile={at=0,changes='7m'}",
        "workload.rollout=20m",
    ],
    &[
        "",
        "workload.a.keep_alive={every='2m',for='9m'}",
        "workload.b.spike={at='9m',lasts='2m',factor=9}",
        "workload.b.start=10m; workload.b.end=12m; workload.b.every=10m",
    ],
    &[
        "",
        "fleet.machines=1",
        "fleet.machines=3; fleet.profile=busy",
        "fleet.overflow=scatter; fleet.stray=0.3",
    ],
    &[
        "",
        "fleet.memory_tokens=9000; fleet.storage_tokens=15000",
        "fleet.memory_tokens=0",
        "fleet.write_delay=20s",
    ],
    &["", "cache.idle=20s", "cache.max_age=3m", "cache.share_across_keys=true"],
    &["", "gateway.deployments=3", "gateway={deployments=2,balance='sticky'}"],
    &["", "deployment.tpm=60000; workload.max_tokens=300"],
];

fn scenarios() -> impl Strategy<Value = String> {
    let choices: Vec<_> = CHOICES.iter().map(|&row| select(row)).collect();
    let provisioned = select(&["", "deployment.ptu=15", "deployment={ptu=15,spillover=true}"][..]);
    (choices, provisioned, 0..1000).prop_map(|(sets, provisioned, seed)| {
        let sets = sets.join("; ");
        let takes_ptus = !sets.contains("openai") && !sets.contains("tpm");
        format!("{sets}; seed={seed}; {}", if takes_ptus { provisioned } else { "" })
    })
}

fn run_on(threads: usize, scenario: &Scenario) -> RunResult {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    pool.install(|| prefixsim::run(scenario)).unwrap_or_else(|error| panic!("{error}"))
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn every_token_is_accounted_for_and_none_beats_the_ceiling(sets in scenarios()) {
        let study = scenario(BASE, &split(&sets)).resolve()?;
        simulate(&study.cells[0], 0, &mut |request: &Request, outcome: &Outcome| {
            let reuse = outcome.reuse;
            let uncached: u32 = reuse.uncached.named().iter().map(|(_, tokens)| tokens).sum();
            assert_eq!(reuse.cached + uncached, request.input_tokens);
            assert!(reuse.cached <= reuse.ceiling && reuse.ceiling <= request.input_tokens, "{reuse:?}");
            assert!(reuse.cached + reuse.written <= request.input_tokens);
            assert!(outcome.wait <= outcome.ttft && outcome.ttft <= outcome.total);

            let (fleet, rules) = (&study.cells[0].fleet, &study.cells[0].loads[request.workload as usize].rules);
            let room = fleet.memory_tokens.get().unwrap() + fleet.storage_tokens.get().unwrap();
            assert!(u64::from(reuse.cached) <= room);
            let cap = rules.idle_cap.or_never().min(rules.max_age.or_never());
            assert!(reuse.expires <= outcome.admitted + outcome.wait + cap);
        });
    }

    #[test]
    fn a_result_repeats_from_its_own_scenario_on_other_threads(sets in scenarios()) {
        let result = run_on(1, &scenario(BASE, &split(&sets)));
        // A NaN would be written as null, which no figure reads.
        let json = serde_json::to_value(&result)?;
        prop_assert_eq!(&serde_json::from_value::<RunResult>(json.clone())?, &result);
        let again = run_on(3, &Scenario::from_json(&json, "results.json")?);
        prop_assert_eq!((again.scenario, again.cells), (result.scenario, result.cells));
    }
}
