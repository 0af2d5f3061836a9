//! Safe access to objects.
#![allow(unsafe_code)]

use merapi_classfile::BasicType;
use merapi_classloader::{ClassKind, ClassRef, Dispatch, FieldRef};
use merapi_memory::layout::ARRAY_DATA_OFFSET;
use merapi_memory::{Object, Ref, Slot};

use crate::{Handle, Root, Thread};

/// An object that is not rooted. It borrows its thread, and so ends before anything can collect.
///
/// Its accessors check the object's class and panic on a mismatch, which is a bug in the VM: check what a Java program
/// supplies first.
#[derive(Clone, Copy)]
pub struct Obj<'t> {
    raw: Object,
    thread: &'t Thread,
}

/// A Rust type that stands for a primitive Java type.
///
/// # Safety
/// It has the size of each type that it accepts, and any bits that such a field or element holds are valid for it.
pub unsafe trait Primitive: Copy + 'static {
    /// The Java type.
    const TYPE: BasicType;

    /// Whether it can view values of `ty`.
    fn accepts(ty: BasicType) -> bool {
        ty == Self::TYPE
    }

    /// Reads a value.
    ///
    /// # Safety
    /// `place` is readable and aligned.
    unsafe fn read(place: *const Self) -> Self {
        // SAFETY: the caller vouches for the place.
        unsafe { place.read_volatile() }
    }
}

macro_rules! primitives {
    ($($rust:ty = $java:ident),*) => {$(
        // SAFETY: the sizes agree, and any bits are valid.
        unsafe impl Primitive for $rust {
            const TYPE: BasicType = BasicType::$java;
        }
    )*};
}

primitives!(i8 = Byte, u16 = Char, i16 = Short, i32 = Int, i64 = Long, f32 = Float, f64 = Double);

// SAFETY: both are one byte, and any bits are valid.
unsafe impl Primitive for u8 {
    const TYPE: BasicType = BasicType::Byte;

    fn accepts(ty: BasicType) -> bool {
        matches!(ty, BasicType::Byte | BasicType::Boolean)
    }
}

// SAFETY: one byte, which `read` tests rather than trusts. `Obj::elements` refuses it.
unsafe impl Primitive for bool {
    const TYPE: BasicType = BasicType::Boolean;

    unsafe fn read(place: *const bool) -> bool {
        // SAFETY: the caller vouches for the place.
        unsafe { place.cast::<u8>().read_volatile() != 0 }
    }
}

/// Names a field: a [`FieldRef`], or the name of an instance field of a library class, which is searched for each time.
pub trait FieldKey {
    /// The field, for an object of `class`.
    fn field_of(self, class: ClassRef) -> FieldRef;
}

impl FieldKey for FieldRef {
    #[inline(always)]
    fn field_of(self, _: ClassRef) -> FieldRef {
        self
    }
}

impl FieldKey for &str {
    fn field_of(self, class: ClassRef) -> FieldRef {
        class.field(self).unwrap_or_else(|| panic!("{class} has no field {self}"))
    }
}

impl Thread {
    /// The object that a root holds.
    #[inline(always)]
    pub fn get(&self, root: &Root) -> Obj<'_> {
        // SAFETY: a root always holds a current reference.
        unsafe { self.wrap(root.reference()) }
    }

    /// The object that a reference names.
    ///
    /// # Safety
    /// The reference was read from a root or a reachable object since this thread could last collect.
    #[inline(always)]
    pub unsafe fn wrap(&self, reference: Ref) -> Obj<'_> {
        // SAFETY: the caller vouches for the reference, and the result ends before the next collection.
        Obj { raw: unsafe { self.mutator().object(reference) }, thread: self }
    }

    /// The object that the bits of a slot or a result name, unless they are null.
    ///
    /// # Safety
    /// As for [`Thread::wrap`].
    #[inline(always)]
    pub unsafe fn wrap_bits(&self, bits: u32) -> Option<Obj<'_>> {
        // SAFETY: the caller vouches for the reference.
        Ref::from_bits(bits).map(|reference| unsafe { self.wrap(reference) })
    }

    /// What a slot holds.
    ///
    /// # Safety
    /// Collectors update the slot, and something holds its object strongly: a root cell of a live class will do.
    #[inline(always)]
    pub unsafe fn read_root(&self, slot: &Slot) -> Option<Obj<'_>> {
        // SAFETY: the caller vouches for the slot.
        self.mutator().load(slot).map(|reference| unsafe { self.wrap(reference) })
    }

    /// What a weak root or a referent holds, which the read keeps alive.
    ///
    /// # Safety
    /// Collectors update or clear the slot.
    #[inline(always)]
    pub unsafe fn read_weak(&self, slot: &Slot) -> Option<Obj<'_>> {
        // SAFETY: the caller vouches for the slot.
        self.mutator().load_weak(slot).map(|reference| unsafe { self.wrap(reference) })
    }
}

