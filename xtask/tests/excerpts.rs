//! Code in the manual that says where it is from, by a comment `<!-- from path -->`, is still there.

use std::fs;
use std::path::Path;

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn excerpts_match_their_sources() {
    let (workspace, mut excerpts) = (Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(""), 0);
    for page in workspace.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        for excerpt in fs::read_to_string(&page).unwrap_or_default().split("<!-- from ").skip(1) {
            let (source, rest) = excerpt.split_once(" -->\n```rust\n").unwrap();
            let (code, text) = (rest.split_once("```").unwrap().0, fs::read_to_string(workspace.join(source)).unwrap());
            assert!(
                words(&text).contains(&words(code)),
                "{} quotes what {source} no longer has:\n{code}",
                page.display()
            );
            excerpts += 1;
        }
    }
    assert!(excerpts > 0);
}
