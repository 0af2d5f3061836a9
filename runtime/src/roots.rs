//! References that live outside the heap and survive collections.
//!
//! Whatever may collect takes `&mut Thread`, and an [`Obj`](crate::Obj) borrows `&Thread`, so an unrooted reference
//! cannot be held across a collection. A [`Root`] can. Functions take `&Root`, to which [`Handle`] (one thread's,
//! cheap) and [`Global`] (any thread's) both dereference.

mod global;
mod handle;
mod root;

pub(crate) use global::RootTable;
pub use global::{Global, Weak};
pub use handle::Handle;
pub(crate) use handle::HandleArea;
pub use root::Root;
