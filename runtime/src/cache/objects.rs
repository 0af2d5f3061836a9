//! A graph of the library's objects as bytes, in one form for all collectors.
//!
//! Objects are numbered from 1, and 0 is null. A piece holds the classes' names, then what it takes to allocate each
//! object, then the contents of those that have any, so that cycles need no special case.

use ahash::HashMap;
use borsh::{BorshDeserialize, BorshSerialize};
use merapi_archive::{append, decode};
use merapi_classfile::BasicType;
use merapi_classloader::{ClassKind, ClassRef, FieldRef, names};
use merapi_memory::Ref;

use crate::{Handle, Obj, Result, Thread};

/// How an object comes back. A class is a position among the names, and a length counts bytes that follow.
#[derive(BorshSerialize, BorshDeserialize)]
enum Origin {
    Instance {
        class: u16,
    },
    References {
        class: u16,
        length: u32,
    },
    Bytes {
        length: u32,
    },
    Text {
        coder: u8,
        is_interned: bool,
        length: u32,
    },
    /// It is read from a static field, as others compare it by identity.
    Constant {
        class: u16,
        field: u16,
    },
}

/// What the caller knows about the objects that it stores.
pub(super) trait Policy {
    /// The static field that gives an object in a later run, if one does. The error says why it cannot be stored.
    fn constant(&self, object: Obj<'_>) -> std::result::Result<Option<FieldRef>, String>;

    /// Whether a field belongs to this process, and so comes back null.
    fn omits(&self, field: FieldRef) -> bool;
}

fn instance_fields(class: ClassRef) -> impl Iterator<Item = FieldRef> {
    class.superclasses().flat_map(|class| class.fields()).filter(|field| !field.is_static())
}

struct Writer<'t> {
    objects: Vec<Obj<'t>>,
    numbers: HashMap<Ref, u32>,
    classes: Vec<ClassRef>,
    origins: Vec<u8>,
    contents: Vec<u8>,
}

/// The objects that `roots` reach. The roots come first, and are all different. The error says what stood in the way.
pub(super) fn write(roots: &[Obj<'_>], policy: &dyn Policy) -> std::result::Result<Vec<u8>, String> {
    let mut writer =
        Writer { objects: vec![], numbers: HashMap::default(), classes: vec![], origins: vec![], contents: vec![] };
    for &root in roots {
        writer.number(root);
    }
    let mut next = 0;
    while let Some(&object) = writer.objects.get(next) {
        writer.add(object, policy)?;
        next += 1;
    }
    let names: Vec<&[u8]> = writer.classes.iter().map(|class| class.name).collect();
    Ok([merapi_archive::encode(&(names, next as u32)), writer.origins, writer.contents].concat())
}

impl<'t> Writer<'t> {
    fn number(&mut self, object: Obj<'t>) -> u32 {
        *self.numbers.entry(object.reference()).or_insert_with(|| {
            self.objects.push(object);
            self.objects.len() as u32
        })
    }

    fn class(&mut self, class: ClassRef) -> u16 {
        self.classes.iter().position(|&known| known == class).unwrap_or_else(|| {
            self.classes.push(class);
            self.classes.len() - 1
        }) as u16
    }

    fn add_reference(&mut self, target: Option<Obj<'t>>) {
        let number = target.map_or(0, |target| self.number(target));
        append(&mut self.contents, &number);
    }

    fn add(&mut self, object: Obj<'t>, policy: &dyn Policy) -> std::result::Result<(), String> {
        let (thread, class) = (object.thread(), object.class());
        let is_plain = class.loader.is_boot()
            && !class.is_hidden()
            && !class.has_finalizer()
            && class.reference_strength().is_none()
            && class != thread.known().class;
        let mut bytes: &[u8] = &[];
        let origin = if class == thread.known().string {
            let (coder, text) = object.string_contents();
            bytes = text;
            Origin::Text { coder, is_interned: thread.is_interned(object), length: text.len() as u32 }
        } else if let Some(field) = policy.constant(object)? {
            Origin::Constant { class: self.class(field.class), field: field.index }
        } else {
            match class.kind {
                ClassKind::Array(BasicType::Byte) => {
                    bytes = object.elements();
                    Origin::Bytes { length: bytes.len() as u32 }
                }
                ClassKind::Array(BasicType::Reference) if is_plain => {
                    (0..object.length()).for_each(|index| self.add_reference(object.element(index)));
                    Origin::References { class: self.class(class), length: object.length() as u32 }
                }
                ClassKind::Declared if is_plain => {
                    instance_fields(class).for_each(|field| match field.ty {
                        BasicType::Reference => {
                            self.add_reference(object.get_ref(field).filter(|_| !policy.omits(field)))
                        }
                        _ => self
                            .contents
                            .extend_from_slice(&object.field_bits(field).to_le_bytes()[..size_of_field(field)]),
                    });
                    Origin::Instance { class: self.class(class) }
                }
                _ => return Err(format!("it holds a {class}")),
            }
        };
        append(&mut self.origins, &(origin, object.raw().header().hash()));
        self.origins.extend_from_slice(bytes);
        Ok(())
    }
}

fn size_of_field(field: FieldRef) -> usize {
    field.ty.primitive_size().unwrap_or(size_of::<u32>())
}

/// Objects that have come back.
pub(super) struct Restored {
    /// An array of them all, by number.
    table: Handle,
    /// Their classes, which have been loaded and have yet to be initialised.
    pub(super) classes: Vec<ClassRef>,
}

impl Restored {
    pub(super) fn root<'t>(&self, thread: &'t Thread, position: usize) -> Obj<'t> {
        thread.get(&self.table).element(position + 1).expect("the roots come first")
    }
}

