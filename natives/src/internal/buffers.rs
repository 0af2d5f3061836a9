//! Direct buffers over the VM's memory: performance counters and the runtime image.

use merapi_runtime::{Arg, Handle, Obj, Result, Root, Thread, args};

use crate::binding::{Binding, NativeClass, class, full, ignored, leaf};
use crate::linux::system::NANOS_PER_SECOND;
use crate::settings;

pub(super) const NATIVES: &[NativeClass] = &[
    class("jdk/internal/perf/Perf", PERF),
    class("jdk/internal/jimage/NativeImageBuffer", &[full("getNativeMap", image)]),
];

/// The counters are private to the process: there is no file for `jstat` to read.
const PERF: &[Binding] = &[
    ignored("registerNatives"),
    full("createLong", |thread: &mut Thread, _: &Root, _name: &Root, _: i32, _: i32, value: i64| {
        counter(thread, value.to_ne_bytes().to_vec())
    }),
    full("createByteArray", byte_counter),
    leaf("highResCounter", |thread: &Thread, _: Obj<'_>| thread.vm().started.elapsed().as_nanos() as i64),
    leaf("highResFrequency", |_: &Thread, _: Obj<'_>| NANOS_PER_SECOND),
];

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

fn counter(thread: &mut Thread, bytes: Vec<u8>) -> Result<Handle> {
    let bytes = bytes.leak();
    new_direct_buffer(thread, bytes.as_mut_ptr().expose_provenance(), bytes.len() as i64)
}

fn byte_counter(
    thread: &mut Thread,
    _: &Root,
    _name: &Root,
    _: i32,
    _: i32,
    value: &Root,
    capacity: i32,
) -> Result<Handle> {
    let mut bytes = thread.get(value).elements::<u8>().to_vec();
    bytes.resize(capacity.max(0) as usize + 1, 0);
    counter(thread, bytes)
}

/// Lends the library the VM's own mapping. For any other image, null has the library map the file itself.
fn image(thread: &mut Thread, path: String) -> Result<Option<Handle>> {
    let image = &settings().image;
    let bytes = (image.path() == path.as_str()).then(|| image.file());
    bytes.map(|bytes| new_direct_buffer(thread, bytes.as_ptr().expose_provenance(), bytes.len() as i64)).transpose()
}
