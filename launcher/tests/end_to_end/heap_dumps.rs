//! Heap dumps, as the `jvm-hprof` crate reads them.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use jvm_hprof::heap_dump::{Class, FieldValue, Instance, PrimitiveArray, SubRecord};
use jvm_hprof::{Id, IdSize, parse_hprof};

use crate::harness::{JDKS, Scratch, merapi, run, tool};
use crate::programs::PAIRS;
use crate::tools::{Patient, assert_has, assert_private, classes};

#[derive(Default)]
struct Dump<'a> {
    texts: HashMap<Id, &'a str>,
    class_names: HashMap<Id, Id>,
    classes: HashMap<Id, Class<'a>>,
    instances: HashMap<Id, Instance<'a>>,
    object_arrays: HashMap<Id, Vec<Id>>,
    primitive_arrays: HashMap<Id, PrimitiveArray<'a>>,
    method_names: Vec<Id>,
    roots: Vec<Id>,
}

impl<'a> Dump<'a> {
    fn parse(bytes: &'a [u8]) -> Self {
        let mut dump = Self::default();
        for record in parse_hprof(bytes).unwrap().records_iter().map(Result::unwrap) {
            dump.texts.extend(
                record.as_utf_8().map(Result::unwrap).map(|text| (text.name_id(), text.text_as_str().unwrap())),
            );
            let loaded = record.as_load_class().map(Result::unwrap);
            dump.class_names.extend(loaded.map(|class| (class.class_obj_id(), class.class_name_id())));
            dump.method_names.extend(record.as_stack_frame().map(|frame| frame.unwrap().method_name_id()));
            for segment in record.as_heap_dump_segment().map(Result::unwrap).iter() {
                segment.sub_records().for_each(|item| dump.add(item.unwrap()));
            }
        }
        dump
    }

    fn add(&mut self, item: SubRecord<'a>) {
        match item {
            SubRecord::Class(class) => _ = self.classes.insert(class.obj_id(), class),
            SubRecord::Instance(instance) => _ = self.instances.insert(instance.obj_id(), instance),
            SubRecord::PrimitiveArray(array) => _ = self.primitive_arrays.insert(array.obj_id(), array),
            SubRecord::ObjectArray(array) => {
                self.object_arrays
                    .insert(array.obj_id(), array.elements(IdSize::U64).filter_map(Result::unwrap).collect());
            }
            SubRecord::GcRootThreadObj(root) => self.roots.extend(root.thread_obj_id()),
            SubRecord::GcRootJniGlobal(root) => self.roots.push(root.obj_id()),
            SubRecord::GcRootJavaStackFrame(root) => self.roots.push(root.obj_id()),
            SubRecord::GcRootSystemClass(root) => self.roots.push(root.obj_id()),
            other => panic!("unexpected {other:?}"),
        }
    }

    /// An instance's fields, or a class's static ones.
    fn fields(&self, object: Id) -> Vec<(&'a str, FieldValue)> {
        if let Some(class) = self.classes.get(&object) {
            return class
                .static_fields()
                .map(Result::unwrap)
                .map(|field| (self.texts[&field.name_id()], field.value()))
                .collect();
        }
        let Some(instance) = self.instances.get(&object) else { return Vec::new() };
        let (mut rest, mut fields): (&[u8], _) = (instance.fields(), Vec::new());
        for class in
            std::iter::successors(Some(instance.class_obj_id()), |class| self.classes[class].super_class_obj_id())
        {
            for field in self.classes[&class].instance_field_descriptors().map(Result::unwrap) {
                let value;
                (rest, value) = field.field_type().parse_value(rest, IdSize::U64).unwrap();
                fields.push((self.texts[&field.name_id()], value));
            }
        }
        assert!(rest.is_empty());
        fields
    }

    fn references(&self, object: Id) -> impl Iterator<Item = (&'a str, Id)> {
        let reference = |(name, value)| if let FieldValue::ObjectId(id) = value { Some((name, id?)) } else { None };
        self.fields(object).into_iter().filter_map(reference)
    }

    fn follow(&self, object: Id, field: &str) -> Id {
        self.references(object).find(|found| found.0 == field).unwrap().1
    }

    fn class(&self, name: &str) -> Id {
        *self.class_names.iter().find(|(_, text)| self.texts[text] == name).unwrap().0
    }

    /// What the roots lead to, all of which must be in the dump.
    fn reachable(&self) -> HashSet<Id> {
        let mut open: Vec<_> = self.roots.iter().map(|&root| ("a root", root)).collect();
        let mut reached = HashSet::new();
        while let Some((field, object)) = open.pop() {
            let is_array = self.object_arrays.contains_key(&object) || self.primitive_arrays.contains_key(&object);
            let is_there = is_array || self.instances.contains_key(&object) || self.classes.contains_key(&object);
            assert!(is_there, "{field} leads to {object}, which is missing");
            if reached.insert(object) {
                open.extend(self.references(object));
                open.extend(self.object_arrays.get(&object).into_iter().flatten().map(|&to| ("an element", to)));
            }
        }
        reached
    }
}

