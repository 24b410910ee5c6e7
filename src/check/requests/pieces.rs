//! Prompt text as short pieces, each stored once and tokenised at most once.
//!
//! Cuts depend on the text around them and not on its position, so two prompts have the same pieces
//! again soon after a difference. They fall where the tokenizer cuts too, so token counts add up.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// A piece this long is not shared by chance.
pub(super) const SHORTEST: usize = 32;
const USUAL_LONGEST: usize = 256;
/// Text without a word's end is cut here anyway, which may add a token.
const LONGEST: usize = 4096;

pub(super) type Id = u32;

#[derive(Default)]
pub(super) struct Pieces {
    all: Vec<Piece>,
    by_hash: FxHashMap<u64, Id>,
}

struct Piece {
    text: Box<str>,
    words: OnceCell<u16>,
    tokens: OnceCell<Box<[u32]>>,
}

impl Pieces {
    /// Appends the pieces of `text` to `ids`.
    pub(super) fn cut(&mut self, mut text: &str, ids: &mut Vec<Id>) {
        while !text.is_empty() {
            let piece;
            (piece, text) = text.split_at(first_cut(text));
            ids.push(*self.by_hash.entry(FxBuildHasher.hash_one(piece)).or_insert_with(|| {
                self.all.push(Piece { text: piece.into(), words: OnceCell::new(), tokens: OnceCell::new() });
                self.all.len() as Id - 1
            }));
        }
    }

    pub(super) fn count(&self) -> usize {
        self.all.len()
    }

    pub(super) fn text(&self, id: Id) -> &str {
        &self.all[id as usize].text
    }

    pub(super) fn joined(&self, ids: &[Id]) -> String {
        ids.iter().map(|&id| self.text(id)).collect()
    }

    pub(super) fn bytes(&self, ids: &[Id]) -> usize {
        ids.iter().map(|&id| self.text(id).len()).sum()
    }

    /// Tokenises as far as it is read.
    pub(super) fn tokens(&self, ids: &[Id]) -> impl Iterator<Item = u32> {
        let encode = |text| tiktoken_rs::o200k_base_singleton().encode_ordinary(text).into();
        let pieces = ids.iter().map(|&id| &self.all[id as usize]);
        pieces.flat_map(move |piece| piece.tokens.get_or_init(|| encode(&piece.text))).copied()
    }

    /// Whether these pieces have `least` tokens. A token is at least a byte and at most a word, which
    /// mostly settles it without the tokenizer.
    pub(super) fn reach(&self, ids: &[Id], least: usize) -> bool {
        let mut words = 0;
        let has_enough_words = ids.iter().map(|&id| &self.all[id as usize]).any(|piece| {
            words += usize::from(*piece.words.get_or_init(|| word_ends(&piece.text).count() as u16));
            words >= least
        });
        has_enough_words || (self.bytes(ids) >= least && self.tokens(ids).take(least).count() == least)
    }

    /// How many tokens two prompts start with alike.
    pub(super) fn shared_tokens(&self, a: &[Id], b: &[Id]) -> usize {
        let same = alike(a, b);
        self.tokens(&a[..same]).count() + alike(self.tokens(&a[same..]), self.tokens(&b[same..]))
    }
}

/// How many items two sequences start with alike.
pub(super) fn alike<I: IntoIterator<Item: PartialEq>>(a: I, b: I) -> usize {
    a.into_iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// The end of the word that has the highest hash among those nearby.
fn first_cut(text: &str) -> usize {
    if text.len() <= USUAL_LONGEST {
        return text.len();
    }
    let text = &text[..text.floor_char_boundary(LONGEST)];
    let ends = |longest| word_ends(&text[..text.floor_char_boundary(longest)]).filter(|&end| end >= SHORTEST);
    let rank =
        |&end: &usize| (FxBuildHasher.hash_one(text.as_bytes()[..end].last_chunk::<8>()), Reverse(end));
    ends(USUAL_LONGEST).max_by_key(rank).or_else(|| ends(LONGEST).next()).unwrap_or(text.len())
}

/// Places that no token spans.
fn word_ends(text: &str) -> impl Iterator<Item = usize> {
    let mut previous = ' ';
    text.char_indices().filter_map(move |(at, next)| {
        let is_stop = matches!(next, ' ' | '\n' | ',' | '.' | ':' | '"' | '。' | '，' | '、');
        let before = std::mem::replace(&mut previous, next);
        (is_stop && before.is_alphanumeric()).then_some(at)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Pieces;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn pieces_have_the_tokens_of_the_whole(text in "([a-zA-Z]{1,9}|[0-9]{1,5}|[ \n\r\t,.:\"'/{}]{1,3}|'s|[猫犬です한글éя。，]{1,4}){0,500}") {
            let (mut pieces, mut ids) = (Pieces::default(), Vec::new());
            pieces.cut(&text, &mut ids);
            let whole = tiktoken_rs::o200k_base_singleton().encode_ordinary(&text);
            prop_assert!(pieces.reach(&ids, whole.len()) && !pieces.reach(&ids, whole.len() + 1));
            prop_assert_eq!(pieces.tokens(&ids).collect::<Vec<_>>(), whole);
        }
    }
}
