//! The thread dump that `SIGQUIT` asks for.

use merapi_runtime::{Obj, Result, Root, Thread, log_line};

use super::snapshot::{self, Sighting};

/// Prints every thread's state, frames and locks on standard output.
pub fn print_thread_dump(thread: &mut Thread) -> Result<()> {
    let sightings = snapshot::take(thread, thread.vm().options.max_trace_depth)?;
    let threads: String = sightings.iter().map(|sighting| describe(thread, sighting)).collect();
    thread.blocking(|| log_line!("Full thread dump Merapi:\n{threads}"));
    Ok(())
}

/// The `Thread.State` of JVMTI's state bits.
fn state_name(status: i32) -> &'static str {
    let states = [(0x400, "BLOCKED"), (0x10, "WAITING"), (0x20, "TIMED_WAITING")];
    states.into_iter().find(|(bit, _)| status & bit != 0).map_or("RUNNABLE", |(_, name)| name)
}

fn describe(thread: &Thread, sighting: &Sighting) -> String {
    let object = thread.get(&sighting.object);
    let name = thread.known().thread.field("name").and_then(|field| object.get_ref(field)).map(Obj::to_rust_string);
    let lock = |verb: &str, lock: &Root| {
        format!("\t- {verb} <{:#010x}> (a {})\n", thread.get(lock).identity_hash(), thread.get(lock).class())
    };
    let mut text = format!("\n\"{}\" #{}\n", name.unwrap_or_default(), sighting.id);
    text += &format!("   java.lang.Thread.State: {}\n", state_name(sighting.status));
    let verb = match sighting {
        _ if sighting.is_blocked() => "waiting to lock",
        _ if sighting.is_parked() => "parking to wait for",
        _ => "waiting on",
    };
    for (depth, frame) in (0..).zip(sighting.trace.frames()) {
        text += &format!("\tat {frame}\n");
        text.extend(sighting.awaited.iter().filter(|_| depth == 0).map(|awaited| lock(verb, awaited)));
        text.extend(sighting.monitors.iter().filter(|held| held.1 == depth).map(|held| lock("locked", &held.0)));
    }
    text
}
