//! The stable codes that scripts match on, each with its usual remedy.

use std::fmt;

use serde::{Serialize, Serializer};

macro_rules! reasons {
    ($($variant:ident $code:literal $remedy:expr;)*) => {
        /// Why something was refused, or what a warning is about.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Reason {
            $(#[doc = concat!("`", $code, "`")] $variant,)*
        }

        impl Reason {
            /// Every reason.
            pub const ALL: &[Reason] = &[$(Reason::$variant,)*];

            /// The code as it appears in reports. It never changes.
            pub fn code(self) -> &'static str {
                match self { $(Reason::$variant => $code,)* }
            }

            /// What a user can do about it.
            pub fn remedy(self) -> &'static str {
                match self { $(Reason::$variant => $remedy,)* }
            }
        }
    };
}

const COPY_AGAIN: &str = "The package is damaged. Copy it again, or take a new snapshot. hydrate --salvage rescues the intact records of a last copy.";
const MEND_RECORD: &str = "Mend the record, or pass --skip-invalid to go on without it.";
const MEND_MANIFEST: &str = "Mend the manifest, or export the package again.";
const PREPARE_AGAIN: &str = "The handoff is damaged or was edited. Copy it again, or prepare it again.";
const PRODUCE_AGAIN: &str = "The delta is damaged or was edited. Copy it again, or produce it again.";
const SETTLE_CONFLICT: &str = "Pass --on-conflict replace to take the source's rows or --on-conflict keep to keep this store's, or hydrate a new snapshot of the source into a new store.";

