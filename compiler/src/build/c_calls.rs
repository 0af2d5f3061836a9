//! Calling the C function of a native method or a foreign handle, with no frame between.

use merapi_bytecode::{BinaryOp, Cond, Conversion, Kind};
use merapi_classfile::BasicType;
use merapi_classloader::MethodRef;
use merapi_runtime::parts::DirectCall;

use super::Builder;
use super::intrinsics::Expansion;
use crate::ir::{Args, Callee, Op, Test, Value};

impl Builder<'_> {
    /// The call is made as any other whenever the thread or the method is not ready for a direct one.
    pub(super) fn call_c(&mut self, callee: MethodRef, args: &[Value]) -> Expansion {
        if !callee.is_native() || callee.is_synchronized() || callee.replacement().is_some() {
            return None;
        }
        let entry_point = args.last().and_then(|&last| self.object_of(last));
        let direct = self.thread.vm().parts.natives.direct_call(self.thread, callee, entry_point)?;
        let env = self.append(Op::DirectEnv, &[], Some(Kind::Long));
        let operands: Args = match direct {
            DirectCall::Jni(word) => {
                let function = self.append(Op::Word(word.as_ptr().addr()), &[], Some(Kind::Long));
                let class = callee.is_static().then(|| self.mirror(callee.class));
                [function, env].into_iter().chain(class).chain(args.iter().copied()).collect()
            }
            DirectCall::Foreign { target, arguments } => {
                [target].iter().chain(&arguments).map(|&at| args[at]).collect()
            }
        };
        let zero = self.long(0);
        let [has_env, has_function] = [env, operands[0]].map(|word| self.flag(Test::Compare(Cond::Ne), &[word, zero]));
        let is_ready = self.binary(BinaryOp::And, has_env, has_function);
        Some(self.unless_zero(is_ready, callee, args, |this| {
            let register = this.emit_call(Callee::C(callee), callee, &operands)?;
            Some(this.narrowed(register, callee.result))
        }))
    }

    /// C leaves anything in the bits of a register that a narrow result does not take.
    fn narrowed(&mut self, register: Value, ty: BasicType) -> Value {
        match ty {
            BasicType::Boolean => {
                let (byte, zero) = (self.convert(Conversion::I2B, register), self.int(0));
                self.flag(Test::Compare(Cond::Ne), &[byte, zero])
            }
            BasicType::Byte => self.convert(Conversion::I2B, register),
            BasicType::Char => self.convert(Conversion::I2C, register),
            BasicType::Short => self.convert(Conversion::I2S, register),
            _ => register,
        }
    }
}
