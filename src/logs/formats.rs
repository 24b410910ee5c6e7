//! Every log format, as the names of its fields. This table is the only place that knows them.
//!
//! Names are paths, separated by spaces, best first. Letter case and punctuation do not count, so
//! `usage.prompt_tokens` finds a nested field, a flattened column or `Usage Prompt Tokens`. A time
//! may state its unit after a colon; one that does not is also found with a unit as its suffix.

use Field::*;

/// What a value in a row can mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Start,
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
    Output,
    /// Output that `Output` leaves out.
    Reasoning,
    Model,
    Key,
    Conversation,
    Deployment,
    Machine,
    Prefix,
    Event,
    Retention,
    Id,
    Blocks,
    Tools,
    Instructions,
    Prompt,
    /// What the row records; see [`Format::inference`].
    Kind,
    Status,
    Fault,
    Success,
    Streamed,
    GatewayHit,
}

impl Field {
    pub(super) const COUNT: usize = GatewayHit as usize + 1;

    pub(super) fn is_time(self) -> bool {
        matches!(self, Start | FirstToken | End | Ttft | Total | Wait)
    }
}

/// The fields that `--column` can name.
pub(super) const COLUMNS: [(&str, Field); 21] = [
    ("time", Start),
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
    ("model", Model),
    ("key", Key),
    ("conversation", Conversation),
    ("deployment", Deployment),
    ("machine", Machine),
    ("retention", Retention),
    ("id", Id),
    ("hash_ids", Blocks),
    ("prompt", Prompt),
    ("status", Status),
];

pub(super) struct Format {
    pub(super) name: &'static str,
    /// A row is in this format if it has a name from each of these groups, of at most four.
    pub(super) marks: &'static [&'static str],
    /// Its own names. Those of [`PLAIN`] apply after them.
    pub(super) fields: &'static [(Field, &'static str)],
    /// Where its marks and fields may be nested.
    pub(super) under: &'static [&'static str],
    /// Names of [`PLAIN`] that mean something else here.
    pub(super) ignores: &'static str,
    /// The values of `Kind` that are requests to a language model.
    pub(super) inference: &'static [&'static str],
    /// Values of `Status` that mean failure, beside the usual words and HTTP codes.
    pub(super) failure: &'static [&'static str],
    /// What a reader of the results should know.
    pub(super) caveat: &'static str,
}

/// A row is in the first format whose marks it has.
pub(super) const FORMATS: [&Format; 10] =
    [&MOONCAKE, &OTLP, &LANGFUSE, &LITELLM, &AZURE, &CHAT, &ANTHROPIC, &RESPONSES, &BATCH_INPUT, &PLAIN];

/// The keys under which a JSON document keeps its list of rows.
pub(super) const ROW_LISTS: [&str; 10] =
    ["data", "observations", "records", "value", "logs", "rows", "results", "items", "requests", "spans"];

/// The keys of lists whose items hold further lists.
pub(super) const OUTER_LISTS: [&str; 4] = ["resourceSpans", "scopeSpans", "resource_spans", "scope_spans"];

const BLANK: Format = Format {
    name: "",
    marks: &[],
    fields: &[],
    under: &[""],
    ignores: "",
    inference: &[],
    failure: &[],
    caveat: "",
};

/// Alone, in a streamed event, in Batch output, or saved beside the request.
const ENVELOPES: &[&str] = &["", "response.", "response.body.", "request.", "body."];

const PLAIN: Format = Format {
    name: "plain columns",
    fields: &[
        (
            Start,
            "arrival arrival_time start_time started_at start dispatch request_time timestamp timestamp_utc \
             time time_utc datetime created_at created TimeGenerated TimeGenerated_UTC ts",
        ),
        (FirstToken, "first_token_time first_token_at"),
        (End, "end_time ended_at completed_at"),
        (Ttft, "ttft time_to_first_token first_token_latency"),
        (Total, "total_s:s total_ms:ms total_latency latency duration time_to_last_token response_time"),
        (Wait, "wait"),
        (Input, "input_tokens prompt_tokens context_tokens request_tokens input_length tokens_in"),
        (
            Cached,
            "cached_tokens cached_input_tokens input_cached_tokens cached_prompt_tokens cache_read_tokens \
             prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens",
        ),
        (Written, "written_tokens cache_write_tokens"),
        (Output, "output_tokens completion_tokens generated_tokens response_tokens output_length tokens_out"),
        (Model, "model model_name"),
        (Key, "prompt_cache_key cache_key key bucket_index bucket"),
        (Conversation, "conversation_id conversation session_id session thread_id"),
        (Deployment, "deployment deployment_name"),
        (Machine, "machine"),
        (Prefix, "prefix"),
        (Event, "event"),
        (Retention, "prompt_cache_retention retention"),
        (Id, "request_id id"),
        (Tools, "tools"),
        (Prompt, "messages prompt prompt_text"),
        (Status, "status status_code http_status"),
        (Fault, "error"),
        (Success, "success"),
        (Streamed, "stream"),
    ],
    ..BLANK
};

