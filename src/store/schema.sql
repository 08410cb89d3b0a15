-- Every object of a version 5 store apart from the memories table, its identity index and its
-- full-text index. HotMem 0.2.6 also has an index on identifier and one on content_hash; it adds
-- them when it opens the store.

CREATE INDEX IF NOT EXISTS idx_memories_identifier_created ON memories(identifier, created_at);

CREATE TABLE IF NOT EXISTS events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    event_id TEXT NOT NULL UNIQUE,
    memory_id TEXT,
    namespace TEXT DEFAULT '',
    event_type TEXT NOT NULL,
    occurred_at TEXT NOT NULL,
    payload_json TEXT DEFAULT '{}'
);
CREATE INDEX IF NOT EXISTS idx_events_memory_seq ON events(memory_id, seq);
CREATE INDEX IF NOT EXISTS idx_events_namespace_seq ON events(namespace, seq);
CREATE INDEX IF NOT EXISTS idx_events_type_seq ON events(event_type, seq);
CREATE INDEX IF NOT EXISTS idx_events_occurred_seq ON events(occurred_at, seq);
CREATE TRIGGER IF NOT EXISTS events_no_update BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE TRIGGER IF NOT EXISTS events_no_delete BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;

CREATE TABLE IF NOT EXISTS sync_checkpoints (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    base_logical_id TEXT NOT NULL,
    delta_digest TEXT NOT NULL,
    applied_ops INTEGER NOT NULL,
    resulting_state_fingerprint TEXT,
    applied_at TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS handoff_ledger (
    package_id TEXT PRIMARY KEY,
    handoff_id TEXT NOT NULL,
    mode TEXT NOT NULL,
    applied_at TEXT NOT NULL,
    counts_json TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS bundle_index (
    path TEXT PRIMARY KEY,
    primary_file TEXT,
    metadata_json TEXT DEFAULT '{}',
    attachment_count INTEGER DEFAULT 0,
    checksum TEXT DEFAULT '',
    modified_time TEXT,
    size_hint INTEGER DEFAULT 0,
    warning_count INTEGER DEFAULT 0,
    discovered_at TEXT DEFAULT {now}
);
