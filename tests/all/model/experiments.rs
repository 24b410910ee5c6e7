//! Each built-in experiment teaches what its comment says.

use prefixsim::Scenario;
use prefixsim::report::Report;
use prefixsim::result::Cell;

use super::split;
use crate::support::{assert_mentions, assert_near, run};

/// An experiment's cells, with fewer trials and after `sets`.
#[track_caller]
fn cells<const N: usize>(name: &str, sets: &str) -> [Cell; N] {
    let sets = format!("trials=6; {sets}");
    run(Scenario::built_in_text(name).unwrap(), &split(&sets)).cells.try_into().unwrap()
}

fn hit(cell: &Cell) -> f64 {
    cell.figures.hit_ratio.value
}

fn p95(cell: &Cell) -> f64 {
    cell.figures.ttft_s.p95.figure.value
}

fn usd(cell: &Cell) -> f64 {
    cell.usd_per_month.value
}

#[test]
fn every_experiment_opens_with_its_question_and_resolves() {
    for listing in Scenario::built_in() {
        assert!(
            Scenario::built_in_text(&listing.name).unwrap().starts_with("question = "),
            "{}",
            listing.name
        );
        let study = Scenario::open(&listing.name).unwrap().resolve().unwrap();
        assert_eq!(study.scenario["name"], listing.name.as_str());
    }
}

#[test]
fn bucket_sweep_one_hot_bucket_hides_a_tail_and_too_many_go_cold() {
    let sweep = "trials=20; sweep.workload.buckets=[1,32,512]";
    let [hot, enough, cold, long_hot, _, long_many] = cells("bucket-sweep", sweep);
    assert_near(hit(&hot), 0.96, 0.008);
    assert_near(hit(&enough), 0.96, 0.008);
    // Strays find the copies that earlier hours left, which a run of a few hours from cold would miss.
    assert!(hit(&long_hot) > hit(&hot) + 0.008);
    // Each bucket's entry reaches its age limit, and misses, once in a day's 43,200 requests.
    assert_near(hit(&long_many), hit(&enough) * (1.0 - 512.0 / 43_200.0), 0.004);
    assert_near(hit(&cold), 0.36, 0.01);
    assert_near(p95(&hot), 18.0, 2.0);
    assert_near(p95(&enough), 2.5, 0.2);
    assert_near(p95(&long_hot), p95(&hot), 0.1);
    let [calm] = cells("bucket-sweep", "fleet.profile=calm; workload.buckets=1; retention=in_memory");
    assert!(p95(&calm) < 2.1);
}

#[test]
fn retention_tail_p95_jumps_as_misses_pass_five_percent() {
    let [before, after, _, kept] = cells("retention-tail", "sweep.workload.prefixes=[9,12]");
    let misses = |cell: &Cell| 1.0 - cell.figures.request_hit_ratio.value;
    assert!(misses(&before) < 0.05 && misses(&after) > 0.05 && hit(&before) - hit(&after) < 0.04);
    assert!(p95(&after) > 2.0 * p95(&before) && p95(&kept) < p95(&before));
}

#[test]
fn minimum_prefix_one_more_token_halves_the_bill() {
    let [under, over] = cells("minimum-prefix", "sweep.workload.prefix_tokens=[1023,1024]");
    assert!(hit(&under) == 0.0 && usd(&over) < usd(&under) / 2.0);
}

#[test]
fn agent_keys_long_tails_and_long_heads_have_opposite_answers() {
    let [tails_shared, tails_own, head_shared, head_own] = cells("agent-keys", "");
    assert!(hit(&tails_own) > hit(&tails_shared) + 0.1 && hit(&head_shared) > hit(&head_own) + 0.1);
}

#[test]
fn skewed_tenants_the_total_hides_the_worst_and_the_biggest_needs_splitting() {
    let [each, split, shared] = cells("skewed-tenants", "retention=in_memory");
    let worst = |cell: &Cell| cell.worst_tenant.as_ref().unwrap().hit_ratio.value;
    assert!(worst(&each) < hit(&each) - 0.3);
    assert!(p95(&split) < p95(&each) / 1.5 && worst(&shared) > worst(&split));
}

#[test]
fn nightly_batch_slows_the_chat_only_on_the_chats_keys() {
    let [shared, own] = cells("nightly-batch", "duration=5h");
    let chat = |cell: &Cell| cell.workloads[0].figures.ttft_s.p95.figure.value;
    assert!(chat(&shared) > 3.0 * chat(&own));
    assert_near(hit(&shared), hit(&own), 0.01);
}

