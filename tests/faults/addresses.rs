//! No command or verb takes an address for a local path.

use hotmem::{Control, Reason};

use crate::support::{Sandbox, facts};

#[test]
fn no_command_takes_an_address_for_a_path() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(2));
    sandbox.ok("snapshot --db brain.db --file base --package");
    // Such a folder is what an earlier release made of a URL.
    sandbox.ok("snapshot --db brain.db --file ./s3://backups/brain.tar");
    for address in ["s3://backups/brain.tar", "https://example.invalid/a", "ann@example.invalid:brain.tar"] {
        for command in [
            "snapshot --db brain.db --file {}",
            "snapshot --db {} --file out",
            "verify {}",
            "inspect {}",
            "diff brain.db {}",
            "hydrate --file {} --db new.db",
            "hydrate --file base --db {}",
            "add --identifier a --fact b --db {}",
            "delta produce --base base --db brain.db --out {}",
            "export --db brain.db --to markdown --out {}",
            "import --from markdown --db {} --target new.db",
            "openapi --output {}",
            "mcp --mount {}",
            "conformance check base --junit {}",
        ] {
            let takes_buckets =
                ["--file {}", "verify {}", "inspect {}", "brain.db {}"].iter().any(|part| command.contains(part));
            let reason = if takes_buckets && address.starts_with("s3") { "no_credentials" } else { "not_local" };
            sandbox.refuses(&command.replace("{}", address), reason);
        }
    }
    sandbox.ok("verify ./s3://backups/brain.tar");
    sandbox.ok("snapshot --db brain.db --file brain-2027-01-04T10:30:00.tar");
}

#[test]
fn nor_does_the_library() {
    let (sandbox, control, address) = (Sandbox::new(), Control::default(), "s3://backups/brain.tar");
    sandbox.store("brain.db", &facts(1));
    let db = sandbox.path("brain.db");
    for error in [
        hotmem::snapshot(&db, address, &Default::default(), &control).err(),
        hotmem::verify(address, &Default::default(), &control).err(),
        hotmem::hydrate(&db, address, &Default::default(), &control).err(),
        hotmem::list(address, &Default::default(), &control).err(),
    ] {
        assert_eq!(error.map(|error| error.reason()), Some(Reason::NotLocal));
    }
}
