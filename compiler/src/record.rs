//! What the compiler remembers about a method.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use merapi_bytecode::Index;
use merapi_classloader::MethodRef;
use parking_lot::Mutex;

use crate::build::Analysis;
use crate::ir::Hoisting;
use crate::recipe::Book;

/// How many backward branches weigh as much as a call.
const BACK_EDGES_PER_CALL: u32 = 8;
const MAX_WEIGHT: u32 = 10_000;

/// Where one entry of a method, its start or a loop, stands with the compiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    /// The address of its code, if there is any.
    pub code: Option<usize>,
    pub is_queued: bool,
    /// It is queued only in case a recipe is ready.
    pub is_early: bool,
    pub is_refused: bool,
}

/// A method's history. It lives as long as the method.
#[derive(Default)]
pub struct Record {
    /// Calls of its quickly compiled code, which that code counts.
    pub calls: AtomicU32,
    pub(crate) compilations: AtomicU32,
    /// The broker watches [`Record::calls`].
    pub(crate) is_counting: AtomicBool,
    /// An exception has reached one of its handlers, so they are worth compiling.
    pub(crate) catches: AtomicBool,
    pub(crate) analysis: OnceLock<Analysis>,
    pub(crate) book: Book,
    /// The instructions at which compiled code has guessed wrong.
    surprises: Mutex<Vec<Index>>,
    /// The loops whose hoisted checks have failed, and what may still be hoisted.
    hoistings: Mutex<Vec<(Index, Hoisting)>>,
    entries: Mutex<Vec<(Option<Index>, Progress)>>,
}

impl Record {
    /// The record of `method`.
    pub fn of(method: MethodRef) -> &'static Record {
        let record = method.state().compiler.get_or_init(|| Box::new(Record::default()));
        record.downcast_ref().expect("only the compiler fills the cell")
    }

    /// How often `method` has been called, as far as anybody counted.
    pub(crate) fn calls_of(method: MethodRef) -> u32 {
        method.state().invocations.load(Relaxed).saturating_add(Record::of(method).calls.load(Relaxed))
    }

    /// How many calls the interpreter's work in `method` amounts to, with its loops.
    pub(crate) fn interpreted_work(method: MethodRef) -> u32 {
        let state = method.state();
        state.invocations.load(Relaxed).saturating_add(state.back_edges.load(Relaxed) / BACK_EDGES_PER_CALL)
    }

    /// What one call of `method` counts as: more than one if the interpreter saw it loop.
    pub(crate) fn weight_of_call(method: MethodRef) -> u32 {
        (Record::interpreted_work(method) / method.state().invocations.load(Relaxed).max(1)).clamp(1, MAX_WEIGHT)
    }

    /// A compilation of `method` has no place in the code cache. The method has to become hot again to get another.
    pub fn cool(method: MethodRef) {
        let (state, record) = (method.state(), Record::of(method));
        [&state.invocations, &state.back_edges, &record.calls].into_iter().for_each(|count| count.store(0, Relaxed));
        record.compilations.store(record.compilations.load(Relaxed).saturating_sub(1), Relaxed);
    }

    pub(crate) fn note_surprise(&self, at: Index) {
        let mut surprises = self.surprises.lock();
        if !surprises.contains(&at) {
            surprises.push(at);
        }
    }

    pub(crate) fn was_surprised(&self, at: Index) -> bool {
        self.surprises.lock().contains(&at)
    }

    /// A check that `failed` allowed has failed before the loop at `header`.
    pub(crate) fn note_failed_hoisting(&self, header: Index, failed: Hoisting) {
        let allowed = (header, if failed == Hoisting::Likely { Hoisting::Certain } else { Hoisting::Nothing });
        let mut hoistings = self.hoistings.lock();
        if !hoistings.contains(&allowed) {
            hoistings.push(allowed);
        }
    }

    pub(crate) fn hoisting(&self, header: Index) -> Hoisting {
        let hoistings = self.hoistings.lock();
        hoistings.iter().filter(|entry| entry.0 == header).fold(Hoisting::Likely, |least, entry| least.min(entry.1))
    }

    /// Reads or changes the progress of the method's start or of one of its loops.
    pub(crate) fn progress<R>(&self, loop_header: Option<Index>, action: impl FnOnce(&mut Progress) -> R) -> R {
        let mut entries = self.entries.lock();
        let position = entries.iter().position(|entry| entry.0 == loop_header).unwrap_or_else(|| {
            entries.push((loop_header, Progress::default()));
            entries.len() - 1
        });
        action(&mut entries[position].1)
    }
}
