"""A stand-in for every vendor's API on loopback, and the environment that leads each SDK to it."""

import json
import os
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

# One answer that every SDK can read, as a response, a message, a cache or an access token.
ANSWER = {
    "id": "answer",
    "object": "chat.completion",
    "model": "model",
    "created": 1,
    "choices": [],
    "output": [],
    "content": [],
    "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    "name": "cachedContents/ours",
    "access_token": "mock",
    "expires_in": 3600,
}


@dataclass
class Sent:
    """A request that reached the mock. The path starts with the vendor whose address was used."""

    path: str
    body: dict[str, Any]


received: list[Sent] = []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/token":
            # Google's two SDKs default to different versions of its API.
            path = re.sub(r"/v1beta1?/", "/v1/", self.path.split("?")[0])
            received.append(Sent(path, json.loads(body)))
        answer = json.dumps(ANSWER).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_: object) -> None:
        pass


def start(home: Path) -> dict[str, str]:
    """Serves in the background, and returns an environment with no real credentials in reach."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"

    # Google's libraries exchange this file's token at the mock, and so look nowhere else for one.
    (home / "token").write_text("mock", encoding="utf-8")
    account = {
        "type": "external_account",
        "audience": "mock",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{address}/token",
        "credential_source": {"file": str(home / "token")},
    }
    (home / "google.json").write_text(json.dumps(account), encoding="utf-8")

    vendors = ["OPENAI", "ANTHROPIC", "ANTHROPIC_FOUNDRY", "DEEPSEEK", "XAI", "MISTRAL"]
    addresses = [*vendors, "ANTHROPIC_BEDROCK", "ANTHROPIC_VERTEX", "GOOGLE_GEMINI", "GOOGLE_VERTEX"]
    return {
        **{f"{name}_BASE_URL": f"{address}/{name.lower()}" for name in addresses},
        **{f"{name}_API_KEY": "mock" for name in [*vendors, "AZURE_OPENAI", "GEMINI"]},
        "AZURE_OPENAI_ENDPOINT": f"{address}/azure/",
        "AZURE_OPENAI_DEPLOYMENT": "our-deployment",
        "ANTHROPIC_FOUNDRY_DEPLOYMENT": "our-deployment",
        "AWS_BEARER_TOKEN_BEDROCK": "mock",
        "AWS_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "GOOGLE_APPLICATION_CREDENTIALS": str(home / "google.json"),
        "GOOGLE_CLOUD_PROJECT": "ours",
        "GOOGLE_CLOUD_LOCATION": "europe-west4",
        "ANTHROPIC_VERTEX_PROJECT_ID": "ours",
        "METADATA_SERVER_DETECTION": "none",
        "NO_GCE_CHECK": "true",
        "HOME": str(home),
        "PATH": os.environ["PATH"],
    }
