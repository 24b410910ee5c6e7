"""Type-checks the recipes of cases.toml and of a plan, runs them, and checks what they send."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import mock_api
from mock_api import Sent

IDS = [f"c-{n}" for n in range(90)] + ["", "고객 😀", "x" * 500]
MESSAGES = [{"role": "user", "content": "hello"}]
CONTENTS = [{"role": "user", "parts": [{"text": "hello"}]}]
SHARED = ["rules", "tenant"]

# Each driver calls the module's functions with the argument lists on its standard input. It first
# makes sure that no mistake in a recipe can take a request off this machine.
PYTHON = """
import json, sys
def loopback_only(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        host = arguments[1][0] if event == "socket.connect" else arguments[0]
        if host != "127.0.0.1":
            raise SystemExit(f"a recipe called {host}")
sys.addaudithook(loopback_only)
import prompt_cache
for name, arguments in json.load(sys.stdin):
    getattr(prompt_cache, name)(*arguments)
"""
NODE = """
import { readFileSync } from "node:fs";
import { Socket } from "node:net";
const connect = Socket.prototype.connect;
Socket.prototype.connect = function (...args) {
  const { host } = args.flat()[0];
  if (host !== "127.0.0.1") {
    console.error(`a recipe called ${host}`);
    process.exit(1);
  }
  return connect.apply(this, args);
};
const module = await import("./prompt_cache.js");
for (const [name, args] of JSON.parse(readFileSync(0, "utf8"))) await module[name](...args);
"""

Call = tuple[str, list[Any]]
DRIVERS = [[sys.executable, "-B", "-c", PYTHON], ["node", "--input-type=module", "-e", NODE]]
environment: dict[str, str] = {}


def type_check() -> None:
    cases = sorted(path.parent for path in Path("cases").glob("*/prompt_cache.py"))
    python, typescript = ([f"{case}/prompt_cache.{kind}" for case in cases] for kind in ["py", "ts"])
    tools = Path(sys.executable).parent
    for command in [
        [f"{tools}/ruff", "check", "--quiet", "--no-cache", "--isolated", *python],
        [f"{tools}/mypy", "--strict", "--no-error-summary", "--explicit-package-bases", *python],
        ["npx", "tsc", "--strict", "--module", "nodenext", "--types", "node", "--skipLibCheck", *typescript],
    ]:
        subprocess.run(command, check=True)


def send(case: str, calls: list[Call]) -> list[Sent]:
    """What the calls send, which must be the same in both languages."""
    by_language = []
    for driver in DRIVERS:
        mock_api.received.clear()
        subprocess.run(
            driver, input=json.dumps(calls), text=True, cwd=f"cases/{case}", env=environment, check=True
        )
        by_language.append(list(mock_api.received))
    assert by_language[0] == by_language[1], f"{case}: Python and TypeScript differ: {by_language}"
    return by_language[0]


def keys(requests: list[Sent]) -> list[str]:
    found: list[str] = [sent.body["prompt_cache_key"] for sent in requests]
    assert all(0 < len(key) <= 64 for key in found)
    return found


def marked(ttl: str) -> list[dict[str, Any]]:
    return [{"type": "text", "text": text, "cache_control": marker(ttl)} for text in SHARED]


def marker(ttl: str) -> dict[str, str]:
    return {"type": "ephemeral", "ttl": ttl}


def azure() -> None:
    sent = send("azure", [("ask", ["rules", MESSAGES, each]) for each in IDS * 2])
    assert {request.path for request in sent} == {"/azure/openai/v1/responses"}
    assert sent[0].body == {
        "model": "our-deployment",
        "input": [{"role": "developer", "content": "rules"}, *MESSAGES],
        "prompt_cache_key": keys(sent)[0],
        "prompt_cache_retention": "24h",
    }
    assert keys(sent[: len(IDS)]) == keys(sent[len(IDS) :]), "a conversation keeps its key"
    uses = Counter(keys(sent))
    assert len(uses) == 9 and max(uses.values()) < 2 * len(sent) / 9


def azure_without_an_endpoint() -> None:
    """It must stop, and not fall back to OpenAI's address."""
    mock_api.received.clear()
    lacking = {name: value for name, value in environment.items() if name != "AZURE_OPENAI_ENDPOINT"}
    calls = json.dumps([("ask", ["rules", MESSAGES, "c"])])
    for driver in DRIVERS:
        run = subprocess.run(
            driver, input=calls, text=True, cwd="cases/azure", env=lacking, capture_output=True, check=False
        )
        assert run.returncode != 0 and "AZURE_OPENAI_ENDPOINT" in run.stderr
    assert not mock_api.received


def openai() -> None:
    asked, pinged = send("openai_pings", [("ask", ["rules", MESSAGES]), ("ping", ["rules", MESSAGES])])
    assert (asked.path, asked.body["model"]) == ("/openai/responses", "gpt-5-mini")
    assert (asked.body["prompt_cache_retention"], asked.body["service_tier"]) == ("in_memory", "flex")
    assert pinged.body == {**asked.body, "max_output_tokens": 16}

    calls: list[Call] = [("ask1", [SHARED, MESSAGES]), ("ask2", [SHARED, MESSAGES, "c"])]
    explicit, implicit = (sent.body for sent in send("openai_breakpoints", calls))
    assert explicit["prompt_cache_options"] == {"mode": "explicit", "ttl": "12h"}
    assert implicit["prompt_cache_options"] == {"mode": "implicit", "ttl": "30m"}
    assert not {"prompt_cache_key", "prompt_cache_retention"} & set(explicit)
    marks = [(part["text"], part["prompt_cache_breakpoint"]) for part in explicit["input"][0]["content"]]
    assert marks == [(text, {"mode": "explicit"}) for text in SHARED]


def tenants() -> None:
    sizes = [("big", 4), ("small", 1)]
    calls: list[Call] = [
        ("ask", ["rules", MESSAGES, "v", name, each, size]) for each in IDS for name, size in sizes
    ]
    sent = keys(send("tenants", calls))
    assert (len(set(sent[::2])), len(set(sent[1::2])), len(set(sent))) == (4, 1, 5)


def names() -> None:
    assert len(set(keys(send("names", [(f"ask{n}", ["rules", MESSAGES]) for n in range(1, 6)])))) == 5


def claude() -> None:
    calls: list[Call] = [(name, [SHARED, MESSAGES]) for name in ["ask1", "ping1", "ask2"]]
    both, ping, prefix, unmarked = send("anthropic", [*calls, ("ask3", ["rules", MESSAGES])])
    plain = {"model": "claude-sonnet-4-6", "max_tokens": 4096, "messages": MESSAGES, "inference_geo": "us"}
    assert both == Sent(
        "/anthropic/v1/messages", {**plain, "system": marked("5m"), "cache_control": marker("5m")}
    )
    assert ping.body == {**both.body, "max_tokens": 0}
    assert prefix.body == {**plain, "system": marked("1h"), "max_tokens": 500}
    assert unmarked.body == {**plain, "system": "rules"}


def claude_in_clouds() -> None:
    bedrock, vertex, foundry = (
        send(case, [("ask", ["rules", MESSAGES])])[0] for case in ["bedrock", "vertex", "foundry"]
    )
    assert bedrock.path == "/anthropic_bedrock/model/eu.anthropic.claude-sonnet-4-5-20250929-v1:0/invoke"
    assert "cache_control" not in bedrock.body
    assert bedrock.body["messages"][0]["content"][-1]["cache_control"] == marker("5m")
    assert vertex.path.endswith("/locations/global/publishers/anthropic/models/claude-opus-4-7:rawPredict")
    assert (foundry.path, foundry.body["model"]) == ("/anthropic_foundry/v1/messages", "our-deployment")
    assert vertex.body["cache_control"] == foundry.body["cache_control"] == marker("5m")


def gemini() -> None:
    ask: Call = ("ask", ["rules", CONTENTS])
    asked, pinged = send("gemini", [ask, ("ping", ask[1])])
    assert asked.path == "/google_gemini/v1/models/gemini-3.5-flash:generateContent"
    assert asked.body["systemInstruction"]["parts"] == [{"text": "rules"}]
    assert (asked.body["serviceTier"], pinged.body["generationConfig"]["maxOutputTokens"]) == ("priority", 1)

    created, first, second = send("gemini_explicit", [ask, ask])
    assert (created.path, created.body["ttl"]) == ("/google_gemini/v1/cachedContents", "3600s")
    assert first == second and first.body["cachedContent"] == "cachedContents/ours"

    [on_vertex] = send("gemini_vertex", [ask])
    assert "/locations/europe-west4/publishers/google/models/gemini-3.5-flash" in on_vertex.path


def others() -> None:
    [deepseek] = send("deepseek", [("ask", ["rules", MESSAGES])])
    prompt = [{"role": "system", "content": "rules"}, *MESSAGES]
    assert deepseek == Sent("/deepseek/chat/completions", {"model": "deepseek-flash", "messages": prompt})
    for case, path in [("xai", "/xai/responses"), ("mistral", "/mistral/v1/chat/completions")]:
        sent = send(case, [("ask", ["rules", MESSAGES, each]) for each in "aba"])
        assert sent[0].path == path and "prompt_cache_retention" not in sent[0].body
        assert keys(sent)[0] == keys(sent)[2] != keys(sent)[1]


def plan() -> Any:
    """The settings that a plan recommends. Its code joins the other cases."""
    flags = (
        "--model gpt-5.2 --rpm 84 --prefix-tokens 6000 --trials 8 --set duration=1h --json --out cases/plan"
    )
    run = subprocess.run([sys.argv[1], "plan", *flags.split()], stdout=subprocess.PIPE, check=True)
    return json.loads(run.stdout)["recommendation"]["settings"]


def planned(settings: Any) -> None:
    sent = send("plan", [("ask", ["rules", MESSAGES, each]) for each in IDS])
    assert len(set(keys(sent))) == settings["workload.buckets"]
    assert sent[0].body["prompt_cache_retention"] == settings["retention"]


def main() -> None:
    environment.update(mock_api.start(Path("cases").resolve()))
    settings = plan()
    type_check()
    planned(settings)
    for case in [
        azure,
        azure_without_an_endpoint,
        openai,
        tenants,
        names,
        claude,
        claude_in_clouds,
        gemini,
        others,
    ]:
        case()
        print(f"ok {case.__name__}")


if __name__ == "__main__":
    main()
