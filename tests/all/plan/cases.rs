//! Advice that would have lost money, and figures that could not be defended.

use serde_json::{Value, json};

use super::{QUICK, bill, number, plan, plan_in, plan_of, report_of, tried};
use crate::support::{Sandbox, assert_mentions, assert_near, cell};

#[test]
fn buckets_sized_to_skewed_prefixes_are_kept_unless_something_is_cheaper() {
    let scenario = "model = 'gpt-4o'\nretention = 'in_memory'\nfleet.profile = 'calm'\ntrials = 2\n\
                    workload = { rpm = 60, prefix_tokens = 20000, prefixes = 100, prefix_skew = 1.0, \
                    buckets = 'auto', curve = { period = '6h', levels = [1, 1, 4, 6, 5, 2] } }";
    let (plan, _) = plan_of(scenario, "", 0);
    assert!(bill(&plan["recommendation"]) <= bill(&plan["today"]));
}

#[test]
fn a_fan_out_sends_one_request_first_under_a_key_of_its_own() {
    let scenario = "model = 'gpt-5.2'\nretention = 'in_memory'\nfleet.profile = 'calm'\ntrials = 16\n\
                    workload = { rpm = 60, prefix_tokens = 2000, document_tokens = 50000, fan_out = 30 }";
    let (plan, text) = plan_of(scenario, "", 0);
    let chosen = &plan["recommendation"];
    assert_eq!(chosen["settings"]["workload.key"], "conversation");
    assert_eq!(chosen["settings"]["workload.prime"], true);
    assert_near(bill(chosen) / bill(&plan["today"]), 148_500.0 / 238_797.0, 0.03);
    assert_mentions(&text, &["one request sent ahead of the rest"]);

    // The others wait for the first one's whole answer, which this target has no room for.
    let (hurried, _) = plan_of(scenario, "--p50 4s", 0);
    assert!(hurried["recommendation"]["settings"].get("workload.prime").is_none());
}

#[test]
fn a_prompt_too_short_to_cache_gets_no_buckets_but_the_price_of_a_longer_prefix() {
    let flags =
        |tokens| format!("--model gpt-5.2 --rpm 1000 --prefix-tokens {tokens} --fleet calm --trials 2");
    let (short, text) = plan(&flags(100), 0);
    assert_eq!(short["recommendation"], short["today"]);
    assert!(tried(&short, "workload.buckets").is_empty() && !text.contains("bucket"), "{text}");
    // 1,024 cached tokens cost as much as 102 plain ones, and some always miss.
    assert_mentions(&text, &["Change nothing", "Nothing can be cached", "longer prefix would not pay"]);
    assert_mentions(&plan(&flags(800), 0).1, &["longer prefix would pay", "1,024 tokens"]);
}

#[test]
fn today_is_the_steady_state_that_run_gives() {
    let scenario = "model = 'gpt-5.2'\nretention = '24h'\nfleet.profile = 'calm'\n\
                    workload = { rpm = 20, prefix_tokens = 6600, tenants = 1000, key = 'tenant' }";
    let (plan, _) = plan_of(scenario, "--trials 10", 0);
    let ran = cell(scenario, &["trials=10"]);
    assert_eq!(number(&plan["today"]["hit_ratio"]["value"]), ran.figures.hit_ratio.value);
    assert_near(ran.figures.hit_ratio.value, 0.926, 0.01);
}

#[test]
fn buckets_are_sized_for_the_fleets_own_overflow_rate_at_the_peak() {
    let flags = format!("--model gpt-5.2 --prefix-tokens 6000 {QUICK}");
    let (slow, text) = plan(&format!("{flags} --rpm 84 --set fleet.overflow_rpm=5"), 0);
    assert!(tried(&slow, "workload.buckets").into_iter().all(|count| number(count) >= 17.0));
    assert_mentions(&text, &["17 buckets at least", "reaches 5 RPM"]);

    let curve = "--set workload.curve={period='30m',levels=[1,3]}";
    let (peaked, _) = plan(&format!("{flags} --peak-rpm 126 {curve}"), 0);
    assert_eq!(peaked["rule_of_thumb"]["minimum_buckets"], 9);
    assert_near(number(&peaked["today"]["offered_rpm"]), 84.0, 1e-6);
}

