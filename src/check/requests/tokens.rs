//! Counts tokens a word at a time, so that the tokenizer sees each word once.

use std::cell::RefCell;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// The counts of words are forgotten at this many, to bound memory.
const MAX_WORDS: usize = 400_000;

#[derive(Default)]
pub(super) struct TokenCounter {
    by_word: RefCell<FxHashMap<u64, u32>>,
}

impl TokenCounter {
    pub(super) fn count(&self, text: &str) -> u32 {
        let mut by_word = self.by_word.borrow_mut();
        if by_word.len() > MAX_WORDS {
            by_word.clear();
        }
        let (mut start, mut tokens) = (0, 0);
        for end in word_ends(text).chain([text.len()]) {
            let word = &text[start..end];
            tokens +=
                *by_word.entry(FxBuildHasher.hash_one(word)).or_insert_with(|| encode(word).len() as u32);
            start = end;
        }
        tokens
    }

    /// How many tokens two texts start with alike.
    pub(super) fn count_shared(&self, a: &str, b: &str) -> u32 {
        let ends = word_ends(a).zip(word_ends(b));
        let same = common_start(a, b).len();
        let start = ends.take_while(|&(a, b)| a == b && a <= same).last().map_or(0, |(end, _)| end);
        let [next_a, next_b] = [a, b].map(|text| {
            let rest = &text[start..];
            encode(&rest[..word_ends(rest).next().unwrap_or(rest.len())])
        });
        self.count(&a[..start]) + alike(next_a, next_b) as u32
    }
}

fn encode(text: &str) -> Vec<u32> {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text)
}

/// Places that no token spans.
pub(super) fn word_ends(text: &str) -> impl Iterator<Item = usize> {
    let mut previous = ' ';
    text.char_indices().filter_map(move |(at, next)| {
        let is_stop = matches!(next, ' ' | '\n' | ',' | '.' | ':' | '"' | '。' | '，' | '、');
        let before = std::mem::replace(&mut previous, next);
        (is_stop && before.is_alphanumeric()).then_some(at)
    })
}

/// How many items two sequences start with alike.
pub(super) fn alike<I: IntoIterator<Item: PartialEq>>(a: I, b: I) -> usize {
    a.into_iter().zip(b).take_while(|(a, b)| a == b).count()
}

pub(super) fn common_start<'a>(a: &'a str, b: &str) -> &'a str {
    &a[..a.floor_char_boundary(alike(a.bytes(), b.bytes()))]
}

pub(super) fn common_end<'a>(a: &'a str, b: &str) -> &'a str {
    &a[a.ceil_char_boundary(a.len() - alike(a.bytes().rev(), b.bytes().rev()))..]
}
