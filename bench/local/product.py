"""Runs the binary in a clean environment, on the copy of the default model that the tests use."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "target/test-tools"
FOR_DOWNLOADS = ("HF_", "SSL_CERT_", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str
    seconds: float


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("binary", nargs="?", type=Path, default=ROOT / "target/release/mcp-run")
    return parser


class Product:
    """The binary, with a folder and a journal of its own."""

    def __init__(self, binary: Path) -> None:
        self.binary = binary.resolve()
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.environment = {k: v for k, v in os.environ.items() if k.upper().startswith(FOR_DOWNLOADS)} | {
            "PATH": os.pathsep.join([str(self.binary.parent), os.environ["PATH"]]),
            "HOME": str(self.folder),
            "MCP_RUN_HOME": str(self.folder / "home"),
            "HF_HUB_CACHE": str(TOOLS / "huggingface/hub"),
        }

    def run(self, *words: str | Path, stdin: str = "") -> Outcome:
        start = time.perf_counter()
        done = subprocess.run(
            [self.binary, *words],
            input=stdin,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        return Outcome(done.returncode, done.stdout, done.stderr, time.perf_counter() - start)

    def value(self, *words: str | Path) -> Any:
        outcome = self.run(*words, "--json")
        if outcome.code != 0:
            raise RuntimeError(outcome.stderr)
        return json.loads(outcome.stdout)

    def last_run(self) -> Any:
        """Leaves out the runs of served scripts, which share the journal."""
        last = next(run for run in self.value("runs") if run["mode"] != "serve")
        return self.value("runs", last["id"])

    def weights(self) -> Path:
        """The default model's folder. A first question downloads it."""
        (self.folder / "hello.rhai").write_text('llm.chat("Hello", #{ max_tokens: 1 }).content')
        self.value("hello.rhai")
        entry = TOOLS / "huggingface/hub/models--ibm-granite--granite-4.0-350m"
        return entry / "snapshots" / (entry / "refs/main").read_text().strip()
