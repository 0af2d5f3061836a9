//! Finding a program's main class, and calling it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use merapi_classloader::source::JarLoader;
use merapi_classloader::{ClassRef, LinkError};
use merapi_runtime::{Arg, Handle, Thread, args};

use super::HELPER;
use crate::command::Program;
use crate::error::refuse;
use crate::{Jdk, Result};

/// The main classes of the source launcher, newest first.
const SOURCE_LAUNCHERS: [&str; 2] =
    ["com.sun.tools.javac.launcher.SourceLauncher", "com.sun.tools.javac.launcher.Main"];

/// What `LauncherHelper.checkAndLoadMain` takes.
pub(super) struct Main {
    mode: i32,
    pub(super) name: String,
}

impl Main {
    pub(super) fn of(program: &Program, jdk: &Jdk) -> Result<Self> {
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

    /// The helper itself reports a missing class or method, and exits.
    pub(super) fn load(&self, thread: &mut Thread) -> merapi_runtime::Result<ClassRef> {
        let name = decode(thread, OsStr::new(&self.name))?;
        let mirror = thread.call_static(
            HELPER,
            "checkAndLoadMain",
            "(ZILjava/lang/String;)Ljava/lang/Class;",
            args![true, self.mode, &name],
        )?;
        mirror.object().and_then(|mirror| thread.get(&mirror).as_class()).ok_or_else(|| thread.throw_null_pointer())
    }

    /// Loads the class and calls its `main`.
    pub(super) fn run(&self, thread: &mut Thread, arguments: &[OsString]) -> merapi_runtime::Result<()> {
        let (class, strings) = (self.load(thread)?, thread.known().string);
        let arguments =
            thread.new_array_with(strings, arguments, |thread, argument| decode(thread, argument).map(Some))?;
        call_main(thread, class, &arguments)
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
