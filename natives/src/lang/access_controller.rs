//! `AccessController` and `SecurityManager`, in the JDKs that have them.
//!
//! The context on the stack includes the arguments of each privileged call. Compiled frames do not keep arguments, so
//! `executePrivileged` is one of the methods that the VM replaces, and records them here. Compiled code
//! leaves that call out of a `doPrivileged` that takes no context, whose own frame then says all there is to know.

use std::cell::RefCell;

use merapi_classloader::ClassRef;
use merapi_runtime::{Handle, Obj, Result, Root, Thread, args};

use super::class::protection_domain;
use super::class_array;
use crate::binding::{Binding, NativeClass, class, full, ignored, leaf};
use crate::jni::attachment;

const CONTROLLER: &str = "java/security/AccessController";

pub(super) const NATIVES: &[NativeClass] = &[
    class(CONTROLLER, ACCESS_CONTROLLER),
    class("java/lang/SecurityManager", &[full("getClassContext", class_context)]),
];

const ACCESS_CONTROLLER: &[Binding] = &[
    full("executePrivileged", execute_privileged),
    full("getStackAccessControlContext", stack_context),
    leaf("getInheritedAccessControlContext", inherited_context),
    leaf("getProtectionDomain", protection_domain),
    ignored("ensureMaterializedForStackWalk"),
];

/// The context and the caller of each privileged call that a thread is in.
#[derive(Default)]
pub(crate) struct PrivilegedCalls(RefCell<Vec<(Option<Handle>, Option<ClassRef>)>>);

fn execute_privileged(
    thread: &mut Thread,
    action: &Root,
    context: Option<&Root>,
    caller: Option<ClassRef>,
) -> Result<Option<Handle>> {
    let context = match context {
        Some(context) => {
            let descriptor =
                "(Ljava/security/AccessControlContext;Ljava/lang/Class;)Ljava/security/AccessControlContext;";
            let caller = caller.map(|caller| thread.mirror(caller).handle());
            thread.call_static(CONTROLLER, "checkContext", descriptor, args![context, caller.as_deref()])?.object()
        }
        None => None,
    };
    // Both overloads come here. Each interface has one method, and the two have one signature.
    let is_action = |face: &&ClassRef| {
        matches!(face.name, b"java/security/PrivilegedAction" | b"java/security/PrivilegedExceptionAction")
    };
    let run = thread.get(action).class().all_interfaces.iter().find(is_action).and_then(|face| face.methods().first());
    let run = run.ok_or_else(|| thread.throw_bare("java/lang/IncompatibleClassChangeError"))?;
    attachment(thread).privileged.0.borrow_mut().push((context, caller));
    let result = thread.call_virtual(run, action, args![]);
    attachment(thread).privileged.0.borrow_mut().pop();
    Ok(result?.object())
}

fn inherited_context(thread: &Thread) -> Option<Obj<'_>> {
    thread.current_thread()?.get_ref(thread.known().thread.field("inheritedAccessControlContext")?)
}

fn stack_context(thread: &mut Thread) -> Result<Option<Handle>> {
    let mut domains: Vec<Handle> = Vec::new();
    let mut add_domain = |class: ClassRef| {
        let is_new = |domain: &Obj<'_>| domains.iter().all(|known| thread.get(known) != *domain);
        let domain = protection_domain(thread, class).filter(is_new);
        domains.extend(domain.map(Obj::handle));
    };
    let recorded_call = || {
        let calls = attachment(thread).privileged.0.borrow();
        calls.last().map(|(context, caller)| (context.as_deref().map(|context| thread.get(context).handle()), *caller))
    };
    let mut seeks_caller = false;
    let call = thread.find_frame(|frame| {
        if seeks_caller {
            return (!frame.is_plumbing()).then_some((None, Some(frame.method.class)));
        }
        add_domain(frame.method.class);
        let name = (frame.method.class.name == CONTROLLER.as_bytes()).then(|| frame.method.name())?;
        seeks_caller = name == b"doPrivileged" && frame.method.argument_slots == 1;
        (name == b"executePrivileged").then(|| recorded_call().unwrap_or_default())
    });
    let is_privileged = call.is_some() || seeks_caller;
    let (outer, caller) = call.unwrap_or_default();
    caller.into_iter().for_each(add_domain);
    if domains.is_empty() && is_privileged && outer.is_none() {
        return Ok(None);
    }
    let (domain_class, class) = (
        thread.boot_class("java/security/ProtectionDomain")?,
        thread.boot_class("java/security/AccessControlContext")?,
    );
    let domains = (!domains.is_empty())
        .then(|| thread.new_array_with(domain_class, domains, |_, domain| Ok(Some(domain))))
        .transpose()?;
    let made = thread.instantiate(class)?;
    let context = thread.get(&made);
    context.set_ref("context", domains.map(|domains| thread.get(&domains)));
    context.set_ref("privilegedContext", outer.map(|outer| thread.get(&outer)));
    context.set("isPrivileged", is_privileged);
    context.set("isAuthorized", true);
    Ok(Some(made))
}

fn class_context(thread: &mut Thread, _: &Root) -> Result<Handle> {
    let frames = thread.frames(usize::MAX, |frame| !frame.is_plumbing() && !frame.method.is_native());
    class_array(thread, &frames.iter().map(|frame| frame.method.class).collect::<Vec<_>>())
}
