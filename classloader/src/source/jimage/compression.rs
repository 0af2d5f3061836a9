//! Undoes `jlink --compress`: zlib, and constant-pool strings shared through the image's string table.

use merapi_classfile::{Reader, Tag};

use super::{Strings, big_endian, word};

const MAGIC: u32 = 0xCAFE_FAFA;
const HEADER_SIZE: usize = 29;
const SHARED_STRING: u8 = 23;
const SHARED_DESCRIPTOR: u8 = 25;

/// Expands a resource through each layer of compression that it has.
pub(super) fn expand(stored: &[u8], strings: Strings) -> Option<Vec<u8>> {
    let mut bytes = stored.to_vec();
    while word(&bytes, 0) == Some(MAGIC) {
        let (header, payload) = bytes.split_at_checked(HEADER_SIZE)?;
        let size = u64::from_ne_bytes(*header[12..].first_chunk()?) as usize;
        bytes = match strings.get(word(header, 5)? as usize)? {
            b"zip" => miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(payload, size).ok()?,
            b"compact-cp" => restore_constant_pool(payload, strings)?,
            _ => return None,
        };
    }
    Some(bytes)
}

fn restore_constant_pool(class: &[u8], strings: Strings) -> Option<Vec<u8>> {
    let mut reader = Reader::new(class);
    let mut restored = reader.take(8).ok()?.to_vec();
    let count = reader.u16().ok()?;
    restored.extend(count.to_be_bytes());
    let mut index = 1;
    while index < count {
        match reader.u8().ok()? {
            SHARED_STRING => push_text(&mut restored, shared_string(&mut reader, strings)?),
            SHARED_DESCRIPTOR => push_text(&mut restored, &shared_descriptor(&mut reader, strings)?),
            byte => {
                let tag = Tag::from_byte(byte)?;
                let start = reader.rest();
                tag.skip_entry(&mut reader).ok()?;
                restored.push(byte);
                restored.extend(&start[..start.len() - reader.rest().len()]);
                index += u16::from(tag.is_wide());
            }
        }
        index = index.checked_add(1)?;
    }
    restored.extend(reader.rest());
    Some(restored)
}

fn push_text(class: &mut Vec<u8>, text: &[u8]) {
    class.push(Tag::Utf8 as u8);
    class.extend((text.len() as u16).to_be_bytes());
    class.extend(text);
}

/// A descriptor is stored without its class names, each of which follows as a package and a simple name.
fn shared_descriptor(reader: &mut Reader<'_>, strings: Strings) -> Option<Vec<u8>> {
    let skeleton = shared_string(reader, strings)?;
    let names_size = compressed_int(reader)?;
    let mut names = Reader::new(reader.take(names_size).ok()?);
    let mut descriptor = Vec::new();
    for &byte in skeleton {
        descriptor.push(byte);
        if byte == b'L' && names_size > 0 {
            let package = shared_string(&mut names, strings)?;
            descriptor.extend(package);
            descriptor.extend((!package.is_empty()).then_some(b'/'));
            descriptor.extend(shared_string(&mut names, strings)?);
        }
    }
    Some(descriptor)
}

fn shared_string(reader: &mut Reader<'_>, strings: Strings) -> Option<&'static [u8]> {
    strings.get(compressed_int(reader)?)
}

/// Four bytes, unless the top bit is set: then the next two bits give the length.
fn compressed_int(reader: &mut Reader<'_>) -> Option<usize> {
    let first = usize::from(reader.u8().ok()?);
    let (high, length) = if first & 0x80 == 0 { (first, 4) } else { (first & 0x1F, first >> 5 & 3) };
    Some(big_endian(high, reader.take(length.checked_sub(1)?).ok()?))
}
