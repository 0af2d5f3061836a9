//! Notifications of collections and of pools' thresholds. Their thread starts when a program first asks for one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use merapi_natives::binding::{NativeClass, class, full};
use merapi_runtime::{Global, Result, Root, Thread, args};
use parking_lot::Mutex;

use super::memory::{Beans, collector_index, new_gc_info, new_usage, pool_index};
use super::statistics::{self, Counted, Gauge, Notice, Statistics};

pub(super) const NATIVES: &[NativeClass] = &[
    class("com/sun/management/internal/GarbageCollectorExtImpl", &[full("setNotificationEnabled", set_enabled)]),
    class(
        "sun/management/MemoryPoolImpl",
        &[
            full("setPoolUsageSensor", |thread: &mut Thread, pool: &Root, sensor: &Root| {
                set_sensor(thread, pool, Gauge::Usage, sensor)
            }),
            full("setPoolCollectionSensor", |thread: &mut Thread, pool: &Root, sensor: &Root| {
                set_sensor(thread, pool, Gauge::AfterCollection, sensor)
            }),
            full("setUsageThreshold0", |thread: &mut Thread, pool: &Root, _old: i64, bytes: i64| {
                set_threshold(thread, pool, Gauge::Usage, bytes)
            }),
            full("setCollectionThreshold0", |thread: &mut Thread, pool: &Root, _old: i64, bytes: i64| {
                set_threshold(thread, pool, Gauge::AfterCollection, bytes)
            }),
        ],
    ),
];

#[derive(Default)]
struct Notifier {
    is_started: AtomicBool,
    sensors: Mutex<Vec<(usize, Gauge, Global)>>,
}

fn notifier(thread: &mut Thread) -> Result<&'static Notifier> {
    let notifier = thread.vm().extension::<Notifier>();
    if !notifier.is_started.swap(true, Ordering::SeqCst)
        && let Err(error) = thread.vm().spawn(0, serve)
    {
        notifier.is_started.store(false, Ordering::SeqCst);
        return Err(
            thread.throw("java/lang/OutOfMemoryError", format!("unable to create the notification thread: {error}"))
        );
    }
    Ok(notifier)
}

fn set_enabled(thread: &mut Thread, _: &Root, collector: &Root, enabled: bool) -> Result<()> {
    let index = collector_index(thread, collector)?;
    notifier(thread)?;
    Statistics::of(thread.vm()).records.lock().managers[index].notifies = enabled;
    Ok(())
}

fn set_sensor(thread: &mut Thread, pool: &Root, gauge: Gauge, sensor: &Root) -> Result<()> {
    let (index, notifier) = (pool_index(thread, pool)?, notifier(thread)?);
    notifier.sensors.lock().push((index, gauge, Global::new(thread.get(sensor))));
    Ok(())
}

fn set_threshold(thread: &mut Thread, pool: &Root, gauge: Gauge, bytes: i64) -> Result<()> {
    let index = pool_index(thread, pool)?;
    Statistics::of(thread.vm()).records.lock().pools[index].thresholds[gauge as usize].bytes = bytes as usize;
    // The pool may be beyond it already.
    statistics::pools(thread.vm());
    Ok(())
}

fn serve(thread: &mut Thread) {
    let statistics = Statistics::of(thread.vm());
    loop {
        let notice = thread.blocking(|| statistics.await_notice());
        // A listener that throws, or a full heap, costs only this notice.
        if deliver(thread, notice).is_err() {
            eprintln!("Merapi warning: could not deliver a memory notification: {}", thread.describe_exception());
        }
    }
}

fn deliver(thread: &mut Thread, notice: Notice) -> Result<()> {
    if thread.current_thread().is_none() {
        thread.become_java_thread(Some("Notification Thread"), thread.thread_groups()[0], true)?;
    }
    let (pool, gauge, usage) = match notice {
        Notice::Collected(manager, counted) => return announce_collection(thread, manager, &counted),
        Notice::Sensed(pool, gauge, usage) => (pool, gauge, usage),
    };
    let sensors = thread.vm().extension::<Notifier>().sensors.lock();
    let sensor = sensors
        .iter()
        .find(|sensor| (sensor.0, sensor.1) == (pool, gauge))
        .map(|sensor| thread.get(&sensor.2).handle());
    drop(sensors);
    let (Some(sensor), class) = (sensor, thread.boot_class("sun/management/Sensor")?) else { return Ok(()) };
    match usage.map(|usage| new_usage(thread, usage)).transpose()? {
        Some(usage) => {
            thread.call_library(&sensor, class, "trigger", "(ILjava/lang/management/MemoryUsage;)V", args![1, &usage])
        }
        None => thread.call_library(&sensor, class, "clear", "(I)V", args![0]),
    }
    .map(drop)
}

fn announce_collection(thread: &mut Thread, manager: usize, counted: &Counted) -> Result<()> {
    let bean: &Root = &Beans::get(thread)?.managers[manager];
    let class = thread.get(bean).class();
    let get_builder =
        thread.library_method(class, "getGcInfoBuilder", "()Lcom/sun/management/internal/GcInfoBuilder;")?;
    let builder = thread.call(get_builder, args![bean])?.object().ok_or_else(|| thread.throw_null_pointer())?;
    let info = new_gc_info(thread, &builder, counted)?;
    let name = thread.new_string(thread.vm().heap().description().managers[manager])?;
    let action = thread.new_string(if manager == 0 { "end of minor GC" } else { "end of major GC" })?;
    let cause = thread.new_string(&counted.collection.cause.map_or("No GC".to_owned(), |cause| cause.to_string()))?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    let descriptor = "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V";
    thread
        .call_library(bean, class, "createGCNotification", descriptor, args![now, &name, &action, &cause, &info])
        .map(drop)
}