impl<'t> Obj<'t> {
    /// The thread that the object borrows.
    #[inline(always)]
    pub fn thread(self) -> &'t Thread {
        self.thread
    }

    /// The decoded reference, for the access module of `memory`.
    #[inline(always)]
    pub fn raw(self) -> Object {
        self.raw
    }

    /// The compressed reference.
    #[inline(always)]
    pub fn reference(self) -> Ref {
        self.thread.mutator().base().encode(self.raw.address())
    }

    /// Roots the object.
    #[inline]
    pub fn handle(self) -> Handle {
        self.thread.handles.add(self.reference())
    }

    /// The dispatch entry of the object's class.
    #[inline(always)]
    pub fn dispatch(self) -> &'static Dispatch {
        // SAFETY: a live object keeps its class loaded.
        unsafe { self.thread.dispatch(self.raw.shape()) }
    }

    /// The object's class.
    #[inline(always)]
    pub fn class(self) -> ClassRef {
        // SAFETY: a live object keeps its class loaded.
        unsafe { self.dispatch().class().unwrap_unchecked() }
    }

    /// `instanceof`.
    #[inline]
    pub fn is_instance_of(self, class: ClassRef) -> bool {
        self.dispatch().is_subtype_of(class.dispatch)
    }

    /// `System.identityHashCode`.
    #[inline]
    pub fn identity_hash(self) -> u32 {
        self.raw.identity_hash(|| self.thread.next_random())
    }

    /// The class that this object is the mirror of, if it is a `java.lang.Class`.
    #[inline]
    pub fn as_class(self) -> Option<ClassRef> {
        let known = self.thread.known();
        let place = (self.raw.address() + known.mirror_class.offset as usize).as_ptr::<Option<ClassRef>>();
        // SAFETY: the VM alone writes this field of a mirror, with the class that the mirror keeps loaded.
        if self.raw.shape() == known.class.id { unsafe { *place } } else { None }
    }

    /// Where a field is. For a static field this object must be its class's mirror.
    #[inline(always)]
    fn place<T>(self, key: impl FieldKey, accepts: impl Fn(BasicType) -> bool) -> *mut T {
        let field = key.field_of(self.class());
        let has_field =
            if field.is_static() { self.as_class() == Some(field.class) } else { self.is_instance_of(field.class) };
        assert!(has_field && accepts(field.ty), "{field} does not suit this access to a {}", self.class());
        (self.raw.address() + field.offset as usize).as_ptr()
    }

    /// Reads a primitive field.
    #[inline]
    pub fn get<T: Primitive>(self, key: impl FieldKey) -> T {
        // SAFETY: the object has a field of that type there.
        unsafe { T::read(self.place(key, T::accepts)) }
    }

    /// Writes a primitive field.
    #[inline]
    pub fn set<T: Primitive>(self, key: impl FieldKey, value: T) {
        // SAFETY: the object has a field of that type there.
        unsafe { self.place::<T>(key, T::accepts).write_volatile(value) }
    }

    /// The slot of a reference field, for the access module of `memory`.
    #[inline]
    pub fn slot(self, key: impl FieldKey) -> &'t Slot {
        // SAFETY: the object has a reference field there, and does not move while it borrows the thread.
        unsafe { &*self.place(key, |ty| ty == BasicType::Reference) }
    }

    /// Reads a reference field.
    #[inline]
    pub fn get_ref(self, key: impl FieldKey) -> Option<Obj<'t>> {
        // SAFETY: the slot is a field of a reachable object.
        unsafe { self.thread.read_root(self.slot(key)) }
    }

    /// Writes a reference field. The caller answers for the value's class.
    #[inline]
    pub fn set_ref<'v>(self, key: impl FieldKey, value: impl Into<Option<Obj<'v>>>) {
        self.thread.mutator().store(self.raw, self.slot(key), value.into().map(Obj::reference));
    }

    /// `Reference.get`: the referent, which the read keeps alive.
    #[inline]
    pub fn referent(self) -> Option<Obj<'t>> {
        // SAFETY: collectors update or clear a referent.
        unsafe { self.thread.read_weak(self.slot(self.thread.known().referent)) }
    }

    /// An array's length.
    #[inline]
    pub fn length(self) -> usize {
        assert!(self.class().is_array(), "a {} has no length", self.class());
        // SAFETY: the object is an array.
        unsafe { self.raw.length() as usize }
    }

    /// The elements of an array whose type `accepts` takes.
    #[inline(always)]
    fn data<T>(self, accepts: impl Fn(BasicType) -> bool) -> *mut [T] {
        let class = self.class();
        assert!(matches!(class.kind, ClassKind::Array(ty) if accepts(ty)), "{class} is not that kind of array");
        std::ptr::slice_from_raw_parts_mut((self.raw.address() + ARRAY_DATA_OFFSET).as_ptr(), self.length())
    }

    /// The elements of a primitive array; of a `boolean[]` as `u8`. Other threads may be writing them.
    #[inline]
    pub fn elements<T: Primitive>(self) -> &'t [T] {
        // SAFETY: the array has elements of that size, any bits are valid for them, and it does not move meanwhile.
        unsafe { &*self.data(|ty| T::accepts(ty) && T::TYPE != BasicType::Boolean) }
    }

    /// Overwrites the elements of a primitive array from `start` on.
    #[inline]
    pub fn write_elements<T: Primitive>(self, start: usize, values: &[T]) {
        let data = self.data::<T>(T::accepts);
        assert!(start <= data.len() && values.len() <= data.len() - start);
        // SAFETY: the range lies inside the array.
        unsafe { std::ptr::copy(values.as_ptr(), data.cast::<T>().add(start), values.len()) };
    }

    /// The slots of a reference array, for the access module of `memory`.
    #[inline]
    pub fn element_slots(self) -> &'t [Slot] {
        // SAFETY: the array has that many slots, and does not move while it borrows the thread.
        unsafe { &*self.data(|ty| ty == BasicType::Reference) }
    }

    /// An element of a reference array.
    #[inline]
    pub fn element(self, index: usize) -> Option<Obj<'t>> {
        // SAFETY: the slot is an element of a reachable array.
        unsafe { self.thread.read_root(&self.element_slots()[index]) }
    }

    /// Writes an element of a reference array. The caller answers for the value's class.
    #[inline]
    pub fn set_element<'v>(self, index: usize, value: impl Into<Option<Obj<'v>>>) {
        self.thread.mutator().store(self.raw, &self.element_slots()[index], value.into().map(Obj::reference));
    }
}

impl PartialEq for Obj<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}
