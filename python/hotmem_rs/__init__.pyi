"""Portable memory for AI agents. A keyword is its command's flag, with `_` for `-`."""

from collections.abc import Iterable, Mapping
from datetime import date
from os import PathLike
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, Self, TypeAlias, TypedDict, Unpack, final

from . import reports as reports
from .reports import HotmemError as HotmemError

__version__: str

_Path: TypeAlias = str | PathLike[str]
_Paths: TypeAlias = _Path | Iterable[_Path]
_Names: TypeAlias = str | Iterable[str]
_Tags: TypeAlias = list[str] | tuple[str, ...]
_Time: TypeAlias = str | date | None

class _Reads(TypedDict, total=False):
    signers: _Path | None
    identity: _Paths
    passphrase: str | None

class _Writes(TypedDict, total=False):
    sign_key: _Path | None
    encrypt_to: _Paths
    passphrase: str | None

class _ReadsAndWrites(_Reads, _Writes): ...

class _Filters(TypedDict, total=False):
    namespace: _Names
    identifier: str | None
    tag: _Names
    kind: _Names
    since: _Time
    until: _Time
    source: str | None
    metadata: _Names | Mapping[str, str | float]
    agent_id: str | None
    run_id: str | None

def snapshot(
    db: _Path,
    file: _Path,
    *,
    package: bool = ...,
    gz: bool = ...,
    attach: bool = ...,
    allow_path: _Paths = ...,
    skip_invalid: bool = ...,
    salvage: bool = ...,
    redact: bool = ...,
    overwrite: bool = ...,
    namespace: _Names = ...,
    **keys: Unpack[_Writes],
) -> reports.SnapshotReport:
    """Exports one consistent state of a store."""

def verify(path: _Path, *, strict: bool = ..., **keys: Unpack[_Reads]) -> reports.VerifyReport:
    """Checks a package record by record, and raises if it is not valid."""

def hydrate(
    file: _Path,
    db: _Path,
    *,
    dry_run: bool = ...,
    on_conflict: Literal["stop", "keep", "replace", "both"] = ...,
    revive: bool = ...,
    skip_invalid: bool = ...,
    salvage: bool = ...,
    rehash: bool = ...,
    namespace: _Names = ...,
    **keys: Unpack[_Reads],
) -> reports.HydrateReport:
    """Restores a package into a store, wholly or not at all."""

def inspect(
    path: _Path,
    *,
    html: _Path | None = ...,
    allow_path: _Paths = ...,
    namespace: _Names = ...,
    list_sensitive: bool = ...,
    **keys: Unpack[_Reads],
) -> reports.InspectReport:
    """Says what a package, store or backup holds."""

def diff(
    a: _Path, b: _Path, *, namespace: _Names = ..., limit: int | None = ..., **keys: Unpack[_Reads]
) -> reports.DiffReport:
    """Compares two packages, stores or backups."""

def import_from(
    system: str,
    source: _Path,
    target: _Path | None,
    *,
    out: _Path | None = ...,
    dry_run: bool = ...,
    prune: bool = ...,
    prune_all: bool = ...,
    revive: bool = ...,
    skip_invalid: bool = ...,
    source_id: str | None = ...,
    vector_store: _Path | None = ...,
    include_history: bool = ...,
    namespace: str | None = ...,
    tag: _Names = ...,
    conversations: bool = ...,
    text_column: str | None = ...,
    key_column: str | None = ...,
    summary_column: str | None = ...,
    tags_column: str | None = ...,
    namespace_column: str | None = ...,
    created_column: str | None = ...,
    date_format: str | None = ...,
    sheet: str | None = ...,
) -> reports.ImportReport:
    """Imports the memories of another system, such as `mem0`, into the store `target`."""

def export_to(
    format: str, db: _Path, out: _Path, *, namespace: _Names = ..., skip_invalid: bool = ..., overwrite: bool = ...
) -> reports.ExportReport:
    """Exports a store in another system's format, such as `markdown`."""

def backup_create(
    db: _Path,
    repo: _Path,
    *,
    allow_unencrypted: bool = ...,
    new_base: bool = ...,
    allow_path: _Paths = ...,
    skip_invalid: bool = ...,
    time: _Time = ...,
    **keys: Unpack[_Writes],
) -> reports.BackupCreateReport:
    """Adds what has changed to a repository."""

