//! The file `/tmp/hsperfdata_<user>/<pid>`, which `jps` and `jstat` map, in version 2.0 of its format.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use merapi_memory::PAGE_BYTES;

use super::MEETING_PLACE;
use crate::linux;

/// What a number counts.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Plain = 1,
    Bytes = 2,
    Ticks = 3,
    Events = 4,
    Text = 5,
    Hertz = 6,
}

const PROLOGUE_BYTES: usize = 32;
const ENTRY_HEADER_BYTES: usize = 20;

/// The counters, laid out. Tools remember where each one is, so every sample must add the same ones in the same order.
#[derive(Clone, Default)]
pub(super) struct Counters {
    entries: Vec<u8>,
    count: u32,
}

impl Counters {
    pub(super) fn number(&mut self, name: &str, unit: Unit, value: u64) {
        self.add(name, unit, &value.to_le_bytes());
    }

    /// A text in `capacity` bytes, with a zero after it.
    pub(super) fn text(&mut self, name: &str, text: &str, capacity: usize) {
        let mut bytes = text.as_bytes()[..text.floor_char_boundary(capacity)].to_vec();
        bytes.resize(capacity + 1, 0);
        self.add(name, Unit::Text, &bytes);
    }

    fn add(&mut self, name: &str, unit: Unit, data: &[u8]) {
        const VARIABLE: u8 = 3;
        let (type_letter, vector_length) = if matches!(unit, Unit::Text) { (b'B', data.len()) } else { (b'J', 0) };
        let (start, data_offset) = (self.entries.len(), (ENTRY_HEADER_BYTES + name.len() + 1).next_multiple_of(8));
        let length = (data_offset + data.len()).next_multiple_of(8);
        let word = |value: usize| (value as u32).to_le_bytes();
        let kind = [type_letter, name.starts_with("java.").into(), unit as u8, VARIABLE];
        self.entries
            .extend([word(length), word(ENTRY_HEADER_BYTES), word(vector_length), kind, word(data_offset)].concat());
        self.entries.extend(name.as_bytes());
        self.entries.resize(start + data_offset, 0);
        self.entries.extend(data);
        self.entries.resize(start + length, 0);
        self.count += 1;
    }

    fn image(&self) -> Vec<u8> {
        const MAGIC: [u8; 4] = [0xCA, 0xFE, 0xC0, 0xC0];
        // Little-endian, version 2.0, ready to be read.
        const FORMAT: [u8; 4] = [1, 2, 0, 1];
        let used = PROLOGUE_BYTES + self.entries.len();
        // Nothing has overflowed, and the layout has not changed since time 0.
        let rest = [used as u32, 0, 0, 0, PROLOGUE_BYTES as u32, self.count].map(u32::to_le_bytes);
        let mut image = [&MAGIC, &FORMAT, rest.as_flattened(), &self.entries].concat();
        image.resize(used.next_multiple_of(PAGE_BYTES), 0);
        image
    }
}

/// It is written rather than mapped, by a thread that no pause waits for, so a slow disk cannot lengthen one.
pub(super) struct CounterFile(File);

impl CounterFile {
    /// Makes the file, which goes away when the process exits.
    pub(super) fn create() -> io::Result<Self> {
        let user = linux::user_name().ok_or(io::ErrorKind::NotFound)?;
        let folder = Path::new(MEETING_PLACE).join(format!("hsperfdata_{user}"));
        DirBuilder::new().recursive(true).mode(0o755).create(&folder)?;
        // Another user may have made it first, or a link in its place.
        let found = fs::symlink_metadata(&folder)?;
        if !found.is_dir() || found.uid() != linux::effective_user() || found.mode() & 0o022 != 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        remove_abandoned(&folder)?;
        let path = folder.join(std::process::id().to_string());
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        linux::remove_at_exit(path);
        // The lock tells VMs in other containers, which may share /tmp but not process ids, that the file is in use.
        file.lock()?;
        Ok(Self(file))
    }

    pub(super) fn write(&self, counters: &Counters) -> io::Result<()> {
        self.0.write_all_at(&counters.image(), 0)
    }
}

/// Removes the files of VMs that were killed.
fn remove_abandoned(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        let Some(process) = entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok()) else { continue };
        let has_ended = process == std::process::id() || !linux::process_exists(process);
        if has_ended && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            // Another VM may be doing the same.
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
