//! All that a compilation learns about how the program has run, as plain data.
//!
//! Counts become one of a few classes here, so that runs which differ a little still give the same code.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use borsh::{BorshDeserialize, BorshSerialize};
use merapi_bytecode::{Index, Instr};
use merapi_classloader::{ClassRef, ClassState, MethodRef};
use merapi_memory::ShapeId;
use merapi_runtime::parts::SiteProfile;
use merapi_runtime::{BranchCounts, ClassCounts, Vm};
use smallvec::SmallVec;

use crate::ir::Hoisting;
use crate::recipe::{Guide, Notes, Trace};
use crate::{Options, Record};

/// Fewer runs than this say nothing about a site.
const LEAST_RUNS: u64 = 48;
/// How often quickly compiled code may take a side before that is no longer rare.
const MOST_RARE_RUNS: u32 = 1024;
/// A method that needs more compilations than this gets all of its resolved code compiled.
pub(crate) const MOST_GUESSING_COMPILATIONS: u32 = 5;

/// The share of a site's runs that go one way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Share {
    /// None.
    Never,
    /// Below 1 in 50.
    Rare,
    /// Below 1 in 7.
    Small,
    /// Too few runs were counted to say.
    #[default]
    Unknown,
    /// Up to a half.
    Minor,
    /// More than a half.
    Major,
    /// Above 6 in 7.
    Most,
}

impl Share {
    fn of(part: u64, whole: u64) -> Share {
        match part {
            0 => Share::Never,
            _ if part * 50 < whole => Share::Rare,
            _ if part * 7 < whole => Share::Small,
            _ if part * 2 <= whole => Share::Minor,
            _ if part * 7 <= whole * 6 => Share::Major,
            _ => Share::Most,
        }
    }

    /// A typical fraction.
    pub(crate) fn fraction(self) -> f32 {
        match self {
            Share::Never => 0.0,
            Share::Rare => 1.0 / 128.0,
            Share::Small => 1.0 / 16.0,
            Share::Minor => 3.0 / 8.0,
            Share::Unknown => 0.5,
            Share::Major => 5.0 / 8.0,
            Share::Most => 31.0 / 32.0,
        }
    }
}

/// What is known about one instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct SiteFacts {
    /// It has never run.
    pub is_unreached: bool,
    /// Compiled code has guessed wrong here.
    pub was_surprised: bool,
    /// For the start of a loop: which checks may be moved before it.
    pub hoisting: Hoisting,
    /// For a branch: how often it falls through, and how often it is taken.
    pub sides: [Share; 2],
    /// The usual classes of the receiver, of a type test's subject or of the array stored into; the most usual first.
    #[borsh(skip)]
    pub classes: SmallVec<[(ClassRef, Share); 2]>,
    /// How often the class was none of those.
    pub other_classes: Share,
}

impl SiteFacts {
    /// Adds what an earlier run saw.
    fn merged(mut self, earlier: SiteFacts) -> SiteFacts {
        self.is_unreached &= earlier.is_unreached;
        self.was_surprised |= earlier.was_surprised;
        self.hoisting = self.hoisting.min(earlier.hoisting);
        let is_uncounted = self.sides == [Share::Unknown; 2];
        for (side, earlier) in self.sides.iter_mut().zip(earlier.sides) {
            *side = if is_uncounted || *side == Share::Never { earlier } else { *side };
        }
        if self.classes.is_empty() && self.other_classes == Share::Unknown {
            return SiteFacts { classes: earlier.classes, other_classes: earlier.other_classes, ..self };
        }
        if !earlier.classes.is_empty() {
            self.other_classes = self.other_classes.max(earlier.other_classes);
        }
        let unseen = earlier.classes.into_iter().filter(|row| self.classes.iter().all(|seen| seen.0 != row.0));
        let unseen: Vec<_> = unseen.collect();
        self.classes.extend(unseen);
        self
    }
}

/// How often a method has been called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Heat {
    /// So rarely that no sample has fallen on it.
    Cold,
    /// Too rarely to be compiled.
    Warm,
    /// Often enough to be compiled.
    Hot,
}

/// What is known about a method that is to be compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct MethodFacts {
    /// An exception has reached one of its handlers, so they are worth compiling.
    pub catches: bool,
    /// Leaving out the code that has never run has not failed too often.
    pub trusts_coverage: bool,
    /// What one call counts as, a power of two: more than one if the method loops.
    pub call_weight: u32,
}

/// Answers the builder's questions. Every answer is only a hint: compiled code checks whatever it relies on.
pub(crate) struct Profile<'a> {
    vm: &'a Vm,
    options: &'a Options,
    source: Source<'a>,
    /// What earlier runs said about each method that has been asked about.
    remembered: RefCell<Vec<(MethodRef, Option<Notes>)>>,
}

