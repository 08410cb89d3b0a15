"""What the calls return and raise. A report has the keys of its command's `--json` as attributes."""

import json
from collections.abc import Iterator
from typing import Any, ClassVar, Generic, TypeVar, get_args, get_origin

Item = TypeVar("Item")


class Report:
    # The attributes that are reports or lists of them, each with its class.
    _nested: ClassVar[dict[str, type["Report"]]] = {}

    def __init_subclass__(cls) -> None:
        def report_in(hint: Any) -> Any:
            if get_origin(hint) is None:
                return hint if isinstance(hint, type) and issubclass(hint, Report) else None
            return next(filter(None, map(report_in, get_args(hint))), None)

        super().__init_subclass__()
        own = {name: report_in(hint) for name, hint in cls.__annotations__.items()}
        cls._nested = cls._nested | {name: kind for name, kind in own.items() if kind}

    @classmethod
    def from_json(cls, text: str) -> Any:
        return cls._wrap(json.loads(text))

    @classmethod
    def _wrap(cls, value: Any) -> Any:
        if isinstance(value, list):
            return [cls._wrap(item) for item in value]
        for name, kind in cls._nested.items():
            if value.get(name):
                value[name] = kind._wrap(value[name])
        report = object.__new__(cls)
        report.__dict__ = value
        return report

    def to_dict(self) -> dict[str, Any]:
        """The report as plain JSON values."""
        plain: dict[str, Any] = json.loads(json.dumps(self, default=vars))
        return plain

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


class Listed(Report, Generic[Item]):
    """A report that can stand for its list."""

    def _items(self) -> list[Item]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items())

    def __len__(self) -> int:
        return len(self._items())

    def __getitem__(self, index: int) -> Item:
        return self._items()[index]


class Finding(Report):
    reason: str
    message: str
    file: str | None = None
    line: int | None = None
    id: str | None = None
    expected: str | None = None
    actual: str | None = None


class HotmemError(Exception):
    """A call has failed, and its target is as it was. `reason` is a stable code."""

    def __init__(self, message: str, reason: str, remedy: str, findings: list[Finding]) -> None:
        super().__init__(message, reason, remedy, findings)
        self.message, self.reason, self.remedy, self.findings = message, reason, remedy, findings

    def __str__(self) -> str:
        return f"{self.message} [{self.reason}]\n{self.remedy}"


class Warned(Report):
    warnings: list[Finding]


class Signed(Warned):
    signature: str
    signer: str | None
    signer_key: str | None


class SnapshotReport(Warned):
    exported: int
    path: str
    format: str
    logical_id: str
    invalid: int
    rehashed: int
    redacted: int | None = None
    filtered: int
    attachments: int
    attachments_skipped: int
    files_left_behind: int
    skipped: list[Finding]


class VerifyReport(Signed):
    format: str
    valid: bool
    record_count: int
    logical_id: str | None = None
    snapshot_id: str | None = None
    payload: str


class HydrateReport(Signed):
    loaded: int
    skipped_dupes: int
    forgotten: int
    invalid: int
    embedding_reused: int
    embedding_rebuilt: int
    embedding_missing: int
    embedding_failed: int
    annotations_merged: int
    annotation_conflicts: int
    differs: int
    conflicts: int
    replaced: int
    rehashed: int
    filtered: int
    attachments: int
    dry_run: bool
    format: str
    path: str
    skipped: list[Finding]


class SensitiveRecord(Report):
    id: str | None
    line: int
    kinds: list[str]
    fields: list[str]


class SensitiveData(Report):
    secrets: int
    personal_data: int
    kinds: dict[str, int]
    records: list[SensitiveRecord] | None = None


class InspectReport(Signed):
    path: str
    format: str
    valid: bool
    record_count: int
    inline_count: int
    file_backed_count: int
    archived_count: int
    expired_count: int
    namespaces: dict[str, int]
    oldest: str | None
    newest: str | None
    embedding_spaces: list[dict[str, Any]]
    without_embedding: int
    file_references: dict[str, int]
    sensitive: SensitiveData
    redacted: bool
    logical_id: str | None
    created_at: str | None
    store: dict[str, Any] | None


class DiffCounts(Report):
    added: int
    removed: int
    changed: int
    unchanged: int


class DiffEntry(Report):
    id: str
    identifier: str
    namespace: str
    content: str
    fields: dict[str, dict[str, Any]] | None = None


