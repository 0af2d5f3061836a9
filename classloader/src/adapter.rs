//! Static methods that the VM adds to a class, for call sites to be linked to. Reflection and traces leave them out.

use merapi_classfile::{ClassFile, ClassWriter, Instructions, access};

use crate::{Annotation, ClassRef, Method, MethodRef, Registry, Resolved, RuntimePool, Symbol};

/// An adapter in the making. It is not verified.
pub struct Adapter {
    /// Its own constant pool, in which `this_class` is the class that it is added to.
    pub pool: ClassWriter,
    /// Its code.
    pub code: Instructions,
    /// Entries that are resolved from the start, and so escape access control.
    pub resolved: Vec<(u16, Resolved)>,
}

impl Default for Adapter {
    fn default() -> Adapter {
        Adapter { pool: ClassWriter::new(b"Adapter"), code: Instructions::default(), resolved: Vec::new() }
    }
}

impl Registry {
    /// Adds an adapter, whose operand stack never holds more than `stack` slots, to `class`.
    pub fn add_adapter(
        &self,
        class: ClassRef,
        name: &str,
        descriptor: &[u8],
        stack: u16,
        adapter: Adapter,
    ) -> MethodRef {
        let (Adapter { mut pool, code, resolved }, arena) = (adapter, class.arena);
        pool.method(access::PRIVATE | access::STATIC | access::SYNTHETIC, name.as_bytes(), descriptor, stack, code);
        let bytes = arena.copy(&pool.finish(class.version(), 0, &[]));
        let file = arena.keep(ClassFile::parse(bytes).expect("the VM writes well-formed classes"));
        let pool = arena.keep(RuntimePool::new(class, file, None));
        for (index, target) in resolved {
            let _ = pool.settle(Symbol::Entry(index), Ok(target));
        }
        let method = arena.keep(Method::new(pool, &file.methods[0], 0, None, self.entries));
        method.annotate(&[Annotation::Hidden, Annotation::ForceInline]);
        method
    }
}
