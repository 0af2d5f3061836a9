//! Methods.

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU16, AtomicU32, AtomicUsize, Ordering::Relaxed};

use merapi_bytecode::{Code, RootMap, translate_method};
use merapi_classfile::{BasicType, Member, MethodDescriptor, access};

use crate::{ClassRef, Link, LinkError, Linker, RuntimePool, describe_method};

/// A method, which lives in its class's arena.
pub type MethodRef = &'static Method;

const NO_TABLE_INDEX: u32 = u32::MAX;

/// Where calls of a method go before it has ever run. The engines supply them.
#[derive(Clone, Copy, Debug, Default)]
pub struct EntryPoints {
    /// For calls from the interpreter.
    pub interpreter: usize,
    /// For calls from compiled code.
    pub compiled: usize,
}

/// The JDK's internal annotations that the VM acts on. They count only in privileged classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Annotation {
    /// The method asks who called it.
    CallerSensitive,
    /// Stack traces leave it out.
    Hidden,
    /// It is a compiled lambda form, and so never counts as a caller.
    CompiledForm,
    /// A compiler should always inline it.
    ForceInline,
    /// A compiler should never inline it.
    DontInline,
    /// It uses memory whose scope another thread may close.
    Scoped,
    /// The current thread may be another one when it returns.
    ChangesCurrentThread,
    /// The VM may replace its body.
    IntrinsicCandidate,
}

const ANNOTATIONS: [(Annotation, &str); 8] = [
    (Annotation::CallerSensitive, "Ljdk/internal/reflect/CallerSensitive;"),
    (Annotation::Hidden, "Ljdk/internal/vm/annotation/Hidden;"),
    (Annotation::CompiledForm, "Ljava/lang/invoke/LambdaForm$Compiled;"),
    (Annotation::ForceInline, "Ljdk/internal/vm/annotation/ForceInline;"),
    (Annotation::DontInline, "Ljdk/internal/vm/annotation/DontInline;"),
    (Annotation::Scoped, "Ljdk/internal/misc/ScopedMemoryAccess$Scoped;"),
    (Annotation::ChangesCurrentThread, "Ljdk/internal/vm/annotation/ChangesCurrentThread;"),
    (Annotation::IntrinsicCandidate, "Ljdk/internal/vm/annotation/IntrinsicCandidate;"),
];
const ANNOTATIONS_READ: u16 = 1 << 15;

/// One version of a method. A frame names it, and keeps its own constant pool through it.
#[repr(C)]
pub struct Method {
    /// Where the interpreter's calls go. Only the interpreter gives it meaning.
    pub interpreter_entry: AtomicPtr<()>,
    /// The machine code that compiled callers call.
    pub compiled_entry: AtomicPtr<()>,
    frame_bytes: AtomicU32,
    table_index: AtomicU32,
    /// The declaring class.
    pub class: ClassRef,
    /// The constant pool that its code refers to.
    pub pool: &'static RuntimePool,
    /// The declaration.
    pub member: &'static Member<'static>,
    state: Link<MethodState>,
    /// The access flags.
    pub flags: u16,
    /// The slots that its arguments take, receiver included.
    pub argument_slots: u16,
    /// The position among the class's methods.
    pub index: u16,
    annotations: AtomicU16,
    /// Set for the methods that the VM makes for method handles, which have no code.
    pub linker: Option<Linker>,
    /// The type of its result.
    pub result: BasicType,
    pub(crate) is_overridden: AtomicBool,
}

/// What a method gains once it is used.
#[derive(Default)]
pub struct MethodState {
    /// How often the interpreter has entered it, as estimated by sampling.
    pub invocations: AtomicU32,
    /// How many backward branches the interpreter has taken in it, as estimated by sampling.
    pub back_edges: AtomicU32,
    /// What the interpreter keeps for it.
    pub interpreter: OnceLock<Box<dyn Any + Send + Sync>>,
    /// What the compiler keeps for it.
    pub compiler: OnceLock<Box<dyn Any + Send + Sync>>,
    /// The runtime's record of the native function that implements it, or 0.
    pub native: AtomicUsize,
    /// The natives' record of its JNI function, or 0.
    pub jni_link: AtomicUsize,
    argument_list: OnceLock<Box<[BasicType]>>,
    replacement: Link<Method>,
    code: OnceLock<Result<Code, merapi_bytecode::Error>>,
    root_map: OnceLock<RootMap>,
}

