//! The VM's side of `java.lang.invoke`.

mod common_sites;
mod concatenation;
mod lambda;
mod lambda_class;
mod linkers;
mod upcalls;
