//! Monitors.
//!
//! An object's lock is two bits of its header: free, held, or held with threads queued for it. Who holds it, and how
//! often, is recorded only on the owner's lock stack. The queues of blocked and waiting threads sit in a side table,
//! and are empty when nobody waits, so there is no monitor to allocate or to deflate.

mod monitor;
mod queues;
mod stack;

pub(crate) use queues::WaitQueues;
pub use stack::LockEntry;
pub(crate) use stack::LockStack;
