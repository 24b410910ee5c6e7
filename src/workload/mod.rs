//! Traffic: the requests of a trial in order of arrival, generated or traced.
//!
//! Events at the same instant keep a fixed order: follow-ups (next turns, retries, pings) as they
//! were scheduled, then new arrivals by workload.

mod arrivals;
mod generated;
mod keep_alive;
mod key;
mod past;
mod request;
mod traced;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub use key::Key;
pub(crate) use key::Keys;
pub(crate) use past::{Inherited, Past};
pub use request::Request;
pub(crate) use request::{Boundary, Segment};

use self::generated::{Conversation, Generator, SentText};
use self::keep_alive::Pinger;
use self::traced::Player;
use crate::scenario::Config;
use crate::units::{Seed, Time};

enum Source<'a> {
    Generated(Box<Generator<'a>>),
    Traced(Player<'a>),
}

enum FollowUp {
    /// With when its user began to wait for it: earlier than it is sent, if it waited for a priming request.
    Turn(u32, Conversation, Time),
    Retry(Box<Request>),
    Ping(Seed),
}

/// Follow-ups by time, then in the order that they were scheduled.
#[derive(Default)]
struct Agenda {
    due: BinaryHeap<Reverse<(Time, u64)>>,
    waiting: Vec<Option<FollowUp>>,
    free: Vec<usize>,
    scheduled: u64,
}

impl Agenda {
    /// The low bits of a ticket are its place in `waiting`; the high bits count, and may wrap.
    const PLACE_BITS: u32 = 30;

    fn schedule(&mut self, at: Time, follow_up: FollowUp) {
        let place = self.free.pop().unwrap_or_else(|| {
            self.waiting.push(None);
            self.waiting.len() - 1
        });
        self.waiting[place] = Some(follow_up);
        self.scheduled += 1;
        self.due.push(Reverse((at, self.scheduled << Self::PLACE_BITS | place as u64)));
    }

    #[inline]
    fn take_due(&mut self, by: Time) -> Option<(Time, FollowUp)> {
        let &Reverse((at, ticket)) = self.due.peek().filter(|Reverse((at, _))| *at <= by)?;
        let place = (ticket % (1 << Self::PLACE_BITS)) as usize;
        self.due.pop();
        self.free.push(place);
        Some((at, self.waiting[place].take()?))
    }
}

/// All the clients of one trial.
pub(crate) struct Traffic<'a> {
    config: &'a Config,
    sources: Vec<Source<'a>>,
    /// When each source next starts something.
    upcoming: Vec<Time>,
    agenda: Agenda,
    keys: Keys<'a>,
    sent: SentText,
    pinger: Pinger,
}

impl<'a> Traffic<'a> {
    pub(crate) fn new(config: &'a Config, trial: Seed) -> Self {
        let source = |(index, load): (usize, &'a crate::scenario::Load)| match &load.trace {
            Some(trace) => Source::Traced(Player::new(config, index, trace, trial)),
            None => Source::Generated(Box::new(Generator::new(config, index, trial))),
        };
        let mut sources: Vec<_> = config.loads.iter().enumerate().map(source).collect();
        let mut agenda = Agenda::default();
        for (index, source) in (0..).zip(&mut sources) {
            let Source::Generated(generator) = source else { continue };
            for (at, conversation) in
                generator.resume(config).into_iter().filter(|(at, _)| *at < config.duration)
            {
                agenda.schedule(at, FollowUp::Turn(index, conversation, at));
            }
        }
        let upcoming = sources.iter_mut().map(Source::advance).collect();
        Self {
            config,
            sources,
            upcoming,
            agenda,
            keys: Keys::new(config),
            sent: SentText::default(),
            pinger: Pinger::default(),
        }
    }

    /// Writes the next attempt into `request` and returns its time; `None` when the trial is over.
    #[inline]
    pub(crate) fn next(&mut self, request: &mut Request) -> Option<Time> {
        loop {
            let (index, &start) = self.upcoming.iter().enumerate().min_by_key(|&(_, start)| start)?;
            let start = if start < self.config.duration { start } else { Time(i64::MAX) };
            let now = match self.agenda.take_due(start) {
                Some((now, FollowUp::Retry(retry))) => {
                    *request = *retry;
                    return Some(now);
                }
                Some((now, FollowUp::Ping(target))) => {
                    let (send, again) = self.pinger.wake(target, now, request);
                    again.into_iter().for_each(|at| self.schedule(at, FollowUp::Ping(target)));
                    if send {
                        return Some(now);
                    }
                    continue;
                }
                Some((now, FollowUp::Turn(index, conversation, wanted))) => {
                    let Source::Generated(generator) = &self.sources[index as usize] else { continue };
                    request.conversation = conversation;
                    generator.write_turn(now, &mut self.sent, request);
                    request.arrival = wanted;
                    now
                }
                None if start >= self.config.duration => return None,
                None => {
                    self.start(index, start, request);
                    start
                }
            };
            self.keys.assign(request);
            if let Some(&keep_alive) = self.config.loads[request.workload as usize].workload.keep_alive.get()
                && let Some(target) = self.pinger.note(request, keep_alive)
            {
                self.schedule(now + keep_alive.every, FollowUp::Ping(target));
            }
            return Some(now);
        }
    }

    #[inline]
    fn start(&mut self, index: usize, now: Time, request: &mut Request) {
        match &mut self.sources[index] {
            Source::Traced(player) => player.write(request),
            Source::Generated(generator) => {
                generator.open_conversation(&mut request.conversation);
                generator.write_turn(now, &mut self.sent, request);
            }
        }
        self.upcoming[index] = self.sources[index].advance();
        let workload = &self.config.loads[index].workload;
        if workload.fan_out > 1 && !workload.prime {
            self.fan_out(now, request);
        }
    }

    /// The client has its answer of `output` tokens, or has given up.
    #[inline]
    pub(crate) fn finished(&mut self, request: &Request, output: u32, at: Time) {
        if !request.has_sequel {
            return;
        }
        let Source::Generated(generator) = &self.sources[request.workload as usize] else { return };
        let next = generator.next_turn(request, output);
        if self.config.loads[request.workload as usize].workload.prime && request.conversation.is_opening() {
            self.fan_out(at, request);
        }
        if let Some((think_time, conversation)) = next {
            self.schedule(at + think_time, FollowUp::Turn(request.workload, conversation, at + think_time));
        }
    }

    /// Tries a refused request again. Unlike other follow-ups, it may come after the trial's end.
    pub(crate) fn retry(&mut self, request: &Request, at: Time) {
        let retry = Request { refusals: request.refusals + 1, ..request.clone() };
        self.agenda.schedule(at, FollowUp::Retry(Box::new(retry)));
    }

    fn fan_out(&mut self, at: Time, first: &Request) {
        for branch in 1..self.config.loads[first.workload as usize].workload.fan_out {
            self.schedule(
                at,
                FollowUp::Turn(first.workload, first.conversation.branch(branch), first.arrival),
            );
        }
    }

    fn schedule(&mut self, at: Time, follow_up: FollowUp) {
        if at < self.config.duration {
            self.agenda.schedule(at, follow_up);
        }
    }
}

impl Source<'_> {
    /// Moves on to the next start, and returns its time.
    #[inline]
    fn advance(&mut self) -> Time {
        match self {
            Self::Generated(generator) => generator.next_start(),
            Self::Traced(player) => player.next_arrival(),
        }
    }
}
