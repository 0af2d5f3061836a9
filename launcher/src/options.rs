//! The options of the VM itself, as `JNI_CreateJavaVM` would get them.

use std::path::PathBuf;

use merapi_natives::Assertions;
use merapi_runtime::Verification;

use crate::Result;
use crate::command::USAGE;
use crate::error::refuse;
use crate::flags::{Flags, Size, most_similar};
use crate::services::{LogConfig, apply_log};

const SMALLEST_STACK: usize = 136 << 10;
const LARGEST_STACK: usize = 1 << 30;

/// Options that may be repeated, and the numbered properties that carry them to the class library.
const NUMBERED_PROPERTIES: &[(&str, &str)] = &[
    ("--add-modules", "jdk.module.addmods"),
    ("--add-reads", "jdk.module.addreads"),
    ("--add-exports", "jdk.module.addexports"),
    ("--add-opens", "jdk.module.addopens"),
    ("--patch-module", "jdk.module.patch"),
    ("--enable-native-access", "jdk.module.enable.native.access"),
];

const SINGLE_PROPERTIES: &[(&str, &str)] = &[
    ("--module-path", "jdk.module.path"),
    ("--upgrade-module-path", "jdk.module.upgrade.path"),
    ("--limit-modules", "jdk.module.limitmods"),
    ("--illegal-native-access", "jdk.module.illegal.native.access"),
    ("--sun-misc-unsafe-memory-access", "sun.misc.unsafe.memory.access"),
];

/// Size options and the flags that they stand for.
const SIZE_ALIASES: &[(&str, &str)] =
    &[("-Xmx", "MaxHeapSize"), ("-Xms", "InitialHeapSize"), ("-Xmn", "NewSize"), ("-Xmn", "MaxNewSize")];

/// Switches and the flags that they stand for.
const SWITCH_ALIASES: &[(&str, &str)] = &[
    ("-Xrs", "+ReduceSignalUsage"),
    ("-Xint", "-UseCompiler"),
    ("-Xcomp", "+CompileAtFirstCall"),
    ("-Xbatch", "-BackgroundCompilation"),
    ("-Xmixed", "+UseCompiler"),
    ("-Xshare:auto", "+UseSharedSpaces"),
    ("-Xshare:on", "+UseSharedSpaces"),
    ("-Xshare:off", "-UseSharedSpaces"),
    ("-verbose:gc", "+PrintGC"),
];

/// Options that choose among, or tune, parts that only HotSpot has.
const WITHOUT_EFFECT: &[&str] =
    &["-server", "-client", "-Xdiag", "-Xdebug", "-d64", "-Xnoclassgc", "-Xnoagent", "-Xfuture"];

/// A `-javaagent` option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent {
    /// The agent's jar.
    pub jar: PathBuf,
    /// The text after `=`, for `premain`.
    pub arguments: Option<String>,
}

/// Everything that the options say about a VM.
#[derive(Clone, Debug, Default)]
pub struct VmOptions {
    /// The `-XX` flags.
    pub flags: Flags,
    /// System properties, in order; a later one wins.
    pub properties: Vec<(String, String)>,
    /// `-ea`, `-da`, `-esa` and `-dsa`.
    pub assertions: Assertions,
    /// `-Xbootclasspath/a`.
    pub boot_class_path: Vec<PathBuf>,
    /// `--patch-module`: a module and its paths.
    pub patched_modules: Vec<(String, Vec<PathBuf>)>,
    /// `-Xverify`.
    pub verification: Verification,
    /// `--enable-preview`.
    pub preview: bool,
    /// `--finalization=disabled`.
    pub finalization_disabled: bool,
    /// `-verbose:class`.
    pub verbose_class: bool,
    /// `-Xlog`. See also [`Self::log_config`].
    pub log: LogConfig,
    /// `-Xloggc`.
    pub gc_log_file: Option<String>,
    /// Whether a `-Dcom.sun.management` property asks for the JMX agent.
    pub management_agent: bool,
    /// `-javaagent`.
    pub agents: Vec<Agent>,
    /// The options as they were given, for `RuntimeMXBean.getInputArguments`.
    pub arguments: Vec<String>,
    /// Whether a host program owns the process, so that the VM installs no signal handler and no panic hook.
    pub is_embedded: bool,
}

impl VmOptions {
    /// Reads options in order; a later one wins.
    pub fn parse(options: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let options: Vec<_> = options.into_iter().collect();
        let mut parsed = Self::default();
        // This flag covers the options before it too.
        parsed.flags.runtime.ignore_unrecognized_options =
            options.iter().any(|option| option.as_ref() == "-XX:+IgnoreUnrecognizedVMOptions");
        options.iter().try_for_each(|option| parsed.apply(option.as_ref()))?;
        Ok(parsed)
    }

    /// Whether this long option takes a value, which the command line may give as the next argument.
    pub(crate) fn takes_value(option: &str) -> bool {
        NUMBERED_PROPERTIES.iter().chain(SINGLE_PROPERTIES).any(|(name, _)| *name == option)
    }

    /// Sets a system property.
    pub fn set_property(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.properties.push((name.into(), value.into()));
    }

