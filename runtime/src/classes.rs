//! Loading, linking, initialising and unloading classes, and the objects that stand for them.

mod define;
mod initialize;
mod link;
mod load;
mod mirror;
mod redefine;
mod unload;
mod verify;

pub use define::{ClassOrigin, HiddenOptions};
pub(crate) use initialize::Initializers;
pub(crate) use unload::Unloadables;
