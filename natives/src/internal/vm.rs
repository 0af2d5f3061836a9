//! What the library asks about the VM itself.

use merapi_classloader::LoaderKind;
use merapi_runtime::{Handle, Obj, Result, Root, Thread, args};

use crate::binding::{Binding, NativeClass, class, full, ignored, leaf};
use crate::lang::string_array;
use crate::linux::system::{self, NANOS_PER_SECOND};
use crate::settings;

pub(super) const NATIVES: &[NativeClass] = &[
    class("jdk/internal/misc/VM", VM),
    class("jdk/internal/misc/CDS", CLASS_DATA_SHARING),
    class(
        "jdk/internal/misc/PreviewFeatures",
        &[leaf("isPreviewEnabled", |thread: &Thread| thread.vm().options.enable_preview)],
    ),
    class("jdk/internal/vm/VMSupport", SUPPORT),
    class("jdk/internal/vm/vector/VectorSupport", VECTORS),
    class("java/util/concurrent/atomic/AtomicLong", &[leaf("VMSupportsCS8", |_: &Thread| true)]),
];

const VM: &[Binding] = &[
    ignored("initialize"),
    full("latestUserDefinedLoader0", latest_user_loader),
    leaf("getNanoTimeAdjustment", nanos_since),
    full("getRuntimeArguments", |thread: &mut Thread| string_array(thread, &settings().arguments)),
];

const SUPPORT: &[Binding] = &[
    full("getVMTemporaryDirectory", |thread: &mut Thread| thread.new_string("/tmp")),
    full("initAgentProperties", agent_properties),
];

/// Merapi neither reads nor writes HotSpot's archives. What its own cache restores is in place before the library asks.
const CLASS_DATA_SHARING: &[Binding] = &[
    leaf("isDumpingClassList0", |_: &Thread| false),
    leaf("isDumpingArchive0", |_: &Thread| false),
    leaf("isSharingEnabled0", |_: &Thread| false),
    leaf("getCDSConfigStatus", |_: &Thread| 0),
    leaf("getRandomSeedForDumping", |_: &Thread| 0i64),
    ignored("initializeFromArchive"),
    ignored("defineArchivedModules"),
];

/// -1 lanes says that the compiler has no vector support, and the library runs its plain Java.
const VECTORS: &[Binding] =
    &[leaf("registerNatives", |_: &Thread| 0), leaf("getMaxLaneCount", |_: &Thread, _: Obj<'_>| -1)];

fn agent_properties(thread: &mut Thread, properties: &Root) -> Result<Handle> {
    let command = thread.vm().options.properties.iter().rfind(|property| property.0 == "sun.java.command");
    let entries = [
        ("sun.java.command", command.map_or("", |property| &property.1)),
        ("sun.jvm.args", &settings().arguments.join(" ")),
    ];
    for (key, value) in entries {
        let (key, value) = (thread.new_string(key)?, thread.new_string(value)?);
        thread.call_method(
            properties,
            "put",
            "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;",
            args![&key, &value],
        )?;
    }
    Ok(thread.get(properties).handle())
}

fn latest_user_loader(thread: &mut Thread) -> Result<Option<Handle>> {
    let loader = thread.find_frame(|frame| {
        Some(frame.method.class.loader)
            .filter(|loader| matches!(loader.kind, LoaderKind::Application | LoaderKind::User))
    });
    Ok(loader.and_then(|loader| thread.loader_object(loader)).map(Obj::handle))
}

/// The time since a given second, or -1 if that is too far off.
fn nanos_since(_: &Thread, second: i64) -> i64 {
    let (seconds, nanos) = system::wall_time();
    seconds
        .checked_sub(second)
        .filter(|seconds| seconds.unsigned_abs() < 1 << 32)
        .map_or(-1, |seconds| seconds * NANOS_PER_SECOND + nanos)
}