/// Where the answers come from.
pub(crate) enum Source<'a> {
    /// This run.
    Live,
    /// This run, and they go into a recipe.
    Traced(&'a RefCell<Trace>),
    /// A recipe, for the methods that it names.
    Guided(&'a Guide),
}

impl<'a> Profile<'a> {
    pub fn new(vm: &'a Vm, options: &'a Options, source: Source<'a>) -> Profile<'a> {
        Profile { vm, options, source, remembered: RefCell::default() }
    }

    /// Adds to the recipe, if one is being written.
    pub fn trace(&self, note: impl FnOnce(&mut Trace)) {
        if let Source::Traced(trace) = self.source {
            note(&mut trace.borrow_mut());
        }
    }

    pub fn heat(&self, method: MethodRef) -> Heat {
        let live =
            || self.live_heat(method).max(self.recall(method, |notes| notes.heat).flatten().unwrap_or(Heat::Cold));
        match self.source {
            Source::Live => live(),
            Source::Traced(trace) => trace.borrow_mut().heat(method, live),
            Source::Guided(guide) => guide.notes(method).and_then(|notes| notes.heat).unwrap_or_else(live),
        }
    }

    /// `method` is translated.
    pub fn site(&self, method: MethodRef, at: Index) -> SiteFacts {
        let earlier = || self.recall(method, |notes| notes.site(self.vm, at));
        let live = || earlier().into_iter().fold(self.live_site(method, at), SiteFacts::merged);
        match self.source {
            Source::Live => live(),
            Source::Traced(trace) => trace.borrow_mut().site(method, at, live),
            Source::Guided(guide) => guide.notes(method).map_or_else(live, |notes| notes.site(self.vm, at)),
        }
    }

    fn recall<T>(&self, method: MethodRef, read: impl FnOnce(&Notes) -> T) -> Option<T> {
        let mut remembered = self.remembered.borrow_mut();
        let position = remembered.iter().rposition(|known| known.0 == method).unwrap_or_else(|| {
            remembered.push((method, Record::of(method).book.remembered()));
            remembered.len() - 1
        });
        remembered[position].1.as_ref().map(read)
    }

    pub fn method(&self, method: MethodRef) -> MethodFacts {
        if let Source::Guided(guide) = self.source {
            return guide.facts;
        }
        let record = Record::of(method);
        MethodFacts {
            catches: record.catches.load(Relaxed),
            trusts_coverage: !self.options.compile_at_first_call
                && record.compilations.load(Relaxed) < MOST_GUESSING_COMPILATIONS,
            call_weight: 1 << Record::weight_of_call(method).ilog2(),
        }
    }

    fn live_heat(&self, method: MethodRef) -> Heat {
        match Record::calls_of(method) {
            0 => Heat::Cold,
            calls if calls < self.options.compile_threshold / 2 => Heat::Warm,
            _ => Heat::Hot,
        }
    }

    fn live_site(&self, method: MethodRef, at: Index) -> SiteFacts {
        let (engine, instr) = (&self.vm.parts.engine, method.translated().map(|code| code.instrs()[usize::from(at)]));
        let record = Record::of(method);
        let mut facts = SiteFacts {
            was_surprised: record.was_surprised(at),
            hoisting: record.hoisting(at),
            ..SiteFacts::default()
        };
        let counts = engine.counts(method);
        if let Some(Instr::Branch { .. }) = instr {
            facts.sides = counts.and_then(|counts| sides(counts.branch(at)?)).unwrap_or_default();
            return facts;
        }
        let counted = counts.and_then(|counts| counts.classes(at));
        let (rows, others) = match engine.profile(method, at) {
            SiteProfile::Unreached => return SiteFacts { is_unreached: true, ..facts },
            SiteProfile::Receivers(first, second) => {
                let count_of = |id| counted.and_then(|counted| counted.rows().find(|row| row.0 == id));
                let row_of = |id| (id, count_of(id).map_or(1, |row| row.1));
                ([first].into_iter().chain(second).map(row_of).collect(), 0)
            }
            SiteProfile::Unknown => match counted.and_then(enough_rows) {
                // Only a call that has met more classes than it can remember gets here.
                Some((rows, 0)) if rows.len() < 3 && matches!(instr, Some(Instr::Invoke { .. })) => (rows, 1),
                Some(counted) => counted,
                None => return facts,
            },
        };
        self.rank_classes(rows, others, facts)
    }

    fn rank_classes(&self, mut rows: Rows, others: u32, mut facts: SiteFacts) -> SiteFacts {
        let (total, mut others) = (total(&rows, others), u64::from(others));
        rows.sort_by_key(|row| std::cmp::Reverse(row.1));
        for (id, count) in rows {
            // The id of an unloaded class may have passed to one that has no instance yet.
            match self.vm.registry.class(id).filter(|class| has_instances(class)) {
                Some(class) => facts.classes.push((class, Share::of(count.into(), total))),
                None => others += u64::from(count),
            }
        }
        SiteFacts { other_classes: Share::of(others, total), ..facts }
    }

    /// Where quickly compiled code counts a side of a branch whose share is known.
    pub fn side_counter(&self, method: MethodRef, at: Index, is_taken: bool) -> Option<&'static AtomicU32> {
        let counts = self.vm.parts.engine.counts(method)?;
        self.trace(|trace| trace.count_in(method));
        Some(&counts.branch(at)?.compiled[usize::from(is_taken)])
    }
}

pub(crate) fn has_instances(class: ClassRef) -> bool {
    matches!(class.state(), ClassState::Initializing | ClassState::Initialized)
}

type Rows = SmallVec<[(ShapeId, u32); 5]>;

fn total(rows: &Rows, others: u32) -> u64 {
    rows.iter().map(|row| row.1).chain([others]).map(u64::from).sum()
}

fn enough_rows(counts: &ClassCounts) -> Option<(Rows, u32)> {
    Some((counts.rows().collect(), counts.others())).filter(|(rows, others)| total(rows, *others) >= LEAST_RUNS)
}

fn sides(counts: &BranchCounts) -> Option<[Share; 2]> {
    let runs = counts.interpreted.each_ref().map(|count| u64::from(count.load(Relaxed)));
    let share = |side: usize| match counts.compiled[side].load(Relaxed) {
        0 => Share::Never,
        1..=MOST_RARE_RUNS => Share::Rare,
        _ => Share::Unknown,
    };
    let total = runs[0] + runs[1];
    (total >= LEAST_RUNS).then(|| [0, 1].map(|side| share(side).max(Share::of(runs[side], total))))
}
