//! The kit, applied to Merapi's collectors and to collectors with planted bugs.

mod pairs;
mod planted;
mod train;
