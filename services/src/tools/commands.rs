//! The diagnostic commands, which `jcmd` and the `DiagnosticCommand` bean run.

use std::collections::HashMap;
use std::path::Path;

use merapi_memory::{Cause, Usage};
use merapi_natives::{attach_agent, load_module};
use merapi_runtime::{Arg, Handle, Thread, args};

pub(crate) use super::arguments::Parameter;
use super::arguments::{Arguments, words};
use super::{Answer, Failure, dump_heap, expand_path, gc_report, histogram, options, property};
use crate::management::{pools, set_vm_flag, thread_dump, vm_flags};

/// A diagnostic command.
pub(crate) struct Command {
    pub(crate) name: &'static str,
    pub(crate) help: &'static str,
    pub(crate) parameters: &'static [Parameter],
    /// Whether the bean offers it. What writes files or runs code is for the process's owner alone.
    pub(crate) is_remote: bool,
    run: fn(&mut Thread, &Arguments) -> Answer,
}

const fn remote(name: &'static str, help: &'static str, run: fn(&mut Thread, &Arguments) -> Answer) -> Command {
    Command { name, help, parameters: &[], is_remote: true, run }
}

const fn local(name: &'static str, help: &'static str, run: fn(&mut Thread, &Arguments) -> Answer) -> Command {
    Command { is_remote: false, ..remote(name, help, run) }
}

impl Command {
    const fn taking(self, parameters: &'static [Parameter]) -> Self {
        Self { parameters, ..self }
    }
}

const fn parameter(name: &'static str, help: &'static str) -> Parameter {
    Parameter { name, help }
}

const DEAD_TOO: Parameter = parameter("-all", "Include dead objects, rather than collect first.");

pub(crate) const COMMANDS: &[Command] = &[
    remote("GC.class_histogram", "Count the objects of each class.", |thread, arguments| {
        Ok(histogram::of_heap(thread, !arguments.has("-all")))
    })
    .taking(&[DEAD_TOO]),
    local("GC.heap_dump", "Write the heap to a file in the HPROF format.", heap_dump).taking(&[
        DEAD_TOO,
        parameter("-overwrite", "Replace the file if it exists."),
        parameter("filename", "The file. %p stands for the process's id."),
    ]),
    remote("GC.heap_info", "Show how full each space is.", heap_info),
    local("GC.report", "Write the page of -XX:GCReport now.", |thread, _| {
        let vm = thread.vm();
        Ok(thread.blocking(|| gc_report::write(vm))?)
    }),
    remote("GC.run", "Collect the whole heap, even under -XX:+DisableExplicitGC.", |thread, _| {
        thread.collect(Cause::HeapInspection);
        Ok(String::new())
    }),
    remote("GC.run_finalization", "Call System.runFinalization().", |thread, _| {
        call(thread, "java/lang/System", "runFinalization", "()V", args![]).map(|_| String::new())
    }),
    local("JVMTI.agent_load", "Start a Java agent.", |thread, arguments| match arguments.first("jar")? {
        jar if jar.ends_with(".jar") => load_agent(thread, &arguments.values.join("=")),
        library => Err(refuse_native_agent(library)),
    })
    .taking(&[parameter("jar", "The agent's jar."), parameter("arguments", "The text for agentmain.")]),
    local("ManagementAgent.start", "Open a JMX port.", start_remote_agent)
        .taking(&[parameter("settings...", "The com.sun.management properties, as in jmxremote.port=9010.")]),
    local("ManagementAgent.start_local", "Start JMX for tools on this machine.", |thread, _| {
        management_agent(thread, "startLocalManagementAgent", "()V", args![])
    }),
    remote("ManagementAgent.status", "Say whether JMX has been started.", |thread, _| {
        management_agent(thread, "getManagementAgentStatus", "()Ljava/lang/String;", args![])
    }),
    local("ManagementAgent.stop", "Close the JMX port.", |thread, _| {
        management_agent(thread, "stopRemoteManagementAgent", "()V", args![])
    }),
    remote("Thread.print", "Show every thread's stack, and any deadlock.", |thread, arguments| {
        Ok(thread_dump(thread, arguments.has("-l"))?)
    })
    .taking(&[
        parameter("-l", "List the java.util.concurrent locks that each holds."),
        parameter("-e", "Accepted; the times are always shown."),
    ]),
    remote("VM.classloader_stats", "Count each class loader's classes and metadata.", loader_statistics),
    remote("VM.command_line", "Show the options and the program.", command_line),
    remote("VM.flags", "Show the flags that were set or chosen.", flags)
        .taking(&[parameter("-all", "Show every flag, one a line.")]),
    local("VM.set_flag", "Set HeapDumpOnOutOfMemoryError or HeapDumpPath.", |thread, arguments| {
        let value = arguments.values.get(1).map_or("", String::as_str);
        Ok(set_vm_flag(thread.vm(), arguments.first("name")?, value).map(|()| String::new())?)
    })
    .taking(&[parameter("name", "The flag."), parameter("value", "Its new value.")]),
    remote("VM.system_properties", "Show the system properties.", |thread, _| system_properties(thread)),
    remote("VM.uptime", "Show how long the VM has run.", |thread, _| {
        Ok(format!("{:.3} s\n", thread.vm().started.elapsed().as_secs_f64()))
    }),
    remote("VM.version", "Show the versions of Merapi and of the JDK.", |thread, _| {
        let [own, jdk] = ["java.vm.version", "java.vm.specification.version"].map(|name| property(thread.vm(), name));
        Ok(format!("Merapi version {own}\nJDK {jdk}\n"))
    }),
    remote("help", "List the commands, or explain one.", help).taking(&[parameter("command", "The one to explain.")]),
];

