//! Two machines share a project's tasks and history, once they are asked to.

use serde_json::{Value, json};

use super::shop::{GOAL, Shop};
use crate::repository::holds;
use crate::support::Sandbox;

fn sync(shop: &Shop, cloud: &Sandbox, flags: &str) -> Value {
    shop.ok(&format!("sync --repo {} {flags}", cloud.path("repo").display()))
}

#[test]
fn a_task_goes_to_the_other_machine_and_its_end_comes_back() {
    let (laptop, desktop, cloud) = (Shop::new(), Shop::new(), Sandbox::new());
    let token = format!("ghp_{}", "a1B2".repeat(9));
    laptop.stops("s1", &laptop.half_done().says(&format!("We decided to use Postgres, with {token}. More is left.")));
    laptop.ok("add --identifier style --fact tabs");
    assert_eq!(sync(&laptop, &cloud, "")["history"], json!(null));
    assert!(holds(&cloud, "repo", "tabs") && !holds(&cloud, "repo", "Postgres"));

    sync(&laptop, &cloud, "--tasks");
    assert!(holds(&cloud, "repo", "Postgres") && !holds(&cloud, "repo", &token));
    assert_eq!(sync(&desktop, &cloud, "")["tasks"], json!([]));
    assert_eq!(sync(&desktop, &cloud, "--tasks")["tasks"].as_array().unwrap().len(), 1);
    assert!(desktop.hook("SessionStart", "s2").unwrap().contains(GOAL));
    assert!(desktop.ok("ask Postgres").to_string().contains("We decided"));

    desktop.stops("s2", &desktop.asked("continue").edits("second.py").says("More is left."));
    desktop.ok("sync");
    laptop.ok("sync");
    assert!(laptop.contract()["files_edited"].to_string().contains("second.py"));
    let revisions = [laptop.revisions(), desktop.revisions()];
    assert_eq!([laptop.ok("sync"), desktop.ok("sync")].map(|it| it["history"]["bytes_sent"].clone()), [0, 0]);
    assert_eq!([laptop.revisions(), desktop.revisions()], revisions);

    laptop.ok("done");
    laptop.ok("sync");
    desktop.ok("sync");
    assert!(desktop.open_tasks().is_empty());

    laptop.stops("s3", &laptop.asked("Write the private letter to the bank").edits("letter.md"));
    laptop.ok("sync --no-tasks");
    laptop.ok("sync");
    assert!(!holds(&cloud, "repo", "private letter"));
}

#[test]
fn what_one_machine_forgets_leaves_the_other_and_the_repository() {
    for (forget, open_tasks) in [("--text Zanzibar", 1), ("--session first-session", 0)] {
        let (laptop, desktop, cloud) = (Shop::new(), Shop::new(), Sandbox::new());
        laptop.stops(
            "first-session",
            &laptop.asked(&format!("{GOAL} for Zanzibar")).edits("cart.py").runs("pytest", 1, "1 failed"),
        );
        sync(&laptop, &cloud, "--tasks");
        sync(&desktop, &cloud, "--tasks");
        assert!(desktop.holds("Zanzibar"));
        assert_eq!([laptop.open_tasks().len(), desktop.open_tasks().len()], [1, 1]);
        desktop.ok(&format!("forget {forget}"));
        for shop in [&desktop, &laptop, &desktop] {
            shop.ok("sync");
        }
        assert_eq!(
            [laptop.holds("Zanzibar"), desktop.holds("Zanzibar"), holds(&cloud, "repo", "Zanzibar")],
            [false; 3]
        );
        assert_eq!([laptop.open_tasks().len(), desktop.open_tasks().len()], [open_tasks; 2]);
    }
}
