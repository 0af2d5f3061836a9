//! Writing the heap, its classes and the threads' stacks in the HPROF format. An object's id is its address.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Instant;

use merapi_classfile::BasicType;
use merapi_classloader::{ClassKind, ClassRef, FieldRef};
use merapi_memory::layout::ARRAY_DATA_OFFSET;
use merapi_memory::{Cause, Object, Slot};
use merapi_runtime::{Frame, Inspection, Obj, Thread};

use super::hprof::{Item, MOST_RECORD_BYTES, Record, Writer, type_of};

/// The trace, with no frames, that stands for where every object was allocated.
const NO_TRACE: u32 = 1;
const UNKNOWN_FRAME: u32 = u32::MAX;

/// Writes a new file that only the process's owner can read, and describes it. For `only_live` it collects first.
pub(crate) fn dump_heap(thread: &mut Thread, path: &Path, only_live: bool) -> Result<String, String> {
    let (began, name) = (Instant::now(), path.display());
    let file = File::options().write(true).create_new(true).mode(0o600).open(path);
    let out = Writer::new(file.map_err(|error| format!("Unable to create {name}: {error}"))?);
    if only_live {
        thread.collect(Cause::HeapInspection);
    }
    let written = thread.inspect_heap(|heap| Dump { heap, thread: heap.reader(), out, layouts: Vec::new() }.write());
    let bytes = written.map_err(|error| format!("The heap dump {name} is incomplete: {error}"))?;
    let seconds = began.elapsed().as_secs_f64();
    Ok(format!("Dumping heap to {name} ...\nHeap dump file created [{bytes} bytes in {seconds:.3} secs]\n"))
}

struct Dump<'a> {
    heap: &'a Inspection<'a>,
    thread: &'a Thread,
    out: Writer,
    /// By shape: the fields of an instance, its own class's first.
    layouts: Vec<Vec<FieldRef>>,
}

fn id(object: Option<Obj<'_>>) -> u64 {
    object.map_or(0, |object| object.raw().address().0 as u64)
}

fn instance_fields(class: ClassRef) -> impl Iterator<Item = FieldRef> {
    class.fields().iter().filter(|field| !field.is_static())
}

fn dumped_bytes(fields: &[FieldRef]) -> usize {
    fields.iter().map(|field| type_of(field.ty).1).sum()
}

/// A class's number, which is never 0.
fn serial(class: ClassRef) -> u32 {
    class.id.0 + 1
}

