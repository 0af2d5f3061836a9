//! Class and member names, which are modified UTF-8 borrowed from class files.

pub use merapi_classfile::descriptor::binary_name as external;
pub use merapi_classfile::mutf8::to_string as text;

/// The package of a class name in internal form; empty for the unnamed package.
pub fn package_of(class_name: &[u8]) -> &[u8] {
    &class_name[..class_name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

/// Lets a search pass over other members without reading their names.
pub(crate) fn member_hash(name: &[u8], descriptor: &[u8]) -> u32 {
    const HASHER: ahash::RandomState = ahash::RandomState::with_seeds(1, 2, 3, 4);
    HASHER.hash_one((name, descriptor)) as u32
}

/// The positions in `hashes` that hold `hash`.
pub(crate) fn positions(hashes: &[u32], hash: u32) -> impl Iterator<Item = usize> {
    // `contains` is vectorised, and most searches miss.
    let candidates = if hashes.contains(&hash) { hashes } else { &[] };
    candidates.iter().enumerate().filter(move |(_, found)| **found == hash).map(|(position, _)| position)
}
