"""What `--cheap learned` saves, and whether it keeps its promise, when a mock answers by the published labels.

Each seed is the same batch with `--fresh`, which draws a new sample and keeps the embeddings. `--random 0.15`
gives that share of the texts a random label, anew for each seed. It exits with 1 if the promise is broken in
more than one seed in twenty.
"""

import csv
import json
import random
import statistics
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import sets


class Teacher(ThreadingHTTPServer):
    """Chat completions that answer each text with its label."""

    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.labels: dict[str, str] = {}
        self.asked: list[str] = []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Teacher

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        text = request["messages"][-1]["content"]
        self.server.asked.append(text)
        message = {"content": json.dumps({"choice": self.server.labels[text]})}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]})
        self.wfile.write(f"HTTP/1.1 200 OK\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())


def main() -> int:
    parser = sets.arguments(__doc__, "banking77")
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--agree", type=float, default=0.95)
    parser.add_argument("--random", type=float, nargs="+", default=[0, 0.15, 1], metavar="SHARE")
    parser.add_argument("--home", type=Path, help="keep the store, and so the embeddings, in this folder")
    given = parser.parse_args()
    rows = sets.load(given.set, given.folder)
    choices = sorted({label for _, label in rows})
    teacher = Teacher()
    threading.Thread(target=teacher.serve_forever, daemon=True).start()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "main.rhai").write_text(f"llm.decide(input.text, {json.dumps(choices)}).choice")
        with (folder / "rows.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["text"], *([text] for text, _ in rows)])
        command = [
            str(given.binary.resolve()),
            "batch",
            "main.rhai",
            "rows.csv",
            "--name",
            "cheap",
            "--fresh",
        ]
        command += ["--cheap", "learned", "--agree", str(given.agree), "--model", "teacher"]
        command += ["--base-url", f"http://127.0.0.1:{teacher.server_port}/v1"]
        environment = sets.environment((given.home or folder / "home").resolve())

        def one_seed(share: float, seed: int) -> tuple[float, float, bool]:
            """The share of calls saved, the agreement, and whether the summary says that none was saved."""
            dice = random.Random(seed)
            teacher.labels = {
                text: dice.choice(choices) if dice.random() < share else it for text, it in rows
            }
            teacher.asked = []
            ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
            if ran.returncode != 0:
                sys.exit(ran.stderr.decode())
            values = [json.loads(line)["value"] for line in ran.stdout.splitlines()]
            agreed = sum(value == teacher.labels[text] for value, (text, _) in zip(values, rows, strict=True))
            return 1 - len(teacher.asked) / len(rows), agreed / len(rows), b"saved nothing" in ran.stderr

        print(f"{given.set}: {len(rows):,} rows, {len(choices)} choices, --agree {given.agree}\n")
        print(
            "| random labels | fewer calls: mean (least) | agreement: mean (least) | promise kept | saved nothing |"
        )
        print("|---|---|---|---|---|")
        is_kept = True
        for share in given.random:
            saved, agreed, said = zip(*(one_seed(share, seed) for seed in range(given.seeds)), strict=True)
            kept = sum(agreement >= given.agree for agreement in agreed)
            is_kept &= kept >= 0.95 * given.seeds
            spreads = " | ".join(f"{statistics.mean(it):.1%} ({min(it):.1%})" for it in (saved, agreed))
            print(f"| {share:.0%} | {spreads} | {kept} of {given.seeds} | {sum(said)} |", flush=True)
    return int(not is_kept)


if __name__ == "__main__":
    sys.exit(main())
