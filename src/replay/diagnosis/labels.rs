//! What requests can be grouped by, and how a group is named.

use rustc_hash::{FxHashMap, FxHashSet};

use super::row::{Row, Sums, share};
use crate::logs::{GroupColumn, ModelLog, Request};
use crate::replay::result::UNNAMED_MODEL;
use crate::units::format::{distinct, list};

/// A column with more values than this does not tell applications apart.
const MOST_VALUES: usize = 64;
/// More values than this are counted and not named.
const MOST_NAMES: usize = 4;
/// A column is tested for versions on about this many requests.
const SAMPLE: usize = 20_000;
/// Values replace one another if they alternate this many times less than they would by chance.
const SELDOM: f64 = 20.0;
/// Columns with these words in their name are versions, even where two of them run side by side.
const VERSION_WORDS: [&str; 5] = ["release", "version", "build", "commit", "revision"];

/// Columns with these words in their name say whose a request is.
const OWNER_WORDS: [&str; 7] = ["app", "team", "project", "service", "alias", "tenant", "tag"];

/// Every distinct set of labels in a log.
pub(super) struct Labels {
    pub columns: Vec<LabelColumn>,
    /// How many requests have each set.
    requests: Vec<u64>,
}

pub(super) struct LabelColumn {
    pub name: String,
    pub role: Role,
    /// Its values replace one another over time, so a split by it would hide the change.
    pub is_successive: bool,
    /// Its values are numbers that stand for private ones.
    is_numbered: bool,
    values: Vec<String>,
    /// For each set of labels, its value, counted from 1; 0 for none.
    by_set: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Model,
    /// An app, a team, a tag or another of the log's own labels.
    Logged,
    /// A key, a prefix or a retention policy.
    Caching,
}

/// For each of one model's requests.
pub(super) struct ModelLabels {
    /// Its set of labels.
    pub sets: Vec<u32>,
    /// Its application: the requests that can be expected to share prompts.
    pub apps: Vec<u32>,
}

impl LabelColumn {
    fn new(name: &str, role: Role, values: Vec<String>) -> Self {
        Self {
            name: name.to_owned(),
            role,
            is_successive: false,
            is_numbered: false,
            values,
            by_set: Vec::new(),
        }
    }

    /// Counted from 1; 0 for none.
    pub(super) fn value(&self, set: u32) -> usize {
        self.by_set[set as usize] as usize
    }

    /// One more than the highest value.
    pub(super) fn size(&self) -> usize {
        self.values.len() + 1
    }

    fn is_version(&self) -> bool {
        self.is_successive || has_word(&self.name, &VERSION_WORDS)
    }

    /// Adds a set, with a value that the column may not have had.
    fn push_text(&mut self, text: Option<String>) {
        let number = text.map_or(0, |text| {
            let known = self.values.iter().position(|value| *value == text);
            known.unwrap_or_else(|| {
                self.values.push(text);
                self.values.len() - 1
            }) + 1
        });
        self.by_set.push(number as u32);
    }

    /// The name of an app or a model stands alone, but `v42` or `eastus` needs its column's.
    fn words(&self, values: &[usize]) -> String {
        if values.len() > MOST_NAMES {
            return format!("{} values of `{}`", values.len(), self.name);
        }
        let texts: Vec<String> = values.iter().map(|value| self.values[value - 1].clone()).collect();
        if self.is_numbered {
            let is_plain = self.name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
            let flag =
                if is_plain { self.name.clone() } else { format!("'{}'", self.name.replace('\'', r"'\''")) };
            return format!("{} {} (named with `--by {flag}`)", self.name, list(&texts));
        }
        let is_word = |text: &String| text.chars().filter(|c| c.is_alphabetic()).count() > 2;
        let is_owner = has_word(&self.name, &OWNER_WORDS) && !self.is_version();
        match self.role == Role::Model || is_owner && texts.iter().all(is_word) {
            true => list(&texts),
            false => format!("{} {}", self.name, list(&texts)),
        }
    }
}

