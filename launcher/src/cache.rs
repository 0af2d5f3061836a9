//! Opens the start-up cache that the flags choose.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use merapi_archive::{Cache, Key, Log, Settings};
use merapi_runtime::{Vm, VmCache};

use crate::{Jdk, VmOptions};

/// Gives `vm` its cache, or tells `log` why it gets none.
pub(crate) fn attach(vm: &Vm, jdk: &Jdk, options: &VmOptions, log: Option<Log>) {
    let stamp = || Key::stamp(jdk.image.path()).map_err(|_| "the JDK's image is gone");
    match settings(jdk, options).and_then(|settings| Ok((settings, stamp()?))) {
        Ok((settings, image_stamp)) => {
            if let Some(cache) = Cache::open(settings, log) {
                vm.set_cache(VmCache { cache, image: jdk.image.path().into(), image_stamp });
            }
        }
        Err(reason) => log.iter().for_each(|log| log(format_args!("Off: {reason}"))),
    }
}

fn settings(jdk: &Jdk, options: &VmOptions) -> Result<Settings, &'static str> {
    let flags = &options.flags.runtime;
    if !flags.use_cache {
        return Err("-Xshare:off");
    }
    let folder = flags.cache_directory.as_ref().map(Into::into).or_else(merapi_archive::user_folder);
    let build = buildid::build_id().ok_or("Merapi was linked without a build id")?;
    // The main class, module or jar, without a folder or arguments.
    let command = options.properties.iter().rfind(|(name, _)| name == "sun.java.command");
    let main = command.and_then(|(_, command)| Path::new(command.split(' ').next()?).file_name());
    Ok(Settings {
        folder: folder.ok_or("this user has no home; name a folder with -XX:CacheDirectory")?,
        max_bytes: flags.max_cache_size.0 as u64,
        identity: Key::of(&[build, jdk.image.path().as_os_str().as_bytes()]),
        program: Key::of(&[main.unwrap_or_default().as_bytes()]),
    })
}
