//! Fetching a model, from a hub on this machine.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::meaning::TEXTS;
use super::models::write_bert;
use super::{brain, found};
use crate::support::{Run, Sandbox, sha256};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const WEIGHTS: &str = "model.safetensors";

/// Serves the files of one folder as every model.
struct Hub {
    url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Each path, with where its range starts.
    requests: Vec<(String, usize)>,
    /// The connection breaks after this many bytes of the weights.
    most_bytes: Option<usize>,
    ignores_ranges: bool,
}

impl Hub {
    fn start(folder: PathBuf) -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(State::default())));
        let hub = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: state.clone() };
        let weights = json!({"rfilename": WEIGHTS, "lfs": {"sha256": sha256(fs::read(folder.join(WEIGHTS)).unwrap())}});
        let listing = json!({"sha": COMMIT, "siblings": [weights, {"rfilename": "config.json"}, {"rfilename": "tokenizer.json"}]});
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let (path, mut state) = (head[0].split(' ').nth(1).unwrap(), state.lock().unwrap());
                let range =
                    |line: &String| line.to_lowercase().strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok();
                let start = head.iter().find_map(range).filter(|_| !state.ignores_ranges).unwrap_or(0);
                state.requests.push((path.to_owned(), start));
                let (status, body) = match path.rsplit('/').next().unwrap() {
                    _ if path.contains("/absent/") => (404, Vec::new()),
                    _ if path.starts_with("/api/") => (200, listing.to_string().into_bytes()),
                    name => (if start > 0 { 206 } else { 200 }, fs::read(folder.join(name)).unwrap().split_off(start)),
                };
                let sent = state.most_bytes.filter(|_| path.ends_with(WEIGHTS)).unwrap_or(body.len());
                write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
                    .unwrap();
                stream.write_all(&body[..sent]).unwrap();
            }
        });
        hub
    }

    fn run(&self, sandbox: &Sandbox, arguments: &str) -> Run {
        Run::of(sandbox.command(&format!("--json {arguments}")).env("HF_ENDPOINT", &self.url))
    }

    fn take_requests(&self) -> Vec<(String, usize)> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn store_and_hub() -> (Sandbox, Hub) {
    let sandbox = brain(&TEXTS, &[]);
    write_bert(&sandbox, "served", 0);
    let hub = Hub::start(sandbox.path("served"));
    (sandbox, hub)
}

#[test]
fn a_model_is_fetched_once_and_only_by_embed() {
    let (sandbox, hub) = store_and_hub();
    assert_eq!(
        hub.run(&sandbox, "embed --db brain.db --model acme/topics").json()["model"],
        format!("acme/topics@{COMMIT}")
    );
    assert_eq!((found(&sandbox, "vehicle", "").as_str(), hub.take_requests().len()), ("car", 4));
    for again in ["embed --db brain.db", "embed --db brain.db --model acme/topics"] {
        assert_eq!(hub.run(&sandbox, again).json()["reused"], 4);
    }

    fs::remove_dir_all(sandbox.path("../home/.cache")).unwrap();
    let others = ["search car", "add --identifier a --fact car", "snapshot --file backup", "hydrate --file backup"];
    others.iter().for_each(|command| assert_eq!(hub.run(&sandbox, &format!("{command} --db brain.db")).code, Some(0)));
    assert_eq!(hub.take_requests(), []);

    assert_eq!(hub.run(&sandbox, "embed --db brain.db").json()["embedded"], 1);
    assert!(hub.take_requests().iter().all(|(path, _)| path.contains(COMMIT)));
}

#[test]
fn a_broken_download_is_resumed() {
    for ignores_ranges in [false, true] {
        let (sandbox, hub) = store_and_hub();
        hub.state.lock().unwrap().most_bytes = Some(1000);
        let failed = hub.run(&sandbox, "embed --db brain.db --model acme/topics");
        assert_eq!(failed.json()["error"]["reason"], "model_not_fetched");

        *hub.state.lock().unwrap() = State { ignores_ranges, ..State::default() };
        assert_eq!(hub.run(&sandbox, "embed --db brain.db --model acme/topics").json()["embedded"], 4);
        let weights = format!("/acme/topics/resolve/{COMMIT}/{WEIGHTS}");
        assert_eq!(hub.take_requests()[1..], [(weights, if ignores_ranges { 0 } else { 3000 })]);
        assert_eq!(fs::read_dir(sandbox.path("../home/.cache/hotmem/models")).unwrap().count(), 1);
    }
}

#[test]
fn files_with_another_digest_are_thrown_away() {
    let (sandbox, hub) = store_and_hub();
    write_bert(&sandbox, "served", 1);
    // The default model has pinned digests, and another has that of the hub's listing.
    for flags in ["", "--model acme/topics"] {
        let error = hub.run(&sandbox, &format!("embed --db brain.db {flags}")).json()["error"].take();
        assert!(error["message"].as_str().unwrap().contains("SHA-256"), "{error}");
        assert_eq!(fs::read_dir(sandbox.path("../home/.cache/hotmem/models")).unwrap().count(), 0);
    }
    assert!(sandbox.run("search vehicle --db brain.db").stderr.contains("has no model"));
}

#[test]
fn a_name_that_the_hub_lacks_or_that_is_no_name_is_refused() {
    let (sandbox, hub) = store_and_hub();
    let reason =
        |model| hub.run(&sandbox, &format!("embed --db brain.db --model {model}")).json()["error"]["reason"].take();
    assert_eq!(["acme/../x", "plain", "a/b@../c", "a/b?c"].map(reason), ["not_found"; 4]);
    assert_eq!(hub.take_requests(), []);
    assert_eq!(reason("absent/topics"), "model_not_fetched");

    hub.take_requests();
    let mut offline = sandbox.command("embed --db brain.db");
    let run = Run::of(offline.env("HF_ENDPOINT", &hub.url).env("HF_HUB_OFFLINE", "1"));
    assert!(run.stderr.contains("HF_HUB_OFFLINE") && hub.take_requests().is_empty(), "{run:?}");
}

#[test]
fn the_cache_of_the_hubs_own_clients_is_used() {
    let (sandbox, hub) = store_and_hub();
    write_bert(&sandbox, &format!("../home/.cache/huggingface/hub/models--acme--topics/snapshots/{COMMIT}"), 0);
    assert_eq!(hub.run(&sandbox, "embed --db brain.db --model acme/topics").json()["embedded"], 4);
    assert_eq!(hub.take_requests().len(), 1);
}
