//! Holds the parser, the format check and the verifier to the JDK's own classes, whole and damaged.

use std::collections::HashMap;
use std::path::PathBuf;

use merapi_bytecode::{RootMap, translate_method};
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

/// The offsets in a class file of its methods' instructions.
fn code_offsets(class: &ClassFile<'_>) -> Vec<usize> {
    let bodies = class.methods.iter().filter_map(|method| method.attributes.code(&class.pool).unwrap());
    bodies
        .flat_map(|code| (code.bytes.as_ptr().addr() - class.bytes.as_ptr().addr()..).take(code.bytes.len()))
        .collect()
}

/// `MERAPI_TEST_ROUNDS` multiplies the number of mutants.
#[test]
fn a_damaged_class_is_refused_or_else_translates() {
    let library = std::cell::RefCell::new(Library::new());
    let names =
        ["java/util/BitSet", "java/io/BufferedReader", "java/util/Optional", "java/lang/Shutdown", "java/util/UUID"];
    let victims = names
        .map(|name| library.borrow_mut().load(name.as_bytes()).unwrap())
        .map(|class| (class.bytes, code_offsets(class)));
    let rounds: u32 = std::env::var("MERAPI_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let config =
        Config { cases: 20_000 * rounds, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let damage = prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..3);
    proptest!(config, |(victim in 0..victims.len(), damage in damage, only_code: bool, by_inference: bool)| {
        let (mut bytes, code) = (victims[victim].0.to_vec(), &victims[victim].1);
        for (at, byte) in damage {
            let offset = if only_code { *at.get(code) } else { at.index(bytes.len()) };
            bytes[offset] = byte;
        }
        let Some(mut class) = ClassFile::parse(&bytes).ok().filter(|class| class.check_format().is_ok()) else { return Ok(()) };
        if by_inference {
            class.version.major = 49;
        }
        match library.borrow_mut().verify(&class) {
            Ok(()) => prop_assert_eq!(first_untranslatable(&class), None),
            Err(Error::Verify(message)) => prop_assert!(message.contains("Location")),
            Err(Error::Format(_) | Error::LoadFailed) => {}
        }
    });
}

fn first_untranslatable(class: &ClassFile<'_>) -> Option<String> {
    class.methods.iter().find_map(|method| {
        let code = method.attributes.code(&class.pool).unwrap()?;
        let translated = translate_method(&code, method.descriptor, method.method_flags(), &class.pool);
        translated.map(|code| RootMap::new(&code)).err().map(|error| format!("{}: {error}", method.name.escape_ascii()))
    })
}
