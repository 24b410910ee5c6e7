//! The machines' caches: look up, write and evict.

use rand::RngExt;
use rustc_hash::FxHashMap;

use super::Reuse;
use super::entry::{Entry, Held, Stop};
use super::lru::{Evicted, Tier};
use super::matching::Matching;
use super::spec::{Spec, WorkloadSpec};
use crate::catalog::CacheRules;
use crate::result::Causes;
use crate::units::{Draw, Limit, Seed, Time};
use crate::workload::{Inherited, Past, Request, Segment};

/// How many dead entries are remembered, to tell `expired` and `evicted` from `elsewhere`.
const REMEMBERED: usize = 1 << 16;

/// What a look-up found, for the write that follows it.
pub(super) struct Found<'a> {
    /// How many of the cached tokens come from storage.
    pub from_storage: u32,
    workload: &'a WorkloadSpec,
    machine: u32,
    start: Time,
    /// Distinguishes this machine and key in the names of entries.
    scope: u64,
    /// How much of the prompt is stored after the last part: text that is sent only this once.
    ballast: u32,
}

/// A segment of the request in hand: its entry, and whether that keeps its age.
#[derive(Clone, Copy)]
struct Part {
    slot: Option<u32>,
    intact: bool,
    /// The request looked for a breakpoint at its end, and one had been written there.
    found: bool,
}

pub(super) struct Cache<'a> {
    spec: &'a Spec<'a>,
    index: FxHashMap<u64, u32>,
    entries: Vec<Entry>,
    free: Vec<u32>,
    memory: Tier,
    storage: Tier,
    /// Ballast has no retention of its own, so it moves to storage if any workload's entries do.
    uses_storage: bool,
    parts: Vec<Part>,
    forget_at: usize,
    pub past: Option<Past<'a>>,
}

impl<'a> Cache<'a> {
    pub(super) fn new(spec: &'a Spec<'a>, past: Option<Past<'a>>, machines: usize) -> Self {
        let tier = |capacity: Limit<u64>| Tier::new(capacity.get().copied().unwrap_or(u64::MAX), machines);
        Self {
            spec,
            index: FxHashMap::default(),
            entries: vec![],
            free: vec![],
            memory: tier(spec.fleet.memory_tokens),
            storage: tier(spec.fleet.storage_tokens),
            uses_storage: spec.workloads.iter().any(|workload| workload.extended),
            parts: vec![],
            forget_at: 2 * REMEMBERED,
            past,
        }
    }

    /// The most of `request` that any cache could serve.
    pub(super) fn ceiling(&self, request: &Request) -> u32 {
        let parts = request.segments.iter().map(|segment| (segment.tokens, segment.boundary.reads));
        self.matching(&self.spec.workloads[request.workload as usize]).read(request.seen_tokens, parts)
    }

