//! A log's own totals: its prices, its groups, and what its times can tell.

use serde_json::{Value, json};

use super::{number, replay};
use crate::support::{Sandbox, assert_mentions, assert_near};

fn log(header: &str, rows: impl IntoIterator<Item = String>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", format!("{header}\n{}\n", Vec::from_iter(rows).join("\n")));
    sandbox
}

fn observed(sandbox: &Sandbox) -> Value {
    replay(sandbox, &["--observed-only"])
}

#[test]
fn each_row_is_priced_by_its_tier() {
    let rows = ["default", "flex", "batch"].map(|tier| format!("0,gpt-5.2,{tier},10000,0,1000"));
    let result = observed(&log("time_s,model,service_tier,input_tokens,cached_tokens,output_tokens", rows));
    assert_near(number(&result, "/bill/usd"), (1.0 + 0.5 + 0.5) * (0.0175 + 0.014), 1e-9);
}

#[test]
fn each_write_is_priced_by_its_lifetime() {
    let rows = ["5m", "1h"].map(|lifetime| format!("0,claude-sonnet-4-5,{lifetime},100000,0,100000,0"));
    let header = "time_s,model,retention,input_tokens,cached_tokens,written_tokens,output_tokens";
    assert_near(number(&observed(&log(header, rows)), "/bill/usd"), 0.3 * (1.25 + 2.0), 1e-9);
}

#[test]
fn a_model_with_no_price_has_the_logs_own_cost() {
    // $2, $0.50 and $8 for a million tokens, and a hundred requests that lose 4,096 of theirs.
    let usd =
        |input: u32, cached: u32, output: u32| f64::from(4 * (input - cached) + cached + 16 * output) / 2e6;
    let tokens =
        |n: u32| (9000 + n * 37 % 500, if (200..300).contains(&n) { 4096 } else { 8192 }, 50 + n * n % 90);
    let row = |n: u32| {
        let (input, cached, output) = tokens(n);
        format!("{},own-model,{input},{cached},{output},{}", 10 * n, usd(input, cached, output))
    };
    let result =
        observed(&log("time_s,model,input_tokens,cached_tokens,output_tokens,cost", (0..500).map(row)));
    let bill: f64 = (0..500).map(tokens).map(|(input, cached, output)| usd(input, cached, output)).sum();
    assert_near(number(&result, "/bill/usd"), bill, 1e-5);
    assert_near(number(&result, "/diagnosis/0/usd"), 100.0 * 4096.0 * 1.5e-6, 1e-3);
}

#[test]
fn a_usage_export_gives_totals_rates_and_changes_but_no_simulation() {
    let row = |hour: u32| {
        let (start, cached) =
            (1_791_158_400 + 3600 * hour, if (30..40).contains(&hour) { 1_200_000 } else { 2_400_000 });
        format!("{start},{},600,gpt-5.2,3000000,60000,{cached}", start + 3600)
    };
    let header =
        "start_time,end_time,num_model_requests,model,input_tokens,output_tokens,input_cached_tokens";
    let sandbox = log(header, (0..72).map(row));
    let result = replay(&sandbox, &[]);
    let (model, fault) = (&result["models"][0], &result["diagnosis"][0]);
    assert_eq!(
        json!([result["observed"]["requests"], result["cells"], model["key_rates"]]),
        json!([43_200, [], []])
    );
    assert!(model["timeline"].as_array().unwrap().iter().all(|period| period["rpm"] == 10.0));
    assert_eq!([&fault["start"], &fault["end"]], ["2026-10-06T06:00:00Z", "2026-10-06T16:00:00Z"]);
    assert_near(number(fault, "/usd"), 12.0 * 1.575, 0.01);
    assert_near(
        number(&result, "/bill/usd"),
        72.0 * (0.6 * 1.75 + 2.4 * 0.175 + 0.06 * 14.0) + 12.0 * 1.575,
        1e-6,
    );
    assert_mentions(model["not_simulated"].as_str().unwrap(), &["sums many calls"]);
}

#[test]
fn dates_without_times_give_totals_and_no_peak() {
    let rows = (0..288).map(|n| format!("2026-09-{},3000,2944,100", 21 + n / 144));
    let sandbox = log("timestamp,input_tokens,cached_tokens,output_tokens", rows);
    let shown = sandbox.run(&["replay", "log.csv", "--no-files"]).exits(0).stdout;
    assert_mentions(&shown, &["288 requests", "98.1%", "totals only"]);
    assert!(!shown.contains("RPM"), "{shown}");
    assert_eq!(observed(&sandbox)["models"][0]["key_rates"], json!([]));
}

#[test]
fn any_column_can_divide_the_bill_but_only_when_asked() {
    let rows = (0..30).map(|n| {
        format!("{n},gpt-5.2,{},10000,{},0", ["user-a", "user-b", "user-b"][n % 3], [0, 8000, 8000][n % 3])
    });
    let sandbox = log("time_s,model,user,input_tokens,cached_tokens,output_tokens", rows);
    assert!(!observed(&sandbox).to_string().contains("user-a"));
    let groups = &replay(&sandbox, &["--observed-only", "--by", "user"])["groups"];
    let figures = |group: &Value| json!([group["value"], group["requests"], group["hit_ratio"]]);
    assert_eq!(
        [figures(&groups[0]), figures(&groups[1])],
        [json!(["user-a", 10, 0.0]), json!(["user-b", 20, 0.8])]
    );
    assert_near(number(groups, "/0/usd"), 0.175, 1e-6);
}

#[test]
fn a_chart_is_titled_for_what_it_shows() {
    let sandbox = log("time_s,input_tokens,output_tokens", (0..200).map(|n| format!("{n},3000,100")));
    sandbox.run(&["replay", "log.csv", "--out", "out"]).exits(0);
    let chart = sandbox.read("out/over-time.svg");
    assert_mentions(&chart, &["Requests a minute, over time"]);
    assert!(!chart.to_lowercase().contains("hit ratio") && !chart.contains("TTFT"));
}

#[test]
fn a_week_is_told_by_calendar_days_with_their_cost_and_a_new_app_is_named() {
    // From Monday 06:00, a request of $0.0175 every ten minutes, and on Tuesday one of $0.175 beside each.
    let row = |step: u32, app, input| format!("{},gpt-5.2,{app},{input},0,0", 1_791_158_400 + 600 * step);
    let rows = (36..1008).map(|step| row(step, "bot", 10_000));
    let rows = rows.chain((144..288).map(|step| row(step, "summariser", 100_000)));
    let sandbox = log("timestamp,model,app,input_tokens,cached_tokens,output_tokens", rows);
    let result = observed(&sandbox);
    assert_eq!(result["models"][0]["periods"].as_array().unwrap().len(), 7);
    for (day, usd) in [(0, 108.0 * 0.0175), (1, 144.0 * 0.1925), (6, 144.0 * 0.0175)] {
        assert_near(result["models"][0]["periods"][day]["usd"].as_f64().unwrap(), usd, 1e-9);
    }
    let shown = sandbox.run(&["replay", "log.csv", "--observed-only", "--no-files"]).exits(0).stdout;
    assert_mentions(
        &shown,
        &[
            "5 Oct 06:00 to 6 Oct 00:00",
            "Tue 6 Oct",
            "$27.72",
            "By app",
            "app summariser appears only from 6 Oct 00:00",
            "$25.20",
        ],
    );
}
