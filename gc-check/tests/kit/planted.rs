//! Proof that the kit can fail: sound collectors are wrapped from outside in ones with a bug each.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use merapi_gc_check::{Check, Failure};
use merapi_gc_cms::concurrent_mark_sweep as cms;
use merapi_gc_g1::g1;
use merapi_gc_parallel::parallel;
use merapi_gc_serial::serial;
use merapi_memory::layout::{CARD_DIRTY, CARD_SHIFT};
use merapi_memory::{
    Address, AllocationError, BackgroundTask, Barrier, BarrierHooks, Cause, Collector, Constructor, Description,
    Header, Host, LockState, Mutator, Object, Pool, Ref, RootVisitor, ShapeKind, ShapeTable, Slot, Step, Table, World,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bug {
    DroppedCardMark,
    SkippedPreBarrier,
    LostRoot,
    UnforwardedWeakRoot,
    WeakRootsAreStrong,
    LostPendingList,
    HastySoftReferences,
    FullCollectionIsYoung,
    UnzeroedMemory,
    PrematureOutOfMemory,
    LostHash,
    LostLock,
    LostAge,
    ChangedPayload,
    WrongAccounts,
    /// The barrier is a plain call, as a third party's would be. It is sound only if it covers bulk copies.
    CalledBarrier {
        covers_copies: bool,
    },
}

struct Buggy {
    inner: Arc<dyn Collector>,
    shapes: Arc<ShapeTable>,
    bug: Bug,
    /// A card table that nobody reads.
    decoy_cards: Table<AtomicU8>,
}

struct DeafHooks;

impl BarrierHooks for DeafHooks {}

/// Marks the sound collector's cards, whose biased address it holds.
struct CardMarkingHooks {
    card_table: usize,
    covers_copies: bool,
}

impl CardMarkingHooks {
    fn mark(&self, slot: &Slot) {
        let card = Address(self.card_table.wrapping_add(slot.address().0 >> CARD_SHIFT));
        // SAFETY: the table covers the heap, which the slot is in.
        unsafe { AtomicU8::from_ptr(card.as_ptr()) }.store(CARD_DIRTY, Ordering::Release);
    }
}

impl BarrierHooks for CardMarkingHooks {
    fn stored(&self, _mutator: &Mutator, _object: Object, slot: &Slot, _old: Option<Ref>, _new: Option<Ref>) {
        self.mark(slot);
    }

    fn after_copy(&self, _mutator: &Mutator, _object: Object, slots: &[Slot]) {
        slots.iter().filter(|_| self.covers_copies).for_each(|slot| self.mark(slot));
    }
}

impl Buggy {
    fn host<'a>(&'a self, inner: &'a dyn Host) -> BuggyHost<'a> {
        BuggyHost { inner, collector: self }
    }

    /// Damages an object that a pause has left.
    fn damage(&self, object: Object) {
        let header = object.header();
        match self.bug {
            Bug::LostHash => object.set_header(header.with_hash(0)),
            Bug::LostLock => object.set_header(header.with_lock(LockState::Unlocked)),
            Bug::LostAge => {
                object.set_header(Header::new(header.shape()).with_hash(header.hash()).with_lock(header.lock()))
            }
            Bug::ChangedPayload if self.shapes.get(header.shape()).kind() == ShapeKind::PrimitiveArray => {
                let last_word = object.address() + self.shapes.size_of(object) - 8;
                if last_word > object.address() + 8 {
                    // SAFETY: the word is one of the array's elements, and the world is stopped.
                    unsafe { last_word.as_ptr::<u64>().write(0) };
                }
            }
            _ => {}
        }
    }
}

// SAFETY: it is not. The kit stops at the first fault, before the collector or the script can follow a bad reference.
unsafe impl Collector for Buggy {
    fn describe(&self) -> Description {
        let sound = self.inner.describe();
        let decoy = Address::of(self.decoy_cards.as_ptr()).0.wrapping_sub(sound.reserved.start.0 >> CARD_SHIFT);
        match self.bug {
            Bug::DroppedCardMark => Description { card_table: decoy, ..sound },
            Bug::SkippedPreBarrier => Description { hooks: Some(Arc::new(DeafHooks)), ..sound },
            Bug::CalledBarrier { covers_copies } => Description {
                barrier: Barrier::Call { fresh_objects_skip: false },
                hooks: Some(Arc::new(CardMarkingHooks { card_table: sound.card_table, covers_copies })),
                card_table: decoy,
                ..sound
            },
            _ => sound,
        }
    }

    fn attach(&self, mutator: &Mutator) {
        self.inner.attach(mutator);
    }

    fn detach(&self, mutator: &Mutator) {
        self.inner.detach(mutator);
    }

    fn allocate(&self, host: &dyn Host, mutator: &Mutator, bytes: usize) -> Result<Address, AllocationError> {
        if self.bug == Bug::PrematureOutOfMemory && bytes > 40_000 {
            self.inner.collect(host, Cause::LastDitch);
            return Err(AllocationError::HeapSpace);
        }
        let address = self.inner.allocate(&self.host(host), mutator, bytes)?;
        if self.bug == Bug::UnzeroedMemory && bytes > 1000 {
            // SAFETY: the byte is part of the new memory.
            unsafe { (address + 999).as_ptr::<u8>().write(1) };
        }
        Ok(address)
    }

    fn collect(&self, host: &dyn Host, cause: Cause) {
        let downgraded = self.bug == Bug::FullCollectionIsYoung && cause == Cause::Explicit;
        self.inner.collect(&self.host(host), if downgraded { Cause::ForcedYoung } else { cause });
    }

    fn has_concurrent_work(&self) -> bool {
        self.inner.has_concurrent_work()
    }

    fn concurrent_step(&self, host: &dyn Host) -> Step {
        self.inner.concurrent_step(&self.host(host))
    }

    fn pools(&self) -> Vec<Pool> {
        let mut pools = self.inner.pools();
        if self.bug == Bug::WrongAccounts {
            pools[2].usage.used /= 2;
        }
        pools
    }

    fn pool_of(&self, address: Address) -> usize {
        self.inner.pool_of(address)
    }

    fn for_each_object(&self, world: &dyn World, visit: &mut dyn FnMut(Object)) {
        self.inner.for_each_object(world, visit);
    }

    fn verify(&self, world: &dyn World) -> Result<(), String> {
        self.inner.verify(world)
    }
}

struct BuggyHost<'a> {
    inner: &'a dyn Host,
    collector: &'a Buggy,
}

