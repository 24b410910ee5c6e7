//! From files to rows: finding the files, decompressing them, and cutting their text into rows.

mod bytes;
mod chunk;
mod document;
mod files;
#[cfg(feature = "tokenizer")]
mod rows;
mod split;
mod syntax;
mod table;

pub(super) use chunk::{CHUNK_BYTES, Chunk, Fault, Sink};
pub(super) use files::{Input, inputs};
#[cfg(feature = "tokenizer")]
pub(crate) use rows::each_json_row;
pub(super) use split::split;
pub(super) use syntax::{is_cut_short, json_of_line, json_problem, text_of};
pub(super) use table::NAME_COLUMNS;
