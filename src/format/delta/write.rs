//! Writes the files of a delta.

use serde_json::{Map, Value, json};
use sha2::{Digest as _, Sha256};

use super::claims::FINGERPRINT_VERSION;
use super::{Claims, FORMAT, PAYLOADS};
use crate::Result;
use crate::format::jsonl::gzip::Packer;
use crate::format::manifest::Files;
use crate::format::pipeline::Verified;
use crate::format::record::json;
use crate::format::record::tombstone::Tombstone;
use crate::format::{ContainerWriter, Part, manifest, tombstones};
use crate::io::Digest;

/// How much text is gathered before it is written.
const BUFFER_BYTES: usize = 1 << 20;

pub(crate) struct Writer {
    container: ContainerWriter,
    payload: Part,
    text: Vec<u8>,
    /// With the digest of the text.
    gzip: Option<(Packer, Sha256)>,
}

impl Writer {
    pub(crate) fn create(container: ContainerWriter, gzip: bool) -> Result<Self> {
        Ok(Self { payload: container.create()?, container, text: Vec::new(), gzip: gzip.then(Default::default) })
    }

    /// `write` appends whole lines.
    pub(crate) fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        write(&mut self.text);
        if self.text.len() >= BUFFER_BYTES { self.flush(false) } else { Ok(()) }
    }

    fn flush(&mut self, is_last: bool) -> Result<()> {
        let mut bytes = std::mem::take(&mut self.text);
        if let Some((packer, hasher)) = &mut self.gzip {
            let text = std::mem::take(&mut bytes);
            hasher.update(&text);
            packer.pack(&text, &mut bytes);
            if is_last {
                packer.pack_member(b"", &mut bytes);
            }
        }
        self.payload.write(&bytes)
    }

    /// Ends the payload.
    pub(crate) fn finish(mut self, _: &Verified, forgotten: &[Tombstone]) -> Result<Written> {
        self.flush(true)?;
        let name = PAYLOADS[usize::from(self.gzip.is_some())];
        let mut entry = self.payload.finish(name)?;
        entry.decompressed_sha256 = self.gzip.map(|(_, hasher)| Digest::from(hasher).to_string());
        let mut files = Files::from([(name.to_owned(), entry)]);
        if !forgotten.is_empty() {
            files.insert(tombstones::FILE.to_owned(), tombstones::write(&self.container, forgotten)?);
        }
        Ok(Written { container: self.container, files, more: Map::new() })
    }
}

/// A delta that has its operations, and still needs its manifest.
pub(crate) struct Written {
    container: ContainerWriter,
    pub(crate) files: Files,
    /// Keys for the manifest that are not the format's own.
    pub(crate) more: Map<String, Value>,
}

impl Written {
    /// `base` is the text of the base's manifest.
    pub(crate) fn write_manifest(self, claims: &Claims, base: &str) -> Result<()> {
        let of_base =
            |key| json::member(base, key).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let mut content = json!(claims);
        content["base"]["package_format"] = of_base("format");
        for (key, value) in [
            ("format", json!(FORMAT)),
            ("schema_version", json!(1)),
            ("fingerprint_version", json!(FINGERPRINT_VERSION)),
            ("hotmem_version", json!(crate::VERSION)),
            ("source", json!({"kind": "hotmem-dump"})),
            ("embedding", of_base("embedding")),
            ("files", json!(self.files)),
        ] {
            content[key] = value;
        }
        self.more.into_iter().for_each(|(key, value)| content[key] = value);
        self.container.put_manifest(&manifest::encode(&content, self.container.shown())?)
    }
}
