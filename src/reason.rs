//! The stable codes that scripts match on, each with its remedy. `remedy.rs` explains the angle brackets.

use std::fmt;
use std::sync::LazyLock;

use serde::{Serialize, Serializer};

use crate::remedy;
use crate::remedy::{CommandLine, Interface};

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

            fn template(self) -> &'static str {
                match self { $(Reason::$variant => $remedy,)* }
            }
        }
    };
}

const COPY_AGAIN: &str = "The package is damaged. Copy it again, or take a new snapshot. <hotmem hydrate --salvage> rescues the intact records of a last copy.";
const CORRECT_RECORD: &str = "Correct the record at its source. Or pass <--skip-invalid> to go on without it.";
const CORRECT_MANIFEST: &str = "Correct the manifest, or export the package again.";
const PREPARE_AGAIN: &str = "The handoff is damaged or was edited. Copy it again, or prepare it again.";
const PRODUCE_AGAIN: &str = "The delta is damaged or was edited. Copy it again, or produce it again.";
const RESOLVE_CONFLICT: &str = "Hydrate a new snapshot of the source into a new store. Or set <--on-conflict> to replace to take the source's rows, or to keep to keep this store's.";

reasons! {
    Usage "usage" "Check the arguments. See <--help>.";
    NotFound "not_found" "Check the path.";
    NotLocal "not_local" "Name a file on this machine, and copy it with another program. For a local name like this one, put ./ before it.";
    Io "io_error" "Check the path, its permissions and the free disk space, then run the command again.";
    Interrupted "interrupted" "Nothing was changed. Run the command again.";
    LimitExceeded "limit_exceeded" "Split the data into smaller records or packages.";

    MissingManifest "missing_manifest" "Copy the whole package again. To load what is left of it unverified, name its .jsonl file.";
    MalformedManifest "malformed_manifest" CORRECT_MANIFEST;
    Malformed "malformed" CORRECT_MANIFEST;
    UnsupportedFormat "unsupported_format" "Check the path. See <--help> for what this command reads.";
    UnsupportedSchema "unsupported_schema" "Use a newer hotmem.";
    PathEscape "path_escape" "A package may list only plain files inside its own folder.";
    MissingPayload "missing_payload" CORRECT_MANIFEST;
    MissingFile "missing_file" COPY_AGAIN;
    SizeMismatch "size_mismatch" COPY_AGAIN;
    DigestMismatch "digest_mismatch" COPY_AGAIN;
    Mismatch "mismatch" COPY_AGAIN;
    MissingDecompressedDigest "missing_decompressed_digest" CORRECT_MANIFEST;
    CorruptCompression "corrupt_compression" "The gzip data is cut or damaged. Copy it again, or take a new snapshot. <hotmem hydrate --salvage> rescues the intact records of a last copy.";
    DecompressedDigestMismatch "decompressed_digest_mismatch" COPY_AGAIN;
    RecordCountMismatch "record_count_mismatch" "Records were added or lost after the manifest was written. Export the package again.";
    LogicalIdMismatch "logical_id_mismatch" "The records are not those that the manifest describes. Export the package again.";
    SnapshotIdMismatch "snapshot_id_mismatch" "The records are not those that the manifest describes. Export the package again.";
    ReferenceMismatch "reference_mismatch" CORRECT_MANIFEST;
    MalformedTombstone "malformed_tombstone" COPY_AGAIN;
    DuplicateId "duplicate_id" "Give every record its own id.";

    CorruptArchive "corrupt_archive" COPY_AGAIN;
    RepeatedMember "repeated_member" "Pack the package's folder again, once.";
    MissingSignature "missing_signature" "Ask its sender for a signed package. <hotmem snapshot --sign-key> writes one.";
    BadSignature "bad_signature" "The package changed after it was signed. Do not use it; ask its sender for another.";
    UnknownSigner "unknown_signer" "Do not use the package, unless its sender confirms this key. Then add it to the signers' file.";
    InvalidSigners "invalid_signers" "Write one signer a line: a name, a space, and the content of their .pub file.";
    InvalidKey "invalid_key" "Check the key. <--sign-key> takes a private key's file. <--identity> takes a private key's file. <--encrypt-to> takes a public key or its file.";
    IdentityRequired "identity_required" "It opens only with the private key that it was encrypted to. Pass that as <--identity>.";
    PassphraseRequired "passphrase_required" "A passphrase can be typed only in a terminal. Run the command in one, or use keys that have no passphrase. <--encrypt-to> encrypts to a key.";
    WrongKey "wrong_key" "Use the key or the passphrase that it was encrypted with. If you did, the file is damaged.";
    CorruptEncryption "corrupt_encryption" COPY_AGAIN;

    MalformedRecord "malformed_record" "Write one JSON object per line, in UTF-8. Or pass <--skip-invalid> to go on without the line.";
    MalformedJson "malformed_json" "Correct the JSON there. Without that, nothing tells where the next record starts.";
    InvalidRecord "invalid_record" CORRECT_RECORD;
    InvalidAnnotations "invalid_annotations" CORRECT_RECORD;
    ContentHashMismatch "content_hash_mismatch" "The text changed after it was hashed. If the change is meant, load it with <hotmem hydrate --rehash> or <hotmem delta apply --rehash>.";
    NoValidRecords "no_valid_records" "Check that the file holds memory records, each with identifier and fact_text.";
    MalformedBundle "malformed_bundle" "Correct or remove the bundle's metadata file.";
    NotInBundle "not_in_bundle" "A bundle is one body, metadata.json, facts.json, events.jsonl and attachments/. For a folder of notes, use <hotmem import --from markdown>.";
    PossibleSlip "possible_slip" "It is read as it is written. If that is a mistake, correct the file.";
    EmptyFile "empty_file" "If it should hold memories, the export or the copy failed: make it again.";
    NotCanonical "not_canonical" "Write each line in the format's canonical form, ended by one LF.";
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
    NoManifest "no_manifest" "Only a package can be proved complete. <hotmem snapshot --package> writes one.";
    IrregularColumn "irregular_column" "No action is needed: the stored value travels with the record.";

    ConsentRequired "consent_required" "The user must state that this session may be captured. Pass that statement as <--consent>.";
    InvalidSource "invalid_source" "Name an agent's session file or folder, or a sound export. <hotmem sessions> lists this project's.";
    IncompleteTranscript "incomplete_transcript" "The rest was read. Check the brief against what you know of the session.";
    SessionNotFound "session_not_found" "Check the session's id. Run <hotmem sessions> to see the ids.";
    SourceNotFound "source_not_found" "Give a source as a brief or an answer cites it, such as L42 or SESSION/L42.";
    AmbiguousSession "ambiguous_session" "Name the session's file. Or pass one of the ids as <--session>.";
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
    BaseMissing "base_missing" "Check that this is the right store, and hydrate the delta's base into it first. If the store was given that base and has changed it since, pass <--assume-base>.";
    StaleDelta "stale_delta" "Produce a new delta. To go back to this one, or if the source's clock was wrong, pass <--allow-older>.";
    MassDelete "mass_delete" "Check that the store and the base belong together. If the deletes are meant, pass <--allow-mass-delete>.";
    StateDivergence "state_divergence" RESOLVE_CONFLICT;
    IdReuse "id_reuse" RESOLVE_CONFLICT;
    IdentityConflict "identity_conflict" RESOLVE_CONFLICT;
    MissingBaseImage "missing_base_image" "The delta lacks the row that the base had. Load the base again with <hotmem hydrate --on-conflict replace>, and then apply the delta. Or set <--on-conflict> to keep.";
    StoresDiffer "stores_differ" "Compare this store with a snapshot of the source. <hotmem diff> names the rows.";

    NoCredentials "no_credentials" "Set the service's usual variables to keys that may use the bucket.";
    BucketFailed "bucket_failed" "Check the bucket's name, the region, the endpoint and the network. Then run the command again.";
    NotARepository "not_a_repository" "Check the path, and that its disk is mounted. <hotmem backup create> starts a repository in a new or empty folder.";
    RepositoryChanged "repository_changed" "Find out who changed it. To say whose keys are right, pass them as <--encrypt-to>.";
    NewRecipients "new_recipients" "Keep the earlier keys until those files are pruned.";
    EncryptionRequired "encryption_required" "It needs a public key to encrypt to. Pass one as <--encrypt-to>. For a new repository that may go without, pass <--allow-unencrypted>.";
    SignatureRequired "signature_required" "It needs a private key to sign with. Pass one as <--sign-key>.";
    UnknownBackup "unknown_backup" "Name a backup that is there. <hotmem backup list> shows them.";
    AmbiguousStore "ambiguous_store" "Run <hotmem backup list> to see them. Name a backup by its id. Or name the store with <--store>.";
    DamagedBackup "damaged_backup" "Start a sound chain now with <hotmem backup create --new-base>. Copy the file back, or delete it. <hotmem backup check> says which backups can be restored.";
    MissingBackup "missing_backup" "Check that the disk is mounted. Copy the file back, or delete the backups that need it and run <hotmem backup create --new-base>. <hotmem backup check> says which backups can be restored.";
    ForeignBackup "foreign_backup" "Find out who put it there, and move it out of the repository.";
    StaleBackup "stale_backup" "Find out why the job that makes the backups has stopped.";
    NoBackupState "no_backup_state" "Without it every backup is a new base. Set XDG_STATE_HOME to a folder that this user may write.";
    StoreShrank "store_shrank" "If that is an accident, restore an earlier backup before it is pruned. Name an earlier store with <--store>.";
    WouldOverwrite "would_overwrite" "Restore into a new path. To replace what is there after a backup of it, pass <--overwrite>.";

    NotShared "not_shared" "Name a folder or a bucket, which the store then remembers. Start with <hotmem sync --repo team-memory>.";
    TeamRequired "team_required" "The store needs keys. Pass the team's file as <--signers> and your key as <--sign-key>. Or name public keys with <--encrypt-to>. For a new repository that may go without, pass <--allow-unencrypted>.";
    DeletesHeld "deletes_held" "Check that the deletes were meant. If everyone is to lose them, pass <--allow-mass-delete>. To get them back, pass <--undo-deletes>.";
    UndoIncomplete "undo_incomplete" "Wait until all files of the repository have arrived, and try again. If some are lost, have another member send everything again. They can run <hotmem sync --resend>.";
    OtherRepository "other_repository" "Check the path. To move the store there all the same, pass <--resend>.";
    NotARecipient "not_a_recipient" "Have each member add your key to the team's file, and sync. The files of a store that is gone stay as they are until a member retires it.";
    MalformedChanges "malformed_changes" "Have the store that wrote the file send it again. It can run <hotmem sync --resend>.";
    NoConflict "no_conflict" "Name a memory that has one. <hotmem sync conflicts> lists them.";
    NewId "new_id" "Use the new id from now on.";

    NotAStore "not_a_store" "Name a HotMem store.";
    StoreBusy "store_busy" "Another program is writing to the store. Run the command again when it has finished.";
    CorruptStore "corrupt_store" "If rows are damaged, restore a snapshot into a new path. <hotmem repair> rebuilds damaged indexes, and <hotmem snapshot --salvage> rescues the intact rows.";
    StoreAppeared "store_appeared" "Run the command again to load into that store.";
    OrphanedJournal "orphaned_journal" "Delete that file unless you still need the database that it belonged to.";
    IdConflict "id_conflict" "Give the record another id. Or set <--on-conflict> to keep, replace or both.";
    Differs "differs" "The stored row was kept. To overwrite it, set <--on-conflict> to replace.";
    AnnotationConflict "annotation_conflict" "Give the item another id to keep both.";
    EmptyFilter "empty_filter" "Check the namespace. Run <hotmem inspect> on the source to see its namespaces.";
    UnsupportedEmbedder "unsupported_embedder" "Leave the option out to keep the stored vectors. Or set <--embedder> to hash or local-semantic.";
    NoModel "no_model" "Try other words. Run <hotmem embed> once to find memories by meaning too.";
    ModelMissing "model_missing" "Search with the words that a memory would have. To fetch the model, run <hotmem embed> on this store. A model from a folder needs <hotmem embed --model FOLDER>.";
    ModelNotFetched "model_not_fetched" "Check the name and the network, and run the command again to resume. HF_ENDPOINT names a mirror, and <hotmem embed --model FOLDER> needs no network.";
    UnusableModel "unusable_model" "Name a BERT model of sentence-transformers with safetensors weights, or a model2vec model. <hotmem embed> replaces an installed copy that is damaged.";
    NotEmbedded "not_embedded" "Search for those with the words that they would have. Run <hotmem embed> to give every memory its vectors.";
    WeakMatch "weak_match" "Check that a hit answers the question before you rely on it.";
    OutputIsInput "output_is_input" "Choose another output path.";
    OutputOccupied "output_occupied" "Choose another output path, or remove what is there.";
    WorseBackup "worse_backup" "Check the store and the options, or choose another output path. To replace it all the same, run <hotmem snapshot --overwrite>.";
    NotRescued "not_rescued" "Take what is missing from another backup.";
    PageTooLarge "page_too_large" "Show a part of it. Pass <--namespace>.";
    Redacted "redacted" "Restore from a backup. A redacted package is a copy to pass on, and replaces no memory.";
    Salvaged "salvaged" "Compare the result with another backup, if there is one. <hotmem diff> names what differs.";
    DamagedIndex "damaged_index" "Every row was read without it. Run <hotmem repair> to rebuild it.";
    UncheckedStore "unchecked_store" "Run PRAGMA integrity_check in the program that made the index.";
    AttachmentSkipped "attachment_skipped" "Put the file back. Or name its folder with <--allow-path>.";
    AttachmentsLeftBehind "attachments_left_behind" "Back the files up too. Or take a Snapshot v2 with <--attach> to carry their bytes.";
    FileChanged "file_changed" "Put the original file back, or add the reference again.";
    FileUnreadable "file_unreadable" "Put the file back. Or name its folder with <--allow-path>.";
    NotScrubbed "not_scrubbed" "Run the same command again to finish.";
    Forgotten "forgotten" "No action is needed. To bring them back, pass <--revive>.";
    ForgottenAtSource "forgotten_at_source" "A load deletes nothing. Run <hotmem forget> with that id to erase it here too.";
    UnknownMemory "unknown_memory" "Check the id. Run <hotmem list> to see the ids.";
    VersionConflict "version_conflict" "Someone has edited it since. Read it again, and repeat the change with its current version.";
    DuplicateMemory "duplicate_memory" "Keep one of the two, and delete the other.";
    InvalidCursor "invalid_cursor" "Pass the last page's next_cursor as it is, or start again without a cursor.";
    Forbidden "forbidden" "Whoever runs the server decides what each caller may do.";
    InvalidTokens "invalid_tokens" "Correct the file. Each token is a [NAME] with token, namespaces and access under it.";
    InvalidTransition "invalid_transition" "A memory moves one step at a time: HOT, READY, PROMOTED, ARCHIVED.";
    PathNotAllowed "path_not_allowed" "Name a path in the store's folder, or in one that the server allows. <--allow-path> allows another.";
    ReadOnly "read_only" "Whoever runs the server decides whether it writes. Start it without <--read-only>.";
    CannotListen "cannot_listen" "Choose another address. See <--port> and <--host>.";
    TokenRequired "token_required" "Set HOTMEM_TOKEN to the same secret for the server and its clients. Or pass <--token-file>.";
    NoServer "no_server" "Check the address. <hotmem serve> starts a server.";
    ServerRefused "server_refused" "Check that the address is that of a HotMem server, and see what it said.";

    WrongVerdict "wrong_verdict" "Exit with 0 for a valid package, and with 1 for an invalid one.";
    WrongRecord "wrong_record" "Write one record for each line of the input, with the same values.";
    NotRepeatable "not_repeatable" "Keep the clock, random values and the order of hash maps out of the payload.";
    InputChanged "input_changed" "Only read what you are given, and keep your own files elsewhere.";
    CommandFailed "command_failed" "Find out why it failed. Pass <--keep> DIR, and run the command on the files that are kept there.";
    TimedOut "timed_out" "Find out why it takes so long. Pass a longer <--timeout> if it is only slow.";

    WrongSource "wrong_source" "Check the system and the path. docs/reference/import-sources.md says where each system keeps its files.";
    DamagedSource "damaged_source" "Nothing was changed. Copy or export the source again.";
    IncompleteSource "incomplete_source" "Export every memory from the source system, and import that.";
    IrregularSource "irregular_source" "No action is needed: nothing was lost.";
    RetiredPage "retired_page" "Its state is in metadata.okf. To drop it, remove the page and import again with <--prune>.";
    AmbiguousSource "ambiguous_source" "Say which source this is. Pass its id as <--source-id>.";
    SeveralOwners "several_owners" "Each owner gets a namespace if none is given. To fill one namespace, export only that owner from the source.";
    UnknownColumn "unknown_column" "A row at the top must name the columns. Say which is which with <--text-column> and its like.";
    EditReplaced "edit_replaced" "If the edit was right, make it at the source too. <hotmem versions> shows it.";
    OtherSource "other_source" "It is treated as another source. If both are one source, pass that id as <--source-id>.";
    NotImported "not_imported" "docs/reference/import-sources.md says what is left out of each system.";
    OwnersUnknown "owners_unknown" "Import the JSON of get_all. Or import again with <--vector-store> PATH (Mem0's default is /tmp/qdrant).";
    GoneFromSource "gone_from_source" "Such rows are kept. Pass <--prune> to remove them.";
    Pruned "pruned" "No action is needed: the source no longer has these memories.";
    PruneRefused "prune_refused" "Check the source. Or run the command without <--prune>.";
    NotExported "not_exported" "Take a snapshot for a copy that holds everything.";
    FieldNotExported "field_not_exported" "Take a snapshot for a copy that holds everything.";
    IndexOverflow "index_overflow" "Export one namespace at a time, or shorten the index.";
    UnknownRecord "unknown_record" "Name a record by its id, or the start of it. Run <hotmem record list> to see them. <hotmem record list --all> includes those that no longer hold.";
    AmbiguousId "ambiguous_id" "Give more of the id.";
    UnknownOption "unknown_option" "Choose one of them. To choose something else, first add it to the options with <hotmem record supersede>.";
    UnknownEntity "unknown_entity" "Name an entity by its id or an alias. Run <hotmem entity list> to see them, or <hotmem entity add> to make one.";
    AmbiguousAlias "ambiguous_alias" "Name the entity by its id. Or take the alias from the others with <hotmem entity alias>.";
    IllegalRelation "illegal_relation" "Choose a relation that fits the kinds of both records. <hotmem record link --help> lists them.";
    IncompleteRecord "incomplete_record" "Add what is missing. <hotmem record add --help> says what each kind needs.";
    RetiredRecord "retired_record" "Name the record that holds now. Run <hotmem record show> to see which that is.";
    NeedsPerson "needs_person" "A person does this, in a terminal of their own. An agent can propose a decision with <hotmem record add> or <hotmem record supersede>.";
    BrokenRecord "broken_record" "Correct it, or restore it with git. The other records stay usable.";
    ExpiredEvidence "expired_evidence" "Look again. Record the result with <hotmem record supersede>. Or end it with <hotmem record retire>.";
    RevisitDue "revisit_due" "Review it. Record the result with <hotmem record supersede>.";
    WeakenedDecision "weakened_decision" "Review the decision. Replace or renew it with <hotmem record supersede>. If the evidence is wrong, end it with <hotmem record retire>.";
    OutdatedCode "outdated_code" "Make the code follow what holds now. Record that with <hotmem record supersede ID --implements NEW>, or end the link with <hotmem record retire>.";
    CodeChanged "code_changed" "Review the change. Then record the code as it is now with <hotmem record supersede>.";
    CodeMissing "code_missing" "Find out where the code went. Record that with <hotmem record supersede ID --file PATH>, or end the link with <hotmem record retire>.";
    DanglingLink "dangling_link" "Bring the missing record back, or take the link out of its file.";
    CompetingRecords "competing_records" "Let one of them supersede the other. Run <hotmem record supersede OLD NEW>.";
    ModelBlocked "model_blocked" "Supersede or retire those records, and the newer model activates by itself.";
    SecretRedacted "secret_redacted" "Record files are meant for git. If it was no secret, write it into the file by hand.";
    RecordsIgnored "records_ignored" "Take .hotmem out of your ignore rules: .hotmem/local ignores itself.";
    InvalidRequest "invalid_request" "Correct the request. {\"query\": \"NAME\"} is the shortest one.";
    AmbiguousScope "ambiguous_scope" "Choose one of the folders, or the repository's own to cover them all. Pass it as <--scope>.";
    NoProject "no_project" "The user must first make the folder a project. Run <hotmem init --consent TEXT> in it.";
    NoConsent "no_consent" "The user must first consent to the capture of this project's sessions. Run <hotmem init --consent TEXT>.";
    AmbiguousTask "ambiguous_task" "Say which task you mean. Pass its id as <--task>.";
    StaleHandoff "stale_handoff" "Ask for a newer handoff.";
    SessionForgotten "session_forgotten" "The user has had this session erased, so it is never read again.";
    NothingSaved "nothing_saved" "Give an agent a task in this project. Then run <hotmem save>.";
    PlantedLink "planted_link" "Remove the link, and find out where it came from.";
    TrackedPrivateFiles "tracked_private_files" "If they are yours, run git rm -r --cached .hotmem/local. If they came with the repository, run git rm -r .hotmem/local.";
    DamagedRevision "damaged_revision" "The revision before it is used. Run <hotmem save> to write a new one.";
    InvalidSettings "invalid_settings" "Nothing was changed. Correct the file. Then run <hotmem setup>.";
    AgentMissing "agent_missing" "Install the agent. <--no-launch> prints its command instead.";
    AgentFailed "agent_failed" "See what the agent printed, then run the command again.";
}

impl Reason {
    /// What a user can do about it, with every flag and command of `hotmem` at hand.
    pub fn remedy(self) -> &'static str {
        static REMEDIES: LazyLock<Vec<String>> =
            LazyLock::new(|| Reason::ALL.iter().map(|reason| reason.remedy_for(&CommandLine)).collect());
        &REMEDIES[self as usize]
    }

    /// What a user of `interface` can do about it.
    pub fn remedy_for(self, interface: &dyn Interface) -> String {
        remedy::word(self.template(), interface)
    }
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
