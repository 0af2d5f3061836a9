//! The class file of a lambda, with the members that the library's own would have.

use merapi_classfile::{
    BasicType, ClassWriter, Instructions, MethodDescriptor, ReferenceKind, Tag, access, names, opcode,
};
use merapi_classloader::{ClassRef, MethodRef};

use super::common_sites::{Attempt, Signature, Stop, require};
use crate::Thread;
use crate::heap::box_class_name;

/// The method that a lambda calls.
pub(super) struct Target {
    pub(super) kind: ReferenceKind,
    pub(super) named: ClassRef,
    pub(super) method: MethodRef,
    /// With any receiver as the first parameter, and a constructor's class as the result.
    pub(super) signature: Signature,
}

impl Target {
    fn has_receiver(&self) -> bool {
        !self.method.is_static() && !self.method.is_constructor()
    }
}

/// What a call site asks for.
pub(super) struct Lambda {
    pub(super) user: ClassRef,
    /// The name of the interface's method.
    pub(super) name: &'static [u8],
    /// From the captured values to the interface.
    pub(super) factory: Signature,
    /// The interface's method, then its bridges.
    pub(super) methods: Vec<Signature>,
    pub(super) target: Target,
    /// The interface's method, with its type arguments filled in.
    pub(super) instantiated: Signature,
    pub(super) interfaces: Vec<ClassRef>,
    pub(super) is_serializable: bool,
}

pub(super) fn constructor_descriptor(factory: &Signature) -> Vec<u8> {
    let result = MethodDescriptor(factory.descriptor).result();
    [&factory.descriptor[..factory.descriptor.len() - result.0.len()], b"V"].concat()
}

/// How a value of one type becomes one of another.
enum Conversion {
    Nothing,
    Widen(u8),
    Box(ClassRef, BasicType),
    Unbox(ClassRef, BasicType),
    Cast(ClassRef),
}

struct Writer<'a> {
    thread: &'a mut Thread,
    lambda: &'a Lambda,
    file: ClassWriter,
    code: Instructions,
    /// The pool's entry for the field of each captured value.
    fields: Vec<u16>,
}

impl Lambda {
    /// The file, unless a type does not plainly fit the one that it is passed as.
    pub(super) fn write(&self, thread: &mut Thread, name: &[u8]) -> Attempt<Vec<u8>> {
        let version = thread.known().class_version();
        let mut writer = Writer {
            thread,
            lambda: self,
            file: ClassWriter::new(name),
            code: Instructions::default(),
            fields: vec![],
        };
        writer.check_types()?;
        writer.add_fields_and_constructor();
        self.methods.iter().try_for_each(|method| writer.add_forwarder(method))?;
        if self.is_serializable {
            writer.add_write_replace()?;
        }
        let interfaces: Vec<&[u8]> = self.interfaces.iter().map(|class| class.name).collect();
        Ok(writer.file.finish(version, access::SUPER | access::FINAL | access::SYNTHETIC, &interfaces))
    }
}

