//! A server on a port that the system picked, and just enough HTTP to talk to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Sandbox;

pub struct Server {
    process: Mutex<Child>,
    pub port: u16,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

impl Reply {
    /// `None` if the connection ends before a whole reply.
    pub fn read(stream: &TcpStream) -> Option<Self> {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            reader.read_line(&mut head).ok().filter(|&size| size > 0)?;
        }
        let mut reply = Self { status: head[9..12].parse().unwrap(), head, body: Vec::new() };
        reply.body = vec![0; reply.header("content-length").unwrap().parse().unwrap()];
        reader.read_exact(&mut reply.body).ok().map(|()| reply)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub fn refused(&self, status: u16, error: &str) -> Value {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        assert_eq!((self.status, body["error"].as_str()), (status, Some(error)), "{}", self.text());
        body
    }
}

/// `headers` are whole lines.
pub fn message(method: &str, path: &str, headers: &str, body: &str) -> String {
    format!("{method} {path} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
}

pub const USUAL: &str = "Host: localhost\r\nContent-Type: application/json\r\n";

impl Server {
    pub fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        Self::of(sandbox.command(&format!("serve --port 0 {arguments}")))
    }

    pub fn of(mut command: Command) -> Self {
        let mut server = Self { process: command.stdout(Stdio::piped()).spawn().unwrap().into(), port: 0 };
        let mut line = String::new();
        BufReader::new(server.process.get_mut().unwrap().stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = line.split_once(',').expect("the server prints its address").0;
        server.port = url.rsplit_once(':').unwrap().1.parse().unwrap();
        server
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(50))).unwrap();
        stream
    }

    /// Sends a message, and leaves its reply to be read.
    pub fn begin(&self, message: &str) -> TcpStream {
        let mut stream = self.connect();
        stream.write_all(message.as_bytes()).unwrap();
        stream
    }

    #[track_caller]
    pub fn send(&self, message: &str) -> Reply {
        Reply::read(&self.begin(message)).expect("a reply")
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send(&message("GET", path, USUAL, ""))
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send(&message("POST", path, USUAL, &body.to_string()))
    }

    /// A request with a token. `null` stands for no body.
    #[track_caller]
    pub fn call_as(&self, token: &str, method: &str, path: &str, body: Value) -> Reply {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.send(&message(method, path, &format!("{USUAL}Authorization: Bearer {token}\r\n"), &body))
    }

    #[track_caller]
    pub fn patch(&self, id: &str, body: Value) -> Reply {
        self.call_as("", "PATCH", &format!("/v1/memory/{id}"), body)
    }

    #[track_caller]
    pub fn delete(&self, id: &str) -> Reply {
        self.call_as("", "DELETE", &format!("/v1/memory/{id}"), Value::Null)
    }

    /// The result of an MCP request.
    #[track_caller]
    pub fn mcp_as(&self, token: &str, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.call_as(token, "POST", "/mcp", request).ok()["result"].take()
    }

    /// Waits until the metrics have this line.
    #[track_caller]
    pub fn await_metric(&self, line: &str) {
        let has_it = |_| {
            std::thread::sleep(Duration::from_millis(20));
            self.get("/metrics").text().lines().any(|each| each == line)
        };
        assert!((0..5000).any(has_it), "{line}");
    }

    /// The id of a fact.
    #[track_caller]
    pub fn add(&self, identifier: &str, fact: &str) -> String {
        self.post("/v1/add", json!({"identifier": identifier, "fact": fact})).ok()["memory_id"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn bytes(&self, id: &str) -> Reply {
        self.send(&message("POST", &format!("/v1/memory/{id}/hydrate"), USUAL, ""))
    }

    #[track_caller]
    pub fn search(&self, request: Value) -> Vec<String> {
        each(&self.post("/v1/search", request).ok()["memories"], "content")
    }

    pub fn kill(&self) {
        self.process.lock().unwrap().kill().unwrap();
    }

    #[cfg(unix)]
    pub fn terminate(&self) {
        crate::support::terminate(&self.process.lock().unwrap());
    }

    pub fn wait(mut self) -> ExitStatus {
        self.process.get_mut().unwrap().wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.get_mut().map(|process| process.kill().and_then(|()| process.wait()));
    }
}

/// One text of each object in a list.
#[track_caller]
pub fn each(list: &Value, key: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap().to_owned()).collect()
}

pub fn reference(uri: &str, length: u64) -> Value {
    json!({"identifier": "doc", "file_uri": uri, "byte_offset": 0, "byte_length": length})
}

/// Writes a `codex-export-v1` folder with one turn and one memory.
pub fn write_export(sandbox: &Sandbox, folder: &str) {
    let header = json!({"format": "codex-export-v1", "session": {"id": "s1", "label": "shop"}});
    sandbox.write(&format!("{folder}/export.json"), header.to_string());
    let turn = json!({"id": "e1", "seq": 1, "type": "turn", "role": "user", "text": "Fix the cart"});
    let memory = json!({"id": "e2", "seq": 2, "type": "memory_item", "identifier": "tax", "fact": "Tax is 19 %."});
    sandbox.write_lines(&format!("{folder}/session.jsonl"), &[turn, memory]);
}
