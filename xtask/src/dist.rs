//! The release archive.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::{Result, run, target_folder, workspace};

const PACKAGES: [&str; 2] = ["--package=merapi-launcher", "--package=merapi-libjvm"];
/// What is built, and where it goes in the archive.
const BINARIES: [(&str, &str); 2] = [("merapi", "bin"), ("libjvm.so", "lib/server")];
const DOCUMENTS: [&str; 5] = ["README.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT", "docs"];

fn cargo(subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(workspace()).args([subcommand, "--locked"]).args(PACKAGES);
    command
}

/// Builds `target/dist/merapi-<version>-linux-x86_64.tar.gz`.
pub(crate) fn dist() -> Result<()> {
    run(cargo("build").arg("--release"))?;
    let (name, folder) = (format!("merapi-{}-linux-x86_64", env!("CARGO_PKG_VERSION")), target_folder().join("dist"));
    let (root, archive) = (folder.join(&name), folder.join(format!("{name}.tar.gz")));
    let cannot_fill = |error: std::io::Error| format!("cannot fill {}: {error}", root.display());
    if root.exists() {
        fs::remove_dir_all(&root).map_err(cannot_fill)?;
    }
    for (binary, place) in BINARIES {
        fs::create_dir_all(root.join(place)).map_err(cannot_fill)?;
        // The names of functions stay, for crash reports.
        let mut strip = Command::new("strip");
        run(strip
            .args(["--strip-debug", "-o"])
            .arg(root.join(place).join(binary))
            .arg(target_folder().join("release").join(binary)))?;
    }
    let documents = DOCUMENTS.map(|document| workspace().join(document));
    run(Command::new("cp").arg("-R").args(documents).arg(&root))?;
    fs::write(root.join("THIRD-PARTY.txt"), third_party_crates()?).map_err(cannot_fill)?;
    run(Command::new("tar").args(["--owner=0", "--group=0", "-czf"]).arg(&archive).arg("-C").arg(&folder).arg(name))?;
    println!("{}", archive.display());
    Ok(())
}

/// The crates that are built in, with their licences and where their sources and notices are.
fn third_party_crates() -> Result<String> {
    let tree = cargo("tree").args(["--edges=normal,no-proc-macro", "--prefix=none", "--format={p}: {l}, {r}"]).output();
    let tree = tree.ok().filter(|tree| tree.status.success()).ok_or("cargo tree failed")?;
    let lines = String::from_utf8_lossy(&tree.stdout).replace(" (*)", "");
    let crates: BTreeSet<&str> =
        lines.lines().filter(|line| !line.is_empty() && !line.starts_with("merapi-")).collect();
    Ok(format!("Merapi's binaries contain these crates.\n\n{}\n", Vec::from_iter(crates).join("\n")))
}
