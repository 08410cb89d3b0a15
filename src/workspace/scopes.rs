//! Tells a repository that is one project from one that holds several.

use std::fs;
use std::path::{Path, PathBuf};

/// Files that stand at the top of a project.
const MANIFESTS: &str = "Cargo.toml package.json pyproject.toml setup.py go.mod go.work pom.xml build.gradle build.gradle.kts \
    settings.gradle settings.gradle.kts Gemfile composer.json mix.exs pubspec.yaml Package.swift CMakeLists.txt deno.json \
    pnpm-workspace.yaml MODULE.bazel WORKSPACE";

/// Folders whose manifests belong to the project around them, or to nobody here.
const AUXILIARY: &str =
    "node_modules vendor third_party target build dist docs doc examples example test tests fixtures testdata";

fn is_project(folder: &Path) -> bool {
    MANIFESTS.split_whitespace().any(|name| folder.join(name).is_file())
}

/// The projects up to `depth` folders below `folder`, or the folder itself if it is one.
pub(crate) fn projects_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if is_project(folder) {
        return vec![folder.to_owned()];
    }
    let is_own = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        entry.file_type().is_ok_and(|kind| kind.is_dir())
            && !name.starts_with('.')
            && !crate::redact::pattern::among(&name, AUXILIARY)
            && !entry.path().join(".git").exists()
    };
    let below = fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| depth > 0 && is_own(entry));
    let mut found = Vec::from_iter(below.flat_map(|entry| projects_in(&entry.path(), depth - 1)));
    found.sort();
    found
}
