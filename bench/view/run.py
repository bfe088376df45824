"""Measures `mcp-run view` on a large batch and on a long run. It runs on Linux, and exits with 1 if a goal is missed."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "target/release/mcp-run").resolve()
SIZES, STEPS = (1_000, 100_000), 600
ROW = 'uuid(); if input.id.ends_with("77") { throw "unlucky" } #{ length: input.text.len() }'
LOOP = """
let messages = [];
for step in 0..%d {
    messages.push(#{ role: "user", content: `Step ${step}. ${vars.filler}` });
    messages.push(llm.chat(messages));
}
messages.len()
"""


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        size = len(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", "content": f"Reply {size}. " + "word " * 60}
        body = json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def start(folder: Path, *words: str) -> "subprocess.Popen[str]":
    environment = {"HOME": str(folder / "user"), "MCP_RUN_HOME": str(folder / "home")}
    return subprocess.Popen(
        [BINARY, *words],
        cwd=folder,
        env=environment,
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def peak_mib(process: "subprocess.Popen[str]") -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return float(status.partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def view(folder: Path) -> Iterator[tuple["subprocess.Popen[str]", str]]:
    with start(folder, "view", "--no-browser") as process:
        assert process.stdout
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def fetch(address: str, expected: str) -> None:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as response:
        if expected not in response.read().decode():
            raise RuntimeError(f"the page lacks {expected}")


def opening_ms(folder: Path, rows: int) -> float:
    """From the command's start to the batch's page."""
    (folder / "row.rhai").write_text(ROW)
    (folder / "rows.csv").write_text("id,text\n" + "".join(f"{n},the text of row {n}\n" for n in range(rows)))
    start(
        folder, "batch", "row.rhai", "rows.csv", "-j", "64", "-o", os.devnull, "--output-format", "jsonl"
    ).wait()
    times = []
    for _ in range(9):
        began = time.perf_counter()
        with view(folder) as (_process, address):
            fetch(address + "batch-1", f"all <b>{rows:,}</b>")
            times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def memory_mib(folder: Path) -> tuple[float, float]:
    """The peaks of a long run, and of `view` once it has shown that run's last call."""
    model = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    (folder / "loop.rhai").write_text(LOOP % STEPS)
    url = f"http://127.0.0.1:{model.server_port}/v1"
    run = start(folder, "loop.rhai", "--model", "mock", "--base-url", url, "--set", "filler=" + "text " * 100)
    _, status, usage = os.wait4(run.pid, 0)
    if status != 0:
        raise RuntimeError("the long run failed")
    with view(folder) as (process, address):
        fetch(address + "1", f"Step {STEPS - 1}.")
        return usage.ru_maxrss / 1024, peak_mib(process)


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(tempfile.mkdtemp(dir=scratch)) for _ in range(3)]
        ran, viewed = memory_mib(folders.pop())
        small, large = map(opening_ms, folders, SIZES)
    print(
        f"opening a batch: {small:.1f} ms at {SIZES[0]:,} rows, {large:.1f} ms at {SIZES[1]:,}: {large / small:.2f} times"
    )
    print(
        f"a run of {STEPS} steps: ran in {ran:.1f} MiB, opens in {viewed:.1f} MiB: {viewed / ran:.2f} times"
    )
    return int(large > 2 * small or viewed > 3 * ran)


if __name__ == "__main__":
    sys.exit(main())
