//! The engine against the cache rules written the slow, obvious way: an entry for each block.

use std::collections::HashMap;
use std::fmt::Write;

use prefixsim::engine::Outcome;
use prefixsim::units::Time;
use prefixsim::workload::{Key, Request};
use proptest::prelude::*;

use super::served;
use crate::support::{Sandbox, seeded};

const BLOCK: u32 = 256;
const PREFILL_TPS: u32 = 512;

#[derive(Debug, Clone)]
struct Rules {
    idle_s: i64,
    max_age_s: i64,
    write_delay_s: i64,
    memory_blocks: usize,
    /// Zero under `in_memory`.
    storage_blocks: usize,
    share_across_keys: bool,
}

struct Entry {
    name: (Key, u64),
    readable: Time,
    written: Time,
    expires: Time,
}

/// One machine's entries, most recently used first: those in memory, then those in storage.
#[derive(Default)]
struct Machine(Vec<Entry>);

impl Machine {
    /// The tokens that are cached of a prompt whose service starts `now`.
    fn serve(&mut self, rules: &Rules, key: Key, blocks: &[u64], now: Time) -> u32 {
        let key = if rules.share_across_keys { Key::None } else { key };
        let mut take = |&block: &u64| {
            let place = self.0.iter().position(|entry| entry.name == (key, block))?;
            Some(self.0.remove(place)).filter(|entry| now < entry.expires)
        };
        let found: Vec<Option<Entry>> = blocks.iter().map(&mut take).collect();
        let alive: Vec<Entry> = found.into_iter().map_while(|entry| entry).collect();
        let matched = BLOCK * alive.iter().take_while(|entry| entry.readable <= now).count() as u32;
        let cached = if matched < 1024 { 0 } else { matched };

        let uncached = BLOCK * blocks.len() as u32 - cached;
        let prefill = Time::from_secs(f64::from(uncached) / f64::from(PREFILL_TPS));
        let readable = now + prefill + Time::SECOND * rules.write_delay_s;
        let entries = blocks.iter().enumerate().map(|(depth, &block)| {
            let (readable, written) =
                alive.get(depth).map_or((readable, now), |old| (old.readable.min(readable), old.written));
            let expires = (now + Time::SECOND * rules.idle_s).min(written + Time::SECOND * rules.max_age_s);
            Entry { name: (key, block), readable, written, expires }
        });
        self.0.splice(..0, entries);
        self.0.truncate(rules.memory_blocks + rules.storage_blocks);
        cached
    }
}

fn rules() -> impl Strategy<Value = Rules> {
    let storage = prop_oneof![Just(0), 1..40_usize];
    (5..200_i64, 20..400_i64, 0..5_i64, 4..60_usize, storage, any::<bool>()).prop_map(
        |(idle_s, max_age_s, write_delay_s, memory_blocks, storage_blocks, share_across_keys)| Rules {
            idle_s,
            max_age_s,
            write_delay_s,
            memory_blocks,
            storage_blocks,
            share_across_keys,
        },
    )
}

/// Gaps in seconds, and prompts that each leave an earlier one at some depth and add blocks of their own.
fn trace() -> impl Strategy<Value = Vec<(u64, Vec<u64>)>> {
    prop::collection::vec((0..12_u64, 1..8_usize, 0..14_usize, 0..3_usize), 20..120).prop_map(|steps| {
        let (mut trace, mut ids): (Vec<(u64, Vec<u64>)>, _) = (vec![], 0..);
        for (gap, back, depth, added) in steps {
            let mut blocks =
                trace.iter().rev().nth(back - 1).map(|(_, blocks)| blocks.clone()).unwrap_or_default();
            blocks.truncate(depth);
            blocks.extend(ids.by_ref().take(added.max(4_usize.saturating_sub(blocks.len()))));
            trace.push((gap, blocks));
        }
        trace
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_engine_caches_what_the_naive_cache_does(rules in rules(), trace in trace(), buckets in 1..3, slots in 1..4) {
        let (sandbox, mut lines, mut clock) = (Sandbox::new(), String::new(), 0);
        for (gap, blocks) in &trace {
            clock += 1000 * gap;
            let tokens = BLOCK as usize * blocks.len();
            writeln!(lines, r#"{{"timestamp":{clock},"input_length":{tokens},"output_length":1,"hash_ids":{blocks:?}}}"#)?;
        }
        let path = sandbox.write("trace.jsonl", lines).path("trace.jsonl");
        let Rules { idle_s, max_age_s, write_delay_s, share_across_keys, .. } = rules;
        let [memory, storage] = [rules.memory_blocks, rules.storage_blocks].map(|blocks| blocks * BLOCK as usize);
        let served: Vec<(Request, Outcome)> = served(&format!(
            "workload=[{{trace={path:?}, block_tokens={BLOCK}, buckets={buckets}}}]; warmup=0; retention={}; \
             fleet.machines=2; fleet.slots={slots}; fleet.overflow_rpm=6; fleet.prefill_tps={PREFILL_TPS}; \
             fleet.write_delay={write_delay_s}s; fleet.memory_tokens={memory}; fleet.storage_tokens={storage}; \
             fleet.storage_tps=instant; cache.idle={idle_s}s; cache.max_age={max_age_s}s; \
             cache.share_across_keys={share_across_keys}",
            if storage == 0 { "in_memory" } else { "24h" },
        ));

        let mut machines: HashMap<u32, Machine> = HashMap::new();
        prop_assert_eq!(served.len(), trace.len());
        for (index, ((request, outcome), (_, blocks))) in served.iter().zip(&trace).enumerate() {
            let machine = machines.entry(outcome.machine).or_default();
            let cached = machine.serve(&rules, request.key, blocks, request.arrival + outcome.wait);
            prop_assert_eq!(outcome.reuse.cached, cached, "request {}", index);
        }
    }
}
