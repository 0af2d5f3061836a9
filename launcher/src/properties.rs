//! The system properties that the VM supplies.

use crate::{Jdk, VmOptions};

const SYSTEM_LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib";

/// Debian's JDKs also look in the folders where its packages put JNI libraries.
const DEBIAN_LIBRARY_PATH: &str =
    "/usr/lib/x86_64-linux-gnu/jni:/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/usr/lib/jni";

/// What says which VM this is, and so cannot be set.
const FIXED: [&str; 7] = [
    "java.vm.name",
    "java.vm.vendor",
    "java.vm.version",
    "java.vm.specification.name",
    "java.vm.specification.vendor",
    "java.vm.specification.version",
    "jdk.debug",
];

/// The defaults, followed by those of the options, which override them.
pub(crate) fn of_vm(jdk: &Jdk, options: &VmOptions) -> Vec<(String, String)> {
    let home = jdk.home.display();
    let inherited = std::env::var("LD_LIBRARY_PATH").map(|path| path + ":").unwrap_or_default();
    let mode = if options.flags.compiler.use_compiler { "mixed mode" } else { "interpreted mode" };
    let defaults = [
        ("java.home", home.to_string()),
        ("sun.boot.library.path", format!("{home}/lib")),
        ("java.library.path", format!("{inherited}{SYSTEM_LIBRARY_PATH}:{DEBIAN_LIBRARY_PATH}")),
        ("java.class.path", String::new()),
        ("java.vm.name", "Merapi".to_owned()),
        ("java.vm.vendor", "The Merapi project".to_owned()),
        ("java.vm.version", env!("CARGO_PKG_VERSION").to_owned()),
        ("java.vm.info", mode.to_owned()),
        ("java.vm.specification.name", "Java Virtual Machine Specification".to_owned()),
        ("java.vm.specification.vendor", "Oracle Corporation".to_owned()),
        ("java.vm.specification.version", jdk.version.feature_release().to_string()),
        ("sun.management.compiler", "Merapi".to_owned()),
        ("jdk.debug", "release".to_owned()),
    ];
    let appended = std::env::join_paths(&options.boot_class_path).ok().filter(|paths| !paths.is_empty());
    let optional = [
        ("jdk.boot.class.path.append", appended.map(|paths| paths.display().to_string())),
        ("sun.nio.MaxDirectMemorySize", options.flags.runtime.max_direct_memory_size.map(|size| size.to_string())),
    ];
    let given = optional.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let own = defaults.into_iter().chain(given).map(|(name, value)| (name.to_owned(), value));
    own.chain(options.properties.iter().filter(|(name, _)| !FIXED.contains(&&**name)).cloned()).collect()
}

/// Whether a property asks something of the library's own linking of lambdas or string concatenation.
pub(crate) fn tunes_call_sites(options: &VmOptions) -> bool {
    let starts = [
        "jdk.internal.lambda.",
        "jdk.invoke.LambdaMetafactory.",
        "java.lang.invoke.StringConcat",
        "java.lang.invoke.stringConcat",
    ];
    options.properties.iter().any(|(name, _)| starts.iter().any(|start| name.starts_with(start)))
}
