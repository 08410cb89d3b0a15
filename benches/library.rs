//! Times library calls on one store for `interfaces.py`: a verb and its argument in, a number of seconds out.

use std::time::Instant;

use hotmem::memories::Searcher;
use hotmem::{Content, Control, NewMemory, Selection, SnapshotOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let db = std::env::args().nth(1).ok_or("start this through `benches/run interfaces`")?;
    let (control, searcher) = (Control::default(), Searcher::new(&db));
    let top = Selection { limit: Some(5), ..Selection::default() };
    let package = SnapshotOptions { package: true, ..SnapshotOptions::default() };
    for line in std::io::stdin().lines() {
        let (line, started) = (line?, Instant::now());
        match line.split_once(' ') {
            Some(("snapshot", path)) => drop(hotmem::snapshot(&db, path, &package, &control)?),
            Some(("verify", path)) => drop(hotmem::verify(path, &Default::default(), &control)?),
            Some(("hydrate", path)) => drop(hotmem::hydrate(path, &db, &Default::default(), &control)?),
            Some(("search", query)) => drop(searcher.search(query, &top)?),
            Some(("add", fact)) => {
                drop(hotmem::add(&db, &NewMemory::new("bench", Content::Fact(fact.into())), &control)?)
            }
            _ => return Err(format!("unknown call: {line}").into()),
        }
        println!("{}", started.elapsed().as_secs_f64());
    }
    Ok(())
}
