//! Property-tests any collector, with no JDK and no VM.
//!
//! [`Check`] generates a heap configuration and a [`Script`] of what mutators do, runs it on the collector and on an
//! independent model, and compares the two after every pause. A failure shrinks to a short script that replays.
//!
//! ```
//! let coverage = merapi_gc_check::Check::new(merapi_gc_serial::serial).operations(2_000).run().unwrap();
//! assert!(coverage.young_collections > 0);
//! ```

mod coverage;
mod generate;
mod kinds;
mod machine;
mod model;
mod oracle;
mod program;
mod runner;
mod script;

pub use coverage::Coverage;
pub use runner::{Check, Failure};
pub use script::{Kind, Op, Place, Script, Setup};
