//! Loading, linking, initialising and unloading classes, and the objects that stand for them.

mod circularity;
mod define;
mod initialize;
mod link;
mod load;
mod mirror;
mod nest;
mod pages;
mod redefine;
mod unload;
mod verify;

pub(crate) use circularity::Derivations;
pub use define::{ClassOrigin, HiddenOptions};
pub(crate) use initialize::Initializers;
pub(crate) use unload::Unloadables;
