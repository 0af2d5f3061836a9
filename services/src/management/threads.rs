//! The thread bean.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use merapi_natives::binding::{NativeClass, class, full, ignored};
use merapi_runtime::{Global, Handle, Result, Root, Thread, args};

use super::deadlocks::cycles;
use super::snapshot::{self, Sighting, identify};
use crate::linux::{CpuTime, thread_cpu_time};

pub(super) const NATIVES: &[NativeClass] = &[class(
    "sun/management/ThreadImpl",
    &[
        full("getThreads", all_threads),
        full("getThreadInfo1", fill_infos),
        full("dumpThreads0", dump),
        full("findMonitorDeadlockedThreads0", |thread: &mut Thread| deadlocked(thread, Sighting::is_blocked)),
        full("findDeadlockedThreads0", |thread: &mut Thread| {
            deadlocked(thread, |sighting| sighting.is_blocked() || sighting.is_parked())
        }),
        full("getThreadTotalCpuTime0", |thread: &mut Thread, id: i64| Ok(measure(thread, &[id], total_time)[0])),
        full("getThreadUserCpuTime0", |thread: &mut Thread, id: i64| Ok(measure(thread, &[id], user_time)[0])),
        full("getThreadAllocatedMemory0", |thread: &mut Thread, id: i64| Ok(measure(thread, &[id], allocated)[0])),
        full("getThreadTotalCpuTime1", |thread: &mut Thread, ids: &Root, into: &Root| {
            measure_all(thread, ids, into, total_time)
        }),
        full("getThreadUserCpuTime1", |thread: &mut Thread, ids: &Root, into: &Root| {
            measure_all(thread, ids, into, user_time)
        }),
        full("getThreadAllocatedMemory1", |thread: &mut Thread, ids: &Root, into: &Root| {
            measure_all(thread, ids, into, allocated)
        }),
        full("getTotalThreadAllocatedMemory", total_allocated),
        full("setThreadCpuTimeEnabled0", |thread: &mut Thread, on: bool| {
            switch(&thread.vm().extension::<Measuring>().cpu_time_is_off, on)
        }),
        full("setThreadAllocatedMemoryEnabled0", |thread: &mut Thread, on: bool| {
            switch(&thread.vm().extension::<Measuring>().allocation_is_off, on)
        }),
        full("setThreadContentionMonitoringEnabled0", |thread: &mut Thread, on: bool| {
            thread.set_times_stalls(on);
            Ok(())
        }),
        // The library resets the times only before it turns them on, which starts them from zero anyway.
        ignored("resetContentionTimes0"),
        full("resetPeakThreadCount0", reset_peak),
    ],
)];

const INFO_CLASS: &str = "java/lang/management/ThreadInfo";

/// What the program has turned off. The library checks these, and measuring costs nothing until it is asked for.
#[derive(Default)]
pub(super) struct Measuring {
    pub(super) cpu_time_is_off: AtomicBool,
    pub(super) allocation_is_off: AtomicBool,
}

fn switch(is_off: &AtomicBool, on: bool) -> Result<()> {
    is_off.store(!on, Relaxed);
    Ok(())
}

fn reset_peak(thread: &mut Thread) -> Result<()> {
    thread.vm().reset_peak_thread_count();
    Ok(())
}

fn total_time(thread: &Thread) -> Option<i64> {
    thread_cpu_time(thread.os_id(), CpuTime::Total)
}

fn user_time(thread: &Thread) -> Option<i64> {
    thread_cpu_time(thread.os_id(), CpuTime::User)
}

fn allocated(thread: &Thread) -> Option<i64> {
    Some(thread.mutator().allocated_bytes() as i64)
}

/// Measures each thread, where 0 is the caller. One that is not alive gets -1.
fn measure(thread: &mut Thread, ids: &[i64], of: fn(&Thread) -> Option<i64>) -> Vec<i64> {
    if ids == [0] {
        return vec![of(thread).unwrap_or(-1)];
    }
    thread.stop_the_world(|stopped| {
        let find = |id: i64| stopped.threads().find(|thread| identify(thread).is_some_and(|found| found.0 == id));
        ids.iter().map(|&id| find(id).and_then(of).unwrap_or(-1)).collect()
    })
}

fn measure_all(thread: &mut Thread, ids: &Root, results: &Root, of: fn(&Thread) -> Option<i64>) -> Result<()> {
    let ids = thread.get(ids).elements::<i64>().to_vec();
    let values = measure(thread, &ids, of);
    thread.get(results).write_elements(0, &values);
    Ok(())
}

