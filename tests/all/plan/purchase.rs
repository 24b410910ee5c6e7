//! PTUs against pay-as-you-go.

use serde_json::Value;

use super::{CHAT, QUICK, bill, number, plan, plan_of};
use crate::support::{assert_mentions, assert_near, cell, run};

const SPILLOVER: &str = "model = 'gpt-5.2'\nretention = 'in_memory'\nfleet.profile = 'calm'\ntrials = 6\n\
    workload = { rpm = 100, prefix_tokens = 12000, buckets = 10 }\n\
    deployment = { type = 'data_zone_provisioned', ptu = 50, spillover = true, ptu_billing = 'monthly' }";

fn purchase(plan: &Value) -> Vec<(f64, f64)> {
    let points = plan["purchase"].as_array().unwrap().iter();
    points.map(|point| (number(&point["ptu"]), number(&point["usd_per_month"]))).collect()
}

/// The chosen setting as `--set` flags.
fn sets(plan: &Value) -> Vec<String> {
    let settings = plan["recommendation"]["settings"].as_object().unwrap();
    settings.iter().map(|(path, value)| format!("{path}={value}")).collect()
}

#[test]
fn the_whole_bill_is_minimised_and_a_spilled_request_is_served() {
    for flags in ["", "--throttled 100%"] {
        let (plan, text) = plan_of(SPILLOVER, flags, 0);
        let chosen = &plan["recommendation"];
        assert_eq!(chosen["settings"]["deployment.ptu"], 55);
        assert_near(bill(chosen), 15_900.0, 250.0);
        let points = purchase(&plan);
        assert!(points[0].0 == 0.0 && points.len() > 5 && points.is_sorted_by(|a, b| a.0 < b.0));
        assert_eq!(points.iter().min_by(|a, b| a.1.total_cmp(&b.1)), Some(&(55.0, bill(chosen))));
        let frontier = plan["frontier"].as_array().unwrap();
        assert!(frontier.iter().any(|other| (number(&other["usd_per_month"]) - points[0].1).abs() < 1e-6));
        assert_mentions(&text, &["Use 55 PTUs reserved monthly", "break even", "PTU prices are assumed"]);
    }
}

#[test]
fn at_the_break_even_traffic_ptus_cost_what_pay_as_you_go_does() {
    let (plan, _) = plan_of(SPILLOVER, "", 0);
    let offers = plan["capacity"]["offers"].as_array().unwrap();
    assert!(offers[0]["billing"] == "hourly" && offers[0]["break_even"].is_null());
    let mut sets = sets(&plan);
    sets.push(format!("workload.rpm={}", 100.0 * number(&offers[1]["break_even"])));
    let mut sets: Vec<&str> = sets.iter().map(String::as_str).collect();
    let with_ptus = cell(SPILLOVER, &sets).usd_per_month.value;
    sets.push("deployment={type='data_zone_standard'}");
    assert_near(with_ptus / cell(SPILLOVER, &sets).usd_per_month.value, 1.0, 0.04);
}

#[test]
fn a_review_with_growth_is_within_two_percent_of_a_sweep() {
    let review = "model = 'gpt-5.2'\nretention = 'in_memory'\nfleet.profile = 'calm'\ntrials = 2\n\
        deployment = { type = 'data_zone_provisioned', ptu = 30, spillover = true, ptu_billing = 'monthly' }\n\
        [[workload]]\nname = 'chat'\nrpm = 30\nprefix_tokens = 12000\nturns = 4\nthink_time = '40s'\n\
        curve = { period = '6h', levels = [1, 4, 9, 10, 7, 2] }\n\
        [[workload]]\nname = 'nightly'\nrpm = 15\nstart = '10m'\nend = '50m'\nevery = '6h'\n\
        prefix_tokens = 3000\nsuffix_tokens = 2500";
    let (plan, text) = plan_of(review, "--growth 1.6", 0);
    assert_mentions(&text, &["48 requests a minute on average", "1.6 times today's"]);
    assert_mentions(
        &text,
        &["than today's setting at that traffic", "on average. Aim", "At today's traffic, the bill is"],
    );
    assert_near(number(&plan["present_usd_per_month"]) / cell(review, &[]).usd_per_month.value, 1.0, 1e-9);
    let grown =
        ["workload.chat.rpm=48", "workload.nightly.rpm=24", "retention=24h", "workload.nightly.buckets=2"];
    let axes =
        ["sweep.workload.chat.buckets=[6, 9, 14]", "sweep.deployment.ptu=[15, 20, 25, 30, 35, 40, 50, 60]"];
    let swept = run(review, &[&grown[..], &axes].concat()).cells;
    let least = swept.iter().map(|cell| cell.usd_per_month.value).fold(f64::MAX, f64::min);
    assert_near(bill(&plan["recommendation"]) / least, 1.0, 0.02);
}

