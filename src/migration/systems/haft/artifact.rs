//! One of Haft's record files. Its structured data counts before its prose, and its body is kept whole.

use serde_json::Value;

use super::prose::{bullets, labelled, paths, section, sections, structured_data};
use super::{Found, keep, new_entry, plain_id, set_status, set_validity};
use crate::finding::excerpt;
use crate::format::typed::file::read_link;
use crate::format::typed::header::Pair;
use crate::format::typed::{Approach, Entry, LineError, Link, RecordKind, Relation, header};
use crate::migration::read::time;

/// Haft's kinds and their folders. Any other kind is a note, which binds nobody.
const KINDS: [(&str, &str, RecordKind); 8] = [
    ("ProblemCard", "problems", RecordKind::Problem),
    ("SolutionPortfolio", "solutions", RecordKind::Options),
    ("DecisionRecord", "decisions", RecordKind::Decision),
    ("EvidencePack", "evidence", RecordKind::Evidence),
    ("Note", "notes", RecordKind::Note),
    ("RefreshReport", "refresh", RecordKind::Note),
    ("WorkCommission", "commissions", RecordKind::Note),
    ("MethodRun", "method-runs", RecordKind::Note),
];

pub(super) fn read(name: &str, text: &str) -> Result<Found, LineError> {
    let folder = name.split_once('/').map_or("", |(folder, _)| folder);
    let by_folder = KINDS.iter().find(|(_, own, _)| *own == folder).map(|&(.., kind)| kind);
    // The first layout had hypotheses in `knowledge/`, and named its records by their files.
    let is_hypothesis = folder == "knowledge";
    let (lines, first, body) = match header::split(text) {
        Ok(parts) => parts,
        Err(_) if is_hypothesis => ("", 1, text),
        Err(mistake) if by_folder.is_some() && !name.to_lowercase().ends_with("/readme.md") => return Err(mistake),
        Err(_) => return Ok(Found::default()),
    };
    let (pairs, skipped_lines) = header::pairs(lines, first);
    let value =
        |key: &str| pairs.iter().find(|pair| pair.key == key).map(|pair| pair.text()).filter(|text| !text.is_empty());
    let stem = name.rsplit('/').next().and_then(|own| own.rsplit_once('.')).map_or(name, |(stem, _)| stem);
    let kind = match (value("kind"), value("id")) {
        (Some(kind), Some(_)) => {
            KINDS.iter().find(|(own, ..)| *own == kind).map_or(RecordKind::Note, |&(.., kind)| kind)
        }
        _ if by_folder.is_some() || is_hypothesis => by_folder.unwrap_or(RecordKind::Note),
        _ => return Ok(Found::default()),
    };

    let mut entry = new_entry(&value("id").unwrap_or(stem.to_owned()), kind, body, text);
    let unstated = match name.split('/').nth(1) {
        Some("invalid") if is_hypothesis => "deprecated",
        _ if is_hypothesis => "draft",
        _ => "",
    };
    set_status(&mut entry, &value("status").unwrap_or(unstated.to_owned()));
    // Haft writes a title of several lines as it is.
    if !skipped_lines.is_empty() || lines.contains("\n#") {
        keep(&mut entry, "header", lines.trim().to_owned());
    }
    pairs.iter().try_for_each(|pair| read_pair(&mut entry, pair))?;
    let data = structured_data(body).and_then(|json| serde_json::from_str(json).ok()).unwrap_or(Value::Null);
    let source = Content { body, data: &data };
    match kind {
        RecordKind::Problem => source.problem(&mut entry),
        RecordKind::Options => entry.details.approaches = source.approaches(),
        RecordKind::Decision => source.decision(&mut entry),
        RecordKind::Evidence => source.evidence(&mut entry, value("verdict"), value("target")),
        _ => source.note(&mut entry),
    }
    if entry.head.title.is_empty() {
        let heading = body.lines().find_map(|line| line.strip_prefix("# ")).filter(|title| !title.trim().is_empty());
        let opening = body.lines().find(|line| !line.trim().is_empty() && !line.starts_with(['#', '<']));
        entry.head.title = excerpt(heading.or(opening).unwrap_or(stem).trim_start_matches("- ").trim());
    }
    Ok(Found { entries: vec![entry], skipped_lines, ..Found::default() })
}

fn read_pair(entry: &mut Entry, pair: &Pair<'_>) -> Result<(), LineError> {
    match (pair.key, pair.text()) {
        ("id" | "status", _) => {}
        ("title", title) => entry.head.title = title,
        ("context", context) if !context.is_empty() => entry.head.about.push(context),
        ("created_at" | "created" | "date", text) if time::parse(&text).is_some() => {
            entry.head.created_at = time::in_iso(text);
        }
        ("valid_until", until) => set_validity(entry, time::in_iso(until)),
        ("links", _) => {
            for map in pair.maps(|_| true)? {
                let Link { relation, to } = read_link(map)?;
                link(entry, &relation, &to);
            }
        }
        (key, text) => keep(entry, key, text),
    }
    Ok(())
}