    #[inline]
    fn matching(&self, workload: &'a WorkloadSpec) -> Matching<'a> {
        Matching { rules: &workload.rules, at_breakpoints: self.spec.at_breakpoints }
    }

    /// How many of a prompt's leading tokens a machine holds or is writing. Asking renews nothing.
    #[inline]
    pub(super) fn held(&self, request: &Request, key: u64, machine: u32, now: Time) -> u32 {
        let rules = &self.spec.workloads[request.workload as usize].rules;
        let (scope, warm_tokens) = (scope(rules, key, machine), rules.warm_tokens.min(request.shared_tokens));
        let mut matched = 0;
        for segment in &request.segments {
            if matched >= request.seen_tokens {
                break;
            }
            let slot = self.index.get(&(segment.id.0 ^ scope));
            let own = slot.map_or(0, |&slot| self.entries[slot as usize].holds(segment, now));
            let held = own.max(warm_tokens.saturating_sub(matched).min(segment.tokens));
            matched += held;
            if held < segment.tokens {
                break;
            }
        }
        matched
    }

    /// Matches `request` against a machine's cache as its service starts, and fills in `reuse`.
    #[inline]
    pub(super) fn look_up(
        &mut self,
        request: &Request,
        key: u64,
        machine: u32,
        start: Time,
        reuse: &mut Reuse,
    ) -> Found<'a> {
        let workload = &self.spec.workloads[request.workload as usize];
        let scope = scope(&workload.rules, key, machine);
        let warm_tokens = workload.rules.warm_tokens.min(request.shared_tokens);
        let matching = self.matching(workload);
        let parts = request.segments.iter().map(|segment| (segment.tokens, segment.boundary));
        let stored = matching.stored(request.input_tokens, parts);

        let (mut offset, mut matched, mut in_memory) = (0, 0, 0);
        let (uncached, mut stop) = (&mut reuse.uncached, Stop::default());
        *uncached = Causes::default();
        self.parts.clear();
        for segment in &request.segments {
            if segment.last_use && offset >= request.seen_tokens {
                break;
            }
            let name = segment.id.0 ^ scope;
            let mut slot = self.index.get(&name).copied();
            if slot.is_none() && offset < stored && self.past.is_some() {
                slot = self.inherit(request, segment, offset, scope, machine, start);
            }
            let own = slot.map_or(Held::NOTHING, |slot| self.entries[slot as usize].inspect(segment, start));
            let warm = warm_tokens.saturating_sub(offset).min(segment.tokens);
            let held = if warm > 0 { own.with_warm(warm) } else { own };
            if offset < stored {
                let found = segment.boundary.reads && held.is_marked;
                self.parts.push(Part { slot, intact: own.is_alive() && !stop.is_lost, found });
            }
            if !stop.has_come() {
                let at_hand =
                    slot.filter(|_| in_memory == matched).map_or(0, |slot| self.memory.tokens(slot));
                (in_memory, matched) = (in_memory + at_hand.max(warm).min(held.ready), matched + held.ready);
            }
            if held.ready < segment.tokens || stop.has_come() {
                let seen = request.seen_tokens.saturating_sub(offset).min(segment.tokens);
                let counts = offset < stored && request.seen_tokens >= workload.rules.min_tokens;
                stop.blame(held, segment.tokens, seen, counts, uncached);
            }
            offset += segment.tokens;
        }

        let found =
            request.segments.iter().zip(&self.parts).map(|(segment, part)| (segment.tokens, part.found));
        let is_off_grid = !self.spec.at_breakpoints && is_off_grid(&workload.rules, request, matched);
        let cached = if is_off_grid { matched } else { matching.read(matched, found) };
        uncached.new += request.input_tokens - offset;
        uncached.unaligned += matched - cached;
        reuse.cached = cached;
        reuse.ceiling = if matched >= request.seen_tokens && !self.spec.at_breakpoints {
            cached
        } else {
            self.ceiling(request).max(cached)
        };
        reuse.written = if workload.bills_writes { stored.saturating_sub(cached) } else { 0 };
        let (from_storage, ballast) = (cached.saturating_sub(in_memory), stored.saturating_sub(offset));
        Found { from_storage, workload, machine, start, scope, ballast }
    }

    /// Stores the prompt that was just looked up, readable at `ready_at` and for `idle` after this use.
    /// `now` is the trial's clock, which no later service starts before. Returns when the prompt's head expires.
    #[inline]
    pub(super) fn write(
        &mut self,
        request: &Request,
        found: &Found<'_>,
        now: Time,
        ready_at: Time,
        idle: Time,
    ) -> Time {
        let Found { workload: workload @ WorkloadSpec { rules, .. }, machine, start, .. } = *found;
        let (idle_until, max_age) = (start + idle, rules.max_age.or_never());
        let key_retires = request.last_of_key && !rules.share_across_keys;
        let mut head_expires = if found.ballast > 0 { idle_until.min(start + max_age) } else { start };
        // Deepest first, which makes the deepest the first to be evicted.
        self.memory.push_ballast(machine, found.ballast.into());
        for (index, segment) in request.segments[..self.parts.len()].iter().enumerate().rev() {
            let Part { slot: known, intact, found: was_read } = self.parts[index];
            if let Some(slot) = known.filter(|_| self.uses_storage) {
                self.storage.remove(machine, slot);
            }
            if segment.last_use || key_retires || segment.tokens == 0 {
                if let Some(slot) = known {
                    self.memory.remove(machine, slot);
                    self.release(slot);
                }
                self.memory.push_ballast(machine, segment.tokens.into());
                head_expires = idle_until.min(start + max_age);
                continue;
            }
            let slot = known.unwrap_or_else(|| self.allocate(segment.id.0 ^ found.scope, machine));
            let entry = &mut self.entries[slot as usize];

            let idle_until =
                if intact && rules.keep_later_expiry { idle_until.max(entry.expires) } else { idle_until };
            entry.rewrite(segment, intact, start, ready_at);
            head_expires = idle_until.min(entry.written_at + max_age);
            (entry.expires, entry.extended) = (head_expires, workload.extended);
            if segment.boundary.writes || was_read {
                entry.mark_expires = head_expires;
            }
            self.memory.touch(machine, slot, segment.tokens);
        }
        if self.memory.is_over(machine) {
            self.make_room(machine, start);
        }
        if self.index.len() >= self.forget_at {
            self.forget_the_long_dead(now);
        }
        head_expires
    }

