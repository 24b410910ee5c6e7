//! The live picture's material: a stretch of one trial, as the engine recorded it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;
use crate::engine::{Observer, Outcome, simulate};
use crate::scenario::Config;
use crate::sweep::Progress;
use crate::units::{Seed, Time};
use crate::workload::{Key, Request};

/// The film ends after this many requests, and shows at most as many from before its start.
const MOST_REQUESTS: usize = 2000;
/// How many of the warm-up's last requests are searched for what is still cached.
const LOOK_BACK: usize = 50_000;
/// Of a larger fleet, only the machines in use are shown.
const MOST_MACHINES: u32 = 1024;

/// The first requests after the warm-up of the first trial: those that `--requests` lists first.
#[derive(Serialize)]
pub(super) struct Film {
    start_s: f64,
    end_s: f64,
    /// Each key's name; empty for one that is a conversation's or a request's own.
    keys: Vec<String>,
    /// Each machine's number.
    machines: Vec<u32>,
    overflow_rpm: Option<u32>,
    /// In order of arrival, after those of the warm-up that still leave a mark.
    shots: Vec<Shot>,
}

/// One request. Times are seconds since the start of the trial.
#[derive(Serialize)]
struct Shot {
    /// Indices into the film's lists.
    key: usize,
    machine: usize,
    /// The same for requests with the same machine, key and head of the prompt.
    entry: usize,
    arrives: f64,
    starts: f64,
    ends: f64,
    /// When its entry expires, unless a later request renews it.
    expires: f64,
    /// When it does expire, or is renewed.
    held_until: f64,
    input_tokens: u32,
    cached_tokens: u32,
    overflowed: bool,
    strayed: bool,
}

struct Record {
    key: Key,
    head: Option<Seed>,
    input_tokens: u32,
    outcome: Outcome,
}

struct Camera<'a> {
    start: Time,
    progress: &'a Progress,
    records: VecDeque<Record>,
    filmed: usize,
}

impl Observer for Camera<'_> {
    fn served(&mut self, request: &Request, outcome: &Outcome) {
        if self.filmed == MOST_REQUESTS {
            return;
        }
        if self.records.len() == LOOK_BACK {
            self.records.pop_front();
        }
        let (key, head) = (request.key, request.segments.first().map(|segment| segment.id));
        self.records.push_back(Record { key, head, input_tokens: request.input_tokens, outcome: *outcome });
        self.filmed += usize::from(outcome.admitted >= self.start);
    }

    fn cancelled(&mut self) -> bool {
        self.filmed == MOST_REQUESTS || self.progress.check().is_err()
    }
}

impl Film {
    pub(super) fn of(config: &Config, progress: &Progress) -> Result<Self> {
        let mut camera = Camera { start: config.warmup, progress, records: VecDeque::new(), filmed: 0 };
        simulate(config, 0, &mut camera);
        progress.check()?;
        let last = camera.records.back().filter(|_| camera.filmed == MOST_REQUESTS);
        let (start_s, end) =
            (camera.start.secs(), last.map_or(config.duration, |last| last.outcome.admitted));

        // Backwards, so that each request knows when its entry is next used.
        let mut entries = FxHashMap::default();
        let shots = camera.records.iter().rev().map(|Record { key, head, input_tokens, outcome }| {
            let (starts, expires) = (outcome.admitted + outcome.wait, outcome.reuse.expires);
            let fresh = (entries.len(), Time::NEVER);
            let (entry, next_use) = entries.entry((outcome.machine, *key, *head)).or_insert(fresh);
            let shot = Shot {
                key: 0,
                machine: 0,
                entry: *entry,
                arrives: outcome.admitted.secs(),
                starts: starts.secs(),
                ends: (starts + outcome.service).secs(),
                expires: expires.secs(),
                held_until: expires.min(std::mem::replace(next_use, starts)).secs(),
                input_tokens: *input_tokens,
                cached_tokens: outcome.reuse.cached,
                overflowed: outcome.overflowed,
                strayed: outcome.strayed,
            };
            (shot, *key, outcome.machine)
        });
        let shows = |shot: &Shot| shot.ends.max(shot.held_until).max(shot.arrives + 60.0) > start_s;
        let shots: Vec<_> =
            shots.filter(|(shot, ..)| shows(shot)).take(camera.filmed + MOST_REQUESTS).collect();

        let fleet = config.fleet.machines * config.gateway.deployments;
        let whole_fleet = (0..fleet).filter(|_| fleet <= MOST_MACHINES);
        let machines = distinct(whole_fleet.chain(shots.iter().map(|shot| shot.2)), |&number| number.into());
        let keys = distinct(shots.iter().map(|shot| shot.1), |key| key.number());
        let placed = |(shot, key, machine): (Shot, Key, u32)| Shot {
            key: keys.partition_point(|other| other.number() < key.number()),
            machine: machines.partition_point(|&other| other < machine),
            ..shot
        };
        Ok(Self {
            start_s,
            end_s: end.secs(),
            shots: shots.into_iter().rev().map(placed).collect(),
            keys: keys.iter().map(name).collect(),
            machines,
            overflow_rpm: config.fleet.overflow_rpm.get().copied(),
        })
    }
}

fn name(key: &Key) -> String {
    match key {
        Key::None => "no key".into(),
        Key::Unique(_) => String::new(),
        key => key.to_string(),
    }
}

/// Each item once, in order of its number.
fn distinct<T: PartialEq>(items: impl Iterator<Item = T>, number: impl Fn(&T) -> u64) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_by_key(number);
    items.dedup();
    items
}
