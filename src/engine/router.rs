//! Routing. A request strays to any machine, or else takes the first place with room in the order of
//! its prefix and key, and then one of the replicas of that place.

use std::collections::VecDeque;

use rand::RngExt;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::replicas::{self, Machines};
use crate::catalog::{Fleet, Overflow};
use crate::units::{Draw, Seed, Time};
use crate::workload::Request;

/// How many machines one request may pass over for their queues.
const MAX_PASSES: usize = 8;

/// The orders of idle keys are dropped when there are this many, or twice as many as are in use.
const KEPT_IDLE: usize = 4096;

/// Where a request goes, and why.
pub(super) struct Route {
    pub machine: u32,
    pub overflowed: bool,
    pub strayed: bool,
}

pub(super) struct Router<'a> {
    pub seed: Seed,
    fleet: &'a Fleet,
    limit: u32,
    max_wait: Time,
    /// At least the last 60 s of all keys, oldest first: when, which order, and which place in it.
    window: VecDeque<(Time, u32, u32)>,
    /// The order of a key outside the window need not be kept, since it follows from the key.
    index: FxHashMap<Seed, u32>,
    orders: Vec<KeyOrder>,
    free: Vec<u32>,
    forget_at: usize,
}

/// The order in which one prefix and key fills machines, and how full each is.
#[derive(Default)]
struct KeyOrder {
    id: Seed,
    in_window: u32,
    /// The head of its order, as far as it has been needed: a power of two, or all machines.
    places: SmallVec<[Place; 1]>,
    /// A tournament over the places, so that the first on the lowest lap is known at once.
    /// `ranks[1]` is the winner, the second half holds the leaves, and a rank is lap then place.
    ranks: SmallVec<[u64; 2]>,
}

/// A machine has taken `lap * limit + taken` of the key's requests in the window.
#[derive(Clone, Copy)]
struct Place {
    machine: u32,
    lap: u32,
    taken: u32,
}

const PASSED_OVER: u64 = u64::MAX;

impl<'a> Router<'a> {
    pub(super) fn new(fleet: &'a Fleet, seed: Seed) -> Self {
        let (limit, max_wait) =
            (fleet.overflow_rpm.get().copied().unwrap_or(u32::MAX), fleet.max_wait.or_never());
        Self {
            seed,
            fleet,
            limit,
            max_wait,
            window: VecDeque::new(),
            index: FxHashMap::default(),
            orders: vec![],
            free: vec![],
            forget_at: KEPT_IDLE,
        }
    }

    /// Picks one of `deployment`'s machines. `luck` is uniform from 0 to 1, and decides whether the
    /// request strays or is offered a move.
    #[inline]
    pub(super) fn route(
        &mut self,
        request: &Request,
        deployment: u32,
        now: Time,
        luck: f64,
        machines: &impl Machines,
    ) -> Route {
        let fleet = self.fleet;
        if luck < fleet.stray {
            let machine = request.seed.child(0).pick(Draw::Stray, fleet.machines);
            return Route { machine, overflowed: false, strayed: true };
        }
        let (mut machine, overflowed) =
            self.take_place(request, request.key.number(), deployment, now, |machine| machines.wait(machine));
        if fleet.replicas > 1 {
            let is_offered_move = luck < fleet.stray + (1.0 - fleet.stray) * fleet.move_chance;
            machine = replicas::choose(fleet, request, machine, is_offered_move, machines);
        }
        Route { machine, overflowed, strayed: false }
    }

    /// The machine of the first place that has room, and whether that is an overflow.
    #[inline]
    fn take_place(
        &mut self,
        request: &Request,
        key: u64,
        deployment: u32,
        now: Time,
        wait: impl Fn(u32) -> Time,
    ) -> (u32, bool) {
        let (machines, max_wait) = (self.fleet.machines, self.max_wait);
        let name = Seed(self.head(request).0 ^ u64::from(deployment)).with(key);
        let slot = self.index.get(&name).copied().unwrap_or_else(|| self.add_order(name, now));
        let too_long = |machine| max_wait < Time::NEVER && wait(machine) > max_wait;
        let has_room = |home: Place| home.lap == 0 && !too_long(home.machine);
        // Old requests only make a machine look fuller, so they can stay until one looks full.
        let mut at_home = has_room(self.orders[slot as usize].places[0]);
        if !at_home || self.window.len() == self.window.capacity() {
            self.slide_window(now);
            at_home = has_room(self.orders[slot as usize].places[0]);
        }
        let order = &mut self.orders[slot as usize];
        let place = match self.fleet.overflow {
            _ if at_home => 0,
            Overflow::Ordered => order.first_with_room(machines, too_long),
            Overflow::Scatter => {
                let mut stream = request.seed.stream(Draw::Scatter);
                let mut tries = std::iter::repeat_with(|| stream.random_range(0..machines));
                let found = tries.by_ref().take(MAX_PASSES).find(|&machine| !too_long(machine));
                return (found.or_else(|| tries.next()).unwrap_or_default(), true);
            }
        };
        self.window.push_back((now, slot, place));
        (order.take(place, self.limit), place > 0)
    }

