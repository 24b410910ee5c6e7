//! Which of its replicas serves a request.
//!
//! Real logs show a conversation going back and forth between a few caches, and doing so less as its
//! prompt grows. So a request starts at the replica that holds most of it. With `move_chance` another
//! is proposed, and taken with probability exp(-tokens that it would lose there / `move_tokens`).
//! docs/validation.md has the evidence.

use rand::RngExt;

use crate::catalog::Fleet;
use crate::units::{Draw, Time};
use crate::workload::Request;

/// What routing may know of a deployment's machines.
pub(super) trait Machines {
    /// How long a request would wait in a machine's queue.
    fn wait(&self, machine: u32) -> Time;
    /// How many of a prompt's leading tokens a machine's cache holds.
    fn held(&self, machine: u32, request: &Request) -> u32;
}

/// Picks one of the `replicas` machines that begin with `first`.
#[inline]
pub(super) fn choose(
    fleet: &Fleet,
    request: &Request,
    first: u32,
    is_offered_move: bool,
    machines: &impl Machines,
) -> u32 {
    let replicas = fleet.replicas.min(fleet.machines);
    let machine = |replica: u32| {
        if first + replica < fleet.machines { first + replica } else { first + replica - fleet.machines }
    };
    let is_open =
        |replica: u32| fleet.max_wait.get().is_none_or(|most| machines.wait(machine(replica)) <= *most);

    let (mut best, mut most) = (0, machines.held(first, request));
    for replica in 1..replicas {
        // No cache can hold more than has ever been sent.
        if most >= request.seen_tokens {
            break;
        }
        let held = machines.held(machine(replica), request);
        if held > most && is_open(replica) {
            (best, most) = (replica, held);
        }
    }
    if !is_offered_move || replicas == 1 {
        return machine(best);
    }
    let mut stream = request.seed.child(1).stream(Draw::Stray);
    let other = stream.random_range(0..replicas - 1);
    let other = other + u32::from(other >= best);
    let is_worth_it = |scale: &u32| {
        let lost = most.saturating_sub(machines.held(machine(other), request));
        lost == 0 || stream.random::<f64>() < (-f64::from(lost) / f64::from(*scale)).exp()
    };
    machine(if is_open(other) && fleet.move_tokens.get().is_none_or(is_worth_it) { other } else { best })
}
