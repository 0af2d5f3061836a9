//! Making objects.

use merapi_classfile::BasicType;
use merapi_classloader::ClassRef;
use merapi_memory::{AllocationError, Cause, Host, Ref};

use super::host::ThreadHost;
use crate::{Handle, Obj, Primitive, Result, Root, Thread, args};

/// The longest array, as in HotSpot.
const MAX_ARRAY_LENGTH: i32 = i32::MAX - 2;

impl Thread {
    /// Runs an allocation that may collect.
    pub(crate) fn try_allocating(
        &mut self,
        allocate: impl FnOnce(&dyn Host, &Thread) -> std::result::Result<Ref, AllocationError>,
    ) -> std::result::Result<Handle, AllocationError> {
        allocate(&ThreadHost::mutator(self), self).map(|reference| self.handles.add(reference))
    }

    /// Makes an instance with all its fields zero, of a class that is known to be concrete. It initialises nothing.
    pub fn allocate(&mut self, class: ClassRef) -> Result<Handle> {
        let heap = self.vm().heap();
        let made = self.try_allocating(|host, thread| heap.new_instance(host, thread.mutator(), class.id));
        made.map_err(|error| self.throw_out_of_heap(error))
    }

    /// What `new` does: refuses an abstract class with `InstantiationError`, initialises the class and allocates.
    pub fn instantiate(&mut self, class: ClassRef) -> Result<Handle> {
        if class.is_abstract() {
            return Err(self.throw("java/lang/InstantiationError", class.to_string()));
        }
        if class == self.known().class {
            return Err(self.throw("java/lang/IllegalAccessError", class.to_string()));
        }
        self.initialize(class)?;
        self.allocate(class)
    }

    /// Makes an array of the array class `class`.
    pub fn new_array(&mut self, class: ClassRef, length: i32) -> Result<Handle> {
        if length < 0 {
            return Err(self.throw("java/lang/NegativeArraySizeException", length.to_string()));
        }
        if length > MAX_ARRAY_LENGTH {
            return Err(self.throw("java/lang/OutOfMemoryError", "Requested array size exceeds VM limit"));
        }
        let heap = self.vm().heap();
        let made = self.try_allocating(|host, thread| heap.new_array(host, thread.mutator(), class.id, length as u32));
        made.map_err(|error| self.throw_out_of_heap(error))
    }

    /// Makes an array whose elements are of `component`.
    pub fn new_array_of(&mut self, component: ClassRef, length: usize) -> Result<Handle> {
        let class = self.array_class(component)?;
        self.new_array(class, length.try_into().unwrap_or(i32::MAX))
    }

    /// Makes a primitive array that holds `values`.
    pub fn new_array_from<T: Primitive>(&mut self, values: &[T]) -> Result<Handle> {
        let array = self.new_array_of(self.known().of_type(T::TYPE), values.len())?;
        self.get(&array).write_elements(0, values);
        Ok(array)
    }

    /// Makes an array of `component` with an element for each item, which `make` supplies.
    pub fn new_array_with<T>(
        &mut self,
        component: ClassRef,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut make: impl FnMut(&mut Thread, T) -> Result<Option<Handle>>,
    ) -> Result<Handle> {
        let items = items.into_iter();
        let array = self.new_array_of(component, items.len())?;
        for (index, item) in items.enumerate() {
            let element = make(self, item)?;
            self.get(&array).set_element(index, element.as_deref().map(|element| self.get(element)));
        }
        Ok(array)
    }

    /// `multianewarray`, of the array class `class`, which has at least as many dimensions as there are lengths.
    pub fn new_multi_array(&mut self, class: ClassRef, lengths: &[i32]) -> Result<Handle> {
        let negative = lengths.iter().find(|&&length| length < 0);
        let array = self.new_array(class, negative.or(lengths.first()).copied().unwrap_or(0))?;
        if let (Some(component), [length, inner @ ..]) = (class.component, lengths) {
            for index in 0..if inner.is_empty() { 0 } else { *length as usize } {
                let element = self.new_multi_array(component, inner)?;
                self.get(&array).set_element(index, self.get(&element));
            }
        }
        Ok(array)
    }

