//! `CRC32` and `Adler32`. Most inputs are too short to repay a call through JNI.
#![allow(unsafe_code)]

use merapi_runtime::{Obj, Thread};

use crate::binding::{NativeClass, class, leaf, memory_access};

pub(super) const NATIVES: &[NativeClass] = &[
    class(
        "java/util/zip/CRC32",
        &[
            leaf("update", of_byte::<true>),
            leaf("updateBytes0", of_array::<true>),
            memory_access("updateByteBuffer0", of_memory::<true>),
        ],
    ),
    class(
        "java/util/zip/Adler32",
        &[
            leaf("update", of_byte::<false>),
            leaf("updateBytes", of_array::<false>),
            memory_access("updateByteBuffer", of_memory::<false>),
        ],
    ),
];

fn update<const CRC: bool>(sum: i32, bytes: &[u8]) -> i32 {
    if CRC {
        let mut crc = crc32fast::Hasher::new_with_initial(sum as u32);
        crc.update(bytes);
        crc.finalize() as i32
    } else {
        let mut adler = simd_adler32::Adler32::from_checksum(sum as u32);
        adler.write(bytes);
        adler.finish() as i32
    }
}

fn of_byte<const CRC: bool>(_: &Thread, sum: i32, byte: i32) -> i32 {
    update::<CRC>(sum, &[byte as u8])
}

/// The library has checked the range.
fn of_array<const CRC: bool>(_: &Thread, sum: i32, array: Obj<'_>, offset: i32, length: i32) -> i32 {
    update::<CRC>(
        sum,
        array.elements().get(offset as usize..).and_then(|rest| rest.get(..length as usize)).unwrap_or_default(),
    )
}

fn of_memory<const CRC: bool>(_: &Thread, sum: i32, address: i64, offset: i32, length: i32) -> i32 {
    // SAFETY: the library passes a range, never an empty one, of a direct buffer that it keeps reachable.
    update::<CRC>(sum, unsafe {
        std::slice::from_raw_parts((address + i64::from(offset)) as *const u8, length as usize)
    })
}
