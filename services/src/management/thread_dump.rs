//! The thread dump of `SIGQUIT` and `jstack`, in the form that HotSpot's analysers read.

use std::time::SystemTime;

use merapi_runtime::{Global, Obj, Result, Root, Thread, ThreadStatus, log_line};

use super::deadlocks::cycles;
use super::snapshot::{self, Sighting};
use crate::linux::{Calendar, CpuTime, thread_cpu_time};

/// For each status: what the heading calls it, and its `Thread.State`.
const STATES: [(ThreadStatus, &str, &str); 6] = [
    (ThreadStatus::Sleeping, "waiting on condition", "TIMED_WAITING (sleeping)"),
    (ThreadStatus::Waiting, "in Object.wait()", "WAITING (on object monitor)"),
    (ThreadStatus::TimedWaiting, "in Object.wait()", "TIMED_WAITING (on object monitor)"),
    (ThreadStatus::Parked, "waiting on condition", "WAITING (parking)"),
    (ThreadStatus::TimedParked, "waiting on condition", "TIMED_WAITING (parking)"),
    (ThreadStatus::Blocked, "waiting for monitor entry", "BLOCKED (on object monitor)"),
];

/// Prints every thread's state, frames and locks on standard output.
pub(crate) fn print_thread_dump(thread: &mut Thread) -> Result<()> {
    let dump = thread_dump(thread, false)?;
    thread.blocking(|| log_line!("{dump}"));
    Ok(())
}

/// Every thread's state, frames and locks, and any deadlock. Finding who holds synchronizers traces the whole heap.
pub(crate) fn thread_dump(thread: &mut Thread, with_synchronizers: bool) -> Result<String> {
    let synchronizers = with_synchronizers.then(|| snapshot::owned_synchronizers(thread)).transpose()?;
    let all = snapshot::take(thread, thread.vm().options.max_trace_depth)?;
    let (dump, now) = (Dump { thread, all: &all }, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    let mut text = format!("{}\nFull thread dump Merapi ({}):\n", Calendar::at(now, false), env!("CARGO_PKG_VERSION"));
    for sighting in &all {
        text += &(dump.heading(sighting) + &dump.stack(sighting));
        text.extend(synchronizers.as_ref().map(|owned| dump.synchronizers(sighting, owned)));
    }
    Ok(text + &dump.deadlocks())
}

struct Dump<'a> {
    thread: &'a Thread,
    all: &'a [Sighting],
}

impl Dump<'_> {
    fn name(&self, sighting: &Sighting) -> String {
        let name = self.thread.get(&sighting.object).get_ref("name");
        format!("\"{}\"", name.map(Obj::to_rust_string).unwrap_or_default())
    }

    /// Objects move, so a lock is known by its identity hash, which stays the same from one dump to the next.
    fn lock(&self, lock: &Root) -> String {
        let lock = self.thread.get(lock);
        let mirrored = lock.as_class().map(|class| format!(" for {class}")).unwrap_or_default();
        format!("<{:#018x}> (a {}{mirrored})", lock.identity_hash(), lock.class())
    }

    fn heading(&self, sighting: &Sighting) -> String {
        let fields = self.thread.thread_fields(self.thread.get(&sighting.object));
        let (daemon, priority) = (if fields.get("daemon") { " daemon" } else { "" }, fields.get::<i32>("priority"));
        let millis = thread_cpu_time(sighting.os_id, CpuTime::Total).unwrap_or(0) as f64 / 1e6;
        let known = STATES.into_iter().find(|row| row.0 as i32 == sighting.status);
        let (summary, state) = known.map_or(("runnable", "RUNNABLE"), |row| (row.1, row.2));
        let (name, Sighting { id, os_id, .. }) = (self.name(sighting), sighting);
        format!(
            "\n{name} #{id}{daemon} prio={priority} cpu={millis:.2}ms tid={id:#018x} nid={os_id:#x} {summary}\n   \
             java.lang.Thread.State: {state}\n"
        )
    }

    fn stack(&self, sighting: &Sighting) -> String {
        let verb = match sighting {
            _ if sighting.is_blocked() => "waiting to lock",
            _ if sighting.is_parked() => "parking to wait for ",
            _ => "waiting on",
        };
        let mut text = String::new();
        for (depth, frame) in (0..).zip(sighting.trace.frames()) {
            text += &format!("\tat {frame}\n");
            let awaited = sighting.awaited.iter().filter(|_| depth == 0).map(|lock| (verb, lock));
            let held = sighting.monitors.iter().filter(|held| held.1 == depth).map(|held| ("locked", &held.0));
            text.extend(awaited.chain(held).map(|(verb, lock)| format!("\t- {verb} {}\n", self.lock(lock))));
        }
        text
    }

    fn synchronizers(&self, sighting: &Sighting, owned: &[(Global, Global)]) -> String {
        let own = owned.iter().filter(|(_, owner)| self.thread.get(owner) == self.thread.get(&sighting.object));
        let lines: String = own.map(|(lock, _)| format!("\t- {}\n", self.lock(lock))).collect();
        format!("\n   Locked ownable synchronizers:\n{}", if lines.is_empty() { "\t- None\n" } else { &lines })
    }

    fn deadlocks(&self) -> String {
        let owner = |waiter: &Sighting| waiter.awaited_owner.filter(|_| waiter.is_blocked() || waiter.is_parked());
        let (cycles, mut text) = (cycles(&self.all.iter().map(owner).collect::<Vec<_>>()), String::new());
        for cycle in &cycles {
            let members = || cycle.iter().map(|&index| &self.all[index]);
            text += "\nFound one Java-level deadlock:\n=============================\n";
            for (waiter, holder) in members().zip(members().cycle().skip(1)) {
                let verb =
                    if waiter.is_blocked() { "waiting to lock monitor" } else { "waiting for ownable synchronizer" };
                let lock = waiter.awaited.as_deref().map(|lock| self.lock(lock)).unwrap_or_default();
                text +=
                    &format!("{}:\n  {verb} {lock},\n  which is held by {}\n\n", self.name(waiter), self.name(holder));
            }
            text += &format!("Java stack information for the threads listed above:\n{}\n", "=".repeat(51));
            text.extend(members().map(|member| format!("{}:\n{}", self.name(member), self.stack(member))));
        }
        match cycles.len() {
            0 => text,
            1 => text + "\nFound 1 deadlock.\n",
            count => text + &format!("\nFound {count} deadlocks.\n"),
        }
    }
}
