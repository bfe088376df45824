"""The programs that are compared, how each is started, and installing the peers under target/bench-peers.

Run by itself, it only installs those that are libraries.
"""

import filecmp
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
HERE = Path(__file__).resolve().parent
SOURCES = HERE / "peers"
INSTALLED = REPOSITORY / "target" / "bench-peers"
TOOLS = REPOSITORY / "target" / "test-tools"
AGENT = Path("scripts/agent.rhai")
NPM_CI = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]


@dataclass(frozen=True)
class Job:
    base_url: str
    command: str
    args: list[str]
    system: str
    questions: list[str]
    at_once: int


def by_job_file(job: Job, folder: Path, _: dict[str, str]) -> list[str]:
    (folder / "job.json").write_text(json.dumps(asdict(job)), encoding="utf-8")
    return []


@dataclass(frozen=True)
class Client:
    name: str
    command: Sequence[str | Path]
    tasks: int
    """How many its CPU is measured over. 1 for a program that has no way to take more."""
    prepare: Callable[[Job, Path, dict[str, str]], list[str]] = by_job_file
    """Sets its folder and its environment up, and gives its arguments."""


def as_mcp_run(job: Job, folder: Path, _: dict[str, str]) -> list[str]:
    config = {
        "mcpServers": {"walk": {"command": job.command, "args": job.args}},
        "llm": {"base_url": job.base_url, "model": "mock", "api_key": "not-a-real-key"},
    }
    (folder / "mcp.json").write_text(json.dumps(config), encoding="utf-8")
    shutil.copytree(REPOSITORY / AGENT.parent, folder / AGENT.parent)
    if len(job.questions) == 1:
        return [str(AGENT), *job.questions]
    (folder / "questions.txt").write_text("\n".join(job.questions) + "\n", encoding="utf-8")
    return ["batch", str(AGENT), "questions.txt", "-j", str(job.at_once), "--name", folder.name]


def as_goose(job: Job, _: Path, environment: dict[str, str]) -> list[str]:
    environment |= {
        "OPENAI_HOST": job.base_url.removesuffix("/v1"),
        "OPENAI_API_KEY": "none",
        "GOOSE_DISABLE_KEYRING": "1",
        "GOOSE_DISABLE_SESSION_NAMING": "true",
        "GOOSE_TELEMETRY_OFF": "1",
        "GOOSE_MODE": "auto",
    }
    server = ["--with-extension", shlex.join([job.command, *job.args])]
    model = ["--provider", "openai", "--model", "mock"]
    return ["run", "--quiet", "--no-session", "--no-profile", *server, *model, "--text", *job.questions]


def as_codex(job: Job, _: Path, environment: dict[str, str]) -> list[str]:
    home = Path(environment["HOME"]) / ".codex"
    home.mkdir(parents=True, exist_ok=True)
    settings = {
        "model": "mock",
        "model_provider": "mock",
        "model_providers.mock.name": "mock",
        "model_providers.mock.base_url": job.base_url,
        "mcp_servers.walk.command": job.command,
        "mcp_servers.walk.args": job.args,
        "mcp_servers.walk.required": True,
        "analytics.enabled": False,
        "feedback.enabled": False,
        "otel.metrics_exporter": "none",
        "check_for_update_on_startup": False,
        "project_root_markers": [],
        "web_search": "disabled",
        "features.plugins": False,
        "features.apps": False,
        "features.shell_snapshot": False,
    }
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    (home / "config.toml").write_text("".join(lines), encoding="utf-8")
    # Without --json it prints the answer only after its shutdown, which waits two seconds.
    return ["exec", "--json", "--ephemeral", "--skip-git-repo-check", *job.questions]


def install(pins: Path, folder: Path, *commands: Sequence[str | Path]) -> None:
    # The copy of the pins is made last, so an install that was cut short is done again.
    done = folder / f"installed-{pins.name}"
    if not (done.exists() and filecmp.cmp(pins, done, shallow=False)):
        for command in commands:
            subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)
        shutil.copy(pins, done)


def install_packages(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in ["package.json", "package-lock.json"]:
        shutil.copy(source / name, folder)
    install(source / "package-lock.json", folder, NPM_CI)


def environment(pins: str) -> Path:
    folder = INSTALLED / Path(pins).stem
    python = folder / "bin/python"
    # Python compiles what it imports in the first run, which is not measured.
    pip = ["-m", "pip", "--disable-pip-version-check", "install", "--quiet", "--no-deps", "--no-compile"]
    create: list[str | Path] = [(TOOLS / "python313").resolve(), "-m", "venv", "--clear", folder]
    install(SOURCES / pins, INSTALLED, create, [python, *pip, "-r", SOURCES / pins])
    return python


def libraries() -> list[Client]:
    subprocess.run([REPOSITORY / "tests/setup", "node22", "python313"], check=True)
    install_packages(SOURCES, INSTALLED)
    # Node looks for packages beside the program.
    shutil.copy(SOURCES / "on_node_sdks.mjs", INSTALLED)
    shared = environment("requirements.txt")
    own = environment("requirements-fast-agent.txt")
    return [
        Client("Node SDKs", [TOOLS / "node22", INSTALLED / "on_node_sdks.mjs"], 400),
        Client("Python SDKs", [shared, SOURCES / "on_python_sdks.py"], 96),
        Client("openai-agents", [shared, SOURCES / "on_openai_agents.py"], 48),
        Client("pydantic-ai", [shared, SOURCES / "on_pydantic_ai.py"], 48),
        Client("fast-agent", [own, SOURCES / "on_fast_agent.py"], 48),
    ]


def compiled() -> list[Client]:
    folder = INSTALLED / "compiled"
    install_packages(HERE / "compiled", folder)
    goose = folder / "node_modules/@aaif/goose-binary-linux-x64/bin/goose"
    # The binary itself, without the Node program that npm puts in front of it.
    codex = next(folder.glob("node_modules/@openai/codex-linux-x64/vendor/*/bin/codex"))
    return [Client("goose", [goose], 1, as_goose), Client("Codex", [codex], 1, as_codex)]


if __name__ == "__main__":
    libraries()
