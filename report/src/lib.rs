//! Pages and tables about collections: the report on one run, and the comparison of several.
//!
//! A page is one HTML file with its charts inline. It has no script and loads nothing.

mod advice;
mod chart;
mod comparison;
mod history;
mod html;
mod pauses;
mod run_page;
mod thinned;

pub use comparison::{Comparison, Trial};
pub use history::History;
pub use pauses::Pauses;
pub use run_page::Subject;

const MIB: f64 = (1 << 20) as f64;