#[test]
fn a_reservation_is_priced_but_chosen_only_when_allowed() {
    let (free, text) = plan(&format!("{CHAT} {QUICK}"), 0);
    assert!(free["recommendation"]["setup"]["ptu"].is_null());
    assert_eq!(purchase(&free)[0], (0.0, bill(&free["recommendation"])));
    assert_mentions(&text, &["With `--commitment monthly` it could be cheaper"]);

    let (reserved, _) = plan(&format!("{CHAT} {QUICK} --commitment monthly"), 0);
    let chosen = &reserved["recommendation"];
    assert_eq!(chosen["settings"]["deployment.ptu_billing"], "monthly");
    assert_near(bill(chosen) / number(&free["capacity"]["offers"][1]["usd_per_month"]), 1.0, 0.04);

    let (barred, _) =
        plan(&format!("{CHAT} {QUICK} --commitment monthly --allow-deployment global_standard"), 0);
    assert!(barred["recommendation"]["setup"]["ptu"].is_null());
}

#[test]
fn too_few_hourly_ptus_give_way_to_pay_as_you_go_at_the_traffic_asked_for() {
    let (plan, text) = plan(&format!("--model gpt-5.2 --rpm 100 --prefix-tokens 8000 --ptu 15 {QUICK}"), 0);
    assert_eq!(plan["recommendation"]["settings"]["deployment.type"], "global_standard");
    assert_mentions(&text, &["at 100 requests a minute", "Use pay-as-you-go", "misses the target of 429s"]);
    assert_mentions(
        &text,
        &["Global Provisioned, 15 PTUs", "A 429 is", "Spillover serves", "interval of the extra cost is $"],
    );
    assert!(!text.contains("--allow-overflow") && !text.contains(" -$"), "{text}");
}

#[test]
fn without_spillover_it_buys_the_least_that_keeps_429s_under_the_target() {
    let flags = format!("{CHAT} {QUICK} --ptu 200 --allow-deployment global_provisioned");
    let (result, text) = plan(&flags, 0);
    let chosen = &result["recommendation"];
    assert!(number(&chosen["throttled_share"]["high"]) <= 0.01);
    let (ptu, needed) =
        (number(&chosen["settings"]["deployment.ptu"]), number(&chosen["ptu_needed"]["value"]));
    assert!(ptu % 5.0 == 0.0 && (needed..needed + 10.0).contains(&ptu), "{ptu} for {needed}");
    assert_eq!(bill(chosen), ptu * 730.0);
    assert_mentions(&text, &["200 PTUs", "429s at most 1.0%"]);
    assert!(number(&result["growth"]["holds_to"]) <= 1.25, "the least has little room to grow");

    // Turning most of the traffic away is cheap, but no saving.
    let (loose, _) = plan(&format!("{flags} --throttled 100%"), 0);
    assert!(number(&loose["recommendation"]["failed_share"]["value"]) <= 0.01);
}

#[test]
fn both_answers_show_where_the_matching_on_ptus_is_unknown() {
    let (plan, text) =
        plan(&format!("--model gpt-5.6-terra --rpm 84 --prefix-tokens 6000 --ptu 100 {QUICK}"), 0);
    let other = &plan["alternatives"][0];
    assert_eq!(other["assuming"]["path"], "ptu.matches");
    assert_near(number(&plan["capacity"]["ptu_without_spillover"]), 210.0, 10.0);
    assert_near(number(&other["ptu_without_spillover"]), 40.0, 10.0);
    // Pay-as-you-go takes breakpoints under either answer.
    assert_eq!(bill(&other["cell"]), bill(&plan["recommendation"]));
    assert_mentions(&text, &["is not documented", "If it reuses any matching prefix"]);
}

#[test]
fn pay_as_you_go_keeps_its_breakpoints_where_ptus_match_any_prefix() {
    let flags = "--model gpt-5.6-terra --rpm 84 --prefix-tokens 6000 --ptu 100 --set ptu.matches=any_prefix";
    let (plan, _) = plan(&format!("{flags} {QUICK}"), 0);
    assert_eq!(plan["recommendation"]["settings"]["deployment.type"], "global_standard");
    assert!(purchase(&plan)[1..].iter().all(|point| point.1 > bill(&plan["recommendation"])));
}
