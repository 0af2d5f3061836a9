//! Hands a method's bytecode to the translator.

use merapi_bytecode::{Code, Error, ExceptionRange, Kind, Loadable, Pool, Source, Type};
use merapi_classfile::{Constant, ConstantPool};
use smallvec::SmallVec;

use crate::Method;

struct FilePool<'a>(&'a ConstantPool<'static>);

impl Pool for FilePool<'_> {
    fn descriptor(&self, index: u16) -> Option<&[u8]> {
        let (_, name_and_type) = self.0.index_pair(index).ok()?;
        self.0.utf8(self.0.index_pair(name_and_type).ok()?.1).ok()
    }

    fn loadable(&self, index: u16) -> Option<Loadable> {
        Some(match self.0.get(index).ok()? {
            Constant::Integer(value) => Loadable::Number(Kind::Int, value.into()),
            Constant::Float(value) => Loadable::Number(Kind::Float, (value.to_bits() as i32).into()),
            Constant::Long(value) => Loadable::Number(Kind::Long, value),
            Constant::Double(value) => Loadable::Number(Kind::Double, value.to_bits() as i64),
            Constant::Dynamic(constant) => Loadable::Resolved(Type::of_descriptor(constant.descriptor)?.kind()),
            Constant::Class(_) | Constant::String(_) | Constant::MethodHandle(..) | Constant::MethodType(_) => {
                Loadable::Resolved(Kind::Ref)
            }
            _ => return None,
        })
    }
}

pub(crate) fn translate(method: &Method) -> Result<Code, Error> {
    let code = method.bytecode().ok_or(Error { bci: 0, reason: "no code" })?;
    let range = |entry: merapi_classfile::ExceptionHandler| ExceptionRange {
        start: entry.start_pc,
        end: entry.end_pc,
        handler: entry.handler_pc,
        class: entry.catch_type,
    };
    merapi_bytecode::translate(Source {
        code: code.bytes,
        max_locals: code.max_locals,
        max_stack: code.max_stack,
        handlers: &code.exception_table.map(range).collect::<SmallVec<[_; 8]>>(),
        descriptor: method.member.descriptor,
        is_static: method.is_static(),
        is_synchronized: method.is_synchronized(),
        pool: &FilePool(&method.pool.file.pool),
    })
}
