//! Starting an agent from its jar.

use std::path::Path;

use merapi_classloader::source::{ClassLoader, JarLoader};
use merapi_runtime::{Global, Result, Root, Thread, args};
use parking_lot::RwLock;

use super::{IMPLEMENTATION, append_to_boot_path, append_to_class_path};

#[derive(Clone, Copy)]
pub(super) struct Agent {
    /// The `InstrumentationImpl`.
    pub(super) instrumentation: &'static Root,
    pub(super) can_retransform: bool,
}

static AGENTS: RwLock<Vec<Agent>> = RwLock::new(Vec::new());

pub(super) fn all() -> Vec<Agent> {
    AGENTS.read().clone()
}

pub(super) fn can_retransform(handle: i64) -> bool {
    AGENTS.read().get(handle as usize).is_some_and(|agent| agent.can_retransform)
}

/// The main section of a jar's manifest, with continued lines joined.
struct Manifest(String);

impl Manifest {
    fn new(text: &str) -> Self {
        let text = text.replace("\r\n", "\n").replace("\n ", "");
        Self(text.split("\n\n").next().unwrap_or_default().to_owned())
    }

    fn read(jar: &Path) -> std::io::Result<Self> {
        let resource = JarLoader::open(jar)?.find_resource("META-INF/MANIFEST.MF")?;
        Ok(Self::new(
            &resource.map(|resource| String::from_utf8_lossy(&resource.bytes).into_owned()).unwrap_or_default(),
        ))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0
            .lines()
            .filter_map(|line| line.split_once(':'))
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.trim())
    }

    fn allows(&self, capability: &str) -> bool {
        self.get(capability).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}

/// Runs the `premain` of a `-javaagent` option.
pub fn start_agent(thread: &mut Thread, jar: &Path, arguments: Option<&str>) -> Result<()> {
    start(thread, jar, "Premain-Class", "loadClassAndCallPremain", arguments)
}

/// Runs the `agentmain` of an agent that a tool has attached.
pub fn attach_agent(thread: &mut Thread, jar: &Path, arguments: Option<&str>) -> Result<()> {
    load_module(thread, "java.instrument")?;
    start(thread, jar, "Agent-Class", "loadClassAndCallAgentmain", arguments)
}

/// Adds one of the JDK's modules to a running VM, unless it is there.
pub fn load_module(thread: &mut Thread, name: &str) -> Result<()> {
    let (name, descriptor) = (thread.new_string(name)?, "(Ljava/lang/String;)Ljava/lang/Module;");
    thread.call_static("jdk/internal/module/Modules", "loadModule", descriptor, args![&name]).map(drop)
}

/// Runs the agent that an executable jar names.
pub(super) fn start_jar_agent(thread: &mut Thread, jar: String) -> Result<()> {
    start(thread, jar.as_ref(), "Launcher-Agent-Class", "loadClassAndCallAgentmain", Some(""))
}

fn start(thread: &mut Thread, jar: &Path, class_attribute: &str, starter: &str, arguments: Option<&str>) -> Result<()> {
    let mut refuse = |problem: String| thread.throw("java/lang/IllegalArgumentException", problem);
    let manifest = Manifest::read(jar).map_err(|error| refuse(format!("Cannot open the agent's jar: {error}")))?;
    let main = manifest
        .get(class_attribute)
        .ok_or_else(|| refuse(format!("{} has no {class_attribute} attribute", jar.display())))?;
    for entry in manifest.get("Boot-Class-Path").unwrap_or_default().split_whitespace() {
        append_to_boot_path(thread, &jar.with_file_name("").join(entry).to_string_lossy())?;
    }
    append_to_class_path(thread, &jar.to_string_lossy())?;

    let class = thread.boot_class(IMPLEMENTATION)?;
    let (handle, can_redefine) = (AGENTS.read().len() as i64, manifest.allows("Can-Redefine-Classes"));
    // The others are: support for native method prefixes and, where there is one, a warning about a late start.
    let descriptor = if class.method(b"<init>", b"(JZZZ)V").is_some() { "(JZZZ)V" } else { "(JZZ)V" };
    let made = thread.construct(class, descriptor, args![handle, can_redefine, false, false])?;
    let instrumentation = Global::new(thread.get(&made)).leak();
    AGENTS.write().push(Agent { instrumentation, can_retransform: manifest.allows("Can-Retransform-Classes") });

    let (main, arguments) = (thread.new_string(main)?, arguments.map(|text| thread.new_string(text)).transpose()?);
    thread
        .call_library(
            &made,
            class,
            starter,
            "(Ljava/lang/String;Ljava/lang/String;)V",
            args![&main, arguments.as_deref()],
        )
        .map(drop)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_manifest_has_continued_lines_and_ends_with_its_main_section() {
        let manifest =
            super::Manifest::new("premain-class: a.Ve\r\n ryLong\r\n\r\nName: x\r\nCan-Redefine-Classes: true\r\n");
        assert_eq!(manifest.get("Premain-Class"), Some("a.VeryLong"));
        assert!(!manifest.allows("Can-Redefine-Classes"));
    }
}
