//! The same log, as different programs and people save it.

use std::io::Write;

use flate2::write::GzEncoder;
use prefixsim::logs::Log;

use super::{read, read_with};

/// 2026-09-21T13:00:00Z.
const START: f64 = 1_789_995_600.0;
const CSV: &str = "timestamp,input_tokens,cached_tokens,output_tokens,ttft_ms\n\
                   2026-09-21T13:00:00Z,5000,,50,1800.5\n2026-09-21T13:00:07.5Z,6687,4096,1200,900\n";
const ROWS: [&str; 2] = [
    r#"{"time": 1789995600, "input_tokens": 5000, "cached_tokens": null, "output_tokens": 50, "ttft_s": 1.8005}"#,
    r#"{"Time": "1789995607500", "inputTokens": "6687", "cached_tokens": 4096.0, "output_tokens": 1.2e3, "ttft": "900ms"}"#,
];

fn assert_is_the_log(log: &Log) {
    let row = |r: &prefixsim::logs::Request| {
        (
            r.arrival.secs(),
            r.input_tokens,
            r.cached_tokens(),
            r.output_tokens,
            (r.ttft_s().unwrap() * 1e4).round(),
        )
    };
    let rows: Vec<_> = log.models[0].requests.iter().map(row).collect();
    assert_eq!(rows, [(0.0, 5000, None, 50, 18005.0), (7.5, 6687, Some(4096), 1200, 9000.0)]);
    assert_eq!((log.models[0].start.secs(), log.notes.len()), (START, 0));
}

#[test]
fn tables_from_any_spreadsheet() {
    let (header, _) = CSV.split_once('\n').unwrap();
    for text in [
        CSV.to_owned(),
        CSV.trim_end().to_owned(),
        format!("\u{feff}{}", CSV.replace('\n', "\r\n")),
        CSV.replace('\n', "\r"),
        CSV.replace(',', "\t"),
        CSV.replace(',', " , "),
        format!("sep=;\n{}", CSV.replace(',', ";").replace("1800.5", "1.800,5").replace("6687", "6.687")),
        CSV.replace("6687", "\"6,687\"").replace("1800.5", "\"1,800.5\"").replace(",,", ",N/A,"),
        format!("Usage by model, September\n\n{}# the end\n", CSV.replace('\n', ",,\n,,,,\n")),
        CSV.replace("input_tokens", "Input Tokens").replace("ttft_ms", "TTFT (ms)"),
        CSV.replace("1800.5\n", &format!("1800.5\n\u{feff}{header}\n")),
    ] {
        assert_is_the_log(&read(text));
    }
}

#[test]
fn json_as_lines_lists_or_documents() {
    let [a, b] = ROWS;
    let pretty = |row| format!("{:#}\n", serde_json::from_str::<serde_json::Value>(row).unwrap());
    for text in [
        format!("{a}\n{b}"),
        format!("// newest first\r\n{b}\r\n\r\n{a}\r\n"),
        format!("[{a},{b}]"),
        format!("```json\n[\n{a},\n{b}\n]\n```\n"),
        format!("{{\"page\": {{\"of\": [1]}}, \"data\": [{a},\n{b}], \"next\": null}}"),
        format!("{{\"records\": [{a}]}}\n{{\"records\": [{b}]}}\n"),
        pretty(a) + &pretty(b),
        format!("{}\n{b}", a.replace("null", "NaN")),
    ] {
        assert_is_the_log(&read(text));
    }
}