def backup_list(repo: _Path, *, store: str | None = ..., **keys: Unpack[_Reads]) -> reports.BackupListReport: ...
def backup_restore(
    repo: _Path,
    db: _Path,
    *,
    at: _Time = ...,
    store: str | None = ...,
    namespace: _Names = ...,
    id: _Names = ...,
    overwrite: bool = ...,
    revive: bool = ...,
    dry_run: bool = ...,
    **keys: Unpack[_ReadsAndWrites],
) -> reports.BackupRestoreReport:
    """Makes a store as it was at a backup."""

def backup_check(
    repo: _Path, *, max_age: str | None = ..., store: str | None = ..., **keys: Unpack[_Reads]
) -> reports.BackupCheckReport:
    """Checks every backup. Look at `valid`: a problem raises nothing."""

def backup_prune(
    repo: _Path,
    *,
    keep_last: int = ...,
    keep_hourly: int = ...,
    keep_daily: int = ...,
    keep_weekly: int = ...,
    keep_monthly: int = ...,
    keep_yearly: int = ...,
    forgotten: bool = ...,
    db: _Path | None = ...,
    store: str | None = ...,
    dry_run: bool = ...,
    **keys: Unpack[_ReadsAndWrites],
) -> reports.BackupPruneReport: ...
def sync(
    db: _Path,
    repo: _Path | None = ...,
    *,
    name: str | None = ...,
    namespace: _Names = ...,
    all_namespaces: bool = ...,
    allow_unencrypted: bool = ...,
    allow_mass_delete: bool = ...,
    undo_deletes: bool = ...,
    resend: bool = ...,
    retire: str | None = ...,
    **keys: Unpack[_ReadsAndWrites],
) -> reports.SyncReport:
    """Sends this store's changes, and takes everyone else's. Look at `refused`: such a file raises nothing."""

def sync_status(db: _Path) -> reports.SyncStatus: ...
def sync_log(
    db: _Path, *, id: str | None = ..., by: str | None = ..., limit: int = ...
) -> list[reports.SyncLogEntry]: ...
def sync_conflicts(db: _Path) -> list[reports.Conflict]: ...
def sync_resolve(db: _Path, id: str, *, keep: int, field: str | None = ...) -> reports.Conflict: ...
@final
class Store:
    """The store at a path, which the first `add` makes. Threads may share it, and there is nothing to close."""

    def __new__(cls, path: _Path) -> Self: ...
    @property
    def path(self) -> Path: ...
    def __fspath__(self) -> str: ...
    def add(
        self,
        identifier: str,
        fact: str,
        *,
        namespace: str = "",
        summary: str | None = None,
        source: str = "python",
        importance: float = 0.5,
        ttl_seconds: int | None = None,
        tags: _Tags = ...,
        metadata: dict[str, Any] | None = None,
    ) -> reports.AddReport: ...
    def search(
        self, query: str, *, top_k: int = 5, max_chars: int | None = None, **filters: Unpack[_Filters]
    ) -> reports.SearchReport:
        """The best hits first. Without `namespace` it searches all."""

    def list(self, *, limit: int | None = None, cursor: str | None = None, **filters: Unpack[_Filters]) -> reports.Page:
        """Newest first."""

    def edit(
        self,
        id: str,
        *,
        fact: str | None = None,
        summary: str | None = None,
        tags: _Tags | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        ttl_seconds: float | None = None,
        expected_version: int | None = None,
    ) -> reports.EditReport:
        """Changes the fields that are given. A `ttl_seconds` of `math.inf` ends an expiry."""

    def forget(
        self, id: _Names = ..., /, *, identifier: str = ..., namespace: _Names = ..., dry_run: bool = ...
    ) -> reports.ForgetReport:
        """Erases the memories that meet every condition from the store's bytes."""

    def embed(self, *, model: _Path | None = ..., reranker: _Path | None = ...) -> reports.EmbedReport:
        """Gives the store a model, which it may have to fetch. Searches then go by meaning too."""

@final
class RecordReader:
    """The records of a package or a JSONL file, all of which is verified first."""

    def __new__(cls, path: _Path, **keys: Unpack[_Reads]) -> Self: ...
    @property
    def warnings(self) -> list[reports.Finding]: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> dict[str, Any]: ...

@final
class RecordWriter:
    """Writes a package. A `with` block publishes it at its end, unless the block raises."""

    def __new__(cls, path: _Path, *, gz: bool = ..., overwrite: bool = ..., **keys: Unpack[_Writes]) -> Self: ...
    def add(self, record: dict[str, Any]) -> None: ...
    def finish(self) -> list[reports.Finding]:
        """Publishes the package, and returns the warnings."""

    def __enter__(self) -> Self: ...
    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None, /
    ) -> None: ...
