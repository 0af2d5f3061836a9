//! Classes, interfaces, array classes and primitive types.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering};

use merapi_classfile::{BasicType, ClassFile, FieldType, access};
use merapi_memory::{ShapeId, Slot, Strength};

use crate::hierarchy::ConcreteSubtypes;
use crate::layout::Layout;
use crate::{
    Arena, Dispatch, Field, FieldRef, Link, LoaderRef, Method, MethodRef, Module, ModuleRef, RuntimePool, names,
};

/// A class, which lives in an [`Arena`].
pub type ClassRef = &'static Class;

/// The three families of types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassKind {
    /// A class or interface, from a class file.
    Declared,
    /// An array class, with the type of its elements.
    Array(BasicType),
    /// A primitive type or `void`.
    Primitive(BasicType),
}

/// How far a class has come (JVMS 5.4, 5.5). The runtime advances it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum ClassState {
    /// Not yet verified.
    Loaded,
    /// Verified and prepared.
    Linked,
    /// Some thread runs its initialiser.
    Initializing,
    /// Its initialiser threw.
    Failed,
    /// Ready for use.
    Initialized,
}

/// What refers back to the class, and so is made after it.
#[derive(Default)]
pub(crate) struct Members {
    pub(crate) methods: &'static [Method],
    pub(crate) method_hashes: &'static [u32],
    /// The declared fields, then the injected ones.
    pub(crate) fields: &'static [Field],
    pub(crate) declared_fields: usize,
    pub(crate) vtable: &'static [Link<Method>],
    pub(crate) vtable_hashes: &'static [u32],
}

/// The layout of a class's instances.
#[derive(Clone, Default)]
pub(crate) struct Instances {
    pub(crate) layout: Layout,
    pub(crate) references: &'static [u32],
    pub(crate) strength: Option<Strength>,
    pub(crate) has_finalizer: bool,
}

/// A run-time type.
pub struct Class {
    /// The shape of its instances, which also names the class.
    pub id: ShapeId,
    /// Tells the class again in another run, as its bytes do; 0 without a start-up cache.
    pub fingerprint: u64,
    /// The size of an instance.
    pub instance_bytes: u32,
    /// The size of its mirror, statics included.
    pub mirror_bytes: u32,
    /// How many static fields hold references.
    pub static_references: u32,
    /// The class file's access flags. An array class is as public as its elements.
    pub flags: u16,
    /// Which family it belongs to.
    pub kind: ClassKind,
    /// In internal form: `java/lang/String`, `[I` or `int`. A hidden class's ends in `+0x` and a number.
    pub name: &'static [u8],
    /// The defining loader; for an array class, that of its elements.
    pub loader: LoaderRef,
    /// Where its metadata lives.
    pub arena: &'static Arena,
    /// `Object` for an interface or array class; `None` for `Object` and the primitive types.
    pub superclass: Option<ClassRef>,
    /// The direct superinterfaces.
    pub interfaces: &'static [ClassRef],
    /// Every superinterface, direct or not, but for the class itself.
    pub all_interfaces: &'static [ClassRef],
    /// An array class's component type.
    pub component: Option<ClassRef>,
    /// What type checks and calls read.
    pub dispatch: &'static Dispatch,
    /// The root that holds the `java.lang.Class`. The runtime sets it before the class is published.
    pub mirror: Link<Slot>,
    /// The nest host, once the runtime has determined it.
    pub nest_host: Link<Class>,
    /// Why the nest host that the class names is not its host, for the errors that follow from it.
    pub nest_host_error: OnceLock<Box<str>>,
    /// The length of the longest chain of its supertypes.
    pub(crate) depth: u16,
    pub(crate) array_class: Link<Class>,
    pub(crate) module: Link<Module>,
    pub(crate) pool: Link<RuntimePool>,
    pub(crate) members: OnceLock<Members>,
    pub(crate) instances: Instances,
    pub(crate) concrete_subtypes: ConcreteSubtypes,
    pub(crate) state: AtomicU8,
    pub(crate) modifiers: AtomicU32,
    pub(crate) is_published: AtomicBool,
    pub(crate) is_hidden: bool,
    pub(crate) is_privileged: bool,
    pub(crate) skips_access_checks: bool,
}

impl Class {
    /// The offset of the byte that holds the class's [`ClassState`].
    pub const STATE_OFFSET: usize = std::mem::offset_of!(Class, state);

