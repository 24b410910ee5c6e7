//! Usage exports, whose rows each sum many calls.

use prefixsim::units::Time;
use proptest::prelude::*;
use serde_json::json;

use super::{assert_noted, case, observed, read, read_with, totals};
use crate::support::assert_near;

/// Half an hour at 60 requests a minute.
fn dashboard() -> String {
    let rows = (0..30).map(|minute| 1_791_190_800 + 60 * minute).map(|start| {
        format!("{start},{},proj_demo,60.0,key_demo,gpt-5.4-2026-03-05,,default,300000.0,12000.0,245760.0,54240.0\n", start + 60)
    });
    "start_time,end_time,project_id,num_model_requests,api_key_id,model,batch,service_tier,input_tokens,\
     output_tokens,input_cached_tokens,input_uncached_tokens\n"
        .to_owned()
        + &rows.collect::<String>()
}

#[test]
fn a_dashboard_gives_totals_rate_and_cost_but_no_latency_or_simulation() {
    let result = observed(dashboard());
    let model = &result["models"][0];
    assert_eq!(
        json!([model["observed"]["requests"], model["timeline"][0]["rpm"], model["observed"]["total_s"]]),
        json!([1800, 60.0, null])
    );
    assert_near(model["cost"]["usd"].as_f64().unwrap(), 11.31, 0.005);
    assert!(read(dashboard()).models[0].check_replayable().unwrap_err().message.contains("sums many calls"));
}

#[test]
fn the_api_gives_the_same_as_a_page_or_a_period_on_each_line() {
    let page: serde_json::Value = serde_json::from_slice(&case("usage_api.json")).unwrap();
    let lines: String = page["data"].as_array().unwrap().iter().map(|period| format!("{period}\n")).collect();
    for log in [read(case("usage_api.json")), read(lines), read(format!("{:#}", page["data"]))] {
        assert_eq!((totals(&log), log.models[0].span()), ([300, 1_500_000, 1_228_800, 0], Time::MINUTE * 5));
    }
}

#[test]
fn an_export_with_no_count_of_calls_says_so() {
    let log = read(
        r#"{"data":[{"starting_at":"2026-10-05T00:00:00Z","ending_at":"2026-10-06T00:00:00Z","results":[
            {"uncached_input_tokens":1000,"cache_read_input_tokens":8000,"output_tokens":5,"model":"claude-sonnet-4-5",
             "cache_creation":{"ephemeral_5m_input_tokens":600,"ephemeral_1h_input_tokens":400}}]},
           {"starting_at":"2026-10-06T00:00:00Z","ending_at":"2026-10-07T00:00:00Z","results":[]}]}"#,
    );
    assert_eq!(totals(&log)[1..], [10_000, 8000, 1000]);
    assert!(log.models[0].lacks_call_counts && log.models[0].clock.tick == Time::DAY);
    assert_noted(&log, "does not say how many calls");
}

#[test]
fn sums_and_single_requests_do_not_mix() {
    let text = "time_s,requests,input_tokens\n0,60,300000\n60,,5000\n";
    assert!(read_with(text, &[]).unwrap_err().message.contains("counted twice"));
}

proptest! {
    #![proptest_config(crate::support::seeded(20))]

    #[test]
    fn a_sum_of_any_size_adds_up_exactly(
        calls in 10_000..9_000_000_u64,
        [fresh, cached, written] in prop::array::uniform3(1..90_000_000_000_u64),
    ) {
        let input = fresh + cached + written;
        let log = read(format!("date,requests,input_tokens,cached_tokens,written_tokens\n2026-10-05,{calls},{input},{cached},{written}\n"));
        prop_assert_eq!(totals(&log), [calls, input, cached, written]);
        prop_assert_eq!(log.models[0].span(), Time::DAY);
    }
}
