//! Finds the rows of a damaged store that SQLite can still read, and names the others.
//!
//! They are copied into a temporary database, which then reads as a sound store.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use rusqlite::backup::Backup;
use rusqlite::{Connection, OpenFlags, Row, params_from_iter};

use super::check::{self, unless_damaged};
use super::scan::Inventory;
use super::shape::Shape;
use super::sql::collect;
use super::{Store, attachments, connection, rows, tombstones};
use crate::format::{Batch, Cell, Field, Intake, Sink};
use crate::io::publish;
use crate::{At, Control, Finding, Reason, Result, platform};

/// After damage each of this many rowids is tried. Then the steps grow, so that the search ends.
const SINGLE_STEPS: i64 = 4096;

/// A row's rowid in the store, and its id.
type Key = (i64, String);

impl Store {
    /// Also opens a store whose end is cut off.
    pub(crate) fn open_damaged(path: &Path, control: &Control) -> Result<Self> {
        match Self::open(path, control) {
            // On the connection below a guest would leave files that lock the owner out.
            Err(error) if error.reason() == Reason::CorruptStore && !platform::is_guest(&publish::resolve(path)?) => {}
            opened => return opened,
        }
        let connection = connection::connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY, control)?;
        // On a connection that cannot write, this only makes SQLite less strict.
        connection.execute_batch("PRAGMA writable_schema = ON; BEGIN").at(path)?;
        let shape = Shape::reread(&connection, path)?;
        Ok(Self { shape, connection, path: path.to_owned(), allows_models: false, unlocked: None })
    }

    /// A sound copy of what can be read, and what it holds.
    pub(super) fn salvage<S: Sink>(&self, intake: &Intake<'_, S>) -> Result<(Self, Inventory)> {
        let mut salvager = Salvager::begin(self, intake.control).at(&self.path)?;
        let gaps = salvager.walk_table()?;
        if !gaps.is_empty() {
            salvager.read_orphans()?;
        }
        let (indexed, is_index_whole) = self.walk_index()?;
        let lost = salvager.look_up(&indexed)?;
        let count = (is_index_whole || gaps.is_empty()).then_some((salvager.copies.len() + lost.len()) as u64);

        let mut batch = Batch::default();
        let mut lose =
            |id: &str, why: &str| intake.reject(&mut batch, 0, Finding::new(Reason::NotRescued, why).about(id));
        lost.iter().for_each(|id| lose(id, "its row is on a damaged page"));
        gaps.iter().filter(|_| !is_index_whole).for_each(|&after| lose("", &salvager.describe_gap(after)));
        // Of two rows with one id, one is damaged. The index knows which.
        let mut rows =
            Vec::from_iter(salvager.copies.iter().map(|((rowid, id), &copy)| (id, indexed.get(rowid), copy)));
        rows.sort_unstable_by_key(|&(id, in_index, copy)| (id, in_index != Some(id), copy));
        let mut rowids = Vec::new();
        for (place, &(id, in_index, copy)) in rows.iter().enumerate() {
            if place > 0 && rows[place - 1].0 == id {
                lose(in_index.unwrap_or(id), "its row has the id of another");
                continue;
            }
            let warning =
                |other| Finding::new(Reason::Salvaged, format!("the index has another id for its row: {other}"));
            intake.note(in_index.filter(|&other| other != id).map(|other| warning(other).about(id)));
            rowids.push(copy);
        }
        intake.commit(&mut batch)?;

        let forgotten = unless_damaged(tombstones::all(&self.connection, &self.shape).at(&self.path))?;
        let message = "its tombstones are damaged, so an older backup can bring forgotten memories back";
        intake.note(forgotten.is_none().then(|| Finding::new(Reason::NotRescued, message)));
        intake.offer_tombstones(forgotten.unwrap_or_default());
        if self.shape.object(attachments::TABLE).is_some() && !salvager.copy_attachments()? {
            let message = "the list of attachments is damaged, so some may be left out";
            intake.note([Finding::new(Reason::NotRescued, message)]);
        }
        let copy = Self {
            connection: salvager.scratch,
            path: self.path.clone(),
            shape: self.shape.clone(),
            allows_models: false,
            unlocked: None,
        };
        let attachments = copy.attachments()?;
        Ok((copy, Inventory { rowids, attachments, count }))
    }

    /// What the index on id names, from both ends up to any damage, and whether that is all of it.
    fn walk_index(&self) -> Result<(BTreeMap<i64, String>, bool)> {
        let mut ids = BTreeMap::new();
        let mut walk = |order: &str| {
            let sql = format!("SELECT rowid, id FROM memories ORDER BY id {order}");
            let read = collect::<_, ()>(&self.connection, &sql, |row| {
                ids.extend(row.get(0).ok().zip(text(rows::cell(row.get_ref(1)?))));
                Ok(())
            });
            unless_damaged(read.at(&self.path))
        };
        let is_whole = walk("ASC")?.is_some() || walk("DESC")?.is_some();
        Ok((ids, is_whole))
    }
}

