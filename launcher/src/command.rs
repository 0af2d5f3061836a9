//! The `merapi` command line: VM options, what to run, and the program's arguments.

mod argfile;
pub(crate) mod wildcard;

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::error::refuse;
use crate::{Result, VmOptions};

/// The text of `--help`.
pub const USAGE: &str = include_str!("command/usage.txt");

const COMPARE: &str = "--compare-collectors";

/// Where the main class is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program {
    /// A class on the class path.
    Class(String),
    /// The jar whose manifest names it.
    Jar(String),
    /// `module` or `module/class`.
    Module(String),
    /// A source file, which is the first of the program's arguments.
    Source,
}

/// The stream that a report goes to: `-version` writes to one, `--version` to the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Out,
    /// Standard error.
    Error,
}

/// What the command does once its options are read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// Runs a program's `main`.
    Run(Program),
    /// `--dry-run`: loads the main class and stops.
    Load(Program),
    /// `-version`: stops after the version is shown.
    Version,
    /// `-fullversion`: prints the class library's version on one line.
    FullVersion(Stream),
    /// `-Xshare:dump`, which asks for an archive that Merapi has no use for.
    DumpArchive,
    /// `--list-modules`.
    ListModules,
    /// `--describe-module`.
    DescribeModule(String),
    /// `--validate-modules`, which booting does.
    ValidateModules,
    /// `--make-home`.
    MakeHome(PathBuf),
    /// `--help`.
    Help(Stream),
    /// Nothing was asked for.
    #[default]
    Nothing,
}

/// A parsed command line.
#[derive(Clone, Debug, Default)]
pub struct Command {
    /// The VM's options.
    pub options: VmOptions,
    /// What to do.
    pub action: Action,
    /// Where to show the version first, if anywhere.
    pub show_version: Option<Stream>,
    /// The `-XshowSettings` option, if given.
    pub show_settings: Option<String>,
    /// `--compare-collectors`: the file for the page.
    pub comparison_page: Option<PathBuf>,
    /// The arguments of `main`.
    pub arguments: Vec<OsString>,
}

/// Reads an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Default)]
struct Parser {
    rest: VecDeque<OsString>,
    /// How many of the next arguments came from an argument file, where `@` means nothing.
    from_file: usize,
    files_disabled: bool,
    vm_options: Vec<String>,
    class_path: Option<String>,
    is_jar: bool,
    is_source: bool,
    is_dry_run: bool,
    command: Command,
}

impl Command {
    /// Parses the arguments after the command's name, with the options in `JAVA_TOOL_OPTIONS`, `JDK_JAVA_OPTIONS`
    /// and `_JAVA_OPTIONS`.
    pub fn parse(arguments: impl IntoIterator<Item = OsString>, environment: Environment<'_>) -> Result<Self> {
        let mut parser = Parser { class_path: environment("CLASSPATH"), ..Parser::default() };
        let mut arguments = arguments.into_iter().peekable();
        parser.command.comparison_page = arguments.peek().and_then(|first| comparison_page(first.to_str()?));
        arguments.next_if(|_| parser.command.comparison_page.is_some());
        parser.rest.extend(options_in(environment, "JDK_JAVA_OPTIONS", "NOTE: ")?.into_iter().map(OsString::from));
        parser.rest.extend(arguments);
        let program = parser.read_options()?;
        parser.finish(program, environment)
    }
}

impl VmOptions {
    /// Reads options, after those in `JAVA_TOOL_OPTIONS` and before those in `_JAVA_OPTIONS`.
    pub fn parse_with_environment(options: Vec<String>, environment: Environment<'_>) -> Result<Self> {
        let [before, after] = ["JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"].map(|name| options_in(environment, name, ""));
        let mut all = Vec::new();
        for option in [before?, options, after?].concat() {
            match option.strip_prefix("-XX:VMOptionsFile=") {
                Some(file) => all.extend(argfile::read(Path::new(file))?.iter().map(|word| word.display().to_string())),
                None => all.push(option),
            }
        }
        Self::parse(all)
    }
}

