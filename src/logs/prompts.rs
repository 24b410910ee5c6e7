//! A radix tree of logged prompts, split wherever two part or one ends.
//!
//! Its shape does not depend on the order of the rows, so it is built as they stream past.

use rustc_hash::FxHashMap;

/// Prompt text is compared in blocks of this many bytes, about 32 tokens.
pub(super) const TEXT_BLOCK: u32 = 128;

/// How many of a node's children are found by walking a list. Few nodes have more.
const LISTED: usize = 4;

/// A node's ids count up from its first and are not stored. Traces number new blocks that way.
const COUNTING: u32 = u32::MAX;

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
    /// Its first block's id.
    first: u32,
    /// Where its ids start among the builder's, or [`COUNTING`].
    blocks: u32,
    /// Its first child, and its parent's next; 0 for none.
    child: u32,
    sibling: u32,
}

pub(super) struct Builder {
    pub(super) prompts: Prompts,
    /// The nodes' block ids, end to end. Halving an id is exact below 2^32, and otherwise wrong in
    /// one comparison of four billion.
    blocks: Vec<u32>,
    /// For a node with many children, those past the listed ones, by first block. A map for each
    /// node stays in the processor's cache while the node is in use, as one map for all would not.
    unlisted: FxHashMap<u32, FxHashMap<u64, u32>>,
}

impl Builder {
    pub(super) fn new(block: u32, is_text: bool) -> Self {
        let prompts = Prompts { nodes: vec![PromptNode::default()], block, is_text };
        Self { prompts, blocks: Vec::new(), unlisted: FxHashMap::default() }
    }

    pub(super) fn stored_blocks(&self) -> usize {
        self.blocks.len()
    }

    /// Adds a prompt that has an id for each of its blocks, and gives the node in which it ends.
    /// That node's end never moves: a split makes a new node of the upper part.
    pub(super) fn insert(&mut self, ids: &[u64], length: u32) -> u32 {
        let block = self.prompts.block;
        let (mut parent, mut start) = (0, 0);
        while start < length {
            let first = start / block;
            let ids = &ids[first as usize..];
            let fresh = self.prompts.nodes.len() as u32;
            let (link, child) = self.find(parent, ids[0]);
            if child == 0 {
                let mut node = PromptNode {
                    parent,
                    end: length,
                    first: halved(ids[0]),
                    blocks: COUNTING,
                    child: 0,
                    sibling: 0,
                };
                if self.shared(&node, ids) < ids.len() as u32 {
                    node.blocks = self.blocks.len() as u32;
                    self.blocks.extend(ids.iter().copied().map(halved));
                }
                self.prompts.nodes.push(node);
                self.set(link, fresh);
                return fresh;
            }
            let node = self.prompts.nodes[child as usize];
            let limit = length.min(node.end);
            let same = self.shared(&node, &ids[..(limit.div_ceil(block) - first) as usize]);
            (parent, start) = (child, limit.min((first + same).saturating_mul(block)));
            if start < node.end {
                let kept = start / block - first;
                let (first, blocks) = (self.id(&node, kept), node.blocks.saturating_add(kept));
                self.prompts.nodes.push(PromptNode { end: start, child, ..node });
                self.prompts.nodes[child as usize] =
                    PromptNode { parent: fresh, first, blocks, sibling: 0, ..node };
                self.set(link, fresh);
                parent = fresh;
            }
        }
        parent
    }

    /// The id of a node's block.
    #[inline]
    fn id(&self, node: &PromptNode, index: u32) -> u32 {
        match node.blocks {
            COUNTING => node.first.wrapping_add(index),
            blocks => self.blocks[(blocks + index) as usize],
        }
    }

    /// How many of these ids a node starts with.
    #[inline]
    fn shared(&self, node: &PromptNode, ids: &[u64]) -> u32 {
        ids.iter().zip(0..).take_while(|(id, index)| halved(**id) == self.id(node, *index)).count() as u32
    }

    /// Where the child that starts with this block is kept, or would be, and that child or 0.
    fn find(&self, parent: u32, id: u64) -> (Link, u32) {
        let nodes = &self.prompts.nodes;
        let (mut link, mut child) = (Link::ChildOf(parent), nodes[parent as usize].child);
        for _ in 0..LISTED {
            if child == 0 || nodes[child as usize].first == halved(id) {
                return (link, child);
            }
            (link, child) = (Link::SiblingOf(child), nodes[child as usize].sibling);
        }
        let child = self.unlisted.get(&parent).and_then(|children| children.get(&id));
        (Link::Unlisted(parent, id), child.copied().unwrap_or(0))
    }

    fn set(&mut self, link: Link, node: u32) {
        match link {
            Link::ChildOf(parent) => self.prompts.nodes[parent as usize].child = node,
            Link::SiblingOf(elder) => self.prompts.nodes[elder as usize].sibling = node,
            Link::Unlisted(parent, id) => drop(self.unlisted.entry(parent).or_default().insert(id, node)),
        }
    }
}

#[derive(Clone, Copy)]
enum Link {
    ChildOf(u32),
    SiblingOf(u32),
    Unlisted(u32, u64),
}

fn halved(id: u64) -> u32 {
    (id as u32) ^ ((id >> 32) as u32).wrapping_mul(0x9E37_79B1)
}
