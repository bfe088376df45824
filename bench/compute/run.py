"""Rows that compute: how they scale with cores, and how one build compares with another.

    python3 bench/compute/run.py [BINARY [OTHER BINARY]]

It runs on Linux with two cores or more, and exits with 1 if a goal is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

DEFAULT = Path(__file__).resolve().parents[2] / "target/release/mcp-run"
ROWS, ROUNDS = 8, 5
LEAST_SPEEDUP, MOST_SLOWDOWN = 1.8, 1.25
ORDERS = """
let orders = [];
for id in 0..2000 {
    orders.push(#{ id: id, customer: `Customer ${id * 7919 % 1009}`, total: id % 97, tags: ["new", "paid"] });
}
"""
JOBS = {
    "arithmetic": "let sum = 0; for n in 0..400000 { sum = (sum * 31 + n) % 1000003; } sum",
    "closures and sorting": ORDERS
    + """let sum = 0;
    for round in 0..25 {
        let large = orders.filter(|order| order.total > round).map(|order| order.customer);
        large.sort();
        sum += large.unique().len();
    }
    sum""",
    "JSON": ORDERS + "let sum = 0; for round in 0..60 { sum += parse_json(to_json(orders)).len(); } sum",
    "regular expressions": ORDERS
    + r"""let sum = 0;
    for round in 0..40 {
        for order in orders { sum += regex(`(\w+) (\d+)`).replace(order.customer, "$2: $1").len(); }
    }
    sum""",
    "templates": ORDERS
    + """let sum = 0;
    for round in 0..15 { for order in orders { sum += prompt.render("order.md", order).len(); } }
    sum""",
    "schemas": """
    const INPUT_SCHEMA = #{ type: "object", properties: #{ lines: #{ type: "array", items: #{
        type: "object",
        required: ["sku", "count"],
        properties: #{ sku: #{ type: "string", pattern: "^[A-Z]+-[0-9]+$" }, count: #{ type: "integer", minimum: 0 } },
    } } } };
    input.lines.len()""",
}
TEMPLATE = (
    "Dear {{ customer | title }}, order {{ id }} is {% for tag in tags %}{{ tag | upper }} {% endfor %}"
)


@dataclass
class Timing:
    seconds: float
    serial_share: float
    """The CPU time of all threads but those for runs, as a share of the whole."""
    output: bytes


def cpu_by_thread(process: int, seen: dict[str, tuple[str, int]]) -> None:
    """Notes each thread's name and nanoseconds so far. A thread may end at any moment."""
    try:
        for thread in Path(f"/proc/{process}/task").iterdir():
            name, times = (thread / "comm").read_text(), (thread / "schedstat").read_text()
            seen[thread.name] = (name.strip(), int(times.split()[0]))
    except OSError:
        pass


def run(binary: Path, job: str, cores: list[int], watch_threads: bool = False) -> Timing:
    """Watching the threads takes CPU from them, so such a run is only good for its serial share."""
    lines = [{"sku": f"AB-{n}", "count": n} for n in range(500 if job == "schemas" else 0)]
    count = ROWS * 100 if lines else ROWS
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        folder = Path(scratch)
        (folder / "main.rhai").write_text(JOBS[job])
        (folder / "order.md").write_text(TEMPLATE)
        (folder / "rows.jsonl").write_text(
            "".join(json.dumps({"id": n, "lines": lines}) + "\n" for n in range(count))
        )
        command = [
            "taskset",
            "-c",
            ",".join(map(str, cores)),
            str(binary),
            "batch",
            "main.rhai",
            "rows.jsonl",
            "-q",
        ]
        environment = {"MCP_RUN_HOME": str(folder / "home"), "PATH": os.environ["PATH"]}
        threads: dict[str, tuple[str, int]] = {}
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output)
        while watch_threads and process.poll() is None:
            cpu_by_thread(process.pid, threads)
            time.sleep(0.01)
        process.wait()
        seconds = time.perf_counter() - began
        if process.returncode != 0:
            sys.exit(f"{job} exited with {process.returncode}")
        serial = sum(spent for name, spent in threads.values() if name != "runs")
        output.seek(0)
        return Timing(seconds, serial / max(1, sum(spent for _, spent in threads.values())), output.read())


def main() -> int:
    binary, *others = [Path(path).resolve() for path in sys.argv[1:3]] or [DEFAULT]
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        sys.exit("this needs two cores")
    setups = [(binary, cores[:1]), (binary, cores[:2]), *((other, cores[:1]) for other in others)]
    headings = ["job", "seconds on one core", "speed-up on two", "serial share, %", "bound on 16 cores"]
    headings += ["÷ the other build"] * len(others)
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    is_met = True
    for job in JOBS:
        rounds = [[run(program, job, pinned) for program, pinned in setups] for _ in range(ROUNDS)]
        if len({timing.output for timings in rounds for timing in timings}) > 1:
            sys.exit(f"the outputs of {job} differ")
        # Other work on the machine only ever adds time.
        one, two, *other = (min(it.seconds for it in column) for column in zip(*rounds, strict=True))
        serial = run(binary, job, cores[:2], watch_threads=True).serial_share
        # Amdahl's law.
        bound = 1 / (serial + (1 - serial) / 16)
        slowdowns = [one / seconds for seconds in other]
        figures = [one, one / two, serial * 100, bound, *slowdowns]
        print(f"| {job} | {' | '.join(f'{figure:.2f}' for figure in figures)} |", flush=True)
        is_met &= one / two >= LEAST_SPEEDUP and all(ratio <= MOST_SLOWDOWN for ratio in slowdowns)
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
