//! The parts that Merapi's collectors share.
//!
//! A collector owns a [`HeapCore`]: the heap's memory, side tables and workers. On it run three algorithms, each on one
//! worker or many: [`Evacuation`], [`Marking`] and [`compact`]. The [`generational`] frame composes any young
//! collector with any old one.

mod arena;
mod average;
mod bitmap;
mod buffers;
mod card_scan;
mod cards;
mod compact;
mod cpu;
mod evacuate;
pub mod generational;
mod heap_core;
mod huge_pages;
mod mark;
mod ref_range;
mod references;
mod space;
mod starts;
mod tracer;
mod work_pool;
mod workers;

pub use arena::Arena;
pub use average::Average;
pub use bitmap::Bitmap;
pub use buffers::allocate_buffered;
pub use cards::{Card, CardTable};
pub use compact::{Placement, compact};
pub use evacuate::{Evacuated, Evacuation, EvacuationPlan, threshold_from_ages};
pub use heap_core::{HeapCore, Phase, Report};
pub use mark::{MarkState, MarkWorker, Marking};
pub use ref_range::RefRange;
pub use references::{Discovered, SoftPolicy, update_weak_roots};
pub use space::BumpSpace;
pub use starts::ObjectStarts;
pub use tracer::Tracer;
pub use workers::Workers;
