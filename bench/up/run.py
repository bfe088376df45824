"""How fast `mcp-run up` acknowledges and finishes events, and what it holds. For Linux.

    cargo build --release --bin mcp-run --example bench-up
    python3 bench/up/run.py [BINARY] [--rig PATH] [--postgres URL] [--scale 0.1]

DBOS is installed under target/bench-peers. It runs on SQLite, and on Postgres too if one is named, and its best
rate counts. Every event's value and write are checked. It exits with 1 if a bound is missed.
"""

import argparse
import base64
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGET = HERE.parents[1] / "target"
SECRET = "whsec_" + base64.b64encode(b"the benchmark's key").decode()
TRIGGER = 'const TRIGGER = #{ webhook: "standard", secret: "HOOK_SECRET" };\n'
RETURNS = "input.data.n"
WORKS = "http.post(vars.write, #{ n: input.data.n, label: llm.chat(input.data.text).content }); input.data.n"
JOBS = 64
ROUNDS = 3


@dataclass
class Up:
    process: subprocess.Popen[bytes]
    address: str
    values: Path

    def wait_for_values(self, count: int) -> None:
        with self.values.open("rb") as file:
            lines = 0
            while (lines := lines + file.read().count(b"\n")) < count:
                assert self.process.poll() is None, "mcp-run has exited"
                time.sleep(0.005)

    def check_values(self, count: int) -> None:
        values = sorted(json.loads(line)["value"] for line in self.values.read_text().splitlines())
        assert values == list(range(count)), "an event was lost, or ran twice"

    def mebibytes(self) -> float:
        return (
            int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
            * os.sysconf("SC_PAGESIZE")
            / 2**20
        )

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


@contextmanager
def serving(*command: str | Path) -> Iterator[str]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


