"""What scripts/agent.rhai costs on Claude: a 20-step loop with caching and without, and a batch.

The mock bills by Anthropic's published rules: a cache mark stores the prompt up to its block, and
finds an earlier entry at most 20 blocks back. An entry can be read once its request's reply has begun.
Chat completions are never cached. A token is 4 bytes.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
MODEL = "claude-sonnet-5-5"
# Dollars a million tokens. A read is billed at the published tenth, though this model's is less.
INPUT, WRITE, READ, OUTPUT = 2.0, 2.5, 0.2, 10.0
LOOK_BACK, MOST_MARKS, LEAST_CACHED = 20, 4, 512
STEPS, SYSTEM_TOKENS, PAGE_TOKENS, REPLY_TOKENS = 20, 10_000, 2000, 300
ROWS, ROWS_AT_ONCE, SECONDS_TO_REPLY = 200, 64, 0.5

Json = dict[str, Any]


def blocks(request: Json) -> list[Json]:
    """The prompt, in the order in which it is cached."""
    found: list[Json] = list(request.get("tools", []))
    for message in [{"role": "system", "content": request.get("system", [])}, *request["messages"]]:
        content = message["content"]
        parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
        found += [{"role": message["role"], **part} for part in parts + message.get("tool_calls", [])]
    return found


class Provider(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, steps: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.cache: set[str] = set()
        self.steps, self.lock = steps, threading.Lock()
        self.requests = self.input_tokens = self.writes = 0
        self.dollars = 0.0

    def bill(self, request: Json, may_cache: bool) -> Json:
        prompt, prefix, tokens = blocks(request), hashlib.sha256(), 0
        ends: list[tuple[str, int]] = []
        for block in prompt:
            text = json.dumps({key: value for key, value in block.items() if key != "cache_control"})
            prefix.update(text.encode())
            tokens += len(text) // 4
            ends.append((prefix.hexdigest(), tokens))
        marks = [at for at, block in enumerate(prompt) if "cache_control" in block]
        marks += [len(prompt) - 1] * ("cache_control" in request)
        if len(marks) > MOST_MARKS:
            raise ValueError("too many cache marks")
        marks = [at for at in marks if may_cache and ends[at][1] >= LEAST_CACHED]
        near = [end for at in marks for end in ends[max(0, at + 1 - LOOK_BACK) : at + 1]]
        read = max((size for key, size in near if key in self.cache), default=0)
        written = max((ends[at][1] for at in marks), default=0) - read
        plain = tokens - read - written
        time.sleep(SECONDS_TO_REPLY)
        with self.lock:
            self.cache.update(ends[at][0] for at in marks)
            self.requests += 1
            self.writes += written >= SYSTEM_TOKENS
            self.input_tokens += tokens
            self.dollars += (plain * INPUT + written * WRITE + read * READ + REPLY_TOKENS * OUTPUT) / 1e6
        cached = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        return {"input_tokens": plain, "output_tokens": REPLY_TOKENS, **cached}


class Handler(BaseHTTPRequestHandler):
    server: Provider

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        is_messages = self.path.endswith("/messages")
        usage = self.server.bill(request, may_cache=is_messages)
        step = self.server.requests
        calls = [(f"call{step}", {"input": str(step)})] * (step < self.server.steps)
        answer: Json
        if is_messages:
            uses = [{"type": "tool_use", "id": id_, "name": "page", "input": given} for id_, given in calls]
            answer = {"content": [{"type": "text", "text": "So."}, *uses], "usage": usage}
        else:
            asked = [{"id": id_, "function": {"name": "page", "arguments": given}} for id_, given in calls]
            answer = {"choices": [{"message": {"content": "So.", "tool_calls": asked}}], "usage": usage}
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def run(binary: Path, words: list[str | Path], requests: int, steps: int) -> Provider:
    provider = Provider(steps)
    threading.Thread(target=provider.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        page = (
            f'//! Reads a page.\nlet text = `Page ${{input}}: `; text.pad({PAGE_TOKENS * 4}, "word "); text'
        )
        Path(folder, "page.rhai").write_text(page)
        server = {"command": str(binary), "args": ["serve", "page.rhai"]}
        config = {"mcpServers": {"book": server}, "systemPrompt": "Read. " * (SYSTEM_TOKENS * 4 // 6)}
        Path(folder, "mcp.json").write_text(json.dumps(config))
        model = ["--model", MODEL, "--base-url", f"http://127.0.0.1:{provider.server_port}/v1"]
        Path(folder, "rows.txt").write_text("".join(f"Question {row}\n" for row in range(ROWS)))
        command = [binary, *words, "--quiet", *model]
        environment = {"HOME": folder, "MCP_RUN_HOME": folder}
        subprocess.run(command, cwd=folder, env=environment, input=b"", stdout=subprocess.PIPE, check=True)
    provider.shutdown()
    if provider.requests != requests:
        raise RuntimeError(f"{provider.requests} requests, not {requests}")
    return provider


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", type=Path, default=ROOT / "target/release/mcp-run")
    parser.add_argument(
        "--against",
        type=Path,
        nargs=2,
        metavar=("BINARY", "AGENT"),
        help="another build and its agent.rhai, to run on chat completions",
    )
    arguments = parser.parse_args()
    binary, agent = arguments.binary.resolve(), ROOT / "scripts/agent.rhai"
    other_binary, other_agent = arguments.against or (binary, agent)
    uncached = run(other_binary.resolve(), [other_agent.resolve(), "Read the book."], STEPS, STEPS)
    cached = run(binary, [agent, "Read the book.", "--wire", "messages"], STEPS, STEPS)
    for wire, provider in [("chat", uncached), ("messages", cached)]:
        print(f"{wire:9} {provider.input_tokens:,} input tokens, ${provider.dollars:.3f}")
    print(f"ratio     {cached.dollars / uncached.dollars:.2f}")
    batch = run(binary, ["batch", agent, "rows.txt", f"-j{ROWS_AT_ONCE}", "--wire", "messages"], ROWS, 1)
    print(f"a batch   {batch.writes} of {ROWS} rows wrote the shared prefix, ${batch.dollars:.3f}")
    return int(batch.writes != 1)


if __name__ == "__main__":
    sys.exit(main())