fn find(name: &str) -> Result<&'static Command, String> {
    let unknown = || format!("Unknown diagnostic command {name}. 'help' lists those that Merapi has.");
    COMMANDS.iter().find(|command| command.name == name).ok_or_else(unknown)
}

/// Runs a command with its arguments.
pub(crate) fn run(thread: &mut Thread, line: &str) -> Answer {
    let mut words = words(line).into_iter();
    let command = find(words.next().as_deref().unwrap_or("help"))?;
    (command.run)(thread, &Arguments::parse(words.collect(), command.parameters)?)
}

fn help(_: &mut Thread, arguments: &Arguments) -> Answer {
    let Some(name) = arguments.values.first() else {
        let names: String = COMMANDS.iter().map(|command| format!("{}\n", command.name)).collect();
        return Ok(format!("The following commands are available:\n{names}\n'help <command>' explains one.\n"));
    };
    let Command { help, parameters, .. } = find(name)?;
    let lines: String = parameters.iter().map(|Parameter { name, help }| format!("  {name:<12} {help}\n")).collect();
    Ok(format!("{name}\n{help}\n{lines}"))
}

fn heap_dump(thread: &mut Thread, arguments: &Arguments) -> Answer {
    let file = expand_path(arguments.first("filename")?);
    if arguments.has("-overwrite") {
        // If it cannot be removed, the dump says that it exists.
        let _ = std::fs::remove_file(&file);
    }
    Ok(dump_heap(thread, &file, !arguments.has("-all"))?)
}

fn heap_info(thread: &mut Thread, _: &Arguments) -> Answer {
    let heap = thread.vm().heap();
    let describe = |name: &str, usage: Usage| {
        let max = usage.max.map(|max| format!(", max {}K", max >> 10)).unwrap_or_default();
        format!(" {name:<24} total {}K, used {}K{max}\n", usage.committed >> 10, usage.used >> 10)
    };
    let whole = describe(&format!("{} heap", heap.description().name), heap.usage());
    Ok(whole
        + &pools(thread.vm()).iter().map(|pool| describe(&format!(" {}", pool.name), pool.usage)).collect::<String>())
}

fn loader_statistics(thread: &mut Thread, _: &Arguments) -> Answer {
    let mut by_loader: HashMap<*const _, (usize, usize, &str)> = HashMap::new();
    for arena in thread.vm().registry.arenas() {
        let classes = arena.classes();
        // A hidden class's own arena counts for its loader.
        let Some(loader) = arena.loader().or(classes.first().map(|class| class.loader)) else { continue };
        let (bytes, count, _) = by_loader.entry(std::ptr::from_ref(loader)).or_insert((0, 0, &loader.description));
        *bytes += arena.bytes();
        *count += classes.iter().filter(|class| class.file().is_some()).count();
    }
    let mut rows: Vec<_> = by_loader.into_values().collect();
    rows.sort_unstable_by(|first, second| second.cmp(first));
    let lines: String = rows.iter().map(|(bytes, count, name)| format!("{count:>8} {bytes:>12}  {name}\n")).collect();
    Ok(format!(" Classes        Bytes  Loader\n{lines}Total = {}\n", rows.len()))
}

