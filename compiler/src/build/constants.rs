//! Objects that are known at compile time, and what declarations say about the rest.
#![allow(unsafe_code)]

use merapi_bytecode::{Kind, Type};
use merapi_classfile::{BasicType, FieldType};
use merapi_classloader::{ClassRef, FieldRef, RootCell};
use merapi_runtime::{Obj, Weak};

use super::{Builder, Root};
use crate::ir::{Op, Stamp, Value};

pub(super) struct Constant<'a> {
    object: Obj<'a>,
    value: Value,
    /// Whether it is an array that was read from a `@Stable` field, so that its elements are stable too.
    has_stable_elements: bool,
}

/// Whether nothing changes a final instance field after construction, not even reflection or deserialisation.
pub(super) fn is_trusted(field: FieldRef) -> bool {
    const PACKAGES: [&[u8]; 3] = [b"java/lang/invoke", b"sun/invoke", b"jdk/internal/foreign"];
    const CLASSES: [&[u8]; 4] = [b"java/lang/String", b"java/lang/Integer", b"java/lang/Long", b"java/lang/Boolean"];
    let class = field.class;
    let is_library = || {
        PACKAGES.contains(&class.package_name())
            || CLASSES.contains(&class.name)
            || (class.name.starts_with(b"java/util/concurrent/atomic/") && class.name.ends_with(b"Impl"))
    };
    // These are declared final, but the library or the VM changes them.
    let is_rebound = matches!(
        (class.name, field.name()),
        (b"java/lang/invoke/CallSite", b"target")
            | (b"java/lang/invoke/MethodHandle", b"form")
            | (b"java/lang/System", b"in" | b"out" | b"err")
    );
    !is_rebound && (field.is_trusted_final() || (field.is_final() && class.loader.is_boot() && is_library()))
}

/// Whether a primitive field is more than a switch or a part of the library's own workings.
fn may_hold_program_data(field: FieldRef) -> bool {
    let is_bound_value = field.name() == b"value" || field.name().starts_with(b"arg");
    field.ty != BasicType::Boolean && (!field.class.is_privileged() || field.class.is_hidden() || is_bound_value)
}

impl<'a> Builder<'a> {
    fn constant_for(&mut self, object: Option<Obj<'a>>, cell: Option<RootCell>) -> Value {
        let Some(object) = object else { return self.null() };
        if let Some(known) = self.constants.iter().find(|known| known.object == object) {
            return known.value;
        }
        if let Some(class) = object.as_class() {
            self.mention(class);
        }
        let value = self.unit.graph.new_node(Op::Object(self.constants.len() as u32), &[], Some(Kind::Ref));
        self.unit.objects.push(cell.map_or_else(|| Root::Own(Weak::new(object)), Root::Shared));
        self.constants.push(Constant { object, value, has_stable_elements: false });
        let class = self.mention(object.class());
        self.stamped(value, Stamp::exactly(class))
    }

    pub(super) fn rooted_object(&self, cell: RootCell) -> Option<Obj<'a>> {
        // SAFETY: the cell belongs to a class that the code names, and which is therefore loaded.
        unsafe { self.thread.read_weak(cell) }
    }

    pub(super) fn rooted(&mut self, cell: RootCell) -> Value {
        self.constant_for(self.rooted_object(cell), Some(cell))
    }

    pub(super) fn mirror(&mut self, class: ClassRef) -> Value {
        self.rooted(class.mirror.get().expect("a loaded class has a mirror"))
    }

    fn constant_number(&self, value: Value) -> Option<usize> {
        let graph = &self.unit.graph;
        if let Op::Object(number) = graph[graph.unrefined(value)].op { Some(number as usize) } else { None }
    }

    pub(super) fn object_of(&self, value: Value) -> Option<Obj<'a>> {
        Some(self.constants[self.constant_number(value)?].object)
    }

    /// The value of a field of a constant object, if it will never change.
    pub(super) fn constant_field(&mut self, holder: Value, field: FieldRef) -> Option<Value> {
        let holder = self.object_of(holder).filter(|holder| {
            if field.is_static() { field.class.is_initialized() } else { holder.is_instance_of(field.class) }
        })?;
        let is_target = (field.class.name, field.name()) == (b"java/lang/invoke/CallSite", b"target");
        let is_stable = field.is_stable() || (is_target && self.may_fold_target(holder));
        let is_fixed = is_trusted(field);
        if !is_stable && !is_fixed {
            return None;
        }
        let bits = match field.ty {
            BasicType::Reference => {
                let object = holder.get_ref(field);
                let value =
                    (object.is_some() || field.is_static() && is_fixed).then(|| self.constant_for(object, None))?;
                self.mark_stable(value, is_stable);
                return Some(value);
            }
            BasicType::Boolean => holder.get::<bool>(field).into(),
            BasicType::Byte => holder.get::<i8>(field).into(),
            BasicType::Char => holder.get::<u16>(field).into(),
            BasicType::Short => holder.get::<i16>(field).into(),
            BasicType::Int => holder.get::<i32>(field).into(),
            BasicType::Float => holder.get::<f32>(field).to_bits().into(),
            BasicType::Double => holder.get::<f64>(field).to_bits() as i64,
            _ => holder.get::<i64>(field),
        };
        self.unit.may_be_stored &= !may_hold_program_data(field);
        let kind = Type::of_descriptor(field.descriptor().0)?.kind();
        (bits != 0 || is_fixed).then(|| self.unit.graph.constant(kind, bits))
    }

    /// A mutable site is mostly still being linked while tier 1 compiles its caller.
    fn may_fold_target(&mut self, site: Obj<'_>) -> bool {
        if site.class().name == b"java/lang/invoke/ConstantCallSite" {
            return true;
        }
        let watch = self.is_optimizing().then(|| self.thread.watch_call_site(site, self.unit.task.method.class));
        watch.flatten().map(|watch| self.unit.watches.push(watch)).is_some()
    }

    fn mark_stable(&mut self, array: Value, is_stable: bool) {
        if let Some(number) = self.constant_number(array) {
            self.constants[number].has_stable_elements |= is_stable;
        }
    }

    /// An element of a constant array of references, if it will never change.
    pub(super) fn constant_element(&mut self, array: Value, index: Value) -> Option<Value> {
        let constant = &self.constants[self.constant_number(array)?];
        let index = usize::try_from(self.unit.graph.bits(index)?).ok()?;
        if !constant.has_stable_elements || index >= constant.object.length() {
            return None;
        }
        let element = constant.object.element(index)?;
        Some(self.constant_for(Some(element), None))
    }

    /// The stamp of a variable of a class. The verifier does not check interface types.
    pub(super) fn trusted_stamp(&self, class: ClassRef) -> Stamp {
        if class.element().is_interface() { Stamp::default() } else { Stamp::of(class) }
    }

    /// The stamp of a variable that `user` declares.
    pub(super) fn declared_stamp(&self, user: ClassRef, ty: FieldType<'_>) -> Stamp {
        let name = ty.class_name().filter(|&name| name != merapi_classfile::names::OBJECT);
        let class = name.and_then(|name| self.thread.loaded_class(user.loader, name));
        class.inspect(|class| self.profile.trace(|trace| trace.class(class)));
        class.map_or_else(Stamp::default, |class| self.trusted_stamp(class))
    }
}
