//! Carries out a command line, with the help of the class library's `LauncherHelper`.

mod main_class;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::process::exit;

use merapi_runtime::{Thread, Vm, args};

use self::main_class::Main;
use crate::command::{Action, Command, Stream, USAGE};
use crate::error::refuse;
use crate::home::{self, Home};
use crate::{Jdk, Result, VmBuilder, services};

const HELPER: &str = "sun/launcher/LauncherHelper";

/// The main thread loads most classes.
const MAIN_THREAD_RESERVE: i32 = 32 << 20;
const THREAD_RESERVE: i32 = 1 << 20;

/// The `merapi` command's `main`. A custom build adds its own parts in `customize`.
pub fn run(customize: impl FnOnce(VmBuilder) -> VmBuilder) -> ! {
    set_native_heap_reserve(MAIN_THREAD_RESERVE);
    let vm = start(customize).unwrap_or_else(|error| {
        eprintln!("Error: {error}");
        exit(1)
    });
    // The main Java thread has a stack of its own, and ends the process.
    services::serve_tools(vm);
    loop {
        std::thread::park();
    }
}

/// The C library grows a thread's heap a page at a time, with a system call for each, once it has used up the reserve
/// that the heap was made with. Pages that are never touched cost nothing, but as much freed memory is kept.
#[allow(unsafe_code)]
fn set_native_heap_reserve(bytes: i32) {
    // SAFETY: only sets a parameter of the allocator.
    unsafe { libc::mallopt(libc::M_TOP_PAD, bytes) };
}

fn start(customize: impl FnOnce(VmBuilder) -> VmBuilder) -> Result<&'static Vm> {
    let mut arguments = std::env::args_os();
    let home = arguments.next().and_then(|name| Home::of_executable(&name));
    let mut command = parse_command(home.as_ref(), arguments.collect())?;
    if let Action::Help(stream) = command.action {
        print_usage(stream, 0);
    }
    let jdk = home.map_or_else(Jdk::find, |home| Jdk::open(&home.folder))?;
    if let Action::MakeHome(folder) = &command.action {
        home::make(folder, &jdk)?;
        exit(0);
    }
    if command.action == Action::DumpArchive {
        eprintln!("Merapi warning: ignoring -Xshare:dump, as the start-up cache fills itself");
        exit(0);
    }
    let main = match &command.action {
        Action::Run(program) | Action::Load(program) => Some(Main::of(program, &jdk)?),
        _ => None,
    };
    if let Some(main) = &main {
        let words = [OsStr::new(&main.name)].into_iter().chain(command.arguments.iter().map(|argument| &**argument));
        command
            .options
            .set_property("sun.java.command", words.collect::<Vec<_>>().join(OsStr::new(" ")).to_string_lossy());
    }
    let builder = customize(VmBuilder::new(jdk, command.options.clone()));
    if let Some(page) = &command.comparison_page {
        if main.is_none() || command.options.flags.choose_collector() {
            refuse!("--compare-collectors needs a program to run, and options that choose no collector");
        }
        services::compare_collectors(
            builder.collector_options(),
            &std::env::args_os().skip(2).collect::<Vec<_>>(),
            page,
        )?;
        exit(0);
    }
    if command.options.flags.runtime.print_flags_final {
        print(Stream::Out, &builder.flag_table()?);
    }
    let vm = builder.build()?;
    if matches!(command.action, Action::Nothing) && command.show_settings.is_none() {
        print_usage(Stream::Error, 1);
    }
    vm.spawn(0, move |thread| {
        set_native_heap_reserve(THREAD_RESERVE);
        if let Err(report) = command.options.boot(thread) {
            eprintln!("{report}");
            exit(1);
        }
        let succeeded = perform(thread, &command, main.as_ref()).is_ok();
        thread.shut_down();
        exit(i32::from(!succeeded));
    })?;
    Ok(vm)
}

/// A home's other commands are forms of its `java`, to which neither `CLASSPATH` nor `JDK_JAVA_OPTIONS` applies.
fn parse_command(home: Option<&Home>, arguments: Vec<OsString>) -> Result<Command> {
    let environment = |name: &str| std::env::var(name).ok();
    let Some(Home { folder, tool: Some(tool) }) = home else { return Command::parse(arguments, &environment) };
    let for_tool = |name: &str| environment(name).filter(|_| !matches!(name, "CLASSPATH" | "JDK_JAVA_OPTIONS"));
    Command::parse(tool.java_arguments(folder, arguments, environment("CLASSPATH")), &for_tool)
}

/// A closed pipe is no error here.
fn print(stream: Stream, text: &str) {
    let _ = match stream {
        Stream::Out => std::io::stdout().write_all(text.as_bytes()),
        Stream::Error => std::io::stderr().write_all(text.as_bytes()),
    };
}

fn print_usage(stream: Stream, status: i32) -> ! {
    print(stream, USAGE);
    exit(status)
}

fn perform(thread: &mut Thread, command: &Command, main: Option<&Main>) -> merapi_runtime::Result<()> {
    if let Some(option) = &command.show_settings {
        let (option, usage, stack) =
            (thread.new_string(option)?, thread.vm().heap().usage(), thread.vm().options.stack_bytes);
        let sizes = args![true, &option, usage.initial as i64, usage.max.unwrap_or(0) as i64, stack as i64];
        thread.call_static(HELPER, "showSettings", "(ZLjava/lang/String;JJJ)V", sizes)?;
    }
    if let Some(stream) = command.show_version {
        let class = thread.boot_class("java/lang/VersionProps")?;
        let name = if class.method(b"println", b"(Z)V").is_some() { "println" } else { "print" };
        thread.call_static("java/lang/VersionProps", name, "(Z)V", args![stream == Stream::Error])?;
    }
    match (&command.action, main) {
        (&Action::FullVersion(stream), _) => print_full_version(thread, stream),
        (Action::ListModules, _) => thread.call_static(HELPER, "listModules", "()V", args![]).map(drop),
        (Action::DescribeModule(name), _) => {
            let name = thread.new_string(name)?;
            thread.call_static(HELPER, "describeModule", "(Ljava/lang/String;)V", args![&name]).map(drop)
        }
        (Action::Load(_), Some(main)) => main.load(thread).map(drop),
        (_, Some(main)) => main.run(thread, &command.arguments),
        (_, None) => Ok(()),
    }
}

/// In the words of the JDK's launcher, which scripts parse.
fn print_full_version(thread: &mut Thread, stream: Stream) -> merapi_runtime::Result<()> {
    let class = thread.boot_class("java/lang/VersionProps")?;
    let [name, version] = ["launcher_name", "java_runtime_version"].map(|field| {
        let text = class.field(field).and_then(|field| thread.mirror(class).get_ref(field));
        text.map(|text| text.to_rust_string()).unwrap_or_default()
    });
    match stream {
        Stream::Out => print(stream, &format!("{name} {version}\n")),
        Stream::Error => print(stream, &format!("{name} full version \"{version}\"\n")),
    }
    Ok(())
}