fn command_line(thread: &mut Thread, _: &Arguments) -> Answer {
    let [command, class_path, launcher] =
        ["sun.java.command", "java.class.path", "sun.java.launcher"].map(|name| property(thread.vm(), name));
    Ok(format!(
        "VM Arguments:\njvm_args: {}\njava_command: {command}\njava_class_path (initial): {class_path}\n\
         Launcher Type: {launcher}\n",
        options(thread.vm()).arguments.join(" ")
    ))
}

fn flags(thread: &mut Thread, arguments: &Arguments) -> Answer {
    let flags = vm_flags(thread.vm());
    if arguments.has("-all") {
        return Ok(flags
            .iter()
            .map(|flag| format!("{:<36} = {:<12} {{{}}}\n", flag.name, flag.value, flag.origin))
            .collect());
    }
    Ok(flags.iter().filter(|flag| flag.is_chosen()).map(|flag| flag.as_option() + " ").collect::<String>() + "\n")
}

/// The listener gets a `java.lang.Thread` only to run Java code, so that dumps work when the heap is full.
fn prepare_for_java(thread: &mut Thread) -> Result<(), Failure> {
    if thread.current_thread().is_none() {
        thread.become_java_thread(Some("Attach Listener"), thread.thread_groups()[0], true)?;
    }
    Ok(())
}

fn call(
    thread: &mut Thread,
    class: &str,
    name: &str,
    descriptor: &str,
    arguments: &[Arg<'_>],
) -> Result<Option<Handle>, Failure> {
    prepare_for_java(thread)?;
    Ok(thread.call_static(class, name, descriptor, arguments)?.object())
}

pub(super) fn system_properties(thread: &mut Thread) -> Answer {
    properties(thread, "serializePropertiesToByteArray")
}

/// The properties that a method of `VMSupport` writes out.
pub(super) fn properties(thread: &mut Thread, method: &str) -> Answer {
    let bytes = call(thread, "jdk/internal/vm/VMSupport", method, "()[B", args![])?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(thread.get(&bytes).elements()).into_owned()).unwrap_or_default())
}

fn management_agent(thread: &mut Thread, method: &str, descriptor: &str, arguments: &[Arg<'_>]) -> Answer {
    prepare_for_java(thread)?;
    load_module(thread, "jdk.management.agent")?;
    let text = call(thread, "jdk/internal/agent/Agent", method, descriptor, arguments)?;
    Ok(text.map(|text| thread.get(&text).to_rust_string() + "\n").unwrap_or_default())
}

fn start_remote_agent(thread: &mut Thread, arguments: &Arguments) -> Answer {
    let settings: Vec<_> = arguments.values.iter().map(|setting| format!("com.sun.management.{setting}")).collect();
    let settings = thread.new_string(&settings.join(","))?;
    management_agent(thread, "startRemoteManagementAgent", "(Ljava/lang/String;)V", args![&settings])
}

pub(super) fn refuse_native_agent(library: &str) -> Failure {
    format!("{library} is a native agent, which needs JVMTI; Merapi does not have it").into()
}

/// Starts the agent in `jar` or `jar=arguments`. The answer has the code that the attach API expects.
pub(super) fn load_agent(thread: &mut Thread, agent: &str) -> Answer {
    const BAD_JAR: i32 = 100;
    const FAILED_TO_START: i32 = 102;
    if !options(thread.vm()).attach_agents {
        return Err("Dynamic agent loading is not enabled: the VM has -XX:-EnableDynamicAgentLoading"
            .to_owned()
            .into());
    }
    prepare_for_java(thread)?;
    let (jar, arguments) = agent.split_once('=').map_or((agent, None), |(jar, text)| (jar, Some(text)));
    let code = attach_agent(thread, Path::new(jar), arguments).map_or_else(
        |_| {
            let code = if thread.pending_is("java/lang/IllegalArgumentException") { BAD_JAR } else { FAILED_TO_START };
            eprintln!("Agent failed to start: {}", thread.describe_exception());
            code
        },
        |()| 0,
    );
    Ok(format!("return code: {code}\n"))
}
