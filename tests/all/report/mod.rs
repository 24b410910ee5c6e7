//! What a reader is shown. Most results are made up here, so that each pattern is present or absent by construction.

mod csv;
#[cfg(feature = "charts")]
mod drawing;
mod findings;
#[cfg(feature = "cli")]
mod keeping;
mod made_up;
mod output;

mod text;
mod wording;
