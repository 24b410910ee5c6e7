//! Tests of `prefixsim serve`, over HTTP. `tests/browser` drives the page itself.

mod agreement;
mod controls;
mod course;
mod guards;
mod recording;
mod runs;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::support::{Sandbox, assert_mentions};

/// The real command on a free port, in a scratch folder.
struct Server {
    child: Child,
    url: String,
    host: String,
    sandbox: Sandbox,
}

struct Reply {
    status: u16,
    head: String,
    body: Vec<u8>,
}

impl Server {
    fn new() -> Self {
        Self::start(Sandbox::new(), &[])
    }

    fn start(sandbox: Sandbox, args: &[&str]) -> Self {
        let mut command = sandbox.command(&[&["serve", "--port", "0", "--no-open"], args].concat());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, host: url.split('/').nth(2).unwrap().to_owned(), url, sandbox }
    }

    /// Sends a request, and does not wait for the reply.
    fn send(&self, target: &str, headers: &str) -> TcpStream {
        let host =
            if headers.starts_with("Host:") { String::new() } else { format!("Host: {}\r\n", self.host) };
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let request = format!("GET {target} HTTP/1.1\r\n{host}{headers}Connection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    fn get_with(&self, target: &str, headers: &str) -> Reply {
        let mut bytes = Vec::new();
        self.send(target, headers).read_to_end(&mut bytes).unwrap();
        let body = bytes.split_off(bytes.windows(4).position(|four| four == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(bytes).unwrap();
        Reply { status: head[9..12].parse().unwrap(), head, body }
    }

    fn get(&self, target: &str) -> Reply {
        self.get_with(target, "")
    }

    #[track_caller]
    fn json(&self, target: &str) -> Value {
        let reply = self.get(target);
        assert_eq!(reply.status, 200, "{target}: {}", reply.text());
        serde_json::from_slice(&reply.body).unwrap()
    }

    #[track_caller]
    fn run(&self, query: &str) -> Value {
        self.json(&format!("/api/run?{query}"))
    }

    /// The final answer, with all trials.
    #[track_caller]
    fn last(&self, query: &str) -> Value {
        self.run(&format!("{query}&round=99"))
    }

    /// The JSON result of a command, as it is pasted into a shell.
    #[track_caller]
    fn shell(&self, command: &str) -> Value {
        let command = format!("{} --json --no-files", command.replacen("prefixsim", "\"$0\"", 1));
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &command, env!("CARGO_BIN_EXE_prefixsim")]).current_dir(self.sandbox.path(""));
        let output = shell.output().unwrap();
        serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{command}: {}", String::from_utf8_lossy(&output.stderr)))
    }

    #[track_caller]
    fn refuses(&self, query: &str, words: &[&str]) {
        let reply = self.get(&format!("/api/run?{query}"));
        assert_eq!(reply.status, 400, "{query}");
        assert_mentions(&reply.text(), words);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Reply {
    fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

/// One field of each item of a list, as text.
fn texts<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

/// The cell that an answer's controls point at.
fn current(answer: &Value) -> &Value {
    &answer["result"]["cells"][answer["cell"].as_u64().unwrap() as usize]
}

/// What a cell found, whichever sweep it was part of.
fn figures(cell: &Value) -> Vec<Value> {
    let names = ["trials", "requests", "hit_ratio", "overflow_share", "ttft_s", "usd_per_month", "workloads"];
    // A cell with no caveats leaves the field out.
    names.iter().map(|name| cell.get(name).unwrap()).chain([&cell["caveats"]]).cloned().collect()
}

#[track_caller]
fn control<'a>(answer: &'a Value, id: &str) -> &'a Value {
    let found = answer["controls"].as_array().unwrap().iter().find(|control| control["id"] == id);
    found.unwrap_or_else(|| panic!("there is no control `{id}`"))
}
