//! What Cranelift makes of a function, as plain data that holds no address.
//!
//! It depends only on the function and on the CPU, so the start-up cache keeps it under a hash of those two.

use std::hash::{Hash, Hasher};

use borsh::{BorshDeserialize, BorshSerialize};
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CompiledCode, Context, FinalizedMachExceptionHandler, FinalizedRelocTarget, ir as clif};
use merapi_archive::Key;
use merapi_compiler::Refusal;

use super::calls::address_named;
use crate::code::Tables;
use crate::space::CodeSpace;
use crate::x86_64::{self, NEAR_CALL_BYTES, Stub};

/// Larger frames would use up too much of the stack's reserve before their check.
const MAX_FRAME_BYTES: usize = 32 << 10;

#[derive(BorshSerialize, BorshDeserialize)]
struct Relocation {
    offset: u32,
    /// A position among the function's names.
    name: u32,
    addend: i32,
    is_relative: bool,
}

/// Where a site is: its call's return address or, if it is a conditional trap, the end of its jump.
#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
enum Position {
    #[default]
    Unreachable,
    Call(u32),
    CatchingCall(u32, u32),
    Jump(u32),
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct MachineCode {
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
    sites: Vec<Position>,
    homes_below_fp: u32,
}

/// Gathers what a value feeds to a hash.
struct Transcript(Vec<u8>);

impl Hasher for Transcript {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("the bytes go into a key instead")
    }
}

/// The key of a CPU's features and of Cranelift's settings.
pub(super) fn key_of_target(isa: &dyn TargetIsa) -> Key {
    let mut transcript = Transcript(Vec::new());
    (isa.flags(), isa.isa_flags_hash_key()).hash(&mut transcript);
    Key::of(&[&transcript.0])
}

/// A stencil is all of a function but the addresses behind its names.
pub(super) fn key_of(target: Key, function: &clif::Function) -> Key {
    let mut transcript = Transcript(Vec::with_capacity(64 * function.dfg.num_insts()));
    function.stencil.hash(&mut transcript);
    Key::of(&[target.bytes(), &transcript.0])
}

impl MachineCode {
    pub fn compile(
        isa: &dyn TargetIsa,
        context: &mut Context,
        homes: clif::StackSlot,
        sites: usize,
    ) -> Result<MachineCode, Refusal> {
        let compiled = context.compile(isa, &mut ControlPlane::default()).map_err(|_| "Cranelift refused it")?;
        let layout = compiled.buffer.frame_layout().ok_or("its frame has no layout")?;
        if layout.frame_to_fp_offset as usize > MAX_FRAME_BYTES {
            return Err("its frame is too large");
        }
        let relocations = compiled.buffer.relocs().iter().map(|relocation| {
            let FinalizedRelocTarget::ExternalName(clif::ExternalName::User(name)) = relocation.target else {
                return Err("this CPU lacks an instruction that it needs");
            };
            let is_relative = match relocation.kind {
                Reloc::Abs8 => false,
                Reloc::X86CallPCRel4 | Reloc::X86PCRel4 => true,
                _ => return Err("it needs an unknown relocation"),
            };
            Ok(Relocation {
                offset: relocation.offset,
                name: name.as_u32(),
                addend: relocation.addend as i32,
                is_relative,
            })
        });
        Ok(MachineCode {
            bytes: compiled.code_buffer().to_vec(),
            relocations: relocations.collect::<Result<_, _>>()?,
            sites: locate_sites(compiled, sites),
            homes_below_fp: layout.frame_to_fp_offset - layout.stackslots[homes].offset,
        })
    }

    /// Puts the code of `function` in the code space, completes its tables, and gives its address and size.
    /// `None` if there is no room.
    pub fn place(self, function: &clif::Function, tables: &mut Tables, space: &CodeSpace) -> Option<(usize, usize)> {
        let mut bytes = self.bytes;
        let jumps = self.sites.iter().filter(|position| matches!(position, Position::Jump(_))).count();
        let address = space.allocate(bytes.len() + jumps * NEAR_CALL_BYTES)?;
        for (site, position) in tables.sites.iter_mut().zip(self.sites) {
            match position {
                Position::Unreachable => {}
                Position::Call(offset) => site.offset = offset,
                Position::CatchingCall(offset, pad) => (site.offset, site.landing_pad) = (offset, pad),
                Position::Jump(end) => {
                    x86_64::redirect_jump(&mut bytes, end as usize);
                    bytes.extend(x86_64::near_call(address + bytes.len(), space.stub(Stub::Exit)));
                    site.offset = bytes.len() as u32;
                }
            }
        }
        tables.homes_below_fp = self.homes_below_fp as usize;
        tables.finish();
        for Relocation { offset, name, addend, is_relative } in self.relocations {
            let symbol = address_named(&function.params.user_named_funcs()[clif::UserExternalNameRef::from_u32(name)]);
            let (offset, value) = (offset as usize, symbol.wrapping_add_signed(addend as isize));
            if is_relative {
                bytes[offset..][..4].copy_from_slice(&(value.wrapping_sub(address + offset) as u32).to_le_bytes());
            } else {
                bytes[offset..][..8].copy_from_slice(&value.to_le_bytes());
            }
        }
        // SAFETY: the place was just allocated.
        unsafe { space.write(address, &bytes) };
        Some((address, bytes.len()))
    }
}

/// An instruction's source location is the number of its site.
fn locate_sites(compiled: &CompiledCode, count: usize) -> Vec<Position> {
    let (locations, mut sites) = (compiled.buffer.get_srclocs_sorted(), vec![Position::Unreachable; count]);
    for call in compiled.buffer.call_sites() {
        let location = locations.get(locations.partition_point(|range| range.end < call.ret_addr));
        if let Some(range) = location.filter(|range| range.start < call.ret_addr && !range.loc.is_default()) {
            sites[range.loc.bits() as usize] = match call.exception_handlers {
                [FinalizedMachExceptionHandler::Default(pad)] => Position::CatchingCall(call.ret_addr, *pad),
                _ => Position::Call(call.ret_addr),
            };
        }
    }
    let is_trap =
        |offset: usize| compiled.buffer.traps().binary_search_by_key(&offset, |trap| trap.offset as usize).is_ok();
    let jumps_to_trap =
        |&end: &u32| x86_64::conditional_jump_target(&compiled.code_buffer()[..end as usize]).is_some_and(is_trap);
    for range in locations.iter().filter(|range| !range.loc.is_default()) {
        if let site @ Position::Unreachable = &mut sites[range.loc.bits() as usize] {
            *site = (range.start + 1..=range.end).find(jumps_to_trap).map_or(Position::Unreachable, Position::Jump);
        }
    }
    sites
}
