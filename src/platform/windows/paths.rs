//! What a name or a path means to the system.

use std::path::{Component, Path, Prefix};

/// `NUL` is a device, `a:b` a stream of `a`, and a final dot or space is dropped. dunce shortens no path with such a name.
pub(crate) fn is_plain_name(name: &str) -> bool {
    let verbatim = format!(r"\\?\C:\{name}");
    matches!(name, "" | ".") || dunce::simplified(Path::new(&verbatim)).as_os_str().len() < verbatim.len()
}

pub(crate) fn share_of(path: &Path) -> Option<String> {
    let Component::Prefix(prefix) = path.components().next()? else { return None };
    let share = match prefix.kind() {
        Prefix::Disk(_) | Prefix::VerbatimDisk(_) => return None,
        Prefix::UNC(host, share) | Prefix::VerbatimUNC(host, share) => {
            format!(r"\\{}\{}", host.display(), share.display())
        }
        // `\\?\GLOBALROOT` and `\\.\UNC` lead anywhere.
        Prefix::Verbatim(_) | Prefix::DeviceNS(_) => prefix.as_os_str().display().to_string(),
    };
    Some(share.to_lowercase())
}

/// A URI has a slash before its drive.
pub(crate) fn path_in_uri(rest: &str) -> &str {
    rest.strip_prefix('/').filter(|path| path.get(1..2) == Some(":")).unwrap_or(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_streams_and_trimmed_names_are_not_plain() {
        for name in ["NUL", "con.txt", "COM1", "a:b", "a.", "a ", ".. "] {
            assert!(!is_plain_name(name), "{name}");
        }
        for name in ["memories.jsonl", "console", ".hidden", "é", ".", ""] {
            assert!(is_plain_name(name), "{name}");
        }
    }

    #[test]
    fn a_share_is_the_same_however_it_is_written() {
        let share = |path| share_of(Path::new(path));
        for path in [r"\\Host\Docs\a", "//host/docs", r"\\?\UNC\host\docs\b"] {
            assert_eq!(share(path).as_deref(), Some(r"\\host\docs"));
        }
        assert!([r"\\.\pipe\a", r"\\?\GLOBALROOT\a"].map(share).iter().all(Option::is_some));
        assert!([r"C:\a", r"\\?\C:\a", r"\a", "a"].map(share).iter().all(Option::is_none));
    }

    #[test]
    fn a_drive_loses_its_slash() {
        assert_eq!(["/C:/a", "C:/a", "/a"].map(path_in_uri), ["C:/a", "C:/a", "/a"]);
    }
}