    /// The offset of 32 bits that are 0 until [`Class::modifiers`] has been asked for, and then end in those.
    pub const MODIFIERS_OFFSET: usize = std::mem::offset_of!(Class, modifiers);

    /// The offset of the byte behind [`Class::has_finalizer`].
    pub const HAS_FINALIZER_OFFSET: usize = std::mem::offset_of!(Class, instances.has_finalizer);

    /// How far the class has come.
    #[inline]
    pub fn state(&self) -> ClassState {
        use ClassState::*;
        [Loaded, Linked, Initializing, Failed, Initialized][usize::from(self.state.load(Ordering::Acquire))]
    }

    /// Moves the class on to `state`, unless it is further already.
    pub fn advance(&self, state: ClassState) {
        self.state.fetch_max(state as u8, Ordering::AcqRel);
    }

    /// Whether its initialiser has finished.
    #[inline]
    pub fn is_initialized(&self) -> bool {
        self.state.load(Ordering::Acquire) == ClassState::Initialized as u8
    }

    /// The run-time constant pool of a class or interface.
    #[inline]
    pub fn pool(&self) -> Option<&'static RuntimePool> {
        self.pool.get()
    }

    /// The class file of a class or interface.
    pub fn file(&self) -> Option<&'static ClassFile<'static>> {
        self.pool().map(|pool| pool.file)
    }

    /// The class file's major version, or 0.
    pub fn version(&self) -> u16 {
        self.file().map_or(0, |file| file.version.major)
    }

    /// The module that the class, or an array class's element type, belongs to.
    pub fn module(&self) -> ModuleRef {
        self.module.get().unwrap_or(&self.loader.unnamed_module)
    }

    /// The package's name in internal form.
    pub fn package_name(&self) -> &'static [u8] {
        names::package_of(self.component.map_or(self.name, |component| component.element().name))
    }

    /// Whether this is an interface.
    #[inline]
    pub fn is_interface(&self) -> bool {
        self.flags & access::INTERFACE != 0
    }

    /// Whether `ACC_ABSTRACT` is set, as it is for interfaces, arrays and primitive types.
    pub fn is_abstract(&self) -> bool {
        self.flags & (access::ABSTRACT | access::INTERFACE) != 0
    }

    /// Whether `ACC_FINAL` is set, as it is for arrays and primitive types.
    pub fn is_final(&self) -> bool {
        self.flags & access::FINAL != 0
    }

    /// Whether this is an array class.
    #[inline]
    pub fn is_array(&self) -> bool {
        self.component.is_some()
    }

    /// Whether this is a primitive type or `void`.
    pub fn is_primitive(&self) -> bool {
        matches!(self.kind, ClassKind::Primitive(_))
    }

    /// Whether `Lookup.defineHiddenClass` made it.
    pub fn is_hidden(&self) -> bool {
        self.is_hidden
    }

    /// Whether the class is the JDK's own, so that its internal annotations count.
    pub fn is_privileged(&self) -> bool {
        self.is_privileged
    }

    /// Whether reflection generated the class, which is then neither verified nor subject to access control.
    pub fn skips_access_checks(&self) -> bool {
        self.skips_access_checks
    }

    pub(crate) fn is_published(&self) -> bool {
        self.is_published.load(Ordering::Acquire)
    }

    /// Whether this is a record class.
    pub fn is_record(&self) -> bool {
        const FIRST_WITH_RECORDS: u16 = 60;
        self.superclass.is_some_and(|parent| parent.name == b"java/lang/Record")
            && self.is_final()
            && self.version() >= FIRST_WITH_RECORDS
            && self.file().is_some_and(|file| file.attributes.find(&file.pool, "Record").is_some())
    }

    /// Whether instances have a `finalize` method that does anything.
    #[inline]
    pub fn has_finalizer(&self) -> bool {
        self.instances.has_finalizer
    }

    /// For a subclass of `Reference`, how firmly instances hold their referent.
    pub fn reference_strength(&self) -> Option<Strength> {
        self.instances.strength
    }

    /// The type of a variable of this class.
    pub fn basic_type(&self) -> BasicType {
        if let ClassKind::Primitive(ty) = self.kind { ty } else { BasicType::Reference }
    }

    /// The innermost component of an array class; any other class itself.
    pub fn element(&'static self) -> ClassRef {
        std::iter::successors(Some(self), |class| class.component).last().unwrap_or(self)
    }

    /// The class of arrays of this type, if it has been made.
    #[inline]
    pub fn array_class(&self) -> Option<ClassRef> {
        self.array_class.get()
    }

    /// This class and its superclasses, ending with `Object`.
    pub fn superclasses(&'static self) -> impl Iterator<Item = ClassRef> {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    pub(crate) fn root(&'static self) -> ClassRef {
        self.superclasses().last().unwrap_or(self)
    }

    /// Whether a value of this type may be assigned to a variable of type `other`.
    #[inline]
    pub fn is_subtype_of(&self, other: &Class) -> bool {
        self.dispatch.is_subtype_of(other.dispatch)
    }

    pub(crate) fn members(&self) -> &Members {
        self.members.get_or_init(Members::default)
    }

    /// The methods that the class declares, in the class file's order.
    pub fn methods(&self) -> &'static [Method] {
        self.members().methods
    }

    /// The fields that the class declares, in the class file's order.
    pub fn fields(&self) -> &'static [Field] {
        &self.members().fields[..self.members().declared_fields]
    }

    /// The virtual methods by [`Method::table_index`].
    pub fn vtable(&self) -> &'static [Link<Method>] {
        self.members().vtable
    }

    /// A method that this very class declares.
    pub fn method(&self, name: &[u8], descriptor: &[u8]) -> Option<MethodRef> {
        self.method_by_hash(names::member_hash(name, descriptor), name, descriptor)
    }

    pub(crate) fn method_by_hash(&self, hash: u32, name: &[u8], descriptor: &[u8]) -> Option<MethodRef> {
        let Members { methods, method_hashes, .. } = *self.members();
        names::positions(method_hashes, hash).map(|at| &methods[at]).find(|method| method.is_named(name, descriptor))
    }

    /// The field called `name` that this class or a superclass declares, or that the VM injected there. Of several,
    /// the one nearest to `Object`: a program's subclass cannot hide a field of the library from the VM.
    pub fn field(&'static self, name: &str) -> Option<FieldRef> {
        let declared = |class: ClassRef| class.members().fields.iter().find(|field| field.name() == name.as_bytes());
        self.superclasses().filter_map(declared).last()
    }

    /// What `Class.getModifiers` gives: for a nested class, the flags that its source declared.
    pub fn modifiers(&'static self) -> u16 {
        if self.modifiers.load(Ordering::Relaxed) == 0 {
            self.modifiers.store(u32::from(self.find_modifiers()) | 1 << u16::BITS, Ordering::Relaxed);
        }
        self.modifiers.load(Ordering::Relaxed) as u16
    }

    fn find_modifiers(&'static self) -> u16 {
        if self.is_array() {
            return self.element().modifiers() & access::VISIBILITY | access::ABSTRACT | access::FINAL;
        }
        let declared = self.file().and_then(|file| {
            let mut entries = file.attributes.inner_classes(&file.pool).ok()?;
            entries.find(|entry| file.pool.class_name(entry.inner_class).is_ok_and(|name| name == file.name))
        });
        declared.map_or(self.flags, |entry| entry.flags & access::OF_INNER_CLASS) & !access::SUPER
    }

    /// The field descriptor of this type.
    pub fn descriptor(&self) -> Vec<u8> {
        match self.kind {
            ClassKind::Declared => [b"L", self.name, b";"].concat(),
            ClassKind::Array(_) => self.name.to_vec(),
            ClassKind::Primitive(ty) => vec![ty.letter()],
        }
    }

    /// What `Class.getName` gives, in modified UTF-8.
    pub fn binary_name(&self) -> Vec<u8> {
        let mut name: Vec<u8> = self.name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        if self.component.map_or(self.is_hidden, |component| component.element().is_hidden)
            && let Some(plus) = name.iter().rposition(|&byte| byte == b'+')
        {
            name[plus] = b'/';
        }
        name
    }

    /// The type as Java source writes it, such as `int[]`.
    pub fn source_name(&self) -> String {
        if self.is_array() { FieldType(self.name).java_name() } else { self.to_string() }
    }

    /// "class", "abstract class" or "interface".
    pub fn kind_name(&self) -> &'static str {
        match self.kind {
            ClassKind::Declared if self.is_interface() => "interface",
            ClassKind::Declared if self.is_abstract() => "abstract class",
            _ => "class",
        }
    }
}

impl PartialEq for Class {
    #[inline]
    fn eq(&self, other: &Class) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Class {}

impl std::hash::Hash for Class {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// What `Class.getName` gives.
impl std::fmt::Display for Class {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&names::text(&self.binary_name()))
    }
}

impl std::fmt::Debug for Class {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, out)
    }
}
