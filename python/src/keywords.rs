//! Keyword arguments are the command's flags. The library's options types declare those, and check them.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use hotmem::sealing::{Prompt, Seal, Trust};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyInt, PyString};

use crate::call::usage;

pub(crate) type Keywords<'py> = Bound<'py, PyDict>;

/// The keys of a call that writes.
#[derive(Args)]
pub(crate) struct SealKeys {
    #[arg(long)]
    sign_key: Option<PathBuf>,
    #[arg(long)]
    encrypt_to: Vec<String>,
}

/// The keys of a call that reads.
#[derive(Args)]
pub(crate) struct TrustKeys {
    #[arg(long)]
    signers: Option<PathBuf>,
    #[arg(long)]
    identity: Vec<PathBuf>,
}

/// Adds some flags to a command.
type Flags = fn(Command) -> Command;

pub(crate) const READS: &[Flags] = &[TrustKeys::augment_args, with_passphrase];
pub(crate) const WRITES: &[Flags] = &[SealKeys::augment_args, with_passphrase];
pub(crate) const READS_AND_WRITES: &[Flags] = &[TrustKeys::augment_args, SealKeys::augment_args, with_passphrase];

fn with_passphrase(command: Command) -> Command {
    command.arg(Arg::new("passphrase").long("passphrase"))
}

/// The keys that a call was given.
pub(crate) struct Keys(ArgMatches);

impl Keys {
    fn all<T: Clone + Send + Sync + 'static>(&self, name: &str) -> Vec<T> {
        self.0.try_get_many(name).ok().flatten().into_iter().flatten().cloned().collect()
    }

    fn prompt(&self) -> Option<Prompt> {
        self.all::<String>("passphrase").pop().map(|passphrase| Prompt::new(move |_| Ok(passphrase.clone())))
    }

    pub(crate) fn seal(&self) -> Seal {
        let (sign_key, recipients) = (self.all("sign_key").pop(), self.all("encrypt_to"));
        Seal { sign_key, recipients, prompt: self.prompt(), buckets: true, ..Seal::default() }
    }

    /// For one output, which a passphrase must encrypt unless it opens the signing key.
    pub(crate) fn seal_of_output(&self) -> Seal {
        let seal = self.seal();
        Seal { passphrase: seal.prompt.is_some() && seal.sign_key.is_none(), ..seal }
    }

    pub(crate) fn trust(&self) -> Trust {
        let (signers, identities) = (self.all("signers").pop(), self.all("identity"));
        Trust { signers, identities, prompt: self.prompt(), buckets: true, ..Trust::default() }
    }
}

pub(crate) fn parse<O: Args + FromArgMatches>(
    py: Python<'_>,
    given: Option<Keywords<'_>>,
    keys: &[Flags],
) -> PyResult<(O, Keys)> {
    let bare = O::augment_args(Command::new("hotmem").no_binary_name(true).disable_help_flag(true));
    let (command, mut words) = (keys.iter().fold(bare, |command, add| add(command)), Vec::new());
    for (name, value) in given.into_iter().flatten() {
        let name: String = name.extract()?;
        let is_named = |flag: &&Arg| flag.get_long().is_some_and(|long| long.replace('-', "_") == name);
        let unknown = || PyTypeError::new_err(format!("unexpected keyword argument '{name}'"));
        words.extend(as_words(command.get_arguments().find(is_named).ok_or_else(unknown)?, &name, &value)?);
    }
    let parsed =
        command.try_get_matches_from(words).and_then(|matches| Ok((O::from_arg_matches(&matches)?, Keys(matches))));
    parsed.map_err(|error| {
        usage(py, error.to_string().trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
    })
}

fn as_words(flag: &Arg, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Vec<OsString>> {
    let (long, wrong) =
        (flag.get_long().unwrap_or_default(), |what| PyTypeError::new_err(format!("'{name}' takes {what}")));
    let word = |value: &Bound<'_, PyAny>| {
        let mut word = OsString::from(format!("--{long}="));
        word.push(text(value).ok_or_else(|| wrong("a string, a path or a number"))?);
        Ok(word)
    };
    let is_one = text(value).is_some();
    match flag.get_action() {
        ArgAction::SetTrue => {
            let is_set = value.cast::<PyBool>().map_err(|_| wrong("True or False"))?.is_true();
            Ok(Vec::from_iter(is_set.then(|| format!("--{long}").into())))
        }
        // Each byte would pass for a number.
        _ if value.is_instance_of::<PyBytes>() || value.is_instance_of::<PyByteArray>() => {
            Err(wrong("a string, not bytes"))
        }
        ArgAction::Append if !is_one => {
            let words: Vec<OsString> = match value.cast::<PyDict>() {
                Ok(pairs) => pairs.iter().map(|(key, value)| word(&pair(&key, &value)?)).collect::<PyResult<_>>()?,
                Err(_) => value.try_iter().into_iter().flatten().map(|item| word(&item?)).collect::<PyResult<_>>()?,
            };
            // A filter that has turned out empty must not let everything through.
            if words.is_empty() { Err(wrong("one value or more")) } else { Ok(words) }
        }
        _ if value.is_none() => Ok(Vec::new()),
        _ => Ok(vec![word(value)?]),
    }
}

/// `KEY=VALUE`, with any value but a string as JSON.
fn pair<'py>(key: &Bound<'py, PyAny>, value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let value = if value.is_instance_of::<PyString>() { value.extract()? } else { crate::call::to_json(value)? };
    Ok(PyString::new(key.py(), &format!("{key}={value}")).into_any())
}

fn text(value: &Bound<'_, PyAny>) -> Option<OsString> {
    if value.is_instance_of::<PyBool>() {
        None
    } else if value.is_instance_of::<PyString>() {
        value.extract().ok()
    } else if value.is_instance_of::<PyInt>() || value.is_instance_of::<PyFloat>() {
        Some(value.to_string().into())
    } else if let Ok(time) = value.call_method0("isoformat") {
        time.extract().ok()
    } else {
        value.extract::<PathBuf>().ok().map(PathBuf::into_os_string)
    }
}
