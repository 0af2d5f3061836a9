//! Access and property flags of classes, fields and methods (JVMS 4.1, 4.5, 4.6).

macro_rules! flags {
    ($($name:ident = $bits:literal)+) => {
        $(#[doc = concat!("`ACC_", stringify!($name), "`.")] pub const $name: u16 = $bits;)+
    };
}

flags! {
    PUBLIC = 0x0001 PRIVATE = 0x0002 PROTECTED = 0x0004 STATIC = 0x0008 FINAL = 0x0010
    SUPER = 0x0020 SYNCHRONIZED = 0x0020 VOLATILE = 0x0040 BRIDGE = 0x0040 TRANSIENT = 0x0080 VARARGS = 0x0080
    NATIVE = 0x0100 INTERFACE = 0x0200 ABSTRACT = 0x0400 STRICT = 0x0800 SYNTHETIC = 0x1000
    ANNOTATION = 0x2000 ENUM = 0x4000 MODULE = 0x8000
}

/// The three visibility flags.
pub const VISIBILITY: u16 = PUBLIC | PRIVATE | PROTECTED;
/// The flags defined for a class; the others are ignored.
pub const OF_CLASS: u16 = PUBLIC | FINAL | SUPER | INTERFACE | ABSTRACT | SYNTHETIC | ANNOTATION | ENUM;
/// The flags defined for an entry of `InnerClasses`.
pub const OF_INNER_CLASS: u16 = OF_CLASS | PRIVATE | PROTECTED | STATIC;
/// The flags defined for a field.
pub const OF_FIELD: u16 = VISIBILITY | STATIC | FINAL | VOLATILE | TRANSIENT | SYNTHETIC | ENUM;
/// The flags defined for a method.
pub const OF_METHOD: u16 =
    VISIBILITY | STATIC | FINAL | SYNCHRONIZED | BRIDGE | VARARGS | NATIVE | ABSTRACT | STRICT | SYNTHETIC;
