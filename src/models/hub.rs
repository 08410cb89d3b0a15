//! Fetches a model's files from the Hugging Face hub, and resumes where an earlier run stopped.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::cache::{user_caches, variable};
use super::catalog::{self, FILES};
use super::published::{Published, SETTINGS};
use crate::finding::excerpt;
use crate::io::{files, with_suffix};
use crate::{At, Control, Error, Finding, Phase, Reason, Result, platform};

const HUB: &str = "https://huggingface.co";
const MOST_FILE_BYTES: u64 = 4 << 30;
/// How often a transfer that breaks off is taken up again in one run.
const ATTEMPTS: usize = 3;

/// One revision of a model on the hub.
pub(super) struct Remote {
    repository: String,
    revision: String,
    /// Each with its SHA-256, if that is known.
    files: Vec<(&'static str, Option<String>)>,
}

/// What the hub says of a revision.
#[derive(Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    rfilename: String,
    lfs: Option<Large>,
}

#[derive(Deserialize)]
struct Large {
    sha256: String,
}

impl Remote {
    /// `wanted` is `OWNER/NAME`, and may end in `@REVISION`.
    pub(super) fn find(wanted: &str) -> Result<Self> {
        if let Some(pinned) = catalog::ALL.into_iter().find(|pinned| pinned.name() == wanted) {
            let files = FILES.into_iter().zip(pinned.digests.map(|digest| Some(digest.into()))).collect();
            return Ok(Self { repository: pinned.repository.into(), revision: pinned.revision.into(), files });
        }
        let (repository, revision) = wanted.split_once('@').unwrap_or((wanted, "main"));
        if !repository.split_once('/').is_some_and(|(owner, name)| [owner, name, revision].into_iter().all(is_plain)) {
            let known = catalog::ALL.map(|pinned| pinned.repository.rsplit('/').next().unwrap_or_default()).join(", ");
            let message = format!("{:?} is no folder, no OWNER/NAME on the hub, and none of {known}", excerpt(wanted));
            return Err(Finding::new(Reason::NotFound, message).into());
        }
        let path = format!("api/models/{repository}/revision/{revision}?blobs=true");
        let text = get(&path, 0)?.body_mut().read_to_string().map_err(|error| not_fetched(&path, error))?;
        let listing: Listing = serde_json::from_str(&text).map_err(|error| not_fetched(&path, error))?;
        if listing.sha.len() != 40 || !listing.sha.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(not_fetched(&path, "the hub names no commit"));
        }
        let mut files = Vec::new();
        for name in SETTINGS.into_iter().chain(FILES) {
            match listing.siblings.iter().find(|listed| listed.rfilename == name) {
                Some(listed) => files.push((name, listed.lfs.as_ref().map(|large| large.sha256.clone()))),
                None if FILES.contains(&name) => {
                    return Err(super::unusable(Path::new(repository), format!("it has no {name}")));
                }
                None => {}
            }
        }
        Ok(Self { repository: repository.into(), revision: listing.sha, files })
    }

    pub(super) fn name(&self) -> String {
        format!("{}@{}", self.repository, self.revision)
    }

    /// The checked files: in the cache of the hub's own clients if that has them, else in `downloads`.
    pub(super) fn fetch(&self, downloads: &Path, control: &Control) -> Result<Published> {
        if let Some(folder) =
            self.snapshot().filter(|folder| self.files.iter().all(|(name, _)| folder.join(name).is_file()))
        {
            let published = Published::open(&folder, control)?;
            if self.differing(&published).is_none() {
                return Ok(published);
            }
        }
        for (name, _) in &self.files {
            let path = format!("{}/resolve/{}/{name}", self.repository, self.revision);
            download(&path, &downloads.join(name), control)?;
        }
        let published = Published::open(downloads, control)?;
        let Some(name) = self.differing(&published) else { return Ok(published) };
        fs::remove_dir_all(downloads).at(downloads)?;
        let message = format!("{name} of {} does not have the expected SHA-256, and was thrown away", self.repository);
        Err(Finding::new(Reason::ModelNotFetched, message).into())
    }

    fn snapshot(&self) -> Option<PathBuf> {
        let home = || variable("HF_HOME").or_else(|| Some(user_caches()?.join("huggingface")));
        let cache = variable("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub")))?;
        Some(cache.join(format!("models--{}/snapshots/{}", self.repository.replace('/', "--"), self.revision)))
    }

    /// The first file that has another digest than it should.
    fn differing(&self, published: &Published) -> Option<&'static str> {
        let expected = |name| self.files.iter().find(|(listed, _)| *listed == name)?.1.as_ref();
        let mut all = FILES.into_iter().zip(&published.digests);
        all.find(|&(name, digest)| expected(name).is_some_and(|hex| !digest.is(hex))).map(|(name, _)| name)
    }
}

