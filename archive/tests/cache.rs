//! The cache's files, without a VM.

use std::fs;
use std::path::{Path, PathBuf};

use merapi_archive::{Cache, Key, Settings};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn empty_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("archive-{name}"));
    let _ = fs::remove_dir_all(&folder);
    folder
}

fn key(number: u8) -> Key {
    Key::of(&[&[number]])
}

fn open(folder: &Path, build: u8, program: u8) -> Cache {
    let settings = Settings { folder: folder.into(), max_bytes: 100_000, identity: key(build), program: key(program) };
    Cache::open(settings, None).unwrap()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn leave(cache: Cache, piece: u8, bytes: usize) {
    cache.put("things", key(piece), vec![piece; bytes]);
    cache.save();
}

#[test]
fn a_piece_is_found_only_by_its_own_build_and_section() {
    let folder = empty_folder("identity");
    leave(open(&folder, 1, 1), 7, 3);
    assert_eq!(open(&folder, 1, 2).get("things", key(7)), Some(&[7; 3][..]));
    assert_eq!(open(&folder, 1, 1).get("others", key(7)), None);
    let first = files(&folder).remove(0);
    leave(open(&folder, 2, 1), 8, 3);
    let second = files(&folder).into_iter().find(|file| *file != first).unwrap();
    fs::rename(first, second).unwrap();
    assert_eq!(open(&folder, 2, 1).get("things", key(7)), None);
}

#[test]
fn a_piece_that_no_run_uses_goes_in_the_end() {
    let folder = empty_folder("ageing");
    (0..4).for_each(|piece| leave(open(&folder, 1, 1), piece, 10));
    assert!(open(&folder, 1, 1).get("things", key(1)).is_some());
    for piece in 4..9 {
        let cache = open(&folder, 1, 1);
        assert!(cache.get("things", key(2)).is_some());
        leave(cache, piece, 10);
    }
    assert_eq!(open(&folder, 1, 1).get("things", key(1)), None);
}

#[test]
fn the_folder_stays_within_its_size_and_keeps_other_files() {
    let folder = empty_folder("eviction");
    leave(open(&folder, 1, 0), 0, 10);
    fs::write(folder.join("notes.txt"), [0; 200_000]).unwrap();
    (1..20).for_each(|program| leave(open(&folder, 1, program), program, 10_000 * usize::from(program % 8)));
    let bytes: u64 = files(&folder).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!((200_000 + 30_000..=200_000 + 100_000).contains(&bytes), "{bytes}");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damage_gives_a_miss_and_never_other_bytes(
        flips in prop::collection::vec((0..700usize, 1..=255u8), 0..4),
        length in 0..1400usize,
    ) {
        let folder = empty_folder("damage");
        let cache = open(&folder, 1, 1);
        (0..10).for_each(|piece| cache.put("things", key(piece), vec![piece; 35]));
        cache.save();
        let file = files(&folder).remove(0);
        let mut bytes = fs::read(&file).unwrap();
        let is_whole = flips.is_empty() && length >= bytes.len();
        flips.iter().for_each(|&(at, bits)| bytes[at] ^= bits);
        bytes.truncate(length);
        fs::write(&file, &bytes).unwrap();
        let cache = open(&folder, 1, 1);
        for piece in 0..10 {
            match cache.get("things", key(piece)) {
                Some(found) => prop_assert_eq!(found, [piece; 35]),
                None => prop_assert!(!is_whole),
            }
        }
    }
}
