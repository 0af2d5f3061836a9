//! The counters that `jps`, `jstat` and VisualVM read, under HotSpot's names. `jstat` shows a dash for any other.

use std::time::SystemTime;

use merapi_memory::{Pool, Usage};
use merapi_runtime::Vm;

use super::counter_file::{Counters, Unit};
use super::property;
use crate::management::{pools, totals};

const PUBLISHED_PROPERTIES: [&str; 8] = [
    "java.class.path",
    "java.home",
    "java.vm.info",
    "java.vm.name",
    "java.vm.specification.name",
    "java.vm.specification.version",
    "java.vm.vendor",
    "java.vm.version",
];

pub(super) struct Sampler {
    vm: &'static Vm,
    constants: Counters,
}

impl Sampler {
    pub(super) fn new(vm: &'static Vm, arguments: &str, is_attachable: bool) -> Self {
        const MOST_TEXT_BYTES: usize = 8 << 10;
        let mut constants = Counters::default();
        let mut text = |name: &str, text: &str| constants.text(name, text, text.len().min(MOST_TEXT_BYTES));
        text("sun.rt.javaCommand", property(vm, "sun.java.command"));
        text("java.rt.vmArgs", arguments);
        text("java.rt.vmFlags", "");
        text("sun.rt.jvmCapabilities", &format!("{:0<64}", u8::from(is_attachable)));
        PUBLISHED_PROPERTIES.into_iter().for_each(|name| text(&format!("java.property.{name}"), property(vm, name)));
        for (index, name) in vm.heap().description().managers.iter().enumerate() {
            text(&format!("sun.gc.collector.{index}.name"), name);
        }
        let began = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(vm.started.elapsed());
        constants.number("sun.rt.createVmBeginTime", Unit::Plain, began.as_millis() as u64);
        constants.number("sun.os.hrt.frequency", Unit::Hertz, 1_000_000_000);
        Self { vm, constants }
    }

    pub(super) fn sample(&self) -> Counters {
        let (vm, mut counters) = (self.vm, self.constants.clone());
        counters.number("sun.os.hrt.ticks", Unit::Ticks, vm.started.elapsed().as_nanos() as u64);
        let ((loaded, unloaded), threads) = (vm.registry.counts(), vm.thread_counts());
        let counts = [
            ("java.cls.loadedClasses", loaded),
            ("java.cls.unloadedClasses", unloaded),
            // `jstat` adds these to the two above, which count every class.
            ("java.cls.sharedLoadedClasses", 0),
            ("java.cls.sharedUnloadedClasses", 0),
            ("java.threads.started", threads.started),
            ("java.threads.live", threads.live.into()),
            ("java.threads.livePeak", threads.peak.into()),
            ("java.threads.daemon", threads.daemons.into()),
        ];
        counts.into_iter().for_each(|(name, count)| counters.number(name, Unit::Events, count));
        self.add_spaces(&mut counters);
        self.add_collections(&mut counters);
        counters
    }

    /// The tools know a young generation of eden and two survivor spaces, and an old one of one space. Survivors are
    /// always shown in the first of the two.
    fn add_spaces(&self, counters: &mut Counters) {
        let mut pools = pools(self.vm);
        let metaspace = pools.pop().map(|pool| pool.usage).unwrap_or_default();
        let (young, old): (Vec<Pool>, Vec<Pool>) = pools.iter().partition(|pool| pool.young);
        let (eden, survivors) = young.split_at(young.len().min(1));
        let spaces = [
            ("generation.0", sum(&young)),
            ("generation.0.space.0", sum(eden)),
            ("generation.0.space.1", sum(survivors)),
            ("generation.0.space.2", Usage { used: 0, ..sum(survivors) }),
            ("generation.1", sum(&old)),
            ("generation.1.space.0", sum(&old)),
            ("metaspace", metaspace),
        ];
        for (space, Usage { initial, used, committed, max }) in spaces {
            let max = max.unwrap_or(self.vm.heap().description().max_bytes);
            for (name, bytes) in
                [("minCapacity", initial), ("used", used), ("capacity", committed), ("maxCapacity", max)]
            {
                counters.number(&format!("sun.gc.{space}.{name}"), Unit::Bytes, bytes as u64);
            }
        }
    }

    fn add_collections(&self, counters: &mut Counters) {
        const MOST_CAUSE_BYTES: usize = 80;
        let totals = totals(self.vm);
        for (index, (count, time)) in totals.by_kind.into_iter().enumerate() {
            counters.number(&format!("sun.gc.collector.{index}.invocations"), Unit::Events, count);
            counters.number(&format!("sun.gc.collector.{index}.time"), Unit::Ticks, time.as_nanos() as u64);
        }
        let cause = totals.last_cause.map_or("No GC".to_owned(), |cause| cause.to_string());
        counters.text("sun.gc.lastCause", &cause, MOST_CAUSE_BYTES);
        let tenuring = totals.last_tenuring;
        counters.number("sun.gc.policy.tenuringThreshold", Unit::Plain, tenuring.threshold.into());
        counters.number("sun.gc.policy.maxTenuringThreshold", Unit::Plain, tenuring.max_threshold.into());
        counters.number("sun.gc.policy.desiredSurvivorSize", Unit::Bytes, tenuring.desired_bytes as u64);
    }
}

fn sum(pools: &[Pool]) -> Usage {
    let total = |of: fn(&Usage) -> usize| pools.iter().map(|pool| of(&pool.usage)).sum();
    Usage {
        initial: total(|usage| usage.initial),
        used: total(|usage| usage.used),
        committed: total(|usage| usage.committed),
        max: pools.iter().map(|pool| pool.usage.max).sum(),
    }
}
