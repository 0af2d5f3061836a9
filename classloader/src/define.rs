//! Making a class from a parsed class file and its loaded supertypes (JVMS 5.3.5), or from its component type.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use merapi_classfile::{BasicType, ClassFile, Member, access, opcode};
use merapi_memory::layout::HEADER_BYTES;
use merapi_memory::{MirrorFields, ReferenceFields, ShapeSpec, Strength};

use crate::access::check_supertype;
use crate::class::{Instances, Members};
use crate::layout::Layout;
use crate::stable_ids::array_fingerprint;
use crate::{
    Arena, CachedFile, Class, ClassKind, ClassRef, ClassState, Field, Link, LinkError, LoaderRef, Method, ModuleRef,
    Registry, RuntimePool, injected, names, vtable,
};

/// How a hidden class is defined.
#[derive(Clone, Copy, Debug)]
pub struct Hidden<'a> {
    /// The name to which the VM adds a suffix.
    pub name: &'a [u8],
    /// Whether the JDK's internal annotations count in it, whatever its loader.
    pub is_privileged: bool,
}

/// All that a class is made from.
pub struct Definition<'a> {
    /// The class file, whose bytes live at least as long as `arena`.
    pub file: ClassFile<'static>,
    /// Its place in the start-up cache.
    pub cached: Option<CachedFile>,
    /// The defining loader.
    pub loader: LoaderRef,
    /// The loader's arena or, for a hidden class, one from [`Registry::new_arena`].
    pub arena: &'static Arena,
    /// The module that it belongs to.
    pub module: ModuleRef,
    /// The loaded superclass.
    pub superclass: Option<ClassRef>,
    /// The loaded direct superinterfaces.
    pub interfaces: &'a [ClassRef],
    /// Set for a hidden class.
    pub hidden: Option<Hidden<'a>>,
}

/// The fields of a class that is yet to be made, with their offsets.
struct Placed {
    fields: Vec<(&'static Member<'static>, u32)>,
    instances: Instances,
    static_references: u32,
    mirror_bytes: u32,
}

