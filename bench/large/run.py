"""Large values and long runs: whether a cost grows faster than its job, and whether it holds a served call up.

    python3 bench/large/run.py [BINARY]

It runs on Linux, and exits with 1 if a bound is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BINARY = Path(sys.argv[1] if len(sys.argv) > 1 else HERE.parents[1] / "target/release/mcp-run").resolve()
LONGEST_WAIT_MS = 50
# Ten times the job takes ten times as long, or a little more for a sort, give or take noise.
MOST_GROWTH = 15
CHAT = """
let messages = [];
for step in 0..parse_int(input) {
    let text = `Step ${step}. `;
    text.pad(500, "text ");
    messages.push(#{ role: "user", content: text });
    messages.push(llm.chat(messages));
}
user.ask("Is that all?")
"""
PARALLEL = """
let docs = [];
for id in 0..parse_int(input) { docs.push(#{ id: id, text: `Text ${id}` }); }
parallel(0..docs.len(), |i| docs[i].id).len()
"""
EXPORT = 'let text = mcp.call("export", #{ bytes: parse_int(input), structured: %s }).text; '
TEXT = """
let text = "id,name,note\\n";
for id in 0..parse_int(input) / 100 {
    text += `${id * 7919 % 100003},Customer ${id},has paid for the order and asks when the parcel will leave the warehouse today` + "\\n";
}
"""
# Each has its script, and the larger of its two sizes.
JOBS = {
    "`parallel` over 10,000 items of one array": (PARALLEL, 10_000),
    "the `.text` of a 26 MB JSON result": (EXPORT % "false" + "text.len()", 26_000_000),
    "the same, where half of it is `structuredContent`": (EXPORT % "true" + "text.len()", 13_000_000),
    "`parse_json` of 2 MB, 20 times": (
        EXPORT % "false" + "for n in 0..20 { parse_json(text); } 0",
        2_000_000,
    ),
    "`regex.replace` on 2 MB": (TEXT + 'regex(`(\\w+),(\\w+)`).replace(text, "$2,$1").len()', 2_000_000),
    "`find_all` on 20 MB": (TEXT + "regex(`\\w+ \\d+`).find_all(text).len()", 20_000_000),
    "`rank` on 20 MB": (TEXT + 'rank("paid customer 17", text.lines()).len()', 20_000_000),
    "`sort` on 20 MB": (TEXT + "let lines = text.lines(); lines.sort(); 0", 20_000_000),
    "`parse_csv` on 20 MB": (TEXT + "parse_csv(text).len()", 20_000_000),
    "a template over 20 MB": (
        TEXT
        + 'prompt.render("{% for line in all %}{{ line | title }}{% endfor %}", #{ all: text.lines() }).len()',
        20_000_000,
    ),
    "`chunks` of 20 MB": (TEXT + "chunks(text).len()", 20_000_000),
    "`html_to_text` on 2 MB": (TEXT + 'html_to_text(text.replace("\\n", "<p>")).len()', 2_000_000),
}

EACH_NOTE = 'let notes = fs.list("notes/*.md"); for path in notes { %s } notes.len()'
WRITE = "fs.write(`out/${path}`, vars.text);"
# Each has its script, the larger of its two numbers of files, and whether it is resumed after an edit.
FILE_JOBS = {
    "20,000 `fs.read`s": (EACH_NOTE % "fs.read(path);", 20_000, False),
    "1,000 reads, each followed by a program": (
        EACH_NOTE % 'process.run(["wc", "-w"], #{ stdin: fs.read(path), read_only: true });',
        1_000,
        False,
    ),
    "10,000 `fs.write`s, resumed after an edit": (EACH_NOTE % WRITE, 10_000, True),
}

Cost = tuple[float, float]


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        size = len(self.rfile.read(int(self.headers["content-length"])))
        body = json.dumps({"choices": [{"message": {"content": f"Reply {size}. " + "word " * 60}}]}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Project:
    def __init__(self, script: str, model: HTTPServer) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        server = {"command": sys.executable, "args": [str(HERE / "server.py")]}
        llm = {"model": "mock", "base_url": f"http://127.0.0.1:{model.server_port}/v1"}
        (self.folder / "mcp.json").write_text(json.dumps({"llm": llm, "mcpServers": {"export": server}}))
        (self.folder / "main.rhai").write_text(script)
        (self.folder / "quick.rhai").write_text("1")

    def start(self, *words: str, pipes: int = subprocess.DEVNULL, cores: str = "") -> "subprocess.Popen[str]":
        environment = {"MCP_RUN_HOME": str(self.folder / "home"), "PATH": os.environ["PATH"]}
        streams: dict[str, Any] = {"stdin": pipes, "stdout": pipes, "stderr": subprocess.DEVNULL}
        command = [*(["taskset", "-c", cores] if cores else []), str(BINARY), *words]
        return subprocess.Popen(command, cwd=self.folder, env=environment, text=True, **streams)

    def cost(self, *words: str, code: int = 0) -> Cost:
        """The command's own CPU seconds and peak MiB, without its server's."""
        process, peak = self.start(*words), 0.0
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
            _, _, rest = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")
            peak = float(rest.split()[0]) / 1024 if rest else peak
            time.sleep(0.0005)
        seconds = time.clock_gettime(cpu_clock(process.pid))
        if process.wait() != code:
            sys.exit(f"{words} exited with {process.returncode}")
        return seconds, peak

    def longest_wait_ms(self, size: int) -> float:
        """Calls a quick tool again and again, while the same server runs the job.

        The server gets one core, so that both runs are on one thread.
        """
        core = str(min(os.sched_getaffinity(0)))
        with self.start("serve", "main.rhai", "quick.rhai", pipes=subprocess.PIPE, cores=core) as server:
            assert server.stdin and server.stdout
            requests, answers = server.stdin, map(json.loads, server.stdout)

            def send(method: str, params: object, **more: str) -> None:
                print(
                    json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}),
                    file=requests,
                    flush=True,
                )

            client = {"capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
            send("initialize", {"protocolVersion": "2025-11-25", **client}, id="first")
            next(answers)
            send("notifications/initialized", {})
            # The first call opens the journal.
            send("tools/call", {"name": "quick"}, id="quick")
            next(answers)
            send("tools/call", {"name": "main", "arguments": {"input": str(size)}}, id="job")
            longest, is_done = 0.0, False
            while not is_done:
                began = time.perf_counter()
                send("tools/call", {"name": "quick"}, id="quick")
                for answer in answers:
                    if answer["result"].get("isError"):
                        sys.exit(f"a served call failed: {answer}")
                    is_done |= answer["id"] == "job"
                    if answer["id"] == "quick":
                        break
                longest = max(longest, time.perf_counter() - began)
                time.sleep(0.002)
        return longest * 1000


def cost_on_files(script: str, count: int, is_resumed: bool, model: HTTPServer) -> Cost:
    project = Project(script, model)
    (project.folder / "notes").mkdir()
    for number in range(count):
        (project.folder / f"notes/{number}.md").write_text(f"Note {number}. " + "word " * 200)
    cost = project.cost("main.rhai", "--allow", "run=wc", "--allow", "write=out", "--set", "text=first")
    return project.cost("resume", "1", "--set", "text=second") if is_resumed else cost


def cpu_clock(process: int) -> int:
    """What `clock_getcpuclockid` gives on Linux."""
    return ~process << 3 | 2


def main() -> int:
    model = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    print(
        "| job | CPU seconds, at a tenth and in full | peak MiB | a served call's longest wait, ms |\n|---|---|---|---|"
    )

    def is_within_bounds(
        name: str, costs: list[Cost], wait: float | None = None, growth: float = MOST_GROWTH
    ) -> bool:
        (seconds, mib), (full_seconds, full_mib) = costs
        shown = "" if wait is None else f"{wait:.0f}"
        print(
            f"| {name} | {seconds:.2f} to {full_seconds:.2f} | {mib:.0f} to {full_mib:.0f} | {shown} |",
            flush=True,
        )
        return max(full_seconds / seconds, full_mib / mib) <= growth and (wait or 0) <= LONGEST_WAIT_MS

    met = []
    for name, (script, size) in JOBS.items():
        project = Project(script, model)
        costs = [project.cost("main.rhai", str(part)) for part in (size // 10, size)]
        met.append(is_within_bounds(name, costs, project.longest_wait_ms(size)))
    for name, (script, count, is_resumed) in FILE_JOBS.items():
        costs = [cost_on_files(script, part, is_resumed, model) for part in (count // 10, count)]
        met.append(is_within_bounds(name, costs))
    chats = {steps: Project(CHAT, model) for steps in (60, 600)}
    chatted = [project.cost("main.rhai", str(steps), code=3) for steps, project in chats.items()]
    # Each step sends all of those before it, so ten times the steps are a hundred times the job.
    met.append(is_within_bounds("a chat of 600 steps", chatted, growth=100))
    growth = chatted[1][0] / chatted[0][0]
    for command in ["runs 1", "resume 1 --answer yes"]:
        costs = [project.cost(*command.split()) for project in chats.values()]
        met.append(is_within_bounds(f"`{command}` after it", costs, growth=growth))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
