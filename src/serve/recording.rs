//! What the live picture plays: a stretch of one trial, as the engine served it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;
use crate::engine::{Observer, Outcome, simulate};
use crate::report::format::{Unit, count};
use crate::scenario::Config;
use crate::sweep::Progress;
use crate::units::{Seed, Time};
use crate::workload::{Key, Request};

/// The recording ends after this many requests, and has at most as many from before its start.
const MOST_REQUESTS: usize = 2000;
/// How many of the warm-up's last requests are searched for what is still cached.
const LOOK_BACK: usize = 50_000;
/// Of a larger fleet, only the machines in use are shown.
const MOST_MACHINES: u32 = 1024;

/// The first requests after the warm-up of the first trial: those that `--requests` lists first.
#[derive(Serialize)]
pub(super) struct Recording {
    start_s: f64,
    end_s: f64,
    /// Each key's name; empty for one that is a conversation's or a request's own.
    keys: Vec<String>,
    /// A name for each pair of a key and a shared prompt.
    prompts: Vec<String>,
    /// Each machine's number.
    machines: Vec<u32>,
    overflow_rpm: Option<u32>,
    /// What the picture needs said about stored prompts.
    storage: String,
    /// In order of arrival, after those of the warm-up that are still to be seen.
    requests: Vec<Served>,
}

/// One request. Times are seconds since the start of the trial.
#[derive(Serialize)]
struct Served {
    /// Indices into the recording's lists.
    key: usize,
    prompt: usize,
    machine: usize,
    /// The same for requests with the same machine, key and head of the prompt.
    entry: usize,
    /// The same for the turns of one conversation.
    conversation: usize,
    arrives: f64,
    starts: f64,
    ends: f64,
    /// When its entry expires, unless a later request renews it.
    expires: f64,
    /// When it does expire, or is renewed.
    held_until: f64,
    /// Its entry outlasts the usual idle time.
    lingers: bool,
    input_tokens: u32,
    cached_tokens: u32,
    overflowed: bool,
    strayed: bool,
}

struct Record {
    key: Key,
    workload: u32,
    variant: u32,
    head: Option<Seed>,
    conversation: u64,
    input_tokens: u32,
    /// Enough of it can be sent again for a later request to hit.
    is_reusable: bool,
    outcome: Outcome,
}

impl Record {
    fn prompt(&self) -> (u32, u32, u64) {
        (self.workload, self.variant, self.key.number())
    }
}

struct Listener<'a> {
    config: &'a Config,
    progress: &'a Progress,
    records: VecDeque<Record>,
    after_warmup: usize,
}

impl Observer for Listener<'_> {
    fn served(&mut self, request: &Request, outcome: &Outcome) {
        if self.after_warmup == MOST_REQUESTS {
            return;
        }
        if self.records.len() == LOOK_BACK {
            self.records.pop_front();
        }
        let repeated = request.segments.iter().take_while(|segment| !segment.last_use);
        let repeated: u32 = repeated.map(|segment| segment.tokens).sum();
        let min_tokens = self.config.loads[request.workload as usize].rules.min_tokens;
        self.records.push_back(Record {
            key: request.key,
            workload: request.workload,
            variant: request.variant(),
            head: request.segments.first().map(|segment| segment.id),
            conversation: request.conversation_id(),
            input_tokens: request.input_tokens,
            is_reusable: repeated >= min_tokens || outcome.reuse.cached > 0,
            outcome: *outcome,
        });
        self.after_warmup += usize::from(outcome.admitted >= self.config.warmup);
    }

    fn cancelled(&mut self) -> bool {
        self.after_warmup == MOST_REQUESTS || self.progress.check().is_err()
    }
}