impl Registry {
    /// An arena for one hidden class that may be unloaded before its loader.
    pub fn new_arena(&self) -> &'static Arena {
        let arena = Arena::new(false);
        self.arenas.lock().push(arena);
        arena
    }

    /// Makes a class or interface. Nothing knows of it until [`Registry::publish`].
    pub fn define(&self, definition: Definition<'_>) -> Result<ClassRef, LinkError> {
        let Definition { mut file, cached, loader, arena, module, superclass, interfaces, hidden } = definition;
        if let Some(hidden) = hidden {
            let suffix = format!("+0x{:016x}", self.next_hidden_id.fetch_add(1, Relaxed));
            file.rename(arena.copy(&[hidden.name, suffix.as_bytes()].concat()));
        }
        let file = arena.keep(file);
        let name = file.name;
        let depth = depth_below(name, superclass.iter().chain(interfaces))?;
        let placed = self.place_fields(file, loader, arena, superclass)?;
        let spec = shape_of(file, loader, superclass, &placed);
        let fingerprint = cached.as_ref().map_or(0, |cached| cached.key.fingerprint());
        let class = arena.keep(Class {
            instance_bytes: placed.instances.layout.size(),
            mirror_bytes: placed.mirror_bytes,
            static_references: placed.static_references,
            flags: file.flags & access::OF_CLASS | if file.is_interface() { access::ABSTRACT } else { 0 },
            interfaces: arena.keep_all(interfaces.iter().copied()),
            all_interfaces: all_interfaces(arena, superclass, interfaces),
            depth,
            module: Link::new(Some(module)),
            instances: placed.instances.clone(),
            is_hidden: hidden.is_some(),
            is_privileged: loader.is_privileged() || hidden.is_some_and(|hidden| hidden.is_privileged),
            skips_access_checks: superclass.is_some_and(|parent| {
                let is_magic = parent.loader.is_boot() && parent.name == b"jdk/internal/reflect/MagicAccessorImpl";
                (is_magic || parent.skips_access_checks)
                    && (loader.is_boot() || loader.kind == crate::LoaderKind::Reflection)
            }),
            ..self.blank_class(name, ClassKind::Declared, loader, arena, superclass, (spec, fingerprint))?
        });
        let pool = arena.keep(RuntimePool::new(class, file, cached));
        class.pool.set(Some(pool));
        let completed = self.add_members(pool, &placed);
        match completed {
            Ok(()) => arena.add_class(class),
            Err(_) => self.shapes.release(class.id),
        }
        completed.map(|()| class)
    }

    /// Makes the class of arrays of `component`, given `Object`, `Cloneable` and `Serializable`.
    pub fn define_array(
        &self,
        component: ClassRef,
        object: ClassRef,
        interfaces: [ClassRef; 2],
    ) -> Result<ClassRef, LinkError> {
        let (arena, ty) = (component.arena, component.basic_type());
        let name = arena.copy(&[b"[", &component.descriptor()[..]].concat());
        let spec = match ty.primitive_size() {
            Some(size) => ShapeSpec::PrimitiveArray { element_shift: size.trailing_zeros() as u8 },
            None => ShapeSpec::RefArray,
        };
        let interfaces = arena.keep_all(interfaces);
        self.complete_built_in(Class {
            flags: component.flags & access::PUBLIC | access::ABSTRACT | access::FINAL,
            interfaces,
            all_interfaces: interfaces,
            component: Some(component),
            module: Link::new(Some(component.module())),
            members: OnceLock::from(Members { vtable: object.vtable(), ..Members::default() }),
            ..self.blank_class(
                name,
                ClassKind::Array(ty),
                component.loader,
                arena,
                Some(object),
                (spec, array_fingerprint(component)),
            )?
        })
    }

    /// Makes a primitive type, or `void`.
    pub fn define_primitive(&self, ty: BasicType) -> Result<ClassRef, LinkError> {
        let spec = ShapeSpec::Instance { bytes: HEADER_BYTES as u32, refs: &[] };
        let (name, kind) = (ty.name().as_bytes(), ClassKind::Primitive(ty));
        self.complete_built_in(self.blank_class(
            name,
            kind,
            self.boot,
            self.boot.arena,
            None,
            (spec, ty.letter().into()),
        )?)
    }

    fn complete_built_in(&self, class: Class) -> Result<ClassRef, LinkError> {
        let class = class.arena.keep(class);
        class.advance(ClassState::Initialized);
        class.dispatch.fill(class)?;
        class.arena.add_class(class);
        Ok(class)
    }

    fn blank_class(
        &self,
        name: &'static [u8],
        kind: ClassKind,
        loader: LoaderRef,
        arena: &'static Arena,
        superclass: Option<ClassRef>,
        (spec, fingerprint): (ShapeSpec<'_>, u64),
    ) -> Result<Class, LinkError> {
        let id =
            self.new_id(spec, fingerprint).ok_or_else(|| LinkError::out_of_memory("Metaspace: too many classes"))?;
        Ok(Class {
            id,
            fingerprint,
            depth: 0,
            instance_bytes: 0,
            mirror_bytes: 0,
            static_references: 0,
            flags: access::PUBLIC | access::ABSTRACT | access::FINAL,
            kind,
            name,
            loader,
            arena,
            superclass,
            interfaces: &[],
            all_interfaces: &[],
            component: None,
            dispatch: &self.table()[id.0 as usize],
            mirror: Link::default(),
            nest_host: Link::default(),
            nest_host_error: OnceLock::new(),
            array_class: Link::default(),
            module: Link::new(Some(self.java_base)),
            pool: Link::default(),
            members: OnceLock::new(),
            instances: Instances::default(),
            concrete_subtypes: Default::default(),
            state: AtomicU8::new(ClassState::Loaded as u8),
            modifiers: Default::default(),
            is_published: AtomicBool::new(false),
            is_hidden: false,
            is_privileged: false,
            skips_access_checks: false,
        })
    }

    fn place_fields(
        &self,
        file: &'static ClassFile<'static>,
        loader: LoaderRef,
        arena: &'static Arena,
        superclass: Option<ClassRef>,
    ) -> Result<Placed, LinkError> {
        let injected = if loader.is_boot() { injected::fields(file.name, &file.fields) } else { Vec::new() };
        let mut fields: Vec<_> = file.fields.iter().chain(injected).map(|member| (member, 0)).collect();
        let (mut statics, mut own): (Vec<_>, Vec<_>) =
            fields.iter_mut().partition(|(member, _)| member.flags & access::STATIC != 0);
        let types = |fields: &[&mut (&Member<'_>, u32)]| -> Vec<BasicType> {
            fields.iter().map(|(member, _)| BasicType::of(member.descriptor)).collect()
        };
        let (static_types, own_types) = (types(&statics), types(&own));

        let root = || Instances { layout: Layout::starting_at(HEADER_BYTES as u32), ..Instances::default() };
        let mut instances = superclass.map_or_else(root, |parent| parent.instances.clone());
        let offsets = instances.layout.place_instance_fields(&own_types);
        own.iter_mut().zip(&offsets).for_each(|(field, &offset)| field.1 = offset);
        if own_types.contains(&BasicType::Reference) {
            let added = offsets.iter().zip(&own_types).filter(|(_, ty)| **ty == BasicType::Reference);
            let all: Vec<u32> = instances.references.iter().chain(added.map(|(offset, _)| offset)).copied().collect();
            instances.references = arena.keep_all(all);
        }
        instances.strength = instances.strength.or_else(|| strength_of(file.name).filter(|_| loader.is_boot()));
        if let Some(finalize) =
            file.methods.iter().find(|method| method.name == b"finalize" && method.descriptor == b"()V")
        {
            let code = finalize.attributes.code(&file.pool).ok().flatten();
            instances.has_finalizer = code.is_none_or(|code| code.bytes != [opcode::RETURN]);
        }

        if loader.is_boot() && file.name == b"java/lang/Class" {
            self.mirror_bytes.get_or_init(|| instances.layout.size());
        }
        let mut mirror = match self.mirror_bytes.get() {
            Some(&bytes) => Layout::starting_at(bytes),
            None if statics.is_empty() => Layout::default(),
            None => return Err(LinkError::linkage("a supertype of java.lang.Class has static fields")),
        };
        statics.iter_mut().zip(mirror.place_static_fields(&static_types)).for_each(|(field, offset)| field.1 = offset);
        let static_references = static_types.iter().filter(|ty| **ty == BasicType::Reference).count() as u32;
        Ok(Placed { fields, instances, static_references, mirror_bytes: mirror.size() })
    }

    fn add_members(&self, pool: &'static RuntimePool, placed: &Placed) -> Result<(), LinkError> {
        let (class, file) = (pool.class, pool.file);
        let arena = class.arena;
        if !class.loader.is_boot() {
            class.superclass.map_or(Ok(()), |parent| check_supertype(class, parent, false))?;
            class.interfaces.iter().try_for_each(|parent| check_supertype(class, parent, true))?;
        }
        let fields = arena.keep_all(placed.fields.iter().enumerate().map(|(index, &(member, offset))| Field {
            class,
            member,
            offset,
            index: index as u16,
            ty: BasicType::of(member.descriptor),
        }));
        let methods = file.methods.iter().enumerate();
        let methods =
            arena.keep_all(methods.map(|(index, member)| Method::new(pool, member, index, None, self.entries)));
        let method_hashes =
            arena.keep_all(file.methods.iter().map(|method| names::member_hash(method.name, method.descriptor)));
        let table = vtable::build(class, methods, method_hashes)?;
        class.members.get_or_init(|| Members {
            methods,
            method_hashes,
            fields,
            declared_fields: file.fields.len(),
            vtable: arena.keep_all(table.methods.into_iter().map(|method| Link::new(Some(method)))),
            vtable_hashes: arena.keep_all(table.hashes),
        });
        class.dispatch.fill(class)
    }
}

/// Each class lists all its supertypes, so a chain of them costs the square of its length.
fn depth_below<'a>(name: &[u8], parents: impl Iterator<Item = &'a ClassRef>) -> Result<u16, LinkError> {
    const MAX_DEPTH: u16 = 2000;
    match parents.map(|parent| parent.depth + 1).max().unwrap_or(0) {
        depth @ ..=MAX_DEPTH => Ok(depth),
        _ => Err(LinkError::linkage(format!(
            "{} is more than {MAX_DEPTH} levels below java.lang.Object",
            crate::names::external(name)
        ))),
    }
}

