//! The classes and fields that the VM uses most.

use merapi_classfile::BasicType;
use merapi_classloader::{ClassRef, FieldRef, LinkError};

use crate::{Result, Thread};

macro_rules! known {
    ($(#[$doc:meta])* $name:ident {
        classes { $($class:ident = $class_name:literal,)* }
        fields { $($field:ident = $holder:ident . $field_name:literal,)* }
        $($(#[$extra_doc:meta])* $extra:ident: $extra_type:ty,)*
    }) => {
        $(#[$doc])*
        pub struct $name {
            $(#[doc = concat!("`", $class_name, "`.")] pub $class: ClassRef,)*
            $(#[doc = concat!("The field `", $field_name, "`.")] pub $field: FieldRef,)*
            $($(#[$extra_doc])* pub $extra: $extra_type,)*
        }

        impl $name {
            pub(crate) fn load(thread: &mut Thread, $($extra: $extra_type),*) -> Result<$name> {
                $(let $class = thread.boot_class($class_name)?;)*
                $(let $field = thread.library_field($holder, $field_name)?;)*
                Ok($name { $($class,)* $($field,)* $($extra,)* })
            }
        }
    };
}

known! {
    /// What is loaded before any Java code runs.
    Known {
        classes {
            object = "java/lang/Object",
            class = "java/lang/Class",
            string = "java/lang/String",
            cloneable = "java/lang/Cloneable",
            serializable = "java/io/Serializable",
            thread = "java/lang/Thread",
            throwable = "java/lang/Throwable",
            class_loader = "java/lang/ClassLoader",
            reference = "java/lang/ref/Reference",
            soft_reference = "java/lang/ref/SoftReference",
        }
        fields {
            mirror_class = class."vmClass",
            mirror_loader = class."classLoader",
            mirror_module = class."module",
            mirror_name = class."name",
            string_value = string."value",
            string_coder = string."coder",
            thread_peer = thread."eetop",
            thread_interrupted = thread."interrupted",
            throwable_backtrace = throwable."backtrace",
            throwable_depth = throwable."depth",
            throwable_message = throwable."detailMessage",
            loader_data = class_loader."vmLoader",
            referent = reference."referent",
            soft_clock = soft_reference."clock",
        }
        /// The primitive types in the order of [`BasicType::PRIMITIVES`], then `void`.
        primitives: [ClassRef; 9],
        /// The field of `Thread` that holds its status, group and priority, in a JDK that has moved them out.
        thread_holder: Option<FieldRef>,
        /// `threadStatus`, in `Thread` or its holder.
        thread_status: FieldRef,
    }
}

known! {
    /// What method handles need, which is loaded when the first is used.
    InvokeFields {
        classes {
            natives = "java/lang/invoke/MethodHandleNatives",
            method_handle = "java/lang/invoke/MethodHandle",
            lambda_form = "java/lang/invoke/LambdaForm",
            member_name = "java/lang/invoke/MemberName",
            resolved_name = "java/lang/invoke/ResolvedMethodName",
        }
        fields {
            handle_form = method_handle."form",
            form_entry = lambda_form."vmentry",
            member_method = member_name."method",
            resolved_target = resolved_name."vmtarget",
            resolved_holder = resolved_name."vmholder",
        }
    }
}

impl Known {
    /// The class of a primitive type or `void`; `Object` for a reference.
    pub fn of_type(&self, ty: BasicType) -> ClassRef {
        self.primitives.into_iter().find(|class| class.basic_type() == ty).unwrap_or(self.object)
    }

    /// The newest class-file version that the class library runs: 44 plus its feature release.
    pub fn class_version(&self) -> u16 {
        self.object.version()
    }
}

impl Thread {
    /// The classes and fields that the VM uses most.
    #[inline]
    pub fn known(&self) -> &'static Known {
        self.vm().known()
    }

    /// The classes and fields that method handles need.
    pub fn invoke_fields(&mut self) -> Result<&'static InvokeFields> {
        let cell = &self.vm().invoke_fields;
        cell.get().map_or_else(|| InvokeFields::load(self).map(|fields| cell.get_or_init(|| fields)), Ok)
    }

    /// A field that the VM expects the class library to have.
    pub fn library_field(&mut self, class: ClassRef, name: &str) -> Result<FieldRef> {
        class.field(name).ok_or_else(|| self.raise(LinkError::no_such_field(format!("{class}.{name}"))))
    }
}

impl crate::Vm {
    /// The classes and fields that method handles need, if any has been used.
    #[inline]
    pub fn loaded_invoke_fields(&self) -> Option<&InvokeFields> {
        self.invoke_fields.get()
    }
}
