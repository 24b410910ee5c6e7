//! Finds the groups and the periods in which hits ended differently.
//!
//! Outcomes are taken to be drawn from one distribution within a period of a group. A cut in time,
//! or a group set apart, must raise the log-likelihood by more than a penalty.

use std::ops::Range;

use super::labels::{LabelColumn, Labels, Role};
use super::row::{Outcome, Row};
use crate::units::Time;

/// Cuts are first tried at this many even shares of the requests, and as many of the misses.
const CANDIDATES: u32 = 80;
/// How often the cuts are then moved to the single request that suits them best.
const REFINEMENTS: usize = 5;
/// A group is told by at most this many labels, besides its model.
const MOST_LABELS: usize = 2;
/// Of one column, only this many of the values with the most misses can be set apart.
const MOST_APART: usize = 40;
/// One column divides a group into at most this many parts, and what is left.
const MOST_PARTS: usize = 12;

#[derive(Clone, Copy, Default)]
struct Counts([u32; Outcome::COUNT]);

impl Counts {
    fn of(rows: &[&Row]) -> Self {
        let mut counts = Self::default();
        rows.iter().for_each(|row| counts.add(row));
        counts
    }

    fn add(&mut self, row: &Row) {
        self.0[row.outcome as usize] += row.weight();
    }

    fn since(&self, earlier: &Self) -> Self {
        Self(std::array::from_fn(|outcome| self.0[outcome] - earlier.0[outcome]))
    }

    fn and(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|outcome| self.0[outcome] + other.0[outcome]))
    }

    fn all(&self) -> u32 {
        self.0.iter().sum()
    }

    fn misses(&self) -> u32 {
        self.all() - self.0[Outcome::Hit as usize]
    }

    fn cost(&self) -> f64 {
        cost(self.0.map(f64::from))
    }

    /// What one more request of each outcome would add to the cost.
    fn surprises(&self) -> [f64; Outcome::COUNT] {
        // An outcome that was never seen is not impossible.
        self.0.map(|count| ((f64::from(self.all()) + 0.5) / (f64::from(count) + 0.1)).ln())
    }
}

/// The negative log-likelihood of counts under their own shares.
pub(super) fn cost<const N: usize>(counts: [f64; N]) -> f64 {
    let spread = |count: f64| if count > 1.0 { count * count.ln() } else { 0.0 };
    spread(counts.iter().sum()) - counts.into_iter().map(spread).sum::<f64>()
}

/// Above the usual criteria, because the misses of one conversation come together.
fn penalty(rows: usize) -> f64 {
    2.5 * (rows.max(20) as f64).ln()
}

/// Requests that are alike, in order of arrival, and the periods that they fall into.
pub(super) struct Group<'a> {
    pub rows: Vec<&'a Row>,
    pub periods: Vec<Range<usize>>,
}

impl<'a> Group<'a> {
    fn new(rows: Vec<&'a Row>) -> Self {
        let mut cuts = coarse_cuts(&rows);
        refine(&rows, &mut cuts);
        // Two cuts that began on both sides of one change have now closed in on it.
        while let Some(cut) = needless_cut(&rows, &cuts) {
            cuts.remove(cut);
            refine(&rows, &mut cuts);
        }
        Self { periods: cuts.windows(2).map(|ends| ends[0]..ends[1]).collect(), rows }
    }

    fn cost(&self) -> f64 {
        let costs = self.periods.iter().map(|period| Counts::of(&self.rows[period.clone()]).cost());
        costs.sum::<f64>() + penalty(self.rows.len()) * self.periods.len() as f64
    }

    /// What its periods foretell of rows at the same times.
    fn forecast(&self) -> Forecast {
        let period = |period: &Range<usize>| {
            (self.rows[period.start].time, Counts::of(&self.rows[period.clone()]).surprises())
        };
        Forecast(self.periods.iter().map(period).collect())
    }

    /// Sets apart the values of a column that this group explains badly. Those that behave alike,
    /// such as the buckets of one application, stay together.
    fn split(&self, column: &LabelColumn) -> Option<Split> {
        let mut rows = vec![Vec::new(); column.size()];
        self.rows.iter().for_each(|row| rows[column.value(row.labels)].push(*row));
        let mut values: Vec<usize> = (0..rows.len()).filter(|value| !rows[*value].is_empty()).collect();
        if values.len() < 2 {
            return None;
        }
        let mut forecasts = vec![self.forecast()];
        let costs_here: Vec<f64> = rows.iter().map(|rows| forecasts[0].cost(rows)).collect();
        values.sort_by(|a, b| costs_here[*b].total_cmp(&costs_here[*a]));
        let mut split = Split { gain: 0.0, parts: vec![0; column.size()] };
        for (rank, value) in values.into_iter().enumerate() {
            let rows = std::mem::take(&mut rows[value]);
            let elsewhere =
                forecasts.iter().enumerate().skip(1).map(|(part, forecast)| (forecast.cost(&rows), part));
            let costs = std::iter::once((costs_here[value], 0)).chain(elsewhere);
            let (mut cost, mut part) = costs.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
            if rank < MOST_APART && forecasts.len() <= MOST_PARTS {
                let alone = Group::new(rows);
                // A log has few labels of its own, so one of them is likelier to matter than a cut.
                let discount =
                    if column.role == Role::Logged { penalty(alone.rows.len()) / 2.0 } else { 0.0 };
                let cost_alone = alone.cost() - discount;
                if cost_alone < cost {
                    (cost, part) = (cost_alone, forecasts.len());
                    forecasts.push(alone.forecast());
                }
            }
            split.gain += costs_here[value] - cost;
            split.parts[value] = part;
        }
        (forecasts.len() > 1).then_some(split)
    }