class DiffReport(Warned):
    equal: bool
    counts: DiffCounts
    changed_fields: dict[str, int]
    added: list[DiffEntry]
    removed: list[DiffEntry]
    changed: list[DiffEntry]


class ImportReport(Warned):
    source: str
    imported: int
    skipped_dupes: int
    forgotten: int
    invalid: int
    target: str
    updated: int
    gone: int
    pruned: int
    not_imported: int
    source_id: str
    dry_run: bool
    skipped: list[Finding]


class ExportReport(Warned):
    format: str
    exported: int
    path: str
    not_exported: int
    invalid: int
    filtered: int
    lost_fields: dict[str, int]
    skipped: list[Finding]


class Backup(Report):
    id: str
    time: str
    store: str
    parent: str | None
    file: str
    bytes: int
    encrypted: bool
    replaced: bool
    restorable: bool


class StoreBackups(Report):
    store: str
    name: str | None
    backups: list[Backup]


class BackupCreateReport(Backup):
    record_count: int
    added: int
    changed: int
    deleted: int
    why_base: str | None
    signed: bool
    attachments: int
    files_left_behind: int
    skipped: list[Finding]
    warnings: list[Finding]


class BackupListReport(Report):
    stores: list[StoreBackups]


class BackupRestoreReport(Signed):
    backup: Backup
    restored: int
    unchanged: int
    deleted: int
    forgotten: int
    attachments: int
    replaced: Backup | None
    dry_run: bool
    path: str


class BackupCheckReport(Report):
    valid: bool
    unopened: int
    stores: list[StoreBackups]
    problems: list[Finding]

    def __bool__(self) -> bool:
        return self.valid


class BackupPruneReport(Warned):
    kept: list[Backup]
    needed: int
    removed: list[Backup]
    bytes_freed: int
    rewritten: int
    erased: int
    dry_run: bool


class SyncReport(Warned):
    store: str
    sent: int
    bytes_sent: int
    added: int
    changed: int
    deleted: int
    conflicts: int
    waiting: int
    encrypted: bool
    signed: bool
    refused: list[Finding]


class Author(Report):
    signer: str | None
    name: str
    store: str
    time: str


class Member(Author):
    files_to_erase: int


class SyncStatus(Warned):
    repo: str
    store: str
    namespaces: list[str]
    encrypted: bool
    signed: bool
    checks_signers: bool
    memories: int
    unsent: int
    unread_files: int | None
    conflicts: int
    members: list[Member]


class SyncLogEntry(Author):
    action: str
    fields: list[str]
    memory_id: str
    identifier: str | None


class ConflictValue(Author):
    value: Any


class Conflict(Report):
    memory_id: str
    identifier: str
    namespace: str
    field: str
    values: list[ConflictValue]


class AddReport(Warned):
    memory_id: str
    content_hash: str
    created: bool


class Hit(Report):
    role: str
    content: str
    passage: str | None = None
    memory_id: str
    identifier: str
    namespace: str
    score: float
    created_at: str
    tags: list[Any]
    metadata: dict[str, Any]


class SearchReport(Listed[Hit]):
    hits: list[Hit]
    warnings: list[Finding]

    def _items(self) -> list[Hit]:
        return self.hits


class Memory(Report):
    id: str
    identifier: str
    namespace: str
    memory_type: str
    fact_text: str
    fact_summary: str
    source: str
    source_uri: str
    importance: float
    tags: list[Any]
    metadata: dict[str, Any]
    promotion_state: str
    ttl_seconds: int | None
    created_at: str
    updated_at: str | None
    version: int


class Page(Listed[Memory]):
    memories: list[Memory]
    next_cursor: str | None

    def _items(self) -> list[Memory]:
        return self.memories


class EditReport(Warned):
    memory_id: str
    version: int
    changed: list[str]
    content_hash: str


class Forgotten(Report):
    id: str
    identifier: str
    namespace: str


class RemainingCopy(Report):
    kind: str
    path: str
    ids: list[str]


class ForgetReport(Report):
    forgotten: int
    memories: list[Forgotten]
    events_erased: int
    attachments_deleted: int
    files_deleted: list[str]
    dry_run: bool
    copies: list[RemainingCopy]


class EmbedReport(Report):
    model: str
    dimensions: int
    reranker: str | None
    embedded: int
    passages: int
    replaced: int
    reused: int
    path: str
