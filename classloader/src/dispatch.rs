//! What type checks and calls read: one cache line per class, in a flat table indexed by shape id.
#![allow(unsafe_code)]

use std::mem::offset_of;
use std::sync::atomic::{AtomicU16, AtomicU32, Ordering::Relaxed};

use merapi_memory::{ShapeId, Zeroable};

use crate::{Class, ClassKind, ClassRef, Link, LinkError, Method, MethodRef};

/// How many levels of superclasses have a fixed place.
const DISPLAY: usize = 7;
const HASHED: u16 = DISPLAY as u16;
const BY_COMPONENT: u16 = HASHED + 1;
/// Keeps a table's mask within 16 bits.
const MAX_HASHED_SUPERTYPES: usize = 1 << 15;

/// How to test whether some class is a subtype of a given one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubtypeCheck {
    /// It is if this entry of its display holds the given class's id.
    Display(usize),
    /// It is if the given class, an interface or a deep class, is among its [`Supertype`]s.
    Hashed,
    /// The given class is an array class or a primitive type: compare ids, then components.
    ByComponent,
}

/// An entry of a class's table of interfaces and deep superclasses. The table is at most half full, and a search
/// starts at `id & mask` and goes upward, wrapping round, until it finds the id or 0.
#[repr(C)]
#[derive(Default)]
pub struct Supertype {
    /// The supertype's id, or 0.
    pub id: u32,
    /// The first of the class's implementations of the interface's methods, by [`Method::table_index`]. Each is null
    /// until [`Dispatch::implement`] fills it.
    pub methods: Link<Link<Method>>,
}

/// A class's entry in the dispatch table. It is written before the class has an instance.
#[repr(C, align(64))]
pub struct Dispatch {
    display: [AtomicU32; DISPLAY],
    id: AtomicU32,
    component: AtomicU32,
    check: AtomicU16,
    mask: AtomicU16,
    class: Link<Class>,
    vtable: Link<Link<Method>>,
    supertypes: Link<Supertype>,
}

// SAFETY: all of it is atomic integers and pointers, for which zero is valid.
unsafe impl Zeroable for Dispatch {}

impl Dispatch {
    /// An entry takes `1 << SHIFT` bytes.
    pub const SHIFT: u32 = size_of::<Dispatch>().trailing_zeros();
    /// The offset of the 32-bit ids of the superclasses, from `Object` down.
    pub const DISPLAY_OFFSET: usize = offset_of!(Dispatch, display);
    /// The offset of a 16-bit number that, capped at [`Dispatch::OWN_ID_DEPTH`], says where in a subtype's display to
    /// look for this class first.
    pub const CHECK_OFFSET: usize = offset_of!(Dispatch, check);
    /// The class's own id follows its display, as if at this depth.
    pub const OWN_ID_DEPTH: usize = DISPLAY;
    /// The offset of the 32-bit id of an array class's component type, or 0.
    pub const COMPONENT_OFFSET: usize = offset_of!(Dispatch, component);
    /// The offset of the 16-bit mask of the table of [`Supertype`]s.
    pub const MASK_OFFSET: usize = offset_of!(Dispatch, mask);
    /// The offset of the pointer to the [`Class`].
    pub const CLASS_OFFSET: usize = offset_of!(Dispatch, class);
    /// The offset of the pointer to the pointers to the virtual [`Method`]s.
    pub const VTABLE_OFFSET: usize = offset_of!(Dispatch, vtable);
    /// The offset of the pointer to the table of [`Supertype`]s.
    pub const SUPERTYPES_OFFSET: usize = offset_of!(Dispatch, supertypes);

    /// Fills the entry for `class`, whose vtable is built.
    pub(crate) fn fill(&self, class: ClassRef) -> Result<(), LinkError> {
        let mut chain: Vec<ClassRef> = class.superclasses().collect();
        chain.reverse();
        let check = match class.kind {
            ClassKind::Declared if class.is_interface() => HASHED,
            ClassKind::Declared => (chain.len() - 1).min(DISPLAY) as u16,
            _ => BY_COMPONENT,
        };
        if class.is_interface() || check == BY_COMPONENT {
            chain.pop();
        }
        for (depth, cell) in self.display.iter().enumerate() {
            cell.store(chain.get(depth).map_or(0, |parent| parent.id.0), Relaxed);
        }
        let own = class.is_interface().then_some(&class);
        let hashed: Vec<ClassRef> =
            chain.iter().skip(DISPLAY).chain(class.all_interfaces).chain(own).copied().collect();
        if hashed.len() > MAX_HASHED_SUPERTYPES {
            return Err(LinkError::linkage(format!("{class} has more than {MAX_HASHED_SUPERTYPES} supertypes")));
        }
        let table = hash_supertypes(class, &hashed);
        self.id.store(class.id.0, Relaxed);
        self.component.store(class.component.map_or(0, |component| component.id.0), Relaxed);
        self.check.store(check, Relaxed);
        self.mask.store((table.len() - 1) as u16, Relaxed);
        self.supertypes.set(table.first());
        self.vtable.set(class.vtable().first());
        self.class.set(Some(class));
        Ok(())
    }

    pub(crate) fn clear(&self) {
        self.class.set(None);
    }

    /// The class, unless the id is unused.
    #[inline(always)]
    pub fn class(&self) -> Option<ClassRef> {
        self.class.get()
    }

