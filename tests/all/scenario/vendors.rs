//! Each vendor's rules and bill, worked out on paper.

use prefixsim::Scenario;
use prefixsim::engine::{Outcome, simulate};
use prefixsim::result::Cell;
use prefixsim::workload::Request;

use crate::support::{assert_near, cell, run, scenario};

/// A request every 6 s of 10,000 shared and 1,000 new tokens, with 100 of output, served at once.
const PAPER: &str = r#"
duration = "3h"
warmup = "1h"
trials = 1
workload = { rpm = 10, arrivals = "paced", prefix_tokens = 10000, suffix_tokens = 1000, output_tokens = 100 }

[fleet]
profile = "calm"
stray = 0
overhead = 0
prefill_tps = "instant"
cached_tps = "instant"
decode_tps = "instant"
"#;

const SONNET: &str = "model=claude-sonnet-4-6";
const MARKED: &str = "model=claude-sonnet-4-6; workload.breakpoints=[prefix,last]";

fn split(sets: &str) -> Vec<&str> {
    sets.split(';').map(str::trim).collect()
}

#[track_caller]
fn paper(sets: &str) -> Cell {
    cell(PAPER, &split(sets))
}

/// Dollars for 1,000 requests: thousands of tokens in a request, times dollars a million.
#[track_caller]
fn assert_bill(sets: &str, usd: f64) {
    assert_near(paper(sets).figures.usd_per_1k_requests.value, usd, 1e-9);
}

/// The cached tokens of the first `N` requests.
fn cached<const N: usize>(sets: &str) -> [u32; N] {
    let mut cached = Vec::new();
    let study = scenario(PAPER, &split(sets)).resolve().unwrap();
    simulate(&study.cells[0], 0, &mut |_: &Request, outcome: &Outcome| cached.push(outcome.reuse.cached));
    std::array::from_fn(|index| cached[index])
}

#[test]
fn claude_caches_nothing_until_marked_and_bills_its_writes() {
    let output = 0.1 * 15.0;
    assert_bill(&format!("{SONNET}; workload.breakpoints=[]"), 11.0 * 3.0 + output);
    assert_bill(&format!("{SONNET}; workload.breakpoints=[last]"), 11.0 * 3.0 * 1.25 + output);
    assert_bill(&format!("{SONNET}; workload.breakpoints=[prefix]"), 10.0 * 0.3 + 3.0 + output);
    assert_bill(MARKED, 10.0 * 0.3 + 3.0 * 1.25 + output);
    assert_bill(&format!("{MARKED}; retention=1h"), 10.0 * 0.3 + 3.0 * 2.0 + output);
}

#[test]
fn claudes_lifetimes_are_renewed_by_reads_and_end_on_time() {
    let every =
        |minutes: f64, retention| format!("{MARKED}; retention={retention}; workload.rpm={}", 1.0 / minutes);
    assert_eq!(cached(&every(4.9, "5m")), [0, 10_000, 10_000]);
    assert_eq!(cached(&every(5.1, "5m")), [0, 0, 0]);
    assert_eq!(cached(&every(59.0, "1h")), [0, 10_000, 10_000]);
    assert_eq!(cached(&every(61.0, "1h")), [0, 0]);
}

#[test]
fn claudes_minimum_is_the_models_own() {
    for (model, minimum) in [("opus-5", 512), ("sonnet-4-6", 1024), ("opus-4-7", 2048), ("haiku-4-5", 4096)] {
        let at = |tokens| cached(&format!("{MARKED}; model=claude-{model}; workload.prefix_tokens={tokens}"));
        assert_eq!((at(minimum), at(minimum - 1)), ([0, minimum], [0, 0]), "{model}");
    }
}

#[test]
fn claude_looks_back_20_blocks_with_the_breakpoint_among_them() {
    let adding = |blocks| {
        let turns = "workload.rpm=0.1; workload.turns=2; workload.think_time=1s";
        cached(&format!("{MARKED}; {turns}; workload.blocks_per_turn={blocks}"))
    };
    assert_eq!((adding(19), adding(20)), ([0, 11_000], [0, 10_000]));
}

#[test]
fn claudes_rate_limit_skips_reads_and_max_tokens() {
    // A marked request counts 1,000 tokens and an unmarked one 11,000, of which 2 a minute fit.
    let limited = |sets: &str| {
        paper(&format!("{sets}; deployment={{tpm=22000,retries=0}}; workload.max_tokens=50000"))
            .figures
            .throttled_share
            .value
    };
    assert_eq!(limited(MARKED), 0.0);
    assert_near(limited(&format!("{SONNET}; workload.breakpoints=[]")), 0.8, 0.002);

    for (limit, refused) in [("output_tpm=250", 0.75), ("rpm=4", 0.6)] {
        let cell = paper(&format!("{MARKED}; deployment={{{limit},retries=0}}"));
        assert_near(cell.figures.throttled_share.value, refused, 0.002);
    }
}

