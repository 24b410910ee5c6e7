//! A machine's slots: first come, first served.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::units::Time;

#[derive(Debug, Clone)]
pub(super) struct Queue {
    /// When a request that joined now could start; in the past if a slot is free.
    opens: Time,
    /// When each other slot that has been used is next free, counting the requests that wait for it.
    others: BinaryHeap<Reverse<Time>>,
}

impl Default for Queue {
    fn default() -> Self {
        Self { opens: Time::ALWAYS, others: BinaryHeap::new() }
    }
}

impl Queue {
    /// How long a request that arrives `now` waits for a slot.
    #[inline]
    pub(super) fn wait(&self, now: Time) -> Time {
        self.opens.max(now) - now
    }

    /// Takes the first free of `slots` from `start`, which is after the wait, until `end`.
    #[inline]
    pub(super) fn occupy(&mut self, start: Time, end: Time, slots: u32) {
        let has_unused = self.others.len() + 1 < slots as usize;
        let next_free = self.others.peek().map_or(Time::NEVER, |next| next.0);
        if has_unused && next_free > start {
            self.others.push(Reverse(end));
        } else if (has_unused || next_free < end)
            && let Some(mut next) = self.others.peek_mut()
        {
            (self.opens, next.0) = (next_free, end);
        } else {
            self.opens = end;
        }
    }
}
