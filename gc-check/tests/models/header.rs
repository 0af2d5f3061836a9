//! Forwarding, the lock bits and the identity hash, which share one word.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use merapi_memory::LockState::{Thin, Unlocked};
use merapi_memory::{Header, HeaderCell, Ref, ShapeId};
use shuttle::sync::atomic::{AtomicU32, AtomicU64};

use crate::{explore, race};

const FRESH: Header = Header::new(ShapeId(77));

struct Cell(AtomicU64);

impl HeaderCell for Cell {
    fn load(&self) -> Header {
        Header(self.0.load(SeqCst))
    }

    fn exchange(&self, expected: Header, header: Header) -> Result<(), Header> {
        self.0.compare_exchange(expected.0, header.0, SeqCst, SeqCst).map(drop).map_err(Header)
    }
}

#[test]
fn workers_that_copy_or_give_up_agree_on_where_an_object_is() {
    explore(2000, || {
        let (object, original) = (Ref::from_bits(5).unwrap(), FRESH.with_hash(123).with_lock(Thin));
        let cell = Arc::new(Cell(AtomicU64::new(original.0)));
        let outcomes = race(3, {
            let cell = Arc::clone(&cell);
            move |worker| {
                let header = cell.load();
                if header.is_forwarded() {
                    return (header.forwardee(object), false);
                }
                let copy = Ref::from_bits(u32::MAX - worker as u32).filter(|_| worker > 0);
                let forwarding = copy.map_or(header.self_forwarded(), |copy| header.forwarded_to(copy));
                cell.forward(object, header, forwarding)
                    .map_or_else(|winner| (winner, false), |()| (copy.unwrap_or(object), true))
            }
        });
        let place = cell.load().forwardee(object);
        assert!(outcomes.iter().all(|outcome| outcome.0 == place));
        assert_eq!(outcomes.iter().filter(|outcome| outcome.1).count(), 1);
        assert_eq!(cell.load().shape(), original.shape());
        assert!(place != object || cell.load().restored() == original);
    });
}

#[test]
fn a_lock_excludes_and_a_hash_is_stable_while_both_change_the_header() {
    explore(5000, || {
        let shared = Arc::new((Cell(AtomicU64::new(FRESH.0)), AtomicU32::new(0)));
        let hashes = race(3, {
            let shared = Arc::clone(&shared);
            move |thread| {
                let (cell, owners) = &*shared;
                let early = (thread != 0).then(|| cell.identity_hash(|| 100 + thread as u32));
                while cell.exchange_lock(Unlocked, Thin).is_err() {
                    shuttle::thread::yield_now();
                }
                assert_eq!(owners.fetch_add(1, SeqCst), 0);
                owners.fetch_sub(1, SeqCst);
                assert_eq!(cell.exchange_lock(Thin, Unlocked), Ok(()));
                early.unwrap_or_else(|| cell.identity_hash(|| 0))
            }
        });
        assert!(hashes[0] != 0 && hashes.iter().all(|&hash| shared.0.load() == FRESH.with_hash(hash)));
    });
}
