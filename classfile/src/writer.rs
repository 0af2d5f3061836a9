//! Writes small class files whose methods have no branches, for the VM's own use.

use crate::class::MAGIC;
use crate::{BasicType, MethodDescriptor, Tag, opcode};

fn put(bytes: &mut Vec<u8>, words: &[u16]) {
    bytes.extend(words.iter().flat_map(|word| word.to_be_bytes()));
}

/// A list that the file gives with its length.
#[derive(Default)]
struct Counted {
    count: u16,
    bytes: Vec<u8>,
}

/// A method's instructions.
#[derive(Default)]
pub struct Instructions {
    bytes: Vec<u8>,
    locals: u16,
}

/// How far the typed form of a load, a store or a return is from the one for `int`.
fn form_for(ty: BasicType) -> u8 {
    let others = [BasicType::Long, BasicType::Float, BasicType::Double, BasicType::Reference];
    others.iter().position(|&other| other == ty).map_or(0, |position| position as u8 + 1)
}

impl Instructions {
    /// An instruction without operands.
    pub fn plain(&mut self, opcode: u8) {
        self.bytes.push(opcode);
    }

    /// An instruction with one 16-bit operand.
    pub fn with(&mut self, opcode: u8, operand: u16) {
        self.bytes.push(opcode);
        put(&mut self.bytes, &[operand]);
    }

    /// `invokeinterface`, whose arguments, receiver included, take `slots`.
    pub fn invoke_interface(&mut self, method: u16, slots: u8) {
        self.with(opcode::INVOKEINTERFACE, method);
        self.bytes.extend([slots, 0]);
    }

    /// Pushes a local variable.
    pub fn load(&mut self, ty: BasicType, slot: u16) {
        self.plain(opcode::WIDE);
        self.with(opcode::ILOAD + form_for(ty), slot);
    }

    /// Pops into a local variable.
    pub fn store(&mut self, ty: BasicType, slot: u16) {
        self.locals = self.locals.max(slot + ty.slots());
        self.plain(opcode::WIDE);
        self.with(opcode::ISTORE + form_for(ty), slot);
    }

    /// Returns a value of `ty`, or nothing.
    pub fn leave(&mut self, ty: BasicType) {
        self.plain(if ty == BasicType::Void { opcode::RETURN } else { opcode::IRETURN + form_for(ty) });
    }
}

/// A class file in the making. Its user keeps within the format's limits.
pub struct ClassWriter {
    pool: Counted,
    fields: Counted,
    methods: Counted,
    /// The class's own entry in the constant pool.
    pub this_class: u16,
}

impl ClassWriter {
    /// Starts a subclass of `Object`.
    pub fn new(name: &[u8]) -> ClassWriter {
        let pool = Counted { count: 1, bytes: Vec::new() };
        let mut writer = ClassWriter { pool, fields: Counted::default(), methods: Counted::default(), this_class: 0 };
        writer.this_class = writer.class(name);
        writer
    }

    fn entry(&mut self, tag: Tag, words: &[u16]) -> u16 {
        self.pool.bytes.push(tag as u8);
        put(&mut self.pool.bytes, words);
        self.pool.count += 1;
        self.pool.count - 1
    }

    fn utf8(&mut self, text: &[u8]) -> u16 {
        let index = self.entry(Tag::Utf8, &[text.len() as u16]);
        self.pool.bytes.extend_from_slice(text);
        index
    }

    /// Adds a `Class` entry.
    pub fn class(&mut self, name: &[u8]) -> u16 {
        let name = self.utf8(name);
        self.entry(Tag::Class, &[name])
    }

    /// Adds a `String` entry.
    pub fn string(&mut self, text: &[u8]) -> u16 {
        let text = self.utf8(text);
        self.entry(Tag::String, &[text])
    }

    /// Adds a reference, of the kind that `tag` gives, to a member of the class at index `class`.
    pub fn member(&mut self, tag: Tag, class: u16, name: &[u8], descriptor: &[u8]) -> u16 {
        let texts = [self.utf8(name), self.utf8(descriptor)];
        let name_and_type = self.entry(Tag::NameAndType, &texts);
        self.entry(tag, &[class, name_and_type])
    }

    /// Declares a field.
    pub fn field(&mut self, flags: u16, name: &[u8], descriptor: &[u8]) {
        let words = [flags, self.utf8(name), self.utf8(descriptor), 0];
        put(&mut self.fields.bytes, &words);
        self.fields.count += 1;
    }

    /// Declares a method whose operand stack never holds more than `stack` slots.
    pub fn method(&mut self, flags: u16, name: &[u8], descriptor: &[u8], stack: u16, code: Instructions) {
        const BESIDE_INSTRUCTIONS: u32 = 12;
        let words = [flags, self.utf8(name), self.utf8(descriptor), 1, self.utf8(b"Code")];
        let (out, length) = (&mut self.methods.bytes, code.bytes.len() as u32);
        put(out, &words);
        out.extend((length + BESIDE_INSTRUCTIONS).to_be_bytes());
        put(out, &[stack, code.locals.max(MethodDescriptor(descriptor).parameter_slots() as u16 + 1)]);
        out.extend(length.to_be_bytes());
        out.extend(code.bytes);
        put(out, &[0, 0]);
        self.methods.count += 1;
    }

    /// The file.
    pub fn finish(mut self, major_version: u16, flags: u16, interfaces: &[&[u8]]) -> Vec<u8> {
        let mut names = vec![flags, self.this_class, self.class(crate::names::OBJECT), interfaces.len() as u16];
        names.extend(interfaces.iter().map(|name| self.class(name)));
        let mut file = MAGIC.to_be_bytes().to_vec();
        put(&mut file, &[0, major_version, self.pool.count]);
        file.extend(self.pool.bytes);
        put(&mut file, &names);
        for members in [self.fields, self.methods] {
            put(&mut file, &[members.count]);
            file.extend(members.bytes);
        }
        put(&mut file, &[0]);
        file
    }
}
