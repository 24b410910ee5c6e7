//! The keys that rows have, each with what is to be done with its value.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::labels::{self, LabelKind};
use super::names::{Name, Names, folded};

/// Unknown objects are searched to this depth for labels and cached counts.
const MAX_SEARCH_DEPTH: u32 = 4;
const USAGE_PARTS: [&str; 4] = ["usage", "token", "detail", "cache"];
/// A name with one of these is about the cache, but is no count of tokens read from it.
const NOT_READS: [&str; 17] = [
    "uncached",
    "nocache",
    "noncache",
    "miss",
    "writ",
    "creat",
    "cost",
    "usd",
    "price",
    "sav",
    "discount",
    "key",
    "ttl",
    "rat",
    "percent",
    "pct",
    "retention",
];

/// All that says what to do with a key.
#[derive(Clone, Copy)]
pub(super) struct Vocabulary<'n> {
    pub(super) names: &'n Names,
    /// The columns to group by, as the user spelt them.
    pub(super) chosen: &'n [String],
}

/// One key of one object.
#[derive(Default)]
pub(super) struct KeyPath<'n> {
    parent: usize,
    depth: u32,
    key: Vec<u8>,
    /// The path that followed it last time. Most rows repeat an earlier order, and need no look-up.
    next: usize,
    /// From the top of the row, with dots.
    pub(super) dotted: String,
    pub(super) name: Option<&'n Name>,
    /// The label that its value is, and the name to show for it.
    pub(super) label: Option<(LabelKind, String)>,
    holds_labels: bool,
    /// An object here has members that matter.
    pub(super) is_entered: bool,
    /// A list here is OTLP's spelling of an object.
    pub(super) is_attributes: bool,
    /// No format reads it, but its name suggests a count of cached tokens.
    pub(super) looks_cached: bool,
    /// A value here that is no object matters.
    pub(super) is_wanted: bool,
}

impl KeyPath<'_> {
    fn has_use(&self) -> bool {
        self.name.is_some() || self.label.is_some() || self.looks_cached || self.is_entered
    }
}

/// Working out what a key is for takes far longer than reading it, so these outlive a chunk.
pub(super) struct KeyPaths<'n> {
    vocabulary: Vocabulary<'n>,
    pub(super) all: Vec<KeyPath<'n>>,
    by_hash: FxHashMap<u64, usize>,
    last: usize,
}

/// The index of the path of the row itself.
pub(super) const TOP: usize = 0;

impl<'n> KeyPaths<'n> {
    pub(super) fn new(vocabulary: Vocabulary<'n>) -> Self {
        let top = KeyPath { parent: usize::MAX, holds_labels: true, ..KeyPath::default() };
        Self { vocabulary, all: vec![top], by_hash: FxHashMap::default(), last: TOP }
    }

    /// Stops taking the labels of columns that have turned out to be no use.
    pub(super) fn drop_labels(&mut self, dropped: &FxHashSet<String>) {
        for path in &mut self.all {
            path.label.take_if(|(kind, name)| *kind != LabelKind::Chosen && dropped.contains(name));
            path.is_wanted = path.has_use();
        }
    }

    /// The index of the path of a key, as JSON spells it, in the object at `parent`.
    #[inline]
    pub(super) fn child(&mut self, parent: usize, key: &[u8]) -> usize {
        let mut index = self.all[self.last].next;
        if self.all[index].parent != parent || self.all[index].key != key {
            index = self.look_up(parent, key);
            self.all[self.last].next = index;
        }
        self.last = index;
        index
    }

    fn look_up(&mut self, parent: usize, key: &[u8]) -> usize {
        let hash = FxBuildHasher.hash_one((parent, key));
        let is_same = |index: &&usize| self.all[**index].parent == parent && self.all[**index].key == key;
        if let Some(index) = self.by_hash.get(&hash).filter(is_same) {
            return *index;
        }
        self.all.push(self.describe(parent, key));
        self.by_hash.insert(hash, self.all.len() - 1);
        self.all.len() - 1
    }

    fn describe(&self, parent: usize, key: &[u8]) -> KeyPath<'n> {
        let Vocabulary { names, chosen } = self.vocabulary;
        let above = &self.all[parent];
        let mut spelt = String::from_utf8_lossy(key).into_owned();
        if spelt.contains('\\') {
            spelt = serde_json::from_str(&format!("\"{spelt}\"")).unwrap_or(spelt);
        }
        let dotted = if parent == TOP { spelt.clone() } else { format!("{}.{spelt}", above.dotted) };
        let (own, whole) = (folded(&spelt), folded(&dotted));
        let mut path =
            KeyPath { parent, depth: above.depth + 1, key: key.to_vec(), dotted, ..KeyPath::default() };
        // A key of punctuation alone would name its parent again, without end.
        if own.is_empty() {
            return path;
        }
        path.name = names.get(&whole);
        let is_read = path.name.is_some_and(|name| name.is_read);
        // A flattened column is named as its nested field would be.
        let short = spelt.split_once('.').filter(|(head, _)| labels::holds_labels(&folded(head)));
        let short = short.map_or(&*spelt, |(_, rest)| rest);
        // In a Codex rollout this names the program. Elsewhere it may name a person.
        let is_program = whole == b"payloadoriginator";
        let kind = if is_program { Some(LabelKind::Known) } else { labels::kind_of(short, is_read) };
        let is_named = |name: &&String| [&whole, &folded(short)].contains(&&folded(name));
        path.label = match chosen.iter().find(is_named) {
            Some(name) if kind != Some(LabelKind::Tags) => Some((LabelKind::Chosen, name.clone())),
            _ => kind
                .filter(|kind| above.holds_labels || (*kind == LabelKind::Known && above.key == b"payload"))
                .map(|kind| (kind, short.to_owned())),
        };
        let (own_text, is_shallow) = (String::from_utf8_lossy(&own), path.depth < MAX_SEARCH_DEPTH);
        path.holds_labels = is_shallow && labels::holds_labels(&own);
        path.is_entered = path.name.is_some_and(|name| name.holds_fields != 0)
            || path.holds_labels
            || (is_shallow && USAGE_PARTS.iter().any(|part| own_text.contains(part)))
            || chosen.iter().any(|name| folded(name).starts_with(&whole) && folded(name) != whole);
        path.is_attributes = whole == b"attributes";
        let is_about_cache = own_text.contains("cache") || (own_text.contains("read") && above.looks_cached);
        path.looks_cached =
            !is_read && is_about_cache && !NOT_READS.iter().any(|part| own_text.contains(part));
        path.is_wanted = path.has_use();
        path
    }
}
