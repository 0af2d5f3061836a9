//! The parts that Merapi's collectors share.
