//! A backup of OpenMemory, Mem0's MCP server. Its `memories.json` holds all that its other file does.

use std::collections::HashMap;
use std::path::Path;

use super::memory;
use crate::finding::excerpt;
use crate::format::json;
use crate::migration::read::{DiskMap, Object, SourceFile, Tree, Wanted, object, tree};
use crate::migration::reimport::Absence;
use crate::migration::{Draft, Out};
use crate::{Control, Result};

const FILE: &str = "memories.json";

/// The file of that name in a folder or an archive.
pub(super) fn find(path: &Path, control: &Control) -> Result<Option<SourceFile>> {
    let folder = if path.is_dir() { |_: &str| false } else { |_: &str| true };
    if !path.is_dir() && !tree::is_archive(path) {
        return Ok(None);
    }
    match Tree::open(path, Wanted { file: |name| name == FILE, folder }, control)? {
        Some(tree) if tree.has(FILE)? => tree.file(FILE).map(Some),
        _ => Ok(None),
    }
}

pub(super) fn fits(top: &Object<'_>) -> bool {
    top.object("user").has("user_id") && top.has_list("memories") && !top.has("mif_version")
}

/// What memories refer to by id.
#[derive(Default)]
struct Tables {
    /// Those of apps and categories.
    names: HashMap<String, String>,
    /// The changes of each memory's state.
    changes: DiskMap,
}

/// `top` is the outline of `file`.
pub(super) fn read(file: &SourceFile, top: &Object<'_>, out: &mut Out<'_>) -> Result<()> {
    let (path, mut tables) = (&file.path, Tables::default());
    file.json()?.members(|json, key| match key {
        "apps" | "categories" => json.values(|_, row| {
            tables.names.extend(Object::of(row).text("id").zip(Object::of(row).text("name")));
            Ok(())
        }),
        "status_history" => json.values(|_, row| {
            let row = Object::of(row);
            let kept = ["changed_at", "old_state", "new_state"].map(|key| (key, row.get(key).unwrap_or("null")));
            tables.changes.add(&row.text("memory_id").unwrap_or_default(), &json::object(kept))
        }),
        _ => json.skip(),
    })?;
    let (user, mut deleted) = (top.object("user").text("user_id").unwrap_or_default(), 0_u64);
    file.json()?.list("memories", |line, item| {
        let fields = Object::of(item);
        let id = fields.text("id").unwrap_or_default();
        if fields.text("state").as_deref() == Some("deleted") {
            deleted += 1;
            return out.absent(out.key(&id), Absence::Deleted);
        }
        out.entry(path, line, to_draft(item, &user, &tables.names, &tables.changes.all(&id)?))
    })?;
    if deleted > 0 {
        out.leave_out(path, format!("{deleted} memories were deleted in OpenMemory"))?;
    }
    if top.items("access_controls").next().is_some() {
        out.leave_out(path, "the rules on which app may read which memory are not imported")?;
    }
    let filters = top.object("export_meta");
    match ["app_id_filter", "from_date", "to_date"].into_iter().find(|key| filters.get(key).is_some()) {
        Some(filter) => out.incomplete(path, format!("the backup holds only the memories that its {filter} selects")),
        None => Ok(()),
    }
}

fn to_draft(item: &str, user: &str, names: &HashMap<String, String>, changes: &[String]) -> Result<Draft, String> {
    let mut fields = Object::checked(item)?;
    let mut draft = memory::draft(fields.require("id")?, fields.require("content")?);
    draft.is_retired = match fields.text("state").as_deref() {
        None | Some("active") => false,
        Some("paused" | "archived") => true,
        Some(other) => return Err(format!("{:?} is no state of OpenMemory", excerpt(other))),
    };
    // The memory's own `user_id` is only a row of OpenMemory's database.
    fields.take("user_id");
    user.clone_into(&mut draft.namespace);
    draft.keep_text("user_id", user);
    draft.take_common(&mut fields);
    let categories = json::items(fields.take("category_ids").unwrap_or_default()).filter_map(object::text);
    draft.tags.extend(categories.map(|id| names.get(&id).cloned().unwrap_or(id)));
    if let Some(app) = fields.text("app_id").and_then(|id| names.get(&id)) {
        draft.keep_text("app", app);
    }
    if !changes.is_empty() {
        draft.keep("status_history", &format!("[{}]", changes.join(",")));
    }
    draft.keep_rest(fields);
    Ok(draft)
}
