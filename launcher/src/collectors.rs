//! The collectors that a build has, and how flags choose one.

mod pairs;

use std::sync::Arc;

use merapi_memory::{Collector, ConfigError, Header, HeapContext, Machine};

use self::pairs::{PAIRS, Pair};
use crate::error::refuse;
use crate::flags::{FlagInfo, FlagValue, Flags, HeapFlags, Size};
use crate::{LaunchError, Result};

/// A machine with at least this much memory, and two CPUs, collects in parallel by default. It is a little under
/// 2 GB, as a machine of that size reports less.
const SERVER_MEMORY_BYTES: usize = 1792 << 20;

/// Builds a collector.
pub(crate) type Build = dyn Fn(HeapContext) -> std::result::Result<Arc<dyn Collector>, ConfigError> + Send + Sync;

/// The collectors that a custom build adds to the stock pairs.
#[derive(Default)]
pub(crate) struct Collectors {
    /// The one to use whatever the flags say.
    pub(crate) fixed: Option<Box<Build>>,
    /// Those with a flag of their own.
    pub(crate) flagged: Vec<(&'static str, Box<Build>)>,
}

enum Choice<'a> {
    Stock(&'static Pair),
    Custom(&'a Build),
}

impl Collectors {
    /// Chooses the collector. The flags that were left to the VM get the values that it chose.
    pub(crate) fn settle(&self, flags: &mut Flags, machine: Machine) -> Result<&Build> {
        let (choice, config) = (self.choose(flags, machine)?, flags.heap.config(machine));
        config.validate().map_err(LaunchError::new)?;
        let heap = &mut flags.heap;
        let (switches, build) = match choice {
            Choice::Stock(pair) => {
                (pair.settle)(heap, &config);
                (pair.switches, &pair.constructor as &Build)
            }
            Choice::Custom(build) => (&[][..], build),
        };
        heap.switches().for_each(|(name, value)| *value = Some(switches.contains(&name)));
        heap.max_heap_size = Some(Size(config.max_bytes));
        heap.initial_heap_size = Some(Size(config.starting_bytes()));
        heap.parallel_threads = Some(config.parallel_threads);
        heap.concurrent_threads.get_or_insert(0);
        heap.max_tenuring_threshold.get_or_insert(Header::MAX_AGE.into());
        Ok(build)
    }

    /// The custom collectors' flags, for `-XX:+PrintFlagsFinal`.
    pub(crate) fn describe(&self, flags: &Flags) -> impl Iterator<Item = FlagInfo> {
        self.flagged.iter().map(|&(name, _)| {
            let value = flags.other_collectors.get(name).is_some_and(|&on| on).to_string();
            FlagInfo { name, kind: bool::KIND, value, help: "Collect with this build's own collector." }
        })
    }

    /// The shortest way to ask for each collector.
    pub(crate) fn spellings(&self) -> Vec<String> {
        let own = self.flagged.iter().map(|(name, _)| spell(name, true));
        PAIRS.iter().map(|pair| pair.spelling.to_owned()).chain(own).collect()
    }

    fn choose(&self, flags: &mut Flags, machine: Machine) -> Result<Choice<'_>> {
        if let Some((flag, _)) = self
            .flagged
            .iter()
            .find(|(flag, _)| !Flags::names_collector(flag) || flags.heap.switches().any(|(stock, _)| stock == *flag))
        {
            refuse!("A collector cannot have the flag {flag}: it must be a new name of the form UseSemispaceGC");
        }
        let mut custom = Vec::new();
        for (name, &on) in &flags.other_collectors {
            match self.flagged.iter().find(|(flag, _)| flag == name) {
                Some((flag, build)) => custom.extend(on.then_some((*flag, &**build))),
                None => flags.check_unknown(&spell(name, on)["-XX:".len()..])?,
            }
        }
        let given: Vec<(&str, bool)> = flags.heap.switches().filter_map(|(name, on)| Some((name, (*on)?))).collect();
        let asks_for_stock = given.iter().any(|&(_, on)| on);
        let choice = match (&self.fixed, &custom[..]) {
            (Some(build), _) => Some(Choice::Custom(build)),
            (None, []) => pair_for(&given, machine).map(Choice::Stock).or_else(|| {
                self.flagged
                    .first()
                    .filter(|_| PAIRS.is_empty() && !asks_for_stock)
                    .map(|(_, build)| Choice::Custom(build))
            }),
            (None, &[(_, build)]) if !asks_for_stock => Some(Choice::Custom(build)),
            _ => None,
        };
        let Some(choice) = choice else {
            let asked = given.into_iter().chain(custom.iter().map(|&(name, _)| (name, true)));
            let asked: Vec<_> = asked.map(|(name, on)| spell(name, on)).collect();
            let possible = self.spellings();
            if possible.is_empty() {
                refuse!("This build of Merapi has no collector: enable a `gc-` feature, or give VmBuilder one");
            }
            refuse!("There is no collector pair for {}. The pairs are:\n  {}", asked.join(" "), possible.join("\n  "));
        };
        Ok(choice)
    }
}

fn spell(name: &str, on: bool) -> String {
    format!("-XX:{}{name}", if on { '+' } else { '-' })
}

fn pair_for(given: &[(&str, bool)], machine: Machine) -> Option<&'static Pair> {
    let is_server = machine.cpus >= 2 && machine.memory_bytes >= SERVER_MEMORY_BYTES;
    let small_default = PAIRS.iter().filter(|pair| !is_server && pair.switches == ["UseSerialGC"]);
    small_default.chain(PAIRS).find(|pair| given.iter().all(|(name, on)| pair.switches.contains(name) == *on))
}