    /// Applies one option.
    pub fn apply(&mut self, option: &str) -> Result<()> {
        self.arguments.push(option.to_owned());
        if let Some(flag) = option.strip_prefix("-XX:") {
            return self.flags.apply(flag);
        }
        if let Some(property) = option.strip_prefix("-D") {
            let (name, value) = property.split_once('=').unwrap_or((property, ""));
            self.set_property(name, value);
            if name.starts_with("com.sun.management") && !std::mem::replace(&mut self.management_agent, true) {
                self.add_numbered_property("jdk.module.addmods", "jdk.management.agent");
            }
            return Ok(());
        }
        let known = self.apply_alias(option)? || self.apply_long(option)? || self.apply_short(option)?;
        if !known && !WITHOUT_EFFECT.contains(&option) && !self.flags.runtime.ignore_unrecognized_options {
            let name = option.split(['=', ':']).next().unwrap_or(option);
            let documented = USAGE.split([' ', '\n', ',', '[', '<', ':', '=']).filter(|word| word.starts_with('-'));
            match most_similar(name, documented).filter(|similar| *similar != name) {
                Some(similar) => refuse!("Unrecognized option: {option}. Did you mean '{similar}'?"),
                None => refuse!("Unrecognized option: {option}"),
            }
        }
        Ok(())
    }

    fn apply_alias(&mut self, option: &str) -> Result<bool> {
        if let Some((_, flag)) = SWITCH_ALIASES.iter().find(|(alias, _)| *alias == option) {
            return self.flags.apply(flag).map(|()| true);
        }
        let Some((prefix, text)) = option.split_at_checked("-Xmx".len()) else { return Ok(false) };
        let size = || match Size::parse(text) {
            Some(Size(size @ 1..)) => Ok(size),
            _ => refuse!("Invalid size in {option}: write a positive number with k, m or g, as in {prefix}64m"),
        };
        if prefix == "-Xss" {
            if !(SMALLEST_STACK..=LARGEST_STACK).contains(&size()?) {
                refuse!("Invalid thread stack size in {option}: it must be from {}k to 1g", SMALLEST_STACK >> 10);
            }
            self.flags.runtime.thread_stack_size = size()?.div_ceil(1 << 10);
            return Ok(true);
        }
        let mut known = false;
        for (_, flag) in SIZE_ALIASES.iter().filter(|(alias, _)| *alias == prefix) {
            self.flags.apply(&format!("{flag}={}", size()?))?;
            known = true;
        }
        Ok(known)
    }

    fn apply_long(&mut self, option: &str) -> Result<bool> {
        let Some((name, value)) = option.split_once('=') else { return Ok(false) };
        let property_for = |table: &[(&str, &'static str)]| table.iter().find(|row| row.0 == name).map(|row| row.1);
        if let Some(property) = property_for(SINGLE_PROPERTIES) {
            self.set_property(property, value);
        } else if let Some(prefix) = property_for(NUMBERED_PROPERTIES) {
            if name == "--patch-module" {
                self.patch_module(value)?;
            }
            self.add_numbered_property(prefix, value);
        } else if name == "--illegal-access" {
            eprintln!("Merapi warning: Ignoring option {option}; support was removed in 17.0");
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn add_numbered_property(&mut self, prefix: &str, value: &str) {
        let number = self.properties.iter().filter(|(name, _)| name.starts_with(prefix)).count();
        self.set_property(format!("{prefix}.{number}"), value);
    }

    fn patch_module(&mut self, value: &str) -> Result<()> {
        let Some((module, paths)) = value.split_once('=') else {
            refuse!("Missing '=' after the module name in --patch-module {value}")
        };
        if self.patched_modules.iter().any(|(patched, _)| patched == module) {
            refuse!("Cannot specify {module} more than once to --patch-module");
        }
        self.patched_modules.push((module.to_owned(), std::env::split_paths(paths).collect()));
        Ok(())
    }

    fn apply_short(&mut self, option: &str) -> Result<bool> {
        match option.split_once(':').unwrap_or((option, "")) {
            ("-ea" | "-enableassertions", scope) => self.assertions.add(scope, true),
            ("-da" | "-disableassertions", scope) => self.assertions.add(scope, false),
            ("-esa" | "-enablesystemassertions", "") => self.assertions.system_default = true,
            ("-dsa" | "-disablesystemassertions", "") => self.assertions.system_default = false,
            ("-Xbootclasspath/a", paths) => self.boot_class_path.extend(std::env::split_paths(paths)),
            ("-Xverify", "none") | ("-noverify", "") => self.verification = Verification::None,
            ("-Xverify", "remote") => self.verification = Verification::Remote,
            ("-Xverify", "all" | "") => self.verification = Verification::All,
            ("--enable-preview", "") => self.preview = true,
            ("--finalization=enabled", "") => self.finalization_disabled = false,
            ("--finalization=disabled", "") => self.finalization_disabled = true,
            ("-verbose", "class" | "") => self.verbose_class = true,
            ("-verbose", "jni" | "module") | ("-Xcheck", "jni") | ("-splash", _) => {
                eprintln!("Merapi warning: ignoring {option}, which is not supported");
            }
            ("-Xlog", text) => apply_log(&mut self.log, text)?,
            ("-Xloggc", file) if !file.is_empty() => self.gc_log_file = Some(file.to_owned()),
            ("-javaagent", agent) => {
                let (jar, arguments) = agent.split_once('=').map_or((agent, None), |(jar, text)| (jar, Some(text)));
                self.agents.push(Agent { jar: jar.into(), arguments: arguments.map(str::to_owned) });
                self.add_numbered_property("jdk.module.addmods", "java.instrument");
            }
            (name, _) if matches!(name, "-agentlib" | "-agentpath") || name.starts_with("-Xrun") => {
                refuse!("{option} loads a native agent, which needs JVMTI; Merapi does not have it")
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
