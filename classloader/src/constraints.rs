//! Loading constraints (JVMS 5.3.4): names on which two loaders must agree.

use ahash::HashMap;
use merapi_classfile::{FieldType, MethodDescriptor};
use parking_lot::Mutex;

use crate::{ClassRef, LinkError, LoaderRef, names};

/// Loaders that must all give the same class for one name.
struct Group {
    loaders: Vec<LoaderRef>,
    class: Option<ClassRef>,
}

/// Also guards every insertion into a dictionary, so that a check and its record are one step.
#[derive(Default)]
pub(crate) struct Constraints(Mutex<HashMap<Box<[u8]>, Vec<Group>>>);

impl Constraints {
    /// Records `class` under its name in `loader`, and returns what the dictionary then holds.
    pub(crate) fn record(&self, loader: LoaderRef, class: ClassRef) -> Result<ClassRef, LinkError> {
        let mut table = self.0.lock();
        if let Some(earlier) = loader.find(class.name) {
            return Ok(earlier);
        }
        let mut groups = table.get_mut(class.name).into_iter().flatten();
        if let Some(group) = groups.find(|group| group.loaders.contains(&loader)) {
            let agreed = *group.class.get_or_insert(class);
            if agreed != class {
                let kind = class.kind_name();
                return Err(LinkError::linkage(format!(
                    "loader constraint violation: loader {} wants to load {kind} {class}. A different {kind} with the \
                     same name was previously loaded by {}. ({})",
                    loader.description,
                    agreed.loader.description,
                    agreed.describe_origin()
                )));
            }
        }
        loader.dictionary.insert(class.name, class);
        Ok(class)
    }

    /// Makes two loaders agree on every class in a field or method descriptor. Returns one on which they cannot.
    pub(crate) fn impose(&self, descriptor: &[u8], first: LoaderRef, second: LoaderRef) -> Result<(), String> {
        if first == second {
            return Ok(());
        }
        let method = MethodDescriptor(descriptor);
        let last = if descriptor.starts_with(b"(") { method.result() } else { FieldType(descriptor) };
        let types = method.parameters().chain([last]);
        let names = types.filter_map(|ty| FieldType(&ty.0[ty.dimensions()..]).class_name());
        // Only the JDK's own loaders may define a `java` package, and they share none.
        for name in names.filter(|name| !name.starts_with(b"java/")) {
            if !self.join(name, [first, second]) {
                return Err(names::external(name));
            }
        }
        Ok(())
    }

    fn join(&self, name: &[u8], loaders: [LoaderRef; 2]) -> bool {
        let mut table = self.0.lock();
        let loaded = loaders.map(|loader| loader.find(name));
        if let [Some(first), Some(second)] = loaded {
            return first == second;
        }
        let groups = table.entry(name.into()).or_default();
        let is_involved = |group: &Group| loaders.iter().any(|loader| group.loaders.contains(loader));
        let agreed = groups.iter().filter(|group| is_involved(group)).map(|group| group.class);
        let mut classes = loaded.into_iter().chain(agreed).flatten();
        let class = classes.next();
        if classes.any(|other| Some(other) != class) {
            return false;
        }
        let mut members: Vec<_> =
            groups.extract_if(.., |group| is_involved(group)).flat_map(|group| group.loaders).collect();
        for loader in loaders {
            if !members.contains(&loader) {
                members.push(loader);
            }
        }
        groups.push(Group { loaders: members, class });
        true
    }

    /// Drops all mention of the loaders for which `is_dead` holds, and of their classes.
    pub(crate) fn forget(&self, is_dead: impl Fn(LoaderRef) -> bool) {
        self.0.lock().retain(|_, groups| {
            groups.retain_mut(|group| {
                group.loaders.retain(|loader| !is_dead(loader));
                group.class = group.class.filter(|class| !is_dead(class.loader));
                group.loaders.len() > 1
            });
            !groups.is_empty()
        });
    }
}
