-- What a shared store keeps beside its rows. Only shared_values holds text of memories.

CREATE TABLE IF NOT EXISTS shared_settings (json TEXT NOT NULL);

-- A memory has a state, or is another name of the one that it was merged into. One that was removed has no identity.
-- One with neither has a row that is not shared, and the others may have changed it meanwhile.
CREATE TABLE IF NOT EXISTS shared_memories (
    id TEXT PRIMARY KEY,
    id_hash BLOB NOT NULL,
    identity_hash BLOB,
    state BLOB,
    merged_into TEXT
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS idx_shared_merged ON shared_memories(merged_into) WHERE merged_into IS NOT NULL;

-- The identities that memories had before they were edited or removed.
CREATE TABLE IF NOT EXISTS shared_former (
    identity_hash BLOB NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (identity_hash, id)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS idx_shared_former_id ON shared_former(id);

CREATE TABLE IF NOT EXISTS shared_values (
    memory_id TEXT NOT NULL,
    hash INTEGER NOT NULL,
    field TEXT NOT NULL,
    content TEXT NOT NULL,
    is_listed INTEGER NOT NULL,
    PRIMARY KEY (memory_id, hash)
);

-- In these two tables, file is the number of the file that carries the row, and 0 for a row that is yet to be sent.
CREATE TABLE IF NOT EXISTS shared_tombstones (
    id_hash BLOB NOT NULL,
    identity_hash BLOB NOT NULL,
    namespace_hash BLOB NOT NULL,
    file INTEGER,
    PRIMARY KEY (id_hash, identity_hash)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS idx_shared_tombstones_identity ON shared_tombstones(identity_hash);
CREATE INDEX IF NOT EXISTS idx_shared_tombstones_file ON shared_tombstones(file) WHERE file IS NOT NULL;

-- replaced has the ids of the values that the change replaced. If it is NULL, all that were ever replaced are sent.
-- An entry is hearsay if it has come only in files of others than the signer of its change.
CREATE TABLE IF NOT EXISTS shared_log (
    memory_id TEXT NOT NULL,
    change INTEGER NOT NULL,
    action TEXT NOT NULL,
    fields INTEGER NOT NULL,
    replaced BLOB,
    file INTEGER,
    is_hearsay INTEGER NOT NULL,
    PRIMARY KEY (memory_id, change)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS idx_shared_log_file ON shared_log(file);

CREATE TABLE IF NOT EXISTS shared_changes (
    id INTEGER PRIMARY KEY,
    store TEXT NOT NULL,
    author TEXT NOT NULL,
    time INTEGER NOT NULL,
    signer TEXT
);

-- The files of the repository that this store has read or written. One of its own is stale once it is to be
-- replaced, and another's once it holds a forgotten memory.
CREATE TABLE IF NOT EXISTS shared_files (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    size INTEGER NOT NULL,
    entries INTEGER NOT NULL,
    is_own INTEGER NOT NULL,
    is_stale INTEGER NOT NULL DEFAULT false
);