impl Labels {
    pub(super) fn new(logs: &[&ModelLog], show_keys: bool) -> (Self, Vec<ModelLabels>) {
        let logged = logs.first().map_or(&[][..], |log| &log.groups.columns);
        let mut columns: Vec<LabelColumn> = logged
            .iter()
            .map(|column| LabelColumn {
                is_numbered: column.is_numbered,
                ..LabelColumn::new(&column.name, Role::Logged, column.values.clone())
            })
            .collect();
        let mut model = LabelColumn::new("model", Role::Model, Vec::new());
        let [mut key, mut prefix, mut retention] =
            ["key", "prefix", "retention"].map(|name| LabelColumn::new(name, Role::Caching, Vec::new()));
        let mut requests = Vec::new();
        let mut sets_of_models = Vec::new();
        for log in logs {
            let has_keys = is_shared(log, |request| request.key);
            let has_prefixes = is_shared(log, |request| request.prefix);
            let mut known = FxHashMap::default();
            let set_of = |request: &Request| {
                let its_key = Some(request.key).filter(|number| has_keys && *number != 0);
                let its_prefix = Some(request.prefix).filter(|number| has_prefixes && *number != 0);
                let policy = log.retention(request).filter(|_| log.retentions.len() > 1);
                let set = *known.entry((request.group, its_key, its_prefix, policy)).or_insert_with(|| {
                    for (column, logged) in columns.iter_mut().zip(logged) {
                        column.by_set.push(logged.index(request.group).map_or(0, |index| index as u32 + 1));
                    }
                    model.push_text(Some(log.model.clone()).filter(|name| !name.is_empty()));
                    key.push_text(its_key.map(|number| {
                        let text = log.key_text(number).filter(|_| show_keys);
                        text.map_or(number.to_string(), str::to_owned)
                    }));
                    prefix.push_text(its_prefix.map(|number| number.to_string()));
                    retention.push_text(policy.map(str::to_owned));
                    requests.push(0);
                    requests.len() as u32 - 1
                });
                requests[set as usize] += 1;
                set
            };
            sets_of_models.push(log.requests.iter().map(set_of).collect::<Vec<u32>>());
        }
        columns.extend([model, prefix, retention, key]);
        let mut labels = Self { columns, requests };
        for index in 0..labels.columns.len() {
            labels.columns[index].is_successive =
                sets_of_models.iter().any(|sets| labels.is_successive(&labels.columns[index], sets));
        }
        let of_model = |sets: Vec<u32>| ModelLabels { apps: labels.apps(&sets), sets };
        let of_models = sets_of_models.into_iter().map(of_model).collect();
        (labels, of_models)
    }

    /// Whether a column's values replace one another, in all requests or within another label.
    fn is_successive(&self, column: &LabelColumn, sets: &[u32]) -> bool {
        let sample = || sets.iter().step_by(sets.len() / SAMPLE + 1);
        let within = |other: &LabelColumn| {
            let mut counts = vec![vec![0.0; column.size()]; other.size()];
            let mut last = vec![None; other.size()];
            let mut switches = 0.0;
            for set in sample() {
                let (group, value) = (other.value(*set), column.value(*set));
                counts[group][value] += 1.0;
                switches += f64::from(last[group].replace(value).is_some_and(|before| before != value));
            }
            let by_chance = counts.iter().map(|counts| {
                let all: f64 = counts.iter().sum();
                all - counts.iter().map(|count| count * count).sum::<f64>() / all.max(1.0)
            });
            by_chance.sum::<f64>() > SELDOM * f64::max(switches, 1.0)
        };
        let others = self.columns.iter().filter(|other| other.role != Role::Caching);
        column.size() > 2
            && others.filter(|other| other.size() <= MOST_VALUES || other.role == Role::Model).any(within)
    }

    fn apps(&self, sets: &[u32]) -> Vec<u32> {
        let lasting: Vec<&LabelColumn> = (self.columns.iter())
            .filter(|column| {
                column.role == Role::Logged && !column.is_version() && column.size() <= MOST_VALUES
            })
            .collect();
        let mut numbers = FxHashMap::default();
        let mut known = FxHashMap::default();
        // A prefix that each conversation has to itself, or that came with a release, is no application.
        let prefix =
            self.columns.iter().find(|column| column.role == Role::Caching && column.name == "prefix");
        let prefix = prefix.filter(|column| !column.is_successive);
        let app = |set: &u32| {
            *known.entry(*set).or_insert_with(|| {
                let values: Vec<usize> =
                    lasting.iter().copied().chain(prefix).map(|column| column.value(*set)).collect();
                let next = numbers.len() as u32;
                *numbers.entry(values).or_insert(next)
            })
        };
        sets.iter().map(app).collect()
    }

