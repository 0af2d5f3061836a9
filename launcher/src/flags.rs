//! The `-XX` flags. Each is declared once, with its type, default, range and help, in a `flag_group!`.

#[cfg_attr(not(feature = "compiler"), path = "flags/no_compiler.rs")]
mod compiler;
mod heap;
mod hints;
mod runtime;
mod tools;
mod value;

pub use compiler::CompilerFlags;
pub use heap::HeapFlags;
pub use runtime::RuntimeFlags;
pub use tools::ToolFlags;
pub use value::{FlagValue, Setting, Size};

use std::collections::BTreeMap;

use merapi_memory::Machine;

use crate::Result;
use crate::error::refuse;

/// One flag and its current value, for `-XX:+PrintFlagsFinal`.
#[derive(Clone, Debug)]
pub struct FlagInfo {
    /// The name after `-XX:`.
    pub name: &'static str,
    /// The kind of value.
    pub kind: &'static str,
    /// The value; "auto" where the VM chooses it.
    pub value: String,
    /// What the flag does.
    pub help: &'static str,
}

/// What `flag_group!` implements.
trait FlagGroup {
    /// Sets a flag; `Ok(false)` if this group has none of that name.
    fn set(&mut self, name: &str, setting: Setting<'_>) -> Result<bool>;

    fn describe(&self) -> Vec<FlagInfo>;
}

/// Declares a struct of flags. A row is `field "Name": Type = default`, then optionally `; range`, and its doc
/// comment is the help. An `Option` type marks a flag whose default the VM works out.
macro_rules! flag_group {
    (
        $(#[doc = $group_doc:literal])+
        $group:ident {
            $($(#[doc = $help:literal])+ $field:ident $name:literal: $type:ty = $default:expr $(; $range:expr)?,)+
        }
    ) => {
        $(#[doc = $group_doc])+
        #[derive(Clone, Debug)]
        pub struct $group {
            $($(#[doc = $help])+ pub $field: $type,)+
        }

        impl Default for $group {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }

        impl $crate::flags::FlagGroup for $group {
            fn set(&mut self, name: &str, setting: $crate::flags::Setting<'_>) -> $crate::Result<bool> {
                match name {
                    $($name => {
                        let value: $type = setting.parse(name)?;
                        $($crate::flags::check_range(name, &value, $range)?;)?
                        self.$field = value;
                    })+
                    _ => return Ok(false),
                }
                Ok(true)
            }

            fn describe(&self) -> Vec<$crate::flags::FlagInfo> {
                use $crate::flags::FlagValue;
                vec![$($crate::flags::FlagInfo {
                    name: $name,
                    kind: <$type>::KIND,
                    value: self.$field.show(),
                    help: concat!($($help),+).trim_ascii(),
                }),+]
            }
        }
    };
}
use flag_group;

fn check_range(name: &str, value: &impl FlagValue, range: std::ops::RangeInclusive<u64>) -> Result<()> {
    if value.number().is_some_and(|number| number < *range.start() as f64 || number > *range.end() as f64) {
        refuse!("{name}={} is outside the allowed range {} to {}", value.show(), range.start(), range.end());
    }
    Ok(())
}

macro_rules! all_flags {
    ($($(#[$doc:meta])* $field:ident: $group:ty,)+) => {
        /// Every `-XX` flag.
        #[derive(Clone, Debug, Default)]
        pub struct Flags {
            $($(#[$doc])* pub $field: $group,)+
            /// The `Use...GC` switches that no group has, which a custom build's collectors may yet claim.
            pub other_collectors: BTreeMap<String, bool>,
        }

        impl Flags {
            fn set_known(&mut self, name: &str, setting: Setting<'_>) -> Result<bool> {
                Ok($(self.$field.set(name, setting)?)||+)
            }

            /// Every flag with its value and help, sorted by name.
            pub fn describe(&self) -> Vec<FlagInfo> {
                let mut flags = [$(self.$field.describe()),+].concat();
                flags.sort_by_key(|flag| flag.name);
                flags
            }
        }
    };
}

all_flags! {
    /// Threads, classes and the process.
    runtime: RuntimeFlags,
    /// The heap and its collector.
    heap: HeapFlags,
    /// The compiler.
    compiler: CompilerFlags,
    /// Tools, dumps and reports.
    tools: ToolFlags,
}

impl Flags {
    /// Applies what follows `-XX:`: `+Name`, `-Name` or `Name=value`.
    pub fn apply(&mut self, text: &str) -> Result<()> {
        let (name, setting) = Setting::split(text);
        if let Some(own) = hints::own_spelling(text) {
            return self.apply(&own);
        }
        if self.set_known(name, setting)? || hints::is_hint(name) {
            return Ok(());
        }
        match setting {
            Setting::Switch(on) if Self::names_collector(name) => _ = self.other_collectors.insert(name.to_owned(), on),
            _ => self.check_unknown(text)?,
        }
        Ok(())
    }

    /// Whether a flag's name has the form that a collector's must have.
    pub(crate) fn names_collector(name: &str) -> bool {
        name.starts_with("Use") && name.ends_with("GC")
    }

    /// Refuses a flag that this build does not have, unless it can do without.
    pub(crate) fn check_unknown(&self, text: &str) -> Result<()> {
        if self.runtime.ignore_unrecognized_options {
            return Ok(());
        }
        let (name, _) = Setting::split(text);
        match hints::missing_part(name) {
            Some(_) if text.starts_with('-') => return Ok(()),
            Some(part) => refuse!("Merapi has no {part}, which -XX:{text} asks for."),
            None => {}
        }
        if hints::is_missing_diagnostic(name) {
            if !text.starts_with('-') {
                eprintln!("Merapi warning: ignoring -XX:{text}, which is not supported");
            }
            return Ok(());
        }
        let whole_names = hints::names().filter(|name| !name.ends_with('*'));
        match most_similar(name, self.describe().iter().map(|flag| flag.name).chain(whole_names)) {
            Some(similar) => refuse!("Unrecognized VM option '{text}'. Did you mean '{similar}'?"),
            None => refuse!("Unrecognized VM option '{text}'. -XX:+PrintFlagsFinal lists the flags."),
        }
    }

    /// The CPUs and memory that the VM is to assume.
    pub(crate) fn machine(&self) -> Machine {
        let detected = if self.runtime.use_container_support { Machine::detect() } else { Machine::whole() };
        Machine {
            cpus: self.runtime.active_processor_count.unwrap_or(detected.cpus),
            memory_bytes: self.runtime.max_ram.map_or(detected.memory_bytes, |size| size.0),
        }
    }

    /// The table that `-XX:+PrintFlagsFinal` prints, with `more` flags that a custom build adds.
    pub(crate) fn table(&self, more: impl Iterator<Item = FlagInfo>) -> String {
        let row = |flag: FlagInfo| format!("{:>7} {:<36} = {:<12} {}\n", flag.kind, flag.name, flag.value, flag.help);
        self.describe().into_iter().chain(more).map(row).collect()
    }
}

/// The name that `given` is most likely a misspelling of.
pub(crate) fn most_similar<'n>(given: &str, names: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    let (distance, name) = names.map(|name| (edit_distance(given, name), name)).min_by_key(|pair| pair.0)?;
    (distance <= (given.len() / 4).clamp(1, 3)).then_some(name)
}

fn edit_distance(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (0..=to.len()).collect();
    for (done, wanted) in from.bytes().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], done + 1);
        for (column, found) in to.bytes().enumerate() {
            let replace = diagonal + usize::from(!wanted.eq_ignore_ascii_case(&found));
            diagonal = row[column + 1];
            row[column + 1] = replace.min(diagonal + 1).min(row[column] + 1);
        }
    }
    row[to.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        Flags::default().apply(text).unwrap_err().to_string()
    }

    #[test]
    fn a_flag_takes_only_values_of_its_kind_and_range() {
        let mut flags = Flags::default();
        flags.apply("MaxDirectMemorySize=3g").unwrap();
        assert_eq!(flags.runtime.max_direct_memory_size, Some(Size(3 << 30)));
        assert!(refusal("MaxDirectMemorySize=99999999999t").contains("expects a size"));
        assert!(refusal("+MaxDirectMemorySize").contains("expects a size"));
        assert!(refusal("PrintFlagsFinal").contains("-XX:+PrintFlagsFinal"));
        assert!(refusal("ActiveProcessorCount=0").contains("outside the allowed range"));
    }

    #[test]
    fn a_missing_part_is_refused_by_name_unless_it_is_switched_off() {
        assert!(refusal("+EnableJVMCI").contains("has no JVMCI"));
        Flags::default().apply("-EnableJVMCI").unwrap();
    }

    #[test]
    fn a_flag_of_hotspots_sets_the_one_that_does_its_job() {
        let mut flags = Flags::default();
        ["G1PeriodicGCInterval=3000", "+AlwaysTenure"].into_iter().for_each(|text| flags.apply(text).unwrap());
        assert_eq!((flags.heap.idle_millis, flags.heap.max_tenuring_threshold), (3000, Some(0)));
    }

    #[test]
    fn a_misspelt_flag_gets_a_suggestion() {
        assert!(refusal("MaxDirectMemorysiz=1m").contains("Did you mean 'MaxDirectMemorySize'?"));
    }

    #[test]
    fn no_name_is_declared_twice() {
        let flags = Flags::default().describe();
        assert!(flags.windows(2).all(|pair| pair[0].name != pair[1].name));
        assert_eq!(flags.iter().map(|flag| flag.name).find(|name| hints::names().any(|hint| hint == *name)), None);
    }
}
