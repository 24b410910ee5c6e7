use prefixsim::report::Report;
use prefixsim::result::RunResult;

use super::made_up::{bucket_sweep, hostile};

fn file(result: &RunResult, name: &str) -> String {
    Report::of_run(result).files.into_iter().find(|file| file.0 == name).unwrap().1
}

fn records(result: &RunResult) -> Vec<csv::StringRecord> {
    let text = file(result, "results.csv");
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.records().map(Result::unwrap).collect()
}

#[test]
fn has_a_row_for_each_cell_with_exact_figures() {
    let result = bucket_sweep();
    let rows = records(&result);
    assert_eq!(rows.len(), result.cells.len() + 1);
    let field = |row: usize, name: &str| &rows[row][rows[0].iter().position(|title| title == name).unwrap()];
    assert_eq!((field(11, "workload.buckets"), field(11, "retention")), ("512", "in_memory"));
    assert_eq!((field(11, "hit_ratio"), field(11, "uncached_tokens.expired")), ("0.36", "640000"));
    assert_eq!(field(1, "ttft_s.p95.high").parse().ok(), result.cells[0].figures.ttft_s.p95.figure.high);
}

#[test]
fn no_field_can_become_a_formula() {
    let rows = records(&hostile());
    assert_eq!((&rows[0][0], &rows[2][0], &rows[4][0]), ("'@case", "'=1+1", "고객 지원 봇"));
    assert!(rows.iter().flatten().all(|field| !field.starts_with(['=', '+', '@', '\t'])));
}

#[test]
fn the_json_reads_back_as_the_result() {
    let result = bucket_sweep();
    assert_eq!(serde_json::from_str::<RunResult>(&file(&result, "results.json")).unwrap(), result);
}
