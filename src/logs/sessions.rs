//! Agents' sessions, where a call's start, model and conversation are on other lines than its usage.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::counts::Counts;
use super::fields::{Fields, YES};
use super::formats::{Field, Session};
use super::record::Record;
use super::request::Event;
use super::skip::Skip;
use super::stamp::Reading;
use crate::units::Time;

/// A fork's copies of its parent's lines follow each other faster than any model answers.
const COPY_GAP: Time = Time(500_000);

/// What one line says about its session.
pub(super) struct SessionLine {
    time: Option<Time>,
    /// A hash of the session and sub-agent that the line is in; 0 where a file has only one.
    thread: u64,
    kind: LineKind,
}

enum LineKind {
    /// A message or a tool's result, after which the next call starts.
    Input(Event),
    /// A part of the model's answer.
    Answer,
    Compaction,
    Opening {
        id: String,
        parent: Option<String>,
        provider: String,
        labels: String,
    },
    Model(String),
    /// A call's usage, with a hash of the session's usage so far.
    Usage(u64),
    /// The end of a stream, with the final output of the call before.
    FinalOutput(u32),
    Other,
}

impl SessionLine {
    #[inline]
    pub(super) fn read(fields: &Fields, labels: &str) -> Option<Self> {
        let (thread, kind) = match fields.format().session {
            Some(Session::ClaudeCode) => claude_code_line(fields),
            Some(Session::Codex) => (0, codex_line(fields, labels)),
            None if fields.is(Field::Subkind, &["message_delta"]) => {
                (0, LineKind::FinalOutput(fields.count(Field::Output).ok()??.try_into().ok()?))
            }
            None => return None,
        };
        let time = fields.start().ok().and_then(|start| start.stamp.reading.unambiguous());
        Some(Self { time, thread, kind })
    }

    /// The output of the call before, if this line only completes that.
    pub(super) fn final_output(&self) -> Option<u32> {
        if let LineKind::FinalOutput(tokens) = self.kind { Some(tokens) } else { None }
    }
}

fn claude_code_line(fields: &Fields) -> (u64, LineKind) {
    let thread =
        (fields.hash(Field::Conversation), fields.hash(Field::Agent), fields.is(Field::Sidechain, YES));
    let kind = match fields.text(Field::Kind) {
        Some("user") if fields.has(Field::ToolResult) => LineKind::Input(Event::Tool),
        Some("user") => LineKind::Input(Event::User),
        _ if fields.is(Field::Subkind, &["compact_boundary"]) => LineKind::Compaction,
        _ => LineKind::Other,
    };
    (FxBuildHasher.hash_one(thread).max(1), kind)
}

fn codex_line(fields: &Fields, labels: &str) -> LineKind {
    let text = |field| fields.text(field).unwrap_or_default();
    match (text(Field::Kind), text(Field::Subkind)) {
        ("session_meta", _) => LineKind::Opening {
            id: text(Field::Conversation).to_owned(),
            parent: fields.text(Field::Parent).map(str::to_owned),
            provider: text(Field::Provider).to_owned(),
            labels: labels.to_owned(),
        },
        ("turn_context", _) if fields.has(Field::Model) => LineKind::Model(text(Field::Model).to_owned()),
        ("compacted", _) => LineKind::Compaction,
        ("event_msg", "token_count") => LineKind::Usage(fields.hash(Field::RunningUsage)),
        ("event_msg", "user_message") => LineKind::Input(Event::User),
        ("response_item", "message") if text(Field::Role) != "assistant" => LineKind::Input(Event::User),
        ("response_item", item) if item.ends_with("_output") => LineKind::Input(Event::Tool),
        ("response_item", item) if item == "message" || item == "reasoning" || item.ends_with("_call") => {
            LineKind::Answer
        }
        _ => LineKind::Other,
    }
}

/// What a Codex session's opening lines say of all its calls.
#[derive(Default)]
pub(super) struct Rollout {
    /// Also its cache key.
    pub(super) id: String,
    pub(super) model: String,
    pub(super) provider: String,
    pub(super) labels: String,
    /// A hash of the session that it and its forks descend from.
    root: u64,
    /// A fork's own start, and the time of its last line so far, while it is copying its parent.
    copying: Option<(Time, Time)>,
    /// A hash of the last usage in the file.
    last_usage: Option<u64>,
}

/// The calls of one agent, one after another.
#[derive(Default)]
struct Thread {
    /// The latest input that no call has answered.
    input: Option<(Time, Event)>,
    /// The input that the answer under way is to, and when its last part came.
    answering: Option<((Time, Event), Time)>,
    /// The id and start of the last call.
    last_call: Option<(u64, Option<Time>)>,
    last_model: u64,
    /// How many times its prompt has started afresh.
    resets: u32,
    is_reset: bool,
}

#[derive(Default)]
pub(super) struct Sessions {
    threads: FxHashMap<u64, Thread>,
    pub(super) rollout: Rollout,
    /// For each fork, the session that it descends from.
    roots: FxHashMap<u64, u64>,
    /// Hashes of the running totals that have been counted.
    counted: FxHashSet<u64>,
}

impl Sessions {
    pub(super) fn start_file(&mut self) {
        self.threads.clear();
        self.rollout = Rollout::default();
    }

