//! A string concatenation as one adapter. It calls the helpers that the library's own method handles would: they measure
//! the parts, and then fill an array of that very size from the back.

use merapi_classfile::{BasicType, Constant, Tag, opcode};
use merapi_classloader::{Adapter, ClassRef, LinkedCall, Resolved};

use super::common_sites::{Attempt, Site, Stop, require};
use crate::Thread;

const ARGUMENT_MARK: u8 = 1;
const CONSTANT_MARK: u8 = 2;
const STRING: &str = "Ljava/lang/String;";

/// Where a part's value is.
#[derive(Clone, Copy)]
enum Part {
    /// In a `String` entry of the adapter's pool.
    Text(u16),
    Local(BasicType, u16),
}

impl Part {
    /// Its type in the helpers' descriptors.
    fn descriptor(self) -> &'static str {
        match self {
            Part::Local(BasicType::Boolean, _) => "Z",
            Part::Local(BasicType::Char, _) => "C",
            Part::Local(BasicType::Long, _) => "J",
            Part::Local(BasicType::Byte | BasicType::Short | BasicType::Int, _) => "I",
            _ => STRING,
        }
    }
}

struct Writer {
    adapter: Adapter,
    helper: ClassRef,
    string: ClassRef,
}

impl Thread {
    pub(super) fn link_concatenation(&mut self, mut site: Site) -> Attempt<LinkedCall> {
        const STACK_SLOTS: u16 = 6;
        let (user, string) = (site.pool.class, self.known().string);
        let signature = self.signature(user, site.dynamic.descriptor)?;
        require(signature.result == string)?;
        let helper = self.boot_class("java/lang/StringConcatHelper")?;
        self.initialize(helper)?;
        let mut writer = Writer { adapter: Adapter::default(), helper, string };
        let parts = writer.read_recipe(&mut site, &signature.parameters)?;
        let free_slot = signature.parameters.iter().map(|class| class.basic_type().slots()).sum();
        writer.join(parts, free_slot)?;
        writer.adapter.code.leave(BasicType::Reference);
        let method = self.vm().registry.add_adapter(user, "concat", signature.descriptor, STACK_SLOTS, writer.adapter);
        Ok(LinkedCall { method, appendix: None })
    }
}

impl Writer {
    fn read_recipe(&mut self, site: &mut Site, parameters: &[ClassRef]) -> Attempt<Vec<Part>> {
        let mut next_text = || match site.arguments.next() {
            Some(Constant::String(text)) => Ok(text),
            _ => Err(Stop::Unusual),
        };
        let (mut parts, mut text, mut slot) = (Vec::new(), Vec::new(), 0);
        let mut types = parameters.iter().map(|class| class.basic_type());
        for &byte in next_text()? {
            match byte {
                ARGUMENT_MARK => {
                    let ty = types.next().ok_or(Stop::Unusual)?;
                    parts.extend(self.text(&std::mem::take(&mut text))?);
                    parts.push(Part::Local(ty, slot));
                    slot += ty.slots();
                }
                CONSTANT_MARK => text.extend_from_slice(next_text()?),
                _ => text.push(byte),
            }
        }
        parts.extend(self.text(&text)?);
        require(types.next().is_none() && site.arguments.next().is_none()).map(|()| parts)
    }

    fn text(&mut self, text: &[u8]) -> Attempt<Option<Part>> {
        require(text.len() <= usize::from(u16::MAX))?;
        Ok((!text.is_empty()).then(|| Part::Text(self.adapter.pool.string(text))))
    }

    fn push(&mut self, part: Part) {
        match part {
            Part::Text(index) => self.adapter.code.with(opcode::LDC_W, index),
            Part::Local(ty, slot) => self.adapter.code.load(ty, slot),
        }
    }

    fn call(&mut self, class: ClassRef, name: &str, descriptor: &str) -> Attempt<()> {
        let method = class.method(name.as_bytes(), descriptor.as_bytes()).ok_or(Stop::Unusual)?;
        let Adapter { pool, code, resolved } = &mut self.adapter;
        let is_known = |(_, target): &&(u16, Resolved)| matches!(*target, Resolved::Method(known) if known == method);
        let index = resolved.iter().find(is_known).map(|&(index, _)| index).unwrap_or_else(|| {
            let named = pool.class(class.name);
            let index = pool.member(Tag::Methodref, named, name.as_bytes(), descriptor.as_bytes());
            resolved.extend([(named, Resolved::Class(class)), (index, Resolved::Method(method))]);
            index
        });
        code.with(opcode::INVOKESTATIC, index);
        Ok(())
    }

    /// Turns an object or a floating-point number into a string, in its own slot.
    fn stringify(&mut self, part: Part) -> Attempt<Part> {
        let (Part::Local(ty, slot), STRING) = (part, part.descriptor()) else { return Ok(part) };
        self.push(part);
        match ty {
            BasicType::Reference => self.call(self.helper, "stringOf", &format!("(Ljava/lang/Object;){STRING}")),
            _ => self.call(self.string, "valueOf", &format!("({}){STRING}", char::from(ty.letter()))),
        }?;
        self.adapter.code.store(BasicType::Reference, slot);
        Ok(Part::Local(BasicType::Reference, slot))
    }

    /// Leaves the result on the stack. The slots from `free_slot` on are unused.
    fn join(&mut self, parts: Vec<Part>, free_slot: u16) -> Attempt<()> {
        let is_object = |part: &Part| matches!(part, Part::Text(_) | Part::Local(BasicType::Reference, _));
        if parts.len() == 2 && parts.iter().all(is_object) {
            parts.into_iter().for_each(|part| self.push(part));
            return self.call(self.helper, "simpleConcat", &format!("(Ljava/lang/Object;Ljava/lang/Object;){STRING}"));
        }
        let mut parts = parts.into_iter().map(|part| self.stringify(part)).collect::<Attempt<Vec<_>>>()?;
        self.call(self.helper, "initialCoder", "()J")?;
        // The constant parts come first, so that a compiler adds them up.
        let (texts, locals): (Vec<Part>, Vec<Part>) = parts.iter().partition(|part| matches!(part, Part::Text(_)));
        for part in texts.into_iter().chain(locals) {
            self.push(part);
            self.call(self.helper, "mix", &format!("(J{})J", part.descriptor()))?;
        }
        let array = Part::Local(BasicType::Reference, free_slot);
        self.adapter.code.plain(opcode::DUP2);
        self.call(self.helper, "newArray", "(J)[B")?;
        self.adapter.code.store(BasicType::Reference, free_slot);
        while let Some(part) = parts.pop() {
            [array, part].into_iter().for_each(|argument| self.push(argument));
            self.prepend(part, parts.pop_if(|before| matches!(before, Part::Text(_))))?;
        }
        self.adapter.code.store(BasicType::Long, free_slot + 1);
        [array, Part::Local(BasicType::Long, free_slot + 1)].into_iter().for_each(|argument| self.push(argument));
        self.call(self.helper, "newString", &format!("([BJ){STRING}"))
    }

    /// Some JDKs have no form of `prepend` without a prefix.
    fn prepend(&mut self, part: Part, prefix: Option<Part>) -> Attempt<()> {
        if prefix.is_none() && self.call(self.helper, "prepend", &format!("(J[B{})J", part.descriptor())).is_ok() {
            return Ok(());
        }
        let prefix = prefix.unwrap_or_else(|| Part::Text(self.adapter.pool.string(b"")));
        self.push(prefix);
        self.call(self.helper, "prepend", &format!("(J[B{}{STRING})J", part.descriptor()))
    }
}
