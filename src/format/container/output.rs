//! Where a package goes: a folder, an archive or a pipe. Every writer publishes through here.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::replace::ExistingOutput;
use super::writer::{Archive, ContainerWriter};
use super::{archive, tar_gz};
use crate::format::Format;
use crate::io::publish::WritebackFile;
use crate::io::{Append, CancellableFile, Staging, files, pipe, publish, relay};
use crate::platform::Access;
use crate::sealing::encrypt::Encryption;
use crate::sealing::signing::SigningKey;
use crate::sealing::{PIPE, Seal, encrypt};
use crate::{At, Control, Error, Reason, Result, platform};

/// What an output is, as its name says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OutputKind {
    /// A folder, or a JSONL file.
    Bare,
    Tar,
    TarGz,
    TarAge,
}

impl OutputKind {
    fn of(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let endings =
            [(".tar", Self::Tar), (".tar.gz", Self::TarGz), (".tgz", Self::TarGz), (".tar.age", Self::TarAge)];
        let is_other_archive =
            name.ends_with(".zip") || archive::FOREIGN.iter().any(|(ending, _)| name.ends_with(ending));
        match endings.into_iter().find(|(ending, _)| name.ends_with(ending)) {
            Some((_, kind)) => Ok(kind),
            None if name.ends_with(".age") => Err(Error::usage(ENCRYPTED_NAME)),
            None if is_other_archive && !path.is_dir() => {
                Err(Error::usage("a package in one file has a name that ends in .tar, .tar.gz or .tar.age"))
            }
            None => Ok(Self::Bare),
        }
    }

    /// A name never promises encryption that is not there, and encryption is never left out.
    fn choose(path: &Path, target: Option<&Path>, seal: &Seal) -> Result<Self> {
        let encrypts = seal.passphrase || !seal.recipients.is_empty();
        if seal.passphrase && !seal.recipients.is_empty() {
            return Err(Error::usage("a package is encrypted to recipients or with a passphrase, not both"));
        }
        let Some(target) = target else { return Ok(if encrypts { Self::TarAge } else { Self::Tar }) };
        // The name that a link leads to counts too.
        match (Self::of(path)?, Self::of(target)?) {
            (Self::TarAge, _) | (Self::Bare, Self::TarAge) => Ok(Self::TarAge),
            (_, Self::TarAge) => Err(Error::usage("the output is a link to a .tar.age file; name that file")),
            _ if encrypts => Err(Error::usage(ENCRYPTED_NAME)),
            (Self::Bare, kind) | (kind, _) => Ok(kind),
        }
    }
}

const ENCRYPTED_NAME: &str = "an encrypted package is one file, with a name that ends in .tar.age, or - for a pipe";

/// For an output that is no package, and so cannot be what a name with `.age` promises.
pub(crate) fn check_plain_name(target: &Path) -> Result<()> {
    if files::has_extension(target, &["age"]) {
        return Err(Error::usage("this output cannot be encrypted, so its name may not end in .age"));
    }
    Ok(())
}

/// The right to write one output. Dropping it publishes nothing and leaves nothing.
pub(crate) struct Destination {
    container: ContainerWriter,
    pub(in crate::format) format: Format,
    kind: OutputKind,
    encryption: Option<Encryption>,
    /// For the header of an encrypted snapshot: what the next one needs to know of it.
    pub(in crate::format) summary_mark: Option<String>,
    /// `None` for standard output.
    staged: Option<(Staging, ExistingOutput)>,
}

impl Destination {
    /// The absolute path that writing to `path` would change, or `None` for standard output.
    pub(crate) fn target_of(path: &Path, seal: &Seal) -> Result<Option<PathBuf>> {
        if seal.stdout && path == Path::new(PIPE) { Ok(None) } else { publish::resolve(path).map(Some) }
    }