#[test]
fn gzip_in_several_members_and_utf_16() {
    let zipped = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let whole = [zipped(&CSV[..70]), zipped(&CSV[70..])].concat();
    assert_is_the_log(&read(&whole));
    assert!(read_with(&whole[..whole.len() - 12], &[]).unwrap_err().message.contains("cannot read"));
    assert_is_the_log(&read(
        format!("\u{feff}{CSV}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    ));
}

#[test]
fn a_document_longer_than_any_buffer() {
    let rows: Vec<_> =
        (0..30_000).map(|n| format!("{{\"time_s\":{n}.5,\n\"input_tokens\":{}}}", n + 1)).collect();
    let log = read(format!("{{\"data\":[{}]}}", rows.join(",")));
    let input: u64 = log.models[0].requests.iter().map(|request| u64::from(request.input_tokens)).sum();
    assert_eq!(input, 30_000 * 30_001 / 2);
    let error =
        read_with(format!("[{},\n{{\"time_s\":1,\"input_tokens\":-1}}]", rows.join(",")), &[]).unwrap_err();
    assert_eq!(error.place.unwrap(), "log:30002");
}

fn dated(dates: &[&str]) -> String {
    format!(
        "Time,input_tokens,output_tokens\n{}",
        dates.iter().map(|date| format!("\"{date}\",1,1\n")).collect::<String>()
    )
}

#[test]
fn spellings_of_one_instant() {
    for date in [
        "2026-09-21 13:00:00.0000000",
        "2026-09-21T15:00:00+02:00",
        "2026-09-21 13:00:00 UTC",
        "2026/9/21 13:00",
        "9/21/2026, 1:00:00.000 PM",
        "21/09/26 13:00:00",
        "21.09.2026 13:00:00,0",
        "Mon, 21 Sep 2026 08:00:00 -0500",
        "September 21, 2026 1:00\u{202f}pm",
        "1789995600",
        "1789995600000",
        "1789995600000000000",
    ] {
        assert_eq!(read(dated(&[date])).models[0].start.secs(), START, "{date}");
    }
}

#[test]
fn one_date_settles_the_order_for_all_and_otherwise_a_flag_must() {
    let days = |log: Log| log.models[0].span().secs() / 86_400.0;
    assert_eq!(days(read(dated(&["10/09/2026 8:00", "13/09/2026 8:00"]))), 3.0);
    assert_eq!(days(read(dated(&["09/10/2026 8:00", "09/13/2026 8:00"]))), 3.0);
    let either = dated(&["03/04/2026 8:00", "03/05/2026 8:00"]);
    assert!(read_with(&either, &[]).unwrap_err().to_string().contains("--column time_dmy=time"));
    assert_eq!(days(read_with(&either, &[("time_dmy", "time")]).unwrap()), 30.0);
    assert_eq!(days(read_with(&either, &[("time_mdy", "time")]).unwrap()), 1.0);
}

#[test]
fn rows_need_not_have_the_keys_of_the_row_before() {
    let log = read(
        r#"{"created":1,"usage":{"prompt_tokens":10,"completion_tokens":1}}
           {"created":2,"usage":{"prompt_tokens_details":{"cached_tokens":0},"prompt_tokens":20}}
           {"created":3,"usage":{},"prompt_tokens_details":null,"cached_tokens":7,"prompt_tokens":30,"choices":[]}
           {"created":4,"usage":{"completion_tokens":4,"prompt_tokens":40},"attributes":[1,{"key":2}]}"#,
    );
    let rows: Vec<_> =
        log.models[0].requests.iter().map(|r| (r.input_tokens, r.cached_tokens(), r.output_tokens)).collect();
    assert_eq!(rows, [(10, None, 1), (20, Some(0), 0), (30, Some(7), 0), (40, None, 4)]);
}

#[test]
fn cache_writes_and_their_lifetime() {
    let log = read(
        r#"{"object":"response","created_at":1,"prompt_cache_retention":"24h","prompt_cache_options":{"ttl":"12h"},"usage":{"input_tokens":3000,"input_tokens_details":{"cached_tokens":2000,"cache_write_tokens":3000}}}
           {"startTimeUnixNano":2000000000,"attributes":{"gen_ai.usage.input_tokens":3000,"gen_ai.usage.cache_write.input_tokens":900}}
           {"traceId":"t","startTime":3,"usageDetails":{"input":100,"input_cache_write_tokens":2900}}"#,
    );
    let model = &log.models[0];
    let rows: Vec<_> =
        model.requests.iter().map(|r| (r.input_tokens, r.written_tokens, model.retention(r))).collect();
    assert_eq!(rows, [(3000, 1000, Some("12h")), (3000, 900, None), (3000, 2900, None)]);
}

#[test]
fn columns_by_any_name() {
    let text = "언제,Fresh,Hit,Out,input_tokens\n0,904,4096,50,1\n1500,5000,0,60,1\n";
    let columns = [("time_ms", "언제"), ("uncached", "fresh"), ("cached_tokens", "Hit"), ("output", "Out")];
    let log = read_with(text, &columns).unwrap();
    let rows: Vec<_> =
        log.models[0].requests.iter().map(|r| (r.arrival.secs(), r.input_tokens, r.output_tokens)).collect();
    assert_eq!(rows, [(0.0, 5000, 50), (1.5, 5000, 60)]);
}

#[test]
fn what_is_assumed_or_left_out_is_noted_with_its_flag() {
    let log = read("timestamp,input_tokens,latency\n0,5000,812\n9,5000,790\n");
    assert_eq!(log.models[0].requests[0].total_s(), None);
    for flag in ["--column time_ms=timestamp", "--column ttft_ms=latency", "--column output_tokens="] {
        assert!(log.notes.iter().any(|note| note.contains(flag)), "{flag}: {:?}", log.notes);
    }
}
