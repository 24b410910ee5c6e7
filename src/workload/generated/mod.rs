//! Generated conversations, and the prompts of their turns.
//!
//! A prompt is: the shared prefix (cut in two by any volatile text), the tenant's text, a fan-out's
//! document, and the conversation's own text.

mod resumed;

use rand_distr::{Distribution, Zipf};
use rustc_hash::FxHashMap;

use super::arrivals::Arrivals;
use super::{Boundary, Request, Segment};
use crate::scenario::{Breakpoint, Changes, Config, Load};
use crate::units::{Draw, Limit, Seed, Time};

/// The serial number of the first conversation before time zero.
const FIRST_OF_HISTORY: u64 = 1 << 48;

/// Where a conversation, or one branch of a fan-out, has got to.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Conversation {
    pub seed: Seed,
    /// Its place among its workload's conversations.
    pub serial: u64,
    pub tenant: u32,
    pub variant: u32,
    /// As in [`crate::trace::TraceRequest::key`].
    pub logged_key: u32,
    branch: u32,
    pub turn: u32,
    turns: u32,
    document_tokens: u32,
    /// Its own text in this turn's prompt.
    own_tokens: u32,
    compactions: u32,
    /// The last segment of the previous prompt, and that prompt's length.
    previous: (Seed, u32),
    /// Set for the first turn in a trial of a conversation that began before it.
    pub resumed: Option<Resumed>,
}

/// When a conversation's previous turn was sent, and when its text was last written afresh.
#[derive(Debug, Clone, Copy)]
pub(super) struct Resumed {
    pub last_used: Time,
    pub written_at: Time,
}

impl Conversation {
    /// A traced conversation, of which only the identity and the key are known.
    pub(super) fn traced(seed: Seed, serial: u32, logged_key: u32) -> Self {
        Self { seed, serial: serial.into(), logged_key, ..Self::default() }
    }

    pub(super) fn is_opening(&self) -> bool {
        self.turn == 0 && self.branch == 0
    }

    pub(super) fn branch(&self, branch: u32) -> Self {
        Self { branch, own_tokens: 0, previous: Default::default(), ..*self }
    }

    /// A name for this branch, whatever its turn.
    pub(super) fn thread(&self) -> Seed {
        self.turn_seed(u32::MAX)
    }

    fn turn_seed(&self, turn: u32) -> Seed {
        self.seed.child(u64::from(self.branch) << 32 | u64::from(turn))
    }
}

/// The latest version that has been sent of each shared text. Versions never come back, so this
/// grows with the number of prefixes and tenants, and not with time.
#[derive(Default)]
pub(super) struct SentText(FxHashMap<Seed, Seed>);

impl SentText {
    /// Notes that `version` of `text` is being sent, and says whether it was before.
    #[inline]
    fn send(&mut self, text: Seed, version: Seed) -> bool {
        self.0.get(&text) == Some(&version) || self.0.insert(text, version) == Some(version)
    }
}

/// Draws ranks in proportion to 1 / rank^skew.
struct Popularity {
    count: u32,
    zipf: Option<Zipf<f64>>,
}

impl Popularity {
    fn new(count: u32, skew: f64) -> Self {
        Self { count, zipf: Zipf::new(count.into(), skew).ok().filter(|_| skew > 0.0) }
    }

    #[inline(always)]
    fn draw(&self, seed: Seed, purpose: Draw) -> u32 {
        match &self.zipf {
            Some(zipf) => (zipf.sample(&mut seed.stream(purpose)) as u32).clamp(1, self.count) - 1,
            None => seed.pick(purpose, self.count),
        }
    }
}

pub(super) struct Generator<'a> {
    /// The starts before time zero, until they run out. They draw apart from the rest, so that the
    /// length of a history changes no later conversation.
    past_arrivals: Option<Arrivals<'a>>,
    arrivals: Arrivals<'a>,
    load: &'a Load,
    index: u32,
    context_tokens: u32,
    seed: Seed,
    prefix: Seed,
    variants: Popularity,
    tenants: Popularity,
    opened: u64,
    /// Shared text that was live at this time had been sent before the trial.
    known_since: Option<Time>,
    marks_prefix: bool,
    marks_last: bool,
    /// The end of the previous turn is within the look-back from the end of this one.
    finds_previous_turn: bool,
    pings_history: bool,
}

/// A prompt being put together.
struct Prompt<'a> {
    request: &'a mut Request,
    /// The identity of the text so far, and of its role whatever the version.
    id: Seed,
    role: Seed,
    reach: Reach,
    /// The text so far was being sent before the trial.
    is_known: bool,
}

/// Who else sends the text that is being added.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Everyone,
    Conversation,
    Nobody,
}