    /// Reads the keys, and waits for the lock on the target. The output may not be or hold any of `inputs`.
    pub(crate) fn open(path: &Path, format: Format, seal: &Seal, inputs: &[&Path], control: &Control) -> Result<Self> {
        let target = Self::target_of(path, seal)?;
        let kind = OutputKind::choose(path, target.as_deref(), seal)?;
        if format == Format::Jsonl && (kind != OutputKind::Bare || seal.sign_key.is_some()) {
            let message = "a JSONL file has no manifest, and cannot be signed or archived; write a package";
            return Err(Error::usage(message));
        }
        match &target {
            Some(target) => check_not_input(target, inputs, seal)?,
            None if io::stdout().is_terminal() => {
                return Err(Error::usage("- writes an archive to a pipe, and standard output is a terminal"));
            }
            None => {}
        }
        let key = seal.sign_key.as_deref().map(|key| SigningKey::read(key, seal.prompt.as_ref())).transpose()?;
        let encryption = (kind == OutputKind::TarAge).then(|| Encryption::of(seal, path)).transpose()?;
        let mut staged = None;
        if let Some(target) = &target {
            let staging = Staging::acquire(target, control)?;
            staged = Some((staging, ExistingOutput::new(target, format, kind, encryption.as_ref(), control)?));
        }
        let shown = target.as_deref().unwrap_or(path);
        let container = match (&staged, kind) {
            (Some((staging, _)), OutputKind::Bare) if format == Format::Jsonl => ContainerWriter::file(staging),
            (Some((staging, _)), OutputKind::Bare) => ContainerWriter::signed_folder(&staging.output(), shown, key)?,
            (Some((staging, _)), OutputKind::Tar) => {
                ContainerWriter::archive(File::create(staging.output()).at(shown)?, true, shown, key)
            }
            // Plaintext gets no name, and does not touch the target's disk. A pipe gets nothing until all is there.
            _ => ContainerWriter::archive(files::nameless()?.0, false, shown, key),
        };
        Ok(Self { container, format, kind, encryption, summary_mark: None, staged })
    }

    /// For an archive that [`Destination::write_to`] hands to a caller who stores it.
    pub(crate) fn unnamed(
        shown: &Path,
        format: Format,
        key: Option<SigningKey>,
        encryption: Option<Encryption>,
    ) -> Result<Self> {
        let container = ContainerWriter::archive(files::nameless()?.0, false, shown, key);
        let kind = if encryption.is_some() { OutputKind::TarAge } else { OutputKind::Tar };
        Ok(Self { container, format, kind, encryption, summary_mark: None, staged: None })
    }

    pub(crate) fn write_to(self, write: Append<'_>, control: &Control) -> Result<()> {
        self.container.close(|archive| self.encode(archive, write, control))
    }

    pub(crate) fn container(&self) -> ContainerWriter {
        self.container.clone()
    }

    /// What the output will replace.
    pub(crate) fn existing(&self) -> Option<&ExistingOutput> {
        self.staged.as_ref().map(|(_, existing)| existing)
    }

    /// Puts the finished package in place, for at most `access` to read. Returns its absolute path, or `-`.
    pub(crate) fn publish(self, access: Access, control: &Control) -> Result<PathBuf> {
        self.container.close(|archive| self.send(archive, control))?;
        if let Some((staging, existing)) = self.staged {
            existing.check_again(control)?;
            control.check()?;
            staging.replace(access)?;
        }
        Ok(self.container.shown().to_owned())
    }

    fn send(&self, archive: &Archive, control: &Control) -> Result<()> {
        let shown = self.container.shown();
        match &self.staged {
            Some(_) if self.kind == OutputKind::Tar => platform::sync(&archive.file).at(shown),
            Some((staging, _)) => {
                let mut file =
                    File::create(staging.output()).and_then(|file| WritebackFile::new(file, true)).at(shown)?;
                self.encode(archive, &mut |block| file.write_all(block).at(shown), control)?;
                file.sync().at(shown)
            }
            None => {
                let mut pipe =
                    platform::duplicate(io::stdout()).and_then(|file| CancellableFile::new(file, control)).at(shown)?;
                self.encode(archive, &mut |block| pipe.write_all(block).at(shown), control)
                    .map_err(pipe::explain(control))
            }
        }
    }

    fn encode(&self, archive: &Archive, write: Append<'_>, control: &Control) -> Result<()> {
        let shown = self.container.shown();
        if let Some(encryption) = &self.encryption {
            let mut marks = vec![encrypt::format_mark(self.format.name())];
            if archive.has_attachments {
                marks.push(encrypt::ATTACHMENTS_MARK.to_owned());
            }
            marks.extend(self.summary_mark.clone());
            encryption.encrypt(&archive.file, marks, shown, write, control)
        } else if self.kind == OutputKind::TarGz {
            tar_gz::compress(&archive.file, shown, write, control)
        } else {
            relay::copy(&archive.file, shown, write, control)
        }
    }
}

fn check_not_input(target: &Path, inputs: &[&Path], seal: &Seal) -> Result<()> {
    let recipients = seal.recipients.iter().filter_map(|argument| encrypt::recipient_file(argument));
    for input in inputs.iter().map(|&input| input.to_owned()).chain(seal.sign_key.clone()).chain(recipients) {
        if platform::real_path(&input).is_ok_and(|input| input.starts_with(target)) {
            let message = format!("the output is the input {}, or holds it", input.display());
            return Err(Error::refuse(Reason::OutputIsInput, target, message));
        }
    }
    Ok(())
}
