//! What can be told about a key from its text alone.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::finding::{Cause, Code, Finding, Findings, Severity};
use crate::{Error, Result};

pub(super) const STABLE_KEY: &str =
    "build the key from what stays the same, such as tenant, flow, schema version and bucket";

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("the tests use every pattern")
}

pub(super) static UUID: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\da-f]{8}([-_][\da-f]{4}){3}[-_][\da-f]{12}"));

/// A date with a time, a time with seconds, or a count since 1970. A date alone may be a version.
pub(super) const INSTANT: &str = r"20\d\d[-/._]?[01]\d[-/._]?[0-3]\d[t _:-]?[0-2]\d[-:._]?[0-5]\d|[0-2]\d:[0-5]\d:[0-5]\d|(^|[^\da-f])1[5-9]\d{8}(\d{3}){0,3}($|[^\da-f])";

pub(super) fn check(key: &str, max_characters: Option<usize>, findings: &mut Findings) -> Result<String> {
    if key.trim().is_empty() {
        return Err(Error::new("the key is empty").at("--key").help("is it a variable that was not set?"));
    }
    let entropy = entropy(key).map(|cause| {
        let message = format!("the key holds {}, so it is likely new on every call", cause.phrase());
        let help = format!("{STABLE_KEY}; if it is stable, check real requests, which show that it repeats");
        Finding {
            cause: Some(cause),
            text: vec![key.to_owned()],
            ..Finding::new(Code::KeyEntropy, Severity::Error, message, help)
        }
    });
    findings.list.extend(entropy.into_iter().chain(too_long(key, max_characters)));
    Ok("a key".to_owned())
}

pub(super) fn too_long(key: &str, max_characters: Option<usize>) -> Option<Finding> {
    let limit = max_characters?;
    let length = Some(key.chars().count()).filter(|length| *length > limit)?;
    let message = format!("the key has {length} characters, over the limit of {limit}");
    let finding =
        Finding::new(Code::KeyTooLong, Severity::Error, message, "shorten its parts, or send a hash of them");
    Some(Finding { text: vec![key.to_owned()], ..finding })
}

/// What in a key looks new on every call.
pub(super) fn entropy(key: &str) -> Option<Cause> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| pattern(INSTANT));
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(^|[^a-z])(req|request|trace|nonce|rand|random|chatcmpl)[-_]?(id)?[-_:=]?([a-z]*\d){3}|\d{9}",
        )
    });
    if TIME.is_match(key) && !UUID.is_match(key) {
        return Some(Cause::Timestamp);
    }
    let has_random = key.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random);
    (has_random || UUID.is_match(key) || ID.is_match(key)).then_some(Cause::Id)
}

/// Whether a word is hexadecimal, or has many parts that are mostly unpronounceable. `FaqBotV2` is not.
pub(super) fn is_random(word: &str) -> bool {
    static PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-i)[A-Z]?[a-z]+|[A-Z]+|\d+"));
    static SPOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern("^(gpt|[^aeiouy]{0,3}([aeiouy]+[^aeiouy]{0,3})+)$"));
    if word.len() < 6 {
        return false;
    }
    let parts: Vec<&str> = PART.find_iter(word).map(|part| part.as_str()).collect();
    let spoken: usize =
        parts.iter().filter(|part| part.len() >= 3 && SPOKEN.is_match(part)).map(|part| part.len()).sum();
    let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit());
    match word.len() {
        ..8 => parts.len() >= if is_hex { 3 } else { 4 } && spoken == 0,
        _ => (is_hex && parts.len() >= 2) || (parts.len() >= 3 && 3 * spoken < word.len()),
    }
}
