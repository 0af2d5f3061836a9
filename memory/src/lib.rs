//! Merapi's object model and the interfaces of its collectors.
//!
//! A VM makes a [`Heap`] from a [`HeapConfig`] and a collector's [`Constructor`], describes its classes in the heap's
//! [`ShapeTable`], gives each thread a [`Mutator`], and answers the collector's questions as its [`Host`].
//! Nothing here is process-wide: one process can run many heaps.

mod access;
mod address;
mod background;
mod barrier;
mod collector;
mod config;
mod events;
mod header;
mod heap;
mod host;
mod idle;
pub mod layout;
mod linux;
mod mutator;
mod object;
mod shape;
mod shape_table;
mod verify;

pub use access::{log_old_value_slow, store_slow};
pub use address::{Address, HeapBase, Ref, Slot, Span};
pub use barrier::{Barrier, BarrierHooks};
pub use collector::{
    AllocationError, Allocator, AllocatorConstructor, Collector, Constructor, Description, HeapContext, Pool, Step,
    Usage,
};
pub use config::{ConfigError, HeapConfig, RegionPolicy, Stress};
pub use events::{Cause, Collection, Event, Events, Listener, PauseKind, RarePath, Tenuring};
pub use header::{Header, HeaderCell, LockState};
pub use heap::Heap;
pub use host::{BackgroundTask, Host, RootVisitor, World};
pub use linux::{HUGE_PAGE_BYTES, Machine, Mapping, PAGE_BYTES, Table, Zeroable, thread_cpu_time};
pub use mutator::Mutator;
pub use object::Object;
pub use shape::{MirrorFields, ReferenceFields, Shape, ShapeId, ShapeKind, ShapeSpec, Strength};
pub use shape_table::ShapeTable;
pub use verify::{for_each_reachable, verify_heap};
