//! A class loader that serves classes and resources from an SQLite database.

use std::error::Error;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, io};

use merapi_launcher::source::{ClassLoader, Lookup, Resource};
use merapi_launcher::{Jdk, VmBuilder, VmOptions};
use rusqlite::{Connection, OptionalExtension};

struct Database {
    connection: Mutex<Connection>,
    location: Arc<Path>,
}

impl ClassLoader for Database {
    fn find_resource(&self, name: &str) -> Lookup {
        let connection = self.connection.lock().map_err(|_| io::Error::other("the connection is poisoned"))?;
        let row = connection.query_row("SELECT bytes FROM files WHERE name = ?1", [name], |row| row.get(0));
        let bytes: Option<Vec<u8>> = row.optional().map_err(io::Error::other)?;
        Ok(bytes.map(|bytes| Resource { bytes: bytes.into(), module: None, location: self.location.clone() }))
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::temp_dir().join(format!("merapi-sqlite-{}", std::process::id()));
    let (file, classes) = (folder.join("classes.db"), folder.join("classes").display().to_string());
    fs::create_dir_all(&classes)?;
    let writer = Connection::open(&file)?;
    writer.execute("CREATE TABLE files (name TEXT PRIMARY KEY, bytes BLOB)", ())?;

    let database = Database { connection: Connection::open(&file)?.into(), location: file.into() };
    let mut java = VmBuilder::new(Jdk::find()?, VmOptions::default()).with_class_source(database).start()?;

    // Compiles a program, and moves it into the database.
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/Greeter.java");
    let status: i32 = java.call_static("com.sun.tools.javac.Main", "compile", &[&["-d", &classes, source]])?;
    assert_eq!(status, 0);
    let insert = |name: &str, bytes: &[u8]| writer.execute("INSERT INTO files VALUES (?1, ?2)", (name, bytes));
    insert("greeting.txt", b"Hello")?;
    for entry in fs::read_dir(&classes)? {
        let entry = entry?;
        insert(&entry.file_name().to_string_lossy(), &fs::read(entry.path())?)?;
    }
    fs::remove_dir_all(classes)?;

    let greeting: String = java.call_static("Greeter", "greet", &[&"SQLite"])?;
    println!("{greeting}");
    assert_eq!(greeting, "Greeting[word=Hello, name=SQLite]");
    Ok(fs::remove_dir_all(folder)?)
}

#[test]
fn classes_and_resources_come_from_the_database() {
    main().unwrap();
}
