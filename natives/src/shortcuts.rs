//! Library methods that every tier runs in Rust, though they have bytecode. Each does just the usual case.

mod arrays;
mod base64;
mod big_integer;
mod ciphers;
mod digests;
mod math;
mod reflection;
mod string;
mod string_coding;

use merapi_classloader::MethodRef;
use merapi_runtime::Thread;
use merapi_runtime::parts::LeafFn;

/// The shortcut for a method of a boot class.
pub(crate) fn find(thread: &Thread, method: MethodRef) -> Option<LeafFn> {
    let table = match method.class.name {
        b"java/lang/String" => string::with_layout(thread, method.class, string::STRING)?,
        b"java/lang/StringBuilder" => string::with_layout(thread, method.class, string::BUILDER)?,
        b"java/lang/StringLatin1" => string_coding::LATIN1,
        b"java/lang/StringUTF16" => string_coding::UTF16,
        b"java/lang/StringCoding" => string_coding::CODING,
        b"java/lang/Math" => math::MATH,
        b"java/lang/StrictMath" => math::STRICT_MATH,
        b"java/lang/Integer" => math::INTEGER,
        b"java/lang/Long" => math::LONG,
        b"java/util/Arrays" => arrays::ARRAYS,
        b"jdk/internal/util/ArraysSupport" => arrays::SUPPORT,
        b"jdk/internal/reflect/MethodHandleAccessorFactory" => reflection::ACCESSORS,
        b"java/math/BigInteger" => big_integer::BIG_INTEGER,
        b"java/util/zip/CRC32C" => digests::CRC32C,
        b"sun/security/provider/DigestBase" => digests::DIGEST_BASE,
        b"sun/security/provider/SHA" | b"sun/security/provider/SHA2" | b"sun/security/provider/SHA5" => digests::SHA,
        b"java/util/Base64$Encoder" => base64::ENCODER,
        b"java/util/Base64$Decoder" => base64::DECODER,
        b"com/sun/crypto/provider/AESCrypt" => ciphers::AES,
        b"com/sun/crypto/provider/ElectronicCodeBook" => ciphers::CODE_BOOK,
        b"com/sun/crypto/provider/CipherBlockChaining" => ciphers::CHAINING,
        b"com/sun/crypto/provider/CounterMode" => ciphers::COUNTER,
        b"com/sun/crypto/provider/GHASH" => ciphers::GHASH,
        _ => return None,
    };
    table.iter().find_map(|shortcut| shortcut.for_method(method))
}
