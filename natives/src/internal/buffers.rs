//! Direct buffers over the VM's memory, such as the runtime image.

use merapi_runtime::{Arg, Handle, Obj, Result, Thread, args};

use crate::binding::{NativeClass, class, full};
use crate::settings;

pub(super) const NATIVES: &[NativeClass] =
    &[class("jdk/internal/jimage/NativeImageBuffer", &[full("getNativeMap", image)])];

/// A `ByteBuffer` over memory that the library will not free.
pub(crate) fn new_direct_buffer(thread: &mut Thread, address: usize, capacity: i64) -> Result<Handle> {
    let class = thread.boot_class("java/nio/DirectByteBuffer")?;
    let takes_long = class.method(b"<init>", b"(JJ)V").is_some();
    let (descriptor, capacity) =
        if takes_long { ("(JJ)V", Arg::Long(capacity)) } else { ("(JI)V", Arg::Int(capacity as i32)) };
    thread.construct(class, descriptor, args![address as i64, capacity])
}

/// The address and the capacity of a direct buffer.
pub(crate) fn direct_buffer_range(buffer: Obj<'_>) -> Option<(usize, usize)> {
    let is_direct = buffer.class().all_interfaces.iter().any(|interface| interface.name == b"sun/nio/ch/DirectBuffer");
    let class = buffer.class().superclasses().find(|class| is_direct && class.name == b"java/nio/Buffer")?;
    Some((buffer.get::<i64>(class.field("address")?) as usize, buffer.get::<i32>(class.field("capacity")?) as usize))
}

/// Lends the library the VM's own mapping. For any other image, null has the library map the file itself.
fn image(thread: &mut Thread, path: String) -> Result<Option<Handle>> {
    let image = &settings().image;
    let bytes = (image.path() == path.as_str()).then(|| image.file());
    bytes.map(|bytes| new_direct_buffer(thread, bytes.as_ptr().expose_provenance(), bytes.len() as i64)).transpose()
}