#[test]
fn claude_costs_a_tenth_more_in_one_place() {
    let global = 10.0 * 0.3 + 3.0 * 1.25 + 0.1 * 15.0;
    for (provider, scope) in [
        ("anthropic", "data_zone"),
        ("bedrock", "regional"),
        ("vertex", "regional"),
        ("foundry", "data_zone"),
    ] {
        assert_bill(&format!("{MARKED}; provider={provider}"), global);
        assert_bill(
            &format!("{MARKED}; provider={provider}; deployment.type={scope}_standard"),
            1.1 * global,
        );
    }
}

#[test]
fn no_built_in_fleet_makes_a_busy_prefix_overflow_queue_or_evict_on_claude() {
    for fleet in prefixsim::catalog::Kind::Fleet.built_in() {
        let text = format!(
            "model = 'claude-sonnet-4-6'\nduration = '4m'\nwarmup = '2m'\ntrials = 1\nfleet.profile = '{}'\n\
             workload = {{ rpm = 1000, prefix_tokens = 9000, document_tokens = 50000, turns = 3, think_time = '1m' }}",
            fleet.name
        );
        let study = scenario(&text, &[]).resolve().unwrap();
        assert!(!study.cells[0].buckets_help());
        simulate(&study.cells[0], 0, &mut |_: &Request, outcome: &Outcome| {
            assert!(!outcome.overflowed && outcome.wait.secs() == 0.0 && outcome.reuse.uncached.evicted == 0);
        });
    }
}

#[test]
fn geminis_implicit_cache_hits_in_steps_and_writes_for_free() {
    // Four steps of 2,019 fit in the prefix.
    assert_bill("model=gemini-3-pro-preview; cache.idle=10m", 8.076 * 0.2 + 2.924 * 2.0 + 0.1 * 12.0);
    let short = |model| cached(&format!("model={model}; cache.idle=10m; workload.prefix_tokens=2500"));
    assert_eq!((short("gemini-3-pro-preview"), short("gemini-3.5-flash")), ([0, 2019], [0, 0]));
}

#[test]
fn a_prefix_of_just_the_documented_minimum_hits_on_gemini() {
    for (model, minimum) in [("2.5-flash", 2048), ("3.5-flash", 4096), ("3.1-pro-preview", 6144)] {
        let hit = |tokens| {
            cached(&format!("model=gemini-{model}; cache.idle=10m; workload.prefix_tokens={tokens}"))
        };
        assert_eq!((hit(minimum - 1), hit(minimum)), ([0, 0], [0, minimum]), "{model}");
    }
}

#[test]
fn geminis_explicit_cache_pays_for_its_creation_and_storage() {
    // Requests 7 minutes apart: nine use each cache, and the tenth finds that it has expired.
    let explicit = "model=gemini-3-pro-preview; retention=explicit; price.storage=4.5; \
                    workload.rpm=0.14285714285714285; warmup=60m; duration=690m";
    let (request, cache) = (10.0 * 0.2 + 2.0 + 0.1 * 12.0, 10.0 * (2.0 + 4.5));
    assert_bill(explicit, request + cache / 9.0);
    // A request names the cache, so no routing loses it.
    let mut on_own_fleet = scenario(PAPER, &split(explicit));
    on_own_fleet.set("fleet", prefixsim::scenario::Table::new()).unwrap();
    assert_near(
        prefixsim::run(&on_own_fleet).unwrap().cells[0].figures.hit_ratio.value,
        8.0 / 9.0 * 10.0 / 11.0,
        1e-9,
    );
}

#[test]
fn deepseek_xai_and_mistral_cache_any_prefix_for_free() {
    // 156 blocks of 64 tokens fit in the prefix.
    assert_bill("model=deepseek-flash", 9.984 * 0.006 + 1.016 * 0.3 + 0.1 * 1.2);
    assert_bill("model=mistral-medium-3.5", 9.984 * 0.15 + 1.016 * 1.5 + 0.1 * 7.5);
    assert_bill("model=grok-4.7", 10.0 * 0.5 + 2.0 + 0.1 * 6.0);
    assert_bill("model=grok-4.7; workload.prefix_tokens=200000", 2.0 * (200.0 * 0.5 + 2.0 + 0.1 * 6.0));
}

#[test]
fn gpt_prices_follow_the_provider_the_zone_and_the_tier() {
    let bill = |sets: &str, usd| assert_bill(&format!("workload.breakpoints=[prefix]; {sets}"), usd);
    bill("model=openai/gpt-5.6", 10.0 * 0.5 + 5.0 + 0.1 * 30.0);
    bill("model=gpt-5.6-sol", 10.0 * 0.4 + 4.0 + 0.1 * 20.0);
    bill("model=gpt-6.3-astra", 10.0 * 0.4 + 8.0 + 0.1 * 40.0);
    let sol = 10.0 * 0.2 + 2.0 + 0.1 * 10.0;
    for (zone, factor) in [("us", 1.1), ("eu", 1.2)] {
        bill(
            &format!("model=gpt-6-sol; deployment={{type='data_zone_standard',zone='{zone}'}}"),
            factor * sol,
        );
    }
    for (tier, factor) in [("batch", 0.5), ("flex", 0.5), ("priority", 2.0)] {
        bill(&format!("model=openai/gpt-6-sol; deployment.tier={tier}"), factor * sol);
    }
}

