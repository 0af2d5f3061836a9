//! Exceptions.

use merapi_runtime::{Handle, Result, Thread, args};

use super::references::JObject;
use super::{CText, Env, Status};
use crate::lang::optional_string;

fn make_pending(env: Env, exception: impl FnOnce(&mut Thread) -> Result<Handle>) -> Status {
    env.enter(|thread| {
        env.attachment().pending.replace(Some(exception(thread)?));
        Ok(Status::OK)
    })
}

pub(super) extern "C" fn throw(env: Env, exception: JObject) -> Status {
    make_pending(env, |thread| exception.require(thread))
}

pub(super) extern "C" fn throw_new(env: Env, class: JObject, message: CText) -> Status {
    make_pending(env, |thread| match (class.class(thread)?, optional_string(thread, message.bytes())?) {
        (class, Some(message)) => thread.construct(class, "(Ljava/lang/String;)V", args![&message]),
        (class, None) => thread.construct(class, "()V", args![]),
    })
}

pub(super) extern "C" fn check(env: Env) -> bool {
    env.attachment().pending.borrow().is_some()
}

pub(super) extern "C" fn occurred(env: Env) -> JObject {
    if !check(env) {
        return JObject::default();
    }
    env.enter(|thread| {
        Ok(JObject::of(thread, env.attachment().pending.borrow().as_deref().map(|pending| thread.get(pending))))
    })
}

pub(super) extern "C" fn clear(env: Env) {
    env.enter(|_| Ok(env.attachment().pending.take().is_some()));
}

pub(super) extern "C" fn describe(env: Env) {
    env.enter(|thread| {
        let Some(exception) = env.attachment().pending.take() else { return Ok(()) };
        let name = thread.current_thread().and_then(|current| current.get_ref(thread.known().thread.field("name")?));
        eprint!("Exception in thread \"{}\" ", name.map(|name| name.to_rust_string()).unwrap_or_default());
        if thread.call_library(&exception, thread.known().throwable, "printStackTrace", "()V", args![]).is_err() {
            eprintln!("{}", thread.describe_exception());
        }
        Ok(())
    });
}

pub(super) extern "C" fn fatal_error(_: Env, message: CText) -> ! {
    abort(&String::from_utf8_lossy(message.bytes().unwrap_or_default()))
}

/// Ends the process for an error of native code that cannot be thrown.
pub(crate) fn abort(message: &str) -> ! {
    eprintln!("FATAL ERROR in native method: {message}");
    let frames =
        Env::current().map(|env| env.enter(|thread| Ok(thread.frames(usize::MAX, |frame| !frame.method.is_hidden()))));
    frames.into_iter().flatten().for_each(|frame| eprintln!("\tat {frame}"));
    std::process::abort()
}