/// A piece has passed its checksum, and this same build wrote it.
fn next<T: BorshDeserialize>(piece: &mut &[u8]) -> T {
    decode(piece).expect("a stored graph is whole")
}

fn next_bytes<'p>(piece: &mut &'p [u8], length: usize) -> &'p [u8] {
    piece.split_off(..length).expect("a stored graph is whole")
}

impl Thread {
    /// Allocates the objects that [`write`] stored. `None` if a constant already has another identity hash.
    pub(super) fn restore_objects(&mut self, mut piece: &[u8]) -> Result<Option<Restored>> {
        let (names, count): (Vec<Vec<u8>>, u32) = next(&mut piece);
        let classes = names.iter().map(|name| self.boot_class(&names::text(name))).collect::<Result<Vec<_>>>()?;
        let table = self.new_array_of(self.known().object, count as usize + 1)?;
        let mut with_contents = Vec::new();
        for number in 1..=count {
            let (origin, hash): (Origin, u32) = next(&mut piece);
            if let Origin::Instance { class } | Origin::References { class, .. } = origin {
                with_contents.push((number, class));
            }
            let Some(object) = self.make(origin, &classes, &mut piece)? else { return Ok(None) };
            let object = self.get(&object);
            if hash != 0 && object.raw().identity_hash(|| hash) != hash {
                return Ok(None);
            }
            self.get(&table).set_element(number as usize, object);
        }
        let fields: Vec<Vec<FieldRef>> = classes.iter().map(|class| instance_fields(class).collect()).collect();
        let all = self.get(&table);
        let numbered = |piece: &mut &[u8]| all.element(next::<u32>(piece) as usize);
        for (number, class) in with_contents {
            let object = all.element(number as usize).expect("every object has been made");
            if object.class().is_array() {
                (0..object.length()).for_each(|index| object.set_element(index, numbered(&mut piece)));
            }
            for &field in &fields[usize::from(class)] {
                if field.ty == BasicType::Reference {
                    object.set_ref(field, numbered(&mut piece));
                } else {
                    let bytes = next_bytes(&mut piece, size_of_field(field));
                    object.set_field_bits(field, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
                }
            }
        }
        Ok(Some(Restored { table, classes }))
    }

    fn make(&mut self, origin: Origin, classes: &[ClassRef], piece: &mut &[u8]) -> Result<Option<Handle>> {
        let class = |position: u16| classes[usize::from(position)];
        match origin {
            Origin::Instance { class: position } => self.allocate(class(position)),
            Origin::References { class: position, length } => self.new_array(class(position), length as i32),
            Origin::Bytes { length } => self.new_array_from(next_bytes(piece, length as usize)),
            Origin::Text { coder, is_interned, length } => {
                let text = next_bytes(piece, length as usize);
                if is_interned { self.intern_encoded(coder, text) } else { self.new_encoded_string(coder, text) }
            }
            Origin::Constant { class: position, field } => {
                let holder = class(position);
                self.initialize(holder)?;
                return Ok(self.mirror(holder).get_ref(&holder.fields()[usize::from(field)]).map(Obj::handle));
            }
        }
        .map(Some)
    }
}