#[test]
fn short_benchmark_single_runs_differ_where_the_settings_do_not() {
    let [one, eight] = cells("short-benchmark", "trials=200; duration=19m");
    assert_near(p95(&one) / p95(&eight), 1.0, 0.02);
    let single = one.figures.ttft_s.p95;
    assert!(single.trial_high > 10.0 * single.trial_low);
}

#[test]
fn uuid_key_loses_every_hit_and_most_even_if_keys_share() {
    let [stable, uuid, shared] = cells("uuid-key", "");
    assert!(hit(&stable) > 0.95 && hit(&uuid) == 0.0 && (0.1..0.5).contains(&hit(&shared)));
}

#[test]
fn timestamp_costs_all_that_follows_it_unless_it_is_rounded() {
    let [early, late, rounded, _] = cells("timestamp", "sweep.workload.volatile.at=[1000,28000]");
    assert!(hit(&early) == 0.0 && hit(&late) > 0.9 && hit(&rounded) > 0.96);
}

#[test]
fn keep_alive_raises_the_hit_ratio_but_24h_is_the_cheapest() {
    let [plain, pinged, long] = cells("keep-alive", "");
    assert!(hit(&pinged) > hit(&plain) + 0.05 && usd(&pinged) > 0.95 * usd(&plain));
    assert!(hit(&long) > hit(&pinged) && usd(&long) < 0.8 * usd(&pinged));
}

#[test]
fn fan_out_hits_when_primed_and_less_past_15() {
    let [unprimed, _, primed, wide] = cells("fan-out", "sweep.workload.fan_out=[15,30]");
    assert!(hit(&unprimed) == 0.0 && hit(&primed) > 0.85 && hit(&wide) < 0.5);
}

#[test]
fn ptu_rollout_capacity_for_the_mean_load_is_throttled_at_the_rollout() {
    let [lean, ample] = cells("ptu-rollout", "sweep.deployment.ptu=[450,1500]");
    assert!(lean.ptu_needed.unwrap().value < 450.0 && ample.figures.throttled_share.value == 0.0);
    let throttled =
        |at: f64| lean.timeline.iter().find(|step| step.start_s == at * 60.0).unwrap().throttled_share;
    assert!(throttled(49.0) < 0.05 && throttled(50.5) > 0.5);
}

#[test]
fn gateway_only_affinity_keeps_the_hit_ratio() {
    let [one, sticky, _, shuffled] = cells("gateway", "sweep.gateway.deployments=[1,16]");
    assert_near(hit(&sticky), hit(&one), 0.002);
    assert!(hit(&one) > 0.85 && hit(&shuffled) < 0.35);
}

#[test]
fn model_upgrade_reuses_nothing_until_the_prefix_is_marked() {
    let [old, unchanged, marked] = cells("model-upgrade", "");
    assert!(hit(&unchanged) == 0.0 && hit(&marked) > hit(&old) && hit(&old) > 0.9);
    assert!(usd(&unchanged) > unchanged.usd_per_month_no_cache.value && usd(&marked) < usd(&unchanged) / 3.0);
}

#[test]
fn each_report_opens_with_the_answer_to_its_own_question() {
    let answers: [(&str, &str, &[&str]); 12] = [
        ("keep-alive", "", &["Use “24h”"]),
        ("vendors", "", &["The monthly bill is lowest with"]),
        (
            "claude-lifetime",
            "sweep.workload.think_time=[1m,55m]",
            &["“5m” with pauses of 1m", "“1h” with pauses of 55m"],
        ),
        (
            "bucket-sweep",
            "retention=in_memory; sweep.workload.buckets=[1,3,32,512]",
            &["Use 32 buckets", "`busy`"],
        ),
        ("nightly-batch", "duration=5h", &["For `chat`, going", "lowers TTFT p95"]),
        ("ptu-rollout", "sweep.deployment.ptu=[600,1500]", &["refuses nothing is 1,500 PTUs"]),
        ("agent-keys", "", &["`key = conversation` with “10k head", "`key = bucket` with “250k head"]),
        ("skewed-tenants", "retention=in_memory", &["worst-off tenant does best with “shared buckets”"]),
        ("retention-tail", "sweep.workload.prefixes=[9,12,20]", &["more than 5% of requests miss"]),
        ("short-benchmark", "trials=100; duration=19m", &["One benchmark run can mislead"]),
        ("minimum-prefix", "", &["1,023-token prefix to a 1,024-token prefix raises the hit ratio"]),
        ("gateway", "sweep.gateway.deployments=[2,16]", &["`balance = random` lowers the hit ratio"]),
    ];
    for (name, sets, words) in answers {
        let result = run(Scenario::built_in_text(name).unwrap(), &split(&format!("trials=6; {sets}")));
        assert_mentions(&Report::of_run(&result).verdict.unwrap(), words);
    }
}
