//! The kinds of loss, and the words for each.

use super::analysis::Analysis;
use super::cause;
use super::matches::Match;
use crate::check::finding::{Cause, Code, Finding, NO_BREAKPOINTS_ON_PTUS, Severity};

/// Tokens that one request does not read from the cache.
pub(super) struct Loss {
    pub(super) request: usize,
    pub(super) kind: LossKind,
    pub(super) tokens: u32,
    /// The match that it is measured against; with itself where there is no other request.
    pub(super) from: Match,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum LossKind {
    /// Its text parts from an earlier prompt's, and then repeats it.
    Divergence(Cause),
    /// It states the time, which will change.
    Time,
    /// It shares less than the minimum.
    Short,
    /// It shares about the minimum, by an approximate count.
    NearMinimum,
    /// The setting with this index differs.
    Setting(usize),
    /// Its key is not that of its previous turn.
    KeyChanged,
    /// It has no breakpoint at all.
    NoBreakpoints,
    /// An entry is there, at a place where it does not look.
    NotLookedUp,
    /// It marks the shared prefix, but has too many later breakpoints for that one to be written.
    NotWritten,
    /// No earlier request wrote an entry at the end of the shared prefix.
    Unmarked,
    /// The same for the opening instructions, which the provider may write unasked.
    UnmarkedInstructions,
}

impl LossKind {
    pub(super) fn code(self) -> Code {
        match self {
            Self::Divergence(_) => Code::PrefixDiverges,
            Self::Time => Code::PrefixHasTime,
            Self::Short | Self::NearMinimum => Code::PrefixShort,
            Self::Setting(_) => Code::SettingChanges,
            Self::KeyChanged => Code::KeyRotates,
            Self::NoBreakpoints
            | Self::NotLookedUp
            | Self::NotWritten
            | Self::Unmarked
            | Self::UnmarkedInstructions => Code::BreakpointMissing,
        }
    }
}

impl Loss {
    pub(super) fn describe(&self, analysis: &Analysis, severity: Severity) -> Finding {
        let (traffic, prompt) = (analysis.traffic, analysis.prompt(self.request));
        let (message, help) = self.words(analysis);
        let mut finding = Finding::new(self.kind.code(), severity, message, help);
        finding.token_offset = Some(self.from.tokens as usize);
        finding.tokens_lost = (finding.code != Code::PrefixShort).then_some(self.tokens as usize);
        finding.cause = match self.kind {
            LossKind::Divergence(cause) => Some(cause),
            LossKind::Time => Some(Cause::Timestamp),
            _ => None,
        };
        if matches!(self.kind, LossKind::Divergence(_) | LossKind::Short) && self.from.other != self.request {
            finding.text =
                cause::excerpts(analysis.pieces, [prompt, analysis.prompt(self.from.other)]).texts.into();
        }
        let field = match self.kind {
            LossKind::Setting(index) => self.setting(analysis, index).to_owned(),
            LossKind::KeyChanged => "prompt_cache_key".to_owned(),
            _ if finding.code == Code::BreakpointMissing => prompt.field_at(self.last_shared_piece(analysis)),
            _ => prompt.field_at(self.from.pieces),
        };
        traffic.at(traffic.requests[self.request].line, field, finding)
    }

