//! The translator: one pass over each reachable block.

mod blocks;
mod opcodes;
mod renumber;
mod scan;
mod stack;

use blocks::{Block, Subroutine};
use merapi_classfile::{ConstantPool, ExceptionHandler, access};
use scan::Bytes;
use stack::{Entry, SCRATCH_SLOTS};

use crate::{Code, Error, Instr, Kind, Pool, Slot, SwitchTable, Type, parse_signature};

/// An entry of a class file's exception table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExceptionRange {
    /// The first bytecode index covered.
    pub start: u16,
    /// The bytecode index after the last one covered.
    pub end: u16,
    /// The bytecode index of the handler.
    pub handler: u16,
    /// The constant pool index of the class caught, or 0 for any.
    pub class: u16,
}

/// A method as its class file gives it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// The bytecode.
    pub code: &'a [u8],
    /// The number of local variable slots.
    pub max_locals: u16,
    /// The greatest depth of the operand stack, in slots.
    pub max_stack: u16,
    /// The exception table.
    pub handlers: &'a [ExceptionRange],
    /// The method's descriptor.
    pub descriptor: &'a [u8],
    /// Whether the method has no receiver.
    pub is_static: bool,
    /// Whether the method locks its receiver or class.
    pub is_synchronized: bool,
    /// The class's constant pool.
    pub pool: &'a dyn Pool,
}

/// Translates a method of a parsed class file; `flags` are its access flags.
pub fn translate_method(
    code: &merapi_classfile::Code<'_>,
    descriptor: &[u8],
    flags: u16,
    pool: &ConstantPool<'_>,
) -> Result<Code, Error> {
    let range = |entry: ExceptionHandler| ExceptionRange {
        start: entry.start_pc,
        end: entry.end_pc,
        handler: entry.handler_pc,
        class: entry.catch_type,
    };
    let handlers: Vec<_> = code.exception_table.clone().map(range).collect();
    let room = |locals: u16| (Slot::MAX - 1 - SCRATCH_SLOTS).saturating_sub(locals);
    let dense = (code.max_stack >= room(code.max_locals)).then(|| renumber::densely(code.bytes));
    let (bytes, max_locals) = dense.as_ref().map_or((code.bytes, code.max_locals), |(bytes, locals)| (bytes, *locals));
    translate(Source {
        code: bytes,
        max_locals,
        max_stack: code.max_stack.min(room(max_locals)),
        handlers: &handlers,
        descriptor,
        is_static: flags & access::STATIC != 0,
        is_synchronized: flags & access::SYNCHRONIZED != 0,
        pool,
    })
}

type Fallible<T = ()> = Result<T, &'static str>;

const TOO_LARGE: &str = "method too large";

struct Translator<'a> {
    source: Source<'a>,
    bytes: Bytes<'a>,
    result: Option<Type>,
    first_temporary: Slot,
    first_scratch: Slot,
    frame_slots: u16,

    /// The number of the block that starts at each bytecode index.
    block_numbers: Vec<u16>,
    blocks_per_copy: usize,
    /// A copy of all blocks for the method itself, then one for each inlined subroutine call.
    blocks: Vec<Block>,
    subroutines: Vec<Subroutine>,
    /// The operand stacks on entry to blocks.
    entry_kinds: Vec<Kind>,
    pending: Vec<u16>,

    /// Which copy of the blocks is being translated.
    copy: usize,
    bci: usize,
    block_start: usize,
    stack: Vec<Entry>,
    /// How many entries at the bottom of the stack are known to be in their homes.
    at_home: usize,

    /// Blocks in the order of translation; targets are still positions in `blocks`.
    instrs: Vec<Instr>,
    bcis: Vec<u16>,
    switches: Vec<SwitchTable>,
    argument_kinds: Vec<Kind>,
    dynamic_sites: u16,
}

/// Translates a method. Malformed code gives an error, but this is no verifier: it does not check the types of locals
/// or of references.
pub fn translate(source: Source<'_>) -> Result<Code, Error> {
    let refuse = |reason| Error { bci: 0, reason };
    let mut parameter_slots = usize::from(!source.is_static);
    let result = parse_signature(source.descriptor, |ty| parameter_slots += usize::from(ty.kind().slots()));
    let result = result.ok_or(refuse("malformed method descriptor"))?;
    if parameter_slots > source.max_locals.into() {
        return Err(refuse("arguments do not fit the local variables"));
    }
    if source.code.len() > u16::MAX.into() {
        return Err(refuse(TOO_LARGE));
    }
    if usize::from(source.max_locals) + usize::from(source.max_stack) + usize::from(SCRATCH_SLOTS) >= Slot::MAX.into() {
        return Err(refuse("frame too large"));
    }
    let bytes = Bytes(source.code);
    let (block_numbers, blocks_per_copy) = scan::number_blocks(bytes, source.handlers)?;
    let first_temporary = source.max_locals + u16::from(source.is_synchronized);
    let first_scratch = first_temporary + source.max_stack;
    let mut translator = Translator {
        source,
        bytes,
        result,
        first_temporary,
        first_scratch,
        frame_slots: first_scratch + 1,
        block_numbers,
        blocks_per_copy,
        blocks: vec![Block::default(); blocks_per_copy],
        subroutines: Vec::new(),
        entry_kinds: Vec::new(),
        pending: Vec::new(),
        copy: 0,
        bci: 0,
        block_start: 0,
        stack: Vec::with_capacity(source.max_stack.into()),
        at_home: 0,
        instrs: Vec::with_capacity(source.code.len() / 2 + 2),
        bcis: Vec::with_capacity(source.code.len() / 2 + 2),
        switches: Vec::new(),
        argument_kinds: Vec::new(),
        dynamic_sites: 0,
    };
    translator.translate_blocks().map_err(|reason| Error { bci: translator.bci, reason })?;
    Ok(translator.assemble(parameter_slots as u16))
}

impl Translator<'_> {
    #[inline]
    fn emit(&mut self, instr: Instr) {
        self.instrs.push(instr);
        self.bcis.push(self.bci as u16);
    }

    /// The slot that holds a synchronized method's lock object.
    fn lock_slot(&self) -> Option<Slot> {
        self.source.is_synchronized.then_some(self.source.max_locals)
    }
}
