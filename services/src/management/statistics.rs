//! What the memory beans report, gathered from the collector's events.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use merapi_memory::{Cause, Collection, Event, Listener, Pool, Tenuring, Usage};
use merapi_runtime::Vm;
use parking_lot::{Condvar, Mutex};

/// The oldest notices are dropped beyond this many, so that a listener that is stuck cannot exhaust memory.
const MOST_PENDING_NOTICES: usize = 1024;

/// The pools are the heap's, and then this one.
pub(super) const METASPACE: &str = "Metaspace";

/// The two thresholds of a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gauge {
    Usage,
    AfterCollection,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Threshold {
    /// Zero is off.
    pub(super) bytes: usize,
    is_exceeded: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct PoolRecord {
    pub(super) peak: Usage,
    pub(super) after_collection: Usage,
    /// By [`Gauge`].
    pub(super) thresholds: [Threshold; 2],
}

/// One collection, as its bean counts it.
#[derive(Clone)]
pub(super) struct Counted {
    pub(super) number: u64,
    pub(super) collection: Collection,
}

#[derive(Clone, Default)]
pub(super) struct ManagerRecord {
    pub(super) time: Duration,
    pub(super) last: Option<Counted>,
    pub(super) notifies: bool,
}

impl ManagerRecord {
    pub(super) fn count(&self) -> u64 {
        self.last.as_ref().map_or(0, |last| last.number)
    }
}

/// The pauses so far, as `jstat` shows them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    /// The count and the time of each [`PauseKind`](merapi_memory::PauseKind).
    pub(crate) by_kind: [(u64, Duration); 3],
    pub(crate) last_cause: Option<Cause>,
    pub(crate) last_tenuring: Tenuring,
}

impl Totals {
    fn count(&mut self, pause: &Collection) {
        let (count, time) = &mut self.by_kind[pause.kind() as usize];
        (*count, *time) = (*count + 1, *time + pause.duration);
        self.last_cause = pause.cause.or(self.last_cause);
        self.last_tenuring = pause.tenuring.unwrap_or(self.last_tenuring);
    }
}

pub(crate) fn totals(vm: &Vm) -> Totals {
    Statistics::of(vm).records.lock().totals
}

/// The heap's pools and then Metaspace, as they are now. Looking counts toward their peaks and thresholds.
pub(crate) fn pools(vm: &Vm) -> Vec<Pool> {
    let (statistics, mut pools, used) = (Statistics::of(vm), vm.heap().collector().pools(), vm.metadata_bytes());
    let max = vm.options.max_metadata_bytes.map(|max| max.max(used));
    pools.push(Pool { name: METASPACE, young: false, usage: Usage { initial: 0, used, committed: used, max } });
    statistics.records.lock().observe(&pools);
    statistics.posted.notify_one();
    pools
}

/// Something to tell the program.
pub(super) enum Notice {
    Collected(usize, Box<Counted>),
    /// A pool has passed a threshold, with this usage, or has gone back below it.
    Sensed(usize, Gauge, Option<Usage>),
}

#[derive(Default)]
pub(super) struct Records {
    pub(super) pools: Vec<PoolRecord>,
    pub(super) managers: Vec<ManagerRecord>,
    totals: Totals,
    notices: VecDeque<Notice>,
    /// Whether a concurrent cycle has freed old memory since the last pause.
    cycle_has_ended: bool,
}

impl Records {
    fn post(&mut self, notice: Notice) {
        if self.notices.len() == MOST_PENDING_NOTICES {
            self.notices.pop_front();
        }
        self.notices.push_back(notice);
    }

    /// The usage threshold reports each crossing, and the other one each collection that leaves it exceeded.
    fn check(&mut self, pool: usize, gauge: Gauge, usage: Usage) {
        let threshold = &mut self.pools[pool].thresholds[gauge as usize];
        let is_exceeded = threshold.bytes > 0 && usage.used >= threshold.bytes;
        let has_crossed = std::mem::replace(&mut threshold.is_exceeded, is_exceeded) != is_exceeded;
        if has_crossed || (is_exceeded && gauge == Gauge::AfterCollection) {
            self.post(Notice::Sensed(pool, gauge, is_exceeded.then_some(usage)));
        }
    }

    fn observe(&mut self, pools: &[Pool]) {
        for (index, pool) in pools.iter().enumerate() {
            let peak = &mut self.pools[index].peak;
            *peak = Usage {
                used: peak.used.max(pool.usage.used),
                committed: peak.committed.max(pool.usage.committed),
                ..pool.usage
            };
            self.check(index, Gauge::Usage, pool.usage);
        }
    }

    fn count(&mut self, collection: &Collection) {
        self.totals.count(collection);
        self.observe(&collection.before);
        self.observe(&collection.after);
        if collection.cause.is_some() {
            let freed_old = std::mem::take(&mut self.cycle_has_ended)
                || collection.manager != Some(0)
                || collection.title.contains("Mixed");
            for (index, pool) in collection.after.iter().enumerate().filter(|(_, pool)| pool.young || freed_old) {
                self.pools[index].after_collection = pool.usage;
                self.check(index, Gauge::AfterCollection, pool.usage);
            }
        }
        let Some(index) = collection.manager else { return };
        let manager = &mut self.managers[index];
        let counted = Counted { number: manager.count() + 1, collection: collection.clone() };
        let notice = manager.notifies.then(|| Notice::Collected(index, Box::new(counted.clone())));
        (manager.time, manager.last) = (manager.time + collection.duration, Some(counted));
        notice.into_iter().for_each(|notice| self.post(notice));
    }
}

/// Nothing that can collect happens while its lock is held.
#[derive(Default)]
pub(super) struct Statistics {
    pub(super) records: Mutex<Records>,
    posted: Condvar,
}

#[derive(Default)]
struct Installed(OnceLock<Arc<Statistics>>);

impl Statistics {
    pub(super) fn start(vm: &Vm) {
        let never_collected = |pool: &Pool| PoolRecord {
            after_collection: Usage { used: 0, committed: 0, ..pool.usage },
            ..PoolRecord::default()
        };
        let pools = vm.heap().collector().pools().iter().map(never_collected).chain([PoolRecord::default()]).collect();
        let managers = vec![ManagerRecord::default(); vm.heap().description().managers.len()];
        let statistics =
            Self { records: Mutex::new(Records { pools, managers, ..Records::default() }), ..Self::default() };
        vm.heap().events().subscribe(vm.extension::<Installed>().0.get_or_init(|| Arc::new(statistics)).clone());
    }

    pub(super) fn of(vm: &Vm) -> &'static Self {
        vm.extension::<Installed>().0.get().expect("management starts with the VM")
    }

    pub(super) fn await_notice(&self) -> Notice {
        let mut records = self.records.lock();
        loop {
            match records.notices.pop_front() {
                Some(notice) => return notice,
                None => self.posted.wait(&mut records),
            }
        }
    }
}

impl Listener for Statistics {
    fn notify(&self, event: Event<'_>) {
        match event {
            Event::Collection(collection) => {
                let mut records = self.records.lock();
                records.count(collection);
                if !records.notices.is_empty() {
                    self.posted.notify_one();
                }
            }
            Event::PhaseEnd { name, .. } if name.ends_with("Cycle") => self.records.lock().cycle_has_ended = true,
            _ => {}
        }
    }
}