#[test]
fn keys_overflow_on_azure_and_on_openai_only_up_to_gpt_5_5() {
    let buckets_help = |model: &str| {
        scenario(PAPER, &[&format!("model={model}")]).resolve().unwrap().cells[0].buckets_help()
    };
    assert!(buckets_help("openai/gpt-5.5") && buckets_help("azure/gpt-5.6"));
    assert!(!buckets_help("openai/gpt-5.6") && !buckets_help("openai/gpt-6-luna"));
}

#[test]
fn azures_request_limit_is_the_models_own() {
    let limit = |model: &str| {
        let sets = format!("model={model}; retention=24h; deployment.tpm=1000000");
        scenario(PAPER, &split(&sets)).resolve().unwrap().cells[0].deployment.request_limit()
    };
    assert_eq!(
        [limit("gpt-5.2"), limit("gpt-5.5"), limit("openai/gpt-5.5")],
        [Some(10_000.0), Some(1000.0), None]
    );
}

#[test]
fn each_unknown_has_both_answers() {
    let ptus = |sets: &str| paper(sets).ptu_needed.unwrap().value;
    let on_ptus = "model=gpt-5.6-terra; deployment.ptu=100";
    assert_near(ptus(on_ptus), 10.0 * (11_000.0 + 600.0) / 3000.0, 1e-9);
    assert_near(ptus(&format!("{on_ptus}; ptu.matches=any_prefix")), 10.0 * 1600.0 / 3000.0, 1e-9);

    assert_bill("model=gpt-5.6-sol", 11.0 * 4.0 * 1.25 + 2.0);
    assert_bill("model=gpt-5.6-sol; cache.reuse_unmarked_prefix=true", 10.0 * 0.4 + 4.0 * 1.25 + 2.0);

    let open = |sets: &str| {
        let study = scenario(PAPER, &split(sets)).resolve().unwrap();
        study.cells[0].open_questions().iter().map(|question| question.path).collect::<Vec<_>>()
    };
    assert_eq!(open(on_ptus), ["ptu.matches", "cache.reuse_unmarked_prefix"]);
    assert_eq!(open("model=gpt-5.6-sol"), ["cache.reuse_unmarked_prefix"]);
    for settled in [
        &format!("{on_ptus}; ptu.matches=any_prefix"),
        "model=gpt-5.6-sol; workload.breakpoints=[prefix]",
        SONNET,
    ] {
        assert!(open(settled).is_empty(), "{settled}");
    }
}

#[test]
fn a_ptus_price_is_assumed_until_it_is_set() {
    let bought = "model=gpt-5.2; retention=24h; deployment.ptu=100";
    for (set, usd, is_assumed) in [
        ("seed=1", 73_000.0, true),
        ("ptu.usd_per_hour=0.5", 36_500.0, false),
        ("ptu.global.usd_per_hour=0.5", 36_500.0, false),
        ("ptu.usd_per_month=200", 73_000.0, true),
        ("ptu.usd_per_month=200; deployment.ptu_billing=monthly", 20_000.0, false),
    ] {
        let sets = format!("{bought}; {set}");
        assert_near(paper(&sets).usd_per_month.value, usd, 1e-6);
        let study = scenario(PAPER, &split(&sets)).resolve().unwrap();
        assert_eq!(study.cells[0].ptu_price_is_assumed(), is_assumed, "{set}");
    }
}

#[test]
fn claude_lifetime_5m_wins_short_pauses_and_1h_long_ones() {
    let text = Scenario::built_in_text("claude-lifetime").unwrap();
    let bills = |pause: &str| -> [f64; 3] {
        let cells = run(text, &["trials=2", "workload.rpm=1", &format!("workload.think_time={pause}")]).cells;
        std::array::from_fn(|case| cells[case].figures.usd_per_1k_requests.value)
    };
    let [short, long, pinged] = bills("1m");
    assert!(short < long && short < pinged);
    let [short, long, pinged] = bills("15m");
    assert!(long < pinged && pinged < short);
    let [short, long, pinged] = bills("90m");
    assert!(short < long && short < pinged);
}

#[test]
fn vendors_an_agent_with_long_pauses_is_cheaper_on_1h() {
    let text = Scenario::built_in_text("vendors").unwrap();
    let result = run(text, &["trials=2", "workload.rpm=2", "workload.think_time={median='45s',p95='45m'}"]);
    let usd = |case: &str| {
        let cell = result.cells.iter().find(|cell| cell.settings["case"] == case).unwrap();
        cell.figures.usd_per_1k_requests.value
    };
    assert!(usd("Claude Sonnet 4.6, 1h") < 0.8 * usd("Claude Sonnet 4.6, 5m"));
    assert!(result.notes.iter().any(|note| note.contains("tokenizers differ")));
}
