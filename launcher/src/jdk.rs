//! Finds the JDK whose class library Merapi runs.

use std::path::{Path, PathBuf};

use merapi_classfile::Version;
use merapi_classloader::source::ImageLoader;

use crate::error::refuse;
use crate::{LaunchError, Result};

const SUPPORTED_RELEASES: [u16; 3] = [17, 21, 25];
const ADVICE: &str = "Set JAVA_HOME to an OpenJDK 17, 21 or 25.";

/// An installed JDK of a supported release.
#[derive(Clone)]
pub struct Jdk {
    /// The folder that holds `lib/modules`.
    pub home: PathBuf,
    /// Where its native libraries really are. They find each other relative to that, not to a link.
    pub libraries: PathBuf,
    /// The runtime image.
    pub image: ImageLoader,
    /// The version of its class files.
    pub version: Version,
}

impl Jdk {
    /// The JDK in `JAVA_HOME`, or else that of the first `java` on `PATH` that belongs to one.
    pub fn find() -> Result<Self> {
        if let Some(home) = std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
            return Self::open(Path::new(&home)).map_err(|error| LaunchError::new(format_args!("JAVA_HOME: {error}")));
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let home = std::env::split_paths(&path).find_map(|folder| {
            let java = folder.join("java").canonicalize().ok()?;
            Some(java.parent()?.parent()?.to_owned()).filter(|home| home.join("lib").is_dir())
        });
        match home {
            Some(home) => Self::open(&home),
            None => refuse!("no JDK found: JAVA_HOME is not set and there is no `java` on PATH. {ADVICE}"),
        }
    }

    /// The JDK at `home`.
    pub fn open(home: &Path) -> Result<Self> {
        let modules = home.join("lib/modules");
        if !modules.is_file() {
            let is_old = ["lib/rt.jar", "jre/lib/rt.jar"].iter().any(|jar| home.join(jar).exists());
            let problem = if is_old {
                "is JDK 8 or older, which is not supported"
            } else {
                "is not a JDK: it has no lib/modules"
            };
            refuse!("{} {problem}. {ADVICE}", home.display());
        }
        let home = home.canonicalize()?;
        let image = ImageLoader::open(home.join("lib/modules"))?;
        let object = image.find_class_in("java.base", b"java/lang/Object")?;
        let Some(version) = object.and_then(|object| Version::of(&object.bytes).ok()) else {
            refuse!("{} has no usable java.lang.Object. {ADVICE}", modules.display())
        };
        if !SUPPORTED_RELEASES.contains(&version.feature_release()) {
            refuse!("{} is JDK {}, which is not supported. {ADVICE}", home.display(), version.feature_release());
        }
        let libjava = home.join("lib/libjava.so");
        let libjava =
            libjava.canonicalize().map_err(|error| LaunchError::new(format_args!("{}: {error}", libjava.display())))?;
        Ok(Self { home, libraries: libjava.with_file_name(""), image, version })
    }
}
