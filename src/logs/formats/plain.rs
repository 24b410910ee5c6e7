//! Columns by their everyday names, and published traces.

use super::format::Field::*;
use super::format::{BLANK, Format};

pub(in crate::logs) const PLAIN: Format = Format {
    name: "plain columns",
    fields: &[
        (
            Start,
            "arrival arrival_time start_time started_at start dispatch request_time timestamp timestamp_utc \
             time time_utc datetime created_at created TimeGenerated TimeGenerated_UTC ts start_time_iso",
        ),
        (Date, "date date_utc usage_date day"),
        (FirstToken, "first_token_time first_token_at"),
        (End, "end_time ended_at completed_at"),
        (Ttft, "ttft time_to_first_token first_token_latency"),
        (Total, "total_s:s total_ms:ms total_latency latency duration time_to_last_token response_time"),
        (Wait, "wait"),
        (
            Input,
            "input_tokens prompt_tokens context_tokens request_tokens input_length tokens_in \
             usage_metadata.input_tokens",
        ),
        (
            UncachedInput,
            "uncached_tokens uncached_input_tokens input_uncached_tokens prompt_cache_miss_tokens",
        ),
        (
            Cached,
            "cached_tokens cached_input_tokens input_cached_tokens cached_prompt_tokens cache_read_tokens \
             prompt_cached_tokens prompt_cache_hit_tokens cache_hit_tokens tokens_cached cache_read_input_tokens \
             prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens \
             usage_metadata.input_token_details.cache_read",
        ),
        (
            Written,
            "written_tokens cache_write_tokens cache_creation_tokens cache_creation_input_tokens \
             cache_write_input_tokens input_cache_write_tokens prompt_tokens_details.cache_write_tokens \
             input_tokens_details.cache_write_tokens usage_metadata.input_token_details.cache_creation",
        ),
        (Written5m, "ephemeral_5m_input_tokens cache_write_5m_tokens"),
        (Written1h, "ephemeral_1h_input_tokens cache_write_1h_tokens"),
        (
            Output,
            "output_tokens completion_tokens generated_tokens response_tokens output_length tokens_out \
             usage_metadata.output_tokens",
        ),
        (IncludedReasoning, "reasoning_tokens"),
        (TotalTokens, "total_tokens"),
        (
            Calls,
            "num_model_requests successful_requests num_requests n_requests request_count total_requests \
             api_requests requests num_calls call_count calls",
        ),
        (Cost, "cost_usd total_cost_usd cost total_cost spend usd"),
        (Tier, "service_tier tier"),
        (Model, "model model_name"),
        (Provider, "provider provider_name"),
        (Key, "prompt_cache_key cache_key key bucket_index bucket"),
        (Conversation, "conversation_id conversation session_id session thread_id"),
        (Deployment, "deployment deployment_name"),
        (Machine, "machine"),
        (Prefix, "prefix prefix_id"),
        (Event, "event"),
        (Retention, "prompt_cache_retention retention"),
        (Id, "request_id id"),
        (Tools, "tools"),
        (Prompt, "messages prompt prompt_text"),
        (Status, "status status_code http_status"),
        (Fault, "error"),
        (Success, "success"),
        (Streamed, "stream streamed"),
    ],
    ..BLANK
};

pub(super) const MOONCAKE: Format = Format {
    name: "Mooncake trace",
    marks: &["hash_ids"],
    fields: &[(Start, "timestamp:ms"), (Blocks, "hash_ids")],
    is_trace: true,
    ..BLANK
};

pub(super) const BAILIAN: Format = Format {
    name: "Bailian trace",
    marks: &["hash_ids", "chat_id"],
    fields: &[(Start, "timestamp:s"), (Blocks, "hash_ids"), (Id, "chat_id"), (Parent, "parent_chat_id")],
    is_trace: true,
    block_tokens: Some(16),
    ..BLANK
};
