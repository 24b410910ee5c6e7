//! What a cache holds of one segment, and why the rest of it is missing.

use smallvec::SmallVec;

use crate::result::Causes;
use crate::units::Time;
use crate::workload::Segment;

/// One segment on one machine, under one key.
#[derive(Debug, Clone, Default)]
pub(super) struct Entry {
    pub name: u64,
    pub machine: u32,
    /// Its length when last used.
    pub tokens: u32,
    /// The leading tokens that were not evicted before it expired.
    kept: u32,
    /// The leading tokens whose prefill is over.
    ready: u32,
    /// When more of them will be, and how many.
    pending: SmallVec<[(Time, u32); 1]>,
    pub expires: Time,
    /// When the breakpoint at its end expires. Longer prompts renew its text, but not that breakpoint.
    pub mark_expires: Time,
    pub written_at: Time,
    pub extended: bool,
}

/// How many of a segment's leading tokens are readable, escaped eviction, and were ever here.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub ready: u32,
    kept: u32,
    written: u32,
    has_expired: bool,
    /// A request wrote a breakpoint at its end, which is still there.
    pub is_marked: bool,
}

#[derive(Clone, Copy)]
enum Miss {
    NotReady,
    Expired,
    Evicted,
    Elsewhere,
}

/// Whether and why a prompt's match has stopped.
#[derive(Default)]
pub(super) struct Stop {
    cause: Option<Miss>,
    /// Some text is gone, and not merely late, so all that follows it is written afresh.
    pub is_lost: bool,
}

impl Entry {
    #[inline]
    pub(super) fn inspect(&mut self, segment: &Segment, now: Time) -> Held {
        let (kept, written) =
            (self.whole_grains(segment).min(segment.tokens), self.tokens.min(segment.tokens));
        if now >= self.expires {
            return Held { ready: 0, kept, written, has_expired: true, is_marked: false };
        }
        if !self.pending.is_empty() {
            let done = self.pending.iter().filter(|(at, _)| *at <= now).map(|&(_, tokens)| tokens);
            self.ready = done.fold(self.ready, u32::max);
            self.pending.retain(|(at, _)| *at > now);
        }
        Held {
            ready: self.ready.min(kept),
            kept,
            written,
            has_expired: false,
            is_marked: now < self.mark_expires,
        }
    }

    /// How many of a segment's leading tokens are here, or are being written.
    #[inline]
    pub(super) fn holds(&self, segment: &Segment, now: Time) -> u32 {
        if now < self.expires { self.whole_grains(segment).min(segment.tokens) } else { 0 }
    }

    /// The entry of text that has yet to be written.
    pub(super) fn new(name: u64, machine: u32) -> Self {
        Self { name, machine, ..Self::default() }
    }

    #[inline]
    fn whole_grains(&self, segment: &Segment) -> u32 {
        if self.kept == self.tokens { self.kept } else { self.kept - self.kept % segment.grain }
    }

    #[inline]
    pub(super) fn rewrite(&mut self, segment: &Segment, intact: bool, now: Time, ready_at: Time) {
        if !intact {
            (self.ready, self.written_at, self.mark_expires) = (0, now, now);
            self.pending.clear();
        } else if self.kept < self.tokens {
            self.ready = self.ready.min(self.whole_grains(segment));
        }
        // An earlier write of as much is not postponed.
        let covered = |&(at, tokens): &(Time, u32)| at <= ready_at && tokens >= segment.tokens;
        if self.ready < segment.tokens && !self.pending.iter().any(covered) {
            self.pending.push((ready_at, segment.tokens));
        }
        self.tokens = segment.tokens;
        self.kept = segment.tokens;
    }

    /// Its deepest `tokens` are evicted, which is only the cause of a miss if it had not expired.
    pub(super) fn lose(&mut self, tokens: u32, now: Time) {
        if now < self.expires {
            self.kept -= tokens;
            if self.kept == 0 {
                self.expires = now;
            }
        }
    }
}

impl Held {
    pub(super) const NOTHING: Self =
        Self { ready: 0, kept: 0, written: 0, has_expired: false, is_marked: false };

    /// The same, where other customers keep the first `tokens` warm.
    #[inline]
    pub(super) fn with_warm(self, tokens: u32) -> Self {
        let [ready, kept, written] = [self.ready, self.kept, self.written].map(|own| own.max(tokens));
        Self { ready, kept, written, is_marked: true, ..self }
    }

    #[inline]
    pub(super) fn is_alive(self) -> bool {
        self.kept > 0 && !self.has_expired
    }
}

impl Stop {
    #[inline]
    pub(super) fn has_come(&self) -> bool {
        self.cause.is_some()
    }

    /// Gives a cause to each unmatched token of a segment, of which an earlier request sent `seen`.
    /// `counts` says whether any cache would have stored and counted those.
    #[inline(never)]
    pub(super) fn blame(
        &mut self,
        held: Held,
        tokens: u32,
        seen: u32,
        counts: bool,
        causes: &mut Causes<u32>,
    ) {
        let Held { ready, kept, written, has_expired, .. } = held;
        let unreadable = if has_expired { Miss::Expired } else { Miss::NotReady };
        // Tokens that are here but lie behind a miss share that miss's cause.
        if let Some(cause) = self.cause {
            *cause.of(causes) += ready;
        }
        *unreadable.of(causes) += kept - ready;
        causes.evicted += written - kept;
        *(if counts { &mut causes.elsewhere } else { &mut causes.unaligned }) += seen.saturating_sub(written);
        causes.new += tokens - seen.max(written);
        let gone = if written > kept { Miss::Evicted } else { Miss::Elsewhere };
        self.cause.get_or_insert(if kept > ready { unreadable } else { gone });
        self.is_lost |= !held.is_alive() || kept < tokens;
    }
}

impl Miss {
    fn of(self, causes: &mut Causes<u32>) -> &mut u32 {
        match self {
            Self::NotReady => &mut causes.not_ready,
            Self::Expired => &mut causes.expired,
            Self::Evicted => &mut causes.evicted,
            Self::Elsewhere => &mut causes.elsewhere,
        }
    }
}