reasons! {
    Usage "usage" "See --help.";
    NotFound "not_found" "Check the path.";
    NotLocal "not_local" "Name a file on this machine, and copy it with another program. For a local name like this one, put ./ before it.";
    Io "io_error" "Check the path, its permissions and the free disk space, then run the command again.";
    Interrupted "interrupted" "Nothing was changed. Run the command again.";
    LimitExceeded "limit_exceeded" "Split the data into smaller records or packages.";

    MissingManifest "missing_manifest" "Copy the whole package again. To load what is left of it unverified, name its .jsonl file.";
    MalformedManifest "malformed_manifest" MEND_MANIFEST;
    Malformed "malformed" MEND_MANIFEST;
    UnsupportedFormat "unsupported_format" "Check the path, and see --help for what this command reads.";
    UnsupportedSchema "unsupported_schema" "Use a newer hotmem.";
    PathEscape "path_escape" "A package may list only plain files inside its own folder.";
    MissingPayload "missing_payload" MEND_MANIFEST;
    MissingFile "missing_file" COPY_AGAIN;
    SizeMismatch "size_mismatch" COPY_AGAIN;
    DigestMismatch "digest_mismatch" COPY_AGAIN;
    Mismatch "mismatch" COPY_AGAIN;
    MissingDecompressedDigest "missing_decompressed_digest" MEND_MANIFEST;
    CorruptCompression "corrupt_compression" "The gzip data is cut or damaged. Copy it again, or take a new snapshot. hydrate --salvage rescues the intact records of a last copy.";
    DecompressedDigestMismatch "decompressed_digest_mismatch" COPY_AGAIN;
    RecordCountMismatch "record_count_mismatch" "Records were added or lost after the manifest was written. Export the package again.";
    LogicalIdMismatch "logical_id_mismatch" "The records are not those that the manifest describes. Export the package again.";
    SnapshotIdMismatch "snapshot_id_mismatch" "The records are not those that the manifest describes. Export the package again.";
    ReferenceMismatch "reference_mismatch" MEND_MANIFEST;
    MalformedTombstone "malformed_tombstone" COPY_AGAIN;
    DuplicateId "duplicate_id" "Give every record its own id.";

    CorruptArchive "corrupt_archive" COPY_AGAIN;
    RepeatedMember "repeated_member" "Pack the package's folder again, once.";
    MissingSignature "missing_signature" "Ask for a package that was written with --sign-key.";
    BadSignature "bad_signature" "The package changed after it was signed. Do not use it; ask its sender for another.";
    UnknownSigner "unknown_signer" "Do not use the package, unless its sender confirms this key. Then add it to the signers' file.";
    InvalidSigners "invalid_signers" "Write one signer a line: a name, a space, and the content of their .pub file.";
    InvalidKey "invalid_key" "--sign-key and --identity take a private key's file, and --encrypt-to a public key or its file.";
    IdentityRequired "identity_required" "Pass --identity with the private key that it was encrypted to.";
    PassphraseRequired "passphrase_required" "Run the command in a terminal, or use --encrypt-to and keys that have no passphrase.";
    WrongKey "wrong_key" "Use the key or the passphrase that it was encrypted with. If you did, the file is damaged.";
    CorruptEncryption "corrupt_encryption" COPY_AGAIN;

    MalformedRecord "malformed_record" "Write one JSON object per line, in UTF-8, or pass --skip-invalid to go on without the line.";
    MalformedJson "malformed_json" "Mend the JSON there. Without that, nothing tells where the next record starts.";
    InvalidRecord "invalid_record" MEND_RECORD;
    InvalidAnnotations "invalid_annotations" MEND_RECORD;
    ContentHashMismatch "content_hash_mismatch" "The text changed after it was hashed. If the change is meant, hydrate or apply it with --rehash.";
    NoValidRecords "no_valid_records" "Check that the file holds memory records, each with identifier and fact_text.";
    MalformedBundle "malformed_bundle" "Mend or remove the bundle's metadata file.";
    NotInBundle "not_in_bundle" "A bundle is one body, metadata.json, facts.json, events.jsonl and attachments/. For a folder of notes, use hotmem import --from markdown.";
    PossibleSlip "possible_slip" "It is read as it is written. If that is a slip, mend the file.";
    EmptyFile "empty_file" "If it should hold memories, the export or the copy failed: make it again.";
    NotCanonical "not_canonical" "Write each line in the format's canonical spelling, ended by one LF.";
    NotSorted "not_sorted" "Order the lines by the UTF-8 bytes of id.";

    EmptyContentHash "empty_content_hash" "Set content_hash, so that the text can be checked.";
    RedactedContentHash "redacted_content_hash" "Hash the text after redacting or cutting it.";
    StaleContentHash "stale_content_hash" "The hash was recomputed. If nobody edited the text, it is damaged: compare it with a backup.";
    BrokenEmbedding "broken_embedding" "Write a sound vector or leave it out. A restore rebuilds it.";
    DuplicateIdentity "duplicate_identity" "Export each memory once. A restore keeps the first.";
    IncompleteManifest "incomplete_manifest" "Write the missing manifest key.";
    UnusedAttachment "unused_attachment" "Leave the file out, or name it in its record's reference.";
    UncheckedLogicalId "unchecked_logical_id" "The files' digests and the record count were checked.";
    AttachmentCarriedOver "attachment_carried_over" "Put the original file back.";
    NoManifest "no_manifest" "Use snapshot --package for a backup that can be proved complete.";
    IrregularColumn "irregular_column" "No action is needed: the stored value travels with the record.";

    ConsentRequired "consent_required" "Pass --consent with a statement that this session may be captured.";
    InvalidSource "invalid_source" "Name an agent's session file or folder, or a sound export. hotmem sessions lists this project's.";
    IncompleteTranscript "incomplete_transcript" "The rest was read. Check the brief against what you know of the session.";
    SessionNotFound "session_not_found" "Run hotmem sessions to see the ids.";
    AmbiguousSession "ambiguous_session" "Pass --session with one of the ids, or name the session's file.";
    UnknownMode "unknown_mode" PREPARE_AGAIN;
    InvalidManifestField "invalid_manifest_field" PREPARE_AGAIN;
    InvalidFileEntry "invalid_file_entry" PREPARE_AGAIN;
    InvalidEntry "invalid_entry" PREPARE_AGAIN;
    UnknownEntryKind "unknown_entry_kind" PREPARE_AGAIN;
    DuplicateEntryId "duplicate_entry_id" PREPARE_AGAIN;
    EntryIdNotDerived "entry_id_not_derived" PREPARE_AGAIN;
    DisorderedSeq "disordered_seq" PREPARE_AGAIN;
    ProvenanceMismatch "provenance_mismatch" PREPARE_AGAIN;
    InvalidMemoryRecord "invalid_memory_record" PREPARE_AGAIN;
    CoverageMismatch "coverage_mismatch" PREPARE_AGAIN;
    PackageIdMismatch "package_id_mismatch" PREPARE_AGAIN;
    MalformedBrief "malformed_brief" PREPARE_AGAIN;
    SecretContent "secret_content" "Prepare the handoff again with this version. If the package was shared, replace the secret.";

    UnsupportedFingerprint "unsupported_fingerprint" "Use a newer hotmem.";
    UnsupportedOperation "unsupported_operation" "Use a newer hotmem.";
    MalformedOperation "malformed_operation" PRODUCE_AGAIN;
    OperationMismatch "operation_mismatch" PRODUCE_AGAIN;
    BaseMissing "base_missing" "Check --db, and hydrate the delta's base into it first. If the store was given that base and has changed it since, pass --assume-base.";
    StaleDelta "stale_delta" "Produce a new delta. To go back to this one, or if the source's clock was wrong, pass --allow-older.";
    MassDelete "mass_delete" "Check that the store and the base belong together. If the deletes are meant, pass --allow-mass-delete.";
    StateDivergence "state_divergence" SETTLE_CONFLICT;
    IdReuse "id_reuse" SETTLE_CONFLICT;
    IdentityConflict "identity_conflict" SETTLE_CONFLICT;
    MissingBaseImage "missing_base_image" "Hydrate the base again with --on-conflict replace and then apply the delta, or pass --on-conflict keep.";
    StoresDiffer "stores_differ" "hotmem diff names the rows, given this store and a snapshot of the source.";

    NotAStore "not_a_store" "Name a HotMem store.";
    StoreBusy "store_busy" "Another program is writing to the store. Run the command again when it has finished.";
    CorruptStore "corrupt_store" "hotmem repair rebuilds damaged indexes. If rows are damaged, restore a snapshot into a new path, or rescue the rest with snapshot --salvage.";
    StoreAppeared "store_appeared" "Run the command again to load into that store.";
    OrphanedJournal "orphaned_journal" "Delete that file unless you still need the database that it belonged to.";
    IdConflict "id_conflict" "Pass --on-conflict keep, replace or both.";
    Differs "differs" "Pass --on-conflict replace to overwrite the stored row.";
    AnnotationConflict "annotation_conflict" "Give the item another id to keep both.";
    EmptyFilter "empty_filter" "Run hotmem inspect on the source to see its namespaces.";
    UnsupportedEmbedder "unsupported_embedder" "Leave the option out to keep the stored vectors, or pass --embedder hash.";
    OutputIsInput "output_is_input" "Choose another output path.";
    OutputOccupied "output_occupied" "Choose another output path, or remove what is there.";
    WorseBackup "worse_backup" "Check the store and the options, or choose another output path. To replace it all the same, run hotmem snapshot with --overwrite.";
    NotRescued "not_rescued" "Take what is missing from another backup.";
    Salvaged "salvaged" "Compare the result with another backup, if there is one: hotmem diff names what differs.";
    DamagedIndex "damaged_index" "Every row was read without it. Run hotmem repair to rebuild it.";
    UncheckedStore "unchecked_store" "Run PRAGMA integrity_check in the program that made the index.";
    AttachmentSkipped "attachment_skipped" "Put the file back, or name its folder with --allow-path.";
    AttachmentsLeftBehind "attachments_left_behind" "Back the files up too, or take a Snapshot v2 with --attach to carry their bytes.";
    FileChanged "file_changed" "Put the original file back, or add the reference again.";
    FileUnreadable "file_unreadable" "Put the file back, or name its folder with --allow-path.";
    NotScrubbed "not_scrubbed" "Run the same command again to finish.";
    Forgotten "forgotten" "No action is needed. To bring them back, pass --revive.";
    ForgottenAtSource "forgotten_at_source" "A load deletes nothing. Run hotmem forget with that id to erase it here too.";
    UnknownMemory "unknown_memory" "Run hotmem list to see the ids.";
    InvalidTransition "invalid_transition" "A memory moves one step at a time: HOT, READY, PROMOTED, ARCHIVED.";
    PathNotAllowed "path_not_allowed" "Name a path in the store's folder, or start the server with --allow-path.";
    ReadOnly "read_only" "Start the server without --read-only.";
    CannotListen "cannot_listen" "Choose another --port or --host.";
    TokenRequired "token_required" "Set HOTMEM_TOKEN to the same secret for the server and its clients, or pass --token-file.";
    NoServer "no_server" "Check the address, or start a server with hotmem serve.";
    ServerRefused "server_refused" "Check that the address is that of a HotMem server, and see what it said.";

    WrongVerdict "wrong_verdict" "Exit with 0 for a valid package, and with 1 for an invalid one.";
    WrongRecord "wrong_record" "Write one record for each line of the input, with the same values.";
    NotRepeatable "not_repeatable" "Keep the clock, random values and the order of hash maps out of the payload.";
    InputChanged "input_changed" "Only read what you are given, and keep your own files elsewhere.";
    CommandFailed "command_failed" "Pass --keep DIR, and run the command on the files that are kept there.";
    TimedOut "timed_out" "Pass a longer --timeout if it is only slow.";

    WrongSource "wrong_source" "Check --from and --db. docs/reference/import-sources.md says where each system keeps its files.";
    DamagedSource "damaged_source" "Nothing was changed. Copy or export the source again.";
    IncompleteSource "incomplete_source" "Export every memory from the source system, and import that.";
    IrregularSource "irregular_source" "No action is needed: nothing was lost.";
    RetiredPage "retired_page" "Its state is in metadata.okf. To drop it, remove the page and import again with --prune.";
    AmbiguousSource "ambiguous_source" "Say which source this is with --source-id.";
    OtherSource "other_source" "If both are one source, pass that id as --source-id.";
    NotImported "not_imported" "docs/reference/import-sources.md says what is left out of each system.";
    OwnersUnknown "owners_unknown" "Import again with --vector-store PATH (Mem0's default is /tmp/qdrant), or import the JSON of get_all.";
    GoneFromSource "gone_from_source" "Pass --prune to remove such rows.";
    Pruned "pruned" "No action is needed: the source no longer has these memories.";
    PruneRefused "prune_refused" "Check the source, or run the command without --prune.";
    NotExported "not_exported" "Use snapshot for a copy that holds everything.";
    FieldNotExported "field_not_exported" "Use snapshot for a copy that holds everything.";
    IndexOverflow "index_overflow" "Export one namespace at a time, or shorten the index.";
    UnknownRecord "unknown_record" "Name a record by its whole id. hotmem record list --all shows them.";
    UnknownEntity "unknown_entity" "Name an entity by its id or an alias. hotmem entity list shows them, and hotmem entity add makes one.";
    AmbiguousAlias "ambiguous_alias" "Name the entity by its id, or take the alias from the others with hotmem entity alias --remove.";
    IllegalRelation "illegal_relation" "hotmem record link --help lists the relations, and the kinds that they join.";
    IncompleteRecord "incomplete_record" "hotmem record add --help says what each kind needs.";
    RetiredRecord "retired_record" "Name the record that holds now. hotmem record show says which that is.";
    NeedsPerson "needs_person" "A person does this, in a terminal of their own. An agent can propose a decision with hotmem record add or supersede.";
    BrokenRecord "broken_record" "Mend it, or restore it with git. The other records stay usable.";
    ExpiredEvidence "expired_evidence" "Look again, and record the result with hotmem record supersede. Or hotmem record retire it.";
    RevisitDue "revisit_due" "Review it, and record the result with hotmem record supersede.";
    CodeChanged "code_changed" "Review the change. hotmem record supersede ID then records the code as it is now.";
    CodeMissing "code_missing" "Say where the code went with hotmem record supersede ID --file PATH, or hotmem record retire the link.";
    DanglingLink "dangling_link" "Bring the missing record back, or take the link out of its file.";
    CompetingRecords "competing_records" "Settle it with hotmem record supersede OLD NEW.";
    ModelBlocked "model_blocked" "Supersede or retire those records, and the newer model activates by itself.";
    SecretRedacted "secret_redacted" "Record files are meant for git. If it was no secret, write it into the file by hand.";
    RecordsIgnored "records_ignored" "Take .hotmem out of your ignore rules: .hotmem/local ignores itself.";
    InvalidRequest "invalid_request" "Mend the request. {\"query\": \"NAME\"} is the shortest one.";
    AmbiguousScope "ambiguous_scope" "Pass --scope with one of the folders, or with the repository's own to cover them all.";
    NoProject "no_project" "Run hotmem init --consent TEXT in the project's folder.";
    NoConsent "no_consent" "Run hotmem init --consent TEXT.";
    NothingSaved "nothing_saved" "Give an agent a task in this project, then run hotmem save.";
    PlantedLink "planted_link" "Remove the link, and find out where it came from.";
    TrackedPrivateFiles "tracked_private_files" "If they are yours, run git rm -r --cached .hotmem/local. If they came with the repository, run git rm -r .hotmem/local.";
    DamagedRevision "damaged_revision" "The revision before it is used. Run hotmem save to write a new one.";
    InvalidSettings "invalid_settings" "Mend the file, then run hotmem setup. Nothing was changed.";
    AgentMissing "agent_missing" "Install the agent. For switch, --no-launch prints its command instead.";
    AgentFailed "agent_failed" "See what the agent printed, then run the command again.";
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.code())
    }
}
