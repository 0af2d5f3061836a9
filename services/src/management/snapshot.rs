//! What every thread holds and waits for, at one moment.
#![allow(unsafe_code)]

use std::time::Duration;

use merapi_classfile::opcode;
use merapi_memory::{Ref, for_each_reachable};
use merapi_natives::StackTrace;
use merapi_runtime::{Frame, Global, Obj, Result, Thread, ThreadStatus};

const SYNCHRONIZER: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";
const OWNER_FIELD: &str = "exclusiveOwnerThread";

/// One live thread.
pub(super) struct Sighting {
    pub(super) id: i64,
    pub(super) os_id: i32,
    pub(super) object: Global,
    pub(super) status: i32,
    /// The monitor that it waits for or on, or the blocker that it is parked on.
    pub(super) awaited: Option<Global>,
    /// The thread that holds that, as an index into the snapshot.
    pub(super) awaited_owner: Option<usize>,
    /// See [`Thread::stalls`].
    pub(super) stalls: [(u64, Duration); 2],
    pub(super) trace: StackTrace,
    /// The monitors that it holds, newest first, each with the depth of the frame that took it, or -1.
    pub(super) monitors: Vec<(Global, i32)>,
}

impl Sighting {
    pub(super) fn is_blocked(&self) -> bool {
        self.status == ThreadStatus::Blocked as i32
    }

    pub(super) fn is_parked(&self) -> bool {
        is_parked(self.status)
    }
}

fn is_parked(status: i32) -> bool {
    status == ThreadStatus::Parked as i32 || status == ThreadStatus::TimedParked as i32
}

/// A thread's `java.lang.Thread` and its id, if it is alive.
pub(super) fn identify(thread: &Thread) -> Option<(i64, Obj<'_>)> {
    let object = thread.carrier_thread().filter(|object| object.get::<i64>(thread.known().thread_peer) != 0)?;
    Some((object.get(thread.known().thread.field("tid")?), object))
}

/// How many monitors a frame holds. Compilers wrap each `synchronized` block in a handler that starts by releasing it.
fn monitors_held(frame: Frame) -> usize {
    let (method, bci) = (frame.method, frame.bci());
    let in_blocks = method.bytecode().map_or(0, |code| {
        let releases = |&start: &u16| {
            let mut at = Some(usize::from(start));
            (0..3).any(|_| {
                let Some(here) = at.filter(|&at| at < code.bytes.len()) else { return false };
                at = opcode::length(code.bytes, here).map(|length| here + length);
                code.bytes[here] == opcode::MONITOREXIT
            })
        };
        let covering = code
            .exception_table
            .filter(|handler| handler.catch_type == 0 && (handler.start_pc..handler.end_pc).contains(&bci));
        covering.map(|handler| handler.handler_pc).filter(releases).count()
    });
    in_blocks + usize::from(method.is_synchronized())
}

fn sight(thread: &Thread, depth_limit: usize) -> Option<Sighting> {
    let (id, object) = identify(thread)?;
    let status = thread.thread_fields(object).get(thread.known().thread_status);
    let blocker = || object.get_ref(thread.known().thread.field("parkBlocker")?);
    let awaited = if is_parked(status) { blocker() } else { thread.awaited_object() };

    let whole = StackTrace::of(thread, usize::MAX);
    let mut depths = whole
        .frames()
        .iter()
        .enumerate()
        .rev()
        .flat_map(|(depth, &frame)| std::iter::repeat_n(depth, monitors_held(frame)));
    let depth_of = |depth: Option<usize>| depth.filter(|&depth| depth < depth_limit).map_or(-1, |depth| depth as i32);
    // A monitor that the thread waits on has been released meanwhile.
    let held = thread
        .locked_objects()
        .into_iter()
        .map(|lock| (lock, depths.next()))
        .filter(|&(lock, _)| Some(lock) != thread.awaited_object());
    let mut monitors: Vec<_> = held.map(|(lock, depth)| (Global::new(lock), depth_of(depth))).collect();
    monitors.reverse();
    let (object, awaited, trace) = (Global::new(object), awaited.map(Global::new), StackTrace::of(thread, depth_limit));
    Some(Sighting {
        id,
        os_id: thread.os_id(),
        object,
        status,
        awaited,
        awaited_owner: None,
        stalls: thread.stalls(),
        trace,
        monitors,
    })
}

/// Stops the world and looks at every live thread.
pub(super) fn take(thread: &mut Thread, depth_limit: usize) -> Result<Vec<Sighting>> {
    let synchronizer = thread.boot_class(SYNCHRONIZER)?;
    Ok(thread.stop_the_world(|stopped| {
        let mut all: Vec<Sighting> = stopped.threads().filter_map(|thread| sight(thread, depth_limit)).collect();
        let Some(reader) = stopped.threads().next() else { return all };
        for index in 0..all.len() {
            let Some(awaited) = all[index].awaited.as_ref().map(|awaited| reader.get(awaited)) else { continue };
            all[index].awaited_owner = if all[index].is_parked() {
                let owner = synchronizer
                    .field(OWNER_FIELD)
                    .filter(|_| awaited.is_instance_of(synchronizer))
                    .and_then(|field| awaited.get_ref(field));
                all.iter().position(|other| Some(reader.get(&other.object)) == owner)
            } else {
                all.iter().position(|other| other.monitors.iter().any(|(lock, _)| reader.get(lock) == awaited))
            };
        }
        all
    }))
}

/// Every reachable `java.util.concurrent` lock that is held, and the thread that holds it. It traces the whole heap.
pub(super) fn owned_synchronizers(thread: &mut Thread) -> Result<Vec<(Global, Global)>> {
    let (vm, synchronizer) = (thread.vm(), thread.boot_class(SYNCHRONIZER)?);
    let mut found: Vec<Ref> = Vec::new();
    thread.with_host(|host| {
        host.stop_the_world("FindSynchronizers", &mut |world| {
            for_each_reachable(vm.heap(), world, &mut |reference, object| {
                if vm
                    .registry
                    .class(object.shape())
                    .is_some_and(|class| class.superclasses().any(|class| class == synchronizer))
                {
                    found.push(reference);
                }
            });
        });
    });
    // SAFETY: they were strongly reachable in the pause, and this thread has passed no safepoint since.
    let locks = found.into_iter().map(|lock| unsafe { thread.wrap(lock) });
    Ok(locks
        .filter_map(|lock| Some((Global::new(lock), Global::new(lock.get_ref(synchronizer.field(OWNER_FIELD)?)?))))
        .collect())
}
