//! A prefix in a bucket of S3, Google Cloud Storage or Azure, for callers that block.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::path::Path as Key;
use object_store::{ClientConfigKey, Error as Failure, ObjectStore, ObjectStoreExt, PutPayload, RetryConfig};
use tokio::runtime::Runtime;

use super::storage::Object;
use super::{Span, files};
use crate::{At, Control, Error, Reason, Result};

/// A larger object goes in parts of this size, of which S3 takes 10,000.
const PART_BYTES: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 3;
/// The client repeats what the service says to repeat. It gives up on a connection that broke while it was not safe
/// to ask again, which here it always is.
const ATTEMPTS: usize = 3;

/// For each scheme, the variables that together are a way to sign in. Without one the client would ask the cloud's
/// metadata address, whatever machine has it here.
const CREDENTIALS: [(&str, &[&str]); 3] = [
    (
        "s3",
        &[
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            "AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN",
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI and AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
            "AWS_METADATA_ENDPOINT",
        ],
    ),
    (
        "gs",
        &[
            "GOOGLE_APPLICATION_CREDENTIALS",
            "GOOGLE_SERVICE_ACCOUNT",
            "GOOGLE_SERVICE_ACCOUNT_KEY",
            "GCE_METADATA_HOST",
        ],
    ),
    (
        "az",
        &[
            "AZURE_STORAGE_ACCOUNT_KEY",
            "AZURE_STORAGE_SAS_TOKEN",
            "AZURE_CLIENT_ID and AZURE_TENANT_ID and AZURE_CLIENT_SECRET",
            "AZURE_CLIENT_ID and AZURE_TENANT_ID and AZURE_FEDERATED_TOKEN_FILE",
            "AZURE_CREDENTIAL_TYPE",
        ],
    ),
];

