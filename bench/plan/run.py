"""How close `--estimate` comes, and what planning and applying cost beside one plain run.

    python3 bench/plan/run.py [BINARY] [--rows N]

It exits with 1 if a bound is missed.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PRICE = {"input": 2.0, "output": 10.0}
WORDS = ["the", "a", "refund", "invoice", "customer", "is", "cannot", "twice", "reconciliation", "we", "of"]
CHAIN = """
let facts = llm.chat(input.text, #{ system: vars.first }).content;
let draft = llm.chat(`${input.text} ${facts}`, #{ system: "Draft a reply from these facts." }).content;
llm.chat(draft, #{ system: vars.last }).content
"""
SENDS = 'let reply = llm.chat(input.text).content; mcp.call("send", #{ to: input.id, body: reply }); input.id'
ONLY_SENDS = 'mcp.call("send", #{ to: input.id, body: input.text }); input.id'

Bounds = list[tuple[str, float, float]]


def prose(seed: str, fewest: int, most: int) -> str:
    chance = random.Random(seed)
    return " ".join(chance.choices(WORDS, k=chance.randint(fewest, most)))


class Provider(ThreadingHTTPServer):
    """Bills a token a word. A reply's words, and how many there are, depend on the whole request."""

    request_queue_size = 128
    dollars = 0.0
    lock = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    server: Provider
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        prompt = " ".join(message["content"] for message in request["messages"])
        reply = prose(prompt, 20, 120)
        read, written = len(prompt.split()), len(reply.split())
        with self.server.lock:
            self.server.dollars += (read * PRICE["input"] + written * PRICE["output"]) / 1e6
        usage = {"prompt_tokens": read, "completion_tokens": written}
        body = json.dumps({"choices": [{"message": {"content": reply}}], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Project:
    def __init__(self, binary: Path, provider: Provider, script: str, rows: int) -> None:
        self.binary, self.rows = binary, rows
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        model = {"model": "m", "base_url": f"http://127.0.0.1:{provider.server_port}/v1", "price": PRICE}
        ledger = {"command": sys.executable, "args": [str(ROOT / "tests/servers/ledger.py"), "log"]}
        config = {"llm": model, "mcpServers": {"ledger": ledger}}
        (self.folder / "mcp.json").write_text(json.dumps(config))
        (self.folder / "main.rhai").write_text(script)
        with (self.folder / "rows.csv").open("w") as file:
            file.write("id,text\n")
            file.writelines(f"r{row},{prose(str(row), 10, 150)}\n" for row in range(rows))

    def run(self, *args: str, code: int = 0) -> tuple[float, float]:
        """The command's own CPU seconds, without its server's, and its peak MiB."""
        environment = {"MCP_RUN_HOME": str(self.folder / "home")}
        with (self.folder / "stdout").open("w") as out, (self.folder / "stderr").open("w") as errors:
            command = [str(self.binary), *args, "--quiet"]
            child = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=out, stderr=errors)
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        ticks = Path(f"/proc/{child.pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
        _, status, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) != code:
            sys.exit((self.folder / "stderr").read_text())
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), usage.ru_maxrss / 1024

    def batch(self, *flags: str, code: int = 0) -> tuple[float, float]:
        return self.run("batch", "main.rhai", "rows.csv", "-o", "out.jsonl", "-j", "64", *flags, code=code)

    def check_each_was_sent_once(self) -> None:
        with (self.folder / "log").open() as log:
            rows = sorted(int(json.loads(line)["arguments"]["to"][1:]) for line in log)
        if rows != list(range(self.rows)):
            sys.exit("the server did not get each row once")


def estimates(binary: Path, provider: Provider) -> Bounds:
    project, bounds = Project(binary, provider, CHAIN, 200), []
    prompts = {"first": "List the facts.", "last": "Make it polite."}

    def flags() -> list[str]:
        return [word for name, prompt in prompts.items() for word in ("--set", f"{name}={prompt}")]

    project.batch(*flags())
    print("| edited prompt | estimate | billed |\n|---|---|---|")
    for name in prompts:
        prompts[name] += " " + prose(name, 80, 80)
        before = provider.dollars
        project.batch(*flags(), "--estimate", "--json")
        if provider.dollars != before:
            sys.exit("the estimate called the model")
        estimate = json.loads((project.folder / "stdout").read_text())["cost"]
        project.batch(*flags())
        billed = provider.dollars - before
        print(f"| {name} | ${estimate:.4f} | ${billed:.4f} |")
        bounds.append((f"the estimate's error, {name} prompt", abs(estimate / billed - 1), 0.2))
    return bounds


def planning(binary: Path, provider: Provider, label: str, script: str, most: int) -> Bounds:
    bounds, peaks = [], []
    for rows in [most // 10, most]:
        plain, planned = (Project(binary, provider, script, rows) for _ in range(2))
        cpu, peak = plain.batch()
        steps = [planned.batch("--plan", "plan.csv", code=3), planned.run("apply", "plan.csv")]
        plain.check_each_was_sent_once()
        planned.check_each_was_sent_once()
        figures = " | ".join(f"{seconds:.1f} s, {mib:.0f} MiB" for seconds, mib in [(cpu, peak), *steps])
        print(f"| {label} | {rows:,} | {figures} |", flush=True)
        ratio = sum(seconds for seconds, _ in steps) / cpu
        bounds.append((f"{label}, {rows:,} rows: CPU of plan and apply ÷ plain", ratio, 2.5))
        peaks.append(max(mib for _, mib in steps))
    return [*bounds, (f"{label}: memory at ten times the rows", peaks[1] / peaks[0], 1.5)]


def main() -> int:
    parser = argparse.ArgumentParser(description="Plans and estimates")
    parser.add_argument("binary", nargs="?", type=Path, default=ROOT / "target/release/mcp-run")
    parser.add_argument("--rows", type=int, default=100_000, help="the larger size; the smaller is a tenth")
    arguments = parser.parse_args()
    binary, provider = arguments.binary.resolve(), Provider(("127.0.0.1", 0), Handler)
    threading.Thread(target=provider.serve_forever, daemon=True).start()
    bounds = estimates(binary, provider)
    print("\n| a row | rows | plain | plan | apply |\n|---|---|---|---|---|")
    bounds += planning(binary, provider, "a model call and a write", SENDS, arguments.rows)
    bounds += planning(binary, provider, "a write alone", ONLY_SENDS, arguments.rows)
    print("\n| figure | measured | bound |\n|---|---|---|")
    for name, figure, bound in bounds:
        print(f"| {name} | {figure:.2f} | {bound}{'' if figure <= bound else ', missed'} |")
    return int(any(figure > bound for _, figure, bound in bounds))


if __name__ == "__main__":
    sys.exit(main())