fn all_interfaces(arena: &'static Arena, superclass: Option<ClassRef>, direct: &[ClassRef]) -> &'static [ClassRef] {
    let inherited = superclass.map_or(&[][..], |parent| parent.all_interfaces);
    if direct.is_empty() {
        return inherited;
    }
    let added = direct.iter().flat_map(|parent| [parent].into_iter().chain(parent.all_interfaces));
    let mut all: Vec<ClassRef> = inherited.iter().chain(added).copied().collect();
    all.sort_unstable_by_key(|class| class.id);
    all.dedup();
    arena.keep_all(all)
}

fn strength_of(boot_class: &[u8]) -> Option<Strength> {
    match boot_class.strip_prefix(b"java/lang/ref/")? {
        b"SoftReference" => Some(Strength::Soft),
        b"WeakReference" => Some(Strength::Weak),
        b"FinalReference" => Some(Strength::Final),
        b"PhantomReference" => Some(Strength::Phantom),
        _ => None,
    }
}

fn shape_of(
    file: &ClassFile<'_>,
    loader: LoaderRef,
    superclass: Option<ClassRef>,
    placed: &Placed,
) -> ShapeSpec<'static> {
    let (bytes, refs) = (placed.instances.layout.size(), placed.instances.references);
    let offset = |name: &str| {
        let own = || placed.fields.iter().find(|(member, _)| member.name == name.as_bytes()).map(|field| field.1);
        superclass.and_then(|parent| parent.field(name)).map(|field| field.offset).or_else(own).unwrap_or(0)
    };
    if let Some(strength) = placed.instances.strength {
        let [referent, next, discovered, timestamp] = ["referent", "next", "discovered", "timestamp"].map(offset);
        ShapeSpec::Reference {
            bytes,
            refs,
            fields: ReferenceFields { strength, referent, next, discovered, timestamp },
        }
    } else if loader.is_boot() && file.name == b"java/lang/Class" {
        let fields = MirrorFields { size: offset("vmSize"), static_refs: offset("vmStaticReferences") };
        ShapeSpec::Mirror { bytes, refs, fields }
    } else {
        ShapeSpec::Instance { bytes, refs }
    }
}
