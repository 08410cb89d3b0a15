"""Cases for archive.md."""

import tarfile
from dataclasses import dataclass
from typing import Literal

from .formulas import gzip_member
from .packages import MANIFEST, PAYLOAD, Files, Package, interchange, invalid, snapshot, valid

BLOCK = 512
END = bytes(2 * BLOCK)
# ustar, GNU or pax, as tarfile numbers them.
Headers = Literal[0, 1, 2]


@dataclass
class OneFile(Package):
    """A case whose package is a file."""

    content: bytes = b""

    def write(self, folder: str) -> Files:
        yield folder, self.content


def member(
    name: str,
    content: bytes = b"",
    kind: bytes = tarfile.REGTYPE,
    target: str = "",
    format: Headers = tarfile.USTAR_FORMAT,
    records: dict[str, str] | None = None,
) -> bytes:
    header = tarfile.TarInfo(name)
    header.size, header.type, header.linkname, header.pax_headers = len(content), kind, target, records or {}
    return header.tobuf(tarfile.PAX_FORMAT if records else format) + content + bytes(-len(content) % BLOCK)


def folder(name: str) -> bytes:
    return member(name, kind=tarfile.DIRTYPE)


def members(package: Package, top: str = "", format: Headers = tarfile.USTAR_FORMAT) -> list[bytes]:
    """The manifest comes first."""
    return [member(top + name.removeprefix("/"), content, format=format) for name, content in package.write("")]


def raw(content: bytes) -> Package:
    return OneFile("archive-v1", {}, content=content)


def archive(*parts: bytes) -> Package:
    return raw(b"".join(parts) + END)


def flipped(content: bytes, at: int) -> bytes:
    return content[:at] + bytes([content[at] ^ 1]) + content[at:][1:]


def generate() -> Files:
    two = members(interchange())
    whole = b"".join(two) + END
    long = "backup-" + "x" * 120 + "/"
    mac = [member("._backup", b"\0\5\26\7"), folder("backup"), member("backup/._manifest.json", b"\0\5\26\7")]
    comment = tarfile.TarInfo.create_pax_global_header({"comment": "from git archive"})
    timed = [member(name[1:], content, records={"mtime": "1.5"}) for name, content in interchange().write("")]
    yield from valid(
        "TAR-4",
        ("manifest-first", "The manifest comes before the payload.", archive(*two)),
        ("manifest-last", "The manifest comes after the payload.", archive(*reversed(two))),
        ("snapshot-v2", "The package is a Snapshot v2.", archive(*members(snapshot()))),
        ("dot-slash", "Every name starts with ./.", archive(folder("./"), *members(interchange(), "./"))),
        ("top-folder", "One folder holds all.", archive(folder("backup"), *members(interchange(), "backup/"))),
        ("deep-top", "The top has two parts, and no member.", archive(*members(interchange(), "./srv/backup/"))),
        ("dated-top", "The top's name has colons.", archive(*members(interchange(), "2026-01-01T02:00:00/"))),
        ("gnu-long-names", "GNU headers hold the names.", archive(*members(interchange(), long, tarfile.GNU_FORMAT))),
        ("pax-long-names", "pax records hold the names.", archive(*members(interchange(), long, tarfile.PAX_FORMAT))),
        ("pax-records", "There are global and local records.", archive(comment, *timed)),
        ("macos", "._ files lie in and beside the top.", archive(*mac, *members(interchange(), "backup/"))),
        ("unlisted-files", "Files are not listed.", archive(member("README.md", b"Hi\n"), *two, member("a/b"))),
        ("side-file", "A listed file lies in a folder.", archive(*members(interchange().add("notes/a.txt", b"a\n")))),
        ("padded", "Zeros fill a record of 20 blocks.", raw(whole.ljust(20 * BLOCK, b"\0"))),
        ("gzip", "The archive is compressed.", raw(gzip_member(whole))),
    )
    renamed = tarfile.TarInfo.create_pax_global_header({"path": MANIFEST})
    sparse = member("holes", b"x", records={"GNU.sparse.major": "1"})
    yield from invalid(
        "TAR-1",
        "corrupt_archive",
        ("cut-in-file", "It ends inside the payload.", raw(two[0] + two[1][: BLOCK + 9])),
        ("cut-in-header", "It ends inside a header.", raw(two[0] + two[1][:200])),
        ("cut-after-member", "It has every listed file, and no end.", raw(whole[: -2 * BLOCK])),
        ("cut-in-end", "It has one block of zeros.", raw(whole[:-BLOCK])),
        ("cut-in-last-block", "Its last byte is missing.", raw(whole[:-1])),
        ("header-checksum", "A bit of the first header is flipped.", raw(flipped(whole, 140))),
        ("padding", "A bit of a file's padding is flipped.", raw(flipped(whole, len(two[0]) - 1))),
        ("after-end", "A second archive follows the end.", raw(whole + member(PAYLOAD) + END)),
        ("global-path", "A global record renames what follows.", archive(*two, renamed, member("other"))),
        ("sparse", "A file is sparse.", archive(*two, sparse)),
    )
    linked = member(PAYLOAD, kind=tarfile.LNKTYPE, target="real")
    yield from invalid(
        "TAR-2",
        "path_escape",
        ("parent", "An unlisted name leaves the folder.", archive(*two, member("../outside"))),
        ("detour", "A name has a .. part, but stays inside.", archive(*two, member("a/../b"))),
        ("absolute", "An unlisted name is absolute.", archive(*two, member("/no/such/folder/file"))),
        ("backslash", "A name has a backslash.", archive(*two, member("..\\outside"))),
        ("drive", "A name starts with a drive.", archive(*two, member("C:outside"))),
        ("pax-path", "A record hides a name that leaves.", archive(*two, member("a", records={"path": "../outside"}))),
        ("symbolic-link", "An unlisted member is a link.", archive(*two, member("a", b"", tarfile.SYMTYPE, MANIFEST))),
        (
            "hard-link",
            "The payload is a link.",
            archive(two[0], member("real", interchange().files[PAYLOAD] or b""), linked),
        ),
        ("device", "A member is a device.", archive(*two, member("a", kind=tarfile.CHRTYPE))),
        ("fifo", "A member is a named pipe.", archive(*two, member("a", kind=tarfile.FIFOTYPE))),
    )
    yield from invalid(
        "TAR-3",
        "repeated_member",
        ("payload-twice", "Both copies are right.", archive(*two, two[1])),
        ("two-spellings", "One name comes with and without ./.", archive(*two, member("./" + MANIFEST, b"{}"))),
        ("unlisted-twice", "An unlisted name is repeated.", archive(*two, member("a"), member("a"))),
        ("file-and-folder", "A file is the folder of another.", archive(*two, member("a"), member("a/b"))),
    )
    both = [*members(interchange(), "one/"), *members(interchange(), "two/")]
    yield from invalid(
        "TAR-5",
        "missing_manifest",
        ("no-manifest", "There is only a payload.", archive(two[1])),
        ("two-packages", "Two folders hold a package each.", archive(*both)),
    )
    yield from invalid("TAR-5", "missing_file", ("no-payload", "There is only a manifest.", archive(two[0])))
    changed = archive(two[0], flipped(two[1], BLOCK + 40))
    yield from invalid("TAR-5", "digest_mismatch", ("payload-changed", "A bit of the payload is flipped.", changed))
