//! SSA form, its passes and the tiering policy.
