//! Carries out a command line, with the help of the class library's `LauncherHelper`.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::exit;

use merapi_classloader::source::JarLoader;
use merapi_classloader::{ClassRef, LinkError};
use merapi_runtime::{Arg, Handle, Thread, Vm, args};

use crate::command::{Action, Command, Program, Stream, USAGE};
use crate::error::refuse;
use crate::home::{self, Home};
use crate::{Jdk, Result, VmBuilder, services};

const HELPER: &str = "sun/launcher/LauncherHelper";

/// The main classes of the source launcher, newest first.
const SOURCE_LAUNCHERS: [&str; 2] =
    ["com.sun.tools.javac.launcher.SourceLauncher", "com.sun.tools.javac.launcher.Main"];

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

/// What `LauncherHelper.checkAndLoadMain` takes.
struct Main {
    mode: i32,
    name: String,
}

impl Main {
    fn of(program: &Program, jdk: &Jdk) -> Result<Self> {
        let (mode, name) = match program {
            Program::Class(name) => (1, name.clone()),
            Program::Jar(jar) => match JarLoader::check(jar) {
                Ok(()) => (2, jar.clone()),
                Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                    refuse!("Invalid or corrupt jarfile {jar}")
                }
                Err(_) => refuse!("Unable to access jarfile {jar}"),
            },
            Program::Module(name) => (3, name.clone()),
            Program::Source => {
                let exists = |name: &&str| {
                    matches!(jdk.image.find_class_in("jdk.compiler", name.replace('.', "/").as_bytes()), Ok(Some(_)))
                };
                let Some(launcher) = SOURCE_LAUNCHERS.into_iter().find(exists) else {
                    refuse!("running a source file needs the jdk.compiler module, which {} lacks", jdk.home.display())
                };
                (4, format!("jdk.compiler/{launcher}"))
            }
        };
        Ok(Self { mode, name })
    }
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
        (Action::ListModules, _) => thread.call_static(HELPER, "listModules", "()V", args![]).map(drop),
        (Action::DescribeModule(name), _) => {
            let name = thread.new_string(name)?;
            thread.call_static(HELPER, "describeModule", "(Ljava/lang/String;)V", args![&name]).map(drop)
        }
        (Action::Load(_), Some(main)) => load_main(thread, main).map(drop),
        (_, Some(main)) => {
            let class = load_main(thread, main)?;
            let strings = thread.known().string;
            let arguments = thread
                .new_array_with(strings, &command.arguments, |thread, argument| decode(thread, argument).map(Some))?;
            call_main(thread, class, &arguments)
        }
        (_, None) => Ok(()),
    }
}

/// Decodes an argument in the locale's encoding.
fn decode(thread: &mut Thread, argument: &OsStr) -> merapi_runtime::Result<Handle> {
    if argument.is_ascii() {
        return thread.new_string_latin1(argument.as_bytes());
    }
    let bytes = thread.new_array_from(argument.as_bytes())?;
    let string = thread.call_static(HELPER, "makePlatformString", "(Z[B)Ljava/lang/String;", args![true, &bytes])?;
    string.object().ok_or_else(|| thread.throw_null_pointer())
}

/// The helper itself reports a missing class or method, and exits.
fn load_main(thread: &mut Thread, main: &Main) -> merapi_runtime::Result<ClassRef> {
    let name = decode(thread, OsStr::new(&main.name))?;
    let mirror = thread.call_static(
        HELPER,
        "checkAndLoadMain",
        "(ZILjava/lang/String;)Ljava/lang/Class;",
        args![true, main.mode, &name],
    )?;
    mirror.object().and_then(|mirror| thread.get(&mirror).as_class()).ok_or_else(|| thread.throw_null_pointer())
}

/// Whether the `main` that the helper chose takes no arguments, in a JDK that allows that.
fn main_takes_nothing(thread: &mut Thread) -> merapi_runtime::Result<bool> {
    const WITHOUT_ARGUMENTS: i32 = 1;
    let helper = thread.boot_class(HELPER)?;
    match (helper.field("noArgMain"), helper.method(b"getMainType", b"()I")) {
        (Some(field), _) => Ok(thread.mirror(helper).get(field)),
        (_, Some(method)) => Ok(thread.call(method, args![])?.int() & WITHOUT_ARGUMENTS != 0),
        _ => Ok(false),
    }
}

fn call_main(thread: &mut Thread, class: ClassRef, arguments: &Handle) -> merapi_runtime::Result<()> {
    let (descriptor, arguments): (&[u8], &[Arg<'_>]) =
        if main_takes_nothing(thread)? { (b"()V", args![]) } else { (b"([Ljava/lang/String;)V", args![arguments]) };
    thread.initialize(class)?;
    let main =
        class.lookup_method(b"main", descriptor).ok_or_else(|| thread.raise(LinkError::no_such_method("main")))?;
    if main.is_static() {
        return thread.call(main, arguments).map(drop);
    }
    let instance = thread.construct(class, "()V", args![])?;
    thread.call_virtual(main, &instance, arguments).map(drop)
}