fn comparison_page(argument: &str) -> Option<PathBuf> {
    match argument.strip_prefix(COMPARE)? {
        "" => Some("merapi-collectors.html".into()),
        rest => rest.strip_prefix('=').map(PathBuf::from),
    }
}

fn options_in(environment: Environment<'_>, variable: &str, notice: &str) -> Result<Vec<String>> {
    let Some(text) = environment(variable) else { return Ok(Vec::new()) };
    eprintln!("{notice}Picked up {variable}: {text}");
    argfile::split_variable(variable, &text)
}

impl Parser {
    fn next(&mut self) -> Result<Option<String>> {
        while let Some(argument) = self.rest.pop_front() {
            let argument = argument.to_string_lossy().into_owned();
            let is_literal = self.files_disabled || self.from_file > 0;
            self.from_file = self.from_file.saturating_sub(1);
            match argument.strip_prefix('@').filter(|name| !is_literal && !name.is_empty()) {
                None => return Ok(Some(argument)),
                Some(escaped) if escaped.starts_with('@') => return Ok(Some(escaped.to_owned())),
                Some(file) => {
                    let words = argfile::read(Path::new(file))?;
                    self.from_file = words.len();
                    words.into_iter().rev().for_each(|word| self.rest.push_front(word));
                }
            }
        }
        Ok(None)
    }

    fn value(&mut self, option: &str, attached: Option<&str>) -> Result<String> {
        match attached.map_or_else(|| self.next(), |value| Ok(Some(value.to_owned())))? {
            Some(value) => Ok(value),
            None => refuse!("{option} requires a value"),
        }
    }

    /// Reads up to the main class, jar, module or source file, if there is one.
    fn read_options(&mut self) -> Result<Option<Program>> {
        while let Some(argument) = self.next()? {
            if !argument.starts_with('-') {
                return Ok(Some(self.program(argument)));
            }
            let long = argument.split_once('=').filter(|_| argument.starts_with("--"));
            let (name, attached) = long.map_or((&*argument, None), |(name, value)| (name, Some(value)));
            match name {
                "-m" | "--module" => return Ok(Some(Program::Module(self.value(name, attached)?))),
                "-cp" | "-classpath" | "--class-path" => self.class_path = Some(self.value(name, attached)?),
                "-d" | "--describe-module" => self.command.action = Action::DescribeModule(self.value(name, attached)?),
                "--make-home" => self.command.action = Action::MakeHome(self.value(name, attached)?.into()),
                COMPARE => refuse!("{COMPARE} must be the first argument"),
                "--source" => {
                    let release = self.value(name, attached)?;
                    self.vm_options.push(format!("-Djdk.internal.javac.source={release}"));
                    self.is_source = true;
                }
                _ if name == "-p" || VmOptions::takes_value(name) => {
                    let value = self.value(name, attached)?;
                    self.vm_options.push(format!("{}={value}", if name == "-p" { "--module-path" } else { name }));
                }
                _ => self.switch(&argument),
            }
            if matches!(self.command.action, Action::Version | Action::FullVersion(_) | Action::Help(_)) {
                break;
            }
        }
        Ok(None)
    }

    fn switch(&mut self, option: &str) {
        let stream = if option.starts_with("--") { Stream::Out } else { Stream::Error };
        match option {
            "-jar" => self.is_jar = true,
            "--dry-run" => self.is_dry_run = true,
            "--disable-@files" => self.files_disabled = true,
            "--list-modules" => self.command.action = Action::ListModules,
            "-h" | "-?" | "-help" | "--help" | "-X" | "--help-extra" => self.command.action = Action::Help(stream),
            "-showversion" | "--show-version" => self.command.show_version = Some(stream),
            "-version" | "--version" => {
                (self.command.show_version, self.command.action) = (Some(stream), Action::Version)
            }
            "-fullversion" | "--full-version" => self.command.action = Action::FullVersion(stream),
            "-Xshare:dump" => self.command.action = Action::DumpArchive,
            "--show-module-resolution" => self.vm_options.push("-Djdk.module.showModuleResolution=true".to_owned()),
            "--validate-modules" => {
                self.vm_options.push("-Djdk.module.validation=true".to_owned());
                self.command.action = Action::ValidateModules;
            }
            _ if option.starts_with("-XshowSettings") => self.command.show_settings = Some(option.to_owned()),
            _ => self.vm_options.push(option.to_owned()),
        }
    }

