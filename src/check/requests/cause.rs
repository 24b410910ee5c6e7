//! The likely kind of text at which two prompts part, and times that a prompt holds.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::layout::OPAQUE_TEXT;
use super::pieces::{PieceId, Pieces};
use super::prompt::{Prompt, Role};
use super::tokens::{alike, common_start};
use crate::check::finding::Cause;
use crate::check::key::{INSTANT, UUID, is_random, pattern};

/// How many bytes are read on each side of a difference or a time.
const CONTEXT: usize = 48;

const MONTH: &str = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?";

static CALENDAR: LazyLock<Regex> = LazyLock::new(|| {
    let dates = format!(
        r"\d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}|\b({MONTH} \d\d?|\d\d? {MONTH})\b|\b(mon|tues|wednes|thurs|fri|satur|sun)day\b"
    );
    pattern(&format!(r"({INSTANT}|\d\d?:\d\d|{dates})[\d:.]*"))
});

/// The text of two prompts around their first difference.
pub(super) struct Excerpts {
    pub(super) texts: [String; 2],
    /// The byte of each at which they differ.
    at: usize,
}

pub(super) fn excerpts(pieces: &Pieces, prompts: [&Prompt; 2]) -> Excerpts {
    let same = alike(&prompts[0].pieces, &prompts[1].pieces);
    let [a, b] = prompts
        .map(|Prompt { pieces: ids, .. }| pieces.text(&ids[same.saturating_sub(1)..ids.len().min(same + 6)]));
    let at = common_start(&a, &b).len();
    let start = a.floor_char_boundary(at.saturating_sub(CONTEXT));
    let texts = [a, b].map(|text| text[start..text.floor_char_boundary(at + CONTEXT)].to_owned());
    Excerpts { texts, at: at - start }
}

/// Why a prompt parts from an earlier one, which is the second.
pub(super) fn of(pieces: &Pieces, prompts: [&Prompt; 2]) -> Cause {
    let same = alike(&prompts[0].pieces, &prompts[1].pieces);
    let roles = prompts.map(|prompt| prompt.block_at(same).map(|block| block.role));
    let in_tools = roles.contains(&Some(Role::Tool));
    // All the tools, or else the one block in which they part.
    let blocks = prompts.map(|prompt| {
        let at = prompt.blocks.partition_point(|block| block.end_pieces <= same);
        let chosen =
            if in_tools { 0..prompt.opening_blocks(Role::Tool) } else { at..prompt.blocks.len().min(at + 1) };
        let mut blocks: Vec<&[PieceId]> = chosen
            .map(|block| &prompt.pieces[prompt.pieces_in(block)..prompt.pieces_in(block + 1)])
            .collect();
        blocks.sort();
        blocks
    });
    if in_tools && blocks[0] == blocks[1] {
        return Cause::ReorderedTools;
    }

    let Excerpts { texts, at } = excerpts(pieces, prompts);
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
        !text[..at].contains(OPAQUE_TEXT) && (word.contains(|c: char| c.is_ascii_digit()) || is_random(&word))
    };
    let has_same_bytes = || {
        let [a, b] = blocks.each_ref().map(|blocks| {
            let mut counts = [0_u32; 256];
            pieces.text(&blocks.concat()).bytes().for_each(|byte| counts[usize::from(byte)] += 1);
            counts
        });
        a == b
    };
    let [a, b] = texts.each_ref().map(|text| text[at..].split_whitespace().collect::<String>());
    let is_in_history = roles.iter().all(|role| *role >= Some(Role::User))
        && same < prompts[0].pieces_in(prompts[0].blocks_before_last_message())
        && prompts.iter().all(|prompt| prompt.has_answer_after(0));
    match () {
        () if is_in(&UUID) && !is_in_history => Cause::Id,
        () if is_in(&CALENDAR) => Cause::Timestamp,
        () if texts[0][..at].contains(['"', '\'']) && has_same_bytes() => Cause::ReorderedFields,
        () if a.starts_with(&b) || b.starts_with(&a) => Cause::Whitespace,
        () if is_in_history => Cause::RewrittenHistory,
        () if in_tools && blocks[0].len() != blocks[1].len() => Cause::ChangedTools,
        () if texts.iter().all(has_id) => Cause::Id,
        () if in_tools => Cause::ChangedTools,
        () => Cause::Text,
    }
}

/// The first place at which a text seems to state the present date or time, and an excerpt of it.
///
/// A date in an example or a policy does not count: it must open the text, or follow words such as
/// "today is".
pub(super) fn present_time(text: &str) -> Option<(usize, &str)> {
    static STATED: LazyLock<Regex> = LazyLock::new(|| {
        let date =
            format!(r"20\d\d[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]20\d\d|{MONTH} (\d\d?(\w\w)?,? )?20\d\d");
        let lead = r"\btoday|\bnow\b|\bcurrent\w*[ _](\w+ )?(date|time)|\bit is\b|\bthe (date|time) is";
        let label = r"(^|[\n<\[(])\W{0,3}(date|time|datetime|timestamp)\W{1,4}";
        pattern(&format!(r"(({lead})[^.\n]{{0,30}}?|{label})({date}|[0-2]?\d:[0-5]\d)"))
    });
    static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^.{{0,40}}({INSTANT})")));
    let excerpt = |at: usize| {
        let start = text.floor_char_boundary(at.saturating_sub(CONTEXT));
        (start, &text[start..text.floor_char_boundary(at + CONTEXT)])
    };
    // The patterns are slow, so they see only the text around a year or a time of day.
    let is_candidate =
        |bytes: &[u8]| matches!(bytes, [b'2', b'0', b'0'..=b'9'] | [b'0'..=b'9', b':', b'0'..=b'9']);
    let mut candidates = text.as_bytes().windows(3).enumerate().filter(|(_, bytes)| is_candidate(bytes));
    candidates.find_map(|(at, _)| {
        let (start, excerpt) = excerpt(at);
        (STATED.is_match(excerpt) || (start == 0 && OPENING.is_match(excerpt))).then_some((at, excerpt))
    })
}
