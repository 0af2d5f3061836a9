//! Passing class files through the agents' transformers.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use merapi_classfile::ClassFile;
use merapi_classloader::{ClassRef, LoaderRef};
use merapi_runtime::{ClassOrigin, Handle, Obj, Result, Thread, args};
use parking_lot::Mutex;

use super::agent::{self, Agent};
use crate::jni::attachment;

/// Set while a thread runs a transformer. The classes that the transformer itself loads are not offered to it.
pub(crate) type Transforming = Cell<bool>;

type Key = (usize, Vec<u8>);

/// Where retransformation starts from, for the classes whose own file is not that. A loader is named by its address,
/// so an entry is replaced when another loader there defines that name.
static ORIGINALS: Mutex<BTreeMap<Key, Arc<[u8]>>> = Mutex::new(BTreeMap::new());

struct Subject<'a> {
    loader: LoaderRef,
    name: &'a [u8],
    redefined: Option<Handle>,
    protection_domain: Option<Handle>,
}

impl Subject<'_> {
    fn key(&self) -> Key {
        (std::ptr::from_ref(self.loader).addr(), self.name.to_vec())
    }

    /// Runs the transformers of one kind. `None` if none changed anything.
    fn offer(&self, thread: &mut Thread, bytes: &[u8], retransformers: bool) -> Result<Option<Vec<u8>>> {
        let mut agents = agent::all();
        agents.retain(|agent| !retransformers || agent.can_retransform);
        if agents.is_empty() {
            return Ok(None);
        }
        let was_transforming = attachment(thread).transforming.replace(true);
        let result = self.offer_to(thread, &agents, bytes, retransformers);
        attachment(thread).transforming.set(was_transforming);
        result
    }

    fn offer_to(
        &self,
        thread: &mut Thread,
        agents: &[Agent],
        bytes: &[u8],
        retransformers: bool,
    ) -> Result<Option<Vec<u8>>> {
        let module = Some(self.loader.module_of(self.name)).filter(|module| module.name().is_some());
        let module = module.and_then(|module| thread.bound_module_object(module)).map(Obj::handle);
        let (loader, name) = (thread.loader_object(self.loader).map(Obj::handle), thread.new_string_mutf8(self.name)?);
        let (mut array, mut is_changed) = (thread.new_array_from(bytes)?, false);
        for agent in agents {
            let descriptor = "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/lang/Class;Ljava/security/ProtectionDomain;[BZ)[B";
            let (redefined, domain) = (self.redefined.as_deref(), self.protection_domain.as_deref());
            let arguments =
                args![module.as_deref(), loader.as_deref(), &name, redefined, domain, &array, retransformers];
            if let Some(changed) =
                thread.call_method(agent.instrumentation, "transform", descriptor, arguments)?.object()
            {
                (array, is_changed) = (changed, true);
            }
        }
        if let Some(module) = module.filter(|_| is_changed) {
            // The new code may call the agent, which is in an unnamed module.
            thread.call_static(
                "jdk/internal/module/Modules",
                "transformedByAgent",
                "(Ljava/lang/Module;)V",
                args![&module],
            )?;
        }
        Ok(is_changed.then(|| thread.get(&array).elements().to_vec()))
    }
}

/// What the agents make of a class that is about to be defined; `None` if they leave it.
pub(crate) fn transform_on_load(
    thread: &mut Thread,
    origin: &ClassOrigin<'_>,
    bytes: &[u8],
) -> Result<Option<Vec<u8>>> {
    if agent::all().is_empty() || origin.hidden.is_some() || attachment(thread).transforming.get() {
        return Ok(None);
    }
    let Some(name) = origin.name.or_else(|| Some(ClassFile::parse(bytes).ok()?.name)) else { return Ok(None) };
    let protection_domain = origin.protection_domain.map(|domain| thread.get(domain).handle());
    let subject = Subject { loader: origin.loader, name, redefined: None, protection_domain };
    let settled = subject.offer(thread, bytes, false)?;
    let original = settled.as_deref().unwrap_or(bytes);
    let changed = subject.offer(thread, original, true)?;
    match changed {
        Some(_) => ORIGINALS.lock().insert(subject.key(), original.into()),
        None => ORIGINALS.lock().remove(&subject.key()),
    };
    Ok(changed.or(settled))
}

/// The file for a redefinition with `replacement`, or for a retransformation.
pub(super) fn again(thread: &mut Thread, class: ClassRef, replacement: Option<Vec<u8>>) -> Result<Vec<u8>> {
    let mirror = thread.mirror(class);
    let protection_domain = mirror.get_ref("protectionDomain").map(Obj::handle);
    let subject =
        Subject { loader: class.loader, name: class.name, redefined: Some(mirror.handle()), protection_domain };
    let original: Arc<[u8]> = match replacement {
        Some(bytes) => subject.offer(thread, &bytes, false)?.unwrap_or(bytes).into(),
        None => ORIGINALS
            .lock()
            .get(&subject.key())
            .cloned()
            .unwrap_or_else(|| class.file().map_or(&[][..], |file| file.bytes).into()),
    };
    ORIGINALS.lock().insert(subject.key(), original.clone());
    Ok(subject.offer(thread, &original, true)?.unwrap_or_else(|| original.to_vec()))
}
