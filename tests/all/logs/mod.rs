//! Reading logs, and turning them into traces.

mod broken;
mod counts;
mod exports;
mod files;
mod groups;
mod inferred;
mod saved;
mod sessions;
mod times;
mod tree;

use prefixsim::logs::{Log, ReadOptions};
use prefixsim::trace::Trace;

fn read_with(bytes: impl AsRef<[u8]>, columns: &[(&str, &str)]) -> prefixsim::Result<Log> {
    let columns = columns.iter().map(|(field, header)| (field.to_string(), header.to_string())).collect();
    read_as(bytes, ReadOptions { columns, ..ReadOptions::default() })
}

fn read_as(bytes: impl AsRef<[u8]>, options: ReadOptions) -> prefixsim::Result<Log> {
    Log::from_reader("log", bytes.as_ref(), &options)
}

/// An invented log in the shape of a service's own.
fn case(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/all/logs/cases/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// What `replay` shows of a log.
fn observed(bytes: impl Into<Vec<u8>>) -> serde_json::Value {
    let sandbox = crate::support::Sandbox::new();
    sandbox.pipe(&["replay", "-", "--observed-only", "--json", "--no-files"], bytes).exits(0).json()
}

/// The calls, and their input, cached and written tokens.
fn totals(log: &Log) -> [u64; 4] {
    let requests = log.models.iter().flat_map(|model| &model.requests);
    requests.fold([0; 4], |sums, request| {
        let cached = request.cached_tokens().unwrap_or(0);
        let counts = [request.calls, request.input_tokens, cached, request.written_tokens];
        std::array::from_fn(|index| sums[index] + u64::from(counts[index]))
    })
}

#[track_caller]
fn assert_noted(log: &Log, words: &str) {
    assert!(log.notes.iter().any(|note| note.contains(words)), "no `{words}` in {:?}", log.notes);
}

fn read(bytes: impl AsRef<[u8]>) -> Log {
    read_with(bytes, &[]).unwrap_or_else(|error| panic!("{error}"))
}

fn trace(text: &str) -> Trace {
    Trace::from_log(&read(text).models[0], None, 1).unwrap()
}

fn seen(trace: &Trace) -> Vec<u32> {
    trace.requests.iter().map(|request| request.seen_tokens).collect()
}

/// Conversations numbered in order of appearance.
fn conversations(trace: &Trace) -> Vec<usize> {
    let mut order = Vec::new();
    let number = |id| {
        if !order.contains(&id) {
            order.push(id);
        }
        order.iter().position(|known| *known == id).unwrap()
    };
    trace.requests.iter().map(|request| request.conversation).map(number).collect()
}

/// Checks all that a [`Trace`] promises the engine, by walking every prompt in full.
fn assert_playable(trace: &Trace) {
    assert!(trace.requests.is_sorted_by_key(|request| request.arrival));
    assert_eq!(trace.requests[0].arrival.0, 0);
    let mut reach = vec![0; trace.nodes.len()];
    let mut users = vec![Vec::new(); trace.nodes.len()];
    for (index, request) in trace.requests.iter().enumerate() {
        let (mut at, mut seen) = (request.leaf as usize, 0);
        assert!((reach[at]..=trace.nodes[at].end).contains(&request.input_tokens));
        while let Some(node) = trace.nodes.get(at) {
            let start = trace.nodes.get(node.parent as usize).map_or(0, |parent| parent.end);
            assert!(start < node.end && start < request.input_tokens);
            seen = seen.max(reach[at]);
            reach[at] = node.end.min(request.input_tokens);
            users[at].push((index as u32, request.conversation));
            at = node.parent as usize;
        }
        assert_eq!(request.seen_tokens, seen);
    }
    for (node, users) in trace.nodes.iter().zip(users) {
        assert_eq!(node.last_use, users.last().expect("every node is sent").0);
        assert_eq!(node.shared, users.iter().any(|user| user.1 != users[0].1));
    }
}
