//! Which backups a policy keeps.

use super::name::Backup;

/// How many backups of each store to keep. One can count for several periods, and the latest is always kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Keep {
    /// Keep the last N backups.
    #[cfg_attr(
        feature = "cli",
        arg(long = "keep-last", value_name = "N", default_value_t = 0, hide_default_value = true)
    )]
    pub last: u32,
    /// Keep the last backup of each of the last N hours that have one.
    #[cfg_attr(
        feature = "cli",
        arg(long = "keep-hourly", value_name = "N", default_value_t = 0, hide_default_value = true)
    )]
    pub hourly: u32,
    /// The same for days, in UTC.
    #[cfg_attr(
        feature = "cli",
        arg(long = "keep-daily", value_name = "N", default_value_t = 0, hide_default_value = true)
    )]
    pub daily: u32,
    /// The same for weeks, which end on Sunday.
    #[cfg_attr(
        feature = "cli",
        arg(long = "keep-weekly", value_name = "N", default_value_t = 0, hide_default_value = true)
    )]
    pub weekly: u32,
    /// The same for months.
    #[cfg_attr(
        feature = "cli",
        arg(long = "keep-monthly", value_name = "N", default_value_t = 0, hide_default_value = true)
    )]
    pub monthly: u32,
    /// The same for years.
    #[cfg_attr(
        feature = "cli",
        arg(long = "keep-yearly", value_name = "N", default_value_t = 0, hide_default_value = true)
    )]
    pub yearly: u32,
}

impl Keep {
    pub(super) fn keeps_all(&self) -> bool {
        *self == Self::default()
    }

    /// Those of a history's backups that are kept. Both lists are newest first.
    pub(super) fn choose<'a>(&self, backups: &[&'a Backup]) -> Vec<&'a Backup> {
        let periods = [
            (self.last.max(1), None),
            (self.hourly, Some("%F %H")),
            (self.daily, Some("%F")),
            (self.weekly, Some("%G %V")),
            (self.monthly, Some("%Y %m")),
            (self.yearly, Some("%Y")),
        ];
        let mut is_kept = vec![self.keeps_all(); backups.len()];
        for (count, format) in periods {
            let mut met = Vec::new();
            for (at, Backup { label, .. }) in backups.iter().enumerate().filter(|(_, backup)| !backup.label.replaced) {
                let period = format.map_or_else(
                    || format!("{} {}", label.store, label.number),
                    |format| label.time.strftime(format).to_string(),
                );
                if met.len() < count as usize && !met.contains(&period) {
                    met.push(period);
                    is_kept[at] = true;
                }
            }
        }
        // What a restore has overwritten stays as long as anything from before it does.
        let oldest = is_kept.iter().rposition(|&is_kept| is_kept).unwrap_or(backups.len());
        let kept =
            backups.iter().enumerate().filter(|&(at, backup)| is_kept[at] || backup.label.replaced && at < oldest);
        kept.map(|(_, &backup)| backup).collect()
    }
}