impl Writer<'_> {
    fn conversion(&mut self, from: ClassRef, to: ClassRef) -> Attempt<Conversion> {
        use BasicType::*;
        Ok(match (from.basic_type(), to.basic_type()) {
            _ if from == to => Conversion::Nothing,
            (Void, _) | (_, Void) => return Err(Stop::Unusual),
            (Reference, Reference) if to == self.thread.known().object => Conversion::Nothing,
            (Reference, Reference) => Conversion::Cast(to),
            (Reference, ty) => {
                require(from == self.thread.boot_class(box_class_name(ty))?)?;
                Conversion::Unbox(from, ty)
            }
            (ty, Reference) => {
                let boxed = self.thread.boot_class(box_class_name(ty))?;
                require(boxed.is_subtype_of(to))?;
                Conversion::Box(boxed, ty)
            }
            (Byte | Short | Char, Int) => Conversion::Nothing,
            (Int, Long) => Conversion::Widen(opcode::I2L),
            (Int, Double) => Conversion::Widen(opcode::I2D),
            (Long, Double) => Conversion::Widen(opcode::L2D),
            (Float, Double) => Conversion::Widen(opcode::F2D),
            _ => return Err(Stop::Unusual),
        })
    }

    /// A conversion that cannot fail with `ClassCastException`.
    fn check_fits(&mut self, from: ClassRef, to: ClassRef) -> Attempt<()> {
        require(!matches!(self.conversion(from, to)?, Conversion::Cast(_)) || from.is_subtype_of(to))
    }

    fn check_types(&mut self) -> Attempt<()> {
        let Lambda { factory, methods, target, instantiated, .. } = self.lambda;
        let (captured, passed, taken) = (&factory.parameters, &instantiated.parameters, &target.signature.parameters);
        require(captured.len() + passed.len() == taken.len())?;
        for (position, (&given, &wanted)) in captured.iter().chain(passed).zip(taken).enumerate() {
            match position {
                0 if target.has_receiver() => require(!given.is_primitive() && given.is_subtype_of(wanted)),
                _ if position < captured.len() => require(given == wanted),
                _ => self.check_fits(given, wanted),
            }?;
        }
        if instantiated.result.basic_type() != BasicType::Void {
            self.conversion(target.signature.result, instantiated.result)?;
        }
        let is_same_or_narrower = |(narrow, wide): (&ClassRef, &ClassRef)| {
            narrow == wide || !narrow.is_primitive() && !wide.is_primitive() && narrow.is_subtype_of(wide)
        };
        require(methods.iter().all(|method| {
            let mut pairs = passed.iter().zip(&method.parameters).chain([(&instantiated.result, &method.result)]);
            method.parameters.len() == passed.len() && pairs.all(is_same_or_narrower)
        }))
    }

    fn call(&mut self, instruction: u8, class: &[u8], name: &[u8], descriptor: &[u8]) {
        let class = self.file.class(class);
        self.code.with(instruction, self.file.member(Tag::Methodref, class, name, descriptor));
    }

    fn convert(&mut self, from: ClassRef, to: ClassRef) -> Attempt<()> {
        match self.conversion(from, to)? {
            Conversion::Nothing => {}
            Conversion::Widen(instruction) => self.code.plain(instruction),
            Conversion::Box(class, ty) => {
                let descriptor = [&[b'(', ty.letter(), b')'][..], &class.descriptor()].concat();
                self.call(opcode::INVOKESTATIC, class.name, b"valueOf", &descriptor);
            }
            Conversion::Unbox(class, ty) => {
                let name = format!("{}Value", ty.name());
                self.call(opcode::INVOKEVIRTUAL, class.name, name.as_bytes(), &[b'(', b')', ty.letter()]);
            }
            Conversion::Cast(class) => self.code.with(opcode::CHECKCAST, self.file.class(class.name)),
        }
        Ok(())
    }

    fn finish_method(&mut self, flags: u16, name: &[u8], descriptor: &[u8], stack: usize) {
        let result = MethodDescriptor(descriptor).result().basic();
        self.code.leave(result);
        self.file.method(flags, name, descriptor, stack as u16, std::mem::take(&mut self.code));
    }

    fn add_fields_and_constructor(&mut self) {
        self.code.plain(opcode::ALOAD_0);
        self.call(opcode::INVOKESPECIAL, names::OBJECT, b"<init>", b"()V");
        let mut slot = 1;
        for (number, ty) in (1..).zip(MethodDescriptor(self.lambda.factory.descriptor).parameters()) {
            let name = format!("arg${number}").into_bytes();
            self.file.field(access::PRIVATE | access::FINAL, &name, ty.0);
            let field = self.file.member(Tag::Fieldref, self.file.this_class, &name, ty.0);
            self.fields.push(field);
            self.code.plain(opcode::ALOAD_0);
            self.code.load(ty.basic(), slot);
            self.code.with(opcode::PUTFIELD, field);
            slot += ty.basic().slots();
        }
        self.finish_method(access::PRIVATE, b"<init>", &constructor_descriptor(&self.lambda.factory), 3);
    }

    fn push_captured(&mut self, position: usize) {
        self.code.plain(opcode::ALOAD_0);
        self.code.with(opcode::GETFIELD, self.fields[position]);
    }

    fn add_forwarder(&mut self, method: &Signature) -> Attempt<()> {
        let Lambda { name, target, instantiated, .. } = self.lambda;
        let (callee, taken) = (target.method, &target.signature.parameters);
        let named = self.file.class(target.named.name);
        if callee.is_constructor() {
            self.code.with(opcode::NEW, named);
            self.code.plain(opcode::DUP);
        }
        (0..self.fields.len()).for_each(|position| self.push_captured(position));
        let mut slot = 1;
        for (position, &declared) in method.parameters.iter().enumerate() {
            self.code.load(declared.basic_type(), slot);
            slot += declared.basic_type().slots();
            self.convert(declared, instantiated.parameters[position])?;
            self.convert(instantiated.parameters[position], taken[self.fields.len() + position])?;
        }
        let tag = if target.named.is_interface() { Tag::InterfaceMethodref } else { Tag::Methodref };
        let member = self.file.member(tag, named, callee.name(), callee.member.descriptor);
        match target.kind {
            ReferenceKind::InvokeStatic => self.code.with(opcode::INVOKESTATIC, member),
            ReferenceKind::NewInvokeSpecial => self.code.with(opcode::INVOKESPECIAL, member),
            _ if target.named.is_interface() => self.code.invoke_interface(member, callee.argument_slots as u8),
            _ => self.code.with(opcode::INVOKEVIRTUAL, member),
        }
        if method.result.basic_type() != BasicType::Void {
            self.convert(target.signature.result, method.result)?;
        }
        self.finish_method(access::PUBLIC, name, method.descriptor, usize::from(callee.argument_slots) + 3);
        Ok(())
    }

    fn push_text(&mut self, text: &[u8]) {
        self.code.with(opcode::LDC_W, self.file.string(text));
    }

    fn add_write_replace(&mut self) -> Attempt<()> {
        const FORM: &[u8] = b"java/lang/invoke/SerializedLambda";
        const STACK_SLOTS: usize = 16;
        let Lambda { user, name, factory, methods, target, instantiated, .. } = self.lambda;
        // The library describes an inherited method by the class that declares it.
        require(target.named == target.method.class)?;
        self.code.with(opcode::NEW, self.file.class(FORM));
        self.code.plain(opcode::DUP);
        self.code.with(opcode::LDC_W, self.file.class(user.name));
        [factory.result.name, name, methods[0].descriptor].into_iter().for_each(|text| self.push_text(text));
        self.code.with(opcode::SIPUSH, target.kind as u16);
        let rest = [target.named.name, target.method.name(), target.method.member.descriptor, instantiated.descriptor];
        rest.into_iter().for_each(|text| self.push_text(text));
        self.code.with(opcode::SIPUSH, self.fields.len() as u16);
        self.code.with(opcode::ANEWARRAY, self.file.class(names::OBJECT));
        for (position, &captured) in factory.parameters.iter().enumerate() {
            self.code.plain(opcode::DUP);
            self.code.with(opcode::SIPUSH, position as u16);
            self.push_captured(position);
            self.convert(captured, self.thread.known().object)?;
            self.code.plain(opcode::AASTORE);
        }
        let [three, four] = [3, 4].map(|count| "Ljava/lang/String;".repeat(count));
        let constructor = format!("(Ljava/lang/Class;{three}I{four}[Ljava/lang/Object;)V");
        self.call(opcode::INVOKESPECIAL, FORM, b"<init>", constructor.as_bytes());
        self.finish_method(access::PRIVATE | access::FINAL, b"writeReplace", b"()Ljava/lang/Object;", STACK_SLOTS);
        Ok(())
    }
}
