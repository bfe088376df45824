"""Runs one client on one workload, with a mock and a folder of its own, and checks all that it answers."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from clients import AGENT, REPOSITORY, Client, Job

OURS = "mcp-run"
PATIENCE = "3m"
SYSTEM_ROOTS = Path("/etc/ssl/certs/ca-certificates.crt")


@dataclass(frozen=True)
class Workload:
    tasks: int = 1
    at_once: int = 8
    steps: int = 3
    tools: int = 10
    result_bytes: int = 0
    writes: bool = False
    delay_ms: int = 0
    gap_ms: int = 10
    longest_padding: int = 0
    """Questions are made longer by up to this many bytes, each by another amount."""
    hardships: Sequence[str] = ()
    """More flags for the mock. With any, a task may end as refused."""

    def question(self, start: int) -> str:
        padding = " Take care." * (start * 104_729 % (self.longest_padding + 1) // 11)
        return f"Walk from {start} in {self.steps} steps.{padding}"

    def answer(self, start: int) -> str:
        end = start * pow(48_271, self.steps, 2_147_483_647) % 2_147_483_647
        return f"I took each step with the tool, and the walk from {start} ends at {end}."


@dataclass(frozen=True)
class Cost:
    succeeded: bool
    first_answer_seconds: float
    seconds: float
    cpu_seconds: float
    mebibytes: float
    answered: int
    requests: int
    refused: int
    request_bytes: int
    most_at_once: int
    busy_seconds: float
    share_used: float
    model_cpu_seconds: float


@dataclass(frozen=True)
class Rig:
    program: Path
    scratch: Path

    def project(self) -> tuple[Path, dict[str, str]]:
        """A new folder, and a clean environment whose home outlasts it, as a user's does."""
        home = self.scratch / "home"
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), "MCP_RUN_HOME": str(home / "mcp-run")}
        # Or Codex would take the time to read this repository.
        environment["GIT_CEILING_DIRECTORIES"] = str(self.scratch)
        return Path(tempfile.mkdtemp(dir=self.scratch)), environment

    def run(self, client: Client, work: Workload) -> Cost:
        folder, environment = self.project()
        starts = range(1, work.tasks + 1)
        timing = [f"--delay-ms={work.delay_ms}", f"--gap-ms={work.gap_ms}"]
        with started([self.program, "model", *timing, *work.hardships], folder, {}) as model:
            assert model.stdout
            job = Job(
                base_url=model.stdout.readline().strip(),
                command=str(self.program),
                args=[
                    "server",
                    f"--tools={work.tools}",
                    f"--padding={work.result_bytes}",
                    *["--writes"] * work.writes,
                ],
                system=(REPOSITORY / "scripts/prompts/agent.md").read_text(encoding="utf-8").strip(),
                questions=[work.question(start) for start in starts],
                at_once=work.at_once,
            )
            environment |= trusting(folder / "ca.pem")
            command = [*client.command, *client.prepare(job, folder, environment)]
            if client.name == OURS:
                command += lift_limits(folder, work)
            ran = subprocess.run(
                ["timeout", "--verbose", PATIENCE, self.program, "measure", "cost.json", "--", *command],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=False,
            )
            counts = json.loads(model.communicate()[0])
        failure = f"{client.name} on {work}:\n{ran.stdout[:1000]}\n{ran.stderr[-4000:]}"
        if ran.returncode != 0:
            sys.exit(f"A failure of {failure}")
        answers = ran.stdout.splitlines() if work.tasks > 1 else [ran.stdout]
        if "batch" in command:
            answers = [record["value"] or record["error"]["kind"] for record in map(json.loads, answers)]
        excused = ["refused", "rate_limit"] if work.hardships else []
        right = [work.answer(start) in answer for start, answer in zip(starts, answers, strict=False)]
        if sum(right) + sum(answer in excused for answer in answers) != work.tasks:
            sys.exit(f"A wrong answer of {failure}")
        cost = Cost(
            **json.loads((folder / "cost.json").read_text(encoding="utf-8")), **counts, answered=sum(right)
        )
        if not work.hardships and not (cost.succeeded and cost.requests == work.tasks * (work.steps + 1)):
            sys.exit(f"{cost} for {failure}")
        return cost

    def reload_seconds(self, client: Client, saves: int) -> list[float]:
        """For each save by rename under `--watch`, the time until the new script's value is printed."""
        folder, environment = self.project()
        script, draft = folder / "main.rhai", folder / "draft"
        script.write_text("0", encoding="utf-8")
        delays = []
        with started([*client.command, script.name, "--watch", "--quiet"], folder, environment) as watching:
            assert watching.stdin and watching.stdout
            watching.stdin.close()
            watching.stdout.readline()
            for number in range(1, saves + 1):
                time.sleep(0.15)
                draft.write_text(str(number), encoding="utf-8")
                saved = time.monotonic()
                draft.replace(script)
                if watching.stdout.readline() != f"{number}\n":
                    sys.exit(f"save {number} did not run as it was saved")
                delays.append(time.monotonic() - saved)
        return delays


def trusting(authority: Path) -> dict[str, str]:
    """Adds the mock's CA to the system's roots, so that each client reads as many as it does for a user."""
    roots = authority.with_name("roots.pem")
    roots.write_bytes(SYSTEM_ROOTS.read_bytes() + authority.read_bytes())
    return {"SSL_CERT_FILE": str(roots), "NODE_EXTRA_CA_CERTS": str(authority)}


def lift_limits(folder: Path, work: Workload) -> list[str]:
    """Lets the bundled agent take that many steps, and keep results of that size."""
    if work.steps >= 100:
        source = (folder / AGENT).read_text(encoding="utf-8")
        (folder / AGENT).write_text(source.replace("0..100", f"0..={work.steps}"), encoding="utf-8")
    return ["--set", "history_tokens=1000000000"] if work.result_bytes else []


@contextmanager
def started(
    command: list[str | Path], folder: Path, environment: dict[str, str]
) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def rig(program: Path) -> Iterator[Rig]:
    # Not in the system's temporary folder, which may be in memory, where an fsync costs nothing.
    with tempfile.TemporaryDirectory(dir=REPOSITORY / "target") as scratch:
        yield Rig(program, Path(scratch))
