//! A radix tree of logged prompts, split wherever two part or one ends.
//!
//! Its shape does not depend on the order of the rows, so it is built as they stream past.

use rustc_hash::FxHashMap;

/// Prompt text is compared in blocks of this many bytes, about 32 tokens.
pub(super) const TEXT_BLOCK: u32 = 128;

/// The tree. Node 0 is the root, the empty prompt.
#[derive(Debug, Clone, Default)]
pub(crate) struct Prompts {
    pub(crate) nodes: Vec<PromptNode>,
    /// The length of a block, in the unit of [`PromptNode::end`].
    pub(crate) block: u32,
    /// Lengths are in bytes of text, not in tokens.
    pub(crate) is_text: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct PromptNode {
    pub(crate) parent: u32,
    /// From the start of the prompt to the end of this node. It may fall inside a block.
    pub(crate) end: u32,
    /// Where its blocks start among the builder's.
    blocks: u32,
    /// One child, or 0. Most nodes have no other, and so need no look-up.
    heir: u32,
}

pub(super) struct Builder {
    pub(super) prompts: Prompts,
    /// Each node's block ids in a row. Halving an id is exact below 2^32, and otherwise wrong in
    /// one comparison of four billion.
    blocks: Vec<u32>,
    /// The children that are not heirs, by parent and first block.
    children: FxHashMap<(u32, u64), u32>,
}

impl Builder {
    pub(super) fn new(block: u32, is_text: bool) -> Self {
        let prompts = Prompts { nodes: vec![PromptNode::default()], block, is_text };
        Self { prompts, blocks: Vec::new(), children: FxHashMap::default() }
    }

    pub(super) fn distinct_blocks(&self) -> usize {
        self.blocks.len()
    }

    /// Adds a prompt that has an id for each of its blocks, and gives the node in which it ends.
    /// That node's end never moves: a split makes a new node of the upper part.
    pub(super) fn insert(&mut self, ids: &[u64], length: u32) -> u32 {
        let Prompts { nodes, block, .. } = &mut self.prompts;
        let mut parent = 0;
        while nodes[parent as usize].end < length {
            let PromptNode { end: start, heir, .. } = nodes[parent as usize];
            let first = start / *block;
            let ids = &ids[first as usize..];
            let fresh = nodes.len() as u32;
            let link = if heir == 0 || self.blocks[nodes[heir as usize].blocks as usize] == halved(ids[0]) {
                &mut nodes[parent as usize].heir
            } else {
                self.children.entry((parent, ids[0])).or_insert(0)
            };
            let child = *link;
            if child == 0 {
                *link = fresh;
                nodes.push(PromptNode { parent, end: length, blocks: self.blocks.len() as u32, heir: 0 });
                self.blocks.extend(ids.iter().copied().map(halved));
                return fresh;
            }
            let node = nodes[child as usize];
            let limit = length.min(node.end);
            let held = &self.blocks[node.blocks as usize..][..(limit.div_ceil(*block) - first) as usize];
            let same = held.iter().zip(ids).take_while(|(held, id)| **held == halved(**id)).count() as u32;
            let fork = limit.min((first + same).saturating_mul(*block));
            if fork == node.end {
                parent = child;
                continue;
            }
            nodes.push(PromptNode { end: fork, heir: child, ..node });
            nodes[child as usize] =
                PromptNode { parent: fresh, blocks: node.blocks + fork / *block - first, ..node };
            if child == heir {
                nodes[parent as usize].heir = fresh;
            } else {
                self.children.insert((parent, ids[0]), fresh);
            }
            parent = fresh;
        }
        parent
    }
}

fn halved(id: u64) -> u32 {
    (id as u32) ^ ((id >> 32) as u32).wrapping_mul(0x9E37_79B1)
}