    /// Gives a machine what it held of a segment before the trial, as that stands `now`.
    #[inline(never)]
    fn inherit(
        &mut self,
        request: &Request,
        segment: &Segment,
        offset: u32,
        scope: u64,
        machine: u32,
        now: Time,
    ) -> Option<u32> {
        let past = self.past.as_mut()?;
        let Inherited { tokens, written_at, last_used, seed } =
            past.entry(request, segment, offset, scope)?;
        let workload @ WorkloadSpec { rules, .. } = &self.spec.workloads[request.workload as usize];
        let expires = (last_used + idle_time(rules, seed)).min(written_at + rules.max_age.or_never());
        let evicted = last_used + workload.evicted_after;
        // A stray's miss is better explained by where it went than by a copy that was once there.
        if past.strayed && expires.min(evicted) <= now {
            return None;
        }
        let slot = self.allocate(segment.id.0 ^ scope, machine);
        let entry = &mut self.entries[slot as usize];
        entry.rewrite(&Segment { tokens, ..*segment }, false, written_at, written_at);
        (entry.expires, entry.extended) = (expires, workload.extended);
        if segment.boundary.writes {
            entry.mark_expires = expires;
        }
        if evicted <= now {
            entry.lose(tokens, evicted);
        } else if now < last_used + workload.leaves_memory_after {
            self.memory.touch(machine, slot, tokens);
        }
        Some(slot)
    }

    #[inline(never)]
    fn make_room(&mut self, machine: u32, now: Time) {
        while let Some(evicted) = self.memory.evict(machine) {
            match evicted {
                Evicted::Entry(entry, tokens) if self.entries[entry as usize].extended => {
                    let deeper = self.storage.remove(machine, entry);
                    self.storage.push(machine, entry, tokens + deeper);
                }
                Evicted::Entry(entry, tokens) => self.entries[entry as usize].lose(tokens, now),
                Evicted::Ballast(tokens) if self.uses_storage => self.storage.push_ballast(machine, tokens),
                Evicted::Ballast(_) => {}
            }
        }
        while let Some(evicted) = self.storage.evict(machine) {
            if let Evicted::Entry(entry, tokens) = evicted {
                self.entries[entry as usize].lose(tokens, now);
            }
        }
    }

    fn allocate(&mut self, name: u64, machine: u32) -> u32 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.entries.push(Entry::default());
            self.memory.grow();
            self.storage.grow();
            self.entries.len() as u32 - 1
        });
        self.entries[slot as usize] = Entry::new(name, machine);
        self.index.insert(name, slot);
        slot
    }

    /// Frees an entry that is in neither tier.
    fn release(&mut self, slot: u32) {
        let entry = &mut self.entries[slot as usize];
        self.index.remove(&entry.name);
        entry.tokens = 0;
        self.free.push(slot);
    }

    /// Bounds memory: all but the latest dead entries become ballast, and a miss on them `elsewhere`.
    #[cold]
    fn forget_the_long_dead(&mut self, now: Time) {
        let is_dead = |entry: &Entry| entry.tokens > 0 && entry.expires <= now;
        let mut deaths: Vec<Time> =
            self.entries.iter().filter(|entry| is_dead(entry)).map(|entry| entry.expires).collect();
        if let Some(surplus) = deaths.len().checked_sub(REMEMBERED) {
            let cutoff = *deaths.select_nth_unstable(surplus).1;
            for slot in 0..self.entries.len() as u32 {
                let entry = &self.entries[slot as usize];
                if is_dead(entry) && entry.expires <= cutoff {
                    self.memory.abandon(entry.machine, slot);
                    self.storage.abandon(entry.machine, slot);
                    self.release(slot);
                }
            }
        }
        self.forget_at = 2 * self.index.len().max(REMEMBERED);
    }
}

/// Whether a request reads all that it `matched`, past the last step of the grid.
#[inline]
fn is_off_grid(rules: &CacheRules, request: &Request, matched: u32) -> bool {
    rules.off_grid_share > 0.0
        && matched >= rules.min_tokens
        && request.seed.child(2).stream(Draw::Stray).random::<f64>() < rules.off_grid_share
}

/// What tells this machine and key from others in the names of entries.
#[inline]
fn scope(rules: &CacheRules, key: u64, machine: u32) -> u64 {
    // Keys and machines are both small, regular numbers, so one must be mixed before they are combined.
    let key = Seed(0).with(if rules.share_across_keys { 0 } else { key }).0;
    Seed(key ^ (key >> 29)).with(machine.into()).0
}

/// How long a prompt stays after this use.
#[inline]
pub(super) fn idle_time(rules: &CacheRules, request: Seed) -> Time {
    let cap = rules.idle_cap.or_never();
    let Some(idle) = rules.idle.get() else { return cap };
    let mut stream = request.stream(Draw::Idle);
    let lingers = stream.random::<f64>() < rules.linger && cap < Time::NEVER;
    let drawn = idle.draw_time(&mut stream).min(cap);
    if lingers { drawn + Time::span((cap - drawn).secs() * stream.random::<f64>()) } else { drawn }
}
