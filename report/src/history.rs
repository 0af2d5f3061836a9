//! What a collector has reported over a run, in bounded memory. Times are seconds since the run began.

use std::collections::BTreeMap;
use std::time::Instant;

use merapi_memory::{Cause, Collection, Event, PauseKind, Pool, RarePath};

use crate::Pauses;
use crate::pauses::millis;
use crate::thinned::{Absorb, Thinned};

/// What a timeline calls each [`PauseKind`].
pub(crate) const PAUSE_KINDS: [&str; 3] = ["Young or mixed", "Full", "Step of a concurrent cycle"];

/// A pool over a [`Stretch`], in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Occupancy {
    /// The most that was used before a pause.
    pub(crate) before: usize,
    /// The least that was used after one.
    pub(crate) after: usize,
    pub(crate) committed: usize,
}

/// One pause or several that follow each other.
pub(crate) struct Stretch {
    pub(crate) start: f64,
    pub(crate) end: f64,
    pub(crate) pools: Vec<Occupancy>,
    /// The longest pause of each of [`PAUSE_KINDS`].
    pub(crate) longest_millis: [f64; 3],
    /// The bytes allocated since the stretch before.
    pub(crate) allocated: usize,
    pub(crate) promoted: usize,
}

impl Absorb for Stretch {
    fn absorb(&mut self, later: Self) {
        self.end = later.end;
        for (own, later) in self.pools.iter_mut().zip(later.pools) {
            *own = Occupancy { before: own.before.max(later.before), after: own.after.min(later.after), ..later };
        }
        self.longest_millis.iter_mut().zip(later.longest_millis).for_each(|(own, later)| *own = own.max(later));
        self.allocated += later.allocated;
        self.promoted += later.promoted;
    }
}

/// A time during which a concurrent phase ran, once or several times.
pub(crate) struct Activity {
    pub(crate) start: f64,
    pub(crate) end: f64,
    pub(crate) busy: f64,
}

impl Absorb for Activity {
    fn absorb(&mut self, later: Self) {
        (self.end, self.busy) = (later.end, self.busy + later.busy);
    }
}

/// Sums over the whole run.
#[derive(Default)]
pub(crate) struct Totals {
    pub(crate) pauses: Pauses,
    pub(crate) by_title: BTreeMap<&'static str, Pauses>,
    pub(crate) explicit: Pauses,
    pub(crate) rare: BTreeMap<RarePath, u64>,
    pub(crate) allocated: usize,
    pub(crate) promoted: usize,
    pub(crate) freed_from_old: usize,
    /// The most that a full collection has left.
    pub(crate) most_live: usize,
    pub(crate) young_collections: u64,
    /// The young collections whose survivors took more room than the policy aims for.
    pub(crate) crowded_collections: u64,
    pub(crate) bytes_by_age: Vec<usize>,
}

/// The record of one run.
pub struct History {
    pub(crate) started: Instant,
    pub(crate) stretches: Thinned<Stretch>,
    /// In the order in which they first ended.
    pub(crate) phases: Vec<(&'static str, Thinned<Activity>)>,
    pub(crate) totals: Totals,
    /// The pools at the end of the last pause.
    last: Vec<Pool>,
}

fn old_bytes(pools: &[Pool]) -> usize {
    pools.iter().filter(|pool| !pool.young).map(|pool| pool.usage.used).sum()
}

impl History {
    /// The empty record of a run that began at `started`.
    pub fn new(started: Instant) -> Self {
        Self { started, stretches: Thinned::default(), phases: Vec::new(), totals: Totals::default(), last: Vec::new() }
    }

    /// Adds an event that is reported at `now`.
    pub fn record(&mut self, event: Event<'_>, now: Instant) {
        match event {
            Event::Collection(pause) => self.record_pause(pause),
            Event::PhaseEnd { name, duration, .. } => {
                let (end, busy) = (self.seconds(now), duration.as_secs_f64());
                let index = self.phases.iter().position(|phase| phase.0 == name).unwrap_or_else(|| {
                    self.phases.push((name, Thinned::default()));
                    self.phases.len() - 1
                });
                self.phases[index].1.push(Activity { start: end - busy, end, busy });
            }
            Event::Rare(_, path) => *self.totals.rare.entry(path).or_default() += 1,
            Event::PhaseStart { .. } => {}
        }
    }

    pub(crate) fn seconds(&self, moment: Instant) -> f64 {
        moment.saturating_duration_since(self.started).as_secs_f64()
    }

    /// By how much the pools have grown since the last pause.
    pub(crate) fn growth(&self, pools: &[Pool]) -> usize {
        let earlier = self.last.iter().map(|pool| pool.usage.used).chain(std::iter::repeat(0));
        pools.iter().zip(earlier).map(|(pool, earlier)| pool.usage.used.saturating_sub(earlier)).sum()
    }

    fn record_pause(&mut self, pause: &Collection) {
        let allocated = self.growth(&pause.before);
        let [old_earlier, old_before, old_after] = [&self.last, &pause.before, &pause.after].map(|all| old_bytes(all));
        let promoted = old_after.saturating_sub(old_before);

        let totals = &mut self.totals;
        totals.pauses.record(pause.duration);
        totals.by_title.entry(pause.title).or_default().record(pause.duration);
        if pause.cause == Some(Cause::Explicit) {
            totals.explicit.record(pause.duration);
        }
        totals.allocated += allocated;
        totals.promoted += promoted;
        totals.freed_from_old += old_earlier.saturating_sub(old_before) + old_before.saturating_sub(old_after);
        if pause.kind() == PauseKind::Full {
            totals.most_live = totals.most_live.max(pause.after.iter().map(|pool| pool.usage.used).sum());
        }
        if let Some(tenuring) = &pause.tenuring {
            totals.young_collections += 1;
            totals.crowded_collections +=
                u64::from(tenuring.bytes_by_age.iter().sum::<usize>() > tenuring.desired_bytes);
            totals.bytes_by_age.resize(tenuring.bytes_by_age.len(), 0);
            totals.bytes_by_age.iter_mut().zip(tenuring.bytes_by_age).for_each(|(sum, bytes)| *sum += bytes);
        }

        let occupancy = |(before, after): (&Pool, &Pool)| Occupancy {
            before: before.usage.used,
            after: after.usage.used,
            committed: before.usage.committed.max(after.usage.committed),
        };
        let mut longest_millis = [0.0; 3];
        longest_millis[pause.kind() as usize] = millis(pause.duration);
        self.stretches.push(Stretch {
            start: self.seconds(pause.start),
            end: self.seconds(pause.start + pause.duration),
            pools: pause.before.iter().zip(&pause.after).map(occupancy).collect(),
            longest_millis,
            allocated,
            promoted,
        });
        self.last.clone_from(&pause.after);
    }
}