// SAFETY: see `Buggy`.
unsafe impl Host for BuggyHost<'_> {
    fn stop_the_world(&self, name: &'static str, operation: &mut dyn FnMut(&dyn World)) {
        self.inner.stop_the_world(name, &mut |world| {
            operation(&BuggyWorld { inner: world, bug: self.collector.bug });
            self.collector.for_each_object(world, &mut |object| self.collector.damage(object));
        });
    }

    fn blocking(&self, wait: &mut dyn FnMut()) {
        self.inner.blocking(wait);
    }

    fn spawn_background(&self, name: &'static str, task: BackgroundTask) -> bool {
        self.inner.spawn_background(name, task)
    }
}

struct BuggyWorld<'a> {
    inner: &'a dyn World,
    bug: Bug,
}

impl World for BuggyWorld<'_> {
    fn for_each_mutator(&self, visit: &mut dyn FnMut(&Mutator)) {
        self.inner.for_each_mutator(&mut |mutator| {
            if self.bug == Bug::SkippedPreBarrier {
                mutator.take_log();
            }
            visit(mutator);
        });
    }

    fn root_tasks(&self) -> usize {
        self.inner.root_tasks()
    }

    fn visit_roots(&self, task: usize, visit: &mut RootVisitor<'_>) {
        match (self.bug, task) {
            (Bug::LostRoot, 0) => self.inner.visit_roots(task, &mut |slots| visit(&slots[1..])),
            (Bug::WeakRootsAreStrong, 0) => {
                self.inner.visit_roots(task, visit);
                self.inner.visit_weak_roots(visit);
            }
            _ => self.inner.visit_roots(task, visit),
        }
    }

    fn visit_weak_roots(&self, visit: &mut RootVisitor<'_>) {
        if !matches!(self.bug, Bug::UnforwardedWeakRoot | Bug::WeakRootsAreStrong) {
            self.inner.visit_weak_roots(visit);
        }
    }

    fn swap_pending_references(&self, head: Ref) -> Option<Ref> {
        if self.bug == Bug::LostPendingList { None } else { self.inner.swap_pending_references(head) }
    }

    fn soft_reference_clock(&self) -> i64 {
        if self.bug == Bug::HastySoftReferences { i64::MAX } else { self.inner.soft_reference_clock() }
    }
}

