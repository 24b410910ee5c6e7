//! A log that cannot be trusted is refused, with the line and the fix.

use prefixsim::trace::Trace;
use proptest::prelude::*;

use super::{assert_playable, read_with};

const TRACE: &str = "{\"timestamp\": 0, \"input_length\": 600, \"output_length\": 5, \"hash_ids\": [0, 1]}\n";
const TABLE: &str = "time_s,key,input_tokens,cached_tokens,output_tokens\r\n0,\"a\nb\",5000,0,5\r\n\r\n";

#[track_caller]
fn assert_refused(text: impl AsRef<[u8]>, expected: &[&str]) {
    let message = read_with(text, &[]).expect_err("it should be refused").to_string();
    assert!(expected.iter().all(|part| message.contains(part)), "{message}");
    assert!(!message.contains("secret"), "{message}");
}

#[test]
fn a_broken_trace_line_is_named() {
    for (line, cause) in [
        (&TRACE[..40], "cut short"),
        (&TRACE.replace(", \"out", " \"out"), "not valid JSON"),
        ("\"secret\"", "must be a JSON object"),
        (&TRACE.replace("600", "-600"), "not a whole number"),
        (&TRACE.replace("600", "\"secret prompt\""), "not a number"),
        (&TRACE.replace("600", "6000"), "block_tokens"),
        (&TRACE.replace("[0, 1]", "\"secret\""), "must be a list"),
        (&TRACE.replace("[0, 1]", "[0, 1.5]"), "must be a list"),
        (&TRACE.replace("[0, 1]", "[0, 1,]"), "not valid JSON"),
        (&TRACE.replace("[0, 1]", "[]"), "needs"),
        (&TRACE.replace("hash_ids", "ids"), "needs"),
        (&TRACE.replace("output_length", "out"), "needs"),
        (&TRACE.replace("input_length", "in"), "needs"),
        (&TRACE.replace("timestamp", "when"), "no time"),
    ] {
        assert_refused(format!("{TRACE}\n{}\n{TRACE}", line.trim_end()), &["log:3:", cause]);
    }
    assert_refused(format!("{}\n{TRACE}", &TRACE[..40]), &["log:1:"]);
    assert_refused(format!("{}oops\n{}oops\n", TRACE.repeat(50_000), TRACE.repeat(50_000)), &["log:50001:"]);
}

#[test]
fn a_broken_table_row_is_named() {
    for (row, cause) in [
        ("1,k,5000,0", "4 cells"),
        ("Total,,5000,0,5", "sums up others"),
        ("1,k,5,000,0,5", "6 cells"),
        ("1,k,5000,0,\"5\r\n2,k,5000,0,5", "never closed"),
        ("1,k,904,4096,5", "--column uncached_tokens="),
        ("1,k,6.687,0,5", "not a whole number"),
        ("1,k,9999999999,0,5", "limit"),
        ("secret,k,5000,0,5", "--column time="),
        ("1790000000,k,5000,0,5", "days apart"),
    ] {
        assert_refused(format!("{TABLE}{row}\r\n"), &["log:5:", cause]);
    }
}

#[test]
fn what_is_ambiguous_names_the_flag_that_settles_it() {
    assert_refused(
        "time_s,input_tokens,prompt_tokens\n0,904,5000\n",
        &["--column input_tokens=prompt_tokens"],
    );
    assert_refused("time,input_tokens\n46286.375,1\n46286.376,1\n", &["--column time_days=time"]);
    assert_refused("when,how_many\n0,5000\n", &["--column input_tokens=HEADER"]);
    assert_refused("time,input_tokens\n13/1/2026,1\n1/13/2026,1\n", &["log:3:", "day first"]);
    assert_refused("time,input_tokens\n13/1/2026,1\n2/1/2062,1\n", &["log:3:", "days apart"]);
    assert_refused("time_s\tinput_tokens\n1,234\t1\n", &["log:2:", "thousands separator"]);
    assert!(
        read_with(TABLE, &[("inptu", "key")])
            .unwrap_err()
            .to_string()
            .contains("did you mean `input_tokens`")
    );
    assert!(read_with(TABLE, &[("ttft_ms", "first")]).unwrap_err().message.contains("no column `first`"));
}

#[test]
fn what_is_not_a_log_says_so() {
    assert_refused("", &["empty"]);
    assert_refused("time,input_tokens\n", &["no rows"]);
    assert_refused(b"\x7fELF\x00\x00", &["not a text file"]);
    assert_refused(r#"{"custom_id":"1","body":{"messages":["secret"]}}"#, &["prefixsim check"]);
    assert_refused(r#"{"time_s":0,"status":429}"#, &["no requests", "1 failed"]);
    assert_refused(format!("[{}", TRACE.trim_end()), &["expected `,` or `]`"]);
    assert_refused("[".repeat(100_000), &["log:1:"]);
    assert_refused(
        format!("{}1{}", r#"{"usage":{"-":"#.repeat(50_000), "}}".repeat(50_000)),
        &["200 levels"],
    );
    assert_refused(r#"{"resourceSpans":["#.repeat(50_000), &["log:1:"]);
}

#[test]
fn a_row_that_never_ends_is_refused_before_it_fills_the_memory() {
    for start in [&format!("{TRACE}{{\"a\":\""), "[\"", "time_s,input_tokens\n0,\""] {
        let endless = std::io::Read::chain(start.as_bytes(), std::io::repeat(b'a'));
        let error = prefixsim::logs::Log::from_reader("log", endless, &Default::default()).unwrap_err();
        assert!(error.message.contains("64 MiB"), "{error}");
    }
}

#[test]
fn a_column_of_ids_is_not_taken_for_models() {
    let rows: String = (0..1001).map(|n| format!("{n},5000,secret-{n}\n")).collect();
    assert_refused(format!("time_s,input_tokens,model\n{rows}"), &["1000 models", "--column model="]);
}

fn mutated() -> impl Strategy<Value = Vec<u8>> {
    let samples = crate::replay::formats::SAMPLES.map(|sample| sample.text.as_bytes().to_vec());
    let cases = ["anthropic_columns.csv", "apim.csv", "openrouter.csv", "stream.sse", "usage_api.json"]
        .map(super::case);
    let samples = [&samples[..], &cases].concat();
    let insertions = [
        "",
        "\"",
        "\\",
        ",",
        "\n",
        "{",
        "}",
        "[",
        "]",
        ":",
        "-",
        ".",
        "0",
        "99999999",
        "e99",
        "é",
        "/",
        "null",
        "NaN",
        "\r",
        ";",
        "\u{feff}",
        "4294967295",
        "1e9",
    ];
    let edit = (any::<prop::sample::Index>(), 0..4_usize, prop::sample::select(insertions.to_vec()));
    (prop::sample::select(samples), prop::collection::vec(edit, 1..4)).prop_map(|(mut bytes, edits)| {
        for (at, removed, inserted) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + removed), inserted.bytes());
        }
        bytes
    })
}

proptest! {
    #![proptest_config(crate::support::seeded(400))]

    #[test]
    fn a_damaged_log_is_read_or_refused_but_never_panics(bytes in mutated()) {
        match read_with(bytes, &[]) {
            Ok(log) => {
                for model in log.models.iter().filter(|model| model.check_replayable().is_ok()) {
                    assert_playable(&Trace::from_log(model, Some(1024), 2).unwrap());
                }
            }
            Err(error) => prop_assert!(error.to_string().starts_with("log:")),
        }
    }
}