impl Dump<'_> {
    fn write(mut self) -> std::io::Result<u64> {
        let (heap, known) = (self.heap, self.thread.known());
        let mut classes = self.thread.vm().registry.classes();
        classes.retain(|class| !class.is_primitive());
        self.out.record(Record::Trace, 12).u32(NO_TRACE).u32(0).u32(0);
        let statics: Vec<_> = classes.iter().map(|class| self.declare_class(class)).collect();
        let threads: Vec<_> = (1..).zip(heap.threads().filter(|thread| thread.carrier_thread().is_some())).collect();
        let mut frames = 0;
        threads.iter().for_each(|&(number, thread)| self.write_trace(number, thread, &mut frames));

        classes.iter().zip(statics).for_each(|(class, statics)| self.write_class(class, &statics));
        // The mirror of a primitive type, or of a class that is still being defined, is an instance like any other.
        let written: HashSet<u64> = classes.iter().map(|class| self.class_id(class)).collect();
        heap.for_each_object(|class, object| match class.kind {
            ClassKind::Array(ty) => self.write_array(class, ty, object),
            _ if class == known.class && written.contains(&(object.address().0 as u64)) => {}
            _ => self.write_instance(class, object),
        });

        for class in classes.iter().filter(|class| class.arena.is_permanent()) {
            let class = self.class_id(class);
            self.out.item(Item::ClassRoot, 0).id(class);
        }
        heap.for_each_global_root(|root| _ = self.out.item(Item::GlobalRoot, 0).id(id(Some(root))).id(0));
        for (number, thread) in threads {
            self.out.item(Item::ThreadRoot, 0).id(id(thread.carrier_thread())).u32(number).u32(NO_TRACE + number);
            heap.for_each_root_of(thread, |root| {
                self.out.item(Item::FrameRoot, 0).id(id(Some(root))).u32(number).u32(UNKNOWN_FRAME);
            });
        }
        self.out.finish()
    }

    fn class_id(&self, class: ClassRef) -> u64 {
        id(Some(self.thread.mirror(class)))
    }

    /// The id in a slot, which is not followed: a dead object's may lead nowhere.
    fn id_in(&self, slot: &Slot) -> u64 {
        slot.get().map_or(0, |reference| self.thread.vm().heap().base().decode(reference).0 as u64)
    }

    /// Writes the class's names. Returns its static fields, with their names' ids. Those in angle brackets are the
    /// fields of its `java.lang.Class`, for which the format has no place, and without which what they keep alive
    /// would look like garbage.
    fn declare_class(&mut self, class: ClassRef) -> Vec<(u64, FieldRef)> {
        let (name, class_id, mirror) = (self.out.text(class.name), self.class_id(class), self.thread.mirror(class));
        self.out.record(Record::LoadClass, 24).u32(serial(class)).id(class_id).u32(NO_TRACE).id(name);
        let shape = class.id.0 as usize;
        self.layouts.resize(self.layouts.len().max(shape + 1), Vec::new());
        self.layouts[shape] = class.superclasses().flat_map(instance_fields).collect();

        let named: Vec<_> = class.fields().iter().map(|field| (self.out.text(field.name()), field)).collect();
        let of_mirror = instance_fields(mirror.class()).chain(mirror.class().field("vmKeptAlive"));
        let set = of_mirror.filter(|field| field.ty == BasicType::Reference && mirror.get_ref(*field).is_some());
        let bracketed = set.map(|field| (self.out.text(&[b"<", field.name(), b">"].concat()), field));
        named.into_iter().filter(|(_, field)| field.is_static()).chain(bracketed).take(u16::MAX.into()).collect()
    }

    fn write_trace(&mut self, number: u32, thread: &Thread, frames_so_far: &mut u64) {
        const NATIVE_LINE: i32 = -3;
        let (frames, first) = (thread.frames(usize::MAX, |frame| !frame.method.is_hidden()), *frames_so_far + 1);
        for &frame @ Frame { method, .. } in &frames {
            let file = method.pool.file;
            let source = file.attributes.source_file(&file.pool).ok().flatten().unwrap_or(b"Unknown Source");
            let [name, descriptor, source] =
                [method.name(), method.member.descriptor, source].map(|text| self.out.text(text));
            let line = if method.is_native() { NATIVE_LINE } else { frame.line() };
            *frames_so_far += 1;
            self.out.record(Record::Frame, 40).id(*frames_so_far).id(name).id(descriptor).id(source);
            self.out.u32(serial(method.class)).u32(line as u32);
        }
        self.out
            .record(Record::Trace, 12 + 8 * frames.len())
            .u32(NO_TRACE + number)
            .u32(number)
            .u32(frames.len() as u32);
        (first..=*frames_so_far).for_each(|frame| _ = self.out.id(frame));
    }

    fn write_class(&mut self, class: ClassRef, statics: &[(u64, FieldRef)]) {
        let mirror = self.thread.mirror(class);
        let superclass = class.superclass.map_or(0, |parent| self.class_id(parent));
        let (loader, domain) = (self.thread.loader_object(class.loader), mirror.get_ref("protectionDomain"));
        let fields: Vec<_> = instance_fields(class).map(|field| (self.out.text(field.name()), field)).collect();
        self.out.item(Item::Class, 0).id(id(Some(mirror))).u32(NO_TRACE).id(superclass).id(id(loader));
        // No signers, and after the domain two reserved ids.
        self.out.id(0).id(id(domain)).id(0).id(0).u32(dumped_bytes(&self.layouts[class.id.0 as usize]) as u32);
        // No constants.
        self.out.u16(0).u16(statics.len());
        for &(name, field) in statics {
            self.out.id(name).bytes(&[type_of(field.ty).0]);
            self.write_field(mirror.raw(), field);
        }
        self.out.u16(fields.len());
        fields.into_iter().for_each(|(name, field)| _ = self.out.id(name).bytes(&[type_of(field.ty).0]));
    }

    /// `object` has the field: it is an instance of its class or, for a static field, that class's mirror.
    fn write_field(&mut self, object: Object, field: FieldRef) {
        let (place, size) = (object.address() + field.offset as usize, type_of(field.ty).1);
        // SAFETY: the object has a field of that type there, and the world is stopped.
        let bits = unsafe {
            match (field.ty, size) {
                (BasicType::Reference, _) => self.id_in(Slot::at(place)),
                (_, 1) => place.as_ptr::<u8>().read().into(),
                (_, 2) => place.as_ptr::<u16>().read().into(),
                (_, 4) => place.as_ptr::<u32>().read().into(),
                _ => place.as_ptr::<u64>().read(),
            }
        };
        self.out.value(bits, size);
    }

    fn write_instance(&mut self, class: ClassRef, object: Object) {
        let Some(fields) = self.layouts.get_mut(class.id.0 as usize).map(std::mem::take) else { return };
        let (class_id, bytes) = (self.class_id(class), dumped_bytes(&fields));
        self.out.item(Item::Instance, bytes).id(object.address().0 as u64).u32(NO_TRACE).id(class_id).u32(bytes as u32);
        fields.iter().for_each(|field| self.write_field(object, field));
        self.layouts[class.id.0 as usize] = fields;
    }

    /// An array that is too long for a record loses its end.
    fn write_array(&mut self, class: ClassRef, ty: BasicType, array: Object) {
        const HEADER_BYTES: u64 = 64;
        let ((code, size), data) = (type_of(ty), array.address() + ARRAY_DATA_OFFSET);
        // SAFETY: the object is an array.
        let length = (unsafe { array.length() } as usize).min((MOST_RECORD_BYTES - HEADER_BYTES) as usize / size);
        let (kind, class_id) =
            (if ty == BasicType::Reference { Item::ObjectArray } else { Item::PrimitiveArray }, self.class_id(class));
        self.out.item(kind, length * size).id(array.address().0 as u64).u32(NO_TRACE).u32(length as u32);
        if ty == BasicType::Reference {
            self.out.id(class_id);
            // SAFETY: the array has that many slots, and the world is stopped.
            for slot in unsafe { std::slice::from_raw_parts(data.as_ptr::<Slot>(), length) } {
                let element = self.id_in(slot);
                self.out.id(element);
            }
            return;
        }
        self.out.bytes(&[code]);
        // SAFETY: the array has that many elements of that size, and the world is stopped.
        let elements = unsafe { std::slice::from_raw_parts(data.as_ptr::<u8>(), length * size) };
        for chunk in elements.chunks(8 << 10) {
            let mut swapped = chunk.to_vec();
            swapped.chunks_exact_mut(size).for_each(<[u8]>::reverse);
            self.out.bytes(&swapped);
        }
    }
}
