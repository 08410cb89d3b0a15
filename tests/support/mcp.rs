//! A client of `hotmem mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub struct Mcp {
    pub server: Child,
    replies: BufReader<ChildStdout>,
}

impl Mcp {
    pub fn start(mut command: Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { replies: BufReader::new(server.stdout.take().unwrap()), server };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(client.request("initialize", hello)["serverInfo"]["name"], "hotmem");
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    pub fn send(&mut self, line: impl std::fmt::Display) {
        self.server.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// `None` once the server has closed its output.
    pub fn receive(&mut self) -> Option<Value> {
        Some(serde_json::from_str(&self.receive_text()?).unwrap())
    }

    pub fn receive_text(&mut self) -> Option<String> {
        Some((&mut self.replies).lines().next()?.unwrap())
    }

    /// The result of a request. Errors about earlier lines are passed over.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": "this", "method": method, "params": params}));
        let mut reply = std::iter::from_fn(|| self.receive()).find(|reply| reply["id"] == "this").unwrap();
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"].take()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value, fails: bool) -> Value {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(result["isError"], fails, "{tool}: {result}");
        serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments, false)
    }

    /// The sentence of a call that must fail for this reason.
    #[track_caller]
    pub fn refuses(&mut self, tool: &str, arguments: Value, reason: &str) -> String {
        let failure = self.call(tool, arguments, true);
        assert_eq!(failure["reason"], reason, "{tool}: {failure}");
        failure["error"].as_str().unwrap().to_owned()
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["tools"].as_array().unwrap().clone()
    }
}

impl Drop for Mcp {
    /// Hangs up, as a client does.
    fn drop(&mut self) {
        let status = self.server.wait().unwrap();
        assert!(status.success() || std::thread::panicking(), "{status}");
    }
}