#[test]
fn an_overflowing_key_is_priced_and_kept_only_when_allowed() {
    // Under one key the prefix never goes cold, so buckets can only lose hits.
    let flags = format!("--model gpt-4o --rpm 16 --prefix-tokens 60000 {QUICK} --set cache.idle=10s");
    let (strict, text) = plan(&flags, 0);
    assert_eq!(strict["today_overflows"], true);
    assert!(bill(&strict["recommendation"]) > bill(&strict["today"]));
    assert_mentions(&text, &["only with `--allow-overflow`", "Moving off that key costs $"]);
    let (allowed, text) = plan(&format!("{flags} --allow-overflow"), 0);
    assert_eq!(allowed["recommendation"], allowed["today"]);
    assert_mentions(&text, &["Change nothing"]);
}

#[test]
fn nothing_is_offered_that_the_provider_lacks() {
    let paths = |plan: &Value| -> Vec<String> {
        let cells = plan["cells"].as_array().unwrap().iter();
        cells.flat_map(|cell| cell["settings"].as_object().unwrap().keys().cloned()).collect()
    };
    let (claude, text) = plan("--model claude-sonnet-4-6 --rpm 84 --prefix-tokens 6000 --trials 4", 0);
    assert!(paths(&claude).iter().all(|path| !path.contains("key") && !path.contains("deployment")));
    assert_eq!(claude["purchase"].as_array().unwrap().len(), 1);
    assert!(!text.contains("bucket") && !text.contains("PTU"), "{text}");

    let (openai, text) =
        plan("--model gpt-5.6-sol --provider openai --rpm 84 --prefix-tokens 6000 --trials 4", 0);
    assert!(tried(&openai, "workload.buckets").is_empty() && !text.contains("bucket"), "{text}");
}

#[test]
fn both_answers_show_where_an_unmarked_prefix_may_be_reused() {
    let (plan, text) = plan(&format!("--model gpt-5.6-sol --rpm 60 --prefix-tokens 6000 {QUICK}"), 0);
    let other = super::variation(&plan, "cache.reuse_unmarked_prefix", json!(true));
    assert!(number(&plan["saving_usd_per_month"]["value"]) > 0.5 * bill(&plan["today"]));
    assert!(number(&other["saving_usd_per_month"]) < 0.1 * bill(&plan["today"]));
    assert_mentions(&text, &["If an unmarked prefix is reused"]);
}

#[test]
fn other_models_get_a_plan_of_their_own() {
    let flags = format!("--model gpt-5.2 --rpm 20 --prefix-tokens 6000 {QUICK}");
    let sandbox = Sandbox::new();
    let ran =
        plan_in(&sandbox, &format!("{flags} --compare gpt-5-mini,openai,claude-sonnet-4-6 --json")).exits(0);
    let result = ran.json();
    let others = result["alternatives"].as_array().unwrap();
    let setups: Vec<_> = others.iter().map(|other| &other["cell"]["setup"]).collect();
    assert_eq!([0, 1, 2].map(|index| &setups[index]["provider"]), ["azure", "openai", "anthropic"]);
    assert_eq!(setups[1]["model"], "gpt-5.2");
    let alone = plan(&flags.replace("gpt-5.2", "gpt-5-mini"), 0).0;
    assert_near(bill(&others[0]["cell"]) / bill(&alone["recommendation"]), 1.0, 0.005);
    assert_mentions(&report_of(&result), &["With gpt-5-mini on Azure, the best choice costs", "tokenizers"]);
    assert_mentions(&sandbox.read("output/plan/models.svg"), &["claude-sonnet-4-6"]);
}
