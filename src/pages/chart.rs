//! Counts as bars: by name, and over time.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;

const MOST_PERIODS: usize = 62;

pub(super) struct Bar {
    pub(super) label: String,
    pub(super) count: u64,
    /// Of the longest bar.
    pub(super) percent: f32,
}

fn bars(counts: Vec<(String, u64)>) -> Vec<Bar> {
    let most = counts.iter().map(|&(_, count)| count).max().unwrap_or(1);
    // A small count must not look like none.
    let percent = |count| if count == 0 { 0.0 } else { (100.0 * count as f32 / most as f32).max(1.5) };
    counts.into_iter().map(|(label, count)| Bar { label, count, percent: percent(count) }).collect()
}

fn tally<K: Ord>(keys: impl Iterator<Item = K>) -> BTreeMap<K, u64> {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

/// The most frequent first.
pub(super) fn by_name<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Bar> {
    let mut counts = Vec::from_iter(tally(names).into_iter().map(|(name, count)| (name.to_owned(), count)));
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    bars(counts)
}

/// A bar for each day, month or year, whichever is the shortest that fits, and the name of that period.
pub(super) fn over_time(dates: impl Iterator<Item = Date>) -> (&'static str, Vec<Bar>) {
    let days = tally(dates);
    let Some((&first, &last)) = days.keys().next().zip(days.keys().last()) else { return ("day", Vec::new()) };
    let starts = |from: Date, step| from.series(step).take_while(move |&start| start <= last);
    let fits = |from, step| starts(from, step).nth(MOST_PERIODS).is_none();
    let (period, from, step, format) = if fits(first, 1.day()) {
        ("day", first, 1.day(), "%Y-%m-%d")
    } else if fits(first.first_of_month(), 1.month()) {
        ("month", first.first_of_month(), 1.month(), "%Y-%m")
    } else {
        ("year", first.first_of_year(), 1.year(), "%Y")
    };
    let count = |start: Date| {
        let end = start.checked_add(step).ok();
        days.range(start..).take_while(|&(&day, _)| end.is_none_or(|end| day < end)).map(|(_, count)| count).sum()
    };
    let mut counts = Vec::from_iter(starts(from, step).map(|start| (start.strftime(format).to_string(), count(start))));
    // One wrong date, such as the year 1, would leave no room for the others.
    if counts.len() > MOST_PERIODS {
        counts.retain(|&(_, count)| count > 0);
    }
    (period, bars(counts))
}
