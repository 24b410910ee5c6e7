//! Which columns label a request, and whose values may be shown without the user naming them.

use super::names::folded;

/// The kinds of label whose values are shown, by their folded names. Any other column may name a person.
const KNOWN: &str = "app appname appid application service servicename serviceversion team teamid teamname \
    teamalias userapikeyteamalias project projectid projectname workspace workspaceid release version \
    appversion cliversion promptname promptversion environment env deploymentenvironment \
    deploymentenvironmentname region feature modelgroup backend variant";
/// The same, unless a format reads them as a field. These may also end in `name` or `id`.
const ALSO_KNOWN: &str = "app application service team project workspace release environment region feature \
    backend variant deployment provider stage cluster zone namespace component product workflow pipeline \
    usecase experiment build commit revision";
const TAG_LISTS: &str = "tags tag requesttags labels";
/// Objects whose members may be labels.
const HOLDERS: &str = "metadata properties propertiess attributes results requestmetadata spendlogsmetadata \
    requestermetadata labels tags";

/// Parts of the names of columns that hold a request's own text, secrets or place in a session, and
/// not its sender. Leaving them out saves work; privacy does not rest on this list.
const CONTENT_PARTS: &str = "key secret token passw cookie signature session conversation thread path file \
    cwd branch url uri prompt message content text input output query question answer response completion \
    instruction body summary comment description";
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
    /// It is kept only if it has a few short values that repeat, and they are shown by number.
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
    if has_meaning || folded.is_empty() || name.len() > MAX_CHARS {
        return None;
    }
    let stem = folded.strip_suffix(b"name").or(folded.strip_suffix(b"id")).unwrap_or(&folded);
    if is_listed(ALSO_KNOWN, stem) {
        return Some(LabelKind::Known);
    }
    (!has_part(CONTENT_PARTS, &folded) && !has_part(OUTCOME_PARTS, &folded)).then_some(LabelKind::Other)
}

pub(super) fn holds_labels(folded: &[u8]) -> bool {
    is_listed(HOLDERS, folded)
}

/// Whether a value suits its kind of label. One that will be shown must not read as a path, an
/// address or a key, and one that will be numbered must not be a measurement or a sentence.
pub(super) fn is_label(value: &str, kind: LabelKind) -> bool {
    let is_short = value.chars().count() <= MAX_CHARS && !value.contains(['\n', '{', '[']);
    let is_private = || {
        value.contains(['@', '\\'])
            || value.contains("://")
            || value.starts_with(['/', '~'])
            || value.starts_with("sk-")
            || value.parse::<std::net::IpAddr>().is_ok()
    };
    match kind {
        LabelKind::Chosen => true,
        LabelKind::Known | LabelKind::Tags => is_short && !is_private(),
        LabelKind::Other => {
            is_short
                && value.split(' ').count() <= 3
                && value.contains(char::is_alphabetic)
                && !value.contains(['/', '?', '!', ':'])
        }
    }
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
