//! Reading logs, and turning them into traces.

mod broken;
mod inferred;
mod saved;
mod tree;

use prefixsim::logs::{Log, ReadOptions};
use prefixsim::trace::Trace;

fn read_with(bytes: impl AsRef<[u8]>, columns: &[(&str, &str)]) -> prefixsim::Result<Log> {
    let columns = columns.iter().map(|(field, header)| (field.to_string(), header.to_string())).collect();
    Log::from_reader("log", bytes.as_ref(), &ReadOptions { columns, ..ReadOptions::default() })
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