fn text(cell: Cell<'_>) -> Option<String> {
    if let Cell::Text(bytes) = cell { Some(String::from_utf8_lossy(bytes).into_owned()) } else { None }
}

fn cells<'r>(row: &'r Row<'_>) -> Vec<Cell<'r>> {
    (0..).map_while(|column: usize| row.get_ref(column).ok()).map(rows::cell).collect()
}

/// Makes a table with the same columns and no constraints. Returns the statement that adds a row to it.
fn create_like(original: &Connection, table: &str, scratch: &Connection) -> rusqlite::Result<String> {
    let names = format!("SELECT printf('\"%w\"', name) FROM pragma_table_xinfo('{table}')");
    let columns: Vec<String> = collect(original, &names, |row| row.get(0))?;
    scratch.execute_batch(&format!("CREATE TABLE {table} ({})", columns.join(", ")))?;
    Ok(format!("INSERT INTO {table} VALUES ({})", vec!["?"; columns.len()].join(", ")))
}

struct Salvager<'a> {
    store: &'a Store,
    control: &'a Control,
    scratch: Connection,
    insert: String,
    /// The rowid of each row's copy.
    copies: BTreeMap<Key, i64>,
    /// The rowids of the last two rows that were read. The later one may already be damaged.
    last_read: [i64; 2],
}

impl<'a> Salvager<'a> {
    fn begin(store: &'a Store, control: &'a Control) -> rusqlite::Result<Self> {
        let scratch = connection::configure(Connection::open(""), control)?;
        scratch.execute_batch("BEGIN")?;
        let insert = create_like(&store.connection, "memories", &scratch)?;
        Ok(Self { store, control, scratch, insert, copies: BTreeMap::new(), last_read: [0; 2] })
    }

    /// False if it met damage.
    fn copy_attachments(&self) -> Result<bool> {
        let from = &self.store.connection;
        let copied = create_like(from, attachments::TABLE, &self.scratch).and_then(|insert| {
            collect::<_, ()>(from, &format!("SELECT * FROM {} NOT INDEXED", attachments::TABLE), |row| {
                self.scratch.prepare_cached(&insert)?.execute(params_from_iter(cells(row))).map(drop)
            })
        });
        Ok(unless_damaged(copied.at(&self.store.path))?.is_some())
    }

    /// Copies the rows that meet `condition`, given `rowid`. False if it met damage.
    fn copy(&mut self, from: &Connection, condition: &str, rowid: i64) -> Result<bool> {
        self.control.check()?;
        let store = self.store;
        let mut run = || {
            let sql = format!("SELECT rowid, id, identifier, * FROM memories NOT INDEXED WHERE {condition}");
            let mut query = from.prepare_cached(&sql)?;
            let mut is_sound = true;
            let mut found = query.query([rowid])?;
            while let Some(row) = found.next()? {
                let cells = cells(row);
                // Zeros in a page, and the page of another table, read as rows without these.
                let (&[Cell::Integer(rowid), _, Cell::Text(_), ..], Some(id)) = (&cells[..], text(cells[1])) else {
                    is_sound = false;
                    continue;
                };
                self.last_read = [self.last_read[1], rowid];
                if let Entry::Vacant(slot) = self.copies.entry((rowid, id)) {
                    slot.insert(self.scratch.prepare_cached(&self.insert)?.insert(params_from_iter(&cells[3..]))?);
                }
            }
            Ok::<_, rusqlite::Error>(is_sound)
        };
        Ok(unless_damaged(run().at(&store.path))? == Some(true))
    }

