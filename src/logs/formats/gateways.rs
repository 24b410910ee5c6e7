//! The logs of gateways, clouds and tracing tools.

use super::format::Field::*;
use super::format::{BLANK, Format};

pub(super) const AZURE: Format = Format {
    name: "Azure OpenAI request usage",
    marks: &[
        "TimeGenerated TimeGenerated_UTC TimeGenerated_Local_Time properties properties_s resourceId",
        "category properties.promptTokens properties_s.promptTokens",
    ],
    fields: &[
        (Start, "TimeGenerated TimeGenerated_UTC TimeGenerated_Local_Time /time /EnqueueTime"),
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
    // A storage account's `event` and `threadID` are those of Azure's own logging.
    ignores: "event thread_id",
    provider: "azure",
    caveat: "Azure does not document whether a row's time is the start or the end of its request; it is read as the start.",
    ..BLANK
};

pub(super) const LITELLM: Format = Format {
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
             metadata.usage_object.cache_read_input_tokens metadata.usage_object.prompt_cache_hit_tokens \
             response.usage.prompt_tokens_details.cached_tokens response.usage.input_tokens_details.cached_tokens",
        ),
        (
            CachedOmitsZero,
            "metadata.additional_usage_values metadata.additional_usage_values.cache_read_input_tokens",
        ),
        (
            Written,
            "metadata.usage_object.prompt_tokens_details.cache_write_tokens \
             metadata.usage_object.cache_creation_input_tokens \
             metadata.usage_object.prompt_tokens_details.cache_creation_tokens \
             metadata.additional_usage_values.cache_creation_input_tokens \
             response.usage.cache_creation_input_tokens response.usage.prompt_tokens_details.cache_write_tokens",
        ),
        (
            Written5m,
            "metadata.usage_object.prompt_tokens_details.cache_creation_token_details.ephemeral_5m_input_tokens \
             metadata.usage_object.cache_creation.ephemeral_5m_input_tokens",
        ),
        (
            Written1h,
            "metadata.usage_object.prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens \
             metadata.usage_object.cache_creation.ephemeral_1h_input_tokens",
        ),
        (Cost, "spend response_cost"),
        (
            Tier,
            "response.service_tier metadata.usage_object.service_tier model_parameters.service_tier \
             proxy_server_request.service_tier",
        ),
        (Provider, "custom_llm_provider"),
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
        "generate_content",
        "agenerate_content",
        "generate_content_stream",
        "agenerate_content_stream",
    ],
    relays_counts: true,
    stamps_first_event: true,
    ..BLANK
};

