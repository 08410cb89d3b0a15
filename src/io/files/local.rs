//! Tells a path from the address of something on another machine.

use std::net::Ipv4Addr;
use std::path::Path;

use crate::{Error, Reason, Result};

/// Refuses a URL or `user@host:path`, which the system would take for a folder such as `s3:`.
/// Every verb checks its paths so. With `./` before it, any name is local.
pub fn check_local_path(path: &Path) -> Result<()> {
    if is_remote(&path.to_string_lossy()) {
        return Err(Error::refuse(Reason::NotLocal, path, "this is an address, and not a local path"));
    }
    Ok(())
}

pub(crate) fn is_remote(text: &str) -> bool {
    // Only a colon in the first part of a relative path can make it an address.
    let first = text.split(['/', '\\']).next().unwrap_or_default();
    let Some((before, after)) = first.split_once(':') else { return false };
    // One letter is a drive.
    if before.chars().count() == 1 {
        return false;
    }
    let is_url = first.ends_with(':') || after == "~";
    // A name with a time in it, such as `brain@2027-01-04T10:30`, has no host.
    let is_host = |host: &str| {
        host.parse::<Ipv4Addr>().is_ok() || !host.chars().all(|c| c.is_ascii_digit() || "-_. T".contains(c))
    };
    let has_login =
        first.split_once('@').and_then(|(_, rest)| rest.split_once(':')).is_some_and(|(host, _)| is_host(host));
    is_url || has_login
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_told_from_paths() {
        let urls =
            "s3://b/k.tar S3://b s3:/b gs://b https://h/p git+ssh://h/p file:///a sqlite:///a.db rest:https://h/p";
        let logins =
            "me@host:a.tar me@host: me@nas1:2027/a me@10.0.0.1:a me@[::1]:a me@1and1.example:a nas:/srv/a nas:~/a";
        for address in urls.split(' ').chain(logins.split(' ')) {
            assert!(is_remote(address), "{address}");
        }
        let plain = r"a.tar - ./s3://b /s3://b a/me@host:b me@host.tar C:\a C:/a C://a C:a@b:c \\?\C:\a \\host\share";
        let timed = "brain-2027-01-04T10:30:00.tar brain@2027-01-04T10:30.tar 10:30/a notes:v2 :memory";
        for path in plain.split(' ').chain(timed.split(' ')) {
            assert!(!is_remote(path), "{path}");
        }
    }
}
