//! Routing: a prefix and key, called a combo, fills machines in its own order.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rand::RngExt;
use rustc_hash::FxHashMap;

use crate::catalog::{Fleet, Overflow};
use crate::units::{Draw, Seed, Time};
use crate::workload::Request;

/// How many machines one request may pass over for their queues.
const MAX_PASSES: usize = 8;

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
    /// The last 60 s of all combos, oldest first: when, which combo, and which place in its order.
    window: VecDeque<(Time, u32, u32)>,
    /// Only the combos in the window are kept. Their order comes from their identity.
    index: FxHashMap<Seed, u32>,
    combos: Vec<Combo>,
    free: Vec<u32>,
}

#[derive(Default)]
struct Combo {
    id: Seed,
    in_window: u32,
    /// The head of its order, as far as it has been needed: a power of two, or all machines.
    places: Vec<Place>,
    /// A tournament over the places, so that the first on the lowest lap is known at once.
    /// `ranks[1]` is the winner, the second half holds the leaves, and a rank is lap then place.
    ranks: Vec<u64>,
}

/// A machine has taken `lap * limit + taken` of the combo's requests in the window.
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
            combos: vec![],
            free: vec![],
        }
    }

    /// Picks a machine of `deployment`; `wait` tells how long a machine's queue is.
    #[inline]
    pub(super) fn route(
        &mut self,
        request: &Request,
        deployment: u32,
        now: Time,
        wait: impl Fn(u32) -> Time,
    ) -> Route {
        let (machines, max_wait) = (self.fleet.machines, self.max_wait);
        let first = deployment * machines;
        let mut stream = request.seed.stream(Draw::Stray);
        if stream.random::<f64>() < self.fleet.stray {
            return Route {
                machine: first + stream.random_range(0..machines),
                overflowed: false,
                strayed: true,
            };
        }
        self.slide_window(now);
        let slot = self.combo(request, deployment);
        let combo = &mut self.combos[slot as usize];
        let too_long = |machine| wait(first + machine) > max_wait;

        let home = combo.places[0];
        let place = match self.fleet.overflow {
            _ if home.lap == 0 && !too_long(home.machine) => 0,
            Overflow::Ordered => combo.first_with_room(machines, too_long),
            Overflow::Scatter => {
                let mut stream = request.seed.stream(Draw::Scatter);
                let mut tries =
                    std::iter::repeat_with(|| stream.random_range(0..machines)).take(MAX_PASSES).enumerate();
                let machine = tries.find(|&(passes, machine)| passes + 1 == MAX_PASSES || !too_long(machine));
                self.forget_if_idle(slot);
                return Route {
                    machine: first + machine.unwrap_or_default().1,
                    overflowed: true,
                    strayed: false,
                };
            }
        };
        combo.take(place, self.limit);
        self.window.push_back((now, slot, place));
        Route { machine: first + combo.places[place as usize].machine, overflowed: place > 0, strayed: false }
    }

    #[inline]
    fn slide_window(&mut self, now: Time) {
        while let Some((_, slot, place)) = self.window.pop_front_if(|(at, ..)| now - *at >= Time::MINUTE) {
            self.combos[slot as usize].give_back(place, self.limit);
            self.forget_if_idle(slot);
        }
    }

    #[inline]
    fn forget_if_idle(&mut self, slot: u32) {
        let combo = &self.combos[slot as usize];
        if combo.in_window == 0 {
            self.index.remove(&combo.id);
            self.free.push(slot);
        }
    }

    /// The slot of the request's combo: its key, and the segments that begin within `hash_tokens`.
    #[inline]
    fn combo(&mut self, request: &Request, deployment: u32) -> u32 {
        let (mut head, mut offset) = (self.seed, 0);
        for segment in &request.segments {
            (head, offset) = (segment.id, offset + segment.tokens);
            if offset >= self.fleet.hash_tokens {
                break;
            }
        }
        let id = Seed(head.0 ^ u64::from(deployment)).child(request.key.number());
        match self.index.entry(id) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(vacant) => {
                let slot = self.free.pop().unwrap_or_else(|| {
                    self.combos.push(Combo::default());
                    self.combos.len() as u32 - 1
                });
                self.combos[slot as usize].reset(id, self.fleet.machines);
                *vacant.insert(slot)
            }
        }
    }
}

impl Combo {
    #[inline]
    fn reset(&mut self, id: Seed, machines: u32) {
        self.id = id;
        self.places.clear();
        self.places.push(Place { machine: id.pick(Draw::Order, machines), lap: 0, taken: 0 });
        self.ranks.clear();
        self.ranks.extend([0, 0]);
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

    #[inline]
    fn take(&mut self, place: u32, limit: u32) {
        self.in_window += 1;
        let Place { lap, taken, .. } = &mut self.places[place as usize];
        *taken += 1;
        if *taken == limit {
            (*lap, *taken) = (*lap + 1, 0);
            self.update_rank(place);
        }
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
        let mut node = self.ranks.len() / 2 + place as usize;
        while node > 1 {
            self.ranks[node] = rank;
            (rank, node) = (rank.min(self.ranks[node ^ 1]), node / 2);
        }
        self.ranks[1] = rank;
    }
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