impl Recording {
    pub(super) fn of(config: &Config, progress: &Progress) -> Result<Self> {
        let mut listener = Listener { config, progress, records: VecDeque::new(), after_warmup: 0 };
        simulate(config, 0, &mut listener);
        progress.check()?;
        let last = listener.records.back().filter(|_| listener.after_warmup == MOST_REQUESTS);
        let (start_s, end) =
            (config.warmup.secs(), last.map_or(config.duration, |last| last.outcome.admitted));

        let is_seen =
            |served: &Served| served.ends.max(served.held_until).max(served.arrives + 60.0) > start_s;
        let timed = latest_first(&listener.records, config).filter(|(served, _)| is_seen(served));
        let timed: Vec<_> = timed.take(listener.after_warmup + MOST_REQUESTS).collect();
        let records = || timed.iter().map(|(_, record)| *record);

        let fleet = config.fleet.machines * config.gateway.deployments;
        let whole_fleet = (0..fleet).filter(|_| fleet <= MOST_MACHINES);
        let machines =
            distinct(whole_fleet.chain(records().map(|record| record.outcome.machine)), |&number| number);
        let keys = distinct(records().map(|record| record.key), |key| key.number());
        let prompts = distinct(records(), |record| record.prompt());
        let conversations = distinct(records().map(|record| record.conversation), |&id| id);
        let mut storage = storage(config, records().any(|record| record.is_reusable));
        if config.history > Time::ZERO {
            storage += " Copies from before the start are not drawn.";
        }
        let placed = |(served, record): (Served, &Record)| Served {
            key: keys.partition_point(|key| key.number() < record.key.number()),
            prompt: prompts.partition_point(|other| other.prompt() < record.prompt()),
            machine: machines.partition_point(|&machine| machine < record.outcome.machine),
            conversation: conversations.partition_point(|&id| id < record.conversation),
            ..served
        };
        Ok(Self {
            start_s,
            end_s: end.secs(),
            requests: timed.into_iter().rev().map(placed).collect(),
            keys: keys.iter().map(key_name).collect(),
            prompts: prompts.iter().enumerate().map(|(at, record)| prompt_name(record, at, config)).collect(),
            machines,
            overflow_rpm: config.fleet.overflow_rpm.get().copied(),
            storage,
        })
    }
}

/// Each record with its times. It goes backwards, so that each request knows when its entry is next used.
fn latest_first<'a>(
    records: &'a VecDeque<Record>,
    config: &Config,
) -> impl Iterator<Item = (Served, &'a Record)> {
    let mut entries = FxHashMap::default();
    records.iter().rev().map(move |record| {
        let Record { outcome, .. } = record;
        let starts = outcome.admitted + outcome.wait;
        let expires = if record.is_reusable { outcome.reuse.expires } else { starts };
        let unused = (entries.len(), Time::NEVER);
        let (entry, next_use) = entries.entry((outcome.machine, record.key, record.head)).or_insert(unused);
        let rules = &config.loads[record.workload as usize].rules;
        let is_unusual =
            rules.idle.get().is_some_and(|idle| idle.share_from((expires - starts).secs()) == 0.0);
        let served = Served {
            key: 0,
            prompt: 0,
            machine: 0,
            entry: *entry,
            conversation: 0,
            arrives: outcome.admitted.secs(),
            starts: starts.secs(),
            ends: (starts + outcome.service).secs(),
            expires: expires.secs(),
            held_until: expires.min(std::mem::replace(next_use, starts)).secs(),
            lingers: is_unusual && rules.linger > 0.0,
            input_tokens: record.input_tokens,
            cached_tokens: outcome.reuse.cached,
            overflowed: outcome.overflowed,
            strayed: outcome.strayed,
        };
        (served, record)
    })
}

/// Why nothing is stored, or why some copies last far longer than the rest.
fn storage(config: &Config, any_is_reusable: bool) -> String {
    let rules = &config.loads[0].rules;
    match rules.idle_cap.get() {
        _ if !any_is_reusable => format!(
            "Nothing is stored for reuse, because requests share fewer than {}.",
            count(rules.min_tokens.into(), "token")
        ),
        Some(cap) if rules.linger > 0.0 && rules.idle.get().is_some() => format!(
            "The provider promises no exact lifetime, so {} of copies linger, for up to {}.",
            Unit::Share.format(rules.linger).replace(".0%", "%"),
            Unit::Duration.format(cap.secs())
        ),
        _ => String::new(),
    }
}

fn key_name(key: &Key) -> String {
    match key {
        Key::None => "no key".into(),
        Key::Unique(_) => String::new(),
        key => key.to_string(),
    }
}

fn prompt_name(record: &Record, index: usize, config: &Config) -> String {
    let workload = &config.loads[record.workload as usize].workload;
    let prompt = (workload.prefixes > 1).then(|| format!("prompt {}", record.variant + 1));
    let key = match record.key {
        Key::None if prompt.is_some() => None,
        Key::Unique(_) => Some(format!("key {}", index + 1)),
        key => Some(key_name(&key)),
    };
    let parts = [(config.loads.len() > 1).then(|| workload.name.clone()), prompt, key];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// One item for each value of `rank`, in that order.
fn distinct<T, R: Ord>(items: impl Iterator<Item = T>, rank: impl Fn(&T) -> R) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_by_key(&rank);
    items.dedup_by_key(|item| rank(item));
    items
}
