//! The memory, pool and collector beans.

use std::sync::OnceLock;
use std::time::Instant;

use merapi_memory::{Pool, Usage};
use merapi_natives::binding::{NativeClass, class, full, ignored};
use merapi_runtime::{Global, Handle, Result, Root, Thread, args};

use super::statistics::{self, Counted, METASPACE, Statistics};

pub(super) const NATIVES: &[NativeClass] = &[
    class(
        "sun/management/MemoryImpl",
        &[
            full("getMemoryPools0", |thread: &mut Thread| pool_beans(thread, |_| true)),
            full("getMemoryManagers0", |thread: &mut Thread| manager_beans(thread, |_| true)),
            full("getMemoryUsage0", total_usage),
        ],
    ),
    class(
        "sun/management/MemoryPoolImpl",
        &[
            full("getUsage0", usage),
            full("getPeakUsage0", peak_usage),
            full("getCollectionUsage0", collection_usage),
            full("resetPeakUsage0", reset_peak),
            full("getMemoryManagers0", managers_of),
        ],
    ),
    class("sun/management/MemoryManagerImpl", &[full("getMemoryPools0", pools_of)]),
    class(
        "sun/management/GarbageCollectorImpl",
        &[full("getCollectionCount", collection_count), full("getCollectionTime", collection_time)],
    ),
    class(
        "com/sun/management/internal/GcInfoBuilder",
        &[
            // There are no attributes beyond the standard ones.
            full("getNumGcExtAttributes", |_: &mut Thread, _: &Root, _: &Root| Ok(0)),
            ignored("fillGcAttributeInfo"),
            full("getLastGcInfo0", last_gc_info),
        ],
    ),
];

const USAGE_CLASS: &str = "java/lang/management/MemoryUsage";
const FACTORY: &str = "sun/management/ManagementFactoryHelper";

/// The library's objects: the pools in [`statistics::pools`]' order, and the collectors and then Metaspace's manager.
pub(super) struct Beans {
    pools: Vec<Global>,
    pub(super) managers: Vec<Global>,
}

#[derive(Default)]
struct MadeBeans(OnceLock<Beans>);

impl Beans {
    pub(super) fn get(thread: &mut Thread) -> Result<&'static Self> {
        let made = &thread.vm().extension::<MadeBeans>().0;
        // Making them can collect, so no lock is held. If two threads race, one's are dropped unseen.
        made.get().map_or_else(|| Self::make(thread).map(|beans| made.get_or_init(|| beans)), Ok)
    }

    fn make(thread: &mut Thread) -> Result<Self> {
        let pools =
            statistics::pools(thread.vm()).iter().map(|pool| Self::make_pool(thread, pool)).collect::<Result<_>>()?;
        // Only the `jdk.management` module's collectors send notifications, and a runtime image may lack it.
        let extended =
            thread.find_class(thread.vm().registry.boot, b"com/sun/management/internal/GarbageCollectorExtImpl")?;
        let collector = extended.map_or_else(|| thread.boot_class("sun/management/GarbageCollectorImpl"), Ok)?;
        let plain = thread.boot_class("sun/management/MemoryManagerImpl")?;
        let collectors = thread.vm().heap().description().managers.iter().map(|&name| (collector, name));
        let make_manager = |(class, name)| {
            let name = thread.new_string(name)?;
            let bean = thread.construct(class, "(Ljava/lang/String;)V", args![&name])?;
            Ok(Global::new(thread.get(&bean)))
        };
        Ok(Self {
            pools,
            managers: collectors.chain([(plain, "Metaspace Manager")]).map(make_manager).collect::<Result<_>>()?,
        })
    }

    fn make_pool(thread: &mut Thread, pool: &Pool) -> Result<Global> {
        let (name, is_heap) = (thread.new_string(pool.name)?, pool.name != METASPACE);
        let [usage_threshold, collection_threshold] =
            [!pool.young, is_heap].map(|supported| if supported { 0i64 } else { -1 });
        let descriptor = "(Ljava/lang/String;ZJJ)Ljava/lang/management/MemoryPoolMXBean;";
        let arguments = args![&name, is_heap, usage_threshold, collection_threshold];
        let bean = thread.call_static(FACTORY, "createMemoryPool", descriptor, arguments)?.object();
        bean.map(|bean| Global::new(thread.get(&bean))).ok_or_else(|| thread.throw_null_pointer())
    }
}

fn position(thread: &mut Thread, beans: &[Global], bean: &Root) -> Result<usize> {
    let index = beans.iter().position(|known| thread.get(known) == thread.get(bean));
    index.ok_or_else(|| thread.throw("java/lang/IllegalArgumentException", "not one of this VM's memory beans"))
}

pub(super) fn pool_index(thread: &mut Thread, pool: &Root) -> Result<usize> {
    let beans = Beans::get(thread)?;
    position(thread, &beans.pools, pool)
}

pub(super) fn collector_index(thread: &mut Thread, collector: &Root) -> Result<usize> {
    let managers = &Beans::get(thread)?.managers;
    position(thread, &managers[..managers.len() - 1], collector)
}

fn bean_array(thread: &mut Thread, class: &str, beans: &[Global], wanted: impl Fn(usize) -> bool) -> Result<Handle> {
    let (class, chosen) =
        (thread.boot_class(class)?, (0..beans.len()).filter(|&index| wanted(index)).collect::<Vec<_>>());
    thread.new_array_with(class, chosen, |thread, index| Ok(Some(thread.get(&beans[index]).handle())))
}

