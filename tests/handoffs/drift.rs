//! The state of the repository. These tests run `git`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::transcripts::Claude;
use crate::support::{BINARY, Run, Sandbox};

#[track_caller]
fn run(sandbox: &Sandbox, program: &str, arguments: &str) -> Run {
    let mut command = sandbox.program(program);
    let run = Run::of(command.env("PATH", std::env::var_os("PATH").unwrap()).args(arguments.split(' ')));
    assert_eq!(run.code, Some(0), "{arguments}: {run:?}");
    run
}

fn git(sandbox: &Sandbox, arguments: &str) -> String {
    run(sandbox, "git", &format!("-c user.name=Test -c user.email=test@example.com {arguments}"))
        .stdout
        .trim()
        .to_owned()
}

fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("repo/app/cart.py", "one");
    for step in ["init -q -b main", "add .", "commit -qm first"] {
        git(&sandbox, &format!("-C repo {step}"));
    }
    sandbox.write("repo/app/cart.py", "two");
    let session = Claude::at(sandbox.path("repo/app").to_str().unwrap()).user("Fix the cart total").edits("cart.py");
    sandbox.write_lines("session", &session.runs("pytest", 0, "").says("Done.").lines);
    sandbox
}

fn prepare(sandbox: &Sandbox) {
    run(sandbox, BINARY, "handoff prepare --source session --out out --consent yes");
}

fn inspect(sandbox: &Sandbox, project: &str) -> Value {
    run(sandbox, BINARY, &format!("handoff inspect out --json --project {project}")).json()
}

#[test]
#[ignore = "needs git"]
fn drift_is_reported_in_the_repository_and_its_clones_only() {
    let sandbox = repository();
    prepare(&sandbox);
    let contract = &inspect(&sandbox, "repo")["contract"];
    assert_eq!(contract["git"]["head"], git(&sandbox, "-C repo rev-parse HEAD"));
    assert_eq!(contract["git"]["changed_files"], json!(["app/cart.py"]));
    assert_eq!(
        (&contract["git"]["drift"]["detected"], &contract["readiness"]["level"]),
        (&json!(false), &json!("ready"))
    );

    git(&sandbox, "clone -q repo clone");
    git(&sandbox, "init -q other");
    assert_eq!(inspect(&sandbox, "clone")["contract"]["git"]["drift"]["files"], json!(["app/cart.py"]));
    assert_eq!(inspect(&sandbox, "other")["contract"]["git"]["drift"], Value::Null);

    git(&sandbox, "-C repo checkout -qb next");
    git(&sandbox, "-C repo commit -qam second");
    let report = inspect(&sandbox, "repo/app");
    let drift =
        json!({"detected": true, "head": git(&sandbox, "-C repo rev-parse HEAD"), "branch": "next", "files": []});
    assert_eq!(report["contract"]["git"]["drift"], drift);
    assert_eq!(report["contract"]["readiness"]["level"], "review_recommended");
    assert!(report["brief"].as_str().unwrap().contains("## Drift"));
}

#[test]
#[ignore = "needs git"]
fn a_package_inside_the_repository_is_no_change_to_it() {
    let sandbox = repository();
    let prepare =
        || run(&sandbox, BINARY, "handoff prepare --json --source session --out repo/out --consent yes").json();
    assert_eq!(prepare()["package_id"], prepare()["package_id"]);
}

#[test]
#[ignore = "needs git"]
fn nothing_that_a_repository_configures_is_run_and_nothing_in_it_changes() {
    let sandbox = repository();
    for name in ["spy", "repo/.git/hooks/post-index-change"] {
        sandbox.write(name, format!("#!/bin/sh\ntouch {}\nexit 1\n", sandbox.path("ran").display()));
        fs::set_permissions(sandbox.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    sandbox.write("repo/.gitattributes", "*.py filter=a=b.c\n");
    for key in ["core.fsmonitor", "core.pager", "filter.a=b.c.clean"] {
        git(&sandbox, &format!("-C repo config {key} {}", sandbox.path("spy").display()));
    }
    let in_repository =
        || Vec::from_iter(sandbox.files().into_iter().filter(|(path, _)| path.starts_with("work/repo")));
    let before = in_repository();
    prepare(&sandbox);
    assert_eq!(inspect(&sandbox, "repo")["contract"]["git"]["changed_files"], json!(["app/cart.py", ".gitattributes"]));
    assert!(!sandbox.path("ran").exists());
    assert_eq!(in_repository(), before);

    git(&sandbox, "-C repo -c core.fsmonitor= status");
    assert!(sandbox.path("ran").exists(), "a plain git status runs the filter");
}
