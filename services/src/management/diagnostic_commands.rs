//! The `DiagnosticCommand` bean, through which JConsole and VisualVM run what `jcmd` does.

use merapi_natives::binding::{NativeClass, class, full, ignored};
use merapi_runtime::{Arg, Handle, Result, Root, Thread, args};

use super::string_array;
use crate::tools::Failure;
use crate::tools::commands::{self, COMMANDS, Command, Parameter};

pub(super) const NATIVES: &[NativeClass] = &[class(
    "com/sun/management/internal/DiagnosticCommandImpl",
    &[
        // The notification says that the list of commands has changed, which it never does.
        ignored("setNotificationEnabled"),
        full("getDiagnosticCommands", |thread: &mut Thread, _: &Root| {
            string_array(thread, offered().iter().map(|command| command.name))
        }),
        full("getDiagnosticCommandInfo", describe_all),
        full("executeDiagnosticCommand", execute),
    ],
)];

fn offered() -> Vec<&'static Command> {
    COMMANDS.iter().filter(|command| command.is_remote).collect()
}

/// The library puts one of the offered names at the start of `line`.
fn execute(thread: &mut Thread, _: &Root, line: String) -> Result<Handle> {
    match commands::run(thread, &line) {
        Ok(text) => thread.new_string(&text),
        Err(Failure::Refused(message)) => Err(thread.throw("java/lang/IllegalArgumentException", message)),
        Err(Failure::Thrown(thrown)) => Err(thrown),
    }
}

/// The library asks about all the commands, in their order.
fn describe_all(thread: &mut Thread, _: &Root, _names: &Root) -> Result<Handle> {
    let class = thread.boot_class("com/sun/management/internal/DiagnosticCommandInfo")?;
    thread.new_array_with(class, offered(), |thread, command| {
        let mut texts = vec![command.name, command.help, "Unspecified"];
        let descriptor = |texts: &[&str]| format!("({}ZLjava/util/List;)V", "Ljava/lang/String;".repeat(texts.len()));
        // A JDK with a security manager also takes the permission that a caller needs.
        let guarded = class.method(b"<init>", descriptor(&texts).as_bytes()).is_none();
        texts.extend(guarded.then_some(["java.lang.management.ManagementPermission", "control", ""]).iter().flatten());
        let strings = texts.iter().map(|text| thread.new_string(text)).collect::<Result<Vec<_>>>()?;
        let parameters = describe_parameters(thread, command.parameters)?;
        let arguments: Vec<Arg<'_>> =
            strings.iter().map(Arg::from).chain(*args![true, parameters.as_deref()]).collect();
        thread.construct(class, &descriptor(&texts), &arguments).map(Some)
    })
}

fn describe_parameters(thread: &mut Thread, parameters: &[Parameter]) -> Result<Option<Handle>> {
    let class = thread.boot_class("com/sun/management/internal/DiagnosticCommandArgumentInfo")?;
    let array = thread.new_array_with(class, parameters, |thread, parameter| {
        let (name, help, is_option) =
            (thread.new_string(parameter.name)?, thread.new_string(parameter.help)?, parameter.is_option());
        let kind = thread.new_string(if is_option { "BOOLEAN" } else { "STRING" })?;
        // No default, not mandatory, not repeated; an option has no position.
        let arguments = args![&name, &help, &kind, None, false, is_option, false, -i32::from(is_option)];
        let descriptor = "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;ZZZI)V";
        thread.construct(class, descriptor, arguments).map(Some)
    })?;
    Ok(thread
        .call_static("java/util/Arrays", "asList", "([Ljava/lang/Object;)Ljava/util/List;", args![&array])?
        .object())
}