fn pool_beans(thread: &mut Thread, wanted: impl Fn(usize) -> bool) -> Result<Handle> {
    let beans = Beans::get(thread)?;
    bean_array(thread, "java/lang/management/MemoryPoolMXBean", &beans.pools, wanted)
}

fn manager_beans(thread: &mut Thread, wanted: impl Fn(usize) -> bool) -> Result<Handle> {
    let beans = Beans::get(thread)?;
    bean_array(thread, "java/lang/management/MemoryManagerMXBean", &beans.managers, wanted)
}

/// The first collector manages the young pools, the other ones the whole heap, and the last manager Metaspace.
fn manages(beans: &Beans, manager: usize, pool: &Pool) -> bool {
    if manager + 1 == beans.managers.len() {
        pool.name == METASPACE
    } else {
        pool.young || (manager > 0 && pool.name != METASPACE)
    }
}

fn managers_of(thread: &mut Thread, pool: &Root) -> Result<Handle> {
    let (beans, pool) = (Beans::get(thread)?, statistics::pools(thread.vm())[pool_index(thread, pool)?]);
    manager_beans(thread, |manager| manages(beans, manager, &pool))
}

fn pools_of(thread: &mut Thread, manager: &Root) -> Result<Handle> {
    let (beans, pools) = (Beans::get(thread)?, statistics::pools(thread.vm()));
    let manager = position(thread, &beans.managers, manager)?;
    pool_beans(thread, |pool| manages(beans, manager, &pools[pool]))
}

pub(super) fn new_usage(thread: &mut Thread, usage: Usage) -> Result<Handle> {
    let (class, committed) = (thread.boot_class(USAGE_CLASS)?, usage.committed.max(usage.used));
    let max = usage.max.map_or(-1, |max| max.max(committed) as i64);
    thread.construct(class, "(JJJJ)V", args![usage.initial as i64, usage.used as i64, committed as i64, max])
}

fn total_usage(thread: &mut Thread, _: &Root, heap: bool) -> Result<Handle> {
    let vm = thread.vm();
    let of_heap = || Usage { initial: vm.heap().config().starting_bytes(), ..vm.heap().usage() };
    let metaspace = statistics::pools(vm).pop().filter(|_| !heap);
    new_usage(thread, metaspace.map_or_else(of_heap, |pool| pool.usage))
}

fn usage(thread: &mut Thread, pool: &Root) -> Result<Handle> {
    let index = pool_index(thread, pool)?;
    new_usage(thread, statistics::pools(thread.vm())[index].usage)
}

fn peak_usage(thread: &mut Thread, pool: &Root) -> Result<Handle> {
    let index = pool_index(thread, pool)?;
    statistics::pools(thread.vm());
    let peak = Statistics::of(thread.vm()).records.lock().pools[index].peak;
    new_usage(thread, peak)
}

fn reset_peak(thread: &mut Thread, pool: &Root) -> Result<()> {
    let index = pool_index(thread, pool)?;
    Statistics::of(thread.vm()).records.lock().pools[index].peak = statistics::pools(thread.vm())[index].usage;
    Ok(())
}

fn collection_usage(thread: &mut Thread, pool: &Root) -> Result<Option<Handle>> {
    let index = pool_index(thread, pool)?;
    let is_collected = statistics::pools(thread.vm())[index].name != METASPACE;
    let usage = Statistics::of(thread.vm()).records.lock().pools[index].after_collection;
    is_collected.then(|| new_usage(thread, usage)).transpose()
}

fn collection_count(thread: &mut Thread, collector: &Root) -> Result<i64> {
    let index = collector_index(thread, collector)?;
    Ok(Statistics::of(thread.vm()).records.lock().managers[index].count() as i64)
}

fn collection_time(thread: &mut Thread, collector: &Root) -> Result<i64> {
    let index = collector_index(thread, collector)?;
    Ok(Statistics::of(thread.vm()).records.lock().managers[index].time.as_millis() as i64)
}

#[expect(clippy::too_many_arguments, reason = "the library's method has them")]
fn last_gc_info(
    thread: &mut Thread,
    builder: &Root,
    collector: &Root,
    _extra_count: i32,
    _extra_values: Option<&Root>,
    _extra_types: Option<&Root>,
    _usage_before: Option<&Root>,
    _usage_after: Option<&Root>,
) -> Result<Option<Handle>> {
    let index = collector_index(thread, collector)?;
    let last = Statistics::of(thread.vm()).records.lock().managers[index].last.clone();
    last.map(|last| new_gc_info(thread, builder, &last)).transpose()
}

/// Makes a `GcInfo`. Metaspace, which pauses do not measure, appears as it is now.
pub(super) fn new_gc_info(thread: &mut Thread, builder: &Root, counted: &Counted) -> Result<Handle> {
    let (vm, collection, usage_class) = (thread.vm(), &counted.collection, thread.boot_class(USAGE_CLASS)?);
    let metaspace = statistics::pools(vm).pop();
    let mut usages = |pools: &[Pool]| {
        let pools: Vec<_> = pools.iter().chain(&metaspace).collect();
        thread.new_array_with(usage_class, pools, |thread, pool| new_usage(thread, pool.usage).map(Some))
    };
    let (before, after) = (usages(&collection.before)?, usages(&collection.after)?);
    let uptime = |moment: Instant| moment.saturating_duration_since(vm.started).as_millis() as i64;
    let (start, end) = (uptime(collection.start), uptime(collection.start + collection.duration));
    let descriptor = "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
                      [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    let class = thread.boot_class("com/sun/management/GcInfo")?;
    thread.construct(class, descriptor, args![builder, counted.number as i64, start, end, &before, &after, None])
}