/// Whether the text can be one segment of an address, and of a path.
fn is_plain(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// Fetches a file that is not there yet, or the rest of it.
fn download(path: &str, to: &Path, control: &Control) -> Result<()> {
    if to.exists() {
        return Ok(());
    }
    let part = with_suffix(to, ".part");
    fs::create_dir_all(files::folder_of(to)).at(to)?;
    let mut file = File::options().create(true).append(true).open(&part).at(&part)?;
    for attempt in 1.. {
        let start = file.metadata().at(&part)?.len();
        let response = get(path, start)?;
        if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            break;
        }
        let start = if response.status() == StatusCode::PARTIAL_CONTENT { start } else { 0 };
        if start == 0 {
            File::create(&part).at(&part)?;
        }
        control.begin(Phase::Fetching, response.body().content_length().map_or(0, |rest| start.saturating_add(rest)));
        control.advance(start)?;
        let body = response.into_body().into_with_config().limit(MOST_FILE_BYTES).reader();
        match copy(body, |block| file.write_all(block).at(&part).and_then(|()| control.advance(block.len() as u64)))? {
            Ok(()) => break,
            Err(error) if attempt == ATTEMPTS => return Err(not_fetched(path, error)),
            Err(_) => control.check()?,
        }
    }
    drop(file);
    platform::rename(&part, to).at(to)
}

/// Writes each block as it arrives. The inner error is that of the connection.
fn copy(mut body: impl Read, mut write: impl FnMut(&[u8]) -> Result<()>) -> Result<std::io::Result<()>> {
    let mut block = vec![0; 1 << 16];
    loop {
        match body.read(&mut block) {
            Ok(0) => return Ok(Ok(())),
            Ok(count) => write(&block[..count])?,
            Err(error) => return Ok(Err(error)),
        }
    }
}

/// Asks the hub for `path`, from the byte `start` on. It follows the variables of the hub's own clients.
fn get(path: &str, start: u64) -> Result<Response<Body>> {
    let text = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    if text("HF_HUB_OFFLINE").is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase())) {
        return Err(not_fetched(path, "HF_HUB_OFFLINE is set"));
    }
    let patience = text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok()).unwrap_or(30);
    let patience = Some(Duration::from_secs(patience.into()));
    #[allow(deprecated, reason = "the other provider is a large C library, and what is fetched is public")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider.into());
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(format!("hotmem/{}", crate::VERSION))
        .http_status_as_error(false)
        .timeout_connect(patience)
        .timeout_per_read(patience);

    let endpoint = text("HF_ENDPOINT").unwrap_or_else(|| HUB.into());
    let mut request = config.build().new_agent().get(format!("{}/{path}", endpoint.trim_end_matches('/')));
    if let Some(token) = text("HF_TOKEN") {
        request = request.header("Authorization", format!("Bearer {}", token.trim()));
    }
    if start > 0 {
        request = request.header("Range", format!("bytes={start}-"));
    }
    let response = request.call().map_err(|error| not_fetched(path, error))?;
    match response.status() {
        StatusCode::OK => Ok(response),
        StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE if start > 0 => Ok(response),
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => {
            Err(not_fetched(path, format!("the hub has no such model, or needs HF_TOKEN for it ({status})")))
        }
        status => Err(not_fetched(path, format!("the hub answered {status}"))),
    }
}

fn not_fetched(path: &str, why: impl std::fmt::Display) -> Error {
    Finding::new(Reason::ModelNotFetched, format!("cannot fetch {path}: {why}")).into()
}