@dataclass
class Bench:
    binary: Path
    rig: Path
    mocks: str

    @contextmanager
    def up(self, script: str, *flags: str) -> Iterator[Up]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "hook.rhai").write_text(TRIGGER + script)
            command = [str(self.binary), "up", "hook.rhai", "--http", "0", "--quiet", *flags]
            command += [
                "--model",
                "mock",
                "--base-url",
                f"http://{self.mocks}/v1",
                "--allow",
                f"net={self.mocks}",
            ]
            command += ["--set", f"write=http://{self.mocks}/write"]
            environment = {"HOOK_SECRET": SECRET, "MCP_RUN_HOME": str(folder / "home")}
            with (
                (folder / "values").open("wb") as values,
                subprocess.Popen(
                    command, cwd=folder, env=environment, stdout=values, stderr=subprocess.PIPE
                ) as process,
            ):
                assert process.stderr
                try:
                    said = process.stderr.readline().decode()
                    assert said.startswith("listening"), said
                    yield Up(process, said.split("http://")[1].split(",")[0], folder / "values")
                finally:
                    process.kill()

    def send(self, address: str, first: int, count: int) -> float:
        return float(subprocess.check_output([self.rig, "send", address, str(first), str(count)]))

    def check_writes(self, count: int) -> None:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://{self.mocks}/count"
        ) as answer:
            assert json.load(answer) == [count, count], "a write was lost, or was sent twice"

    def acknowledged_by_bare_server(self, count: int) -> float:
        with (
            tempfile.TemporaryDirectory() as folder,
            serving(self.rig, "bare", Path(folder, "events")) as address,
        ):
            return count / self.send(address, 0, count)

    def acknowledged(self, count: int) -> float:
        with self.up(RETURNS) as up:
            rate = count / self.send(up.address, 0, count)
            up.wait_for_values(count)
            up.check_values(count)
        return rate

    def finished(self, count: int) -> float:
        with self.up(WORKS, "--jobs", str(JOBS)) as up:
            began = time.monotonic()
            self.send(up.address, 0, count)
            up.wait_for_values(count)
            rate = count / (time.monotonic() - began)
            up.check_values(count)
        self.check_writes(count)
        return rate

    def finished_by_dbos(self, python: Path, postgres: str | None, count: int, threads: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            database = postgres or f"sqlite:///{folder}/dbos.sqlite"
            command = [
                str(python),
                str(HERE / "peer" / "on_dbos.py"),
                self.mocks,
                database,
                str(count),
                str(threads),
            ]
            rate = count / float(subprocess.check_output(command, cwd=folder))
        self.check_writes(count)
        return rate

    def held(self, step: int, idle_seconds: float) -> tuple[float, float, float, float]:
        """The MiB at the start, after one step of events and after ten, and then the share of a core while idle."""
        with self.up(WORKS, "--jobs", str(JOBS)) as up:
            time.sleep(1)
            held = [up.mebibytes()]
            for sent in range(0, 10 * step, step):
                self.send(up.address, sent, step)
                up.wait_for_values(sent + step)
                time.sleep(2)
                held.append(up.mebibytes())
            # Threads that have nothing to do end within this time, and take their counts with them.
            time.sleep(11)
            before = up.cpu_seconds()
            time.sleep(idle_seconds)
            share = (up.cpu_seconds() - before) / idle_seconds
            up.check_values(10 * step)
        self.check_writes(10 * step)
        return held[0], held[1], held[10], share


def install_dbos() -> Path:
    python = TARGET / "bench-peers" / "dbos" / "bin" / "python"
    if not python.exists():
        subprocess.run([TARGET.parent / "tests" / "setup", "python313"], check=True)
        newest = (TARGET / "test-tools" / "python313").resolve()
        subprocess.run([newest, "-m", "venv", python.parents[1]], check=True)
    install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r"]
    subprocess.run([python, *install, HERE / "peer" / "requirements.txt"], check=True)
    return python


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", type=Path, default=TARGET / "release" / "mcp-run")
    parser.add_argument("--rig", type=Path, default=TARGET / "release" / "examples" / "bench-up")
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--install", action="store_true", help="only install DBOS")
    options = parser.parse_args()
    python, step = install_dbos(), int(10_000 * options.scale)
    if options.install:
        return 0

    with serving(options.rig, "mocks") as mocks:
        bench = Bench(options.binary.resolve(), options.rig, mocks)
        pairs = [
            (bench.acknowledged(3 * step), bench.acknowledged_by_bare_server(3 * step)) for _ in range(ROUNDS)
        ]
        ours, bare = (statistics.median(rates) for rates in zip(*pairs, strict=True))
        print(
            f"acknowledged a second: {ours:,.0f}, and {bare:,.0f} by the bare server: {ours / bare:.2f}",
            flush=True,
        )

        finished, best = statistics.median(bench.finished(step) for _ in range(ROUNDS)), 0.0
        for postgres in {None, options.postgres}:
            for threads in (1, 8, JOBS):
                rate = bench.finished_by_dbos(python, postgres, step // 10, threads)
                print(
                    f"  DBOS on {'Postgres' if postgres else 'SQLite'}, threads {threads}: {rate:,.0f}",
                    flush=True,
                )
                best = max(best, rate)
        print(
            f"finished a second: {finished:,.0f}, and {best:,.0f} by DBOS: {finished / best:.1f}", flush=True
        )

        start, early, late, share = bench.held(step, 35 * min(options.scale, 1))
        print(
            f"MiB held: {start:.1f} at the start, {early:.1f} after {step:,} events, {late:.1f} after {10 * step:,}"
        )
        print(f"idle: {share:.4%} of a core")

    bounds = {
        "half the bare server's rate": ours >= bare / 2,
        "five times the rate of DBOS": finished >= 5 * best,
        "under 50 MiB": max(start, late) < 50,
        "no more memory after ten times the events, to within 5%": late <= 1.05 * early,
        "under 0.1% of a core": share < 0.001,
    }
    for bound in (bound for bound, holds in bounds.items() if not holds):
        print(f"missed: {bound}")
    return 0 if all(bounds.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
