//! Whole files under names, in a folder or in a bucket.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

#[cfg(feature = "buckets")]
use super::bucket::Bucket;
use super::publish::WritebackFile;
use super::{Append, Staging, files, publish};
use crate::platform::Access;
use crate::{At, Control, Error, Reason, Result, platform};

/// Whether this is the URL of something in a bucket.
pub(crate) fn is_bucket(path: &Path) -> bool {
    let scheme = path.to_str().and_then(|text| text.split_once("://")).map(|(scheme, _)| scheme);
    matches!(scheme, Some("s3" | "gs" | "az"))
}

/// A file. Its name has `/` between its parts.
pub(crate) struct Object {
    pub(crate) name: String,
    pub(crate) size: u64,
}

pub(crate) enum Storage {
    Folder(PathBuf),
    #[cfg(feature = "buckets")]
    Bucket(Box<Bucket>),
}

impl Storage {
    /// The folder need not exist yet.
    pub(crate) fn at(location: &Path) -> Result<Self> {
        #[cfg(feature = "buckets")]
        if is_bucket(location) {
            return Ok(Self::Bucket(Box::new(Bucket::connect(&location.to_string_lossy())?)));
        }
        if location.as_os_str().is_empty() {
            return Err(Error::usage("the path is empty"));
        }
        publish::resolve(location).map(Self::Folder)
    }

    /// What holds the object at the URL `path`, and the object's name there.
    pub(crate) fn holding(path: &Path) -> Result<(Self, String)> {
        match path.to_string_lossy().trim_end_matches('/').rsplit_once('/') {
            Some((folder, name)) if is_bucket(Path::new(folder)) => Ok((Self::at(Path::new(folder))?, name.to_owned())),
            _ => Err(Error::refuse(Reason::NotFound, path, "the URL names a bucket, and nothing in it")),
        }
    }

    /// Its absolute path, or its URL.
    pub(crate) fn location(&self) -> &Path {
        match self {
            Self::Folder(folder) => folder,
            #[cfg(feature = "buckets")]
            Self::Bucket(bucket) => Path::new(bucket.url()),
        }
    }

    /// Tells it from any other, also from a bucket of the same name at another service.
    pub(crate) fn identity(&self) -> String {
        const SERVICE: [&str; 4] =
            ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT", "AZURE_STORAGE_ACCOUNT_NAME"];
        let service = SERVICE.iter().find_map(|name| std::env::var(name).ok()).filter(|_| self.is_bucket());
        format!("{} {}", self.location().display(), service.unwrap_or_default().trim_end_matches('/'))
    }

    pub(crate) fn is_bucket(&self) -> bool {
        !matches!(self, Self::Folder(_))
    }

    /// What to call a file in a message.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        if self.is_bucket() {
            format!("{}/{name}", self.location().display()).into()
        } else {
            self.location().join(name)
        }
    }

    /// Every file at the top and in the folders there, apart from the hidden ones and what desktops add.
    #[cfg_attr(not(feature = "buckets"), expect(unused_variables))]
    pub(crate) fn list(&self, control: &Control) -> Result<Vec<Object>> {
        let mut objects = match self {
            Self::Folder(folder) => list_folder(folder)?,
            #[cfg(feature = "buckets")]
            Self::Bucket(bucket) => bucket.list(control)?,
        };
        objects.retain(|object| !object.name.split('/').any(is_hidden));
        Ok(objects)
    }

    /// The bytes of a file, or `None` if it is not there.
    #[cfg_attr(not(feature = "buckets"), expect(unused_variables))]
    pub(crate) fn open(&self, name: &str, control: &Control) -> Result<Option<File>> {
        match self {
            Self::Folder(_) => files::if_present(files::open_regular(&self.path(name))).at(&self.path(name)),
            #[cfg(feature = "buckets")]
            Self::Bucket(bucket) => bucket.download(name, control),
        }
    }

    /// Adds a file to `folder`, or replaces it, wholly or not at all. `fill` writes its bytes and returns its name.
    /// A bucket has its own rules of `access`.
    pub(crate) fn put(
        &self,
        folder: &str,
        access: Access,
        fill: impl FnOnce(Append<'_>) -> Result<String>,
        control: &Control,
    ) -> Result<()> {
        match self {
            Self::Folder(root) => {
                let folder = root.join(folder);
                fs::create_dir_all(&folder).at(&folder)?;
                let staging = Staging::acquire(&folder.join("new"), control)?;
                let mut file =
                    File::create(staging.output()).and_then(|file| WritebackFile::new(file, true)).at(root)?;
                let path = root.join(fill(&mut |bytes| file.write_all(bytes).at(root))?);
                file.sync().and_then(|()| access.restrict(&staging.output())).at(&path)?;
                drop(file);
                control.check()?;
                platform::rename(&staging.output(), &path).at(&path)?;
                platform::sync_dir(&folder).and_then(|()| platform::sync_dir(root)).at(&path)
            }
            #[cfg(feature = "buckets")]
            Self::Bucket(bucket) => {
                let (mut file, temporary) = files::nameless()?;
                let name = fill(&mut |bytes| file.write_all(bytes).at(&temporary))?;
                bucket.upload(&name, &super::Span::of(file).at(&temporary)?, control)
            }
        }
    }

    /// A file that is gone already is no error.
    pub(crate) fn delete(&self, name: &str, control: &Control) -> Result<()> {
        control.check()?;
        match self {
            Self::Folder(_) => {
                let path = self.path(name);
                files::if_present(fs::remove_file(&path)).at(&path)?;
                // Files are deleted in an order that a power cut must not change.
                platform::sync_dir(files::folder_of(&path)).at(&path)
            }
            #[cfg(feature = "buckets")]
            Self::Bucket(bucket) => bucket.delete(name, control),
        }
    }
}

fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name == "lost+found" || files::is_desktop_metadata(name)
}

fn list_folder(root: &Path) -> Result<Vec<Object>> {
    let visible = |folder: &Path| {
        let mut paths = files::entries(folder)?;
        paths.retain(|path| path.file_name().is_some_and(|name| !is_hidden(&name.to_string_lossy())));
        Ok::<_, Error>(paths)
    };
    let mut objects = Vec::new();
    for top in visible(root)? {
        for path in if top.is_dir() { visible(&top)? } else { vec![top] } {
            // Another run may have deleted it since.
            let Some(metadata) = files::if_present(fs::symlink_metadata(&path)).at(&path)? else { continue };
            let name = files::with_slashes(path.strip_prefix(root).unwrap_or(&path));
            objects.push(Object { name, size: metadata.len() });
        }
    }
    Ok(objects)
}
