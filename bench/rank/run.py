"""What `rank` takes for a query over 10,000 embedded texts, beside numpy's product of the same vectors.

    python3 bench/rank/run.py [BINARY]

It needs numpy. It exits with 1 if a bound is missed.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np

TEXTS, QUERIES, WIDTH, ROUNDS, BOUND = 10_000, 500, 1536, 5, 2
SCRIPT = f"""
let texts = [];
for n in 0..{TEXTS} {{ texts.push(`${{n}} is the number of this text, which is about one thing or another.`); }}
let best = [];
for n in 0..parse_int(input) {{ best.push(rank(`${{{TEXTS} + n}}`, texts).map(|hit| hit.index)); }}
best
"""
VECTORS = np.random.default_rng(0).integers(-999, 1000, (TEXTS + QUERIES, WIDTH))


class Provider(ThreadingHTTPServer):
    embedded = 0


class Handler(BaseHTTPRequestHandler):
    server: Provider

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        self.server.embedded += len(texts)
        data = [{"embedding": VECTORS[int(text.split()[0])].tolist()} for text in texts]
        body = json.dumps({"data": data}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def main() -> int:
    binary = Path(sys.argv[1] if sys.argv[1:] else "target/release/mcp-run").resolve()
    provider = Provider(("127.0.0.1", 0), Handler)
    threading.Thread(target=provider.serve_forever, daemon=True).start()
    unit = (VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)).astype(np.float32)
    texts, queries = unit[:TEXTS], unit[TEXTS:]
    expected = [np.argsort(-(texts @ query))[:5].tolist() for query in queries]

    def product() -> float:
        started = time.perf_counter()
        for query in queries:
            _ = texts @ query
        return (time.perf_counter() - started) / QUERIES

    with tempfile.TemporaryDirectory() as folder:
        model = {"model": "e", "base_url": f"http://127.0.0.1:{provider.server_port}/v1"}
        config = {"models": {"e": model}, "embedding_model": "e"}
        Path(folder, "mcp.json").write_text(json.dumps(config))
        Path(folder, "main.rhai").write_text(SCRIPT)

        def run(count: int) -> float:
            command = [str(binary), "main.rhai", str(count), "--json", "--quiet"]
            started = time.perf_counter()
            ran = subprocess.run(
                command, cwd=folder, env={"MCP_RUN_HOME": folder}, input=b"", capture_output=True, check=False
            )
            seconds = time.perf_counter() - started
            if ran.returncode != 0 or json.loads(ran.stdout) != expected[:count]:
                sys.exit(f"the ranking is not numpy's\n{ran.stderr.decode()}")
            return seconds

        run(QUERIES)
        first = provider.embedded
        rounds = [(run(1), run(QUERIES), product()) for _ in range(ROUNDS)]
    one, many, theirs = map(statistics.median, zip(*rounds, strict=True))
    ours, again = (many - one) / (QUERIES - 1), provider.embedded - first
    print(f"a query: {ours * 1e3:.2f} ms; numpy on {os.cpu_count()} cores: {theirs * 1e3:.2f} ms")
    print(f"ratio: {ours / theirs:.2f}, at most {BOUND}")
    print(f"a whole run with one query, which loads the vectors: {one * 1e3:.0f} ms")
    print(f"texts embedded: {first:,} by the first run, and {again} by the later ones")
    return int(ours / theirs > BOUND or again > 0)


if __name__ == "__main__":
    sys.exit(main())
