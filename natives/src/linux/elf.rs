//! Just enough ELF to list a library's imports and to write a library that holds only addresses.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

const HEADER_SIZE: usize = 64;
const SEGMENT_SIZE: usize = 56;
const SECTION_SIZE: usize = 64;
const SYMBOL_SIZE: usize = 24;
const SEGMENT_COUNT: usize = 3;

const ET_DYN: u16 = 3;
const EM_X86_64: u16 = 62;
const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_GNU_STACK: u32 = 0x6474_E551;
const READ_WRITE: u32 = 6;
const SHT_DYNSYM: usize = 11;
const SHN_ABS: u16 = 0xFFF1;
const GLOBAL_FUNCTION: u8 = 0x12;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_STRSZ: u64 = 10;
const DT_SYMENT: u64 = 11;
const DT_SONAME: u64 = 14;
const DT_VERSYM: u64 = 0x6FFF_FFF0;
const DT_VERDEF: u64 = 0x6FFF_FFFC;
const DT_VERDEFNUM: u64 = 0x6FFF_FFFD;

/// The little-endian field of `size` bytes at `offset`; 0 beyond the end.
fn field(bytes: &[u8], offset: usize, size: usize) -> usize {
    bytes.get(offset..offset + size).unwrap_or_default().iter().rfold(0, |value, &byte| value << 8 | usize::from(byte))
}

/// The undefined dynamic symbols whose names start with `prefix`.
pub(crate) fn imports(library: &Path, prefix: &str) -> io::Result<Vec<String>> {
    let file = File::open(library)?;
    let length = file.metadata()?.len() as usize;
    let read = |offset: usize, size: usize| {
        let mut bytes = vec![0; size.min(length)];
        file.read_exact_at(&mut bytes, offset as u64).map(|()| bytes)
    };
    let contents = |section: &[u8]| read(field(section, 24, 8), field(section, 32, 8));
    let header = read(0, HEADER_SIZE)?;
    let sections = read(field(&header, 40, 8), field(&header, 60, 2) * SECTION_SIZE)?;
    let mut sections = sections.chunks_exact(SECTION_SIZE);
    let missing = || io::Error::new(io::ErrorKind::InvalidData, "no dynamic symbol table");
    let table = sections.clone().find(|section| field(section, 4, 4) == SHT_DYNSYM).ok_or_else(missing)?;
    let strings = contents(sections.nth(field(table, 40, 4)).ok_or_else(missing)?)?;
    let name_of =
        |symbol: &[u8]| std::ffi::CStr::from_bytes_until_nul(strings.get(field(symbol, 0, 4)..)?).ok()?.to_str().ok();
    Ok(contents(table)?
        .chunks_exact(SYMBOL_SIZE)
        .filter(|symbol| field(symbol, 6, 2) == 0)
        .filter_map(|symbol| name_of(symbol).filter(|name| name.starts_with(prefix)).map(str::to_owned))
        .collect())
}

fn hash(name: &str) -> u32 {
    name.bytes().fold(0, |hash: u32, byte| {
        let hash = (hash << 4).wrapping_add(byte.into());
        (hash ^ (hash & 0xF000_0000) >> 24) & 0x0FFF_FFFF
    })
}

macro_rules! put {
    ($bytes:expr, $($value:expr),+) => {{ $($bytes.extend($value.to_le_bytes());)+ }};
}

/// Appends a table at an aligned offset, which it returns.
fn append(image: &mut Vec<u8>, table: &[u8]) -> u64 {
    image.resize(image.len().next_multiple_of(8), 0);
    image.extend(table);
    (image.len() - table.len()) as u64
}

/// A shared object without code, whose symbols all have `version` and stand for absolute addresses.
pub(crate) fn library_of_addresses(soname: &str, version: &str, symbols: &[(&str, usize)]) -> Vec<u8> {
    let mut strings = vec![0];
    let mut add_string = |text: &str| {
        strings.extend(text.bytes().chain([0]));
        (strings.len() - text.len() - 1) as u32
    };
    let version_names = [soname, version].map(|name| (hash(name), add_string(name)));

    // Entry 0 of each table belongs to the null symbol.
    let (mut table, mut versions) = (vec![0; SYMBOL_SIZE], vec![0; 2]);
    let (mut buckets, mut chains) = (vec![0; symbols.len() | 1], vec![0]);
    for (index, &(name, address)) in (1u32..).zip(symbols) {
        put!(table, add_string(name), GLOBAL_FUNCTION, 0u8, SHN_ABS, address, 0u64);
        put!(versions, 2u16);
        let bucket = hash(name) as usize % buckets.len();
        chains.push(std::mem::replace(&mut buckets[bucket], index));
    }
    let sizes = [buckets.len() as u32, chains.len() as u32];
    let hashes: Vec<u8> = [&sizes[..], &buckets, &chains].concat().into_iter().flat_map(u32::to_le_bytes).collect();

    // The first definition names the file itself. Each is 20 bytes, followed by its one 8-byte name.
    let mut definitions = Vec::new();
    for (index, (hash, name)) in (1u16..).zip(version_names) {
        let is_first = index == 1;
        put!(definitions, 1u16, u16::from(is_first), index, 1u16, hash, 20u32, u32::from(is_first) * 28, name, 0u32);
    }

    let mut image = vec![0; HEADER_SIZE + SEGMENT_COUNT * SEGMENT_SIZE];
    let mut dynamic = Vec::new();
    let tables = [
        (DT_HASH, &hashes),
        (DT_STRTAB, &strings),
        (DT_SYMTAB, &table),
        (DT_VERSYM, &versions),
        (DT_VERDEF, &definitions),
    ];
    for (tag, contents) in tables {
        put!(dynamic, tag, append(&mut image, contents));
    }
    put!(dynamic, DT_STRSZ, strings.len(), DT_SYMENT, SYMBOL_SIZE, DT_VERDEFNUM, 2u64);
    put!(dynamic, DT_SONAME, u64::from(version_names[0].1), 0u64, 0u64);
    let dynamic_offset = append(&mut image, &dynamic);

    let mut headers = b"\x7FELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    put!(headers, ET_DYN, EM_X86_64, 1u32, 0u64, HEADER_SIZE, 0u64, 0u32);
    put!(headers, HEADER_SIZE as u16, SEGMENT_SIZE as u16, SEGMENT_COUNT as u16, 0u16, 0u16, 0u16);
    let segments: [_; SEGMENT_COUNT] =
        [(PT_LOAD, 0, image.len(), 4096u64), (PT_DYNAMIC, dynamic_offset, dynamic.len(), 8), (PT_GNU_STACK, 0, 0, 16)];
    for (kind, offset, size, alignment) in segments {
        put!(headers, kind, READ_WRITE, offset, offset, offset, size, size, alignment);
    }
    image[..headers.len()].copy_from_slice(&headers);
    image
}
