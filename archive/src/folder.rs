//! The cache's folder: who may write it, how a file gets there whole, and which files go when it is full.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Eviction removes no file whose name ends otherwise.
const EXTENSION: &str = "merapi-cache";

/// A file's time says when it was last used, this coarsely, so that most runs write nothing.
const TIME_RESOLUTION: Duration = Duration::from_secs(60 * 60);

#[allow(unsafe_code)]
fn is_own(file: &Metadata) -> bool {
    // SAFETY: the call has no arguments and cannot fail.
    file.uid() == unsafe { libc::geteuid() }
}

fn check_private(file: &Metadata) -> io::Result<()> {
    const WRITABLE_BY_OTHERS: u32 = 0o022;
    if !is_own(file) {
        Err(io::Error::other("it belongs to another user"))
    } else if file.mode() & WRITABLE_BY_OTHERS != 0 {
        Err(io::Error::other("other users can write it"))
    } else {
        Ok(())
    }
}

/// Merapi's folder in the user's cache folder. `None` if there is no home, or it is another user's, as under `sudo`.
pub fn user_folder() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let home = || absolute("HOME").filter(|home| home.metadata().is_ok_and(|home| is_own(&home)));
    absolute("XDG_CACHE_HOME").or_else(|| Some(home()?.join(".cache"))).map(|cache| cache.join("merapi"))
}

/// A folder that only this user can write.
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn open(path: &Path) -> io::Result<Folder> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        check_private(&path.metadata()?)?;
        // The program may outlive its working directory's name.
        std::path::absolute(path).map(Folder)
    }

    pub(crate) fn path_of(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.{EXTENSION}"))
    }

    /// The checks are on the open file, so that nothing can take its place after them.
    pub(crate) fn read(&self, name: &str) -> io::Result<File> {
        let file =
            File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(self.path_of(name))?;
        let metadata = file.metadata()?;
        check_private(&metadata)?;
        if metadata.modified()?.elapsed().is_ok_and(|age| age > TIME_RESOLUTION) {
            // A read-only cache is never evicted from.
            let _ = file.set_modified(SystemTime::now());
        }
        Ok(file)
    }

    /// Replaces a file in one step. Nothing is synced: the checksums catch what a power cut leaves.
    pub(crate) fn write(&self, name: &str, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let draft = self.path_of(&format!("draft-{}-{now:x}", std::process::id()));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        // Renaming over a file makes ext4 write the new one out first, which would delay the exit.
        let written = fill(&file).and_then(|()| {
            let _ = fs::remove_file(self.path_of(name));
            fs::rename(&draft, self.path_of(name))
        });
        written.inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    /// Removes the files that were used longest ago, and drafts that killed processes left, until the rest fit.
    pub(crate) fn evict(&self, max_bytes: u64) -> io::Result<()> {
        let paths = fs::read_dir(&self.0)?.flatten().map(|entry| entry.path());
        let describe = |path: PathBuf| {
            let file = path.symlink_metadata().ok()?;
            Some((file.modified().ok()?, file.len(), path))
        };
        let mut files: Vec<_> =
            paths.filter(|path| path.extension().is_some_and(|end| end == EXTENSION)).filter_map(describe).collect();
        files.sort_unstable();
        let mut kept = 0;
        for (used, bytes, path) in files.into_iter().rev() {
            let is_draft = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"draft-"));
            if kept + bytes > max_bytes || is_draft && used.elapsed().is_ok_and(|age| age > TIME_RESOLUTION) {
                // Another process may have come first.
                let _ = fs::remove_file(path);
            } else {
                kept += bytes;
            }
        }
        Ok(())
    }
}
