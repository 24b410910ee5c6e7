//! What a format is: names for fields, and a few facts about how its rows are written.

use Field::*;

/// What a value in a row can mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::logs) enum Field {
    Start,
    /// The day, where `Start` is missing or is only a time of day.
    Date,
    /// The instant of the first token.
    FirstToken,
    End,
    Ttft,
    Total,
    Wait,
    Input,
    /// Input that leaves out what was read from the cache or written to it.
    UncachedInput,
    Cached,
    /// Where this is present, a missing cached count means 0.
    CachedOmitsZero,
    Written,
    Written5m,
    Written30m,
    Written1h,
    Written12h,
    Output,
    /// Reasoning that `Output` leaves out, unless the total shows otherwise.
    Reasoning,
    /// Reasoning that `Output` includes, unless the total shows otherwise.
    IncludedReasoning,
    /// Input and output together.
    TotalTokens,
    /// How many calls the row sums.
    Calls,
    /// In dollars.
    Cost,
    Tier,
    /// Where this is present and not false, the tier is batch.
    Batch,
    Model,
    Provider,
    Key,
    Conversation,
    Deployment,
    Machine,
    Prefix,
    Event,
    Retention,
    Id,
    /// The id of the turn before, or of the session that this one was forked from.
    Parent,
    Blocks,
    Tools,
    Instructions,
    Prompt,
    /// A list, each of whose items is a row together with the fields beside the list.
    Items,
    /// What the row records; see [`Format::inference`].
    Kind,
    /// Something that shows which API was called.
    Api,
    Status,
    Fault,
    Success,
    Streamed,
    /// In an agent's session: the finer kind of a line, and who wrote its message.
    Subkind,
    Role,
    /// The sub-agent that a line belongs to, and whether it belongs to one.
    Agent,
    Sidechain,
    /// Where this is present, the line holds a tool's result.
    ToolResult,
    /// The session's usage so far.
    RunningUsage,
    GatewayHit,
}

impl Field {
    pub(in crate::logs) const COUNT: usize = GatewayHit as usize + 1;

    pub(in crate::logs) fn is_time(self) -> bool {
        matches!(self, Start | Date | FirstToken | End | Ttft | Total | Wait)
    }

    /// Whether it counts by being there, whatever its value.
    pub(in crate::logs) fn is_presence(self) -> bool {
        matches!(self, CachedOmitsZero | ToolResult)
    }
}

/// The fields that count written tokens of one lifetime, with the retention policy that has it.
pub(in crate::logs) const WRITES_BY_LIFETIME: [(Field, &str); 4] =
    [(Written5m, "5m"), (Written30m, "30m"), (Written1h, "1h"), (Written12h, "12h")];

/// The fields that `--column` can name.
pub(in crate::logs) const COLUMNS: [(&str, Field); 29] = [
    ("time", Start),
    ("date", Date),
    ("first_token_time", FirstToken),
    ("end_time", End),
    ("ttft", Ttft),
    ("total", Total),
    ("wait", Wait),
    ("input_tokens", Input),
    ("uncached_tokens", UncachedInput),
    ("cached_tokens", Cached),
    ("written_tokens", Written),
    ("output_tokens", Output),
    ("total_tokens", TotalTokens),
    ("calls", Calls),
    ("cost", Cost),
    ("tier", Tier),
    ("model", Model),
    ("provider", Provider),
    ("key", Key),
    ("conversation", Conversation),
    ("deployment", Deployment),
    ("machine", Machine),
    ("prefix", Prefix),
    ("event", Event),
    ("retention", Retention),
    ("id", Id),
    ("hash_ids", Blocks),
    ("prompt", Prompt),
    ("status", Status),
];

/// An agent whose lines make sense only together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::logs) enum Session {
    ClaudeCode,
    Codex,
}

pub(in crate::logs) struct Format {
    pub(in crate::logs) name: &'static str,
    /// A row is in this format if it has a name from each of these groups, of at most four.
    pub(in crate::logs) marks: &'static [&'static str],
    /// A row that has one of these names is not in this format, whatever its marks.
    pub(in crate::logs) unless: &'static str,
    /// Its own names. Those of the plain format apply after them.
    pub(in crate::logs) fields: &'static [(Field, &'static str)],
    /// Where its marks and fields may be nested.
    pub(in crate::logs) under: &'static [&'static str],
    /// Names of the plain format that mean something else here.
    pub(in crate::logs) ignores: &'static str,
    /// Fields that are labels in this format alone, each with the name to show.
    pub(in crate::logs) labels: &'static [(Field, &'static str)],
    /// The values of `Kind` that are requests to a language model.
    pub(in crate::logs) inference: &'static [&'static str],
    /// Values of `Status` that mean failure, beside the usual words and HTTP codes.
    pub(in crate::logs) failure: &'static [&'static str],
    /// Who served its requests, if only one provider writes it.
    pub(in crate::logs) provider: &'static str,
    /// Rows with one id are one call, even if their times differ.
    pub(in crate::logs) repeats_calls: bool,
    /// Each row sums the calls of a period, whether or not it says how many.
    pub(in crate::logs) is_summed: bool,
    /// It passes on each provider's counts, so its input may leave out what was cached.
    pub(in crate::logs) relays_counts: bool,
    /// What it calls the first token is the first event of the stream.
    pub(in crate::logs) stamps_first_event: bool,
    /// Every row must have block ids and both token counts.
    pub(in crate::logs) is_trace: bool,
    /// The size of its blocks, if it is not the default.
    pub(in crate::logs) block_tokens: Option<u32>,
    pub(in crate::logs) session: Option<Session>,
    /// What a reader of the results should know.
    pub(in crate::logs) caveat: &'static str,
}

/// What shows that a row has counts of its own, though its other names are those of a wrapper.
pub(super) const OWN_COUNTS: &str = "/input_tokens /prompt_tokens /usage.prompt_tokens";

pub(super) const BLANK: Format = Format {
    name: "",
    marks: &[],
    unless: "",
    fields: &[],
    under: &[""],
    ignores: "",
    labels: &[],
    inference: &[],
    failure: &[],
    provider: "",
    repeats_calls: false,
    is_summed: false,
    relays_counts: false,
    stamps_first_event: false,
    is_trace: false,
    block_tokens: None,
    session: None,
    caveat: "",
};
