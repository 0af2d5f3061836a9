//! Resolving what `ldc` loads and what bootstrap methods are given.
#![allow(unsafe_code)]

use merapi_classfile::{BasicType, Constant};
use merapi_classloader::{Resolved, RootCell, RuntimePool, Symbol};

use crate::{Handle, Obj, Result, Thread};

impl Thread {
    /// The root that holds a string, class, method type, method handle or dynamic constant. It lasts as long as the
    /// pool. A dynamic constant may be null, and one of a primitive type is boxed.
    pub fn resolve_constant(&mut self, pool: &'static RuntimePool, index: u16) -> Result<RootCell> {
        let constant = self.read_pool(pool, pool.file.pool.get(index))?;
        if let Constant::Class(_) = constant {
            return Ok(self.resolve_class(pool, index)?.mirror.get().expect("a loaded class has a mirror"));
        }
        let resolved = self.resolve_once(pool, Symbol::Entry(index), |thread| {
            let object = match constant {
                Constant::String(text) => Some(thread.intern_mutf8(text)?),
                Constant::MethodType(descriptor) => Some(thread.method_type(pool.class, descriptor)?),
                Constant::MethodHandle(kind, member) => thread.link_method_handle(pool, kind, member)?,
                Constant::Dynamic(_) => thread.link_dynamic_constant(pool, index)?,
                _ => return Err(thread.throw_wrong_entry(pool, index)),
            };
            thread.class_constant(pool.class, object.as_deref()).map(Resolved::Object)
        })?;
        if let Resolved::Object(cell) = resolved { Ok(cell) } else { Err(self.throw_wrong_entry(pool, index)) }
    }

    /// Any loadable constant as an object, with numbers boxed.
    pub fn constant_object(&mut self, pool: &'static RuntimePool, index: u16) -> Result<Option<Handle>> {
        let (ty, bits) = match self.read_pool(pool, pool.file.pool.get(index))? {
            Constant::Integer(value) => (BasicType::Int, value as u64),
            Constant::Long(value) => (BasicType::Long, value as u64),
            Constant::Float(value) => (BasicType::Float, value.to_bits().into()),
            Constant::Double(value) => (BasicType::Double, value.to_bits()),
            _ => {
                let cell = self.resolve_constant(pool, index)?;
                // SAFETY: the cell is a constant of a live class.
                return Ok(unsafe { self.read_root(cell) }.map(Obj::handle));
            }
        };
        self.new_box(ty, bits).map(Some)
    }

    /// The bits of a dynamic constant of a primitive type.
    pub fn primitive_constant(&mut self, pool: &'static RuntimePool, index: u16) -> Result<u64> {
        let boxed = self.constant_object(pool, index)?;
        let value = boxed.and_then(|boxed| self.get(&boxed).unbox());
        value.map(|(_, bits)| bits).ok_or_else(|| self.throw_wrong_entry(pool, index))
    }
}
