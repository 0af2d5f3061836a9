//! The table of collector pairs, and how flags choose one.

use merapi_gc_cms::{CMS, concurrent_mark_sweep, par_new};
use merapi_gc_g1::g1;
use merapi_gc_parallel::{parallel, parallel_with_serial_old};
use merapi_gc_serial::{SERIAL_OLD, serial, serial_young};
use merapi_gc_shared::generational::compose;
use merapi_memory::{Constructor, Header, HeapConfig, Machine};

use crate::error::refuse;
use crate::flags::{HeapFlags, Size};
use crate::{LaunchError, Result};

/// A machine with at least this much memory, and two CPUs, collects in parallel by default. It is a little under
/// 2 GB, as a machine of that size reports less.
const SERVER_MEMORY_BYTES: usize = 1792 << 20;

/// The flags that choose a pair. [`Pair::switches`] follows this order.
const SWITCHES: [&str; 6] =
    ["UseSerialGC", "UseParNewGC", "UseConcMarkSweepGC", "UseParallelGC", "UseParallelOldGC", "UseG1GC"];

struct Pair {
    /// The shortest way to ask for it.
    spelling: &'static str,
    /// The flags that are on under it.
    switches: &'static [&'static str],
    constructor: Constructor,
}

/// Where flags fit several pairs, the earlier wins.
const PAIRS: [Pair; 7] = [
    Pair { spelling: "-XX:+UseParallelGC", switches: &["UseParallelGC", "UseParallelOldGC"], constructor: parallel },
    Pair {
        spelling: "-XX:+UseParallelGC -XX:-UseParallelOldGC",
        switches: &["UseParallelGC"],
        constructor: parallel_with_serial_old,
    },
    Pair { spelling: "-XX:+UseSerialGC", switches: &["UseSerialGC"], constructor: serial },
    Pair {
        spelling: "-XX:+UseParNewGC",
        switches: &["UseParNewGC"],
        constructor: |context| compose(context, par_new, SERIAL_OLD),
    },
    Pair {
        spelling: "-XX:+UseConcMarkSweepGC",
        switches: &["UseConcMarkSweepGC", "UseParNewGC"],
        constructor: concurrent_mark_sweep,
    },
    Pair {
        spelling: "-XX:+UseConcMarkSweepGC -XX:-UseParNewGC",
        switches: &["UseConcMarkSweepGC"],
        constructor: |context| compose(context, serial_young, CMS),
    },
    Pair { spelling: "-XX:+UseG1GC", switches: &["UseG1GC"], constructor: g1 },
];

impl HeapFlags {
    fn switches(&mut self) -> impl Iterator<Item = (&'static str, &mut Option<bool>)> {
        let Self { use_serial, use_par_new, use_cms, use_parallel, use_parallel_old, use_g1, .. } = self;
        SWITCHES.into_iter().zip([use_serial, use_par_new, use_cms, use_parallel, use_parallel_old, use_g1])
    }

    fn choose_pair(&mut self, machine: Machine) -> Result<&'static Pair> {
        let given: Vec<(&str, bool)> = self.switches().filter_map(|(name, value)| Some((name, (*value)?))).collect();
        let fits = |pair: &&Pair| given.iter().all(|(name, on)| pair.switches.contains(name) == *on);
        let is_server = machine.cpus >= 2 && machine.memory_bytes >= SERVER_MEMORY_BYTES;
        let small_default = PAIRS.iter().filter(|pair| !is_server && pair.switches == ["UseSerialGC"]);
        let Some(pair) = small_default.chain(&PAIRS).find(fits) else {
            let asked: Vec<_> =
                given.iter().map(|&(name, on)| format!("-XX:{}{name}", if on { '+' } else { '-' })).collect();
            let possible = PAIRS.map(|pair| pair.spelling).join("\n  ");
            refuse!("There is no collector pair for {}. The pairs are:\n  {possible}", asked.join(" "));
        };
        Ok(pair)
    }

    /// Chooses the collector and works out the heap's configuration. The flags that were left to the VM get the values
    /// that it chose.
    pub fn settle(&mut self, machine: Machine) -> Result<(HeapConfig, Constructor)> {
        let (pair, config) = (self.choose_pair(machine)?, self.config(machine));
        config.validate().map_err(LaunchError::new)?;
        self.switches().for_each(|(name, value)| *value = Some(pair.switches.contains(&name)));
        (self.max_heap_size, self.initial_heap_size) =
            (Some(Size(config.max_bytes)), Some(Size(config.starting_bytes())));
        self.parallel_threads = Some(config.parallel_threads);
        let (concurrent_threads, max_tenuring_threshold) = match (self.use_cms, self.use_g1) {
            (Some(true), _) => (merapi_gc_cms::concurrent_threads(&config), CMS.profile.max_tenuring_threshold),
            (_, Some(true)) => {
                self.region_size = Some(Size(merapi_gc_g1::region_bytes(&config)));
                (merapi_gc_g1::concurrent_threads(&config), Header::MAX_AGE.into())
            }
            _ => (0, Header::MAX_AGE.into()),
        };
        self.concurrent_threads = Some(concurrent_threads);
        self.max_tenuring_threshold.get_or_insert(max_tenuring_threshold);
        Ok((config, pair.constructor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::VmOptions;

    const SERVER: Machine = Machine { cpus: 24, memory_bytes: 8 << 30 };

    fn flags(options: &str) -> HeapFlags {
        VmOptions::parse(&options.split_whitespace().map(str::to_owned).collect::<Vec<_>>()).unwrap().flags.heap
    }

    fn chosen(options: &str, machine: Machine) -> Result<&'static str> {
        flags(options).choose_pair(machine).map(|pair| pair.spelling)
    }

    #[test]
    fn each_pair_is_chosen_by_its_spelling_on_any_machine() {
        for pair in &PAIRS {
            assert_eq!(chosen(pair.spelling, SERVER), Ok(pair.spelling));
            assert_eq!(chosen(pair.spelling, Machine { cpus: 1, ..SERVER }), Ok(pair.spelling));
        }
    }

    #[test]
    fn the_default_is_parallel_given_two_cpus_and_two_gigabytes() {
        assert_eq!(chosen("", SERVER), Ok("-XX:+UseParallelGC"));
        assert_eq!(chosen("", Machine { cpus: 1, ..SERVER }), Ok("-XX:+UseSerialGC"));
        assert_eq!(chosen("", Machine { memory_bytes: 1 << 30, ..SERVER }), Ok("-XX:+UseSerialGC"));
        assert_eq!(chosen("-XX:-UseParallelGC", SERVER), Ok("-XX:+UseSerialGC"));
    }

    #[test]
    fn what_cannot_be_had_is_refused_with_what_can() {
        let refusal = |options| flags(options).settle(SERVER).unwrap_err().to_string();
        assert!(refusal("-XX:+UseParNewGC -XX:+UseParallelOldGC").contains("-XX:+UseConcMarkSweepGC -XX:-UseParNewGC"));
        assert!(refusal("-Xmx40g").contains("-Xmx32704m"));
        assert!(refusal("-Xms64m -Xmx32m").contains("Initial heap size"));
        assert!(refusal("-XX:SurvivorRatio=0").contains("SurvivorRatio"));
    }

    #[test]
    fn settling_fills_in_the_defaults() {
        let mut flags = flags("-XX:+UseConcMarkSweepGC");
        assert_eq!(flags.settle(SERVER).unwrap().0.max_bytes, 2 << 30);
        assert_eq!(
            (flags.parallel_threads, flags.concurrent_threads, flags.max_tenuring_threshold),
            (Some(18), Some(5), Some(6))
        );
    }
}
