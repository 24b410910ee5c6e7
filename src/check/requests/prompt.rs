//! A request's prompt in the order that the model sees it: tools, schema, instructions, messages.

use std::fmt::{self, Display};

use super::pieces::PieceId;

/// Whose text a block is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// The definition of a tool.
    Tool,
    /// A system or developer message, or the schema of the output.
    Instructions,
    /// A user's message, or a tool's result.
    User,
    /// An earlier answer, or a call of a tool.
    Assistant,
}

/// A field of a request, and the index in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct BodyField {
    pub(super) name: &'static str,
    pub(super) index: Option<u32>,
}

impl Display for BodyField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        self.index.map_or(Ok(()), |index| write!(f, "[{index}]"))
    }
}

/// A tool or a content block: what a breakpoint can follow.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub(super) field: BodyField,
    pub(super) role: Role,
    pub(super) ends_message: bool,
    /// The length of the prompt up to its end.
    pub(super) end_pieces: usize,
    pub(super) end_tokens: u32,
}

#[derive(Default)]
pub(super) struct Prompt {
    pub(super) pieces: Vec<PieceId>,
    pub(super) tokens: u32,
    pub(super) blocks: Vec<Block>,
    /// The first piece that cannot be counted: an image, a file or context that the provider stores.
    pub(super) uncountable: Option<usize>,
    /// How many images, recordings and files it has.
    pub(super) media: usize,
    /// The provider adds stored context, so the body does not show the whole prompt.
    pub(super) is_partial: bool,
}

impl Prompt {
    /// The block that holds a piece, or else the last one.
    pub(super) fn block_at(&self, piece: usize) -> Option<&Block> {
        self.blocks.get(self.blocks.partition_point(|block| block.end_pieces <= piece)).or(self.blocks.last())
    }

    /// The name of the field that holds a piece.
    pub(super) fn field_at(&self, piece: usize) -> String {
        self.block_at(piece).map_or("messages".to_owned(), |block| block.field.to_string())
    }

    /// How many blocks open the prompt with no role later than `last`.
    pub(super) fn opening_blocks(&self, last: Role) -> usize {
        self.blocks.iter().take_while(|block| block.role <= last).count()
    }

    /// The length in tokens of the first `count` blocks.
    pub(super) fn tokens_in(&self, count: usize) -> u32 {
        self.blocks[..count].last().map_or(0, |block| block.end_tokens)
    }

    /// The length in pieces of the first `count` blocks.
    pub(super) fn pieces_in(&self, count: usize) -> usize {
        self.blocks[..count].last().map_or(0, |block| block.end_pieces)
    }

    /// How many blocks come before the last message.
    pub(super) fn blocks_before_last_message(&self) -> usize {
        let last = self.blocks.last().map(|block| block.field);
        self.blocks.iter().rposition(|block| Some(block.field) != last).map_or(0, |index| index + 1)
    }

    /// Whether any of an earlier answer comes after this many pieces.
    pub(super) fn has_answer_after(&self, pieces: usize) -> bool {
        let mut later = self.blocks.iter().rev().take_while(|block| block.end_pieces > pieces);
        later.any(|block| block.role == Role::Assistant)
    }
}