impl Prompt<'_> {
    /// Adds text that other requests may have sent.
    #[inline(always)]
    fn add_shared(&mut self, tokens: u32, breakpoint: bool, sent: &mut SentText) {
        if tokens == 0 {
            return;
        }
        let seen = match self.reach {
            Reach::Everyone => self.is_known || sent.send(self.role, self.id),
            Reach::Conversation => !self.request.conversation.is_opening(),
            Reach::Nobody => false,
        };
        if seen && self.request.seen_tokens == self.request.input_tokens {
            self.request.seen_tokens += tokens;
            self.request.shared_tokens += if self.reach == Reach::Everyone { tokens } else { 0 };
        }
        let last_use = self.reach == Reach::Nobody;
        self.push(Segment {
            id: self.id,
            tokens,
            grain: Segment::WHOLE,
            last_use,
            boundary: Boundary::breakpoint(breakpoint),
        });
    }

    #[inline(always)]
    fn push(&mut self, segment: Segment) {
        self.request.input_tokens += segment.tokens;
        self.request.segments.push(segment);
    }

    /// Moves on to other text, in one of its versions.
    #[inline(always)]
    fn follow_with(&mut self, text: u64, version: u64) {
        (self.role, self.id) = (self.role.child(text), self.id.child(text).child(version));
    }
}

impl<'a> Generator<'a> {
    pub(super) fn new(config: &'a Config, index: usize, trial: Seed) -> Self {
        let load = &config.loads[index];
        let workload = &load.workload;
        let seed = trial.named(&workload.name);
        let history = Time::ZERO - config.history..Time::ZERO;
        let has_past = load.has_past() && !history.is_empty();
        Self {
            past_arrivals: has_past.then(|| Arrivals::new(load, history.clone(), seed.stream(Draw::History))),
            arrivals: Arrivals::new(load, Time::ZERO..config.duration, seed.stream(Draw::Arrivals)),
            known_since: has_past.then_some(history.start),
            load,
            index: index as u32,
            context_tokens: config.context_tokens,
            seed,
            prefix: workload.prefix.as_ref().map_or(seed, |name| trial.child(0).named(name)).named("prefix"),
            variants: Popularity::new(workload.prefixes, workload.prefix_skew),
            tenants: Popularity::new(workload.tenants, workload.tenant_skew),
            opened: if has_past { FIRST_OF_HISTORY } else { 0 },
            pings_history: workload.keep_alive != Limit::None && workload.has_turns(),
            marks_prefix: load.writes_prefix(),
            finds_previous_turn: load
                .rules
                .look_back
                .get()
                .is_none_or(|&blocks| workload.blocks_per_turn <= blocks),
            marks_last: workload.breakpoints.contains(&Breakpoint::Last),
        }
    }

    /// When its next conversation starts, or [`Time::NEVER`].
    #[inline]
    pub(super) fn next_start(&mut self) -> Time {
        if let Some(past) = &mut self.past_arrivals {
            match past.next() {
                Time::NEVER => (self.past_arrivals, self.opened) = (None, 0),
                start => return start,
            }
        }
        self.arrivals.next()
    }

    #[inline]
    pub(super) fn open_conversation(&mut self, conversation: &mut Conversation) {
        let (workload, seed) = (&self.load.workload, self.seed.child(self.opened));
        let (variant, tenant) =
            (self.variants.draw(seed, Draw::Prefix), self.tenants.draw(seed, Draw::Tenant));
        let room = self.context_tokens - workload.shared_tokens();
        *conversation = Conversation {
            seed,
            tenant,
            variant,
            serial: self.opened,
            turns: workload.turns.draw_count(seed.stream(Draw::Turns)).clamp(1, crate::scenario::MAX_TURNS),
            document_tokens: workload.document_tokens.draw_count(seed.stream(Draw::Document)).min(room),
            ..Conversation::default()
        };
        self.opened += 1;
    }

    /// Fills in `request` for the turn that its conversation has got to.
    #[inline]
    pub(super) fn write_turn(&self, now: Time, sent: &mut SentText, request: &mut Request) {
        let (workload, conversation) = (&self.load.workload, &mut request.conversation);
        let seed = conversation.turn_seed(conversation.turn);
        let room = self.context_tokens - workload.shared_tokens() - conversation.document_tokens;
        // A later turn's suffix was drawn to see whether it fits.
        let own_tokens = match conversation.turn {
            0 => workload.suffix_tokens.draw_count(seed.stream(Draw::Suffix)),
            _ => conversation.own_tokens,
        };
        conversation.own_tokens = own_tokens.min(room);

        let final_turn = conversation.turn + 1 == conversation.turns;
        request.last_of_conversation =
            final_turn && workload.fan_out == 1 && workload.keep_alive == Limit::None;
        let output = workload.output_tokens.draw_count(seed.stream(Draw::Output));
        request.has_sequel = !final_turn || workload.prime;
        request.output_tokens = workload.max_tokens.get().map_or(output, |&cap| output.min(cap));
        request.prefix = self.prefix.child(conversation.variant.into());
        (request.arrival, request.workload, request.seed) = (now, self.index, seed);
        (request.input_tokens, request.seen_tokens, request.refusals, request.ping) = (0, 0, 0, false);
        (request.shared_tokens, request.previous_tokens, request.routed_by_prefix) =
            (0, conversation.previous.1, false);
        request.segments.clear();
        self.write_prompt(now, sent, request);
    }

