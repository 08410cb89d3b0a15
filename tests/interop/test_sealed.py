"""Archives, signatures and encryption between hotmem and stock tar, ssh-keygen and age."""

import json
import os
import pty
import select
import signal
import tarfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from peers import OURS, THEIRS, PeerTest

CASES = Path(__file__).resolve().parents[2] / "conformance/cases"
KEYS = ["ed25519", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521", "rsa -b 2048", "rsa -b 3072"]
CHECK = "ssh-keygen -Y verify -n hotmem -f {} -I {} -s {}/manifest.json.sig < {}/manifest.json"


class Sealed(PeerTest):
    def setUp(self) -> None:
        super().setUp()
        self.env = {"PATH": f"{Path(OURS).parent}:{os.environ['PATH']}", "TMPDIR": str(self.folder)}
        facts = [{"identifier": f"topic/{n % 9}", "fact_text": f"Café fact {n}"} for n in range(1500)]
        self.write("facts.jsonl", "".join(json.dumps(fact) + "\n" for fact in facts))
        self.sh("hotmem hydrate --file facts.jsonl --db brain.db")
        self.memories = self.rows("brain.db")

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)

    def status(self, script: str, **env: str) -> int:
        return self.attempt("bash", "-euo", "pipefail", "-c", script, **self.env, **env).returncode

    def sh(self, script: str) -> str:
        result = self.attempt("bash", "-euo", "pipefail", "-c", script, **self.env)
        self.assertEqual(result.returncode, 0, f"{script}\n{result.stdout}{result.stderr[-2000:]}")
        return result.stdout + result.stderr

    def make_key(self, kind: str = "ed25519", passphrase: str = "") -> None:
        """The key `key`, and `signers`, which allows it."""
        self.sh(f"rm -f key key.pub; ssh-keygen -q -t {kind} -N '{passphrase}' -C 'a key' -f key")
        self.sh('echo "alice@example.com $(cat key.pub)" >signers')

    def assert_restores(self, script: str) -> None:
        """The script ends in a hydrate, without its --db."""
        self.sh(f"rm -f new.db*; {script} --db new.db")
        self.assert_same(self.rows("new.db"), self.memories)

    def in_terminal(self, script: str, *answers: str) -> tuple[int, str]:
        """Runs a script in a terminal, and types an answer at each question."""
        child, terminal = pty.fork()
        if child == 0:
            os.chdir(self.folder)
            os.execvpe("bash", ["bash", "-o", "pipefail", "-c", script], {"HOME": str(self.folder), **self.env})
        shown, asked, pending = b"", b"", list(answers)
        while select.select([terminal], [], [], 60)[0]:
            try:
                more = os.read(terminal, 65536)
            except OSError:
                break
            shown, asked = shown + more, asked + more
            if pending and b"assphrase" in asked and asked.rstrip().endswith(b":"):
                # A program shows its question just before it turns the echo off.
                time.sleep(0.2)
                os.write(terminal, pending.pop(0).encode() + b"\r")
                asked = b""
        else:
            os.kill(child, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os.close(terminal)
        self.assertEqual(pending, [], shown)
        return code, shown.decode()

    def test_tar_unpacks_our_archives_and_the_reference_restores_them(self) -> None:
        self.make_key()
        for file, options in [("b.tar", "--package"), ("b.tar.gz", ""), ("c.tar", "--gz")]:
            self.sh(f"hotmem snapshot --db brain.db --file {file} {options} --sign-key key")
            self.assertEqual(self.sh(f"rm -rf out; mkdir out; tar -xf {file} -C out"), "")
            self.sh(CHECK.format("signers", "alice@example.com", "out", "out"))
            self.assertIn("valid=True", self.call(THEIRS, "verify out"))
            self.assertIn("loaded=1500", self.call(THEIRS, f"hydrate --file out --db {file}.db"))
        self.sh("hotmem snapshot --db brain.db --file - | tar -tf - manifest.json")

    def test_python_streams_our_tar_gz(self) -> None:
        self.sh("hotmem snapshot --db brain.db --file b.tar.gz --package; gzip -t b.tar.gz")
        self.sh("hotmem snapshot --db brain.db --file folder --package")
        with tarfile.open(self.folder / "b.tar.gz", mode="r|gz") as archive:
            members = {member.name: file.read() for member in archive if (file := archive.extractfile(member))}
        self.assertEqual(list(members), ["memories.jsonl", "manifest.json"])
        self.assertGreater(len(members["memories.jsonl"]), 1 << 20, "too small to be packed in several pieces")
        self.assertEqual(members["memories.jsonl"], (self.folder / "folder/memories.jsonl").read_bytes())

    def test_the_reference_restores_signed_folders(self) -> None:
        self.make_key()
        for name, options in [("v2", ""), ("package", "--package"), ("gz", "--gz")]:
            self.sh(f"hotmem snapshot --db brain.db --file {name} {options} --sign-key key")
            self.call(THEIRS, f"hydrate --file {name} --db {name}.db")
            without = ("schema_version",)
            self.assert_same(self.rows(f"{name}.db", without), self.rows("brain.db", without))

    def test_a_signed_and_encrypted_handoff_opens_with_stock_tools_and_the_reference(self) -> None:
        self.make_key()
        session = Path(__file__).resolve().parents[2] / "examples/handoff/session.jsonl"
        seal = "--sign-key key --encrypt-to key.pub"
        self.sh(f"hotmem handoff prepare --source '{session}' --consent yes --out h.tar.age {seal}")
        self.sh("mkdir h; age -d -i key h.tar.age | tar -xf - -C h")
        self.sh(CHECK.format("signers", "alice@example.com", "h", "h"))
        self.assertIn("invalid=0", self.call(THEIRS, "handoff hydrate h --db theirs.db"))
        self.sh(
            "tar -czf - h | age -R key.pub | hotmem handoff hydrate - --db ours.db --identity key --signers signers"
        )

    def test_we_read_what_tar_makes(self) -> None:
        self.sh("hotmem snapshot --db brain.db --file b --package")
        long = "x" * 130
        for script in [
            *(f"tar --format={format} -cf x.tar b" for format in ("gnu", "oldgnu", "pax", "ustar", "v7")),
            *(f"rm -rf {long}; cp -r b {long}; tar --format={format} -cf x.tar {long}" for format in ("gnu", "pax")),
            "tar -cf x.tar -C b .",
            "tar -cf x.tar ./b/",
            "tar -cf x.tar -C b memories.jsonl manifest.json",
            "tar -b1 -cf x.tar -C b manifest.json; tar -b1 -rf x.tar -C b memories.jsonl",
            "tar -czf x.tar b",
        ]:
            with self.subTest(script):
                self.assert_restores(f"{script}; hotmem hydrate --file x.tar")
        self.assert_restores("tar -cf - b | hotmem hydrate --file -")
        self.assert_restores("hotmem hydrate --file <(tar -czf - b)")
        self.assert_restores("hotmem snapshot --db brain.db --file - | gzip | hotmem hydrate --file -")
        self.call(THEIRS, "snapshot --db brain.db --file theirs")
        self.assertIn("loaded=1500", self.sh("tar -czf t.tar.gz theirs; hotmem hydrate --file t.tar.gz --db t.db"))

    def test_we_refuse_links_repeats_and_escapes_that_tar_makes(self) -> None:
        self.sh("hotmem snapshot --db brain.db --file b --package")
        for script, reason in [
            ("cp -r b l; ln -s manifest.json l/link; tar -cf x.tar l", "path_escape"),
            ("cp -r b h; ln h/manifest.json h/hard; tar -cf x.tar h", "path_escape"),
            ("cp -r b f; mkfifo f/pipe; tar -cf x.tar f", "path_escape"),
            ('tar -Pcf x.tar "$PWD/b"', "path_escape"),
            ("tar -Pcf x.tar b/../b", "path_escape"),
            ("tar -cf x.tar b; tar -rf x.tar b/memories.jsonl", "repeated_member"),
        ]:
            with self.subTest(script):
                self.sh(script)
                self.assertIn(f'"reason": "{reason}"', self.sh("! hotmem hydrate --json --file x.tar --db new.db"))
                self.assertFalse((self.folder / "new.db").exists())

    def test_signatures_go_both_ways_with_every_kind_of_key(self) -> None:
        for kind in KEYS:
            with self.subTest(kind):
                self.make_key(kind)
                self.sh("hotmem snapshot --db brain.db --file b --package --sign-key key")
                self.sh(CHECK.format("signers", "alice@example.com", "b", "b"))
                self.sh("rm b/manifest.json.sig; ssh-keygen -Y sign -n hotmem -f key b/manifest.json")
                fingerprint = self.sh("ssh-keygen -l -f key.pub").split()[1]
                self.assertIn(f"signer_key={fingerprint}", self.sh("hotmem verify b --signers signers"))

    def test_ssh_keygen_gives_the_signed_cases_the_same_verdicts(self) -> None:
        abouts = [path for path in CASES.glob("signed-v1/*/*/case.json") if (path.parent / "package").is_dir()]
        self.assertGreater(len(abouts), 25)
        for about in abouts:
            with self.subTest(about.parent.name):
                signers, package = (f"'{about.parent / name}'" for name in ("allowed_signers", "package"))
                checks = (
                    CHECK.format(signers, name, package, package)
                    for name in ("alice@example.com", "alice", "'Alice A'")
                )
                case = json.loads(about.read_text())
                is_good = case["reason"] is None or case["rule"] == "SIG-5"
                self.assertEqual(self.status(" || ".join(checks)) == 0, is_good)

    def test_ssh_keygen_reads_lines_of_signers_as_we_do(self) -> None:
        self.make_key()
        self.sh("hotmem snapshot --db brain.db --file b --sign-key key")
        key = (self.folder / "key.pub").read_text().strip()
        soon, past = ((datetime.now(UTC) + timedelta(hours=hours)).strftime("%Y%m%d%H%M") for hours in (3, -3))
        principals = ["alice", "*", "a?ice", "bob,alice", "*,!bob", '"alice,bob b"', "!alice", "alice,!alice", "!bob"]
        options = [
            *(f'namespaces="{list}"' for list in ("hotmem", "*", "git,hotmem", "git, hotmem", "HOTMEM", "h?tmem")),
            *(f'namespaces="{list}"' for list in ("", "!git", "*,!hot*", "hotmem2", 'a\\"b,hotmem', "[h]otmem")),
            *(
                f'valid-{end}="{time}{zone}"'
                for end in ("after", "before")
                for time in (soon, past)
                for zone in ("", "Z", "UTC")
            ),
            *(f'valid-after="{time}"' for time in ("2020", "2020-01-01", "20201301", "20200101000000z", "202001010")),
            'valid-before="99991231"',
            'valid-after="20300101",valid-before="20200101"',
            "namespaces=hotmem",
            'namespaces="hotmem",namespaces="hotmem"',
            'NAMESPACES="hotmem"',
            'namespaces="hotmem" valid-after="20200101"',
            'namespaces="hotmem',
            "cert-authority",
            "no-touch-required",
        ]
        lines = [f"{names} {key}" for names in principals] + [f"alice {option} {key}" for option in options]
        verdicts = set()
        for line in [*lines, key, f"alice\t{key}\r", f"junk\nbob junk\nalice {key}"]:
            self.write("lines", line + "\n")
            for zone in ("UTC0", "EAST-9", "WEST9") if "valid" in line else ("UTC0",):
                with self.subTest(line=line, zone=zone):
                    theirs = self.status(CHECK.format("lines", "alice", "b", "b"), TZ=zone) == 0
                    self.assertEqual(self.status("hotmem verify b --signers lines", TZ=zone) == 0, theirs)
                    verdicts.add(theirs)
        self.assertEqual(verdicts, {True, False})

    def test_encryption_goes_both_ways_with_every_kind_of_recipient(self) -> None:
        self.sh("hotmem snapshot --db brain.db --file b --gz; age-keygen -o age; age-keygen -y age >age.pub")
        self.sh("ssh-keygen -q -t ed25519 -N '' -f ed; ssh-keygen -q -t rsa -N '' -f rsa")
        self.sh("ssh-keygen -q -t rsa -m PEM -N '' -f pem")
        keys = ["age", "ed", "rsa", "pem"]
        to = " ".join(f'--encrypt-to "$(cat {key}.pub)"' for key in keys)
        self.sh(f"hotmem snapshot --db brain.db --file b.tar.age {to}")
        for key in keys:
            with self.subTest(key):
                self.assert_restores(
                    f"rm -rf o; mkdir o; age -d -i {key} b.tar.age | tar -xf - -C o; hotmem hydrate --file o"
                )
                for armor in ("", "-a"):
                    self.sh(f"tar -cf - b | age {armor} -R {key}.pub >x.tar.age")
                    self.assert_restores(f"hotmem hydrate --file x.tar.age --identity {key}")
        self.sh("hotmem snapshot --db brain.db --file - --encrypt-to age.pub | age -d -i age | tar -tf -")
        self.assert_restores("tar -czf - b | age -R age.pub | hotmem hydrate --file - --identity <(cat age)")

    def test_passphrases_go_both_ways_and_are_never_shown(self) -> None:
        secret = "correct horse bättery"
        code, shown = self.in_terminal("hotmem snapshot --db brain.db --file b.tar.age", secret, secret)
        self.assertEqual((code, "horse" in shown), (0, False), shown)
        self.assertEqual(self.in_terminal("age -d -o b.tar b.tar.age", secret)[0], 0)
        self.assertEqual(self.in_terminal("age -p -o x.tar.age b.tar", secret, secret)[0], 0)
        for answer, says in [("wrong", "the passphrase is wrong"), ("\x03", "interrupted")]:
            code, shown = self.in_terminal("hotmem hydrate --file x.tar.age --db new.db", answer)
            self.assertEqual((code, says in shown, (self.folder / "new.db").exists()), (1, True, False), shown)
        self.assertEqual(self.in_terminal("cat x.tar.age | hotmem hydrate --file - --db new.db", secret)[0], 0)
        self.assert_same(self.rows("new.db"), self.memories)
        self.assertIn("needs a passphrase", self.sh("! setsid -w hotmem snapshot --db brain.db --file c.tar.age"))

    def test_keys_with_a_passphrase_are_unlocked(self) -> None:
        self.make_key(passphrase="open sesame")
        self.sh("age-keygen -o age; age-keygen -y age >age.pub")
        self.assertEqual(self.in_terminal("age -p -a -o locked age", "open sesame", "open sesame")[0], 0)
        for script in [
            "hotmem snapshot --db brain.db --file b.tar.age --sign-key key --encrypt-to key.pub --encrypt-to age.pub",
            "hotmem verify b.tar.age --signers signers --identity key",
            "hotmem verify b.tar.age --signers signers --identity locked",
        ]:
            code, shown = self.in_terminal(script, "open sesame")
            self.assertEqual(code, 0, shown)

    def test_a_terminal_is_no_pipe(self) -> None:
        for script in ["hotmem snapshot --db brain.db --file -", "hotmem verify -"]:
            code, shown = self.in_terminal(script)
            self.assertEqual((code, "is a terminal" in shown), (2, True), shown)
