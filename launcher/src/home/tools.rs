//! The JDK's commands besides `java`. Each only starts a class of the JDK.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::command::wildcard;

pub(crate) struct Tool {
    pub(super) name: &'static str,
    /// Its module and main class.
    main: &'static str,
    /// The VM options that it needs.
    options: &'static [&'static str],
}

const fn tool(name: &'static str, main: &'static str, options: &'static [&'static str]) -> Tool {
    Tool { name, main, options }
}

/// Plug-ins on the class path, such as annotation processors and doclets, may use any module.
const ALL_MODULES: &[&str] = &["--add-modules=ALL-DEFAULT"];

impl Tool {
    /// `jhsdb` reads HotSpot's memory and `jdb` needs JVMTI in the VMs that it starts, so they are left out.
    pub(super) const ALL: &[Tool] = &[
        tool("jar", "jdk.jartool/sun.tools.jar.Main", &[]),
        tool("jarsigner", "jdk.jartool/sun.security.tools.jarsigner.Main", &[]),
        tool("javac", "jdk.compiler/com.sun.tools.javac.Main", ALL_MODULES),
        tool("javadoc", "jdk.javadoc/jdk.javadoc.internal.tool.Main", ALL_MODULES),
        tool("javap", "jdk.jdeps/com.sun.tools.javap.Main", &[]),
        tool("jcmd", "jdk.jcmd/sun.tools.jcmd.JCmd", &[]),
        tool(
            "jconsole",
            "jdk.jconsole/sun.tools.jconsole.JConsole",
            &["--add-opens=java.base/java.io=jdk.jconsole", "--add-modules=ALL-DEFAULT"],
        ),
        tool("jdeprscan", "jdk.jdeps/com.sun.tools.jdeprscan.Main", &[]),
        tool("jdeps", "jdk.jdeps/com.sun.tools.jdeps.Main", &[]),
        tool("jimage", "jdk.jlink/jdk.tools.jimage.Main", &[]),
        tool("jinfo", "jdk.jcmd/sun.tools.jinfo.JInfo", &[]),
        tool("jlink", "jdk.jlink/jdk.tools.jlink.internal.Main", ALL_MODULES),
        tool("jmap", "jdk.jcmd/sun.tools.jmap.JMap", &[]),
        tool("jmod", "jdk.jlink/jdk.tools.jmod.Main", &[]),
        tool("jnativescan", "jdk.jdeps/com.sun.tools.jnativescan.Main", &[]),
        tool("jpackage", "jdk.jpackage/jdk.jpackage.main.Main", &[]),
        tool("jps", "jdk.jcmd/sun.tools.jps.Jps", &[]),
        tool("jrunscript", "java.scripting/com.sun.tools.script.shell.Main", ALL_MODULES),
        tool("jshell", "jdk.jshell/jdk.internal.jshell.tool.JShellToolProvider", &[]),
        tool("jstack", "jdk.jcmd/sun.tools.jstack.JStack", &[]),
        tool("jstat", "jdk.jcmd/sun.tools.jstat.Jstat", &[]),
        tool("jstatd", "jdk.jstatd/sun.tools.jstatd.Jstatd", &[]),
        tool("jwebserver", "jdk.httpserver/sun.net.httpserver.simpleserver.JWebServer", &[]),
        tool("keytool", "java.base/sun.security.tools.keytool.Main", &[]),
        tool("rmiregistry", "java.rmi/sun.rmi.registry.RegistryImpl", &[]),
        tool("serialver", "jdk.compiler/sun.tools.serialver.SerialVer", &[]),
    ];

    pub(super) fn named(name: &OsStr) -> Option<&'static Self> {
        Self::ALL.iter().find(|tool| name == tool.name)
    }

    /// The arguments of the `java` command that does the same. `-J<option>` is for the VM.
    pub(crate) fn java_arguments(
        &self,
        home: &Path,
        arguments: Vec<OsString>,
        class_path: Option<String>,
    ) -> Vec<OsString> {
        let mut for_vm: Vec<OsString> = self.options.iter().map(OsString::from).collect();
        for_vm.push(format!("-Dapplication.home={}", home.display()).into());
        for_vm.extend(class_path.map(|paths| format!("-Denv.class.path={}", wildcard::expand(&paths)).into()));
        let mut for_tool: Vec<OsString> = Vec::new();
        for argument in arguments {
            let follows_class_path = for_tool
                .last()
                .is_some_and(|last| ["-cp", "-classpath", "--class-path"].iter().any(|name| last == name));
            match (argument.as_bytes().strip_prefix(b"-J"), argument.to_str()) {
                (Some(option), _) => for_vm.push(OsStr::from_bytes(option).to_owned()),
                (None, Some(text)) if follows_class_path || text.starts_with("--class-path=") => {
                    let (name, paths) = text.split_at(if follows_class_path { 0 } else { "--class-path=".len() });
                    for_tool.push(format!("{name}{}", wildcard::expand(paths)).into());
                }
                _ => for_tool.push(argument),
            }
        }
        // Its usual engine is a second VM under a debugger.
        if self.name == "jshell"
            && !for_tool.iter().any(|argument| argument.as_bytes().windows(10).any(|part| part == b"-execution"))
        {
            for_tool.insert(0, "--execution=local".into());
        }
        [for_vm, vec!["-m".into(), self.main.into()], for_tool].concat()
    }
}
