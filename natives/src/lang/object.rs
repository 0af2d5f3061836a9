//! `Object`, `String`, and the bits of `Float` and `Double`.

use std::time::Duration;

use merapi_runtime::{Handle, Obj, Result, Root, Thread};

use crate::binding::{Binding, NativeClass, class, full, leaf};

pub(super) const NATIVES: &[NativeClass] = &[
    class("java/lang/Object", OBJECT),
    class("java/lang/String", &[leaf("intern", intern)]),
    class("java/lang/StringUTF16", &[leaf("isBigEndian", |_: &Thread| cfg!(target_endian = "big"))]),
    class("java/lang/Float", FLOAT),
    class("java/lang/Double", DOUBLE),
];

const OBJECT: &[Binding] = &[
    leaf("getClass", |_: &Thread, object: Obj<'_>| object.class()),
    leaf("hashCode", |_: &Thread, object: Obj<'_>| object.identity_hash() as i32),
    full("clone", Thread::clone_object).with_short_cut(Thread::try_clone),
    full("notify", notify::<false>).with_short_cut(try_notify::<false>),
    full("notifyAll", notify::<true>).with_short_cut(try_notify::<true>),
    full("wait", wait),
    full("wait0", wait),
];

const FLOAT: &[Binding] = &[
    leaf("floatToRawIntBits", |_: &Thread, value: f32| value.to_bits() as i32),
    leaf("intBitsToFloat", |_: &Thread, bits: i32| f32::from_bits(bits as u32)),
];

const DOUBLE: &[Binding] = &[
    leaf("doubleToRawLongBits", |_: &Thread, value: f64| value.to_bits() as i64),
    leaf("longBitsToDouble", |_: &Thread, bits: i64| f64::from_bits(bits as u64)),
];

fn try_notify<const ALL: bool>(thread: &Thread, object: Obj<'_>) -> Option<()> {
    thread.notify(object, ALL).then_some(())
}

fn notify<const ALL: bool>(thread: &mut Thread, object: &Root) -> Result<()> {
    try_notify::<ALL>(thread, thread.get(object)).ok_or_else(|| thread.throw_not_owner())
}

fn wait(thread: &mut Thread, object: &Root, millis: i64) -> Result<()> {
    let millis = super::thread::check_timeout(thread, millis)?;
    thread.wait(object, (millis > 0).then(|| Duration::from_millis(millis)))
}

fn intern(thread: &Thread, string: &Root) -> Handle {
    thread.intern(string).handle()
}
