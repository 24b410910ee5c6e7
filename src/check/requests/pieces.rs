//! Prompt text as short pieces, each stored and counted once.
//!
//! A cut depends only on the words just before it. So two prompts have the same pieces up to the one
//! in which they differ, and again soon after. Cuts fall between tokens, so counts add up.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::hash::BuildHasher;
use std::io::{self, Read, Seek, SeekFrom, Write};

use rustc_hash::{FxBuildHasher, FxHashMap};
use tempfile::SpooledTempFile;

use super::tokens::{TokenCounter, word_ends};
use crate::{Error, Result};

/// A word ends a piece if its hash is the highest of this many, which is about a piece's length.
const WINDOW_WORDS: usize = 48;
const MIN_BYTES: usize = 64;
/// Text without a word's end is cut here anyway, which may add a token.
const MAX_BYTES: usize = 4096;
/// Beyond this, the text moves to an unnamed temporary file.
const BYTES_IN_MEMORY: usize = 16 << 20;

pub(super) type PieceId = u32;

pub(super) struct Pieces {
    pub(super) counter: TokenCounter,
    /// A hash is kept in halves, which saves the padding of a `u64`.
    by_hash: FxHashMap<(u32, u32), PieceId>,
    /// Where each piece starts in `text`, and where the last one ends.
    offsets: Vec<u64>,
    tokens: Vec<u16>,
    text: RefCell<SpooledTempFile>,
    failure: RefCell<Option<io::Error>>,
}

impl Pieces {
    pub(super) fn new() -> Self {
        Self {
            counter: TokenCounter::default(),
            by_hash: FxHashMap::default(),
            offsets: vec![0],
            tokens: Vec::new(),
            text: SpooledTempFile::new(BYTES_IN_MEMORY).into(),
            failure: None.into(),
        }
    }

    /// Appends the pieces of `text` to `ids`, and gives its length in tokens.
    pub(super) fn add(&mut self, text: &str, ids: &mut Vec<PieceId>) -> u32 {
        let (first, stored) = (ids.len(), self.offsets[self.count()]);
        let mut new_text = String::new();
        for piece in split(text) {
            let hash = FxBuildHasher.hash_one(piece);
            ids.push(match self.by_hash.entry((hash as u32, (hash >> 32) as u32)) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    new_text.push_str(piece);
                    self.offsets.push(stored + new_text.len() as u64);
                    self.tokens.push(self.counter.count(piece) as u16);
                    *new.insert(self.tokens.len() as PieceId - 1)
                }
            });
        }
        if !new_text.is_empty() {
            self.at(stored, |file| file.write_all(new_text.as_bytes()));
        }
        self.tokens(&ids[first..])
    }

    pub(super) fn count(&self) -> usize {
        self.tokens.len()
    }

    pub(super) fn tokens(&self, ids: &[PieceId]) -> u32 {
        ids.iter().map(|&id| u32::from(self.tokens[id as usize])).sum()
    }

    pub(super) fn text(&self, ids: &[PieceId]) -> String {
        let mut text = String::new();
        for run in ids.chunk_by(|id, next| id + 1 == *next) {
            let (start, end) = (self.offsets[run[0] as usize], self.offsets[run[0] as usize + run.len()]);
            text.reserve((end - start) as usize);
            self.at(start, |file| file.take(end - start).read_to_string(&mut text).map(drop));
        }
        text
    }

    fn at(&self, offset: u64, action: impl FnOnce(&mut SpooledTempFile) -> io::Result<()>) {
        let mut file = self.text.borrow_mut();
        if let Err(cause) = file.seek(SeekFrom::Start(offset)).and_then(|_| action(&mut file)) {
            self.failure.borrow_mut().get_or_insert(cause);
        }
    }

    /// Fails if any text could not be stored or read back. Ask before a result is given out.
    pub(super) fn verify(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), |cause| {
            Err(Error::new(format!("cannot keep the prompts in a temporary file: {cause}"))
                .help("set TMPDIR to a folder with room, or check fewer requests"))
        })
    }
}

fn split(text: &str) -> Vec<&str> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    // The words in the window that no later one outranks, as (number, hash).
    let mut highest: VecDeque<(usize, u64)> = VecDeque::new();
    for (number, end) in word_ends(text).chain([text.len()]).enumerate() {
        while end - start > MAX_BYTES {
            let cut = text.floor_char_boundary(start + MAX_BYTES);
            pieces.push(&text[std::mem::replace(&mut start, cut)..cut]);
        }
        let hash = FxBuildHasher.hash_one(&text.as_bytes()[end.saturating_sub(16)..end]);
        while highest.pop_back_if(|(_, earlier)| *earlier <= hash).is_some() {}
        highest.pop_front_if(|(earlier, _)| *earlier + WINDOW_WORDS <= number);
        let is_cut = (highest.is_empty() && end - start >= MIN_BYTES) || end - start > MAX_BYTES / 2;
        if is_cut || (end == text.len() && end > start) {
            pieces.push(&text[std::mem::replace(&mut start, end)..end]);
        }
        highest.push_back((number, hash));
    }
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Pieces;

    const TEXT: &str =
        "([a-zA-Z]{1,9}|[0-9]{1,5}|[ \n\r\t,.:\"'/{}]{1,3}|'s|[猫犬です한글éя。，]{1,4}){0,300}";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn counts_agree_with_the_tokenizer(start in TEXT, a in TEXT, b in TEXT) {
            let (a, b) = (start.clone() + &a, start + &b);
            let [whole_a, whole_b] = [&a, &b].map(|text| tiktoken_rs::o200k_base_singleton().encode_ordinary(text));
            let (mut pieces, mut ids) = (Pieces::new(), Vec::new());
            prop_assert_eq!(pieces.add(&a, &mut ids) as usize, whole_a.len());
            let shared = whole_a.iter().zip(&whole_b).take_while(|(a, b)| a == b).count();
            prop_assert_eq!(pieces.counter.count_shared(&a, &b) as usize, shared);
            prop_assert_eq!(pieces.text(&ids), a);
        }
    }
}
