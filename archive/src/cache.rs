//! What one run takes from the cache, and what it leaves there.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use ahash::HashMap;
use parking_lot::Mutex;

use crate::Key;
use crate::file::{self, Mapped, Piece};
use crate::folder::Folder;

/// A kind of piece, named as the log shows it.
pub type Section = &'static str;

/// Where `-Xlog:cache` goes.
pub type Log = Box<dyn Fn(std::fmt::Arguments<'_>) + Send + Sync>;

/// A file is rewritten only for this fraction of new bytes, so that the cache settles and exits stay quick.
const WORTH_WRITING: usize = 128;

/// A piece is dropped when this many rewrites in a row found it unused.
const MAX_AGE: u32 = 4;

/// Which cache to use.
pub struct Settings {
    /// Its folder, which is made if it is missing.
    pub folder: PathBuf,
    /// The most that the folder's cache files may take together.
    pub max_bytes: u64,
    /// All that every piece depends on. Files of another identity are never read.
    pub identity: Key,
    /// Chooses the file. Programs that share one only make it larger.
    pub program: Key,
}

/// A piece that this run made, and the moment that orders it among the others.
type Fresh = (u32, Cow<'static, [u8]>);

/// The pieces that earlier runs left, and those that this one adds.
///
/// A program has a file of its own. Until then it reads the shared file, which the first run of any program leaves, so
/// that even a new program finds the class library there.
pub struct Cache {
    settings: Settings,
    folder: Folder,
    stored: Option<Mapped>,
    is_own_file: bool,
    /// When each stored piece was first used; 0 until its checksum has been checked.
    first_uses: Box<[AtomicU32]>,
    clock: AtomicU32,
    is_damaged: AtomicBool,
    fresh: Mutex<HashMap<Key, Fresh>>,
    log: Option<Log>,
    /// Hits and misses, counted only for the log.
    tally: Mutex<BTreeMap<Section, [usize; 2]>>,
}

impl Cache {
    /// `None`, with the reason in the log, if the folder cannot be made or is not private.
    pub fn open(settings: Settings, log: Option<Log>) -> Option<Cache> {
        let refuse =
            |error| log.iter().for_each(|log| log(format_args!("Off: {}: {error}", settings.folder.display())));
        let mut cache = Cache {
            folder: Folder::open(&settings.folder).map_err(refuse).ok()?,
            settings,
            stored: None,
            is_own_file: true,
            first_uses: Box::default(),
            clock: AtomicU32::new(1),
            is_damaged: AtomicBool::new(false),
            fresh: Mutex::default(),
            log,
            tally: Mutex::default(),
        };
        cache.stored = cache.read(true).or_else(|| {
            cache.is_own_file = false;
            cache.read(false)
        });
        cache.first_uses = (0..cache.stored.as_ref().map_or(0, Mapped::count)).map(|_| AtomicU32::new(0)).collect();
        Some(cache)
    }

    fn file_name(&self, is_own: bool) -> String {
        let [identity, program] = [self.settings.identity, self.settings.program].map(Key::fingerprint);
        if is_own { format!("{identity:016x}-{program:016x}") } else { format!("{identity:016x}") }
    }

    fn read(&self, is_own: bool) -> Option<Mapped> {
        let name = self.file_name(is_own);
        let mapped = self.folder.read(&name).and_then(|file| Mapped::open(&file, self.settings.identity));
        let path = self.folder.path_of(&name);
        match &mapped {
            Ok(_) => self.note(format_args!("Reading {}", path.display())),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                self.note(format_args!("Refused {}: {error}", path.display()));
            }
            Err(_) if is_own => {}
            Err(_) => self.note(format_args!("Nothing is stored yet for this build of Merapi and this JDK")),
        }
        mapped.ok()
    }

    /// Writes a line to the log, if there is one.
    pub fn note(&self, line: std::fmt::Arguments<'_>) {
        self.log.iter().for_each(|log| log(line));
    }

    /// The piece that an earlier run stored, if it is intact.
    pub fn get(&self, section: Section, key: Key) -> Option<&'static [u8]> {
        let found = self.find(section, key.within(section));
        if self.log.is_some() {
            self.tally.lock().entry(section).or_default()[usize::from(found.is_none())] += 1;
        }
        found
    }

    fn find(&self, section: Section, key: Key) -> Option<&'static [u8]> {
        let stored = self.stored.as_ref()?;
        let position = stored.position(key)?;
        let is_checked = self.first_uses[position].load(Relaxed) != 0;
        let Some(piece) = stored.piece(position).filter(|piece| is_checked || piece.is_intact()) else {
            if !self.is_damaged.swap(true, Relaxed) {
                self.note(format_args!("The file is damaged, among its {section}"));
            }
            return None;
        };
        if !is_checked {
            self.first_uses[position].store(self.clock.fetch_add(1, Relaxed), Relaxed);
        }
        Some(piece.bytes)
    }

    /// Gives back the memory of the pieces that have been read. They stay readable.
    pub fn release_pages(&self) {
        self.stored.iter().for_each(Mapped::release_pages);
    }

    /// Adds or replaces a piece for later runs. It is held in memory until [`Cache::save`].
    pub fn put(&self, section: Section, key: Key, bytes: impl Into<Cow<'static, [u8]>>) {
        self.fresh.lock().insert(key.within(section), (self.clock.fetch_add(1, Relaxed), bytes.into()));
    }

    /// Writes the file anew, if this run has added enough to it.
    pub fn save(&self) {
        for (section, [hits, misses]) in std::mem::take(&mut *self.tally.lock()) {
            self.note(format_args!("Found {hits} of {} {section}", hits + misses));
        }
        let fresh = std::mem::take(&mut *self.fresh.lock());
        let (mut used, mut added) = (0, 0);
        let mut pieces = Vec::new();
        for (first_use, piece) in self.stored_pieces() {
            let replacement = fresh.get(&piece.key);
            used += if first_use == 0 { 0 } else { piece.size() };
            match replacement {
                Some(_) if first_use != 0 => added -= piece.size() as isize,
                Some(_) => {}
                None if first_use != 0 => pieces.push((first_use, Piece { age: 0, ..piece })),
                None if self.is_own_file && piece.age < MAX_AGE => {
                    pieces.push((u32::MAX, Piece { age: piece.age + 1, ..piece }));
                }
                None => {}
            }
        }
        for (&key, (moment, bytes)) in &fresh {
            let piece = Piece::new(key, bytes);
            added += piece.size() as isize;
            pieces.push((*moment, piece));
        }
        let is_damaged = self.is_damaged.load(Relaxed);
        if added <= (used / WORTH_WRITING) as isize && !is_damaged {
            return self.note(format_args!("Too little is new to write the file again"));
        }
        let name = self.file_name(self.is_own_file || self.stored.is_some() && !is_damaged);
        match self.write(&name, pieces) {
            Ok(bytes) => {
                self.note(format_args!("Wrote {} KB to {}", bytes >> 10, self.folder.path_of(&name).display()))
            }
            Err(error) => self.note(format_args!("Could not write {}: {error}", self.folder.path_of(&name).display())),
        }
    }

    fn stored_pieces(&self) -> impl Iterator<Item = (u32, Piece<'static>)> {
        let uses = self.first_uses.iter().enumerate();
        uses.filter_map(|(position, first_use)| Some((first_use.load(Relaxed), self.stored.as_ref()?.piece(position)?)))
    }

    fn write(&self, name: &str, mut pieces: Vec<(u32, Piece<'_>)>) -> io::Result<usize> {
        pieces.sort_unstable_by_key(|(moment, piece)| (*moment, piece.age, piece.bytes.as_ptr()));
        // One program leaves room for others.
        let limit = file::MAX_BYTES.min(self.settings.max_bytes as usize / 2);
        let mut total = 0;
        let fits = |piece: &Piece<'_>| {
            let has_room = total + piece.size() <= limit;
            total += if has_room { piece.size() } else { 0 };
            has_room
        };
        let pieces: Vec<Piece<'_>> = pieces.into_iter().map(|(_, piece)| piece).filter(fits).collect();
        self.folder.write(name, |file| file::write(file, self.settings.identity, &pieces))?;
        self.folder.evict(self.settings.max_bytes).map(|()| total)
    }
}
