//! A parsed trace as bytes for a worker: lengths, times and numbers, and none of the log's text.

use prefixsim::trace::{Node, Trace, TraceRequest};
use prefixsim::units::Time;

/// Little-endian words: the block size and the count of requests, 8 for each request, 5 for each node.
pub(crate) fn pack(Trace { requests, nodes, block_tokens, notes: _ }: &Trace) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(4 * (2 + 8 * requests.len() + 5 * nodes.len()));
    let mut put = |words: &[u32]| bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    put(&[*block_tokens, requests.len() as u32]);
    for &TraceRequest { arrival, leaf, input_tokens, seen_tokens, output_tokens, conversation, key } in
        requests
    {
        let (high, low) = ((arrival.0 >> 32) as u32, arrival.0 as u32);
        put(&[high, low, leaf, input_tokens, seen_tokens, output_tokens, conversation, key]);
    }
    for &Node { parent, end, last_use, shared, ends_prompt } in nodes {
        put(&[parent, end, last_use, shared.into(), ends_prompt.into()]);
    }
    bytes
}

/// `None` if the bytes are cut short.
pub(crate) fn unpack(bytes: &[u8]) -> Option<Trace> {
    let (header, words) = bytes.as_chunks::<4>().0.split_first_chunk()?;
    let [block_tokens, count] = header.map(u32::from_le_bytes);
    let (requests, nodes) = words.split_at_checked(8 * count as usize)?;
    let requests = records(requests).map(
        |[high, low, leaf, input_tokens, seen_tokens, output_tokens, conversation, key]| {
            let arrival = Time(i64::from(high) << 32 | i64::from(low));
            TraceRequest { arrival, leaf, input_tokens, seen_tokens, output_tokens, conversation, key }
        },
    );
    let nodes = records(nodes).map(|[parent, end, last_use, shared, ends_prompt]| Node {
        parent,
        end,
        last_use,
        shared: shared != 0,
        ends_prompt: ends_prompt != 0,
    });
    Some(Trace { requests: requests.collect(), nodes: nodes.collect(), block_tokens, notes: vec![] })
}

fn records<const WORDS: usize>(words: &[[u8; 4]]) -> impl Iterator<Item = [u32; WORDS]> {
    words.as_chunks().0.iter().map(|record| record.map(u32::from_le_bytes))
}
