//! Every pair, step by step and on real threads.
//!
//! `GC_CHECK_OPERATIONS`, `GC_CHECK_SECONDS` and `GC_CHECK_SEED` make a run longer, or another one.

use std::time::Duration;

use merapi_gc_check::Check;
use merapi_gc_cms::{CMS, par_new};
use merapi_gc_serial::{SERIAL_OLD, serial_young};
use merapi_gc_shared::generational::compose;
use merapi_gc_train::TRAIN;
use merapi_memory::{Constructor, RarePath};

/// How often a million operations must reach each rare path. Shorter runs must reach it in proportion.
const RARE_PATHS_PER_MILLION: u64 = 100;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn check(constructor: Constructor) -> Check {
    Check::new(constructor)
        .seed(setting("GC_CHECK_SEED", 1))
        .operations(setting("GC_CHECK_OPERATIONS", 20_000))
        .duration(Duration::from_secs(setting("GC_CHECK_SECONDS", 0)))
}

fn stepwise(constructor: Constructor, rare_paths: &[RarePath], concurrent: bool) {
    let coverage = check(constructor).run().unwrap();
    println!("{coverage:#?}");
    let least = (coverage.operations * RARE_PATHS_PER_MILLION).div_ceil(1_000_000);
    for &path in rare_paths {
        assert!(coverage.rare(path) >= least, "{path:?} was too rare");
    }
    assert!(
        coverage.enqueued_references >= least && coverage.unloaded_classes >= least && coverage.out_of_memory >= least
    );
    assert_eq!(coverage.stores_during_marking >= least, concurrent);
}

macro_rules! pairs {
    ($($name:ident: $constructor:expr, $concurrent:literal, [$($rare:ident),*];)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn matches_the_model_step_by_step() {
                stepwise($constructor, &[$(RarePath::$rare),*], $concurrent);
            }

            #[test]
            fn matches_the_model_on_real_threads() {
                assert!(check($constructor).threads(3).run().unwrap().young_collections > 0);
            }
        }
    )*};
}

pairs! {
    serial_serial_old: merapi_gc_serial::serial, false, [PromotionFailure];
    par_new_serial_old: |context| compose(context, par_new, SERIAL_OLD), false, [PromotionFailure];
    serial_cms: |context| compose(context, serial_young, CMS), true, [PromotionFailure, ConcurrentModeFailure];
    par_new_cms: merapi_gc_cms::concurrent_mark_sweep, true, [PromotionFailure, ConcurrentModeFailure];
    g1: merapi_gc_g1::g1, true, [EvacuationFailure, MixedCollection, EagerReclaim];
    scavenge_serial_old: merapi_gc_parallel::parallel_with_serial_old, false, [PromotionFailure];
    scavenge_parallel_old: merapi_gc_parallel::parallel, false, [PromotionFailure];
    serial_train: |context| compose(context, serial_young, TRAIN), false, [PromotionFailure];
    par_new_train: |context| compose(context, par_new, TRAIN), false, [PromotionFailure];
}
