//! The simulation itself, against theory, paper, a peer and a naive cache.

mod breakpoints;
mod cache;
mod capacity;
mod coverage;
mod experiments;
mod fleets;
mod monte_carlo;
mod naive;
mod peak;
mod properties;
mod replicas;
mod routing;
mod simpy;
mod steady;
mod theory;
mod traffic;

use prefixsim::engine::{Outcome, simulate};
use prefixsim::result::Cell;
use prefixsim::workload::Request;

use crate::support::{cell, scenario};

/// A world simple enough for paper: a request every 6 s, nothing random, and instant service.
/// The recorded hour has 600 requests.
const PAPER: &str = r#"
model = "gpt-5.2"
retention = "in_memory"
duration = "2h"
warmup = "1h"
trials = 1

[[workload]]
rpm = 10
arrivals = "paced"
prefix_tokens = 2048
suffix_tokens = 0
output_tokens = 0
think_time = "1s"

[fleet]
profile = "calm"
stray = 0
overhead = 0
prefill_tps = "instant"
cached_tps = "instant"
decode_tps = "instant"

[cache]
linger = 0
"#;

/// That world's cell, after `--set` assignments that are separated by semicolons.
#[track_caller]
fn on_paper(sets: &str) -> Cell {
    cell(PAPER, &split(sets))
}

/// Every request that it serves in its first trial, warm-up included.
#[track_caller]
fn served(sets: &str) -> Vec<(Request, Outcome)> {
    let study = scenario(PAPER, &split(sets)).resolve().unwrap_or_else(|error| panic!("{error}"));
    let mut served = Vec::new();
    simulate(&study.cells[0], 0, &mut |request: &Request, outcome: &Outcome| {
        served.push((request.clone(), *outcome));
    });
    served
}

/// The cached tokens of its first `N` requests.
#[track_caller]
fn first_cached<const N: usize>(sets: &str) -> [u32; N] {
    let served = served(sets);
    std::array::from_fn(|index| served[index].1.reuse.cached)
}

fn split(sets: &str) -> Vec<&str> {
    sets.split(';').map(str::trim).filter(|set| !set.is_empty()).collect()
}
