//! A strict verification that goes on past every fault that it can, to list them all.

use std::path::Path;

use super::manifest::Manifest;
use super::{Format, Package};
use crate::record::identity::Digest;
use crate::stream::{Intake, Rules, Sink};
use crate::{Control, Error, Findings, Result};

/// How far an examination got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// The manifest was refused.
    #[default]
    Folder,
    /// The payload could not be read to its end.
    Manifest,
    /// Some line could not be read as a record.
    Lines,
    /// Every check ran.
    Records,
}

#[derive(Debug, Default)]
pub(crate) struct Examination {
    pub(crate) format: Option<Format>,
    pub(crate) depth: Depth,
    /// Faults and warnings alike.
    pub(crate) findings: Findings,
    /// The digest of the payload's text.
    pub(crate) text: Option<Digest>,
}

impl Examination {
    /// Keeps the findings of a refusal. Any other error says nothing about the package.
    fn past<T>(&mut self, step: Result<T>) -> Result<Option<T>> {
        match step {
            Err(Error::Refused { mut all, .. }) => self.findings.append(&mut all),
            step => return step.map(Some),
        }
        Ok(None)
    }
}

/// `sink` gets each valid record, also of a package that is not. Nothing here is `Verified`.
pub(crate) fn examine(folder: &Path, sink: &impl Sink, control: &Control) -> Result<Examination> {
    let mut seen = Examination::default();
    let Some(mut manifest) = seen.past(Manifest::read(folder))? else { return Ok(seen) };
    (seen.format, seen.depth) = (Some(manifest.format), Depth::Manifest);
    seen.findings.extend(manifest.warnings.drain(..));
    let (package, mut faults) = Package::open_despite_faults(folder, manifest)?;
    seen.findings.append(&mut faults);
    let Some(package) = package else { return Ok(seen) };

    let (payload, rules) = (package.payload_path(), Rules { strict: true, ..Rules::default() });
    let intake = Intake::new(&payload, sink, &rules, control).sealed();
    // Which records were read before a payload broke off depends on timing, so they are left out.
    let Some(scan) = seen.past(package.scan(&intake))? else { return Ok(seen) };
    (seen.text, seen.depth) = (scan.text, if scan.is_whole { Depth::Records } else { Depth::Lines });
    seen.past(intake.finish(scan.damage, scan.mismatches, scan.attachments))?;
    Ok(seen)
}