pub(super) const LANGFUSE: Format = Format {
    name: "Langfuse observations",
    marks: &["usageDetails usageDetails.input traceId", "usageDetails usageDetails.input type", "startTime"],
    fields: &[
        (Start, "startTime"),
        (FirstToken, "completionStartTime"),
        (UncachedInput, "usageDetails.input usage.input"),
        (
            Cached,
            "usageDetails.input_cached_tokens usageDetails.input_cache_read usageDetails.cache_read_input_tokens \
             usageDetails.prompt_details.cache_read usageDetails.cached_tokens usageDetails.cache_read \
             usageDetails.cache_read_tokens usageDetails.cached_input_tokens usageDetails.input_cached",
        ),
        (
            Written,
            "usageDetails.input_cache_write_tokens usageDetails.input_cache_creation \
             usageDetails.cache_creation_input_tokens usageDetails.prompt_details.cache_write",
        ),
        (Written5m, "usageDetails.input_cache_creation_5m usageDetails.input_ephemeral_5m_input_tokens"),
        (Written1h, "usageDetails.input_cache_creation_1h usageDetails.input_ephemeral_1h_input_tokens"),
        (TotalTokens, "usageDetails.total usage.total"),
        (Cost, "costDetails.total totalCost calculatedTotalCost"),
        (Tier, "modelParameters.service_tier"),
        (Api, "name"),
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
    labels: &[(Api, "name")],
    inference: &["GENERATION"],
    stamps_first_event: true,
    ..BLANK
};

pub(super) const OTLP: Format = Format {
    name: "OpenTelemetry spans",
    marks: &["startTimeUnixNano gen_ai.usage.input_tokens gen_ai.operation.name"],
    fields: &[
        (Start, "startTimeUnixNano:ns"),
        (End, "endTimeUnixNano:ns"),
        (Ttft, "gen_ai.response.time_to_first_chunk:s"),
        (Input, "gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens"),
        (
            Cached,
            "gen_ai.usage.cache_read.input_tokens gen_ai.usage.cached_tokens gen_ai.usage.input_tokens.cached \
             gen_ai.usage.details.cache_read_tokens",
        ),
        (TotalTokens, "gen_ai.usage.total_tokens llm.usage.total_tokens"),
        (Cost, "gen_ai.usage.cost"),
        (Tier, "openai.response.service_tier gen_ai.openai.response.service_tier"),
        (Provider, "gen_ai.provider.name gen_ai.system"),
        (Api, "openai.api.type gen_ai.response.id"),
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
    relays_counts: true,
    stamps_first_event: true,
    ..BLANK
};

pub(super) const OPENINFERENCE: Format = Format {
    name: "OpenInference spans",
    marks: &["openinference.span.kind llm.token_count.prompt"],
    fields: &[
        (Start, "startTimeUnixNano:ns"),
        (End, "endTimeUnixNano:ns"),
        (Input, "llm.token_count.prompt gen_ai.usage.input_tokens"),
        (Cached, "llm.token_count.prompt_details.cache_read gen_ai.usage.cache_read.input_tokens"),
        (Written, "llm.token_count.prompt_details.cache_write"),
        (Output, "llm.token_count.completion gen_ai.usage.output_tokens"),
        (IncludedReasoning, "llm.token_count.completion_details.reasoning"),
        (TotalTokens, "llm.token_count.total"),
        (Cost, "llm.cost.total"),
        (Tier, "llm.invocation_parameters.service_tier"),
        (Model, "llm.model_name gen_ai.request.model"),
        (Provider, "llm.provider"),
        (Key, "llm.invocation_parameters.prompt_cache_key"),
        (Retention, "llm.invocation_parameters.prompt_cache_retention"),
        (Conversation, "session.id"),
        (Id, "spanId context.span_id"),
        (Kind, "openinference.span.kind span_kind"),
        (Status, "status.code status.status_code"),
    ],
    under: &["", "attributes."],
    inference: &["LLM"],
    failure: OTLP.failure,
    relays_counts: true,
    ..BLANK
};

/// A call's messages follow it in further rows, which have no token counts.
pub(super) const API_MANAGEMENT: Format = Format {
    name: "Azure API Management LLM log",
    marks: &["sequenceNumber promptCachedTokens isStreamCompletion", "correlationId deploymentName"],
    fields: &[
        (Start, "TimeGenerated TimeGenerated_UTC TimeGenerated_Local_Time"),
        (Input, "promptTokens"),
        (Cached, "promptCachedTokens"),
        (Output, "completionTokens"),
        (TotalTokens, "totalTokens"),
        (Model, "modelName"),
        (Deployment, "deploymentName"),
        (Id, "correlationId"),
    ],
    under: &["", "properties."],
    provider: "azure",
    ..BLANK
};

/// Its activity export, and its records of single generations.
pub(super) const OPENROUTER: Format = Format {
    name: "OpenRouter activity",
    marks: &["tokens_prompt native_tokens_prompt"],
    fields: &[
        (Start, "created_at"),
        (Total, "generation_time_ms:ms generation_time:ms"),
        (Input, "native_tokens_prompt tokens_prompt"),
        (Cached, "native_tokens_cached tokens_cached"),
        (Output, "native_tokens_completion tokens_completion"),
        (Cost, "cost_total total_cost"),
        (Model, "model_permaslug model"),
        (Provider, "provider_name"),
        (Id, "generation_id id"),
        (Streamed, "streamed"),
    ],
    under: &["", "data."],
    ignores: "latency",
    ..BLANK
};