impl Method {
    pub(crate) fn new(
        pool: &'static RuntimePool,
        member: &'static Member<'static>,
        index: usize,
        linker: Option<Linker>,
        entries: EntryPoints,
    ) -> Method {
        // The VM must know the arguments of each privileged call on the stack, so it makes that call itself.
        let is_replaced = member.name == b"executePrivileged" && pool.class.name == b"java/security/AccessController";
        let flags = member.method_flags() | if is_replaced { access::NATIVE } else { 0 };
        let descriptor = MethodDescriptor(member.descriptor);
        let argument_slots = descriptor.parameter_slots() as u16 + u16::from(flags & access::STATIC == 0);
        Method {
            interpreter_entry: AtomicPtr::new(entries.interpreter as *mut ()),
            compiled_entry: AtomicPtr::new(entries.compiled as *mut ()),
            frame_bytes: AtomicU32::new(u32::from(argument_slots.max(2)) * 4),
            table_index: AtomicU32::new(NO_TABLE_INDEX),
            class: pool.class,
            pool,
            member,
            state: Link::default(),
            flags,
            argument_slots,
            index: index as u16,
            annotations: AtomicU16::new(0),
            linker,
            result: if member.descriptor.ends_with(b")V") { BasicType::Void } else { descriptor.result().basic() },
            is_overridden: AtomicBool::new(false),
        }
    }

