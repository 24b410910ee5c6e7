//! Which columns label a request, and which are too private to show unless the user names them.

use super::names::folded;

/// Columns that say where a request came from, by their folded names.
const KNOWN: &str = "app appname appid application service servicename serviceversion team teamid teamname \
    teamalias userapikeyteamalias project projectid projectname workspace workspaceid release version \
    appversion cliversion promptname promptversion environment env deploymentenvironment \
    deploymentenvironmentname region feature modelgroup backend variant originator";
const TAG_LISTS: &str = "tags tag requesttags labels";
/// Objects whose members may be labels.
const HOLDERS: &str = "metadata properties propertiess attributes results requestmetadata spendlogsmetadata \
    requestermetadata labels tags";

/// Parts of the names of columns that may identify a person, or hold a secret, a path or a prompt.
const PRIVATE_PARTS: &str = "key user mail customer account owner author person member employee login \
    caller client identity principal phone address secret token passw auth credential cookie signature \
    session conversation thread path file dir folder cwd branch repo url uri host prompt message content \
    text input output query question answer request response completion instruction system body title \
    summary comment note description subject";
const PRIVATE_NAMES: &str = "name firstname lastname fullname displayname username surname ip who sub msg q";
/// Parts of the names of columns that record how a request went. Grouping by them explains nothing.
const OUTCOME_PARTS: &str = "cache hit miss status reason error result outcome time date cost finish";

const MAX_CHARS: usize = 64;
const NAME_END: char = '\u{1f}';
const VALUE_END: char = '\u{1e}';

/// Why a column is taken as a label.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LabelKind {
    /// The user named it.
    Chosen,
    Known,
    /// A list of tags, such as `app:support` and `beta`.
    Tags,
    /// Nothing speaks against its name. It is kept only if it has a few short values that repeat.
    Other,
}

const KINDS: [LabelKind; 4] = [LabelKind::Chosen, LabelKind::Known, LabelKind::Tags, LabelKind::Other];

fn is_listed(list: &str, folded: &[u8]) -> bool {
    list.split(' ').any(|name| name.as_bytes() == folded)
}

fn has_part(list: &str, folded: &[u8]) -> bool {
    let name = String::from_utf8_lossy(folded);
    list.split(' ').any(|part| name.contains(part))
}

/// What kind of label a column of this name may be. `has_meaning` says that it is read as a field.
pub(super) fn kind_of(name: &str, has_meaning: bool) -> Option<LabelKind> {
    let folded = folded(name);
    if is_listed(KNOWN, &folded) {
        return Some(LabelKind::Known);
    }
    if is_listed(TAG_LISTS, &folded) {
        return Some(LabelKind::Tags);
    }
    // The lists are English, so they cannot vouch for a name in another script.
    let is_ruled_out = has_meaning
        || folded.is_empty()
        || !name.is_ascii()
        || name.len() > MAX_CHARS
        || folded.ends_with(b"id")
        || is_listed(PRIVATE_NAMES, &folded)
        || has_part(PRIVATE_PARTS, &folded)
        || has_part(OUTCOME_PARTS, &folded);
    (!is_ruled_out).then_some(LabelKind::Other)
}

pub(super) fn holds_labels(folded: &[u8]) -> bool {
    is_listed(HOLDERS, folded)
}

/// Whether a value reads as a name, and not as a path, an address, a key or a sentence.
pub(super) fn is_showable(value: &str, kind: LabelKind) -> bool {
    let is_private = value.chars().count() > MAX_CHARS
        || value.contains(['@', '\\', '\n', '{', '['])
        || value.contains("://")
        || value.starts_with(['/', '~'])
        || value.starts_with("sk-")
        || value.parse::<std::net::IpAddr>().is_ok();
    let is_word = || {
        value.split(' ').count() <= 3
            && value.len() <= 30
            && value.contains(char::is_alphabetic)
            && !value.contains(['/', '?', '!', ':'])
    };
    kind == LabelKind::Chosen || (!is_private && (kind != LabelKind::Other || is_word()))
}

/// Adds a label to those of a row. They are kept as one string, which most rows share with many others.
#[inline]
pub(super) fn push(labels: &mut String, kind: LabelKind, name: &str, value: &str) {
    labels.push(char::from(kind as u8));
    labels.push_str(name);
    labels.push(NAME_END);
    labels.push_str(value);
    labels.push(VALUE_END);
}

/// The kind, name and value of each label that was pushed.
pub(super) fn each(labels: &str) -> impl Iterator<Item = (LabelKind, &str, &str)> {
    labels.split(VALUE_END).filter_map(|label| {
        let kind = *KINDS.get(usize::from(*label.as_bytes().first()?))?;
        label[1..].split_once(NAME_END).map(|(name, value)| (kind, name, value))
    })
}

/// The tags of a list, however it is written, each with its family if it has one.
pub(super) fn tags(list: &str) -> impl Iterator<Item = (Option<&str>, &str)> {
    fn bare(text: &str) -> &str {
        text.trim_matches(|c: char| c.is_whitespace() || "[]{}\"'".contains(c))
    }
    list.split([',', ';', '|']).map(bare).filter(|tag| !tag.is_empty()).map(|tag| {
        match tag.split_once([':', '=']) {
            Some((family, value)) if !value.starts_with("//") => (Some(bare(family)), bare(value)),
            _ => (None, tag),
        }
    })
}

/// Text without control characters, cut to a length.
pub(super) fn printable(text: &str, chars: usize) -> String {
    text.chars().filter(|c| !c.is_control()).take(chars).collect()
}
