//! SSA form, its passes and the tiering policy.
//!
//! The builder reads the register form, inlining and folding as it goes; [`optimize`] runs the passes; a [`Backend`]
//! turns the result into code. [`Broker`] decides what is compiled, when, and at which [`Tier`].

mod broker;
mod build;
pub mod ir;
mod load;
mod options;
mod passes;
mod profile;
mod recipe;
mod record;

pub use broker::{Backend, Broker, Outcome, Task};
pub use build::{Refusal, Root, Unit};
pub use options::{Options, Tier};
pub use passes::{PASSES, optimize};
pub use profile::{Heat, MethodFacts, Share, SiteFacts};
pub use record::Record;