pub(crate) struct Bucket {
    url: String,
    prefix: Key,
    client: Box<dyn ObjectStore>,
    runtime: Runtime,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn client(scheme: &str, bucket: &str) -> Result<Box<dyn ObjectStore>, Failure> {
    let retry = RetryConfig { max_retries: 5, ..RetryConfig::default() };
    // A part must fit through a slow line. Plain HTTP is used only for an endpoint that the user has spelled so.
    let timeout = variable("HOTMEM_BUCKET_TIMEOUT").unwrap_or("5m".into());
    let settings = [(ClientConfigKey::Timeout, timeout), (ClientConfigKey::AllowHttp, "true".into())].into_iter();
    Ok(match scheme {
        "s3" => {
            let builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_disable_bulk_delete(true);
            let builder =
                settings.fold(builder, |to, (key, value)| to.with_config(AmazonS3ConfigKey::Client(key), value));
            Box::new(builder.with_retry(retry).build()?)
        }
        "gs" => {
            let builder = GoogleCloudStorageBuilder::from_env().with_bucket_name(bucket);
            let builder =
                settings.fold(builder, |to, (key, value)| to.with_config(GoogleConfigKey::Client(key), value));
            Box::new(builder.with_retry(retry).build()?)
        }
        _ => {
            let builder = MicrosoftAzureBuilder::from_env().with_container_name(bucket);
            let builder = settings.fold(builder, |to, (key, value)| to.with_config(AzureConfigKey::Client(key), value));
            Box::new(builder.with_retry(retry).build()?)
        }
    })
}

impl Bucket {
    /// Takes its settings from the environment, and sends no request yet.
    pub(super) fn connect(url: &str) -> Result<Self> {
        let (scheme, rest) = url.trim_end_matches('/').split_once("://").unwrap_or_default();
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = !bucket.is_empty() && bucket.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
        let Some(prefix) = Key::parse(prefix).ok().filter(|_| is_name) else {
            return Err(Error::usage("a bucket's URL is s3://BUCKET/PATH, with no login, no port and no empty part"));
        };
        let (url, shown) = (format!("{scheme}://{rest}"), Path::new(url));
        let ways = CREDENTIALS.iter().find(|(known, _)| *known == scheme).map_or(&[][..], |(_, ways)| ways);
        if !ways.iter().any(|way| way.split(" and ").all(|name| variable(name).is_some())) {
            return Err(Error::refuse(Reason::NoCredentials, shown, format!("set {}", ways.join(", or "))));
        }
        // The program around this library may have chosen its own.
        #[allow(deprecated, reason = "the other provider is a large C library")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = client(scheme, bucket).map_err(|failure| refusal(&failure, shown))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().at(shown)?;
        Ok(Self { url, prefix, client, runtime })
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    fn key(&self, name: &str) -> Result<Key, Failure> {
        Ok(Key::parse(format!("{}/{name}", self.prefix))?)
    }

    fn refusal(&self, failure: &Failure, name: &str) -> Error {
        refusal(failure, Path::new(format!("{}/{name}", self.url).trim_end_matches('/')))
    }

    /// Runs `work` until it ends or the caller cancels.
    fn run<T>(&self, work: impl Future<Output = Result<T>>, control: &Control) -> Result<T> {
        let cancelled = async {
            while control.check().is_ok() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        self.runtime.block_on(async {
            tokio::select! {
                outcome = work => outcome,
                () = cancelled => Err(Error::Interrupted),
            }
        })
    }

    pub(super) fn list(&self, control: &Control) -> Result<Vec<Object>> {
        let list = repeat(async || self.client.list(Some(&self.prefix)).try_collect::<Vec<_>>().await);
        let found = self.run(async { list.await.map_err(|failure| self.refusal(&failure, "")) }, control)?;
        let objects = found.iter().filter_map(|object| {
            let parts =
                Vec::from_iter(object.location.prefix_match(&self.prefix)?.map(|part| part.as_ref().to_owned()));
            Some(Object { name: parts.join("/"), size: object.size })
        });
        // Consoles and some servers stand in for a folder with an empty object.
        Ok(objects.filter(|object| object.size > 0).collect())
    }

    /// Into a nameless file.
    pub(super) fn download(&self, name: &str, control: &Control) -> Result<Option<File>> {
        let (mut file, folder) = files::nameless()?;
        let refuse = |failure| self.refusal(&failure, name);
        let key = &self.key(name).map_err(refuse)?;
        let work = async {
            let size = match repeat(async || self.client.head(key).await).await {
                Err(Failure::NotFound { .. }) => return Ok(false),
                found => found.map_err(refuse)?.size,
            };
            let get =
                |start| repeat(async move || self.client.get_range(key, start..size.min(start + PART_BYTES)).await);
            let mut parts = stream::iter((0..size).step_by(PART_BYTES as usize)).map(get).buffered(PARTS_AT_ONCE);
            while let Some(part) = parts.next().await {
                file.write_all(&part.map_err(refuse)?).at(&folder)?;
            }
            Ok(true)
        };
        let is_there = self.run(work, control)?;
        file.rewind().at(&folder).map(|()| is_there.then_some(file))
    }

    pub(super) fn upload(&self, name: &str, bytes: &Span, control: &Control) -> Result<()> {
        let (size, part_bytes) = (bytes.len(), PART_BYTES.max(bytes.len().div_ceil(MOST_PARTS)));
        let part = |start: u64| {
            let mut part = vec![0; part_bytes.min(size - start) as usize];
            let read = bytes.part(start, part_bytes).read_exact(&mut part);
            read.map(|()| PutPayload::from(part))
                .map_err(|error| Failure::Generic { store: "file", source: error.into() })
        };
        let send = repeat(async || {
            let key = self.key(name)?;
            if size <= part_bytes {
                return self.client.put(&key, part(0)?).await;
            }
            let mut upload = self.client.put_multipart(&key).await?;
            let parts =
                stream::iter((0..size).step_by(part_bytes as usize)).map(|start| Ok(upload.put_part(part(start)?)));
            let sent = match parts.try_buffer_unordered(PARTS_AT_ONCE).try_collect::<()>().await {
                Ok(()) => upload.complete().await,
                Err(failure) => Err(failure),
            };
            if sent.is_err() {
                // Parts that stay are invisible, and a lifecycle rule of the bucket removes them.
                let _ = upload.abort().await;
            }
            sent
        });
        self.run(async { send.await.map(drop).map_err(|failure| self.refusal(&failure, name)) }, control)
    }

    pub(super) fn delete(&self, name: &str, control: &Control) -> Result<()> {
        let work = async {
            match repeat(async || self.client.delete(&self.key(name)?).await).await {
                Ok(()) | Err(Failure::NotFound { .. }) => Ok(()),
                Err(failure) => Err(self.refusal(&failure, name)),
            }
        };
        self.run(work, control)
    }
}

async fn repeat<T>(request: impl AsyncFn() -> Result<T, Failure>) -> Result<T, Failure> {
    for _ in 1..ATTEMPTS {
        match request().await {
            Err(Failure::Generic { .. }) => {}
            outcome => return outcome,
        }
    }
    request().await
}

fn refusal(failure: &Failure, path: &Path) -> Error {
    let reason = match failure {
        Failure::PermissionDenied { .. } | Failure::Unauthenticated { .. } => Reason::NoCredentials,
        _ => Reason::BucketFailed,
    };
    // The innermost cause says why a connection failed.
    let causes = std::iter::successors(Some(failure as &dyn std::error::Error), |error| error.source());
    let (message, cause) = (failure.to_string(), causes.last().map(ToString::to_string).unwrap_or_default());
    Error::refuse(reason, path, if message.contains(&cause) { message } else { format!("{message}: {cause}") })
}
