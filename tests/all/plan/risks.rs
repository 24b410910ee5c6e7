//! Savings that rest on something unknown, and the bad news that a plan must not leave out.

use prefixsim::plan::Plan;
use prefixsim::report::Report;
use serde_json::{Value, json};

use super::{CHAT, QUICK, bill, number, plan, plan_in, plan_of, report_of, variation};
use crate::support::{Sandbox, assert_mentions, assert_near, cell};

#[track_caller]
fn assert_ptus_look_cheaper_but_are_not_chosen(plan: &Value) {
    assert!(plan["recommendation"]["setup"]["ptu"].is_null());
    assert!(number(&plan["capacity"]["offers"][1]["usd_per_month"]) < 0.9 * bill(&plan["recommendation"]));
}

#[test]
fn a_peak_with_no_curve_buys_no_ptus() {
    let flags = format!("--model gpt-5.2 --peak-rpm 100 --prefix-tokens 8000 --commitment monthly {QUICK}");
    let (flat, text) = plan(&flags, 0);
    assert_ptus_look_cheaper_but_are_not_chosen(&flat);
    assert_mentions(&text, &["peak rate lasts all 730 hours", "On that assumption", "workload.curve="]);

    let (shaped, _) = plan(&format!("{flags} --set workload.curve={{period='30m',levels=[9,10]}}"), 0);
    assert!(shaped["unknown_shape"].is_null() && shaped["recommendation"]["setup"]["ptu"].is_number());
    let (ordered, text) = plan(&format!("{flags} --allow-deployment global_provisioned"), 0);
    assert!(ordered["recommendation"]["setup"]["ptu"].is_number());
    assert_mentions(&text, &["another count, or none, may be cheaper"]);
}

#[test]
fn a_log_or_an_export_that_does_not_show_a_day_buys_no_ptus() {
    let sandbox = Sandbox::new();
    let request = |second: u32| format!("{second},gpt-5.2,8100,200\n");
    let requests: String = (0..=1200).map(request).collect();
    sandbox.write("log.csv", format!("time_s,model,input_tokens,output_tokens\n{requests}"));
    for (name, seconds) in [("minutes.csv", 60), ("days.csv", 86_400)] {
        let row = |n: u64| {
            let start = 1_791_158_400 + seconds * n;
            format!("{start},{},{seconds},gpt-5.2,{},{}\n", start + seconds, 8100 * seconds, 200 * seconds)
        };
        let header = "start_time,end_time,num_model_requests,model,input_tokens,output_tokens\n";
        sandbox.write(name, header.to_owned() + &(0..20).map(row).collect::<String>());
    }
    let flags = "--provider azure --prefix-tokens 8000 --commitment monthly --fleet calm --trials 2 --json --no-files";
    for (name, assumed) in [
        ("log.csv", "the 20 min that the log"),
        ("minutes.csv", "min that the log"),
        ("days.csv", "day and night"),
    ] {
        let plan = plan_in(&sandbox, &format!("{name} {flags}")).exits(0).json();
        assert_ptus_look_cheaper_but_are_not_chosen(&plan);
        assert_mentions(&report_of(&plan), &[assumed, "no move to them is advised", "To give the shape"]);
    }
}

#[test]
fn todays_setting_is_a_rival_under_other_assumptions_and_on_other_fleets() {
    // A miss loads PTUs with the whole prefix, but only doubles its price in tokens.
    let scenario = "model = 'gpt-4o'\nretention = 'in_memory'\nfleet.profile = 'calm'\ntrials = 2\n\
                    workload = { rpm = 60, prefix_tokens = 20000, prefixes = 100, prefix_skew = 1.0, buckets = 'auto', \
                    curve = { period = '2h', levels = [1, 1, 4, 6, 5, 2] } }";
    let (plan, text) = plan_of(scenario, "", 0);
    let strays = variation(&plan, "fleet.stray", json!(0.05));
    assert!(number(&strays["saving_usd_per_month"]) < 0.0 && !strays["better"].is_null(), "{strays}");
    let today = number(&strays["usd_per_month"]) + number(&strays["saving_usd_per_month"]);
    assert_near(today / cell(scenario, &["fleet.stray=0.05"]).usd_per_month.value, 1.0, 0.03);
    assert_mentions(
        &text,
        &["it turns into a loss on", "more than with today's setting", "at worst the choice"],
    );

    let on_fleet = &plan["today_fleet_range"]["fleets"][0];
    let ran = cell(scenario, &[&format!("fleet.profile={}", on_fleet["fleet"])]);
    assert_near(bill(on_fleet) / ran.usd_per_month.value, 1.0, 0.03);
    let report = Report::of_plan(&serde_json::from_value(plan).unwrap());
    let chart = report.charts.iter().find(|chart| chart.name == "sensitivity").unwrap();
    assert_mentions(&chart.svg(), &["setting is cheaper", "loses $"]);
}

#[test]
fn bad_news_is_quoted_before_greater_good_news() {
    let mut plan: Plan = serde_json::from_value(plan(&format!("{CHAT} {QUICK}"), 0).0).unwrap();
    let (bill, today) = (plan.chosen().usd_per_month.value, plan.today.usd_per_month.value);
    plan.sensitivity.retain(|variation| variation.name == "fleet.stray");
    let mut with_dearer_end = |factor: f64| {
        for variation in &mut plan.sensitivity {
            variation.outlook.usd_per_month = bill * if variation.value == 0.05 { factor } else { 0.8 };
            variation.saving_usd_per_month = today - variation.outlook.usd_per_month;
            variation.better = None;
        }
        Report::of_plan(&plan).terminal()
    };
    assert_mentions(&with_dearer_end(1.03), &["random machine is 5.0%"]);
    assert_mentions(&with_dearer_end(1.001), &["random machine is 5.0%", "random machine is 0.0%"]);
}
