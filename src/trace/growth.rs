//! More or less of a trace's traffic.

use super::builder::Builder;
use super::{Node, Trace, TraceRequest};
use crate::units::Time;
use crate::{Error, Result};

const MAX_REQUESTS: f64 = 50e6;
/// Steps of the golden ratio never line copies up, even in paced traffic.
const GOLDEN: f64 = 0.618_033_988_75;

impl Trace {
    /// This traffic `factor` times over. Each copy has the same heads, and the same keys where
    /// conversations share them; the rest is its own. It is shifted by under a minute, which keeps
    /// peaks as peaks and idle gaps as they were. A fraction of a copy is a sample of whole
    /// conversations, spread evenly through the log.
    pub fn scaled(&self, factor: f64) -> Result<Self> {
        if factor.is_nan() || factor <= 0.0 {
            return Err(Error::new(format!("a log cannot be played {factor} times over"))
                .help("give a number above 0, such as 1.6 for 60% more traffic"));
        }
        if factor > 1.0 && self.requests.len() as f64 * factor > MAX_REQUESTS {
            let count = self.requests.len();
            return Err(Error::new(format!(
                "{factor} copies of {count} requests are over the limit of 50 million"
            ))
            .help("take fewer copies, or a shorter log"));
        }
        // Sorting the requests takes half as much again, and a growing list of nodes up to twice its size.
        crate::memory::check(self.bytes() * (1.0 + 2.0 * factor), &format!("{factor} copies of the log"))
            .map_err(|error| error.help("take fewer copies, or a shorter log"))?;
        let count =
            |number: fn(&TraceRequest) -> u32| self.requests.iter().map(number).max().unwrap_or(0) + 1;
        let (conversations, keys) = (count(|request| request.conversation), count(|request| request.key));
        let is_common = self.common_keys(keys);
        let span = self.requests.last().map_or(Time::ZERO, |last| last.arrival);

        let (inferred, notes) = (self.inferred.clone(), self.notes.clone());
        let mut scaled = Self { block_tokens: self.block_tokens, inferred, notes, ..Self::default() };
        scaled.requests.reserve((self.requests.len() as f64 * factor).ceil() as usize);
        let mut twins = vec![None; self.nodes.len()];
        for copy in 0..factor.ceil() as u32 {
            let is_taken = self.sample(factor - f64::from(copy), conversations);
            let shift = Time::from_secs((f64::from(copy) * GOLDEN).fract() * (span.secs() / 20.0).min(60.0));
            for request in self.requests.iter().filter(|request| is_taken[request.conversation as usize]) {
                let leaf = self.copy_prompt(request.leaf, &mut twins, &mut scaled.nodes);
                scaled.requests.push(TraceRequest {
                    arrival: request.arrival + shift,
                    leaf,
                    seen_tokens: 0,
                    conversation: request.conversation + copy * conversations,
                    key: request.key + if is_common[request.key as usize] { 0 } else { copy * keys },
                    ..*request
                });
            }
            twins
                .iter_mut()
                .zip(&self.nodes)
                .filter(|(_, node)| !node.head)
                .for_each(|(twin, _)| *twin = None);
        }
        scaled.requests.sort_by_key(|request| request.arrival);
        scaled.notes.push(match factor > 1.0 {
            true => format!("{factor} copies of the log are overlaid, each with conversations of its own."),
            false => format!("A sample of the log's conversations is played, with {factor} of its requests."),
        });
        Ok(Builder { trace: scaled }.finish())
    }

    /// Whether each key is sent by several conversations. No key counts as a common one.
    fn common_keys(&self, keys: u32) -> Vec<bool> {
        let (mut owners, mut is_common) = (vec![None; keys as usize], vec![false; keys as usize]);
        for request in &self.requests {
            let owner = *owners[request.key as usize].get_or_insert(request.conversation);
            is_common[request.key as usize] |= request.key == 0 || owner != request.conversation;
        }
        is_common
    }

    /// Picks conversations, the first among them, that together have about `share` of the requests.
    fn sample(&self, share: f64, conversations: u32) -> Vec<bool> {
        let mut sizes = vec![0_u32; conversations as usize];
        self.requests.iter().for_each(|request| sizes[request.conversation as usize] += 1);
        let (mut is_taken, mut owed) = (vec![false; sizes.len()], 0.0);
        for (index, request) in self.requests.iter().enumerate() {
            let size = f64::from(std::mem::take(&mut sizes[request.conversation as usize]));
            owed += share * size;
            // The dither keeps the sample from falling in step with keys that are used in rotation.
            let dither = (f64::from(request.conversation) * GOLDEN).fract();
            if size > 0.0 && (index == 0 || share >= 1.0 || owed >= 0.5 * size + 4.0 * (dither - 0.5)) {
                is_taken[request.conversation as usize] = true;
                owed -= size;
            }
        }
        is_taken
    }

    /// Copies the nodes up to `leaf` that have no twin in `nodes` yet, and returns the twin of `leaf`.
    fn copy_prompt(&self, leaf: u32, twins: &mut [Option<u32>], nodes: &mut Vec<Node>) -> u32 {
        let (mut missing, mut at) = (smallvec::SmallVec::<[u32; 8]>::new(), leaf);
        while twins.get(at as usize) == Some(&None) {
            missing.push(at);
            at = self.nodes[at as usize].parent;
        }
        let mut parent = twins.get(at as usize).copied().flatten().unwrap_or(Node::ROOT);
        for &original in missing.iter().rev() {
            nodes.push(Node { parent, last_use: 0, shared: false, ..self.nodes[original as usize] });
            parent = nodes.len() as u32 - 1;
            twins[original as usize] = Some(parent);
        }
        parent
    }
}