    fn divide(self, columns: &[&LabelColumn], labels_left: usize, groups: &mut Vec<Self>) {
        let tried = columns.iter().filter(|_| labels_left > 0);
        let splits = tried.filter_map(|column| Some((column, self.split(column)?)));
        // Of columns that say much the same, the first is taken: an app's name and not its keys.
        let best = splits.reduce(|best, next| if next.1.gain > 1.1 * best.1.gain { next } else { best });
        let Some((column, split)) = best else { return groups.push(self) };
        let mut parts = vec![Vec::new(); MOST_PARTS + 1];
        self.rows.into_iter().for_each(|row| parts[split.parts[column.value(row.labels)]].push(row));
        for rows in parts.into_iter().filter(|rows| !rows.is_empty()) {
            Group::new(rows).divide(columns, labels_left - 1, groups);
        }
    }
}

struct Split {
    gain: f64,
    /// For each value of the column, the part that it goes to. Part 0 is what is left.
    parts: Vec<usize>,
}

/// When each period starts, and what a request of each outcome costs in it.
struct Forecast(Vec<(Time, [f64; Outcome::COUNT])>);

impl Forecast {
    fn cost(&self, rows: &[&Row]) -> f64 {
        let mut period = 0;
        let cost = |row: &&Row| {
            while self.0.get(period + 1).is_some_and(|(start, _)| *start <= row.time) {
                period += 1;
            }
            self.0[period].1[row.outcome as usize] * f64::from(row.weight())
        };
        rows.iter().map(cost).sum()
    }
}

/// Divides one model's rows.
pub(super) fn groups<'a>(rows: &'a [Row], labels: &Labels) -> Vec<Group<'a>> {
    let divides =
        |column: &&LabelColumn| column.role != Role::Model && !column.is_successive && column.size() > 1;
    let columns: Vec<&LabelColumn> = labels.columns.iter().filter(divides).collect();
    let mut groups = Vec::new();
    if !rows.is_empty() {
        Group::new(rows.iter().collect()).divide(&columns, MOST_LABELS, &mut groups);
    }
    groups
}

/// The best cuts among the candidates, by dynamic programming. They include both ends.
fn coarse_cuts(rows: &[&Row]) -> Vec<usize> {
    let (all, penalty) = (Counts::of(rows), penalty(rows.len()));
    if all.cost() < penalty {
        return vec![0, rows.len()];
    }
    let (most_requests, most_misses) = ((all.all() / CANDIDATES).max(4), (all.misses() / CANDIDATES).max(4));
    let (mut places, mut before) = (vec![0], vec![Counts::default()]);
    let (mut so_far, mut recent) = (Counts::default(), Counts::default());
    for (index, row) in rows.iter().enumerate() {
        so_far.add(row);
        recent.add(row);
        let is_due = recent.all() >= most_requests || recent.misses() >= most_misses;
        if rows.get(index + 1).is_none_or(|next| is_due && next.time > row.time) {
            places.push(index + 1);
            before.push(so_far);
            recent = Counts::default();
        }
    }
    // For each place: the least cost of the rows before it, and where its last period starts.
    let (mut least, mut starts) = (vec![0.0], vec![0]);
    for end in 1..places.len() {
        let costs = (0..end).map(|start| (least[start] + before[end].since(&before[start]).cost(), start));
        let (cost, start) = costs.min_by(|a: &(f64, usize), b| a.0.total_cmp(&b.0)).unwrap_or_default();
        least.push(cost + penalty);
        starts.push(start);
    }
    let path = std::iter::successors(Some(places.len() - 1), |end| (*end > 0).then(|| starts[*end]));
    let mut cuts: Vec<usize> = path.map(|place| places[place]).collect();
    cuts.reverse();
    cuts
}

fn refine(rows: &[&Row], cuts: &mut [usize]) {
    for _ in 0..REFINEMENTS {
        let before = cuts.to_vec();
        for cut in 1..cuts.len() - 1 {
            cuts[cut] =
                cuts[cut - 1] + best_cut(&rows[cuts[cut - 1]..cuts[cut + 1]], cuts[cut] - cuts[cut - 1]);
        }
        if *cuts == before {
            break;
        }
    }
}

/// The cut that explains least, if that is clearly less than its penalty.
fn needless_cut(rows: &[&Row], cuts: &[usize]) -> Option<usize> {
    let periods: Vec<Counts> = cuts.windows(2).map(|ends| Counts::of(&rows[ends[0]..ends[1]])).collect();
    let gains = periods.windows(2).map(|pair| pair[0].and(&pair[1]).cost() - pair[0].cost() - pair[1].cost());
    let (cut, gain) = (1..).zip(gains).min_by(|a, b| a.1.total_cmp(&b.1))?;
    (gain < 0.75 * penalty(rows.len())).then_some(cut)
}

/// Where the two distributions that `cut` divides these rows into most likely meet.
fn best_cut(rows: &[&Row], cut: usize) -> usize {
    let (left, right) = (Counts::of(&rows[..cut]).surprises(), Counts::of(&rows[cut..]).surprises());
    let (mut best, mut most, mut gain) = (cut, f64::NEG_INFINITY, 0.0);
    for (index, pair) in rows.windows(2).enumerate() {
        let outcome = pair[0].outcome as usize;
        gain += (right[outcome] - left[outcome]) * f64::from(pair[0].weight());
        if gain > most && pair[1].time > pair[0].time {
            (best, most) = (index + 1, gain);
        }
    }
    best
}