    #[inline]
    fn slide_window(&mut self, now: Time) {
        while let Some((_, slot, place)) = self.window.pop_front_if(|(at, ..)| now - *at >= Time::MINUTE) {
            self.orders[slot as usize].give_back(place, self.limit);
        }
    }

    /// The identity of the segments that begin within `hash_tokens`.
    #[inline]
    fn head(&self, request: &Request) -> Seed {
        if request.routed_by_prefix {
            return request.prefix;
        }
        let (mut head, mut offset) = (self.seed, 0);
        for segment in &request.segments {
            (head, offset) = (segment.id, offset + segment.tokens);
            if offset >= self.fleet.hash_tokens {
                break;
            }
        }
        head
    }

    #[inline(never)]
    fn add_order(&mut self, name: Seed, now: Time) -> u32 {
        if self.index.len() >= self.forget_at {
            self.slide_window(now);
            let idle = self.index.extract_if(|_, &mut slot| self.orders[slot as usize].in_window == 0);
            self.free.extend(idle.map(|(_, slot)| slot));
            self.forget_at = KEPT_IDLE.max(2 * self.index.len());
        }
        let slot = self.free.pop().unwrap_or_else(|| {
            self.orders.push(KeyOrder::default());
            self.orders.len() as u32 - 1
        });
        self.orders[slot as usize] = KeyOrder::new(name.child(0), self.fleet.machines);
        self.index.insert(name, slot);
        slot
    }
}

impl KeyOrder {
    #[inline]
    fn new(id: Seed, machines: u32) -> Self {
        let home = Place { machine: id.pick(Draw::Order, machines), lap: 0, taken: 0 };
        Self { id, in_window: 0, places: [home].into(), ranks: [0, 0].into() }
    }

    /// The first place on the lowest lap whose queue is not too long.
    #[inline]
    fn first_with_room(&mut self, machines: u32, too_long: impl Fn(u32) -> bool) -> u32 {
        let first = self.winner(machines);
        if !too_long(self.places[first as usize].machine) {
            return first;
        }
        let (mut passed, mut count, mut place) = ([0; MAX_PASSES], 0, first);
        while count < MAX_PASSES && too_long(self.places[place as usize].machine) {
            if count + 1 == machines as usize {
                // The whole of a small fleet is backed up, so there is nothing to gain.
                place = first;
                break;
            }
            (passed[count], count) = (place, count + 1);
            self.set_rank(place, PASSED_OVER);
            place = self.winner(machines);
        }
        passed[..count].iter().for_each(|&place| self.update_rank(place));
        place
    }

    #[inline]
    fn winner(&mut self, machines: u32) -> u32 {
        if self.ranks[1] >> 32 > 0 && self.places.len() < machines as usize {
            self.extend_order(machines);
        }
        self.ranks[1] as u32
    }

    /// Doubles the known order. It strides round the fleet, so it needs no memory of its own.
    #[cold]
    fn extend_order(&mut self, machines: u32) {
        let mut stream = self.id.stream(Draw::Scatter);
        let stride = std::iter::repeat_with(|| stream.random_range(1..machines))
            .find(|&stride| gcd(stride, machines) == 1);
        let (known, width) = (self.places.len(), self.ranks.len());
        for place in known..width.min(machines as usize) {
            let machine = (self.places[place - 1].machine + stride.unwrap_or(1)) % machines;
            self.places.push(Place { machine, lap: 0, taken: 0 });
        }
        self.ranks.resize(2 * width, PASSED_OVER);
        self.ranks.copy_within(width / 2..width, width);
        for place in known..self.places.len() {
            self.ranks[width + place] = place as u64;
        }
        for node in (1..width).rev() {
            self.ranks[node] = self.ranks[2 * node].min(self.ranks[2 * node + 1]);
        }
    }

    /// Counts a request at `place`, and returns its machine.
    #[inline]
    fn take(&mut self, place: u32, limit: u32) -> u32 {
        self.in_window += 1;
        let Place { machine, ref mut lap, ref mut taken } = self.places[place as usize];
        *taken += 1;
        if *taken == limit {
            (*lap, *taken) = (*lap + 1, 0);
            self.update_rank(place);
        }
        machine
    }

    #[inline]
    fn give_back(&mut self, place: u32, limit: u32) {
        self.in_window -= 1;
        let Place { lap, taken, .. } = &mut self.places[place as usize];
        if *taken > 0 {
            *taken -= 1;
        } else {
            (*lap, *taken) = (*lap - 1, limit - 1);
            self.update_rank(place);
        }
    }

    #[inline]
    fn update_rank(&mut self, place: u32) {
        self.set_rank(place, u64::from(self.places[place as usize].lap) << 32 | u64::from(place));
    }

    #[inline]
    fn set_rank(&mut self, place: u32, mut rank: u64) {
        let ranks = &mut self.ranks[..];
        let mut node = ranks.len() / 2 + place as usize;
        while node > 1 {
            ranks[node] = rank;
            (rank, node) = (rank.min(ranks[node ^ 1]), node / 2);
        }
        ranks[1] = rank;
    }
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
