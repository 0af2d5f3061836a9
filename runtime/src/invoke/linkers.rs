//! Where `invokeBasic` and the `linkTo` methods go.
#![allow(unsafe_code)]

use merapi_classloader::{FieldRef, Linker, MethodRef};

use crate::{Handle, Obj, Result, Thread};

impl Thread {
    /// Makes the `ResolvedMethodName` that a `MemberName` names `method` by.
    pub fn new_resolved_name(&mut self, method: MethodRef) -> Result<Handle> {
        let fields = self.invoke_fields()?;
        let holder = self.mirror(method.class).handle();
        let name = self.instantiate(fields.resolved_name)?;
        self.get(&name).set(fields.resolved_target, std::ptr::from_ref(method) as i64);
        self.get(&name).set_ref(fields.resolved_holder, self.get(&holder));
        Ok(name)
    }

    /// The method that a resolved `MemberName` names.
    #[inline]
    pub fn member_target(&self, member: Obj<'_>) -> Option<MethodRef> {
        self.resolved_target(member.get_ref(self.vm().loaded_invoke_fields()?.member_method)?)
    }

    /// The method that a `ResolvedMethodName` names.
    #[inline]
    pub fn resolved_target(&self, name: Obj<'_>) -> Option<MethodRef> {
        let address: i64 = name.get(self.vm().loaded_invoke_fields()?.resolved_target);
        // SAFETY: `new_resolved_name` wrote the field, and the holder beside it keeps the method's class loaded.
        unsafe { (address as *const merapi_classloader::Method).as_ref() }
    }

    /// The method that implements a `MethodHandle`: its lambda form's entry.
    #[inline]
    pub fn handle_target(&self, handle: Obj<'_>) -> Option<MethodRef> {
        let fields = self.vm().loaded_invoke_fields()?;
        self.member_target(handle.get_ref(fields.handle_form)?.get_ref(fields.form_entry)?)
    }

    /// The method that a call of a linker, other than `linkToNative`, goes on to with the same argument slots.
    /// `None` where that takes [`Thread::linker_target`].
    ///
    /// # Safety
    /// `arguments` are those of `method`, and their references are current.
    #[inline]
    pub unsafe fn quick_linker_target(&self, method: MethodRef, arguments: *const u32) -> Option<MethodRef> {
        // SAFETY: a linker's first argument is a reference where it is a receiver, and its last is a `MemberName`.
        let argument = |slot: u16| unsafe { self.wrap_bits(*arguments.add(slot.into())) };
        let (linker, fields) = (method.linker?, self.vm().loaded_invoke_fields()?);
        // SAFETY: the library's types say that each object on the way has the next field.
        let follow =
            |object: Obj<'_>, field: FieldRef| unsafe { self.read_root(object.raw().slot(field.offset as usize)) };
        let member = match linker {
            Linker::InvokeBasic => follow(follow(argument(0)?, fields.handle_form)?, fields.form_entry)?,
            _ => argument(method.argument_slots - 1)?,
        };
        let target = follow(member, fields.member_method)?.raw().address() + fields.resolved_target.offset as usize;
        // SAFETY: as in `resolved_target`.
        let named = unsafe { *target.as_ptr::<Option<MethodRef>>() }?;
        if matches!(linker, Linker::InvokeBasic | Linker::ToStatic) {
            return Some(named);
        }
        let receiver = argument(0)?;
        match named.table_index() {
            _ if linker == Linker::ToSpecial || named.is_statically_bound() => Some(named),
            _ if named.class.is_interface() => receiver.dispatch().implementation(named),
            index => receiver.class().vtable().get(index?)?.get(),
        }
    }

    /// As [`Thread::quick_linker_target`], but selects an interface's method or throws where that gives up.
    ///
    /// # Safety
    /// The newest record of the control stack is the linker's, with a null `ip` and `arguments` as its frame.
    pub unsafe fn linker_target(&mut self, method: MethodRef, arguments: *const u32) -> Result<MethodRef> {
        // SAFETY: the frame keeps the arguments current.
        let (quick, member, receiver) = unsafe {
            let receiver = if method.linker == Some(Linker::ToStatic) { None } else { self.wrap_bits(*arguments) };
            let last = arguments.add(usize::from(method.argument_slots) - 1);
            let member = if method.is_static() { self.wrap_bits(*last) } else { None };
            (self.quick_linker_target(method, arguments), member, receiver)
        };
        match (quick, member.and_then(|member| self.member_target(member)), receiver.map(Obj::class)) {
            (Some(target), ..) => Ok(target),
            (None, Some(named), Some(receiver)) => self.select_method(named, receiver),
            _ => Err(self.throw_null_pointer()),
        }
    }
}
