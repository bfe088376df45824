"""What more workers gain, what a row costs beside a local batch, and a large batch.

    python3 bench/temporal/run.py [BINARY] [--rows N] [--only PART]

BINARY has the feature `temporal`. This starts `temporal server start-dev` on loopback with a database
file. Every output, and every write that the tool received, is checked. It exits with 1 if four workers are
not three times as fast as one.
"""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
LEDGER = REPOSITORY / "tests/servers/ledger.py"
TEMPORAL = str(REPOSITORY / "target/test-tools/temporal")
SCRIPT = 'mcp.call("send", #{ row: input, sleep_ms: parse_int(vars.wait) }).data.row'
DATABASE = [
    "--db-filename=temporal.db",
    "--sqlite-pragma=journal_mode=WAL",
    "--sqlite-pragma=synchronous=NORMAL",
]
PARTS = ["workers", "cost", "large"]


@dataclass
class Cost:
    cpu_seconds: float = 0
    mebibytes: float = 0


@dataclass
class Figures:
    seconds: float
    submitter: Cost
    workers: Cost
    server: Cost
    database_bytes: int = 0
    journal_bytes: int = 0


def reap(child: subprocess.Popen[bytes], cost: Cost) -> int:
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    cost.cpu_seconds += usage.ru_utime + usage.ru_stime
    cost.mebibytes = max(cost.mebibytes, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10))
    return child.returncode


@contextmanager
def running(command: list[str], folder: str, ready: str, cost: Cost) -> Iterator[None]:
    with tempfile.NamedTemporaryFile() as log:
        child = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 120
            while ready not in (said := Path(log.name).read_text(encoding="utf-8")):
                if time.monotonic() > deadline:
                    sys.exit(f"{command[0]} did not start: {said}")
                time.sleep(0.05)
            yield
        finally:
            os.kill(child.pid, signal.SIGINT)
            reap(child, cost)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def measure(binary: str, rows: int, workers: int, jobs: int, wait_ms: int) -> Figures:
    """With no workers, the batch is a local one."""
    figures = Figures(0, Cost(), Cost(), Cost())
    expected = [str(row) for row in range(rows)]
    # Not in the system's temporary folder, which may be in memory, where an fsync costs nothing.
    with tempfile.TemporaryDirectory(dir=REPOSITORY / "target") as folder, ExitStack() as stack:
        config = {"mcpServers": {"ledger": {"command": sys.executable, "args": [str(LEDGER), "ledger.log"]}}}
        for name, text in [
            ("mcp.json", json.dumps(config)),
            ("main.rhai", SCRIPT),
            ("rows.txt", "\n".join(expected)),
        ]:
            Path(folder, name).write_text(text, encoding="utf-8")
        place = ["-j", str(jobs)]
        if workers:
            port = free_port()
            server = [TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
            stack.enter_context(running([*server, *DATABASE], folder, f"localhost:{port}\n", figures.server))
            place = ["--temporal", f"127.0.0.1:{port}"]
        for _ in range(workers):
            worker = [binary, "worker", *place, "-j", str(jobs)]
            stack.enter_context(running(worker, folder, "taking rows", figures.workers))

        command = [
            binary,
            "batch",
            "main.rhai",
            "rows.txt",
            "-o",
            "out.jsonl",
            "--quiet",
            "--set",
            f"wait={wait_ms}",
        ]
        environment = {**os.environ, "MCP_RUN_HOME": str(Path(folder, "home"))}
        started = time.monotonic()
        if reap(subprocess.Popen([*command, *place], cwd=folder, env=environment), figures.submitter) != 0:
            sys.exit("the batch failed")
        figures.seconds = time.monotonic() - started
        stack.close()

        with (
            Path(folder, "out.jsonl").open(encoding="utf-8") as output,
            Path(folder, "ledger.log").open() as log,
        ):
            values = [json.loads(line)["value"] for line in output]
            received = [json.loads(line)["arguments"]["row"] for line in log]
        if values != expected or sorted(received) != sorted(expected):
            sys.exit("the output or the writes are wrong")
        figures.database_bytes, figures.journal_bytes = (
            sum(file.stat().st_size for file in Path(folder).glob(files))
            for files in ["temporal.db*", "home/store.sqlite*"]
        )
    return figures


def show_cost(label: str, rows: int, figures: Figures) -> None:
    parts = [figures.submitter, figures.workers, figures.server]
    cells = [f"{part.cpu_seconds / rows * 1000:.2f} ms, {part.mebibytes:.0f} MiB" for part in parts]
    stored = [f"{size / rows / 1024:.1f}" for size in [figures.database_bytes, figures.journal_bytes]]
    print("|", " | ".join([label, f"{rows:,}", f"{figures.seconds:.1f}", *cells, *stored]), "|", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description="Batches on Temporal")
    parser.add_argument("binary", nargs="?", type=Path, default=Path("target/release/mcp-run"))
    parser.add_argument("--rows", type=int, default=20_000, help="the size of the large batch")
    parser.add_argument("--only", choices=PARTS, action="append")
    arguments = parser.parse_args()
    binary, parts = str(arguments.binary.resolve()), arguments.only or PARTS
    subprocess.run([REPOSITORY / "tests/setup", "temporal"], check=True)

    # Or the server would ask its makers for a newer version.
    os.environ["TEMPORAL_VERSION_CHECK_DISABLED"] = "1"
    missed = False
    if "workers" in parts:
        print("| workers | seconds | speed-up |\n|---|---|---|")
        seconds = {}
        for workers in [1, 2, 4]:
            seconds[workers] = measure(binary, 96, workers, 2, 2000).seconds
            print(f"| {workers} | {seconds[workers]:.1f} | {seconds[1] / seconds[workers]:.2f} |", flush=True)
        missed = seconds[1] / seconds[4] < 3

    print("\n| batch | rows | seconds | submitter | workers | server | KiB a row: Temporal | journal |")
    print("|---|---|---|---|---|---|---|---|")
    if "cost" in parts:
        show_cost("local", 1000, measure(binary, 1000, 0, 32, 0))
        show_cost("one worker", 1000, measure(binary, 1000, 1, 32, 0))
    if "large" in parts:
        show_cost("two workers", arguments.rows, measure(binary, arguments.rows, 2, 32, 0))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
