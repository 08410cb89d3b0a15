"""Cases for signature.md and encryption.md."""

from .archive_cases import END, OneFile, flipped, members
from .packages import FIRST, PAYLOAD, Files, Package, interchange, invalid, lines, valid
from .sealed_material import material

SIGNATURE = "manifest.json.sig"
ALICE = "alice@example.com"


def signed(signers: str = ALICE + " {ed25519}", signature: str = "ed25519", package: Package | None = None) -> Package:
    """`signers` has the name of a key in braces for the key."""
    keys = {name: material(f"{name}.pub").decode() for name in ("ed25519", "ecdsa", "rsa", "authority")}
    package = (package or interchange()).put(SIGNATURE, material(f"{signature}.sig"))
    package.format = "signed-v1"
    return package.put_beside("allowed_signers", signers.format(**keys).encode() + b"\n")


def allowed(options: str) -> Package:
    return signed(f"{ALICE} {options} {{ed25519}}")


def certified(principals: str = "*@example.com", signature: str = "certified") -> Package:
    return signed(principals + " cert-authority {authority}", signature)


def signatures() -> Files:
    packed = OneFile("signed-v1", {}, beside=signed().beside, content=b"".join(members(signed(), "backup/")) + END)
    crowd = '# The team\n\nbob {rsa} laptop\nalice namespaces="git" {ed25519}\n  alice,a\t{ed25519} desk'
    yield from valid(
        "SIG-4",
        ("ed25519", "The plain case.", signed()),
        ("ecdsa", "The key is on NIST P-256.", signed(ALICE + " {ecdsa}", "ecdsa")),
        ("rsa", "The key is RSA.", signed(ALICE + " {rsa}", "rsa")),
        ("sha256", "The manifest is hashed with SHA-256.", signed(signature="sha256")),
        ("in-archive", "The package is an archive.", packed),
        ("last-line", "Only the last of several lines allows the key.", signed(crowd)),
        ("quoted-principal", "The name is quoted, and has a space.", signed('"Alice A" {ed25519}')),
        ("namespace-pattern", "A pattern of a list matches.", allowed('namespaces="git,hot*"')),
        ("within-dates", "Two options bound the time.", allowed('Valid-After="20200101",valid-before="29990101Z"')),
        ("certificate", "An allowed authority certified the key.", certified()),
    )
    yield from valid("SIG-5", ("unlisted-file", "An unsigned file is there.", signed().put("memories.jsonl.gz", b"x")))
    yield from invalid("SIG-1", "missing_signature", ("unsigned", "There is none.", signed().put(SIGNATURE, None)))
    yield from invalid(
        "SIG-2",
        "bad_signature",
        ("resealed", "The records changed, and the manifest fits them.", signed(package=interchange([FIRST]))),
        ("respelled", "The manifest has one more line end.", signed().respell_manifest(lambda text: text + b"\n")),
        ("other-namespace", "It was made for git.", signed(signature="git")),
        ("empty", "The signature has no bytes.", signed().put(SIGNATURE, b"")),
        ("cut", "The signature ends early.", signed().put(SIGNATURE, material("ed25519.sig")[:150])),
    )
    yield from invalid(
        "SIG-3",
        "unknown_signer",
        ("foreign-key", "Another key signed.", signed(signature="authority")),
        ("commented-out", "The key's line is a comment.", signed("bob {rsa}\n# alice {ed25519}")),
        ("other-namespaces", "The key may sign only for git.", allowed('namespaces="git"')),
        ("negated-namespace", "The key may sign for all else.", allowed('namespaces="*,!hotmem"')),
        ("negated-principal", "No name matches.", signed("!bob {ed25519}")),
        ("expired", "The key's time is over.", allowed('valid-before="20200101"')),
        ("too-early", "The key's time has not come.", allowed('valid-after="299901010000Z"')),
        ("unknown-option", "The line has an option of authorized_keys.", signed("bob {rsa}\nalice restrict {ed25519}")),
        ("authority-itself", "The authority signed without a certificate.", certified(signature="authority")),
        ("not-an-authority", "The certifying key is a plain signer.", signed("* {authority}", "certified")),
        ("other-principal", "The certificate is for another name.", certified("*@example.com,!alice@*")),
        ("certificate-expired", "The certificate's time is over.", certified(signature="expired")),
        ("host-certificate", "The certificate is a host's.", certified(signature="host")),
    )
    changed = signed().put(PAYLOAD, (interchange().files[PAYLOAD] or b"").replace(b'"kit"', b'"kat"'))
    yield from invalid("SIG-5", "digest_mismatch", ("payload-changed", "Only the payload changed.", changed))
    shorter = signed().put(PAYLOAD, lines([FIRST]))
    yield from invalid("SIG-5", "size_mismatch", ("payload-cut", "A record was taken out.", shorter))


def encrypted(content: bytes) -> Package:
    return OneFile("encrypted-v1", {}, content=content).put_beside("identity", material("identity"))


def encryption() -> Files:
    plain, long = material("plain.age"), material("long.age")
    yield from valid(
        "ENC-3",
        ("one-recipient", "The plain case.", encrypted(plain)),
        ("armored", "The file is text.", encrypted(material("armored.age"))),
        ("three-recipients", "The reader comes after an X25519 and an SSH key.", encrypted(material("shared.age"))),
    )
    payload = plain.index(b"\n", plain.index(b"\n--- ") + 1) + 1
    yield from invalid(
        "ENC-1",
        "corrupt_encryption",
        ("cut-in-header", "It ends inside the header.", encrypted(plain[:60])),
        ("cut-after-header", "It has no payload.", encrypted(plain[:payload])),
        ("cut-in-tag", "Its last byte is missing.", encrypted(plain[:-1])),
        ("cut-after-chunk", "The first chunk holds a whole archive.", encrypted(long[: -(512 + 16)])),
        ("flipped-nonce", "A bit of the nonce is flipped.", encrypted(flipped(plain, payload))),
        ("flipped-tag", "A bit of the last byte is flipped.", encrypted(flipped(plain, -1))),
        ("added-stanza", "The header has one more stanza.", encrypted(plain.replace(b"\n--- ", b"\n-> x\n\n--- ", 1))),
        ("added-byte", "A byte follows the last chunk.", encrypted(plain + b"\0")),
    )
    yield from invalid("ENC-2", "wrong_key", ("foreign", "It is for someone else.", encrypted(material("foreign.age"))))
    escaping, endless = (encrypted(material(f"{name}.age")) for name in ("escaping", "endless"))
    yield from invalid("ENC-4", "path_escape", ("escaping-member", "A member leaves the folder.", escaping))
    yield from invalid("ENC-4", "corrupt_archive", ("cut-archive", "It was cut before it was encrypted.", endless))


def generate() -> Files:
    yield from signatures()
    yield from encryption()
