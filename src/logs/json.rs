//! Steps through one JSON value in place.
//!
//! Plain strings and numbers are nearly all of a log's bytes and are passed over directly,
//! in under half the time of a serde visitor. All else, and every diagnosis, is left to serde_json.

use std::borrow::Cow;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::de::IgnoredAny;

use crate::Error;

/// The text that is left. A method gives `None` where it is not what was asked for.
pub(super) struct Json<'a>(pub(super) &'a str);

impl<'a> Json<'a> {
    /// Calls `item` for each member or element between two brackets.
    #[inline]
    pub(super) fn items(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.eat(open)?;
        if self.eat(close).is_some() {
            return Some(());
        }
        loop {
            item(self)?;
            if self.eat(b',').is_none() {
                return self.eat(close);
            }
        }
    }

    /// A member's name in its quotes, and the colon after it.
    #[inline]
    pub(super) fn key(&mut self) -> Option<&'a str> {
        let key = self.value().filter(|key| key.starts_with('"'))?;
        self.eat(b':').map(|()| key)
    }

    /// The text of any value, or of the `NaN` that Python writes for a missing one.
    #[inline]
    pub(super) fn value(&mut self) -> Option<&'a str> {
        let bytes = self.0.as_bytes();
        let plain = match bytes {
            [b'"', rest @ ..] => {
                memchr::memchr2(b'"', b'\\', rest).filter(|at| rest[*at] == b'"').map(|at| at + 2)
            }
            [b'0'..=b'9', ..] => {
                bytes.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'))
            }
            [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Some(4),
            [b'N', b'a', b'N', ..] => Some(3),
            _ => None,
        };
        let length = plain.or_else(|| {
            let mut values = serde_json::Deserializer::from_str(self.0).into_iter::<IgnoredAny>();
            values.next()?.ok().map(|_| values.byte_offset())
        })?;
        let (value, rest) = self.0.split_at_checked(length)?;
        self.0 = rest;
        Some(value)
    }

    /// Appends a list of ids, each a whole number or a string.
    pub(super) fn ids(&mut self, ids: &mut Vec<u64>) -> Option<()> {
        self.items(*b"[]", |json| {
            // The usual run of `1, 2, 3`, but for its last number.
            let (bytes, mut at) = (json.0.as_bytes(), 0);
            while let Some((id, digits)) = whole_number(&bytes[at..])
                && let [b',', next, ..] = bytes[at + digits..]
            {
                let width = digits + 1 + usize::from(next == b' ');
                let count = counting_up(&bytes[at..], digits, width);
                ids.extend((0..count).map(|step| id.wrapping_add(step as u64)));
                at += count * width;
            }
            json.0 = json.0[at..].trim_ascii_start();
            let text = json.value()?;
            let id = unquoted(text);
            let digits = id.strip_suffix(".0").unwrap_or(&id);
            match whole_number(digits.as_bytes()) {
                Some((number, length)) if length == digits.len() => ids.push(number),
                _ if text.starts_with(['"', '-']) => ids.push(FxBuildHasher.hash_one(id)),
                _ => return None,
            }
            Some(())
        })
    }

    /// Steps over a byte and the white space around it.
    #[inline]
    pub(super) fn eat(&mut self, byte: u8) -> Option<()> {
        self.0 = self.0.trim_ascii_start().strip_prefix(byte as char)?.trim_ascii_start();
        Some(())
    }
}

/// The digits at the start, as a number that wraps around, and their count.
#[inline]
fn whole_number(bytes: &[u8]) -> Option<(u64, usize)> {
    let (mut number, mut length) = (0_u64, 0);
    while let Some(digit @ b'0'..=b'9') = bytes.get(length) {
        number = number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        length += 1;
    }
    (length > 0).then_some((number, length))
}

/// How many items of this width, the first included, differ only in a last digit that counts up.
/// Most block ids do, and comparing their text takes half the time of reading it.
#[inline]
fn counting_up(bytes: &[u8], digits: usize, width: usize) -> usize {
    let item = |index: usize| {
        let sixteen = u128::from_le_bytes(*bytes[index * width..].first_chunk()?);
        Some(sixteen << (8 * 16_usize.checked_sub(width)?))
    };
    let Some(first) = item(0) else { return 1 };
    let one = 1 << (8 * (15 + digits - width));
    let is_next = |&index: &usize| item(index) == Some(first + index as u128 * one);
    1 + (1..=usize::from(b'9' - bytes[digits - 1])).take_while(is_next).count()
}

/// A value as a table would hold it: a string's contents, nothing for null, else the JSON.
#[inline]
pub(super) fn unquoted(json: &str) -> Cow<'_, str> {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        // A prompt that was cut inside a surrogate pair is still a prompt.
        Some(inner) if inner.contains('\\') => serde_json::from_str(json).map_or(inner.into(), Cow::Owned),
        Some(inner) => inner.trim_ascii().into(),
        None if json == "null" => "".into(),
        None => json.into(),
    }
}

/// What is wrong with a row that starts on `line` and could not be read.
pub(crate) fn broken(row: &[u8], line: u64) -> Error {
    let error = match serde_json::from_slice::<IgnoredAny>(row) {
        Ok(_) if row.starts_with(b"{") => {
            Error::new("the block ids must be a list of whole numbers or strings")
        }
        Ok(_) => Error::new("a row must be a JSON object"),
        Err(error) if error.is_eof() => Error::new("the row is cut short, so it is not valid JSON"),
        Err(error) => {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            Error::new(format!("the row is not valid JSON: {cause}"))
                .at(line + error.line().max(1) as u64 - 1)
        }
    };
    error.at(line).help("mend or remove that row")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Json;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn ids_agree_with_serde(runs in prop::collection::vec((any::<u64>(), 0..64_u32, 1..30_u64), 0..9), comma in "(,|, |,\n  )") {
            let run = |(first, shift, count): (u64, u32, u64)| (0..count).map(move |step| (first >> shift).wrapping_add(step));
            let numbers: Vec<u64> = runs.into_iter().flat_map(run).collect();
            let text = serde_json::to_string(&numbers)?.replace(',', &comma);
            let mut ids = Vec::new();
            prop_assert_eq!(Json(&text).ids(&mut ids), Some(()));
            prop_assert_eq!(ids, numbers);
        }
    }
}
