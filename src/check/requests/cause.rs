//! The likely kind of text at which two prompts part.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::pieces::{Id, Pieces, alike};
use super::prompt::Prompt;
use crate::check::Cause;
use crate::check::key::{INSTANT, UUID, is_random, pattern};

/// How many bytes are read on each side of the difference.
const CONTEXT: usize = 48;

static CALENDAR: LazyLock<Regex> = LazyLock::new(|| {
    let month = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?";
    let dates = format!(
        r"\d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}|\b({month} \d\d?|\d\d? {month})\b|\b(mon|tues|wednes|thurs|fri|satur|sun)day\b"
    );
    pattern(&format!(r"({INSTANT}|\d\d?:\d\d|{dates})[\d:.]*"))
});

/// The text of each prompt around their first difference, and where that is in it.
pub(super) fn excerpts(pieces: &Pieces, prompts: [&Prompt; 2]) -> ([String; 2], usize) {
    let same = alike(&prompts[0].pieces, &prompts[1].pieces);
    // Pieces can differ a little before their text does.
    let [a, b] = prompts.map(|Prompt { pieces: ids, .. }| {
        pieces.joined(&ids[same.saturating_sub(3)..ids.len().min(same + 12)])
    });
    let at = a.floor_char_boundary(alike(a.bytes(), b.bytes()));
    let start = a.floor_char_boundary(at.saturating_sub(CONTEXT));
    ([a, b].map(|text| text[start..text.floor_char_boundary(at + CONTEXT)].to_owned()), at - start)
}

pub(super) fn of(pieces: &Pieces, prompts: [&Prompt; 2]) -> Cause {
    let same = alike(&prompts[0].pieces, &prompts[1].pieces);
    let in_tools = prompts.iter().any(|prompt| prompt.field(same).is_tool());
    // All the tools, or else the one field in which they part.
    let parts = prompts.map(|prompt| {
        let parts = prompt.parts().filter(|(field, start, ids)| {
            if in_tools { field.is_tool() } else { (*start..start + ids.len()).contains(&same) }
        });
        let mut parts: Vec<&[Id]> = parts.map(|(.., ids)| ids).collect();
        parts.sort();
        parts
    });
    if in_tools && parts[0] == parts[1] {
        return Cause::ReorderedTools;
    }

    let (texts, at) = excerpts(pieces, prompts);
    let is_in = |pattern: &Regex| {
        texts
            .iter()
            .all(|text| pattern.find_iter(text).any(|found| (found.start()..=found.end()).contains(&at)))
    };
    let has_id = |text: &String| {
        let is_edge = |c: char| !c.is_ascii_alphanumeric();
        let word = [text[..at].rsplit(is_edge).next(), text[at..].split(is_edge).next()]
            .map(Option::unwrap_or_default)
            .concat();
        word.contains(|c: char| c.is_ascii_digit()) || is_random(&word)
    };
    let [a, b] = texts.each_ref().map(|text| text[at..].split_whitespace().collect::<String>());
    let is_anagram = || {
        let [a, b] = parts.each_ref().map(|parts| {
            let mut counts = [0_u32; 256];
            pieces.joined(&parts.concat()).bytes().for_each(|byte| counts[usize::from(byte)] += 1);
            counts
        });
        a == b
    };
    match () {
        () if is_in(&UUID) => Cause::Id,
        () if is_in(&CALENDAR) => Cause::Timestamp,
        () if texts[0][..at].contains(['"', '\'']) && is_anagram() => Cause::ReorderedFields,
        () if a.starts_with(&b) || b.starts_with(&a) => Cause::Whitespace,
        () if in_tools && parts[0].len() != parts[1].len() => Cause::ChangedTools,
        () if texts.iter().all(has_id) => Cause::Id,
        () if in_tools => Cause::ChangedTools,
        () => Cause::Text,
    }
}
