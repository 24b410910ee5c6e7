//! Logs of invented traffic with a planted fault, and what that fault cost.
//!
//! The cache here is a few lines of its own, so that the diagnosis is not tested against the engine.

use std::collections::{HashMap, VecDeque};
use std::fmt::Write;
use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// 5 October 2026, 00:00 UTC.
pub(super) const START_S: f64 = 1_791_158_400.0;
pub(super) const HOUR_S: f64 = 3600.0;
const LIFETIME_S: f64 = 1800.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fault {
    None,
    /// The prompt changes at this token.
    PrefixChanged(u32),
    HistoryNotReused,
    WritesNotRead,
    /// Entries last five minutes and not thirty.
    Expired,
    /// Each request goes to one of so many caches.
    Scattered(usize),
    /// All requests share one key, and those past its fifteenth in a minute miss.
    HotKey,
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy)]
pub(super) struct Model {
    name: &'static str,
    input: f64,
    cached: f64,
    /// Absent where writes are free.
    written: Option<f64>,
    step: u32,
}

pub(super) const GPT: Model = Model { name: "gpt-5.2", input: 1.75, cached: 0.175, written: None, step: 128 };
pub(super) const CLAUDE: Model =
    Model { name: "claude-sonnet-4-5", input: 3.0, cached: 0.3, written: Some(3.75), step: 1 };

#[derive(Debug, Clone)]
pub(super) struct App {
    pub name: &'static str,
    pub model: Model,
    pub prefix: u32,
    pub turns: Range<u32>,
    pub rpm: f64,
    /// The longest message that a turn adds.
    pub message_tokens: u32,
    /// The share of turns that follow a pause of 6 to 14 minutes.
    pub pauses: f64,
    /// The share of requests that miss by chance.
    pub misses: f64,
}

#[derive(Debug, Clone)]
pub(super) struct Traffic {
    pub seed: u64,
    pub hours: f64,
    /// The first has the fault.
    pub apps: Vec<App>,
    pub fault: Fault,
    /// In seconds since the start.
    pub during: Range<f64>,
    pub logs_sessions: bool,
}

struct Call {
    time: f64,
    app: usize,
    session: usize,
    input: u32,
    /// The time and the length of the turn before.
    before: Option<(f64, u32)>,
}

impl Traffic {
    fn calls(&self, random: &mut Xoshiro256PlusPlus) -> Vec<Call> {
        let (mut calls, end) = (Vec::new(), self.hours * HOUR_S);
        for (app, spec) in self.apps.iter().enumerate() {
            let mean_turns = f64::from(spec.turns.start + spec.turns.end - 1) / 2.0;
            let mut start = 0.0;
            while start < end {
                let busyness = 1.0 + 0.3 * (start / HOUR_S).sin();
                start -= (1.0 - random.random::<f64>()).ln() * 60.0 * mean_turns / spec.rpm / busyness;
                let (session, mut time, mut input, mut before) = (calls.len(), start, spec.prefix, None);
                for _ in 0..random.random_range(spec.turns.clone()) {
                    input += random.random_range(spec.message_tokens / 8..spec.message_tokens);
                    calls.push(Call { time, app, session, input, before });
                    before = Some((time, input));
                    let pauses = random.random_bool(spec.pauses);
                    time += random.random_range(if pauses { 360.0..840.0 } else { 4.0..50.0 });
                }
            }
        }
        calls.retain(|call| call.time < end);
        calls.sort_by(|a, b| a.time.total_cmp(&b.time));
        calls
    }

    /// The log as CSV, and how much more it cost than it would have without the fault.
    pub(super) fn log(&self) -> (String, f64) {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let mut text = "timestamp,model,app,session_id,prompt_cache_key,input_tokens,cached_tokens,cache_write_tokens,output_tokens\n".to_owned();
        let mut replicas: HashMap<usize, Vec<u32>> = HashMap::new();
        let mut last_minute = VecDeque::new();
        let mut extra_usd = 0.0;
        for Call { time, app, session, input, before } in self.calls(&mut random) {
            let App { name, model, prefix, misses, .. } = self.apps[app];
            let within =
                |lifetime| before.filter(|(at, _)| time - at < lifetime).map_or(prefix, |(_, length)| length);
            let fault = if app == 0 && self.during.contains(&time) { self.fault } else { Fault::None };
            let healthy = if random.random_bool(misses) { 0 } else { within(LIFETIME_S) };
            let most = match fault {
                Fault::None => input,
                Fault::PrefixChanged(token) => token,
                Fault::HistoryNotReused => prefix,
                Fault::WritesNotRead => 0,
                Fault::Expired => within(300.0),
                Fault::Scattered(count) => {
                    let held = replicas.entry(session).or_insert_with(|| vec![prefix; count]);
                    std::mem::replace(&mut held[random.random_range(0..count)], input)
                }
                Fault::HotKey => {
                    last_minute.retain(|earlier| time - earlier < 60.0);
                    let has_room = last_minute.len() < 15;
                    last_minute.extend(has_room.then_some(time));
                    if has_room { input } else { 0 }
                }
            };
            let [healthy, cached] = [healthy, healthy.min(most)]
                .map(|tokens| if tokens < 1024 { 0 } else { tokens / model.step * model.step });
            extra_usd +=
                f64::from(healthy - cached) * (model.written.unwrap_or(model.input) - model.cached) / 1e6;
            let written = if model.written.is_some() { input - cached } else { 0 };
            let key = match fault {
                _ if model.written.is_some() => String::new(),
                Fault::HotKey => format!("secret-{name}"),
                _ => format!("secret-{name}-{}", session % 8),
            };
            let session = if self.logs_sessions { format!("s{session}") } else { String::new() };
            let (time, model) = (START_S + time, model.name);
            writeln!(text, "{time:.3},{model},{name},{session},{key},{input},{cached},{written},200")
                .unwrap();
        }
        (text, extra_usd)
    }
}
