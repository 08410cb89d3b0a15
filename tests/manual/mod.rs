//! The manual, followed as a new user would, and how the command line behaves in a shell.

mod page;
mod shell_conventions;
mod stand_ins;
mod terminal;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Sandbox;
use page::{Page, Step};
use terminal::Terminal;

/// Pages whose commands compile code or drive other products.
const NOT_FOLLOWED: [&str; 5] = ["architecture.md", "duckdb-and-s3.md", "install.md", "library.md", "performance.md"];

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn readme() -> Page {
    Page::read(&checkout().join("README.md"))
}

/// The Markdown files in a folder of the checkout and below it, sorted.
fn pages_in(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(checkout().join(folder)).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            pages.extend(pages_in(path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages.sort();
    pages
}

fn followed_pages(folder: &str) -> impl Iterator<Item = Page> {
    let paths = pages_in(folder).into_iter().filter(|path| !NOT_FOLLOWED.iter().any(|name| path.ends_with(name)));
    paths.map(|path| Page::read(&path)).filter(|page| !page.blocks.is_empty())
}

/// Types `preamble` and then the page into a new shell in an empty folder. Returns how many commands the page has.
fn follow_alone(preamble: &[Step], page: &Page) -> usize {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox);
    preamble.iter().chain(page.steps()).for_each(|step| terminal.follow(step));
    page.steps().count()
}

#[test]
fn each_guide_works_by_itself() {
    let typed: usize = followed_pages("docs/guide").map(|page| follow_alone(&[], &page)).sum();
    assert!(typed > 50, "only {typed} commands were found");
}

#[test]
fn each_reference_page_works_after_the_first_example_of_the_readme() {
    let readme = readme();
    let first = readme.blocks.iter().find(|block| block[0].text.starts_with("hotmem ")).unwrap();
    let typed: usize = followed_pages("docs/reference").map(|page| follow_alone(first, &page)).sum();
    assert!(typed > 10, "only {typed} commands were found");
}

#[test]
fn the_readme_and_then_all_pages_work_in_one_folder() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox);
    for page in [readme()].into_iter().chain(followed_pages("docs")) {
        page.steps().for_each(|step| terminal.follow(step));
    }
}

#[test]
fn a_reader_without_an_agent_is_told_what_is_missing() {
    let sandbox = Sandbox::new();
    sandbox.ok("init --consent yes");
    for (command, words) in
        [("setup", "start an agent once"), ("switch claude --no-launch", "no session has been saved")]
    {
        let run = sandbox.run(command);
        assert!(run.code == Some(1) && run.stderr.contains(words), "{run:?}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    let single_pages = ["README.md", "CHANGELOG.md", "conformance/README.md"].map(|name| checkout().join(name));
    for path in ["docs", "spec", "examples"].into_iter().flat_map(pages_in).chain(single_pages) {
        for link in Page::read(&path).links() {
            let (name, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if name.is_empty() { path.clone() } else { path.with_file_name(name) };
            if !target.exists() || !anchor.is_empty() && !Page::read(&target).has_anchor(anchor) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_lists_every_page() {
    let readme = readme();
    for path in pages_in("docs") {
        assert!(readme.links().any(|link| checkout().join(link) == path), "{}", path.display());
    }
}
