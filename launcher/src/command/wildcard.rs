//! Class-path entries of the form `folder/*`.

use std::path::Path;

/// Replaces each wildcard entry with the jars in its folder, sorted so that the order does not depend on the disk.
pub(crate) fn expand(class_path: &str) -> String {
    let entries = class_path.split(':').map(|entry| jars_for(entry).unwrap_or_else(|| entry.to_owned()));
    entries.collect::<Vec<_>>().join(":")
}

fn jars_for(entry: &str) -> Option<String> {
    let folder = entry.strip_suffix('*').filter(|folder| folder.is_empty() || folder.ends_with('/'))?;
    if Path::new(entry).exists() {
        return None;
    }
    let mut jars: Vec<String> = std::fs::read_dir(Path::new(".").join(folder))
        .ok()?
        .filter_map(|file| file.ok()?.file_name().into_string().ok())
        .filter(|name| (name.ends_with(".jar") || name.ends_with(".JAR")) && !name.contains(':'))
        .map(|name| format!("{folder}{name}"))
        .collect();
    jars.sort();
    (!jars.is_empty()).then(|| jars.join(":"))
}