fn check(sound: Constructor, bug: Bug) -> Check {
    Check::new(move |context| {
        let (shapes, inner) = (Arc::clone(&context.shapes), sound(context)?);
        let decoy_cards = Table::new((inner.describe().reserved.bytes() >> CARD_SHIFT) + 1)?;
        Ok(Arc::new(Buggy { inner, shapes, bug, decoy_cards }))
    })
    .operations(200_000)
}

fn caught(check: &Check, symptoms: &[&str]) -> Box<Failure> {
    let failure = check.run().expect_err("the bug goes unnoticed");
    assert!(symptoms.iter().any(|symptom| failure.reason.contains(symptom)), "{}", failure.reason);
    failure
}

macro_rules! planted {
    ($($name:ident: $bug:ident in $sound:expr => $symptoms:expr;)*) => {$(
        #[test]
        fn $name() {
            caught(&check($sound, Bug::$bug).shrink_attempts(0), &$symptoms);
        }
    )*};
}

const DANGLING: &str = "where no object starts";

planted! {
    a_dropped_card_mark: DroppedCardMark in serial => ["its card is clean"];
    a_dropped_card_mark_under_g1: DroppedCardMark in g1 => ["nothing remembers"];
    a_skipped_pre_barrier: SkippedPreBarrier in g1 => [DANGLING, "more strongly reachable"];
    a_lost_root: LostRoot in parallel => [DANGLING];
    an_unforwarded_weak_root: UnforwardedWeakRoot in serial => ["a weak root"];
    weak_roots_that_are_strong: WeakRootsAreStrong in cms => ["objects are left"];
    a_lost_pending_list: LostPendingList in serial => ["where the model has node"];
    soft_references_cleared_too_soon: HastySoftReferences in serial => ["with memory to spare"];
    a_full_collection_that_leaves_garbage: FullCollectionIsYoung in parallel => ["objects are left"];
    memory_that_is_not_zeroed: UnzeroedMemory in g1 => ["is not zeroed"];
    a_premature_out_of_memory: PrematureOutOfMemory in serial => ["an allocation failed"];
    a_lost_identity_hash: LostHash in parallel => ["identity hash"];
    lost_lock_bits: LostLock in cms => ["lock bits"];
    a_lost_age: LostAge in serial => ["went from age"];
    a_changed_payload: ChangedPayload in g1 => ["payload"];
    accounts_that_do_not_add_up: WrongAccounts in serial => ["its accounts say"];
}

#[test]
fn a_failure_shrinks_to_a_short_script_that_replays() {
    let check = check(serial, Bug::LostHash);
    let failure = caught(&check, &["identity hash"]);
    assert!(failure.script.ops.len() <= 4, "{failure}");
    assert_eq!(check.replay(&failure.script).unwrap_err().reason, failure.reason);
    assert!(Check::new(serial).replay(&failure.script).is_ok());
}

#[test]
fn a_called_barrier_passes_only_if_it_covers_bulk_copies() {
    check(cms, Bug::CalledBarrier { covers_copies: true }).operations(20_000).run().unwrap();
    caught(&check(serial, Bug::CalledBarrier { covers_copies: false }).shrink_attempts(0), &["its card is clean"]);
}
