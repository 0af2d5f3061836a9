//! Class sources, class metadata, layout, dispatch tables and modules.

pub mod source;