    /// Takes in a line, whether or not it is a call.
    pub(super) fn note(&mut self, line: &SessionLine) {
        if let (Some((_, last)), Some(time)) = (&mut self.rollout.copying, line.time) {
            match time - *last < COPY_GAP {
                true => *last = time.max(*last),
                false => self.rollout.copying = None,
            }
        }
        let thread = self.threads.entry(line.thread).or_default();
        match (&line.kind, line.time) {
            (LineKind::Input(event), Some(time)) => thread.input = Some((time, *event)),
            (LineKind::Answer, Some(time)) => {
                let input = thread.answering.map(|(input, _)| input).or_else(|| thread.input.take());
                thread.answering = input.map(|input| (input, time));
            }
            (LineKind::Compaction, _) => thread.is_reset = true,
            (LineKind::Model(model), _) => {
                self.rollout.model.clone_from(model);
                // An answer that was interrupted is never followed by its usage.
                thread.answering =
                    thread.answering.filter(|_| thread.input.is_none_or(|(_, event)| event != Event::User));
            }
            (LineKind::Opening { id, parent, provider, labels }, time) => {
                self.open(id, parent.as_deref(), time);
                if self.rollout.id == *id {
                    (self.rollout.provider, self.rollout.labels) = (provider.clone(), labels.clone());
                }
            }
            _ => {}
        }
    }

    fn open(&mut self, id: &str, parent: Option<&str>, time: Option<Time>) {
        let root_of = |id: &str| {
            let hash = FxBuildHasher.hash_one(id);
            self.roots.get(&hash).copied().unwrap_or(hash)
        };
        let copying = time.map(|time| (time, time));
        let rollout = &mut self.rollout;
        if rollout.id == id {
            return;
        }
        // A fork's own opening line is followed by a copy of its parent's.
        if !rollout.id.is_empty() && rollout.last_usage.is_none() {
            (rollout.root, rollout.copying) = (root_of(parent.unwrap_or(id)), rollout.copying.or(copying));
        } else {
            let root = root_of(parent.unwrap_or(id));
            *rollout =
                Rollout { id: id.to_owned(), root, copying: parent.and(copying), ..Rollout::default() };
            self.threads.clear();
        }
        self.roots.insert(FxBuildHasher.hash_one(&self.rollout.id), self.rollout.root);
    }

    /// Gives a call its start, latency and conversation, or says why it is not counted.
    pub(super) fn complete(
        &mut self,
        line: &SessionLine,
        record: &mut Record,
        model: &str,
    ) -> Result<(), Skip> {
        let Some(logged) = line.time else { return Ok(()) };
        if let LineKind::Usage(running) = line.kind {
            let Counts { input, cached, output, .. } = record.counts;
            let usage = FxBuildHasher.hash_one((running, input, cached, output));
            // Codex repeats a count whenever it reports its rate limits.
            if self.rollout.last_usage.replace(usage) == Some(usage) {
                return Err(Skip::Duplicate);
            }
            if self.is_copy(usage, running != 0, logged) {
                self.threads.remove(&line.thread);
                return Err(Skip::Duplicate);
            }
        }
        let thread = self.threads.entry(line.thread).or_default();
        // Claude Code writes each part of an answer on a line of its own, between the tools' results.
        if let Some((_, start)) = thread.last_call.filter(|(id, _)| *id != 0 && *id == record.ids.request) {
            record.request.total_s = start.map_or(f32::NAN, |start| (logged - start).secs() as f32);
            return Ok(());
        }
        let answered = thread.answering.take().or_else(|| thread.input.take().map(|input| (input, logged)));
        let answered = answered.filter(|((start, _), end)| start <= end);
        thread.last_call = Some((record.ids.request, answered.map(|((start, _), _)| start)));
        if let Some(((start, event), end)) = answered {
            record.start.stamp.reading = Reading::Certain(start);
            (record.request.event, record.request.total_s) = (event, (end - start).secs() as f32);
        }
        let model = FxBuildHasher.hash_one((model, &self.rollout.model)).max(1);
        let is_new_model = ![0, model].contains(&std::mem::replace(&mut thread.last_model, model));
        if std::mem::take(&mut thread.is_reset) || is_new_model {
            thread.resets += 1;
            record.request.event = Event::Reset;
        }
        record.ids.conversation =
            FxBuildHasher.hash_one((line.thread, &self.rollout.id, thread.resets)).max(1);
        if !self.rollout.id.is_empty() {
            record.ids.key = FxBuildHasher.hash_one(self.rollout.id.as_str()).max(1);
        }
        Ok(())
    }

    /// Whether a Codex call is a copy of one that a fork's parent, or another file, has.
    fn is_copy(&mut self, usage: u64, is_cumulative: bool, logged: Time) -> bool {
        // Copies may be stamped with the time of the fork, at which no such call was made.
        if self.rollout.copying.is_some_and(|(forked, _)| logged >= forked) {
            return true;
        }
        let is_new_in_family = self.counted.insert(FxBuildHasher.hash_one((self.rollout.root, usage)));
        let is_new_in_time = self.counted.insert(FxBuildHasher.hash_one((logged, usage)));
        !is_new_in_time || (is_cumulative && !is_new_in_family)
    }
}
