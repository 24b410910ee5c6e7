//! A small log in each format, with its totals worked out on paper.

use serde_json::{Value, json};

use crate::support::Sandbox;

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    format: &'static str,
    pub(crate) text: &'static str,
    /// Input, cached and output.
    tokens: (u64, Option<u64>, u64),
    span_s: f64,
    /// The slowest TTFT and the slowest total.
    slowest: (Option<f64>, Option<f64>),
    /// Requests, those with no cached count, and then each reason to skip a row, once for each row.
    rows: (u64, u64, &'static [&'static str]),
}

pub(crate) const SAMPLES: [Sample; 10] = [
    Sample {
        format: "OpenAI Chat Completions",
        text: include_str!("samples/chat.jsonl"),
        tokens: (3000 + 3200 + 2500, Some(2048), 10 + 20 + 30),
        span_s: 30.0,
        slowest: (None, None),
        rows: (3, 1, &["failed", "duplicate", "not_inference", "no_usage"]),
    },
    Sample {
        format: "OpenAI Responses",
        text: include_str!("samples/responses.jsonl"),
        tokens: (4000 + 4500, Some(3968), 100 + 200),
        span_s: 20.0,
        slowest: (None, Some(7.0)),
        rows: (2, 0, &["failed", "no_usage"]),
    },
    Sample {
        format: "Azure OpenAI request usage",
        text: include_str!("samples/azure.csv"),
        tokens: (7000 + 3000 + 3500, Some(6144), 40 + 25 + 35),
        span_s: 3600.25,
        slowest: (Some(1.25), Some(4.0)),
        rows: (2, 0, &["not_inference"]),
    },
    Sample {
        format: "Azure OpenAI request usage",
        text: include_str!("samples/azure.json"),
        tokens: (2000 + 2100, Some(1920), 5 + 6),
        span_s: 1.5,
        slowest: (Some(0.5), None),
        rows: (2, 1, &["not_inference"]),
    },
    Sample {
        format: "LiteLLM",
        text: include_str!("samples/litellm.jsonl"),
        tokens: (3000 + 3100 + 3200 + 3300, Some(2048 + 1024), 1 + 2 + 3 + 4),
        span_s: 90.0,
        slowest: (Some(0.75), Some(9.0)),
        rows: (4, 1, &["failed", "not_inference", "gateway_cache"]),
    },
    Sample {
        format: "Langfuse observations",
        text: include_str!("samples/langfuse.json"),
        tokens: (2600 + (552 + 2048), Some(2048), 70 + (30 + 64)),
        span_s: 12.0,
        slowest: (Some(0.5), Some(3.0)),
        rows: (2, 1, &["failed", "not_inference"]),
    },
    Sample {
        format: "OpenTelemetry spans",
        text: include_str!("samples/otlp.json"),
        tokens: (6000 + 6400, Some(5888), 15 + 25),
        span_s: 8.0,
        slowest: (Some(0.625), Some(2.5)),
        rows: (2, 1, &["failed", "not_inference", "not_inference"]),
    },
    Sample {
        format: "Anthropic Messages",
        text: include_str!("samples/anthropic.jsonl"),
        tokens: ((12 + 2000) + (40 + 2000 + 300), Some(2000), 9 + 11),
        span_s: 4.0,
        slowest: (None, None),
        rows: (2, 0, &[]),
    },
    Sample {
        format: "Mooncake trace",
        text: include_str!("samples/mooncake.jsonl"),
        tokens: (1500 + 2100 + 1100, None, 7 + 8 + 9),
        span_s: 4.5,
        slowest: (None, None),
        rows: (3, 3, &[]),
    },
    Sample {
        format: "plain columns",
        text: include_str!("samples/plain.csv"),
        tokens: (1800 + 1900 + 2000, Some(1664), 21 + 22 + 23),
        span_s: 61.0,
        // Its first-token column only repeats the total.
        slowest: (None, Some(2.25)),
        rows: (3, 1, &["failed"]),
    },
];

#[test]
fn each_format_gives_its_totals_with_no_flag() {
    for Sample { format, text, tokens: (input, cached, output), span_s, slowest, rows } in SAMPLES {
        let result = Sandbox::new()
            .pipe(&["replay", "-", "--json", "--no-files", "--trials", "2"], text)
            .exits(0)
            .json();
        let (observed, (requests, unknown, skipped)) = (&result["observed"], rows);
        let reasons: Value = skipped
            .iter()
            .map(|reason| (*reason, skipped.iter().filter(|other| *other == reason).count()))
            .collect();
        let tokens = ["input", "cached", "output"].map(|kind| &observed["tokens"][kind]);
        let fields = ["span_s", "requests", "cached_unknown", "skipped", "skipped_by_reason"];
        assert_eq!(
            json!([
                result["formats"],
                tokens,
                fields.map(|field| &observed[field]),
                observed["ttft_s"]["p99"],
                observed["total_s"]["p99"]
            ]),
            json!([
                [format],
                [input, cached, output],
                [span_s, requests, unknown, skipped.len(), reasons],
                slowest.0,
                slowest.1
            ])
        );
    }
}