pub fn check_dump_of_patient(file: &Path) {
    assert_private(file);
    let bytes = std::fs::read(file).unwrap();
    let dump = Dump::parse(&bytes);
    let specimens = &dump.object_arrays[&dump.follow(dump.class("Patient"), "SPECIMENS")];
    let class = dump.class("Patient$Specimen");
    assert_eq!(dump.instances.values().filter(|instance| instance.class_obj_id() == class).count(), 1234);
    let fields = dump.fields(specimens[1000]);
    assert!(
        matches!(fields[..], [("number", FieldValue::Int(1000)), _, ("weight", FieldValue::Long(-1001))]),
        "{fields:?}"
    );
    let marks = dump.primitive_arrays[&dump.follow(specimens[7], "marks")].shorts().unwrap();
    assert_eq!(marks.map(Result::unwrap).collect::<Vec<_>>(), [0x102, -2]);
    assert!(dump.reachable().contains(&specimens[1233]));
    assert!(dump.method_names.iter().any(|name| dump.texts[name] == "main"));
}

#[test]
fn every_collector_dumps_its_heap_for_a_tool() {
    for (turn, (jdk, (_, pair))) in JDKS.iter().cycle().zip(PAIRS).enumerate() {
        println!("{pair} on {}", jdk.home.display());
        let patient = Patient::start(jdk, pair);
        let (name, arguments) =
            [("jcmd", "PID GC.heap_dump heap.hprof"), ("jmap", "-dump:live,file=heap.hprof PID")][turn % 2];
        assert_has(&patient.examine(tool(jdk, name), arguments), &["Heap dump file created"]);
        check_dump_of_patient(&patient.folder.0.join("heap.hprof"));
    }
}

#[test]
fn running_out_of_memory_dumps_the_heap_and_runs_a_command() {
    let scratch = Scratch::new();
    let hoard = |options: &[&str]| {
        let mut command = merapi(&JDKS[0]);
        command.current_dir(&scratch.0).args([
            "-Xmx16m",
            "-XX:+HeapDumpOnOutOfMemoryError",
            "-XX:HeapDumpPath=full.hprof",
        ]);
        run(command.args(options).arg("-cp").arg(classes()).args(["Hoarder", "all"]))
    };
    let first = hoard(&["-XX:OnOutOfMemoryError=ls *.hprof", "-XX:+ExitOnOutOfMemoryError"]);
    assert!(first.status == Some(3) && first.stdout.contains("\nfull.hprof\n"), "{first:?}");
    let bytes = std::fs::read(scratch.0.join("full.hprof")).unwrap();
    let dump = Dump::parse(&bytes);
    let kept = dump.follow(dump.follow(dump.class("Hoarder"), "KEPT"), "elements");
    assert!(dump.object_arrays[&kept].len() > 8_000 && dump.reachable().contains(&kept));

    let second = hoard(&[]);
    assert!(
        second.status == Some(1) && second.stdout.contains("Unable to create full.hprof: File exists"),
        "{second:?}"
    );
}

#[test]
fn a_running_vm_can_be_asked_for_that_dump() {
    for jdk in JDKS.iter() {
        let scratch = Scratch::new();
        let hoard = |flag| {
            run(merapi(jdk)
                .current_dir(&scratch.0)
                .args(["-Xmx16m", "-cp"])
                .arg(classes())
                .args(["Hoarder", "all", flag]))
        };
        hoard("UseG1GC").failed_with("is not writeable");
        hoard("HeapDumpOnOutOfMemoryError").failed_with("OutOfMemoryError");
        let dump = scratch.0.read_dir().unwrap().next().unwrap().unwrap();
        assert!(dump.file_name().to_string_lossy().starts_with("java_pid"), "{dump:?}");
        Dump::parse(&std::fs::read(dump.path()).unwrap()).class("Hoarder");
    }
}

#[test]
fn a_class_that_is_being_defined_leaves_no_hole() {
    let scratch = Scratch::new();
    run(merapi(&JDKS[0]).current_dir(&scratch.0).arg("-cp").arg(classes()).args(["Definer", "20"])).succeeded();
    for number in 0..20 {
        let bytes = std::fs::read(scratch.0.join(format!("{number}.hprof"))).unwrap();
        let dump = Dump::parse(&bytes);
        assert!(dump.reachable().contains(&dump.class("Definer")));
    }
}
