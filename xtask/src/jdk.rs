//! Finds and installs JDKs.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, run, workspace};

const RELEASES: [u32; 3] = [17, 21, 25];

/// System package managers, with the arguments that install a supported JDK.
const PACKAGE_MANAGERS: &[(&str, &[&str])] = &[
    ("apt-get", &["install", "-y", "openjdk-17-jdk-headless"]),
    ("apt-get", &["install", "-y", "openjdk-21-jdk-headless"]),
    ("dnf", &["install", "-y", "java-21-openjdk-devel"]),
    ("zypper", &["install", "-y", "java-21-openjdk-devel"]),
    ("pacman", &["-S", "--noconfirm", "jdk21-openjdk"]),
];

pub(crate) struct Jdk {
    pub(crate) home: PathBuf,
    pub(crate) release: u32,
}

impl Jdk {
    /// The JDK that `javac` belongs to, if its release is supported.
    fn of(javac: &Path) -> Option<Self> {
        let javac = javac.canonicalize().ok()?;
        let output = String::from_utf8(Command::new(&javac).arg("-version").output().ok()?.stdout).ok()?;
        let release = output.strip_prefix("javac ")?.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()?;
        let home = javac.parent()?.parent()?.to_owned();
        RELEASES.contains(&release).then_some(Self { home, release })
    }
}

fn on_path(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

fn own_folder() -> PathBuf {
    workspace().join("target/jdk")
}

/// One JDK of each release, the user's choice first.
fn installed() -> Vec<Jdk> {
    let variable = |name: String| std::env::var_os(name).map(PathBuf::from);
    let named = RELEASES.into_iter().filter_map(|release| variable(format!("JDK{release}_HOME")));
    let listed =
        [own_folder(), "/usr/lib/jvm".into()].into_iter().filter_map(|folder| folder.read_dir().ok()).flatten();
    let javac_in = |home: PathBuf| home.join("bin/javac");
    let others = named.chain(listed.filter_map(|entry| Some(entry.ok()?.path()))).map(javac_in);
    let compilers = variable("JAVA_HOME".into()).map(javac_in).into_iter().chain(on_path("javac")).chain(others);
    let mut jdks: Vec<Jdk> = Vec::new();
    for jdk in compilers.filter_map(|javac| Jdk::of(&javac)) {
        if jdks.iter().all(|known| known.release != jdk.release) {
            jdks.push(jdk);
        }
    }
    jdks
}

/// The installed JDKs; if there is none, installs one.
pub(crate) fn find_or_install() -> Result<Vec<Jdk>> {
    let mut jdks = installed();
    if jdks.is_empty() {
        eprintln!("No JDK 17, 21 or 25 found; installing one.");
        if install_with_micromamba(RELEASES[0]).is_err() {
            install_from_system();
        }
        jdks = installed();
    }
    if jdks.is_empty() {
        return Err("Could not install a JDK. Install OpenJDK 17, 21 or 25 (on Debian and Ubuntu: `sudo apt-get install \
                    default-jdk-headless`; on Fedora: `sudo dnf install java-21-openjdk-devel`) or point JAVA_HOME at one."
            .to_owned());
    }
    Ok(jdks)
}

pub(crate) fn install_missing() -> Result<()> {
    let jdks = find_or_install()?;
    RELEASES
        .into_iter()
        .filter(|&release| jdks.iter().all(|jdk| jdk.release != release))
        .try_for_each(install_with_micromamba)
}

fn install_with_micromamba(release: u32) -> Result<()> {
    let missing =
        || format!("Installing JDK {release} needs micromamba. Or install it yourself and set JDK{release}_HOME.");
    let mut command = Command::new(on_path("micromamba").ok_or_else(missing)?);
    command.args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]);
    run(command.arg(own_folder().join(release.to_string())).arg(format!("openjdk={release}")))
}

fn install_from_system() {
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|output| output.stdout == b"0\n");
    let as_root = |program: &str, arguments: &[&str]| {
        run(Command::new(if is_root { "env" } else { "sudo" }).arg(program).args(arguments)).is_ok()
    };
    for &(manager, arguments) in PACKAGE_MANAGERS.iter().filter(|(manager, _)| on_path(manager).is_some()) {
        if (manager != "apt-get" || as_root(manager, &["update"])) && as_root(manager, arguments) {
            return;
        }
    }
}