    /// An object of `class` from the thread's own buffer, if that has room: an array of `length`, or an instance.
    #[inline]
    #[allow(unsafe_code)]
    fn try_allocate(&self, class: ClassRef, length: u32) -> Option<Obj<'_>> {
        // SAFETY: the size and the element shift are the class's own, and the reference is fresh.
        unsafe {
            let made = if class.is_array() {
                self.mutator().try_new_array(class.id, self.vm().heap().shapes().get(class.id).element_shift(), length)
            } else {
                self.mutator().try_new_instance(class.id, class.instance_bytes as usize)
            };
            made.map(|reference| self.wrap(reference))
        }
    }

    /// [`Thread::new_array_of`], where that need not collect or throw.
    #[inline]
    pub fn try_new_array_of(&self, component: ClassRef, length: i32) -> Option<Obj<'_>> {
        self.try_allocate(component.array_class()?, length.try_into().ok()?)
    }

    /// [`Thread::clone_object`], where that need not collect, throw or register a finalizer.
    #[inline]
    pub fn try_clone<'t>(&'t self, original: Obj<'t>) -> Option<Obj<'t>> {
        let class = Some(original.class()).filter(|class| self.is_cloneable(class) && !class.has_finalizer())?;
        let copy = self.try_allocate(class, if class.is_array() { original.length() as u32 } else { 0 })?;
        self.mutator().clone_into(self.vm().heap().shapes(), original.raw(), copy.raw());
        Some(copy)
    }

    fn is_cloneable(&self, class: ClassRef) -> bool {
        class.is_subtype_of(self.known().cloneable) && class.reference_strength().is_none()
    }

    /// `Object.clone`.
    pub fn clone_object(&mut self, original: &Root) -> Result<Handle> {
        let class = self.get(original).class();
        if !self.is_cloneable(class) {
            return Err(self.throw("java/lang/CloneNotSupportedException", class.to_string()));
        }
        let copy = if class.is_array() {
            self.new_array(class, self.get(original).length() as i32)
        } else {
            self.allocate(class)
        }?;
        self.mutator().clone_into(self.vm().heap().shapes(), self.get(original).raw(), self.get(&copy).raw());
        self.register_finalizer(&copy)?;
        Ok(copy)
    }

    /// What `Object`'s constructor does: has the object finalized one day, if its class has a finalizer.
    pub fn register_finalizer(&mut self, object: &Root) -> Result<()> {
        if self.get(object).class().has_finalizer() && self.vm().options.finalization {
            self.call_static("java/lang/ref/Finalizer", "register", "(Ljava/lang/Object;)V", args![object])?;
        }
        Ok(())
    }

    /// Boxes the bits of a primitive value, in a new box.
    pub fn new_box(&mut self, ty: BasicType, bits: u64) -> Result<Handle> {
        let class = self.boot_class(box_class_name(ty))?;
        let boxed = self.instantiate(class)?;
        let object = self.get(&boxed);
        match ty {
            BasicType::Boolean | BasicType::Byte => object.set("value", bits as u8),
            BasicType::Char => object.set("value", bits as u16),
            BasicType::Short => object.set("value", bits as i16),
            BasicType::Int => object.set("value", bits as i32),
            BasicType::Float => object.set("value", f32::from_bits(bits as u32)),
            BasicType::Double => object.set("value", f64::from_bits(bits)),
            _ => object.set("value", bits as i64),
        }
        Ok(boxed)
    }

    /// Collects, as `cause` asks.
    pub fn collect(&mut self, cause: Cause) {
        self.vm().heap().collect(&ThreadHost::mutator(self), cause);
    }

    /// Lends the host through which the heap can be stopped and walked.
    pub fn with_host<R>(&mut self, action: impl FnOnce(&dyn Host) -> R) -> R {
        action(&ThreadHost::mutator(self))
    }
}

impl Obj<'_> {
    /// The type and the bits of the value in a box, if this object is one. Narrow values are extended.
    pub fn unbox(self) -> Option<(BasicType, u64)> {
        let class = self.class();
        let ty = BasicType::PRIMITIVES.into_iter().find(|&ty| box_class_name(ty).as_bytes() == class.name)?;
        let bits = match ty {
            BasicType::Boolean => self.get::<bool>("value").into(),
            BasicType::Byte => self.get::<i8>("value") as u64,
            BasicType::Char => self.get::<u16>("value").into(),
            BasicType::Short => self.get::<i16>("value") as u64,
            BasicType::Int => self.get::<i32>("value") as u64,
            BasicType::Float => self.get::<f32>("value").to_bits().into(),
            BasicType::Double => self.get::<f64>("value").to_bits(),
            _ => self.get::<i64>("value") as u64,
        };
        Some((ty, bits))
    }
}

pub(crate) fn box_class_name(ty: BasicType) -> &'static str {
    match ty {
        BasicType::Boolean => "java/lang/Boolean",
        BasicType::Byte => "java/lang/Byte",
        BasicType::Char => "java/lang/Character",
        BasicType::Short => "java/lang/Short",
        BasicType::Int => "java/lang/Integer",
        BasicType::Float => "java/lang/Float",
        BasicType::Double => "java/lang/Double",
        _ => "java/lang/Long",
    }
}
