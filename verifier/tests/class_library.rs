//! Holds the parser, the format check and the verifier to the JDK's own classes, whole and damaged.

use std::collections::HashMap;
use std::path::PathBuf;

use merapi_classfile::{ClassFile, Version, access};
use merapi_classloader::source::{ClassLoader, ImageLoader};
use merapi_verifier::{Error, Hierarchy, LoadFailed, verify};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn image() -> ImageLoader {
    let home = PathBuf::from(std::env::var_os("JAVA_HOME").expect("JAVA_HOME is set by `cargo xtask test`"));
    ImageLoader::open(home.join("lib/modules")).unwrap()
}

struct Library {
    image: ImageLoader,
    classes: HashMap<Vec<u8>, &'static ClassFile<'static>>,
    verified: Vec<u8>,
}

impl Library {
    fn new() -> Self {
        Self { image: image(), classes: HashMap::new(), verified: Vec::new() }
    }

    fn load(&mut self, name: &[u8]) -> Result<&'static ClassFile<'static>, LoadFailed> {
        if let Some(class) = self.classes.get(name) {
            return Ok(class);
        }
        let resource = self.image.find_class(&String::from_utf8_lossy(name)).unwrap().ok_or(LoadFailed)?;
        let class = Box::leak(Box::new(ClassFile::parse(Box::leak(Box::new(resource.bytes))).unwrap()));
        Ok(*self.classes.entry(name.to_vec()).or_insert(class))
    }

    fn lineage(&mut self, name: &[u8]) -> Result<Vec<&'static ClassFile<'static>>, LoadFailed> {
        let class = self.load(name)?;
        let ancestors = class.super_name.map_or(Ok(Vec::new()), |parent| self.lineage(parent))?;
        Ok([vec![class], ancestors].concat())
    }

    fn verify(&mut self, class: &ClassFile<'_>) -> Result<(), Error> {
        self.verified = class.name.to_vec();
        verify(class, self)
    }
}

fn package(name: &[u8]) -> &[u8] {
    &name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

impl<'a> Hierarchy<'a> for Library {
    fn is_interface(&mut self, class: &[u8]) -> Result<bool, LoadFailed> {
        Ok(self.load(class)?.is_interface())
    }

    fn superclasses(&mut self, class: &[u8]) -> Result<Vec<&'a [u8]>, LoadFailed> {
        Ok(self.lineage(class)?[1..].iter().map(|class| class.name).collect())
    }

    fn is_subclass(&mut self, class: &[u8], ancestor: &[u8]) -> Result<bool, LoadFailed> {
        Ok(self.lineage(class)?.iter().any(|class| class.name == ancestor))
    }

    fn is_protected_elsewhere(&mut self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Result<bool, LoadFailed> {
        let found = self.lineage(class)?.into_iter().find_map(|class| {
            let mut members = class.fields.iter().chain(&class.methods);
            Some((class, members.find(|member| (member.name, member.descriptor) == (name, descriptor))?))
        });
        Ok(found.is_some_and(|(holder, member)| {
            member.flags & access::PROTECTED != 0 && package(holder.name) != package(&self.verified)
        }))
    }
}

#[test]
fn every_class_of_the_jdk_is_well_formed_and_verifies() {
    let mut library = Library::new();
    let names: Vec<_> = library.image.classes().map(|(_, name)| name).collect();
    assert!(names.len() > 5000);
    for name in names {
        let class = library.load(name.as_bytes()).unwrap();
        class.check_format().unwrap_or_else(|error| panic!("{}", error.message(&name)));
        library.verify(class).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

#[test]
fn inference_accepts_what_stack_maps_accept() {
    let mut library = Library::new();
    let names: Vec<_> = library.image.classes().filter(|(module, _)| *module == "java.base").collect();
    let mut inferred = 0;
    for (_, name) in names {
        let old =
            ClassFile { version: Version { major: 49, minor: 0 }, ..library.load(name.as_bytes()).unwrap().clone() };
        match library.verify(&old) {
            Ok(()) => inferred += 1,
            // Version 49 has no static or special calls to interface methods.
            Err(error) => assert!(error.to_string().starts_with("Illegal type at constant pool"), "{name}: {error}"),
        }
    }
    assert!(inferred > 3000);
}

#[test]
fn a_type_error_names_the_method_the_offset_and_the_types() {
    let mut library = Library::new();
    let original = library.load(b"java/lang/Integer").unwrap();
    let sum = original.methods.iter().find(|method| method.name == b"sum").unwrap();
    let code = sum.attributes.code(&original.pool).unwrap().unwrap().bytes;
    let mut bytes = original.bytes.to_vec();
    bytes[code.as_ptr().addr() - original.bytes.as_ptr().addr() + 2] = merapi_classfile::opcode::FADD;
    let message = library.verify(&ClassFile::parse(&bytes).unwrap()).unwrap_err().to_string();
    assert!(message.contains("java/lang/Integer.sum(II)I @2: fadd"), "{message}");
    assert!(message.contains("Type integer (current frame, stack[1]) is not assignable to float"), "{message}");
}

#[test]
fn a_damaged_class_is_judged_without_a_panic() {
    let library = std::cell::RefCell::new(Library::new());
    let victims = ["java/util/ArrayList", "java/io/BufferedReader", "java/util/Optional", "java/lang/Shutdown"];
    let damage = prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4);
    let config = Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    proptest!(config, |(victim in prop::sample::select(victims.to_vec()), damage in damage, old: bool)| {
        let library = &mut *library.borrow_mut();
        let mut bytes = library.load(victim.as_bytes()).unwrap().bytes.to_vec();
        damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        if let Ok(mut class) = ClassFile::parse(&bytes) && class.check_format().is_ok() {
            if old {
                class.version.major = 49;
            }
            if let Err(Error::Verify(message)) = library.verify(&class) {
                prop_assert!(message.contains("Location"));
            }
        }
    });
}