    /// The class's id.
    #[inline(always)]
    pub fn id(&self) -> ShapeId {
        ShapeId(self.id.load(Relaxed))
    }

    /// How to test for a subtype of this class.
    #[inline(always)]
    pub fn check(&self) -> SubtypeCheck {
        match self.check.load(Relaxed) {
            depth if depth < HASHED => SubtypeCheck::Display(depth.into()),
            HASHED => SubtypeCheck::Hashed,
            _ => SubtypeCheck::ByComponent,
        }
    }

    /// An array class's component type.
    #[inline(always)]
    pub fn component(&self) -> Option<&Dispatch> {
        let (own, component) = (self.id.load(Relaxed) as isize, self.component.load(Relaxed) as isize);
        // SAFETY: both entries lie in one table, at their ids.
        (component != 0).then(|| unsafe { &*std::ptr::from_ref(self).offset(component - own) })
    }

    /// Whether a value of this type may be assigned to a variable of type `other`.
    #[inline(always)]
    pub fn is_subtype_of(&self, other: &Dispatch) -> bool {
        let (mut sub, mut target) = (self, other);
        loop {
            match target.check() {
                SubtypeCheck::Display(depth) => return sub.display[depth].load(Relaxed) == target.id().0,
                SubtypeCheck::Hashed => return sub.supertype(target.id()).is_some(),
                SubtypeCheck::ByComponent if std::ptr::eq(sub, target) => return true,
                SubtypeCheck::ByComponent => match (sub.component(), target.component()) {
                    (Some(inner), Some(inner_target)) => (sub, target) = (inner, inner_target),
                    _ => return false,
                },
            }
        }
    }

    /// Whether the superclass at `depth`, from [`SubtypeCheck::Display`], is the class `id`.
    #[inline(always)]
    pub fn has_ancestor(&self, depth: usize, id: ShapeId) -> bool {
        self.display.get(depth).is_some_and(|ancestor| ancestor.load(Relaxed) == id.0)
    }

    /// The entry for an interface or deep superclass, if the class has that supertype.
    #[inline(always)]
    pub fn supertype(&self, id: ShapeId) -> Option<&'static Supertype> {
        let (table, mask) = (self.supertypes.as_ptr(), u32::from(self.mask.load(Relaxed)));
        let mut position = id.0;
        loop {
            // SAFETY: only filled entries are handed out, and their table has `mask + 1` elements.
            let entry = unsafe { &*table.add((position & mask) as usize) };
            match entry.id {
                found if found == id.0 => return Some(entry),
                0 => return None,
                _ => position += 1,
            }
        }
    }

    /// The virtual method at `index`.
    ///
    /// # Safety
    /// `index` is the table index of a method of this class or a superclass.
    #[inline(always)]
    pub unsafe fn virtual_method(&self, index: usize) -> MethodRef {
        // SAFETY: the caller vouches for the index, and a vtable has no empty slot.
        unsafe { (*self.vtable.as_ptr().add(index)).get().unwrap_unchecked() }
    }

    /// The class's implementation of method `index` of `interface`, if it has one and that has been selected.
    ///
    /// # Safety
    /// `index` is the table index of a method of that interface, and the class is not abstract.
    #[inline(always)]
    pub unsafe fn interface_method(&self, interface: ShapeId, index: usize) -> Option<MethodRef> {
        // SAFETY: the table of a class that can have instances has a link for each method of the interface.
        unsafe { (*self.supertype(interface)?.methods.as_ptr().add(index)).get() }
    }

    /// Where the class keeps its implementation of the interface method `resolved`.
    fn implementation_link(&self, resolved: MethodRef) -> Option<&Link<Method>> {
        let first = self.supertype(resolved.class.id)?.methods.as_ptr();
        let index = resolved.table_index().filter(|_| resolved.class.is_interface() && !first.is_null())?;
        // SAFETY: where an entry has links, it has one for each method of the interface.
        Some(unsafe { &*first.add(index) })
    }

    /// The implementation of the interface method `resolved`, if it has been selected.
    pub fn implementation(&self, resolved: MethodRef) -> Option<MethodRef> {
        self.implementation_link(resolved)?.get()
    }

    /// Records that calls of the interface method `resolved` run `selected`.
    pub fn implement(&self, resolved: MethodRef, selected: MethodRef) {
        if let Some(link) = self.implementation_link(resolved) {
            link.set(Some(selected));
        }
    }
}

fn hash_supertypes(class: ClassRef, supertypes: &[ClassRef]) -> &'static [Supertype] {
    let has_instances = class.is_array() || !class.is_abstract();
    let length = (supertypes.len() * 2).next_power_of_two();
    let mut table: Vec<Supertype> = (0..length).map(|_| Supertype::default()).collect();
    for parent in supertypes {
        let mut position = parent.id.0 as usize;
        while table[position % length].id != 0 {
            position += 1;
        }
        let callable = has_instances && parent.is_interface();
        let count = if callable { parent.methods().iter().filter(|method| method.is_virtual()).count() } else { 0 };
        let methods = class.arena.keep_all((0..count).map(|_| Link::default()));
        table[position % length] = Supertype { id: parent.id.0, methods: Link::new(methods.first()) };
    }
    class.arena.keep_all(table)
}