impl Flags {
    /// Whether any flag that chooses a collector has been given.
    pub(crate) fn choose_collector(&mut self) -> bool {
        !self.other_collectors.is_empty() || self.heap.switches().any(|(_, value)| value.is_some())
    }
}

impl HeapFlags {
    /// The flags that choose a stock pair.
    fn switches(&mut self) -> impl Iterator<Item = (&'static str, &mut Option<bool>)> {
        [
            ("UseSerialGC", &mut self.use_serial),
            ("UseParNewGC", &mut self.use_par_new),
            ("UseConcMarkSweepGC", &mut self.use_cms),
            ("UseParallelGC", &mut self.use_parallel),
            ("UseParallelOldGC", &mut self.use_parallel_old),
            ("UseG1GC", &mut self.use_g1),
            ("UseTrainGC", &mut self.use_train),
        ]
        .into_iter()
    }
}

#[cfg(all(test, feature = "default"))]
mod tests {
    use super::*;
    use crate::VmOptions;

    const SERVER: Machine = Machine { cpus: 24, memory_bytes: 8 << 30 };
    const OWN: &str = "-XX:+UseEpsilonGC";

    fn flags(options: &str) -> Flags {
        VmOptions::parse(options.split_whitespace()).unwrap().flags
    }

    fn with_own() -> Collectors {
        Collectors { fixed: None, flagged: vec![("UseEpsilonGC", Box::new(merapi_gc_serial::serial))] }
    }

    fn chosen(options: &str, machine: Machine) -> &'static str {
        match with_own().choose(&mut flags(options), machine).unwrap() {
            Choice::Stock(pair) => pair.spelling,
            Choice::Custom(_) => OWN,
        }
    }

    fn refusal(collectors: &Collectors, options: &str) -> String {
        collectors.settle(&mut flags(options), SERVER).err().unwrap().to_string()
    }

    #[test]
    fn each_collector_is_chosen_by_its_spelling_on_any_machine() {
        for spelling in PAIRS.iter().map(|pair| pair.spelling).chain([OWN]) {
            assert_eq!(chosen(spelling, SERVER), spelling);
            assert_eq!(chosen(spelling, Machine { cpus: 1, ..SERVER }), spelling);
        }
    }

    #[test]
    fn the_default_is_parallel_given_two_cpus_and_two_gigabytes() {
        assert_eq!(chosen("", SERVER), "-XX:+UseParallelGC");
        assert_eq!(chosen("-XX:+UseEpsilonGC -XX:-UseEpsilonGC -XX:-UseZGC", SERVER), "-XX:+UseParallelGC");
        assert_eq!(chosen("", Machine { cpus: 1, ..SERVER }), "-XX:+UseSerialGC");
        assert_eq!(chosen("", Machine { memory_bytes: 1 << 30, ..SERVER }), "-XX:+UseSerialGC");
        assert_eq!(chosen("-XX:-UseParallelGC", SERVER), "-XX:+UseSerialGC");
    }

    #[test]
    fn what_cannot_be_had_is_refused_with_what_can() {
        let stock = |options| refusal(&Collectors::default(), options);
        assert!(stock("-XX:+UseParNewGC -XX:+UseParallelOldGC").contains("-XX:+UseConcMarkSweepGC -XX:-UseParNewGC"));
        assert!(stock("-Xmx40g").contains("-Xmx32704m"));
        assert!(stock("-Xms64m -Xmx32m").contains("Initial heap size"));
        assert!(stock("-XX:SurvivorRatio=0").contains("SurvivorRatio"));
        assert!(stock(OWN).contains("has no Epsilon collector"));
        assert!(stock("-XX:+UseSerailGC").contains("Did you mean 'UseSerialGC'?"));
        assert!(refusal(&with_own(), "-XX:+UseEpsilonGC -XX:+UseG1GC").ends_with(OWN));
    }

    #[test]
    fn settling_fills_in_the_defaults() {
        let mut flags = flags("-XX:+UseConcMarkSweepGC");
        Collectors::default().settle(&mut flags, SERVER).unwrap();
        let HeapFlags { max_heap_size, parallel_threads, concurrent_threads, max_tenuring_threshold, .. } = flags.heap;
        assert_eq!(max_heap_size, Some(Size(2 << 30)));
        assert_eq!((parallel_threads, concurrent_threads, max_tenuring_threshold), (Some(18), Some(5), Some(6)));
    }
}
