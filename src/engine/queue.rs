//! A machine's slots: first come, first served.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::units::Time;

/// When each slot that has been used is next free, counting the requests that wait for it.
#[derive(Debug, Clone, Default)]
pub(super) struct Queue(BinaryHeap<Reverse<Time>>);

impl Queue {
    /// How long a request that arrives `now` waits for one of `slots`.
    #[inline]
    pub(super) fn wait(&self, now: Time, slots: u32) -> Time {
        match self.0.peek() {
            Some(&Reverse(free)) if self.0.len() >= slots as usize => free.max(now) - now,
            _ => Time::ZERO,
        }
    }

    /// Takes a slot from `start`, which is after the wait, until `end`.
    #[inline]
    pub(super) fn occupy(&mut self, start: Time, end: Time) {
        if let Some(mut first_free) = self.0.peek_mut().filter(|free| free.0 <= start) {
            first_free.0 = end;
            return;
        }
        self.0.push(Reverse(end));
    }
}
