//! Class sources, class metadata, layout, dispatch tables and modules.
//!
//! This crate knows nothing of threads or execution. The runtime loads a class's supertypes, hands them to
//! [`Registry::define`], and drives resolution with the lookups and access checks that [`Class`] offers.

mod access;
mod adapter;
mod arena;
mod cached;
mod class;
mod constraints;
mod define;
mod dispatch;
mod error;
mod field;
mod hierarchy;
mod injected;
mod layout;
mod link;
mod loader;
mod lookup;
mod method;
mod module;
mod module_tables;
pub mod names;
mod polymorphic;
mod pool;
mod redefine;
mod registry;
mod revision;
pub mod source;
mod stable_ids;
mod vtable;

pub use access::{MemberAccess, describe_places};
pub use adapter::Adapter;
pub use arena::{Arena, RootCell};
pub use cached::CachedFile;
pub use class::{Class, ClassKind, ClassRef, ClassState};
pub use define::{Definition, Hidden};
pub use dispatch::{Dispatch, SubtypeCheck, Supertype};
pub use error::LinkError;
pub use field::{Field, FieldRef};
pub use hierarchy::Assumption;
pub use link::Link;
pub use loader::{Loader, LoaderKind, LoaderRef};
pub use lookup::describe_method;
pub use method::{Annotation, EntryPoints, Method, MethodRef, MethodState};
pub use module::{Module, ModuleInfo, ModuleRef, Modules, Package};
pub use module_tables::ModuleTables;
pub use polymorphic::Linker;
pub use pool::{Failure, LinkedCall, Resolved, RuntimePool, Symbol};
pub use redefine::Redefinition;
pub use registry::Registry;
pub use revision::Declaration;
pub use stable_ids::StableIds;
