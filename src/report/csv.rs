//! Cells as a spreadsheet: a row for each, with the columns named as in the JSON.

use serde_json::{Map, Value};

use super::format;
use crate::result::Cell;

/// Settings come first, then every figure; a figure's interval is in `NAME.low` and `NAME.high`.
pub(super) fn of_cells(cells: &[Cell]) -> String {
    let rows: Vec<Map<String, Value>> = cells.iter().map(flat_row).collect();
    let mut columns = Map::new();
    for (name, value) in rows.iter().flatten() {
        if !value.is_null() && !columns.contains_key(name) {
            columns.insert(name.clone(), Value::Null);
        }
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    let header = columns.keys().map(|name| inert(name)).collect();
    let records = rows.iter().map(|row| columns.keys().map(|name| field(row.get(name))).collect::<Vec<_>>());
    for record in [header].into_iter().chain(records) {
        writer.write_record(record).expect("records of one length, written to memory");
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// A cell as `results.csv` has it: its settings, then each figure under its dotted JSON path.
pub fn flat_row(cell: &Cell) -> Map<String, Value> {
    let mut row = cell.settings.clone();
    let flat =
        Cell { settings: Map::new(), workloads: vec![], timeline: vec![], key_rates: vec![], ..cell.clone() };
    let mut figures = Map::new();
    flatten("", serde_json::json!(flat), &mut figures);
    for workload in &cell.workloads {
        flatten(&format!("workloads.{}", workload.name), serde_json::json!(workload.figures), &mut figures);
    }
    for (name, value) in figures {
        // `trials` can be an axis as well as a figure.
        row.entry(name).or_insert(value);
    }
    row
}

fn flatten(path: &str, value: Value, row: &mut Map<String, Value>) {
    match value {
        Value::Array(_) => {}
        Value::Object(fields) => {
            for (name, field) in fields {
                match name.as_str() {
                    "value" => flatten(path, field, row),
                    _ if path.is_empty() => flatten(&name, field, row),
                    _ => flatten(&format!("{path}.{name}"), field, row),
                }
            }
        }
        _ => drop(row.insert(path.to_owned(), value)),
    }
}

fn field(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::Number(number)) => number.to_string(),
        Some(other) => inert(&format::value(other)),
    }
}

/// A leading apostrophe keeps a spreadsheet from reading text as a formula.
fn inert(text: &str) -> String {
    let text = format::one_line(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