    fn program(&mut self, name: String) -> Program {
        if self.is_jar {
            Program::Jar(name)
        } else if self.is_source || name.ends_with(".java") && Path::new(&name).exists() {
            self.rest.push_front(name.into());
            self.vm_options.push("--add-modules=ALL-DEFAULT".to_owned());
            Program::Source
        } else {
            Program::Class(name)
        }
    }

    fn finish(self, program: Option<Program>, environment: Environment<'_>) -> Result<Command> {
        let mut command = self.command;
        command.options = VmOptions::parse_with_environment(self.vm_options, environment)?;
        command.arguments = self.rest.into();
        let options = &mut command.options;
        options.set_property("sun.java.launcher", "SUN_STANDARD");
        if let Some(class_path) = self.class_path {
            // First, so that -Djava.class.path overrides it.
            options.properties.insert(0, ("java.class.path".to_owned(), wildcard::expand(&class_path)));
        }
        match &program {
            Some(Program::Jar(jar)) => options.set_property("java.class.path", jar),
            Some(Program::Module(main)) => {
                options.set_property("jdk.module.main", main.split('/').next().unwrap_or(main))
            }
            None if self.is_jar && command.action == Action::Nothing => refuse!("-jar requires a jar file"),
            _ => {}
        }
        if let (Some(program), Action::Nothing) = (program, &command.action) {
            command.action = if self.is_dry_run { Action::Load(program) } else { Action::Run(program) };
        }
        Ok(command)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Command> {
        let environment = |name: &str| (name == "CLASSPATH").then(|| "inherited".to_owned());
        Command::parse(line.split(' ').map(OsString::from), &environment)
    }

    fn property<'c>(command: &'c Command, name: &str) -> Option<&'c str> {
        command.options.properties.iter().rfind(|property| property.0 == name).map(|property| &*property.1)
    }

    #[test]
    fn options_end_at_the_main_class() {
        let command = parse("-Da=b=c -cp one:two Main -Dx=y @file").unwrap();
        assert_eq!(command.action, Action::Run(Program::Class("Main".into())));
        assert_eq!(command.arguments, ["-Dx=y", "@file"]);
        assert_eq!(property(&command, "a"), Some("b=c"));
        assert_eq!(property(&command, "java.class.path"), Some("one:two"));
    }

    #[test]
    fn a_jar_replaces_the_class_path() {
        assert_eq!(property(&parse("Main").unwrap(), "java.class.path"), Some("inherited"));
        assert_eq!(property(&parse("-jar -cp lost app.jar").unwrap(), "java.class.path"), Some("app.jar"));
    }

    #[test]
    fn module_options_become_numbered_properties() {
        let command = parse("--add-opens a/p=b --add-opens=c/q=d -p mods -m app/p.Main x").unwrap();
        assert_eq!(property(&command, "jdk.module.addopens.0"), Some("a/p=b"));
        assert_eq!(property(&command, "jdk.module.addopens.1"), Some("c/q=d"));
        assert_eq!(property(&command, "jdk.module.path"), Some("mods"));
        assert_eq!(property(&command, "jdk.module.main"), Some("app"));
        assert_eq!(command.arguments, ["x"]);
    }

    #[test]
    fn an_unknown_option_is_ignored_only_on_request() {
        assert_eq!(parse("-Xwhat Main").unwrap_err().to_string(), "Unrecognized option: -Xwhat");
        assert!(parse("-Xwhat -XX:+What -XX:+IgnoreUnrecognizedVMOptions Main").is_ok());
    }
}