fn total_allocated(thread: &mut Thread) -> Result<i64> {
    let heap = thread.vm().heap();
    Ok(thread
        .stop_the_world(|stopped| heap.detached_bytes() as i64 + stopped.threads().filter_map(allocated).sum::<i64>()))
}

fn all_threads(thread: &mut Thread) -> Result<Handle> {
    let threads = thread.all_java_threads();
    thread.new_array_with(thread.known().thread, threads, |_, object| Ok(Some(object)))
}

fn object_array<'a>(thread: &mut Thread, class: &str, objects: impl Iterator<Item = &'a Global>) -> Result<Handle> {
    let (class, objects) = (thread.boot_class(class)?, objects.collect::<Vec<_>>());
    thread.new_array_with(class, objects, |thread, object| Ok(Some(thread.get(object).handle())))
}

fn deadlocked(thread: &mut Thread, waits: fn(&Sighting) -> bool) -> Result<Option<Handle>> {
    let all = snapshot::take(thread, 0)?;
    let members =
        cycles(&all.iter().map(|sighting| sighting.awaited_owner.filter(|_| waits(sighting))).collect::<Vec<_>>())
            .concat();
    (!members.is_empty())
        .then(|| object_array(thread, "java/lang/Thread", members.iter().map(|&index| &all[index].object)))
        .transpose()
}

/// One request for `ThreadInfo`s.
struct Dump {
    all: Vec<Sighting>,
    with_monitors: bool,
    /// Each lock, and its owner.
    synchronizers: Vec<(Global, Global)>,
}

impl Dump {
    fn new(thread: &mut Thread, depth: i32, with_monitors: bool, with_synchronizers: bool) -> Result<Self> {
        let synchronizers = if with_synchronizers { snapshot::owned_synchronizers(thread)? } else { Vec::new() };
        Ok(Self { all: snapshot::take(thread, depth.try_into().unwrap_or(usize::MAX))?, with_monitors, synchronizers })
    }

    fn info(&self, thread: &mut Thread, id: i64) -> Result<Option<Handle>> {
        let Some(sighting) = self.all.iter().find(|sighting| sighting.id == id) else { return Ok(None) };
        let held = if self.with_monitors { &sighting.monitors[..] } else { &[] };
        let monitors = object_array(thread, "java/lang/Object", held.iter().map(|(lock, _)| lock))?;
        let depths = thread.new_array_from(&held.iter().map(|&(_, depth)| depth).collect::<Vec<_>>())?;
        let is_own = |(_, owner): &&(Global, Global)| thread.get(owner) == thread.get(&sighting.object);
        let owned: Vec<_> = self.synchronizers.iter().filter(is_own).map(|(lock, _)| lock).collect();
        let synchronizers = object_array(thread, "java/lang/Object", owned.into_iter())?;
        let (trace, class) = (sighting.trace.to_array(thread)?, thread.boot_class(INFO_CLASS)?);
        let owner = sighting.awaited_owner.map(|index| &*self.all[index].object);
        let [(blocked, blocked_millis), (waited, waited_millis)] = sighting
            .stalls
            .map(|(count, time)| (count as i64, if thread.times_stalls() { time.as_millis() as i64 } else { -1 }));
        let descriptor = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;\
                          [Ljava/lang/Object;[I[Ljava/lang/Object;)V";
        let (object, awaited) = (&*sighting.object, sighting.awaited.as_deref());
        let arguments = args![
            object,
            sighting.status,
            awaited,
            owner,
            blocked,
            blocked_millis,
            waited,
            waited_millis,
            &trace,
            &monitors,
            &depths,
            &synchronizers
        ];
        thread.construct(class, descriptor, arguments).map(Some)
    }
}

fn fill_infos(thread: &mut Thread, ids: &Root, depth: i32, results: &Root) -> Result<()> {
    let (ids, dump) = (thread.get(ids).elements::<i64>().to_vec(), Dump::new(thread, depth, false, false)?);
    for (index, id) in ids.into_iter().enumerate() {
        let info = dump.info(thread, id)?;
        thread.get(results).set_element(index, info.map(|info| thread.get(&info)));
    }
    Ok(())
}

fn dump(thread: &mut Thread, ids: Option<&Root>, monitors: bool, synchronizers: bool, depth: i32) -> Result<Handle> {
    let (dump, class) = (Dump::new(thread, depth, monitors, synchronizers)?, thread.boot_class(INFO_CLASS)?);
    let everyone = || dump.all.iter().map(|sighting| sighting.id).collect();
    let ids: Vec<i64> = ids.map_or_else(everyone, |ids| thread.get(ids).elements().to_vec());
    thread.new_array_with(class, ids, |thread, id| dump.info(thread, id))
}