pub(super) const MOONCAKE: Format = Format {
    name: "Mooncake trace",
    marks: &["hash_ids"],
    fields: &[(Start, "timestamp:ms"), (Blocks, "hash_ids")],
    ..BLANK
};

const CHAT: Format = Format {
    name: "OpenAI Chat Completions",
    marks: &["usage.prompt_tokens choices"],
    fields: &[
        (Start, "created"),
        (Input, "usage.prompt_tokens"),
        (Cached, "usage.prompt_tokens_details.cached_tokens"),
        (Written, "usage.prompt_tokens_details.cache_write_tokens"),
        (Output, "usage.completion_tokens"),
        (Model, "model"),
        (Key, "prompt_cache_key"),
        (Retention, "prompt_cache_options.ttl prompt_cache_retention"),
        (Id, "id"),
        (Tools, "tools"),
        (Prompt, "messages"),
        (Kind, "object"),
    ],
    under: ENVELOPES,
    inference: &["chat.completion", "chat.completion.chunk", "text_completion"],
    ..BLANK
};

const RESPONSES: Format = Format {
    name: "OpenAI Responses",
    marks: &["usage.input_tokens object"],
    fields: &[
        (Start, "created_at"),
        (End, "completed_at"),
        (Input, "usage.input_tokens"),
        (Cached, "usage.input_tokens_details.cached_tokens"),
        (Written, "usage.input_tokens_details.cache_write_tokens usage.cache_write_tokens"),
        (Output, "usage.output_tokens"),
        (Model, "model"),
        (Key, "prompt_cache_key"),
        (Conversation, "conversation.id"),
        (Retention, "prompt_cache_options.ttl prompt_cache_retention"),
        (Id, "id"),
        (Tools, "tools"),
        (Instructions, "instructions"),
        (Prompt, "input"),
        (Status, "status"),
        (Fault, "error"),
    ],
    under: ENVELOPES,
    // It names a stored template.
    ignores: "prompt",
    ..BLANK
};

/// Its usage looks like that of Responses, but counts input differently.
const ANTHROPIC: Format = Format {
    name: "Anthropic Messages",
    marks: &["usage.cache_read_input_tokens"],
    fields: &[
        (UncachedInput, "usage.input_tokens"),
        (Cached, "usage.cache_read_input_tokens"),
        (Written, "usage.cache_creation_input_tokens"),
        (Output, "usage.output_tokens"),
        (Model, "model"),
        (Id, "id"),
    ],
    under: &["", "response.", "message."],
    ..BLANK
};

/// Known only so that it can be turned away with advice.
pub(super) const BATCH_INPUT: Format =
    Format { name: "OpenAI Batch input", marks: &["custom_id", "body"], ..BLANK };

const AZURE: Format = Format {
    name: "Azure OpenAI request usage",
    marks: &[
        "TimeGenerated TimeGenerated_UTC TimeGenerated_Local_Time properties properties_s resourceId",
        "category properties.promptTokens properties_s.promptTokens",
    ],
    fields: &[
        (Start, "TimeGenerated TimeGenerated_UTC TimeGenerated_Local_Time"),
        (Ttft, "timeToFirstTokenMs:ms"),
        (Total, "timeToLastTokenMs:ms"),
        (Input, "promptTokens"),
        (Cached, "cachedTokens"),
        (Output, "generatedTokens"),
        (Model, "modelName"),
        (Deployment, "modelDeploymentName"),
        (Id, "correlationId"),
        (Kind, "category"),
        (Status, "resultSignature"),
    ],
    under: &["", "properties.", "properties_s."],
    inference: &["AzureOpenAIRequestUsage"],
    caveat: "Azure does not document whether a row's time is the start or the end of its request; it is read as the start.",
    ..BLANK
};