    /// The fewest labels that tell these rows from the rest of the log.
    pub(super) fn name(&self, rows: &[&Row]) -> Vec<String> {
        let mut matching: Vec<u32> = (0..self.requests.len() as u32).collect();
        let requests = |sets: &[u32]| sets.iter().map(|set| self.requests[*set as usize]).sum::<u64>();
        let with = |sets: &[u32], column: &LabelColumn, values: &[usize]| -> Vec<u32> {
            sets.iter().copied().filter(|set| values.binary_search(&column.value(*set)).is_ok()).collect()
        };
        let mut labels: Vec<(&LabelColumn, Vec<usize>)> =
            self.columns.iter().filter_map(|column| Some((column, values_of(column, rows)?))).collect();
        // The narrowest first, but lists, numbers, versions and keys only where nothing else tells the rows apart.
        labels.sort_by_cached_key(|(column, values)| {
            let narrowed = requests(&with(&matching, column, values));
            (
                column.role == Role::Caching,
                values.len() > 1,
                column.is_numbered,
                column.is_version(),
                narrowed,
            )
        });
        let mut names = Vec::new();
        for (column, values) in labels {
            let narrower = with(&matching, column, &values);
            let needed = match column.role {
                Role::Caching if values.len() > 1 && !names.is_empty() => 0.0,
                Role::Caching => 0.7,
                _ if values.len() > 1 || column.is_version() => 0.9,
                _ => 0.995,
            };
            if share(requests(&narrower), requests(&matching)) < needed {
                names.push(column.words(&values));
                matching = narrower;
            }
        }
        names
    }

    /// The labels that most of a period's misses have, if few `usual` rows do, as with a release, or if
    /// the period's other rows miss far less.
    pub(super) fn of_misses(&self, period: &[&Row], usual: &[&Row]) -> Vec<String> {
        let label = |column: &LabelColumn| {
            let value = usual_value(column, period.iter().copied().filter(|row| row.is_miss()), 0.7)?;
            let has_it = |row: &Row| column.value(row.labels) == value;
            let is_new =
                share(usual.iter().filter(|row| has_it(row)).count() as u64, usual.len() as u64) < 0.3;
            let (with, without) =
                (Sums::of_those(period, has_it), Sums::of_those(period, |row| !has_it(row)));
            let is_worse = column.role == Role::Logged
                && without.count >= 20
                && with.miss_rate() > 2.0 * without.miss_rate();
            (is_new || is_worse).then(|| column.words(&[value]))
        };
        distinct(self.columns.iter().filter(|column| column.role != Role::Model).filter_map(label))
    }

    pub(super) fn model(&self, row: &Row) -> &str {
        let column = self.columns.iter().find(|column| column.role == Role::Model);
        let name = column.and_then(|column| column.values.get(column.value(row.labels).checked_sub(1)?));
        name.map_or(UNNAMED_MODEL, String::as_str)
    }

    /// The share of the log's rows that so many are.
    pub(super) fn share_of_log(&self, rows: usize) -> f64 {
        share(rows as u64, self.requests.iter().sum())
    }
}

fn has_word(name: &str, words: &[&str]) -> bool {
    let name = name.to_lowercase();
    words.iter().any(|word| name.contains(word))
}

/// The columns that the bill is divided by: those that the user chose, or else the one that best
/// says whose a request is.
pub(super) fn billed_columns(columns: &[GroupColumn]) -> Vec<&GroupColumn> {
    if columns.iter().any(|column| column.is_chosen) {
        return columns.iter().filter(|column| column.is_chosen).collect();
    }
    let divides = |column: &&GroupColumn| {
        !column.is_numbered
            && (2..=MOST_VALUES).contains(&column.values.len())
            && !has_word(&column.name, &VERSION_WORDS)
    };
    let rank = |column: &&GroupColumn| {
        OWNER_WORDS.iter().position(|word| has_word(&column.name, &[word])).unwrap_or(OWNER_WORDS.len())
    };
    Vec::from_iter(columns.iter().filter(divides).min_by_key(rank))
}

/// The values that these rows have, in order, unless some have none.
fn values_of(column: &LabelColumn, rows: &[&Row]) -> Option<Vec<usize>> {
    let mut is_used = vec![false; column.size()];
    rows.iter().for_each(|row| is_used[column.value(row.labels)] = true);
    (!is_used[0]).then(|| (1..is_used.len()).filter(|value| is_used[*value]).collect())
}

/// The value that at least a share of the rows have.
fn usual_value<'a>(column: &LabelColumn, rows: impl Iterator<Item = &'a Row>, least: f64) -> Option<usize> {
    let mut counts = vec![0_u64; column.size()];
    rows.for_each(|row| counts[column.value(row.labels)] += 1);
    let all = counts.iter().sum();
    (1..counts.len()).find(|value| share(counts[*value], all) >= least)
}

/// Whether there are a few of these numbers, each used by many conversations.
fn is_shared(log: &ModelLog, number: fn(&Request) -> u32) -> bool {
    let distinct = log.requests.iter().map(number).max().unwrap_or(0) as usize;
    if !(2..=MOST_VALUES).contains(&distinct) {
        return false;
    }
    let conversations: FxHashSet<u32> =
        log.requests.iter().take(SAMPLE).map(|request| request.conversation).collect();
    !log.has_conversations() || conversations.len() >= 4 * distinct
}
