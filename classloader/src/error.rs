//! Why loading or linking failed.

/// The Java exception that a failure stands for. The runtime throws it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkError {
    /// The exception's class, such as `java/lang/NoSuchFieldError`.
    pub class: &'static str,
    /// Its detail message.
    pub message: String,
}

macro_rules! constructors {
    ($($name:ident => $class:literal,)*) => {
        impl LinkError {
            $(
                #[doc = concat!("A `", $class, "`.")]
                pub fn $name(message: impl Into<String>) -> LinkError {
                    LinkError { class: concat!("java/lang/", $class), message: message.into() }
                }
            )*
        }
    };
}

constructors! {
    abstract_method => "AbstractMethodError",
    class_format => "ClassFormatError",
    illegal_access => "IllegalAccessError",
    illegal_argument => "IllegalArgumentException",
    illegal_state => "IllegalStateException",
    incompatible => "IncompatibleClassChangeError",
    linkage => "LinkageError",
    no_class => "NoClassDefFoundError",
    no_such_field => "NoSuchFieldError",
    no_such_method => "NoSuchMethodError",
    out_of_memory => "OutOfMemoryError",
    verify => "VerifyError",
}

impl std::fmt::Display for LinkError {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}: {}", self.class.replace('/', "."), self.message)
    }
}

impl std::error::Error for LinkError {}