    fn setting<'a>(&self, analysis: &Analysis<'a>, index: usize) -> &'a str {
        analysis.traffic.settings().nth(index).map_or("", |(path, _)| path)
    }

    /// The start of the next message is shared too, but a marker belongs on the text before that.
    fn last_shared_piece(&self, analysis: &Analysis) -> usize {
        const NEXT_OPENING_TOKENS: u32 = 32;
        let (blocks, end) = (&analysis.prompt(self.request).blocks, self.from.tokens);
        let block = blocks.iter().find(|block| block.end_tokens + NEXT_OPENING_TOKENS >= end);
        block.map_or(0, |block| block.end_pieces - 1)
    }

    /// The message and the help.
    fn words(&self, analysis: &Analysis) -> (String, String) {
        let (traffic, lost, shared) = (analysis.traffic, self.tokens, self.from.tokens);
        let (model, line) = (&traffic.model, traffic.requests[self.from.other].line);
        let (name, least) = (model.name(), traffic.matching().shortest_read());
        let (marker, spelt) = match model.api.needs_marker {
            true => {
                ("cache_control", r#""cache_control": {"type": "ephemeral"} (in Converse, a `cachePoint`)"#)
            }
            false => ("prompt_cache_breakpoint", r#""prompt_cache_breakpoint": {"mode": "explicit"}"#),
        };
        let mark_it = match traffic.takes_breakpoints() {
            true => format!("end a content block there, and mark it in every request with {spelt}"),
            false => NO_BREAKPOINTS_ON_PTUS.to_owned(),
        };
        let lengthen =
            "put more of what requests share at the start of the prompt, ahead of anything that changes";
        let move_it = "move what changes after the text that stays the same";
        let (message, help) = match self.kind {
            LossKind::Divergence(Cause::RewrittenHistory) => (
                format!(
                    "an earlier turn was rewritten or dropped: the prompt parts from that of line {line} \
                     at token {shared}, which loses {lost} cached tokens"
                ),
                "only add to a conversation; when it must be trimmed, trim a lot and seldom",
            ),
            LossKind::Divergence(cause) => (
                format!(
                    "the prompt parts from that of line {line} at token {shared}, likely at {}, which \
                     loses {lost} cached tokens",
                    cause.phrase()
                ),
                match cause {
                    Cause::ReorderedTools => "sort the tools by name",
                    Cause::ReorderedFields => "write JSON with its fields in a fixed order",
                    Cause::ChangedTools => "send the same tools every time",
                    Cause::Whitespace => "build the prompt the same way every time",
                    _ => move_it,
                },
            ),
            LossKind::Time => (
                format!(
                    "the prompt seems to hold a timestamp at token {shared}; it stays the same in these \
                     requests, but each change would lose {lost} cached tokens"
                ),
                move_it,
            ),
            LossKind::Short => (
                format!("the shared prefix has {shared} tokens, under the {least} that caching needs"),
                lengthen,
            ),
            LossKind::NearMinimum => (
                format!(
                    "the shared prefix has about {shared} tokens, too near the {least} that {name} needs \
                     for an approximate count to tell"
                ),
                "count it with the vendor's API, or put more of what requests share at the start of the \
                 prompt",
            ),
            LossKind::Setting(index) => match self.setting(analysis, index) {
                "images" => (
                    format!(
                        "this request or that of line {line} has images and the other has none, which \
                         changes the hidden prefix and loses {lost} cached tokens"
                    ),
                    "keep a conversation's images once it has any",
                ),
                setting => (
                    format!(
                        "`{setting}` differs from that of line {line}, which changes the hidden prefix \
                         and loses {lost} cached tokens"
                    ),
                    "keep the setting the same for a whole conversation, and for requests that share a \
                     prefix",
                ),
            },
            LossKind::KeyChanged => (
                format!("the conversation of line {line} changes its key, which loses {lost} cached tokens"),
                "choose the key once for a conversation, from nothing that changes between turns",
            ),
            LossKind::NoBreakpoints => (
                format!(
                    "the request has no `{marker}` and no implicit breakpoint, so it reuses none of a \
                     shared prefix of {shared} tokens"
                ),
                &*mark_it,
            ),
            LossKind::NotLookedUp => (
                format!(
                    "an earlier request cached this prefix, but this one does not look for it there, \
                     which loses {lost} cached tokens"
                ),
                match model.api.needs_marker {
                    true => {
                        "keep the previous request's last marker too; a marker looks back only a few blocks"
                    }
                    false => {
                        "keep the previous request's last marker too, and mark the end of the shared prefix"
                    }
                },
            ),
            LossKind::NotWritten => (
                format!(
                    "only a request's latest breakpoints are written, and the one on the shared prefix is \
                     not among them, which loses {lost} cached tokens"
                ),
                "remove the markers on text that changes; the implicit breakpoint counts as one",
            ),
            LossKind::Unmarked => (
                format!(
                    "no breakpoint marks the end of a shared prefix of {shared} tokens, so {lost} of them \
                     are not reused"
                ),
                &*mark_it,
            ),
            LossKind::UnmarkedInstructions => (
                format!(
                    "no breakpoint marks the opening instructions, so {lost} tokens may not be reused; \
                     the evidence conflicts: the guide says that they are not, and some users have seen \
                     that they are"
                ),
                &*mark_it,
            ),
        };
        (message, help.to_owned())
    }
}
