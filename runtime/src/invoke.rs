//! The VM's side of `java.lang.invoke`.

mod linkers;
mod upcalls;