const LITELLM: Format = Format {
    name: "LiteLLM",
    marks: &[
        "startTime",
        "prompt_tokens",
        "call_type spend completionStartTime metadata metadata.usage_object.prompt_tokens_details.cached_tokens",
    ],
    fields: &[
        (Start, "startTime"),
        (FirstToken, "completionStartTime"),
        (
            Cached,
            "metadata.usage_object.prompt_tokens_details.cached_tokens \
             metadata.additional_usage_values.cache_read_input_tokens \
             metadata.additional_usage_values.prompt_tokens_details.cached_tokens \
             response.usage.prompt_tokens_details.cached_tokens",
        ),
        (
            CachedOmitsZero,
            "metadata.additional_usage_values metadata.additional_usage_values.cache_read_input_tokens",
        ),
        (
            Written,
            "metadata.usage_object.prompt_tokens_details.cache_write_tokens \
             metadata.additional_usage_values.cache_creation_input_tokens",
        ),
        (Key, "model_parameters.prompt_cache_key proxy_server_request.prompt_cache_key"),
        (
            Retention,
            "model_parameters.prompt_cache_options.ttl model_parameters.prompt_cache_retention \
             proxy_server_request.prompt_cache_options.ttl proxy_server_request.prompt_cache_retention",
        ),
        (Conversation, "session_id trace_id"),
        (Deployment, "model_id api_base"),
        (Tools, "model_parameters.tools"),
        (Kind, "call_type"),
        (Status, "status metadata.status"),
        (GatewayHit, "cache_hit"),
    ],
    ignores: "cache_key response_time",
    inference: &[
        "completion",
        "acompletion",
        "text_completion",
        "atext_completion",
        "responses",
        "aresponses",
        "anthropic_messages",
    ],
    ..BLANK
};

const LANGFUSE: Format = Format {
    name: "Langfuse observations",
    marks: &["usageDetails usageDetails.input traceId", "usageDetails usageDetails.input type", "startTime"],
    fields: &[
        (Start, "startTime"),
        (FirstToken, "completionStartTime"),
        (UncachedInput, "usageDetails.input usage.input"),
        (
            Cached,
            "usageDetails.input_cached_tokens usageDetails.input_cache_read usageDetails.cache_read_input_tokens",
        ),
        (
            Written,
            "usageDetails.input_cache_write_tokens usageDetails.input_cache_creation usageDetails.cache_creation_input_tokens",
        ),
        (Output, "usageDetails.output usage.output"),
        (Reasoning, "usageDetails.output_reasoning_tokens usageDetails.output_reasoning"),
        (Model, "model providedModelName"),
        (Key, "modelParameters.prompt_cache_key"),
        (Retention, "modelParameters.prompt_cache_retention"),
        (Conversation, "sessionId traceId"),
        (Prompt, "input"),
        (Kind, "type"),
        (Status, "level"),
    ],
    // The units of its latencies vary between versions.
    ignores: "latency time_to_first_token",
    inference: &["GENERATION"],
    ..BLANK
};

const OTLP: Format = Format {
    name: "OpenTelemetry spans",
    marks: &["startTimeUnixNano gen_ai.usage.input_tokens gen_ai.operation.name"],
    fields: &[
        (Start, "startTimeUnixNano:ns"),
        (End, "endTimeUnixNano:ns"),
        (Ttft, "gen_ai.response.time_to_first_chunk:s"),
        (Input, "gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens"),
        (Cached, "gen_ai.usage.cache_read.input_tokens"),
        (Written, "gen_ai.usage.cache_write.input_tokens gen_ai.usage.cache_creation.input_tokens"),
        (Output, "gen_ai.usage.output_tokens gen_ai.usage.completion_tokens"),
        (Model, "gen_ai.response.model gen_ai.request.model"),
        (Conversation, "gen_ai.conversation.id"),
        (Deployment, "server.address"),
        (Id, "spanId"),
        (Tools, "gen_ai.tool.definitions"),
        (Instructions, "gen_ai.system_instructions"),
        (Prompt, "gen_ai.input.messages"),
        (Kind, "gen_ai.operation.name"),
        (Status, "status.code status.status_code"),
        (Fault, "error.type"),
    ],
    under: &["", "attributes."],
    ignores: "status",
    inference: &["chat", "text_completion", "generate_content"],
    failure: &["2", "2.0", "STATUS_CODE_ERROR"],
    ..BLANK
};
