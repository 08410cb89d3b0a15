//! A report as JUnit XML, which CI services display.

use std::fmt::{self, Write as _};
use std::fs;
use std::path::Path;

use super::{Report, Status};
use crate::io::files;
use crate::{At, Error, Reason, Result};

/// Any text as XML character data or an attribute's value.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '<' | '>' | '&' | '"' | '\r' | '\t' => write!(f, "&#{};", u32::from(character)),
            '\n' => f.write_char(character),
            // XML 1.0 has no way to hold most of these, not even as references.
            _ if character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}') => {
                write!(f, "{}", character.escape_unicode())
            }
            _ => f.write_char(character),
        })
    }
}

impl Report {
    fn write_xml(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { suite, failed, skipped, results, .. } = self;
        let seconds = results.iter().filter_map(|verdict| verdict.seconds).fold(0.0, |sum, seconds| sum + seconds);
        let totals = format!(r#"tests="{}" failures="{failed}" errors="0" time="{seconds:.3}""#, results.len());
        writeln!(f, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(f, r#"<testsuites name="hotmem conformance" {totals}>"#)?;
        writeln!(f, r#"  <testsuite name="{suite}" {totals} skipped="{skipped}">"#)?;
        for verdict in results {
            let (name, rule) = (Escaped(&verdict.name), Escaped(&verdict.rule));
            let seconds = verdict.seconds.unwrap_or(0.0);
            write!(f, r#"    <testcase name="{name}" classname="{suite}.{rule}" time="{seconds:.3}">"#)?;
            let details = format!("{}\n{}", verdict.description, verdict.details(usize::MAX).join("\n"));
            let details = Escaped(&details);
            match (verdict.status, verdict.findings.first()) {
                (Status::Failed, Some(first)) => {
                    let (reason, message) = (first.finding.reason, first.to_string());
                    write!(f, r#"<failure type="{reason}" message="{}">{details}</failure>"#, Escaped(&message))?;
                }
                (Status::Skipped, _) => {
                    write!(f, r#"<skipped message="{}"/>"#, Escaped(verdict.note.as_deref().unwrap_or_default()))?;
                }
                (Status::Warned, _) => write!(f, "<system-out>{details}</system-out>")?,
                _ => {}
            }
            if !verdict.output.is_empty() {
                write!(f, "<system-out>{}</system-out>", Escaped(&verdict.output))?;
            }
            writeln!(f, "</testcase>")?;
        }
        writeln!(f, "  </testsuite>\n</testsuites>")
    }

    /// The report as a JUnit XML document.
    pub fn junit(&self) -> String {
        fmt::from_fn(|f| self.write_xml(f)).to_string()
    }

    /// Refuses a path that holds anything but an earlier JUnit report.
    fn check_junit_path(path: &Path) -> Result<()> {
        let head = match fs::metadata(path) {
            Ok(metadata) if metadata.is_file() && metadata.len() > 0 => files::read_start(path, 1024).at(path)?,
            Ok(metadata) if metadata.is_dir() => Vec::new(),
            _ => return Ok(()),
        };
        if head.trim_ascii_start().starts_with(b"<") && memchr::memmem::find(&head, b"<testsuite").is_some() {
            return Ok(());
        }
        Err(Error::refuse(Reason::OutputOccupied, path, "this is not a JUnit report, so it is not replaced"))
    }

    /// Writes [`Report::junit`] to a path that is free, or holds an earlier JUnit report.
    pub fn write_junit(&self, path: &Path) -> Result<()> {
        files::check_local_path(path)?;
        Self::check_junit_path(path)?;
        fs::create_dir_all(files::folder_of(path)).and_then(|()| fs::write(path, self.junit())).at(path)
    }
}
