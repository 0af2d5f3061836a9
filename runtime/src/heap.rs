//! The runtime's side of the heap: objects, allocation, and what collectors ask of their host.

mod allocation;
mod bits;
mod host;
mod inspection;
mod object;
mod out_of_memory;
mod references;

pub(crate) use allocation::box_class_name;
pub use inspection::Inspection;
pub use object::{FieldKey, Obj, Primitive};
pub(crate) use out_of_memory::OutOfMemoryErrors;
pub(crate) use references::PendingReferences;