    /// The simple name.
    #[inline]
    pub fn name(&self) -> &'static [u8] {
        self.member.name
    }

    /// The parameter and result types.
    #[inline]
    pub fn descriptor(&self) -> MethodDescriptor<'static> {
        MethodDescriptor(self.member.descriptor)
    }

    /// Whether it has this name and descriptor.
    pub fn is_named(&self, name: &[u8], descriptor: &[u8]) -> bool {
        self.member.name == name && self.member.descriptor == descriptor
    }

    /// The type of each argument, receiver first.
    pub fn argument_types(&self) -> impl Iterator<Item = BasicType> + use<> {
        let receiver = (!self.is_static()).then_some(BasicType::Reference);
        receiver.into_iter().chain(self.descriptor().parameters().map(|parameter| parameter.basic()))
    }

    /// [`Method::argument_types`], kept for a method whose every call needs them.
    #[inline]
    pub fn argument_list(&self) -> &'static [BasicType] {
        self.state().argument_list.get_or_init(|| self.argument_types().collect())
    }

    /// Whether it is an instance initialiser.
    pub fn is_constructor(&self) -> bool {
        self.name() == b"<init>"
    }

    /// Whether it takes part in overriding: it is neither static nor private nor a constructor.
    #[inline]
    pub fn is_virtual(&self) -> bool {
        self.flags & (access::STATIC | access::PRIVATE) == 0 && !self.name().starts_with(b"<")
    }

    /// Whether a virtual or interface call of it runs this very method, whatever the receiver.
    pub fn is_statically_bound(&self) -> bool {
        !self.is_virtual() || self.is_final() || self.class.is_final()
    }

    /// Whether a loaded class overrides this method of a class.
    pub fn is_overridden(&self) -> bool {
        self.is_overridden.load(Relaxed)
    }

    /// Its place in its class's vtable or, in an interface, among the interface's virtual methods.
    #[inline]
    pub fn table_index(&self) -> Option<usize> {
        Some(self.table_index.load(Relaxed)).filter(|&index| index != NO_TABLE_INDEX).map(|index| index as usize)
    }

    pub(crate) fn set_table_index(&self, index: usize) {
        self.table_index.store(index as u32, Relaxed);
    }

    /// The size of an interpreted frame; until the method is translated, of its arguments.
    #[inline(always)]
    pub fn frame_bytes(&self) -> usize {
        self.frame_bytes.load(Relaxed) as usize
    }

    /// Whether the method bears `annotation`, and its class may use it.
    pub fn has(&self, annotation: Annotation) -> bool {
        let mut bits = self.annotations.load(Relaxed);
        if bits == 0 {
            bits = ANNOTATIONS_READ;
            for found in self.member.attributes.annotation_types(&self.pool.file.pool) {
                let known = ANNOTATIONS.iter().find(|(_, name)| self.class.is_privileged() && name.as_bytes() == found);
                bits |= known.map_or(0, |&(annotation, _)| 1 << annotation as u16);
            }
            self.annotations.store(bits, Relaxed);
        }
        bits & 1 << annotation as u16 != 0
    }

    pub(crate) fn annotate(&self, annotations: &[Annotation]) {
        let bits = annotations.iter().fold(ANNOTATIONS_READ, |bits, &annotation| bits | 1 << annotation as u16);
        self.annotations.store(bits, Relaxed);
    }

    /// Whether stack traces leave its frames out.
    pub fn is_hidden(&self) -> bool {
        self.linker.is_some() || self.class.is_hidden() || self.has(Annotation::Hidden)
    }

    /// What the method has gained by being used.
    #[inline]
    pub fn state(&self) -> &'static MethodState {
        self.state.get().unwrap_or_else(|| self.state.publish(self.class.arena.keep(MethodState::default())))
    }

    /// [`Method::state`], if the method has been used.
    #[inline(always)]
    pub fn state_if_used(&self) -> Option<&'static MethodState> {
        self.state.get()
    }

    /// The newest version of a method whose class has been redefined. Calls of this one must go there.
    #[inline]
    pub fn replacement(&self) -> Option<MethodRef> {
        self.state.get()?.replacement.get()
    }

    /// Sets [`Method::replacement`].
    pub fn replace_with(&self, newest: MethodRef) {
        self.state().replacement.set(Some(newest));
    }

    /// The `Code` attribute.
    pub fn bytecode(&self) -> Option<merapi_classfile::Code<'static>> {
        self.member.attributes.code(&self.pool.file.pool).ok().flatten()
    }

    /// The register form, which is made on first use.
    pub fn code(&self) -> Result<&'static Code, LinkError> {
        let translate = || {
            let bytecode = self.bytecode().ok_or(merapi_bytecode::Error { bci: 0, reason: "no code" })?;
            translate_method(&bytecode, self.member.descriptor, self.flags, &self.pool.file.pool)
        };
        let code = self.state().code.get_or_init(|| {
            let stored = self.pool.cached.and_then(|cached| cached.register_form(self));
            stored.map_or_else(translate, Ok).inspect(|code| {
                self.frame_bytes.fetch_max(u32::from(code.frame_slots()) * 4, Relaxed);
            })
        });
        code.as_ref().map_err(|error| LinkError::verify(format!("{error} of {self}")))
    }

    /// The register form, if it has been made.
    #[inline]
    pub fn translated(&self) -> Option<&'static Code> {
        self.state.get()?.code.get()?.as_ref().ok()
    }

    /// The live references at each instruction of a translated method.
    pub fn root_map(&self) -> Option<&'static RootMap> {
        let code = self.translated()?;
        Some(self.state().root_map.get_or_init(|| RootMap::new(code)))
    }

    /// The source line of the bytecode at `bci`.
    pub fn line_at(&self, bci: u16) -> Option<u16> {
        self.bytecode()?.line_at(&self.pool.file.pool, bci)
    }
}

macro_rules! flag_tests {
    ($($test:ident => $flag:ident,)*) => {
        impl Method {
            $(
                #[doc = concat!("Whether `ACC_", stringify!($flag), "` is set.")]
                #[inline(always)]
                pub fn $test(&self) -> bool {
                    self.flags & access::$flag != 0
                }
            )*
        }
    };
}

flag_tests! {
    is_abstract => ABSTRACT,
    is_final => FINAL,
    is_native => NATIVE,
    is_private => PRIVATE,
    is_public => PUBLIC,
    is_static => STATIC,
    is_synchronized => SYNCHRONIZED,
}

impl PartialEq for Method {
    #[inline]
    fn eq(&self, other: &Method) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Method {}

impl std::hash::Hash for Method {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// As messages show it: `'int a.B.c(long)'`.
impl std::fmt::Display for Method {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&describe_method(self.class, self.name(), self.member.descriptor))
    }
}

impl std::fmt::Debug for Method {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, out)
    }
}
