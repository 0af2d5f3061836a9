//! Walking a thread's stack.
#![allow(unsafe_code)]

use std::ops::ControlFlow;
use std::slice;

use merapi_bytecode::Index;
use merapi_classfile::BasicType;
use merapi_classloader::{Annotation, ClassRef, MethodRef, names};
use merapi_memory::{Address, RootVisitor, Slot};

use crate::{Activation, Thread};

/// A method that is running, in any tier.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// The method.
    pub method: MethodRef,
    /// The instruction of the register form that is under way; `None` in a native method and before the first.
    pub instruction: Option<Index>,
}

impl Frame {
    /// The index of the bytecode that is under way.
    pub fn bci(self) -> u16 {
        self.instruction.zip(self.method.translated()).map_or(0, |(at, code)| code.bci(at))
    }

    /// What `StackTraceElement.getLineNumber` gives: -2 in a native method, -1 where unknown.
    pub fn line(self) -> i32 {
        if self.method.is_native() { -2 } else { self.method.line_at(self.bci()).map_or(-1, i32::from) }
    }

    /// Whether the frame only passes on a reflective or method-handle call, and so is nobody's caller.
    pub fn is_plumbing(self) -> bool {
        let (method, class) = (self.method, self.method.class);
        let is_accessor = |parent: ClassRef| parent.name == b"jdk/internal/reflect/MethodAccessorImpl";
        method.linker.is_some()
            || method.has(Annotation::CompiledForm)
            || (class.name == b"java/lang/reflect/Method" && method.name() == b"invoke")
            || class.superclasses().any(|parent| parent.loader.is_boot() && is_accessor(parent))
    }
}

impl Thread {
    /// Visits the frames of this thread, which is the caller's or a stopped one, newest first.
    pub fn walk_frames(&self, mut visit: impl FnMut(Frame) -> ControlFlow<()>) -> ControlFlow<()> {
        for activation in self.stack.activations() {
            match (activation.method, self.vm().code_cache()) {
                (Some(method), _) => visit(Frame { method, instruction: self.instruction_of(activation, method) })?,
                // SAFETY: the anchor has compiled frames, and only its own or a stopping thread can get here.
                (None, Some(code)) if activation.has_compiled_frames() => unsafe { code.walk(activation, &mut visit)? },
                (None, _) => {}
            }
        }
        ControlFlow::Continue(())
    }

    /// The anchors that have compiled frames, of this thread, which is the caller's or a stopped one.
    pub fn compiled_anchors(&self) -> impl Iterator<Item = &Activation> {
        self.stack.activations().iter().filter(|record| record.method.is_none() && record.compiled_frame != 0)
    }

    /// The newest frame for which `select` gives something.
    pub fn find_frame<T>(&self, mut select: impl FnMut(Frame) -> Option<T>) -> Option<T> {
        let mut found = None;
        let _ = self.walk_frames(|frame| {
            found = select(frame);
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }

    /// The frames, newest first, for which `keep` holds, up to `limit` of them.
    pub fn frames(&self, limit: usize, mut keep: impl FnMut(Frame) -> bool) -> Vec<Frame> {
        let mut frames = Vec::with_capacity(limit.min(32));
        self.find_frame(|frame| {
            if frames.len() < limit && keep(frame) {
                frames.push(frame);
            }
            (frames.len() == limit).then_some(())
        });
        frames
    }

    fn instruction_of(&self, activation: &Activation, method: MethodRef) -> Option<Index> {
        (!activation.ip.is_null()).then(|| self.vm().parts.engine.instruction_at(method, activation.ip))
    }

    /// Visits the references in the frames of this stopped thread.
    pub(crate) fn visit_frame_roots(&self, visit: &mut RootVisitor<'_>) {
        let mut newer_frame = usize::MAX as *mut u32;
        for activation in self.stack.activations() {
            // The arguments of a call under way belong to the callee.
            let mut visit_slot = |slot: u16| {
                let place = activation.frame.wrapping_add(slot.into());
                if place < newer_frame {
                    // SAFETY: the slot lies in the frame, and holds a live reference.
                    visit(slice::from_ref(unsafe { Slot::at(Address::of(place)) }));
                }
            };
            match (activation.method, self.vm().code_cache()) {
                (Some(method), _) => match self.instruction_of(activation, method) {
                    Some(at) => {
                        method.root_map().expect("a running method is translated").before(at).for_each(visit_slot)
                    }
                    None => {
                        let mut slot = 0;
                        for ty in method.argument_types() {
                            if ty == BasicType::Reference {
                                visit_slot(slot);
                            }
                            slot += ty.slots();
                        }
                    }
                },
                // SAFETY: the anchor has compiled frames, and the thread is stopped.
                (None, Some(code)) if activation.has_compiled_frames() => unsafe {
                    code.visit_roots(activation, visit)
                },
                (None, _) => {}
            }
            newer_frame = activation.frame;
        }
    }
}

impl std::fmt::Display for Frame {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (method, file) = (self.method, self.method.pool.file);
        write!(out, "{}.{}", method.class, names::text(method.name()))?;
        match (self.line(), file.attributes.source_file(&file.pool).ok().flatten().map(names::text)) {
            (-2, _) => write!(out, "(Native Method)"),
            (_, None) => write!(out, "(Unknown Source)"),
            (-1, Some(source)) => write!(out, "({source})"),
            (line, Some(source)) => write!(out, "({source}:{line})"),
        }
    }
}
