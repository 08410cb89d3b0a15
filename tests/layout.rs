//! The rules of `docs/architecture.md` that the compiler does not enforce.

use std::fs;
use std::path::Path;

/// What every folder may import from the crate's root.
const BASE: &str = "At Control Error Finding Findings Interface Observer Phase Reason Result VERSION \
                    clock error finding lenient limits named";

/// The folders in the order of the page's table.
fn folders() -> Vec<&'static str> {
    let page = include_str!("../docs/architecture.md");
    let table = page.split("\n## ").find(|part| part.starts_with("Folders")).unwrap();
    table.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("/`")).map(|(name, _)| name).collect()
}

/// The path below `src/` and the code of each file, without comments, unit tests and fuzz targets.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let name = entry.path().strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        if name.ends_with(".rs") && !name.ends_with("fuzzing.rs") && !name.ends_with("tests.rs") {
            let text = fs::read_to_string(entry.path()).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            sources.push((name, lines.filter(|line| !line.trim_start().starts_with("//")).collect()));
        }
    }
    sources
}

/// The first segment of each path that starts with `crate::`.
fn imported_names(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let paths = match rest.strip_prefix('{') {
            Some(list) => list.split('}').next().unwrap().split(',').collect(),
            None => vec![rest],
        };
        names.extend(paths.into_iter().filter_map(|path| path.trim().split(|c: char| !c.is_alphanumeric()).next()));
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn a_folder_imports_only_from_those_above_it() {
    let (folders, mut wrong) = (folders(), Vec::new());
    for (file, code) in sources() {
        let Some((folder, _)) = file.split_once('/') else { continue };
        let place = folders.iter().position(|name| *name == folder);
        let allowed = &folders[..=place.unwrap_or_else(|| panic!("{folder}/ is not in docs/architecture.md"))];
        for name in imported_names(&code) {
            if !allowed.contains(&name) && !BASE.split(' ').any(|base| base == name) {
                wrong.push(format!("{file} imports {name}"));
            }
        }
        let depth = file.trim_end_matches("/mod.rs").split('/').count();
        if code.contains(&"super::".repeat(depth)) {
            wrong.push(format!("{file} leaves its folder with super::"));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn only_the_transaction_writes_memories() {
    let writes = |code: &str| {
        let words =
            Vec::from_iter(code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()));
        words.windows(3).any(|words| {
            matches!(words, [_, "INTO", "memories"] | ["DELETE", "FROM", "memories"] | [_, "memories", "SET"])
        })
    };
    let writers = Vec::from_iter(sources().into_iter().filter(|(_, code)| writes(code)).map(|(file, _)| file));
    assert_eq!(writers, ["store/transaction.rs"]);
}
