//! A logged request beside what it could have reused, and sums over such requests.

use crate::units::Time;

/// One request that has a cached count.
#[derive(Debug, Clone, Copy)]
pub(super) struct Row {
    /// On the log's own clock.
    pub time: Time,
    pub calls: u32,
    pub input: u32,
    pub cached: u32,
    /// What it would have read from a cache that kept everything.
    pub reusable: u32,
    /// Tokens that it paid to write although nothing was going to read them.
    pub unread: u32,
    pub usd: f32,
    pub usd_no_cache: f32,
    /// What it cost above its best reuse.
    pub extra_usd: f32,
    /// Since the text that it repeats was last sent. NaN where that is not known.
    pub pause_s: f32,
    /// Its set of labels, and that of the turn before.
    pub labels: u32,
    pub labels_before: u32,
    pub key: u32,
    /// Requests under its key in the last 60 s, itself included.
    pub key_rpm: u16,
    /// How many turns came before it.
    pub turn: u16,
    pub basis: Basis,
    pub outcome: Outcome,
    /// Its key had already reached the overflow rate.
    pub is_hot: bool,
    pub has_new_key: bool,
    pub follows_a_miss: bool,
    /// A later hit ended at the turn before this one, so this one went to another cache.
    pub is_known_move: bool,
    /// It paid a premium for cache writes.
    pub pays_for_writes: bool,
}

/// How the tokens that a request could have reused are known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Basis {
    /// It repeats the turn before.
    FollowUp,
    /// It opens with a prefix that others found cached.
    Opening,
    /// The log does not link its turns, so it is compared with the hits of similar requests.
    Similar,
    /// It is a row of a usage export, compared with the export's better rows.
    Summed,
}

/// Where a request's hit ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// As far as it could.
    Hit,
    Nothing,
    InsidePrefix,
    /// At the shared prefix, or where the turn before stopped.
    AtPrefix,
    AtEarlierTurn,
    Elsewhere,
    /// It read what it could, and wrote much that was never read.
    Unread,
}

impl Outcome {
    pub(super) const COUNT: usize = 7;
}

impl Row {
    pub(super) fn is_miss(&self) -> bool {
        self.outcome != Outcome::Hit
    }

    /// A request with nothing to reuse says nothing about the cache.
    pub(super) fn is_evidence(&self) -> bool {
        self.reusable > 0 || self.is_miss()
    }

    /// How many requests it counts as when changes are tested. Calls that are summed in one row
    /// are far from independent, so a row counts as ten at most.
    pub(super) fn weight(&self) -> u32 {
        if self.is_evidence() { (self.calls / 10).clamp(1, 10) } else { 0 }
    }
}

/// Sums over some rows.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sums {
    /// The rows that are evidence, and those of them that missed.
    pub count: u64,
    pub misses: u64,
    pub input: u64,
    pub cached: u64,
    pub reusable: u64,
    pub unread: u64,
    pub usd: f64,
    pub usd_no_cache: f64,
    pub extra_usd: f64,
}

impl Sums {
    pub(super) fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut sums = Self::default();
        rows.into_iter().for_each(|row| sums.add(row));
        sums
    }

    pub(super) fn of_those(rows: &[&Row], keep: impl Fn(&Row) -> bool) -> Self {
        Self::of(rows.iter().copied().filter(|row| keep(row)))
    }

    pub(super) fn add(&mut self, row: &Row) {
        self.count += u64::from(row.is_evidence());
        self.misses += u64::from(row.is_miss());
        self.input += u64::from(row.input);
        self.cached += u64::from(row.cached);
        self.reusable += u64::from(row.reusable);
        self.unread += u64::from(row.unread);
        self.usd += f64::from(row.usd);
        self.usd_no_cache += f64::from(row.usd_no_cache);
        self.extra_usd += f64::from(row.extra_usd);
    }

    pub(super) fn miss_rate(&self) -> f64 {
        share(self.misses, self.count)
    }

    pub(super) fn hit_ratio(&self) -> f64 {
        share(self.cached, self.input)
    }

    pub(super) fn best_hit_ratio(&self) -> f64 {
        share(self.reusable, self.input)
    }

    /// Of the tokens that could be lost or written in vain, the share that was.
    fn lost_share(&self) -> f64 {
        share(self.reusable - self.cached + self.unread, self.reusable + self.unread)
    }

    /// What these rows cost above losing the same share of their tokens as the `usual` ones.
    pub(super) fn extra_usd_over(&self, usual: &Self) -> f64 {
        let (lost, usually_lost) = (self.lost_share(), usual.lost_share());
        if lost > usually_lost { self.extra_usd * (1.0 - usually_lost / lost) } else { 0.0 }
    }
}

/// Zero where the whole is.
pub(super) fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// The value that a share of the others lie below. Zero if there are none.
pub(super) fn quantile(values: &mut [u32], share: f64) -> u32 {
    match values.len() {
        0 => 0,
        count => *values.select_nth_unstable(((count as f64 * share) as usize).min(count - 1)).1,
    }
}
