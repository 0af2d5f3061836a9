//! The train collector (Hudson and Moss), which frees the old generation in short steps.
//!
//! Cars of one size are coupled into trains, and both are ordered by age. Each car remembers the references into it from
//! later cars. A step frees the first train if nothing outside refers to it. Otherwise it empties the first car, moving
//! each object to a train that refers to it, so that a dead cycle of any size ends up in one train.

mod collector;
mod incoming;
mod step;
mod yard;

use merapi_gc_shared::generational::{OldConstructor, OldProfile};
use merapi_memory::Header;

/// The train collector, for [`compose`](merapi_gc_shared::generational::compose). `-XX:+UseTrainGC` puts Serial over it.
pub const TRAIN: OldConstructor = OldConstructor {
    profile: OldProfile {
        family: Some("Train"),
        manager: "Train",
        pool: "Train Gen",
        parallel: false,
        max_tenuring_threshold: Header::MAX_AGE as u32,
        young_bytes_per_worker: None,
        cycles_to_reclaim: None,
    },
    build: collector::TrainCollector::build,
};
