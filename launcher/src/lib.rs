//! The merapi command, its flags and VmBuilder.
