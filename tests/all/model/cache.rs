//! Writes, expiry, eviction and the cause of each miss, worked out on paper.

use prefixsim::result::Causes;

use super::{first_cached, on_paper, served};

/// The causes of the uncached tokens of the request number `index`.
fn causes(sets: &str, index: usize) -> Causes<u32> {
    served(sets)[index].1.reuse.uncached
}

#[test]
fn a_write_is_readable_when_its_prefill_and_the_delay_are_over() {
    // The first prefill takes 8 s. Requests come at 0, 6, 12 and 18 s.
    let slow = "fleet.prefill_tps=256";
    assert_eq!(first_cached(&format!("{slow}; fleet.write_delay=4s")), [0, 0, 2048]);
    assert_eq!(first_cached(&format!("{slow}; fleet.write_delay=4.001s")), [0, 0, 0, 2048]);
    assert_eq!(causes(slow, 1), Causes { not_ready: 2048, ..Causes::default() });
}

#[test]
fn an_entry_is_gone_at_the_instant_that_it_expires() {
    assert_eq!(first_cached("cache.idle=6.001s"), [0, 2048, 2048]);
    assert_eq!(causes("cache.idle=6s", 1), Causes { expired: 2048, ..Causes::default() });
}

#[test]
fn reads_do_not_postpone_the_maximum_age() {
    assert_eq!(first_cached("retention=24h; cache.max_age=18s"), [0, 2048, 2048, 0, 2048, 2048, 0]);
}

/// Two keys in turn on one machine, which has room for one of their prompts.
const CRAMPED: &str =
    "fleet.machines=1; fleet.memory_tokens=2048; workload.buckets=2; workload.bucket_by=round_robin";

#[test]
fn another_key_is_elsewhere_and_a_pushed_out_entry_is_evicted() {
    assert_eq!(causes(CRAMPED, 0), Causes { new: 2048, ..Causes::default() });
    assert_eq!(causes(CRAMPED, 1), Causes { elsewhere: 2048, ..Causes::default() });
    assert_eq!(causes(CRAMPED, 2), Causes { evicted: 2048, ..Causes::default() });
}

#[test]
fn whichever_removed_an_entry_first_takes_the_blame() {
    assert_eq!(causes(&format!("{CRAMPED}; cache.idle=5s"), 2).expired, 2048);
    assert_eq!(causes(&format!("{CRAMPED}; cache.idle=7s"), 2).evicted, 2048);
}

#[test]
fn extended_retention_reads_an_evicted_entry_from_storage() {
    let stored = format!("{CRAMPED}; retention=24h; fleet.storage_tps=1024");
    let (_, third) = served(&stored)[2];
    assert_eq!((third.reuse.cached, third.ttft.secs()), (2048, 2.0));
    assert_eq!(first_cached(&format!("{stored}; fleet.storage_tokens=2047")), [0, 0, 0]);
}

#[test]
fn a_turn_reuses_the_last_prompt_but_not_its_answer() {
    let turns = "workload.rpm=3; workload.turns=3; workload.suffix_tokens=200; workload.output_tokens=300";
    // The prompts are 2,248, 2,748 and 3,248 tokens long.
    assert_eq!(first_cached(turns), [0, 2176, 2688, 2048]);
    assert_eq!(causes(turns, 1), Causes { new: 500, unaligned: 72, ..Causes::default() });
}

#[test]
fn the_ceiling_ignores_keys_and_forgets_nothing() {
    let figures = on_paper("workload.key=request; cache.idle=1s; workload.suffix_tokens=512").figures;
    assert_eq!((figures.hit_ratio.value, figures.hit_ceiling.value), (0.0, 0.8));
}

#[test]
fn openai_caches_gpt_5_5_in_steps_of_2048() {
    let model = "model=gpt-5.5; retention=24h; workload.prefix_tokens=6100";
    assert_eq!(first_cached(&format!("{model}; provider=openai")), [0, 4096]);
    assert_eq!(first_cached(model), [0, 6016]);
}

#[test]
fn a_breakpoint_that_no_request_wrote_is_not_matched() {
    let text = "model = 'gpt-5.6-terra'\nwarmup = '2h'\nduration = '12h'\ntrials = 1\nfleet = { profile = 'calm', stray = 0 }\n\
        [[workload]]\nname = 'chat'\nprefix = 'system'\nrpm = 5\nprefix_tokens = 6000\nbreakpoints = ['last']\n\
        [[workload]]\nname = 'rare'\nprefix = 'system'\nrpm = 0.01\narrivals = 'paced'\nprefix_tokens = 6000\n\
        breakpoints = ['prefix']";
    let rare = |sets| crate::support::cell(text, sets).workloads[1].figures.hit_ratio.value;
    assert_eq!(rare(&[]), 0.0);
    assert!(rare(&["workload.chat.breakpoints=[prefix,last]"]) > 0.98);
}

#[test]
fn entries_of_many_tenants_on_many_machines_keep_their_own_names() {
    // A key's number is its tenant's shifted left, so keys far apart once shared a name across machines.
    let crowd = "retention=24h; warmup=0; duration=2m; fleet.machines=2000; fleet.memory_tokens=20000; fleet.stray=0.5; \
                 workload.rpm=100000; workload.tenants=2000000; workload.key=tenant";
    let mut written = std::collections::HashSet::new();
    for (request, outcome) in super::served(crowd) {
        let is_first = written.insert((request.key, outcome.machine));
        assert!(!is_first || outcome.reuse.cached == 0, "{request:?} read another key's entry");
    }
}
