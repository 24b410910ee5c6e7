//! One tier of every machine's cache, in order of use.
//!
//! Most of what a cache holds is never sent again. Such tokens matter only for the space that they
//! take, so they are kept as a count of *ballast* between the entries that can still be hit. That
//! evicts the same entries at the same moments, in memory that follows live state.

const NONE: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, Default)]
struct Link {
    older: u32,
    newer: u32,
    /// Zero while the entry is not in this tier.
    tokens: u32,
    /// The ballast between this entry and the next older one.
    ballast: u64,
}

#[derive(Debug, Clone, Copy)]
struct List {
    oldest: u32,
    newest: u32,
    /// The ballast that is newer than every entry.
    ballast: u64,
    tokens: u64,
}

/// Tokens that were pushed out: the deepest of an entry's, or ballast.
pub(super) enum Evicted {
    Entry(u32, u32),
    Ballast(u64),
}

pub(super) struct Tier {
    capacity: u64,
    lists: Vec<List>,
    links: Vec<Link>,
}

impl Tier {
    pub(super) fn new(capacity: u64, machines: usize) -> Self {
        let empty = List { oldest: NONE, newest: NONE, ballast: 0, tokens: 0 };
        Self { capacity, lists: vec![empty; machines], links: Vec::new() }
    }

    /// Makes room for one more entry number.
    pub(super) fn grow(&mut self) {
        self.links.push(Link::default());
    }

    #[inline]
    pub(super) fn tokens(&self, entry: u32) -> u32 {
        self.links[entry as usize].tokens
    }

    /// Adds an entry that is not in this tier, as the most recently used.
    #[inline]
    pub(super) fn push(&mut self, machine: u32, entry: u32, tokens: u32) {
        let list = &mut self.lists[machine as usize];
        self.links[entry as usize] = Link { older: list.newest, newer: NONE, tokens, ballast: list.ballast };
        match self.links.get_mut(list.newest as usize) {
            Some(previous) => previous.newer = entry,
            None => list.oldest = entry,
        }
        (list.newest, list.ballast, list.tokens) = (entry, 0, list.tokens + u64::from(tokens));
    }

    /// Makes an entry the most recently used, with this many tokens, whether or not it was in this tier.
    #[inline(always)]
    pub(super) fn touch(&mut self, machine: u32, entry: u32, tokens: u32) {
        let list = &mut self.lists[machine as usize];
        if list.newest != entry {
            self.remove(machine, entry);
            return self.push(machine, entry, tokens);
        }
        let link = &mut self.links[entry as usize];
        list.tokens = list.tokens - u64::from(link.tokens) + u64::from(tokens);
        (link.tokens, link.ballast) = (tokens, link.ballast + std::mem::take(&mut list.ballast));
    }

    #[inline]
    pub(super) fn push_ballast(&mut self, machine: u32, tokens: u64) {
        let list = &mut self.lists[machine as usize];
        (list.ballast, list.tokens) = (list.ballast + tokens, list.tokens + tokens);
    }

    /// Takes an entry out, if it is in, and returns its tokens.
    #[inline]
    pub(super) fn remove(&mut self, machine: u32, entry: u32) -> u32 {
        let tokens = self.tokens(entry);
        if tokens > 0 {
            self.lists[machine as usize].tokens -= u64::from(tokens);
            self.unlink(machine, entry);
        }
        tokens
    }

    /// Leaves an entry's tokens where they are, as ballast.
    pub(super) fn abandon(&mut self, machine: u32, entry: u32) {
        let link = &mut self.links[entry as usize];
        if link.tokens > 0 {
            link.ballast += u64::from(link.tokens);
            self.unlink(machine, entry);
        }
    }

    #[inline]
    fn unlink(&mut self, machine: u32, entry: u32) {
        let Link { older, newer, ballast, .. } = std::mem::take(&mut self.links[entry as usize]);
        let list = &mut self.lists[machine as usize];
        match self.links.get_mut(older as usize) {
            Some(link) => link.newer = newer,
            None => list.oldest = newer,
        }
        match self.links.get_mut(newer as usize) {
            Some(link) => (link.older, link.ballast) = (older, link.ballast + ballast),
            None => (list.newest, list.ballast) = (older, list.ballast + ballast),
        }
    }

    #[inline]
    pub(super) fn is_over(&self, machine: u32) -> bool {
        self.lists[machine as usize].tokens > self.capacity
    }

    /// Pushes out the least recently used tokens, if the machine is over its capacity.
    #[inline]
    pub(super) fn evict(&mut self, machine: u32) -> Option<Evicted> {
        let list = &mut self.lists[machine as usize];
        let excess = list.tokens.checked_sub(self.capacity).filter(|&excess| excess > 0)?;
        let oldest = list.oldest;
        let ballast = self.links.get_mut(oldest as usize).map_or(&mut list.ballast, |link| &mut link.ballast);
        if *ballast > 0 {
            let tokens = excess.min(*ballast);
            *ballast -= tokens;
            list.tokens -= tokens;
            return Some(Evicted::Ballast(tokens));
        }
        let link = &mut self.links[oldest as usize];
        if excess >= link.tokens.into() {
            return Some(Evicted::Entry(oldest, self.remove(machine, oldest)));
        }
        link.tokens -= excess as u32;
        list.tokens -= excess;
        Some(Evicted::Entry(oldest, excess as u32))
    }
}
