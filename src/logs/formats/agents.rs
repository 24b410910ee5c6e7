//! The sessions that coding agents save.

use super::format::Field::*;
use super::format::{BLANK, Format, OWN_COUNTS, Session};

pub(super) const CLAUDE_CODE: Format = Format {
    name: "Claude Code session",
    marks: &[
        "sessionId",
        "type",
        "parentUuid isSidechain compactMetadata message.role message.content message.usage",
    ],
    unless: OWN_COUNTS,
    fields: &[
        (UncachedInput, "message.usage.input_tokens"),
        (Cached, "message.usage.cache_read_input_tokens"),
        (Written, "message.usage.cache_creation_input_tokens"),
        (Written5m, "message.usage.cache_creation.ephemeral_5m_input_tokens"),
        (Written1h, "message.usage.cache_creation.ephemeral_1h_input_tokens"),
        (Output, "message.usage.output_tokens"),
        (Cost, "costUSD"),
        (Tier, "message.usage.service_tier"),
        (Model, "message.model"),
        (Id, "message.id"),
        (Kind, "type"),
        (Subkind, "subtype"),
        (Agent, "agentId"),
        (Sidechain, "isSidechain"),
        (ToolResult, "toolUseResult sourceToolAssistantUUID"),
    ],
    ignores: "duration",
    inference: &["assistant"],
    repeats_calls: true,
    session: Some(Session::ClaudeCode),
    ..BLANK
};

pub(super) const CODEX: Format = Format {
    name: "Codex rollout",
    marks: &["timestamp", "type", "payload"],
    unless: OWN_COUNTS,
    fields: &[
        (Input, "payload.info.last_token_usage.input_tokens"),
        (Cached, "payload.info.last_token_usage.cached_input_tokens"),
        (Written, "payload.info.last_token_usage.cache_write_input_tokens"),
        (Output, "payload.info.last_token_usage.output_tokens"),
        (RunningUsage, "payload.info.total_token_usage"),
        (Model, "payload.model"),
        (Provider, "payload.model_provider"),
        (Conversation, "payload.id"),
        (Parent, "payload.forked_from_id"),
        (Kind, "type"),
        (Subkind, "payload.type"),
        (Role, "payload.role"),
    ],
    inference: &["event_msg"],
    session: Some(Session::Codex),
    ..BLANK
};

/// A message keeps the provider's whole response, or is one.
pub(super) const MINI_SWE_AGENT: Format = Format {
    name: "mini-swe-agent trajectory",
    marks: &["/trajectory_format /info.mini_version /info.model_stats", "/messages"],
    fields: &[
        (Items, "/messages"),
        (Start, "created created_at /messages.extra.timestamp /messages.timestamp"),
        (Input, "usage.prompt_tokens usage.input_tokens"),
        (
            Cached,
            "usage.prompt_tokens_details.cached_tokens usage.input_tokens_details.cached_tokens \
             usage.cache_read_input_tokens usage.prompt_cache_hit_tokens",
        ),
        (Written, "usage.cache_creation_input_tokens usage.prompt_tokens_details.cache_write_tokens"),
        (Output, "usage.completion_tokens usage.output_tokens"),
        (IncludedReasoning, "usage.completion_tokens_details.reasoning_tokens"),
        (TotalTokens, "usage.total_tokens"),
        (Cost, "usage.cost /messages.extra.cost"),
        (Tier, "service_tier"),
        (Model, "model"),
        (Provider, "provider"),
        (Id, "id"),
        (Kind, "/messages.role"),
    ],
    under: &["messages.extra.response.", "messages."],
    inference: &["assistant"],
    relays_counts: true,
    ..BLANK
};
