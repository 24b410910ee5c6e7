//! Machines, queues, gateways and congestion, worked out on paper.

use std::collections::BTreeSet;

use prefixsim::result::FleetNeeded;
use prefixsim::units::Time;

use super::{on_paper, served};
use crate::support::{assert_agrees, assert_near};

fn machines(sets: &str) -> Vec<u32> {
    served(sets).iter().map(|(_, outcome)| outcome.machine).collect()
}

fn distinct(machines: &[u32]) -> usize {
    machines.iter().collect::<BTreeSet<_>>().len()
}

#[test]
fn a_hot_key_fills_machines_in_order_and_each_misses_once() {
    let machines = machines("workload.rpm=60");
    assert!(machines.chunks(15).all(|quarter| distinct(quarter) == 1));
    assert_eq!((distinct(&machines), &machines[..60]), (4, &machines[60..120]));
    assert_eq!(on_paper("workload.rpm=60; warmup=0").figures.uncached_tokens.elsewhere, 3 * 2048);
}

#[test]
fn a_full_fleet_takes_another_lap() {
    let machines = machines("workload.rpm=60; fleet.machines=2");
    let quarters: Vec<u32> =
        machines.iter().step_by(15).take(4).map(|machine| machine ^ machines[0]).collect();
    assert_eq!(quarters, [0, 1, 0, 1]);
}

#[test]
fn scattered_overflow_reaches_the_whole_fleet() {
    assert_eq!(distinct(&machines("workload.rpm=60; fleet.overflow=scatter")), 256);
}

#[test]
fn strays_count_neither_in_the_window_nor_as_overflow() {
    let served = served("workload.rpm=15; fleet.stray=0.25; duration=20h");
    assert!(served.iter().all(|(_, outcome)| !outcome.overflowed));
    let strays = served.iter().filter(|(_, outcome)| outcome.strayed).count();
    assert_near(strays as f64 / served.len() as f64, 0.25, 0.01);
}

#[test]
fn only_the_head_of_a_prompt_is_hashed() {
    let volatile = |at| distinct(&machines(&format!("workload.volatile={{at={at},changes='request'}}")));
    assert_eq!(volatile(256), 1);
    assert!(volatile(255) > 200);
}

/// A request every 6 s that holds the only slot for 10 s.
const BACKED_UP: &str = "fleet.slots=1; fleet.decode_tps=10; workload.output_tokens=100";

#[test]
fn a_queue_longer_than_max_wait_is_passed_over() {
    let served = served(&format!("{BACKED_UP}; fleet.max_wait=10s"));
    let first: Vec<_> =
        served[..4].iter().map(|(_, outcome)| (outcome.wait.secs(), outcome.overflowed)).collect();
    assert_eq!(first, [(0.0, false), (4.0, false), (8.0, false), (0.0, true)]);
}

#[test]
fn a_queue_that_keeps_growing_is_saturated() {
    let cell = on_paper(&format!("{BACKED_UP}; fleet.machines=1"));
    assert_eq!(cell.fleet_needed, Some(FleetNeeded { machines: 2, slots: 2 }), "10 s of work every 6 s");
    assert!(cell.saturated && !on_paper(&format!("{BACKED_UP}; fleet.machines=1; fleet.slots=2")).saturated);
}

#[test]
fn tight_slots_keep_a_full_bucket_under_95_percent() {
    let slots = |output| {
        on_paper(&format!("fleet.profile=busy; fleet.decode_tps=10; workload.output_tokens={output}"))
            .setup
            .slots
    };
    // 15 requests a minute of 3.7 s, 3.9 s and 20 s each are 0.925, 0.975 and 5 slots.
    assert_eq!([slots(37), slots(39), slots(200)], [1, 2, 6]);
}

#[test]
fn latency_adds_up_as_the_model_says() {
    let speeds = "fleet.prefill_tps=1000; fleet.cached_tps=10240; fleet.decode_tps=50; fleet.overhead=1.5s";
    let served = served(&format!("{speeds}; workload.suffix_tokens=452; workload.output_tokens=100"));
    let [cold, warm] = [0, 1].map(|index| [served[index].1.ttft.secs(), served[index].1.total.secs()]);
    assert_eq!(cold, [4.0, 6.0], "1.5 + 2,500 / 1,000, and 100 / 50");
    assert_eq!(warm, [2.152, 4.152], "1.5 + 452 / 1,000 + 2,048 / 10,240");
}

#[test]
fn a_scheduled_episode_delays_its_arrivals_and_holds_no_slot() {
    let served = served("fleet.slots=1; fleet.congestion=[{start='1h',lasts='10m',delay='30s'}]");
    let slow: Vec<_> = served.iter().filter(|(_, outcome)| outcome.ttft > Time::ZERO).collect();
    assert_eq!((slow.len(), slow[0].0.arrival), (100, Time::HOUR));
    assert!(slow.iter().all(|(_, outcome)| outcome.ttft == Time::SECOND * 30));
}

#[test]
fn random_episodes_take_their_share_of_the_time() {
    let cell = on_paper("fleet.congestion=[{mean_gap='9m',lasts='1m',delay='30s'}]; duration=12h; trials=40");
    assert_agrees(cell.figures.ttft_s.mean, 0.1 * 30.0, 0.2);
}

#[test]
fn a_gateway_without_affinity_leaves_a_conversation_behind() {
    let hits = |balance: &str| {
        let two_turns = "workload.turns=2; workload.key=conversation; gateway.deployments=4; trials=20";
        on_paper(&format!("{two_turns}; gateway.balance={balance}")).figures.request_hit_ratio
    };
    // Only a second turn can hit, and only on the deployment that had the first.
    assert_eq!(hits("sticky").value, 0.5);
    assert_agrees(hits("random"), 0.5 / 4.0, 0.01);
    assert_eq!(hits("round_robin").value, 0.0);
}

#[test]
fn a_gateway_that_is_sticky_by_key_keeps_a_key_on_one_deployment() {
    let sticky = "gateway.deployments=4; gateway.balance=sticky";
    assert_eq!(distinct(&machines(&format!("{sticky}; gateway.sticky_by=key"))), 1);
    assert_eq!(distinct(&machines(sticky)), 4);
}
