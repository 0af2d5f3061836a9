//! `Signal`, and the thread that hands signals to Java.
#![allow(unsafe_code)]

use std::sync::Once;

use libc::{SIG_IGN, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGQUIT, SIGSEGV, SIGTERM};
use merapi_runtime::{Result, Thread, args};

use crate::binding::{Binding, NativeClass, class, full, leaf};
use crate::linux::signals;
use crate::settings;

const CLASS_NAME: &str = "jdk/internal/misc/Signal";

pub(super) const NATIVES: &[NativeClass] = &[class(CLASS_NAME, SIGNAL)];

const SIGNAL: &[Binding] = &[
    leaf("findSignal0", |_: &Thread, name: String| signals::number(&name).unwrap_or(-1)),
    full("handle0", handle),
    leaf("raise0", |_: &Thread, signal: i32| signals::raise(signal)),
];

/// The handler that means "deliver to Java".
const JAVA_HANDLER: i64 = 2;
const REFUSED: i64 = -1;

fn handle(thread: &mut Thread, signal: i32, handler: i64) -> Result<i64> {
    let is_termination = matches!(signal, SIGHUP | SIGINT | SIGTERM);
    if matches!(signal, SIGFPE | SIGILL | SIGSEGV | SIGBUS | SIGQUIT) || is_termination && settings().reduced_signals {
        return Ok(REFUSED);
    }
    static DISPATCHER: Once = Once::new();
    let mut started = Ok(());
    DISPATCHER.call_once(|| {
        started = thread.vm().spawn(0, dispatch);
        // SAFETY: the handler is the VM's own.
        unsafe { signals::exchange_handler(SIGQUIT, (!settings().reduced_signals).then(signals::queueing_handler)) };
    });
    started.map_err(|error| {
        thread.throw("java/lang/OutOfMemoryError", format!("unable to create the signal thread: {error}"))
    })?;

    let own = signals::queueing_handler();
    // SAFETY: the library passes only the defaults, `JAVA_HANDLER`, and handlers that it got from here.
    let old = unsafe {
        // As under `nohup`, a process that was started deaf to termination stays so.
        let stays_ignored = is_termination && signals::exchange_handler(signal, None) == Some(SIG_IGN);
        signals::exchange_handler(
            signal,
            (!stays_ignored).then_some(if handler == JAVA_HANDLER { own } else { handler as usize }),
        )
    };
    Ok(old.map_or(REFUSED, |old| if old == own { JAVA_HANDLER } else { old as i64 }))
}

fn dispatch(thread: &mut Thread) {
    loop {
        let signal = thread.blocking(signals::next);
        if deliver(thread, signal).is_err() {
            eprintln!("Merapi warning: could not deliver signal {signal}: {}", thread.describe_exception());
        }
    }
}

fn deliver(thread: &mut Thread, signal: i32) -> Result<()> {
    if signal == SIGQUIT {
        return (settings().on_quit)(thread);
    }
    // Most processes never get a signal, so the Java side of this thread waits for the first.
    if thread.current_thread().is_none() {
        thread.become_java_thread(Some("Signal Dispatcher"), thread.thread_groups()[0], true)?;
    }
    thread.call_static(CLASS_NAME, "dispatch", "(I)V", args![signal]).map(drop)
}