    #[inline(always)]
    fn write_prompt(&self, now: Time, sent: &mut SentText, request: &mut Request) {
        let (workload, conversation, seed) = (&self.load.workload, request.conversation, request.seed);
        let mut prompt = Prompt {
            id: request.prefix,
            role: request.prefix,
            reach: Reach::Everyone,
            is_known: self.known_since.is_some(),
            request,
        };
        if now >= workload.rollout.or_never() {
            (prompt.id, prompt.is_known) = (prompt.id.child(0), false);
        }
        let mut prefix_tokens = workload.prefix_tokens.unwrap_or(0);
        if let Some(volatile) = workload.volatile.get() {
            prefix_tokens -= volatile.at;
            prompt.add_shared(volatile.at, self.marks_prefix && prefix_tokens == 0, sent);
            let version;
            (version, prompt.reach) = match volatile.changes {
                Changes::Request => (seed.0, Reach::Nobody),
                Changes::Conversation => (conversation.seed.0, Reach::Conversation),
                Changes::Every(period) => {
                    let version = now.0.div_euclid(period.0);
                    prompt.is_known &= self.known_since.is_some_and(|since| version * period.0 < since.0);
                    (version as u64, Reach::Everyone)
                }
            };
            prompt.follow_with(1, version);
        }
        prompt.add_shared(prefix_tokens, self.marks_prefix, sent);
        if workload.tenant_tokens > 0 {
            prompt.follow_with(u64::from(workload.tenant_tokens) << 32 | u64::from(conversation.tenant), 0);
            prompt.add_shared(workload.tenant_tokens, self.marks_prefix, sent);
        }

        let mut own_tokens = conversation.own_tokens;
        if workload.fan_out > 1 {
            prompt.follow_with(2, conversation.seed.0);
            if prompt.reach == Reach::Everyone {
                prompt.reach = Reach::Conversation;
            }
            prompt.add_shared(conversation.document_tokens, self.marks_prefix, sent);
        } else {
            own_tokens += conversation.document_tokens;
        }
        let id = prompt.id.child(conversation.turn_seed(u32::MAX - conversation.compactions).0);
        if conversation.previous.0 == id {
            prompt.request.seen_tokens = conversation.previous.1;
        }
        let last_use = prompt.reach == Reach::Nobody
            || (conversation.turn + 1 == conversation.turns && !self.pings_history);
        if own_tokens > 0 {
            prompt.push(Segment {
                id,
                tokens: own_tokens,
                grain: 1,
                last_use,
                boundary: Boundary::default(),
            });
        }
        if let Some(last) = request.segments.last_mut().filter(|_| self.marks_last) {
            last.boundary = Boundary { reads: self.finds_previous_turn || own_tokens == 0, writes: true };
        }
        request.conversation.previous = (id, request.input_tokens);
    }

    /// The think time and the state before the turn that follows an answer of `output` tokens.
    pub(super) fn next_turn(&self, request: &Request, output: u32) -> Option<(Time, Conversation)> {
        let (workload, mut next) = (&self.load.workload, request.conversation);
        (next.turn, next.resumed) = (next.turn + 1, None);
        if next.turn == next.turns {
            return None;
        }
        let seed = next.turn_seed(next.turn);
        let carried = (f64::from(output) * (1.0 - workload.reasoning_share) + 0.5) as u32;
        let suffix = workload.suffix_tokens.draw_count(seed.stream(Draw::Suffix));
        next.own_tokens = next.own_tokens.saturating_add(carried).saturating_add(suffix);
        let length = |next: &Conversation| {
            u64::from(workload.shared_tokens()) + u64::from(next.document_tokens) + u64::from(next.own_tokens)
        };
        if let Some(compact) = workload.compact.get().filter(|compact| length(&next) > compact.at.into()) {
            next.own_tokens = compact.to.saturating_add(suffix);
            (next.document_tokens, next.compactions) = (0, next.compactions + 1);
        }
        (length(&next) <= self.context_tokens.into())
            .then(|| (workload.think_time.draw_time(seed.stream(Draw::Think)), next))
    }
}
