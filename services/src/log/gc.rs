//! The log lines for collections and safepoints.

use std::sync::Arc;
use std::time::{Duration, Instant};

use merapi_memory::{Collection, Event, Heap, Listener, Pool, RarePath, Tenuring, Usage};
use merapi_runtime::Vm;

use super::config::Level::{Debug, Info, Trace};
use super::{GC, GC_AGE, GC_HEAP, GC_INIT, GC_MARKING, GC_PHASES, GC_START, Log, SAFEPOINT};
use crate::linux;

fn millis(duration: Duration) -> String {
    format!("{:.3}ms", duration.as_secs_f64() * 1e3)
}

fn total_mib(pools: &[Pool], of: fn(&Usage) -> usize) -> usize {
    pools.iter().map(|pool| of(&pool.usage)).sum::<usize>() >> 20
}

pub(super) fn log_collections(log: &Arc<Log>, heap: &Heap) {
    let (now, config) = (Instant::now(), heap.config());
    log.write(Info, GC, now, format_args!("Using {}", heap.description().name));
    log.write(Info, GC_INIT, now, format_args!("Heap Initial Capacity: {}M", config.starting_bytes() >> 20));
    log.write(Info, GC_INIT, now, format_args!("Heap Max Capacity: {}M", config.max_bytes >> 20));
    log.write(Info, GC_INIT, now, format_args!("Parallel Workers: {}", config.parallel_threads));
    heap.events().subscribe(log.clone());
}

impl Log {
    fn log_pause(&self, pause: &Collection) {
        let (id, end) = (pause.id, pause.start + pause.duration);
        let cause = pause.cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
        let heading = format!("GC({id}) Pause {}{cause}", pause.title);
        self.write(Info, GC_START, pause.start, format_args!("{heading}"));
        for (name, duration) in &pause.phases {
            self.write(Info, GC_PHASES, end, format_args!("GC({id})   {name}: {}", millis(*duration)));
        }
        if let Some(tenuring) = &pause.tenuring {
            self.log_ages(id, end, tenuring);
        }
        for (before, after) in pause.before.iter().zip(&pause.after) {
            let [from, to] =
                [before.usage, after.usage].map(|usage| format!("{}K({}K)", usage.used >> 10, usage.committed >> 10));
            self.write(Info, GC_HEAP, end, format_args!("GC({id}) {}: {from}->{to}", after.name));
        }
        let [before, after] = [&pause.before, &pause.after].map(|pools| total_mib(pools, |usage| usage.used));
        let committed = total_mib(&pause.after, |usage| usage.committed);
        self.write(
            Info,
            GC,
            end,
            format_args!("{heading} {before}M->{after}M({committed}M) {}", millis(pause.duration)),
        );
    }

    fn log_ages(&self, id: u64, moment: Instant, tenuring: &Tenuring) {
        let Tenuring { bytes_by_age, desired_bytes, threshold, max_threshold } = tenuring;
        let thresholds = format!("threshold {threshold} (max threshold {max_threshold})");
        self.write(
            Debug,
            GC_AGE,
            moment,
            format_args!("GC({id}) Desired survivor size {desired_bytes} bytes, new {thresholds}"),
        );
        self.write(Trace, GC_AGE, moment, format_args!("GC({id}) Age table with {thresholds}"));
        let mut total = 0;
        for (age, bytes) in bytes_by_age.iter().enumerate().filter(|&(_, &bytes)| bytes > 0) {
            total += bytes;
            self.write(
                Trace,
                GC_AGE,
                moment,
                format_args!("GC({id}) - age {age:3}: {bytes:10} bytes, {total:10} total"),
            );
        }
    }
}

impl Listener for Log {
    fn notify(&self, event: Event<'_>) {
        let now = Instant::now();
        // A whole cycle is news, and its phases are detail.
        let tags_of = |phase: &str| if phase.ends_with("Cycle") { GC } else { GC_MARKING };
        match event {
            Event::Collection(pause) => self.log_pause(pause),
            Event::PhaseStart { id, name } => self.write(Info, tags_of(name), now, format_args!("GC({id}) {name}")),
            Event::PhaseEnd { id, name, duration } => {
                self.write(Info, tags_of(name), now, format_args!("GC({id}) {name} {}", millis(duration)))
            }
            Event::Rare(id, path) => {
                let message = match path {
                    RarePath::PromotionFailure => "Promotion failed",
                    RarePath::EvacuationFailure => "To-space exhausted",
                    RarePath::ConcurrentModeFailure => "Concurrent mode failure",
                    RarePath::MixedCollection | RarePath::EagerReclaim => return,
                };
                self.write(Info, GC, now, format_args!("GC({id}) {message}"));
            }
        }
    }
}

pub(super) fn log_safepoints(log: Arc<Log>, vm: &Vm) {
    let last_end = parking_lot::Mutex::new(Instant::now());
    vm.on_stop(move |name, stopped, duration| {
        let (now, total) = (Instant::now(), stopped.time_to_stop + duration);
        let since_last = (now - std::mem::replace(&mut *last_end.lock(), now)).saturating_sub(total);
        let [since_last, reaching, at, total] = [since_last, stopped.time_to_stop, duration, total].map(|time| time.as_nanos());
        let slowest = stopped.slowest.map(|id| format!(", Slowest thread: \"{}\" (tid {id})", linux::thread_name(id))).unwrap_or_default();
        let times = format!("Time since last: {since_last} ns, Reaching safepoint: {reaching} ns, At safepoint: {at} ns, Total: {total} ns");
        log.write(Info, SAFEPOINT, now, format_args!("Safepoint \"{name}\", {times}{slowest}"));
    });
}