pub(super) fn link(entry: &mut Entry, relation: &str, to: &str) {
    let link = Link { relation: relation.to_owned(), to: plain_id(to) };
    if !link.to.is_empty() && !entry.head.links.contains(&link) {
        entry.head.links.push(link);
    }
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().trim().to_owned()
}

pub(super) fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().map(|item| text(item.get("path").unwrap_or(item))).filter(|text| !text.is_empty()).collect()
}

/// The first that is not empty.
fn either<T: Default + PartialEq>(structured: T, rendered: T) -> T {
    if structured == T::default() { rendered } else { structured }
}

fn trade_offs(strengths: Vec<String>, risks: Vec<String>) -> String {
    let parts = [("Strengths", strengths), ("Risks", risks)].into_iter().filter(|(_, items)| !items.is_empty());
    Vec::from_iter(parts.map(|(name, items)| format!("{name}: {}.", items.join("; ").trim_end_matches('.')))).join(" ")
}

struct Content<'a> {
    body: &'a str,
    data: &'a Value,
}

impl Content<'_> {
    fn problem(&self, entry: &mut Entry) {
        entry.details.constraints =
            either(texts(&self.data["constraints"]), bullets(section(self.body, "Constraints")));
        entry.details.acceptance = either(text(&self.data["acceptance"]), section(self.body, "Acceptance").to_owned());
        entry.head.scope =
            texts(&either(text(&self.data["blast_radius"]), section(self.body, "Blast Radius").to_owned()).into());
    }

    fn approaches(&self) -> Vec<Approach> {
        let structured = self.data["variants"].as_array().into_iter().flatten().map(|variant| Approach {
            name: either(text(&variant["title"]), text(&variant["id"])),
            trade_offs: trade_offs(texts(&variant["strengths"]), texts(&variant["risks"])),
            weakest_link: text(&variant["weakest_link"]),
        });
        let variants = sections(self.body, "##").into_iter().filter(|(title, _)| title.starts_with("Variants"));
        let rendered = variants.flat_map(|(_, text)| sections(text, "###")).map(|(title, text)| Approach {
            name: title.split_once(". ").filter(|(id, _)| !id.contains(' ')).map_or(title, |(_, name)| name).to_owned(),
            trade_offs: trade_offs(bullets(&labelled(text, "Strengths")), bullets(&labelled(text, "Risks"))),
            weakest_link: labelled(text, "Weakest link"),
        });
        let mut approaches = either(Vec::from_iter(structured), rendered.collect());
        approaches.retain(|approach| !approach.name.is_empty());
        approaches
    }

    fn decision(&self, entry: &mut Entry) {
        let (data, label) = (self.data, |name| labelled(self.body, name));
        let rendered = |name, heading| either(label(name), section(self.body, heading).to_owned());
        entry.details.chosen =
            either(text(&data["selected_title"]), either(label("Selected"), label("Selected Option")));
        entry.details.rationale = either(text(&data["why_selected"]), rendered("Why selected", "Rationale"));
        entry.details.revisit =
            either(texts(&data["refresh_triggers"]), bullets(&label("Refresh triggers"))).join("; ");
        let files = [texts(&data["implementation_footprint"]["files"]), texts(&data["affected_files"])].concat();
        entry.head.scope = either(files, paths(&label("Affected files")));
        let sections = either(texts(&data["section_refs"]), bullets(&label("Spec sections")));
        for (relation, ids) in [(Relation::BasedOn, texts(&data["problem_refs"])), (Relation::Governs, sections)] {
            ids.iter().for_each(|id| link(entry, relation.name(), id));
        }
    }

    /// Haft's `evidence_for` does not say which way evidence points. Its verdict does.
    fn evidence(&self, entry: &mut Entry, verdict: Option<String>, target: Option<String>) {
        let item = self.data.get("evidence").unwrap_or(self.data);
        let verdict = either(text(&item["verdict"]), verdict.unwrap_or_else(|| labelled(self.body, "Verdict")));
        let parent = entry.head.links.iter().find(|link| link.relation == "evidence_for").map(|link| link.to.clone());
        let parent = parent.or(target).unwrap_or_else(|| text(&self.data["artifact_ref"]));
        match verdict.to_lowercase().as_str() {
            "supports" | "accepted" | "pass" => link(entry, Relation::Supports.name(), &parent),
            "weakens" | "partial" | "refutes" | "failed" | "fail" => link(entry, Relation::Weakens.name(), &parent),
            other => {
                link(entry, "evidence_for", &parent);
                if other == "superseded" {
                    set_status(entry, other);
                }
            }
        }
        entry.details.intended_use = either(texts(&item["claim_scope"]), texts(&item["claim_refs"])).join("; ");
        keep(entry, "verdict", verdict);
        if entry.head.valid_until.is_none() {
            set_validity(entry, text(&item["valid_until"]));
        }
    }

    fn note(&self, entry: &mut Entry) {
        entry.head.scope = either(texts(&self.data["affected_files"]), paths(section(self.body, "Affected Files")));
        for anchor in bullets(section(self.body, "Anchors")) {
            if let [relation, id, ..] = Vec::from_iter(anchor.split('`'))[..] {
                link(entry, either(relation.trim().trim_end_matches(':'), Relation::About.name()), id);
            }
        }
    }
}
