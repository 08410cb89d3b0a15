//! What every page has: its style, its script, the policy that allows only those, and its file.

use std::borrow::Borrow;
use std::fs::File;
use std::io::{BufWriter, IntoInnerError};
use std::path::Path;

use askama::Template;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::io::{Staging, files, publish};
use crate::platform::{self, Access};
use crate::{At, Control, Error, Reason, Result};

/// Near the start of every page.
const MARK: &str = r#"<meta name="generator" content="hotmem"#;

pub(super) struct Frame {
    pub(super) title: String,
    pub(super) style: String,
    pub(super) script: String,
    pub(super) policy: String,
    pub(super) written: String,
}

impl Frame {
    pub(super) fn new(title: String, script: &str) -> Self {
        // A browser hashes these without the carriage returns of a Windows checkout.
        let [style, script] = [include_str!("templates/page.css"), script].map(|text| text.replace('\r', ""));
        let hash = |text: &str| format!("'sha256-{}'", base64_simd::STANDARD.encode_to_string(Sha256::digest(text)));
        let policy = format!(
            "default-src 'none'; style-src {}; script-src {}; img-src data:; base-uri 'none'; form-action 'none'",
            hash(&style),
            if script.is_empty() { "'none'".to_owned() } else { hash(&script) }
        );
        Self { title, style, script, policy, written: minute(Timestamp::now()) }
    }
}

/// The place of a page that is being made.
pub(super) struct PageFile(Staging);

impl PageFile {
    /// Fails if anything but an earlier page is at `path`.
    pub(super) fn open(path: &Path, control: &Control) -> Result<Self> {
        let staging = Staging::acquire(&publish::resolve(path)?, control)?;
        let is_page = |start: Vec<u8>| start.is_empty() || String::from_utf8_lossy(&start).contains(MARK);
        let target = staging.target();
        if target.exists() && !(target.is_file() && is_page(files::read_start(target, 256).at(path)?)) {
            return Err(Error::refuse(Reason::OutputOccupied, path, "not replaced, because it is no page of hotmem's"));
        }
        Ok(Self(staging))
    }

    pub(super) fn publish(self, page: &impl Template, access: Access) -> Result<()> {
        let write = || {
            let mut file = BufWriter::with_capacity(1 << 16, File::create(self.0.output())?);
            Template::write_into(page, &mut file)?;
            platform::sync(&file.into_inner().map_err(IntoInnerError::into_error)?)
        };
        write().at(self.0.target())?;
        self.0.replace(access)
    }
}

pub(super) fn minute(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

/// As in `12,345`.
pub(super) fn grouped(number: impl Borrow<u64>) -> String {
    let number = number.borrow();
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

/// A name such as `in_progress`, as words.
pub(super) fn words(name: impl ToString) -> String {
    name.to_string().replace('_', " ")
}
