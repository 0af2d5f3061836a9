//! `--make-home`: a folder in the shape of a JDK, in which every command runs on Merapi.
//!
//! Each command in its `bin` is this very executable, which goes by its own file's name. Everything else is a link into
//! the JDK, except HotSpot, which is left out.

mod tools;

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

pub(crate) use self::tools::Tool;
use crate::error::refuse;
use crate::{Jdk, LaunchError, Result};

const JAVA: &str = "java";
const LIBRARY: &str = "libjvm.so";

/// The home that the running executable is a command of.
pub(crate) struct Home {
    pub(crate) folder: PathBuf,
    /// Which command, unless it is `java`.
    pub(crate) tool: Option<&'static Tool>,
}

impl Home {
    /// `name` is what the executable was started as.
    pub(crate) fn of_executable(name: &OsStr) -> Option<Self> {
        if Path::new(name).ends_with("merapi") {
            return None;
        }
        let executable = std::env::current_exe().ok()?;
        let (name, bin) = (executable.file_name()?, executable.parent()?);
        let (tool, folder) = (Tool::named(name), bin.parent()?.to_owned());
        // A link whose JDK has gone still marks a home, which then says what is missing.
        let is_home = bin.ends_with("bin") && folder.join("lib/modules").symlink_metadata().is_ok();
        (is_home && (tool.is_some() || name == JAVA)).then_some(Self { folder, tool })
    }
}

/// Makes a home for `jdk` in `folder`, which must be new or empty.
pub(crate) fn make(folder: &Path, jdk: &Jdk) -> Result<()> {
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        refuse!("{} is not empty. Name a new folder, or remove this one first.", folder.display());
    }
    let made = fill(folder, &jdk.home).and_then(|()| folder.canonicalize());
    let folder = made.map_err(|error| LaunchError::new(format_args!("cannot make {}: {error}", folder.display())))?;
    let quoted = folder.display().to_string().replace('\'', r"'\''");
    merapi_runtime::log_line!("export JAVA_HOME='{quoted}'\nexport PATH=\"$JAVA_HOME/bin:$PATH\"");
    Ok(())
}

fn fill(folder: &Path, jdk: &Path) -> io::Result<()> {
    let executable = std::env::current_exe()?;
    link_entries(jdk, folder, |entry| !entry.ends_with("bin") && !entry.ends_with("lib"))?;
    link_entries(&jdk.join("lib"), &folder.join("lib"), |entry| !entry.join(LIBRARY).exists())?;

    let java = folder.join("bin").join(JAVA);
    fs::create_dir(folder.join("bin"))?;
    fs::copy(&executable, &java)?;
    for tool in Tool::ALL.iter().filter(|tool| jdk.join("bin").join(tool.name).exists()) {
        let command = java.with_file_name(tool.name);
        fs::hard_link(&java, &command).or_else(|_| fs::copy(&java, &command).map(drop))?;
    }

    // C hosts look for the library here. It is beside a build, and under `lib` in an archive or another home.
    let places = [LIBRARY, "../lib/server/libjvm.so"].map(|place| executable.with_file_name(place));
    let is_merapis =
        |library: &&PathBuf| library.is_file() && library.canonicalize().is_ok_and(|real| !real.starts_with(jdk));
    if let Some(library) = places.iter().find(is_merapis) {
        fs::create_dir(folder.join("lib/server"))?;
        fs::copy(library, folder.join("lib/server").join(LIBRARY))?;
    }
    Ok(())
}

/// Links to where the entries really are, so that a home made from another does not need that one.
fn link_entries(from: &Path, to: &Path, is_wanted: impl Fn(&Path) -> bool) -> io::Result<()> {
    let entries = fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()?;
    fs::create_dir_all(to)?;
    for entry in entries.iter().filter(|entry| is_wanted(&entry.path())) {
        // A distribution's JDK has links to packages that may not be installed.
        if let Ok(real) = entry.path().canonicalize() {
            symlink(real, to.join(entry.file_name()))?;
        }
    }
    Ok(())
}
