//! Several files, compressed and foreign files, and rows that are broken or not yet whole.

use prefixsim::logs::{Log, ReadOptions, Skip};

use super::{assert_noted, observed, read, read_as, read_with, totals};
use crate::support::Sandbox;

const HEADER: &str = "time_s,input_tokens,output_tokens\n";
const ROW: &str = "{\"time_s\": 1, \"input_tokens\": 3000, \"output_tokens\": 1}\n";

#[test]
fn files_that_overlap_count_a_call_once() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.csv", format!("{HEADER}0,100,1\n0,100,1\n1,200,1\n"))
        .write("logs/b.csv", format!("{HEADER}1,200,1\n2,400,1\n"))
        .write("logs/c.jsonl.1", ROW);
    let paths = ["a.csv", "logs", "logs/b.csv"].map(|name| sandbox.path(name));
    let log = Log::read_all(&paths, &ReadOptions::default()).unwrap();
    assert_eq!((totals(&log), log.files.len(), log.skipped[&Skip::Duplicate]), ([5, 3800, 0, 0], 3, 1));

    sandbox.write("logs/d.jsonl", format!("{{\"a\": oops}}\n{ROW}"));
    sandbox.run(&["replay", "a.csv", "logs", "--no-files"]).refuses(&["d.jsonl:1:", "--skip-broken-rows"]);
}

#[test]
fn a_last_line_that_is_being_written_is_left_out() {
    let long_first_line = ROW.replace('}', &format!(", \"note\": \"{}\"}}", "x".repeat(200_000)));
    for text in [
        format!("{ROW}{}", &ROW[..30]),
        format!("{long_first_line}{}", &ROW[..20]),
        format!("{HEADER}1,3000,1\n2,30"),
        format!("{HEADER}1,3000,1\n2,\"30"),
    ] {
        let log = read(&text);
        assert_eq!(totals(&log), [1, 3000, 0, 0]);
        assert_noted(&log, "still being written");
        assert!(read_with(text + "\n" + ROW, &[]).is_err());
    }
}

#[test]
fn broken_rows_can_be_skipped_and_are_counted() {
    for text in [
        format!("{ROW}{{oops\n{}{ROW}", ROW.replace("3000", "-1")),
        format!("{HEADER}1,3000,1\n2\nx,1,1\n3,3000,1\n"),
    ] {
        assert!(read_with(&text, &[]).unwrap_err().to_string().contains("--skip-broken-rows"));
        let log = read_as(&text, ReadOptions { skip_broken_rows: true, ..ReadOptions::default() }).unwrap();
        assert_eq!((totals(&log), log.skipped[&Skip::Broken]), ([2, 6000, 0, 0], 2));
    }
}

#[test]
fn zstd_in_several_frames() {
    let frame = ruzstd::encoding::compress_to_vec(
        ROW.repeat(100).as_bytes(),
        ruzstd::encoding::CompressionLevel::Fastest,
    );
    let skippable = b"\x50\x2a\x4d\x18\x02\x00\x00\x00ab";
    let whole = [skippable, &frame[..], skippable, &frame[..]].concat();
    assert_eq!(totals(&read(&whole))[0], 200);
    assert!(read_with(&whole[..whole.len() - 9], &[]).unwrap_err().message.contains("cannot read"));
}

#[test]
fn another_kind_of_file_is_named_with_its_conversion() {
    let tar = [&[0; 257][..], b"ustar"].concat();
    for (bytes, kind, conversion) in [
        (&b"PK\x03\x04\0\0xl/workbook.xml"[..], "a spreadsheet", "read_excel('day.bin')"),
        (b"PK\x03\x04\0\0log.csv", "a zip archive", "unzip day.bin"),
        (b"PAR1\x15\0", "a Parquet file", "read_parquet('day.bin')"),
        (b"\xfd7zXZ\0", "xz", "xz -dk day.bin"),
        (&tar, "a tar archive", "tar -xf day.bin"),
    ] {
        Sandbox::new().write("day.bin", bytes).run(&["replay", "day.bin"]).refuses(&[kind, conversion]);
    }
}

#[test]
fn keys_that_are_not_utf_8_stay_different() {
    let keys: [&[u8]; 4] =
        [b"\xb0\xed\xb0\xb4", b"\xb0\xe1\xc1\xa6", b"\xb9\xe8\xbc\xdb", b"\xc8\xaf\xba\xd2"];
    let rows = (0..240)
        .flat_map(|row| [format!("{},3000,2944,1,", 2 * row).as_bytes(), keys[row % 4], b"\r\n"].concat());
    let text: Vec<u8> =
        b"time_s,input_tokens,cached_tokens,output_tokens,key\r\n".iter().copied().chain(rows).collect();
    let model = &observed(text)["models"][0];
    assert_eq!((model["keys"].as_u64(), model["over_rate_share"].as_f64()), (Some(4), Some(0.0)));
}

#[test]
fn a_prompt_cut_inside_an_emoji_does_not_spoil_its_row() {
    assert_eq!(totals(&read(ROW.replace('}', r#", "prompt": "a \ud83d"}"#))), [1, 3000, 0, 0]);
}
