//! Whether a record's scope covers a file.

use wildmatch::WildMatch;

/// `scope` is a file, a folder or a pattern, from the project's folder. In a pattern `*` and `?`
/// stay within one name and `**` spans folders. One without a slash is looked for in every folder.
pub(crate) fn covers(scope: &str, file: &str) -> bool {
    let parts = |path| Vec::from_iter(str::split(path, ['/', '\\']).filter(|part| !matches!(*part, "" | ".")));
    let (mut pattern, file) = (parts(scope), parts(file));
    if scope.contains('*') && !scope.contains('/') {
        pattern.insert(0, "**");
    }
    // How many names of the file the pattern so far can have taken.
    let mut reached = vec![0];
    for part in pattern {
        let fits = |name: &str| name == part || part.contains(['*', '?']) && WildMatch::new(part).matches(name);
        reached = match reached.first() {
            None => return false,
            Some(&least) if part == "**" => (least..=file.len()).collect(),
            _ => reached.iter().filter(|&&at| file.get(at).is_some_and(|name| fits(name))).map(|at| at + 1).collect(),
        };
    }
    !reached.is_empty() && !scope.is_empty()
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_scope_is_a_file_a_folder_or_a_pattern() {
        for scope in ["src/queue/mod.rs", "./src", "src/queue/", "src/**", "src/**/*.rs", "*.rs", "src/*/mod.rs", "."] {
            assert!(covers(scope, "src/queue/mod.rs"), "{scope}");
        }
        for scope in ["src/que", "queue", "src/*.rs", "*.py", "the whole queue", "src/queue/mod.rs/x", ""] {
            assert!(!covers(scope, "src/queue/mod.rs"), "{scope}");
        }
    }
}
