//! Every crate is on a floor in `docs/architecture.md`, and depends only on lower ones.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

/// These stand beside the building, and nothing may depend on them.
const OUTSIDE: [&str; 2] = ["examples", "xtask"];

fn floors(page: &str) -> BTreeMap<&str, u32> {
    let rows = page.lines().filter_map(|line| {
        let mut cells = line.strip_prefix('|')?.split('|');
        Some((cells.next()?.trim().parse::<u32>().ok()?, cells.next()?))
    });
    rows.flat_map(|(floor, names)| names.split('`').skip(1).step_by(2).map(move |name| (name, floor))).collect()
}

#[test]
fn crates_depend_only_downward() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("");
    let page = fs::read_to_string(workspace.join("docs/architecture.md")).unwrap();
    let floors = floors(&page);
    let mut tree = Command::new(env!("CARGO"));
    tree.current_dir(&workspace).args([
        "tree",
        "--workspace",
        "--all-features",
        "--no-dedupe",
        "--edges",
        "normal,build",
    ]);
    let tree = tree.args(["--depth", "1", "--prefix", "depth"]).output().unwrap();
    assert!(tree.status.success(), "{}", String::from_utf8_lossy(&tree.stderr));

    let (mut user, mut edges) = (("", u32::MAX), 0);
    for (depth, rest) in str::from_utf8(&tree.stdout).unwrap().lines().filter_map(|line| line.split_once("merapi-")) {
        let name = rest.split(' ').next().unwrap();
        let floor = floors.get(name).copied().or(OUTSIDE.contains(&name).then_some(u32::MAX));
        let floor = floor.unwrap_or_else(|| panic!("docs/architecture.md gives {name} no floor"));
        match depth {
            "0" => user = (name, floor),
            _ => {
                assert!(floor < user.1, "{user:?} depends on {name}, of floor {floor}");
                edges += 1;
            }
        }
    }
    assert!(edges > floors.len());
}