    /// Copies the rows that the table's tree leads to. Returns the last rowid before each damaged stretch.
    fn walk_table(&mut self) -> Result<BTreeSet<i64>> {
        let (mut gaps, mut from, mut failures) = (BTreeSet::new(), Some(i64::MIN), 0);
        while let Some(start) = from {
            let before = self.copies.len();
            if self.copy(&self.store.connection, "rowid >= ?1", start)? {
                break;
            }
            if self.copies.len() > before || gaps.is_empty() {
                gaps.insert(self.last_read[1]);
                failures = 0;
            }
            failures += 1;
            let trusted = self.last_read[0].min(self.last_read[1]);
            let tried = start.max(trusted);
            let growth = if failures < SINGLE_STEPS { 0 } else { tried.saturating_sub(trusted) / SINGLE_STEPS };
            from = tried.checked_add(1 + growth);
        }
        Ok(gaps)
    }

    /// Copies the rows of pages that hung from a damaged one. In a private copy of the store, each in
    /// turn is made the table's root. Free pages, which may hold deleted rows, are not among them.
    fn read_orphans(&mut self) -> Result<()> {
        let (store, path) = (self.store, self.store.path.as_path());
        let copy_store = || {
            let mut copy = connection::configure(Connection::open(""), self.control)?;
            Backup::new(&store.connection, &mut copy)?.step(-1)?;
            copy.execute_batch("PRAGMA writable_schema = ON").map(|()| copy)
        };
        let Some(copy) = unless_damaged(copy_store().at(path))? else { return Ok(()) };
        let (messages, _) = check::check_messages(&copy, &format!("quick_check({})", i32::MAX));
        let orphan = |line: &String| line.strip_prefix("Page ")?.strip_suffix(": never used")?.parse::<u32>().ok();
        for page in messages.iter().filter_map(orphan) {
            let point = format!(
                "UPDATE sqlite_schema SET rootpage = {page} WHERE name = 'memories';
                 PRAGMA writable_schema = RESET; PRAGMA writable_schema = ON"
            );
            if unless_damaged(copy.execute_batch(&point).at(path))?.is_some() {
                let has_hash = format!("typeof({}) = 'text' AND rowid >= ?1", Field::ContentHash.column());
                self.copy(&copy, &has_hash, i64::MIN)?;
            }
        }
        Ok(())
    }

    /// Tries each row that only the index knows of. Returns the ids of those that cannot be read.
    fn look_up(&mut self, indexed: &BTreeMap<i64, String>) -> Result<Vec<String>> {
        let (rowids, ids): (HashSet<_>, HashSet<_>) = self.copies.keys().cloned().unzip();
        let mut lost = Vec::new();
        for (&rowid, id) in indexed.iter().filter(|(rowid, id)| !rowids.contains(rowid) && !ids.contains(*id)) {
            let before = self.copies.len();
            self.copy(&self.store.connection, "rowid = ?1", rowid)?;
            lost.extend((self.copies.len() == before).then(|| id.clone()));
        }
        Ok(lost)
    }

    fn describe_gap(&self, after: i64) -> String {
        let next = (after.saturating_add(1), String::new());
        let name =
            |row: Option<(&Key, _)>, edge: &str| row.map_or(edge.into(), |((_, id), _)| format!("the record {id}"));
        let from = name(self.copies.range(..&next).next_back(), "the start");
        let to = name(self.copies.range(&next..).next(), "the end");
        format!("the rows that were stored between {from} and {to} are on damaged pages")
    }
}
