# /// script
# requires-python = ">=3.11"
# dependencies = ["huggingface-hub>=0.30", "jinja2>=3.1", "tokenizers>=0.21,<1"]
# ///
"""Counts the tokens that agent.rhai and code_mode.rhai use on one task of 20 dependent calls.

The model is scripted: it makes no mistakes, and it writes no reasoning. The scripts, the math server and
the requests are real. Tokens are counted with the default model's tokenizer and chat template.

    uv run bench/code_mode/run.py target/release/mcp-run
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from jinja2.sandbox import SandboxedEnvironment
from tokenizers import Tokenizer

Json = dict[str, Any]

MODEL = "ibm-granite/granite-4.0-350m"
SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
START = 7
STEPS = [("multiply", n % 3 + 2) if n % 2 == 0 else ("add", 10 + n) for n in range(20)]
QUESTION = (
    f"Start with {START}. Then, each time on the last result: "
    + ", ".join(f"{t} {n}" for t, n in STEPS)
    + "."
)
# A line for each call, though a loop would be shorter.
PROGRAM = "\n".join(
    [
        f"let x = {START};",
        *(f'x = mcp.call("{tool}", #{{ a: x, b: {n} }}).data;' for tool, n in STEPS),
        "x",
    ]
)


def expected() -> int:
    value = START
    for tool, n in STEPS:
        value = value * n if tool == "multiply" else value + n
    return value


def tool_call(name: str, arguments: Json) -> Json:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"index": 0, "function": function}],
    }


def scripted_reply(request: Json) -> Json:
    """Every number in a call or in the answer comes from the last tool result."""
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    writes_code = request["tools"][0]["function"]["name"] == "run_code"
    if writes_code and not results:
        return tool_call("run_code", {"code": PROGRAM})
    if not writes_code and len(results) < len(STEPS):
        tool, n = STEPS[len(results)]
        return tool_call(tool, {"a": int(results[-1]) if results else START, "b": n})
    return {"role": "assistant", "content": f"The result is {results[-1]}."}


def exchanges(binary: Path, script: str) -> list[tuple[Json, Json]]:
    """Runs a script, checks its answer, and gives each request with its reply."""
    seen: list[tuple[Json, Json]] = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            reply = scripted_reply(request)
            seen.append((request, reply))
            chunk = {"choices": [{"index": 0, "delta": reply, "finish_reason": "stop"}]}
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

        def log_message(self, *_: Any) -> None:
            pass

    with (
        HTTPServer(("127.0.0.1", 0), Model) as server,
        tempfile.TemporaryDirectory() as home,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        command = [
            str(binary),
            "--quiet",
            "--model",
            "scripted",
            "--base-url",
            url,
            str(SCRIPTS / script),
            QUESTION,
        ]
        environment = {"HOME": home, "PATH": os.environ["PATH"]}
        answer = subprocess.check_output(
            command, cwd=home, env=environment, stdin=subprocess.DEVNULL, text=True
        )
        server.shutdown()
    if answer.strip() != f"The result is {expected()}.":
        sys.exit(f"{script} gave the wrong answer: {answer}")
    return seen


def main() -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    jinja = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    jinja.filters["tojson"] = json.dumps
    template = jinja.from_string(Path(hf_hub_download(MODEL, "chat_template.jinja")).read_text())

    def tokens(request: Json, reply: Json | None) -> int:
        messages = request["messages"] + ([reply] if reply else [])
        text = template.render(messages=messages, tools=request["tools"], add_generation_prompt=not reply)
        return len(tokenizer.encode(text).ids)

    print("| script | requests | prompt tokens | completion tokens | total |\n|---|---|---|---|---|")
    for script in ["agent.rhai", "code_mode.rhai"]:
        seen = exchanges(Path(sys.argv[1]).resolve(), script)
        prompt = sum(tokens(request, None) for request, _ in seen)
        total = sum(tokens(request, reply) for request, reply in seen)
        print(f"| `{script}` | {len(seen)} | {prompt:,} | {total - prompt:,} | {total:,} |")


if __name__ == "__main__":
    main()
