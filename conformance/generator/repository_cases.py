"""Cases for repository-v1.md."""

from dataclasses import dataclass
from typing import Any

from .archive_cases import END, flipped, members
from .delta_cases import BASE, DELETE, EDIT, OPERATIONS, adding, delta
from .formulas import Json, pretty, sha256
from .packages import WRONG, Files, Package, interchange, invalid, snapshot, valid
from .sealed_material import material

SETTINGS = "hotmem-repository.json"


class Folder(Package):
    """A case whose package has no manifest of its own."""

    def write(self, folder: str) -> Files:
        yield from ((f"{folder}/{name}", content) for name, content in self.files.items() if content is not None)


@dataclass
class Backup:
    about: Json
    content: bytes

    def id(self) -> str:
        return sha256(self.content)[:16]

    def name(self, **changes: Any) -> str:
        about = self.about | changes
        kind = f"after-{about['parent']}" if about["parent"] else "base"
        kind += f"-from-{about['origin']}" if about["origin"] else ""
        kind += ".replaced" if about["replaced"] else ""
        time = about["time"].replace("-", "").replace(":", "")
        return f"{about['store']}/{about['number']:06}-{time}-{self.id()}.{kind}.tar"


def backup(package: Package, day: int, **keys: Any) -> Backup:
    about = {"store": "s1", "number": day, "time": f"2026-01-{day:02}T02:00:00Z", "parent": None, "origin": None}
    about |= {"replaced": False, "record_count": len(BASE), "all_tombstones": True} | keys
    return Backup(about, b"".join(members(package.claim(backup=about))) + END)


def base(day: int = 1, **keys: Any) -> Backup:
    return backup(interchange(BASE), day, **keys)


def after(parent: Backup, package: Package, digest: str | None = None, **keys: Any) -> Backup:
    counts, before = package.manifest["counts"], parent.about["record_count"]
    start = {"id": digest or sha256(parent.content), "record_count": before}
    about = {"parent": parent.id(), "record_count": before + counts["added"] - counts["removed_since_base"]}
    return backup(package.claim(base=package.manifest["base"] | start), parent.about["number"] + 1, **about | keys)


def repository(*backups: Backup, **settings: Any) -> Package:
    files: dict[str, bytes | None] = {SETTINGS: pretty({"format": "hotmem-repository-v1"} | settings)}
    return Folder("repository-v1", {}, files | {backup.name(): backup.content for backup in backups})


def generate() -> Files:
    first, signer = base(), material("ed25519.pub").decode().strip()
    second = after(first, delta(EDIT, DELETE))
    third = after(second, delta(adding()))
    yield from valid(
        "REPO-7",
        ("one-base", "The plain case.", repository(first)),
        ("chain", "A base and two deltas.", repository(first, second, third)),
        ("quiet-night", "A delta has no operations.", repository(first, after(first, delta()))),
        ("pruned", "The first chain is gone.", repository(base(8))),
        ("two-stores", "Each has its own folder.", repository(first, base(store="s2"))),
        ("restored-store", "It goes on with the history.", repository(first, base(2, store="s2", origin="s1"))),
        ("replaced", "A restore overwrote it.", repository(first, after(first, delta(EDIT), replaced=True))),
        ("two-editions", "A rewrite was cut short.", repository(first, base(name="brain.db"))),
    )
    yield from valid(
        "REPO-8",
        ("unknown-keys", "In the settings and a manifest.", repository(base(note=1), note=1)),
        ("hidden-file", "An upload was cut short.", repository(first).put("s1/.upload", b"half")),
    )
    late = repository(first, signers=[signer], unsigned=[first.id()])
    yield from valid("REPO-6", ("signed-later", "The backup is from before the first signature.", late))

    def with_file(name: str, content: bytes) -> Package:
        return repository(first).put(name, content)

    def renamed(**changes: Any) -> Package:
        return repository().put(first.name(**changes), first.content)

    yield from invalid(
        "REPO-1",
        "not_a_repository",
        ("no-settings", "The file is gone.", repository(first).put(SETTINGS, None)),
        ("settings-cut", "The file is no JSON.", with_file(SETTINGS, b'{"format": ')),
        ("recipients-as-text", "It is no array.", repository(first, recipients="nobody")),
    )
    later = repository(first, format="hotmem-repository-v2")
    yield from invalid("REPO-2", "unsupported_schema", ("version-2", "A later format.", later))
    sealed = Backup(first.about, material("plain.age"))
    clear = repository(base(2)).put(sealed.name() + ".age", sealed.content)
    unlabelled = Backup(first.about, b"".join(members(interchange(BASE))) + END)
    yield from invalid(
        "REPO-3",
        "foreign_backup",
        ("other-file", "Its name is no backup's.", with_file("s1/notes.txt", b"notes\n")),
        ("other-store", "It was moved to another folder.", renamed(store="s2")),
        ("other-time", "It was renamed to look recent.", renamed(time="2026-02-01T02:00:00Z")),
        ("plain-package", "Its manifest lacks the key backup.", repository(unlabelled)),
        ("snapshot-v2", "A base has the other format.", repository(backup(snapshot(BASE), 1))),
        ("other-count", "The manifest has two counts.", repository(base(record_count=2))),
        ("other-parent", "base.id is of another file.", repository(first, after(first, delta(EDIT), WRONG))),
        ("in-the-clear", "It follows an encrypted backup.", clear),
    )
    yield from invalid(
        "REPO-4",
        "damaged_backup",
        ("flipped-bit", "A bit of the padding is flipped.", with_file(first.name(), flipped(first.content, -1))),
        ("cut-delta", "Its end is missing.", with_file(second.name(), second.content[:1000])),
    )
    yield from invalid(
        "REPO-5",
        "missing_backup",
        ("no-backup", "There are only the settings.", repository()),
        ("no-base", "The deltas are left.", repository(second, third)),
        ("gap", "The first delta is gone.", repository(first, third)),
    )
    unsigned = repository(first, signers=[signer])
    yield from invalid("REPO-6", "missing_signature", ("unsigned", "The repository has a signer.", unsigned))
    faulty = repository(first, after(first, delta(EDIT).amend(OPERATIONS, sha256=WRONG)))
    yield from invalid("REPO-7", "digest_mismatch", ("faulty-delta", "It was wrong before it was named.", faulty))
    miscounted = repository(backup(interchange(BASE).claim(logical_id=WRONG), 1))
    yield from invalid("REPO-7", "logical_id_mismatch", ("faulty-base", "Its set hash is wrong.", miscounted))
