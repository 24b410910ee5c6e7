//! What a reader is shown. Results are made up here, so that each pattern is present or absent by construction.

mod csv;
#[cfg(feature = "charts")]
mod drawing;
mod made_up;
mod output;
mod sentences;
mod text;
