//! The foreign-function API. The class library works out where each value goes; the VM moves it there and calls.

mod downcall;
mod upcall;

use merapi_runtime::{Obj, Result, Thread};

pub(crate) use downcall::{DOWNCALL, direct_call};

use crate::binding::{NativeClass, class, full, ignored, leaf};
use crate::x86_64::Storage;

pub(crate) const NATIVES: &[NativeClass] = &[
    class("jdk/internal/vm/ForeignLinkerSupport", &[leaf("isSupported0", |_: &Thread| true)]),
    class(
        "jdk/internal/foreign/abi/NativeEntryPoint",
        &[
            ignored("registerNatives"),
            full("makeDowncallStub", downcall::make),
            leaf("freeDowncallStub0", downcall::free),
        ],
    ),
    class("jdk/internal/foreign/abi/UpcallLinker", &[ignored("registerNatives"), full("makeUpcallStub", upcall::make)]),
    class("jdk/internal/foreign/abi/UpcallStubs", &[ignored("registerNatives"), leaf("freeUpcallStub0", upcall::free)]),
];

/// Where a signature's arguments and results are.
struct Moves {
    arguments: Vec<Storage>,
    results: Vec<Storage>,
}

impl Moves {
    /// Reads two `VMStorage[]`. A null element is the offset that follows a heap segment's base.
    fn read(arguments: Option<Obj<'_>>, results: Option<Obj<'_>>) -> Option<Self> {
        let decode_all = |array: Obj<'_>, is_result| {
            let decode = |storage: Obj<'_>| {
                Storage::decode(
                    storage.get("type"),
                    storage.get("segmentMaskOrSize"),
                    storage.get("indexOrOffset"),
                    is_result,
                )
            };
            (0..array.length())
                .map(|index| array.element(index).map_or(Some(Storage::Unused), decode))
                .collect::<Option<_>>()
        };
        Some(Self { arguments: decode_all(arguments?, false)?, results: decode_all(results?, true)? })
    }

    fn supported(moves: Option<Self>, thread: &mut Thread) -> Result<Self> {
        moves.ok_or_else(|| {
            thread.throw("java/lang/UnsupportedOperationException", "Merapi cannot pass values in x87 registers")
        })
    }

    /// Each result register, and its word in the result buffer.
    fn buffered_results(&self) -> impl Iterator<Item = (Storage, usize)> {
        self.results
            .iter()
            .scan(0, |next, &storage| Some((storage, std::mem::replace(next, *next + storage.buffer_words()))))
    }
}
