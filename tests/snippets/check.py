"""Plans for a few workloads, runs the code that comes out, and checks the requests that it sends."""

import json
import os
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

QUICK = "--trials 8 --set warmup=30m --set duration=1h"
SPARSE = "--rpm 0.1 --prefix-tokens 20000 --trials 20 --set warmup=1d --set duration=3d"
TENANTS = "--set workload.tenants=30 --set workload.tenant_skew=1.5 --set workload.tenant_tokens=20000"
TWO_WORKLOADS = """
model = "gpt-4o"
workload = [
  { name = "고객 \\"); ${x}", rpm = 30, prefix_tokens = 8000, prefixes = 2 },
  { name = "agent", rpm = 60, prefix_tokens = 300, document_tokens = 50000, turns = 20, think_time = "1s" },
]
"""
IDS = [f"c-{n}" for n in range(90)] + ["", "고객 😀", "x" * 500]
MESSAGES = [{"role": "user", "content": "hello"}]

# Each driver calls the module's functions with the argument lists on its standard input.
PYTHON = """
import json, sys, prompt_cache
for name, arguments in json.load(sys.stdin):
    assert getattr(prompt_cache, name)(*arguments).id == "resp_1"
"""
NODE = """
import { readFileSync } from "node:fs";
const module = await import("./prompt_cache.js");
for (const [name, args] of JSON.parse(readFileSync(0, "utf8"))) {
  if ((await module[name](...args)).id !== "resp_1") process.exit(1);
}
"""

received = []


class Mock(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        received.append((self.path, body))
        answer = json.dumps({"id": "resp_1", "object": "response", "output": []}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


def plan(name, flags):
    """The recommended settings, once the code for them has passed the type checker and compiled."""
    command = [sys.argv[1], "plan", *flags.split(), "--json", "--out", f"cases/{name}"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    for tool in [
        f"venv/bin/ruff check --quiet --no-cache --isolated cases/{name}/prompt_cache.py",
        f"venv/bin/mypy --strict --no-error-summary cases/{name}/prompt_cache.py",
        f"npx tsc --strict --module nodenext --types node --skipLibCheck cases/{name}/prompt_cache.ts",
    ]:
        subprocess.run(tool.split(), check=True)
    return json.loads(result.stdout)["recommendation"]["settings"]


def send(name, calls):
    """The bodies that the calls send, which must be the same in both languages."""
    sent = []
    for driver in [[sys.executable, "-B", "-c", PYTHON], ["node", "--input-type=module", "-e", NODE]]:
        received.clear()
        subprocess.run(driver, input=json.dumps(calls), text=True, cwd=f"cases/{name}", check=True)
        assert [path for path, _ in received] == ["/v1/responses"] * len(calls)
        sent.append([body for _, body in received])
    assert sent[0] == sent[1], f"{name}: Python and TypeScript differ"
    assert all(0 < len(body["prompt_cache_key"]) <= 64 for body in sent[0])
    return sent[0]


def keys(bodies):
    return [body["prompt_cache_key"] for body in bodies]


def buckets():
    settings = plan("buckets", f"--model gpt-5.2 --rpm 84 --prefix-tokens 6000 {QUICK}")
    bodies = send("buckets", [["ask", ["rules", MESSAGES, each]] for each in IDS * 2])
    assert bodies[0] == {
        "model": "gpt-5.2",
        "input": [{"role": "developer", "content": "rules"}, *MESSAGES],
        "prompt_cache_key": bodies[0]["prompt_cache_key"],
        "prompt_cache_retention": settings["retention"],
    }
    assert keys(bodies[: len(IDS)]) == keys(bodies[len(IDS) :]), "a conversation keeps its key"
    uses = Counter(keys(bodies))
    assert len(uses) == settings["workload.buckets"]
    assert max(uses.values()) < 2 * len(bodies) / len(uses)


def pings():
    plan("pings", f"--model gpt-5-mini {SPARSE}")
    asked, pinged = send("pings", [["ask", ["rules", MESSAGES]], ["ping", ["rules", []]]])
    assert asked["prompt_cache_retention"] == "in_memory"
    assert pinged == {**asked, "input": asked["input"][:1], "max_output_tokens": 16}


def breakpoints():
    flags = "--model gpt-5.6-terra --prefix-tokens 6000"
    for name, traffic, options in [
        ("explicit", "--rpm 0.01 --trials 20 --set warmup=1d --set duration=30d", ("explicit", "12h")),
        ("implicit", f"--rpm 2 --turns 8 --suffix-tokens 2000 {QUICK}", ("implicit", "30m")),
    ]:
        plan(name, f"{flags} {traffic}")
        [body] = send(name, [["ask", [["rules", "tenant"], MESSAGES]]])
        assert body["prompt_cache_options"] == dict(zip(["mode", "ttl"], options, strict=True))
        assert "prompt_cache_retention" not in body
        marks = [(part["text"], part["prompt_cache_breakpoint"]) for part in body["input"][0]["content"]]
        assert marks == [("rules", {"mode": "explicit"}), ("tenant", {"mode": "explicit"})]


def tenants():
    settings = plan("tenants", f"--model gpt-4o --rpm 100 --prefix-tokens 300 {TENANTS} {QUICK}")
    assert (settings["workload.key"], settings["workload.buckets"]) == ("tenant", "auto")
    sizes = [("big", 4), ("small", 1)]
    calls = [["ask", ["rules", MESSAGES, name, each, size]] for each in IDS for name, size in sizes]
    sent = keys(send("tenants", calls))
    assert (len(set(sent[::2])), len(set(sent[1::2])), len(set(sent))) == (4, 1, 5)


def workloads():
    Path("cases/two.toml").write_text(TWO_WORKLOADS, encoding="utf-8")
    settings = plan("two", f"cases/two.toml {QUICK}")
    assert settings["workload.agent.key"] == "conversation"
    variants = send("two", [["ask1", ["rules", MESSAGES, variant, "c-1"]] for variant in "aba"])
    assert keys(variants)[0] == keys(variants)[2] != keys(variants)[1]
    assert len(set(keys(send("two", [["ask2", ["rules", MESSAGES, each]] for each in IDS])))) == len(IDS)


def logged():
    # Forty prompts, each used once a minute under a key of its own; buckets would scatter them.
    rows = [
        {"timestamp": n * 1500, "prompt_cache_key": f"k{n % 40}", "input_length": 5120, "output_length": 50}
        | {"conversation_id": f"c{n % 40}-{n // 80}"}
        | {"hash_ids": [0, *range(1 + n % 40 * 9, 10 + n % 40 * 9)]}
        for n in range(1200)
    ]
    Path("cases/log.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    assert plan("logged", "cases/log.jsonl --model gpt-5.2 --trials 8")["workload.key"] == "logged"
    assert keys(send("logged", [["ask", ["rules", MESSAGES, "ours"]]])) == ["ours"]


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}/v1"
    os.environ.update(OPENAI_BASE_URL=address, OPENAI_API_KEY="mock", NO_PROXY="*", no_proxy="*")
    Path("cases").mkdir()
    for case in [buckets, pings, breakpoints, tenants, workloads, logged]:
        case()
        print(f"ok {case.__name__}")


if __name__ == "__main__":
    main()
