//! References that live outside the heap and survive collections.
//!
//! Whatever may collect takes `&mut Thread`, and an [`Obj`](crate::Obj) borrows `&Thread`, so an unrooted reference
//! cannot be held across a collection. A [`Root`] can. Functions take `&Root`, to which [`Handle`] (one thread's,
//! cheap) and [`Global`] (any thread's) both dereference.
//!
//! ```
//! # use merapi_runtime::{Result, Root, Thread};
//! fn hash_after_allocating(thread: &mut Thread, object: &Root) -> Result<u32> {
//!     thread.new_string("this may collect")?;
//!     Ok(thread.get(object).identity_hash())
//! }
//! ```
//!
//! ```compile_fail,E0502
//! # use merapi_runtime::{Result, Root, Thread};
//! fn hash_after_allocating(thread: &mut Thread, object: &Root) -> Result<u32> {
//!     let unrooted = thread.get(object);
//!     thread.new_string("this may collect")?;
//!     Ok(unrooted.identity_hash())
//! }
//! ```

mod global;
mod handle;
mod root;

pub(crate) use global::RootTable;
pub use global::{Global, Weak};
pub use handle::Handle;
pub(crate) use handle::HandleArea;
pub use root::Root;
