//! Installed code, and what is known about each call in it.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32};

use merapi_archive::Key;
use merapi_bytecode::{Index, Kind, Slot};
use merapi_classloader::{ClassRef, MethodRef};
use merapi_compiler::ir::{Access, Op};
use merapi_compiler::{Root, Task};
use parking_lot::Mutex;

use crate::held_constants::HeldConstants;
use crate::inline_cache::InlineCache;

/// Where a value of a frame state is.
#[derive(Clone, Copy)]
pub(crate) enum Location {
    /// At this offset among the frame's homes.
    Home(u32),
    /// A constant, by its position in [`Tables::constants`].
    Constant(u32),
    /// An object, by its position in [`Compiled::objects`].
    Object(u32),
    /// An object that was never allocated, by its [`Virtual::name`].
    Virtual(u32),
}

/// An interpreted frame that a compiled one stands for.
pub(crate) struct FrameInfo {
    pub method: MethodRef,
    pub at: Index,
    pub caller: Option<u32>,
    pub slots: Range<u32>,
}

/// An object that was never allocated.
pub(crate) struct Virtual {
    pub name: u32,
    /// The operation that would have made it.
    pub op: Op,
    /// An array's length.
    pub length: i32,
    pub fields: Box<[(Access, Location)]>,
}

/// A call during which the VM may look at the frame.
pub(crate) struct Site {
    /// The offset of the return address.
    pub offset: u32,
    /// The offset of the code that handles the call's exceptions, or 0.
    pub landing_pad: u32,
    /// The newest frame.
    pub frame: u32,
    pub roots: Range<u32>,
    pub virtuals: Range<u32>,
    /// The operation that makes the call.
    pub op: Op,
}

/// The sites of one method, and the lists that they have ranges of.
#[derive(Default)]
pub(crate) struct Tables {
    /// In the order of their offsets.
    pub sites: Vec<Site>,
    /// Each site's offset again, close together for searching.
    pub offsets: Box<[u32]>,
    pub frames: Vec<FrameInfo>,
    pub slots: Vec<(Slot, Kind, Location)>,
    /// The offsets of the homes that hold live references.
    pub roots: Vec<u32>,
    pub virtuals: Vec<Virtual>,
    pub constants: Vec<i64>,
    #[expect(clippy::vec_box, reason = "code has the address of each")]
    pub inline_caches: Vec<Box<InlineCache>>,
    /// How far below the frame pointer the homes start.
    pub homes_below_fp: usize,
}

impl Tables {
    /// Drops the sites of unreachable code, and orders the rest.
    pub fn finish(&mut self) {
        self.sites.retain(|site| site.offset != 0);
        self.sites.sort_unstable_by_key(|site| site.offset);
        self.offsets = self.sites.iter().map(|site| site.offset).collect();
        self.sites.shrink_to_fit();
        self.frames.shrink_to_fit();
        self.slots.shrink_to_fit();
    }
}

/// A part of one of the lists of [`Tables`].
pub(crate) fn part<'a, T>(list: &'a [T], range: &Range<u32>) -> &'a [T] {
    &list[range.start as usize..range.end as usize]
}

/// A method's machine code.
pub(crate) struct Compiled {
    pub task: Task,
    pub address: usize,
    pub bytes: usize,
    /// The classes that it names and that could be unloaded.
    pub unloadable: Vec<ClassRef>,
    pub tables: Tables,
    pub objects: Vec<Root>,
    /// Only if it relies on the target of a call site.
    pub held: Option<HeldConstants>,
    /// See [`Emitted::piece`](crate::lower::Emitted::piece).
    pub piece: Mutex<Option<(Key, Box<[u8]>)>>,
    /// Set, with the world stopped, once no frame may go on in this code.
    pub is_invalid: AtomicBool,
    /// It has not been entered since a sweep that looked for cold code.
    pub is_dormant: AtomicBool,
    /// How often it has left for the interpreter where compiling it again would help.
    pub exits: AtomicU32,
}

/// A compiled frame, at a site.
#[derive(Clone, Copy)]
pub(crate) struct CompiledFrame {
    pub code: &'static Compiled,
    pub site: &'static Site,
    pub fp: usize,
}

impl CompiledFrame {
    /// The frames that it stands for, newest first.
    pub fn frames(self) -> impl Iterator<Item = &'static FrameInfo> {
        let info = |index: u32| &self.code.tables.frames[index as usize];
        std::iter::successors(Some(info(self.site.frame)), move |frame| frame.caller.map(info))
    }

    /// The newest frame's method and instruction.
    pub fn position(self) -> (MethodRef, Index) {
        let frame = &self.code.tables.frames[self.site.frame as usize];
        (frame.method, frame.at)
    }

    /// Whether an exception handler covers the site.
    pub fn has_handlers(self) -> bool {
        self.frames()
            .any(|frame| frame.method.translated().is_some_and(|code| code.handlers_at(frame.at).next().is_some()))
    }

    /// The address of the home at `offset`.
    pub fn home(self, offset: u32) -> usize {
        self.fp - self.code.tables.homes_below_fp + offset as usize
    }
}
