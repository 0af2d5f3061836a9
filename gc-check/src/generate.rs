//! The proptest strategies that make scripts.

use merapi_memory::Strength;
use proptest::prelude::*;
use proptest::sample::select;

use crate::script::{MUTATORS, ROOTS};
use crate::{Kind, Op, Place, Script, Setup};

const LONGEST_SCRIPT: usize = 600;

fn setup() -> impl Strategy<Value = Setup> {
    let sizes = (select(&[512, 768, 1024, 2048][..]), any::<bool>(), 1..4u32, 1..9u32);
    let promotion =
        (select(&[1, 0, 2, 3, 6, 15][..]), select(&[0, 0, 0, 16, 2000][..]), select(&[0, 0, 0, 0, 2, 5][..]));
    let policies = (select(&[1, 1, 2, 3][..]), any::<bool>(), select(&[90, 45, 20, 0][..]), any::<bool>());
    (sizes, promotion, policies).prop_map(|(sizes, promotion, policies)| {
        let (max_kib, grows, new_ratio, survivor_ratio) = sizes;
        let (tenuring, pretenure, failure_interval) = promotion;
        let (workers, adaptive, initiating_percent, incremental) = policies;
        Setup {
            max_kib,
            grows,
            new_ratio,
            survivor_ratio,
            tenuring,
            pretenure,
            workers,
            adaptive,
            initiating_percent,
            incremental,
            failure_interval,
        }
    })
}

fn small_kind() -> impl Strategy<Value = Kind> {
    prop_oneof![
        6 => Just(Kind::Pair),
        1 => Just(Kind::Empty),
        2 => Just(Kind::Wide),
        2 => (0..600u32).prop_map(Kind::Bytes),
        3 => (0..100u32).prop_map(Kind::Refs),
    ]
}

fn kind() -> impl Strategy<Value = Kind> {
    prop_oneof![
        6 => small_kind(),
        2 => (0..20u32).prop_map(Kind::Class),
        2 => (0..12_000u32).prop_map(Kind::Refs),
        1 => (0..20_000u32).prop_map(Kind::Bytes),
        1 => (0..300_000u32).prop_map(Kind::Bytes),
    ]
}

fn op() -> impl Strategy<Value = Op> {
    let root = || 0..ROOTS;
    let place = || {
        (root(), prop_oneof![3 => Just(0), 2 => 0..4u8, 1 => any::<u8>()], any::<u8>())
            .prop_map(|(root, steps, turn)| Place(root, steps, turn))
    };
    let strength = select(&[Strength::Weak, Strength::Soft, Strength::Final, Strength::Phantom][..]);
    let slot = any::<u16>;
    prop_oneof![
        10 => (0..MUTATORS).prop_map(Op::Switch),
        2 => Just(Op::Reattach),
        30 => (root(), kind()).prop_map(|(root, kind)| Op::New(root, kind)),
        30 => (root(), small_kind(), 1..400u16).prop_map(|(root, kind, count)| Op::Grow(root, kind, count)),
        20 => (place(), small_kind(), 1..300u16).prop_map(|(place, kind, count)| Op::Populate(place, kind, count)),
        8 => (1..100u16).prop_map(Op::Churn),
        30 => (root(), strength, place(), any::<bool>()).prop_map(|(root, strength, place, recent)| Op::Refer(root, strength, place, recent)),
        10 => (root(), place()).prop_map(|(root, place)| Op::Instantiate(root, place)),
        8 => (root(), place()).prop_map(|(root, place)| Op::Clone(root, place)),
        10 => (root(), place()).prop_map(|(root, place)| Op::Hold(root, place)),
        8 => root().prop_map(Op::Drop),
        70 => (place(), slot(), place()).prop_map(|(object, slot, value)| Op::Store(object, slot, value)),
        15 => (place(), slot(), place()).prop_map(|(object, slot, value)| Op::Exchange(object, slot, value)),
        25 => (root(), place(), slot()).prop_map(|(root, object, slot)| Op::Take(root, object, slot)),
        20 => (place(), place(), 1..400u16, slot()).prop_map(|(from, to, count, at)| Op::Copy(from, to, count, at)),
        15 => (root(), place()).prop_map(|(root, place)| Op::Get(root, place)),
        10 => (root(), place()).prop_map(|(root, place)| Op::HoldWeakly(root, place)),
        8 => (root(), root()).prop_map(|(root, weak)| Op::ReadWeak(root, weak)),
        10 => place().prop_map(Op::Hash),
        10 => place().prop_map(Op::Lock),
        12 => Just(Op::Young),
        2 => Just(Op::Full),
        1 => Just(Op::LastDitch),
        4 => Just(Op::StartCycle),
        30 => (1..40u8).prop_map(Op::Steps),
        1 => Just(Op::Settle),
    ]
}

pub(crate) fn script() -> impl Strategy<Value = Script> {
    // The operations come first, so that shrinking shortens the script before it changes the heap under it.
    (prop::collection::vec(op(), 1..LONGEST_SCRIPT), setup()).prop_map(|(ops, setup)| Script { setup, ops })
}
