//! Fields that a native reads too often to search for each time.

use std::sync::OnceLock;

use merapi_classloader::{ClassRef, FieldRef};
use merapi_runtime::FieldKey;

/// The name of an instance field of one library class, and the field once it has been found.
pub(crate) struct KnownField(&'static str, OnceLock<FieldRef>);

impl KnownField {
    pub(crate) const fn new(name: &'static str) -> KnownField {
        KnownField(name, OnceLock::new())
    }
}

impl FieldKey for &KnownField {
    #[inline]
    fn field_of(self, class: ClassRef) -> FieldRef {
        let known = *self.1.get_or_init(|| self.0.field_of(class));
        // Another VM of the process has classes of its own.
        if class == known.class || class.is_subtype_of(known.class) { known } else { self.0.field_of(class) }
    }
}
