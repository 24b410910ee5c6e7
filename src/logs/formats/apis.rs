//! Providers' own responses and usage exports.

use super::format::Field::*;
use super::format::{BLANK, Format, OWN_COUNTS};

/// Alone, in a streamed event, in Batch output, or saved beside the request.
const ENVELOPES: &[&str] = &["", "response.", "response.body.", "request.", "body."];

/// DeepSeek, OpenRouter and most other services answer in this format too.
pub(super) const CHAT: Format = Format {
    name: "OpenAI Chat Completions",
    marks: &["usage.prompt_tokens choices"],
    fields: &[
        (Start, "created"),
        (Input, "usage.prompt_tokens"),
        (
            Cached,
            "usage.prompt_tokens_details.cached_tokens usage.prompt_cache_hit_tokens usage.cached_tokens \
             usage.cache_read_input_tokens usage.num_cached_tokens",
        ),
        (
            Written,
            "usage.prompt_tokens_details.cache_write_tokens usage.cache_creation_input_tokens \
             usage.prompt_tokens_details.cache_creation_tokens usage.prompt_tokens_details.cache_creation_input_tokens",
        ),
        (Written30m, "usage.prompt_tokens_details.cache_write_tokens_details.ttl_30m_tokens"),
        (Written12h, "usage.prompt_tokens_details.cache_write_tokens_details.ttl_12h_tokens"),
        (Output, "usage.completion_tokens"),
        (IncludedReasoning, "usage.completion_tokens_details.reasoning_tokens"),
        (TotalTokens, "usage.total_tokens"),
        (Cost, "usage.cost"),
        (Tier, "service_tier"),
        (Batch, "/custom_id"),
        (Model, "model"),
        (Provider, "provider"),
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

pub(super) const RESPONSES: Format = Format {
    name: "OpenAI Responses",
    marks: &["usage.input_tokens object"],
    fields: &[
        (Start, "created_at"),
        (End, "completed_at"),
        (Input, "usage.input_tokens"),
        (Cached, "usage.input_tokens_details.cached_tokens usage.cached_input_tokens usage.cached_tokens"),
        (Written, "usage.input_tokens_details.cache_write_tokens usage.cache_write_tokens"),
        (Written30m, "usage.input_tokens_details.cache_write_tokens_details.ttl_30m_tokens"),
        (Written12h, "usage.input_tokens_details.cache_write_tokens_details.ttl_12h_tokens"),
        (Output, "usage.output_tokens"),
        (TotalTokens, "usage.total_tokens"),
        (Cost, "usage.cost"),
        (Tier, "service_tier"),
        (Batch, "/custom_id"),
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

/// Known only so that it can be turned away with advice.
pub(in crate::logs) const BATCH_INPUT: Format =
    Format { name: "OpenAI Batch input", marks: &["custom_id", "body"], ..BLANK };

/// Its usage looks like that of Responses, but counts input differently.
pub(super) const ANTHROPIC: Format = Format {
    name: "Anthropic Messages",
    marks: &[
        "usage.cache_read_input_tokens usage.cache_creation_input_tokens /cache_read_input_tokens \
         /cache_creation_input_tokens /delta.stop_reason",
        "usage.input_tokens /input_tokens /delta.stop_reason",
    ],
    fields: &[
        (UncachedInput, "usage.input_tokens /input_tokens"),
        (Cached, "usage.cache_read_input_tokens"),
        (Written, "usage.cache_creation_input_tokens"),
        (
            Written5m,
            "usage.cache_creation.ephemeral_5m_input_tokens /cache_creation.ephemeral_5m_input_tokens",
        ),
        (
            Written1h,
            "usage.cache_creation.ephemeral_1h_input_tokens /cache_creation.ephemeral_1h_input_tokens",
        ),
        (Output, "usage.output_tokens"),
        (TotalTokens, "usage.total_tokens"),
        (Tier, "usage.service_tier"),
        (Batch, "/custom_id"),
        (Model, "model modelId"),
        (Id, "id"),
        (Subkind, "/type"),
    ],
    under: &["", "response.", "message.", "result.message."],
    ..BLANK
};

pub(super) const BEDROCK: Format = Format {
    name: "Bedrock Converse",
    marks: &["usage.inputTokens", "usage.cacheWriteInputTokens metrics.latencyMs"],
    fields: &[
        (Date, "ResponseMetadata.HTTPHeaders.date"),
        (Total, "metrics.latencyMs:ms"),
        (UncachedInput, "usage.inputTokens"),
        (Cached, "usage.cacheReadInputTokens"),
        (Written, "usage.cacheWriteInputTokens"),
        (Output, "usage.outputTokens"),
        (TotalTokens, "usage.totalTokens"),
        (Tier, "serviceTier.type"),
        (Model, "modelId"),
        (Id, "ResponseMetadata.RequestId"),
    ],
    under: &["", "response.", "request.", "metadata."],
    provider: "bedrock",
    ..BLANK
};

pub(super) const BEDROCK_LOG: Format = Format {
    name: "Bedrock invocation log",
    marks: &["input.inputTokenCount input.inputContentType"],
    fields: &[
        (Start, "timestamp"),
        (Total, "output.outputBodyJson.metrics.latencyMs:ms"),
        (UncachedInput, "input.inputTokenCount"),
        (Cached, "input.cacheReadInputTokenCount output.outputBodyJson.usage.cache_read_input_tokens"),
        (
            Written,
            "input.cacheWriteInputTokenCount output.outputBodyJson.usage.cacheWriteInputTokens \
             output.outputBodyJson.usage.cache_creation_input_tokens",
        ),
        (Written5m, "output.outputBodyJson.usage.cache_creation.ephemeral_5m_input_tokens"),
        (Written1h, "output.outputBodyJson.usage.cache_creation.ephemeral_1h_input_tokens"),
        (Output, "output.outputTokenCount"),
        (Model, "modelId"),
        (Id, "requestId"),
        (Fault, "errorCode"),
    ],
    // CloudWatch keeps each record as the text of a message.
    under: &["", "message."],
    provider: "bedrock",
    ..BLANK
};

pub(super) const GEMINI: Format = Format {
    name: "Gemini",
    marks: &["usageMetadata.promptTokenCount promptTokenCount"],
    fields: &[
        (Start, "createTime"),
        (Input, "usageMetadata.promptTokenCount promptTokenCount"),
        (Cached, "usageMetadata.cachedContentTokenCount cachedContentTokenCount"),
        (CachedOmitsZero, "usageMetadata"),
        (Output, "usageMetadata.candidatesTokenCount candidatesTokenCount"),
        (Reasoning, "usageMetadata.thoughtsTokenCount thoughtsTokenCount"),
        (TotalTokens, "usageMetadata.totalTokenCount totalTokenCount"),
        (Tier, "usageMetadata.serviceTier usageMetadata.trafficType"),
        (Model, "modelVersion"),
        (Id, "responseId"),
    ],
    under: &["", "response."],
    // Each chunk of a stream has the usage so far.
    repeats_calls: true,
    ..BLANK
};

pub(super) const OPENAI_USAGE: Format = Format {
    name: "OpenAI usage export",
    marks: &["/start_time /start_time_iso", "/num_model_requests"],
    fields: &[
        (Items, "/results"),
        (Input, "input_tokens"),
        (Cached, "input_cached_tokens"),
        (Written, "input_cache_write_tokens"),
        (Output, "output_tokens"),
        (Calls, "num_model_requests"),
        (Tier, "service_tier"),
        (Batch, "batch"),
        (Model, "model"),
    ],
    under: &["", "results."],
    provider: "openai",
    is_summed: true,
    ..BLANK
};

/// The API lists each period's sums under `results`.
pub(super) const OPENAI_USAGE_API: Format = Format {
    name: "OpenAI usage API",
    marks: &["/start_time", "/end_time", "/results"],
    unless: OWN_COUNTS,
    ..OPENAI_USAGE
};

pub(super) const ANTHROPIC_USAGE: Format = Format {
    name: "Anthropic usage export",
    marks: &["/starting_at /usage_input_tokens_no_cache"],
    fields: &[
        (Items, "/results"),
        (Start, "/starting_at /usage_date_utc"),
        (End, "/ending_at"),
        (UncachedInput, "uncached_input_tokens /usage_input_tokens_no_cache"),
        (Cached, "cache_read_input_tokens /usage_input_tokens_cache_read"),
        (Written5m, "cache_creation.ephemeral_5m_input_tokens /usage_input_tokens_cache_write_5m"),
        (Written1h, "cache_creation.ephemeral_1h_input_tokens /usage_input_tokens_cache_write_1h"),
        (Output, "output_tokens /usage_output_tokens"),
        (Tier, "service_tier /usage_type"),
        (Model, "model /model_version"),
    ],
    under: &["", "results."],
    provider: "anthropic",
    is_summed: true,
    ..BLANK
};
