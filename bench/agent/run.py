"""What an agent's host costs: mcp-run beside seven peers and a bare loop. docs/benchmarks.md has the method.

It prints Markdown tables. A wrong answer ends it with exit code 1, and so, at the end, does a missed goal.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import chart
from chart import figure
from clients import REPOSITORY, Client, as_mcp_run, compiled, libraries
from report import Report
from trials import OURS, Cost, Rig, Workload, rig

CPU, LAUNCH, MEMORY = "CPU a task, ms", "Launch to first answer, ms", "Peak memory, MiB"
CAPTION = (
    "A task is 4 streamed model requests and 3 MCP calls, over TLS. The client process alone; less is better."
)
# The first flag of each is what two thirds of the rows would use.
LIMITS = {
    "OpenAI's requests": ["--requests-a-minute=600", "--tokens-a-minute=5000000"],
    "OpenAI's tokens": ["--tokens-a-minute=1100000", "--requests-a-minute=5000"],
    "Anthropic's input": [
        "--input-tokens-a-minute=950000",
        "--output-tokens-a-minute=900000",
        "--requests-a-minute=4000",
    ],
    "Anthropic's output": [
        "--output-tokens-a-minute=150000",
        "--input-tokens-a-minute=5000000",
        "--requests-a-minute=4000",
    ],
}


@dataclass
class Goal:
    name: str
    measured: float
    bound: float
    at_least: bool = False

    def is_met(self) -> bool:
        return self.measured >= self.bound if self.at_least else self.measured <= self.bound

    def cells(self) -> list[str | float]:
        bound = f"{'at least' if self.at_least else 'at most'} {self.bound:,.4g}"
        return [self.name, self.measured, bound if self.is_met() else f"{bound}, **missed**"]


def cpu_ms_a_task(one: Cost, many: Cost, tasks: int) -> float:
    """What a further task costs, so with no start-up in it."""
    return (many.cpu_seconds - one.cpu_seconds) / (tasks - 1) * 1000


@dataclass
class Benchmark:
    rig: Rig
    ours: Client
    floor: Client
    options: argparse.Namespace
    report: Report = field(default_factory=Report)

    def scaled(self, tasks: int) -> int:
        return max(2, round(tasks * float(self.options.scale)))

    def compare(self) -> Iterator[Goal]:
        others = [*libraries(), *compiled()]
        clients = [self.ours, self.floor, *others]
        rounds: dict[str, list[list[float]]] = {client.name: [] for client in clients}
        for client in clients:
            self.rig.run(client, Workload(gap_ms=0))
        # The clients take turns, so that a slow minute on the machine falls on all of them.
        for client in clients * self.options.rounds:
            one, unpaused = self.rig.run(client, Workload()), self.rig.run(client, Workload(gap_ms=0))
            cpu_ms = alone_ms = one.cpu_seconds * 1000
            if client.tasks > 1:
                tasks = self.scaled(client.tasks)
                cpu_ms = cpu_ms_a_task(one, self.rig.run(client, Workload(tasks)), tasks)
            rounds[client.name].append(
                [cpu_ms, unpaused.first_answer_seconds * 1000, one.mebibytes, alone_ms]
            )
        medians = {
            name: [median(column) for column in zip(*rows, strict=True)] for name, rows in rounds.items()
        }
        headings = ["client", CPU, LAUNCH, MEMORY, "CPU for a single task, ms"]
        self.report.add_table(headings, ([name, *figures] for name, figures in medians.items()))
        panels: dict[str, dict[str, float]] = {
            title: {name: row[at] for name, row in medians.items()} for at, title in enumerate(headings[1:4])
        }
        self.report.chart = chart.draw(panels, OURS, CAPTION)

        def best_peer(title: str) -> str:
            return min((peer.name for peer in others), key=panels[title].__getitem__)

        def over_ours(title: str, name: str) -> float:
            return panels[title][name] / panels[title][OURS]

        cheapest, fastest = best_peer(CPU), best_peer(LAUNCH)
        yield Goal(
            f"CPU a task: the cheapest peer ({cheapest}) ÷ ours", over_ours(CPU, cheapest), 1, at_least=True
        )
        yield Goal("CPU a task: ours ÷ the bare loop", 1 / over_ours(CPU, self.floor.name), 1.5)
        yield Goal(
            f"first answer: the fastest peer ({fastest}) ÷ ours",
            over_ours(LAUNCH, fastest),
            10,
            at_least=True,
        )
        yield Goal("memory: that peer ÷ ours", over_ours(MEMORY, fastest), 4, at_least=True)

    def limits(self) -> Iterator[Goal]:
        clients = [self.ours, *libraries()[:2]]
        base = Workload(900, at_once=900, steps=0, delay_ms=400, longest_padding=3000)
        runs = [(name, client) for client in clients for name in LIMITS]

        def run(name: str, client: Client) -> Cost:
            return self.rig.run(client, replace(base, hardships=LIMITS[name]))

        # A client's runs mostly wait, so they go side by side.
        with ThreadPoolExecutor(len(LIMITS)) as pool:
            costs = dict(
                zip(
                    ((name, it.name) for name, it in runs),
                    pool.map(run, *zip(*runs, strict=True)),
                    strict=True,
                )
            )

        def refused(cost: Cost) -> float:
            return 100 * cost.refused / (cost.refused + cost.requests)

        self.report.add_table(
            [
                "900 rows at once, limited by",
                "client",
                "rows answered",
                "requests refused, %",
                "allowance used, %",
                "seconds",
            ],
            (
                [*names, str(cost.answered), refused(cost), cost.share_used * 100, cost.seconds]
                for names, cost in sorted(costs.items())
            ),
        )
        ours = [cost for (_, client), cost in costs.items() if client == OURS]
        yield Goal(
            "under limits: the fewest rows answered",
            min(cost.answered for cost in ours),
            base.tasks,
            at_least=True,
        )
        yield Goal(
            "under limits: the least allowance used, %",
            min(cost.share_used for cost in ours) * 100,
            95,
            at_least=True,
        )
        yield Goal("under limits: the most requests refused, %", max(map(refused, ours)), 1)

    def hardships(self) -> Iterator[Goal]:
        base = Workload(1600, at_once=64, steps=0, delay_ms=100)
        calm = self.rig.run(self.ours, base).busy_seconds
        for name, flag, excused in [
            ("a first row that always gets a 429", "--refused-start=1", 0),
            ("a first row that takes 10 s", "--slow-start=1", 0),
            ("4 s of nothing but 429s, less those and a `Retry-After` of 1 s", "--storm-seconds=4", 5),
        ]:
            cost = self.rig.run(self.ours, replace(base, hardships=[flag]))
            if cost.answered < base.tasks - flag.startswith("--refused"):
                sys.exit(f"only {cost.answered} rows were answered with {name}")
            yield Goal(f"the rows' time with {name} ÷ without", (cost.busy_seconds - excused) / calm, 1.1)

    def crowd(self) -> Iterator[Goal]:
        count = self.scaled(10_000)
        work = Workload(count, at_once=count, delay_ms=2000)
        costs = {client.name: self.rig.run(client, work) for client in [self.ours, self.floor]}
        self.report.add_table(
            [
                f"{count:,} runs at once",
                "seconds",
                "CPU seconds",
                "peak MiB",
                "most requests at once",
                "the mock's CPU seconds",
            ],
            (
                [
                    name,
                    cost.seconds,
                    cost.cpu_seconds,
                    cost.mebibytes,
                    cost.most_at_once,
                    cost.model_cpu_seconds,
                ]
                for name, cost in costs.items()
            ),
        )
        yield Goal(
            f"{count:,} runs at once: time ÷ the bare loop's",
            costs[OURS].seconds / costs[self.floor.name].seconds,
            1.15,
        )
        yield Goal(f"{count:,} runs at once: peak MiB", costs[OURS].mebibytes, 700)

    def writes(self) -> Iterator[Goal]:
        reading = Workload(self.scaled(3000), at_once=64, gap_ms=0)
        pair = [reading, replace(reading, writes=True)]
        rates = [
            [work.tasks / self.rig.run(self.ours, work).seconds for work in pair]
            for _ in range(self.options.rounds)
        ]
        reads, writes = (median(column) for column in zip(*rates, strict=True))
        self.report.add_table(
            ["at `-j 64`", "rows a second"], [["three reads a row", reads], ["three writes a row", writes]]
        )
        yield Goal("rows that write ÷ rows that read", writes / reads, 0.5, at_least=True)

    def growth(self) -> Iterator[Goal]:
        def measure(work: Workload) -> list[float]:
            work = replace(work, tasks=self.scaled(work.tasks), at_once=1, gap_ms=0)
            one, many = self.rig.run(self.ours, replace(work, tasks=1)), self.rig.run(self.ours, work)
            moved = one.request_bytes + work.steps * work.result_bytes
            return [moved / 1000, cpu_ms_a_task(one, many, work.tasks), one.mebibytes]

        pairs = {
            "20 to 200 steps": (Workload(150, steps=20), Workload(10, steps=200)),
            "50 to 500 tools": (Workload(600, tools=50), Workload(300, tools=500)),
            "1 to 10 MB results": (Workload(30, result_bytes=10**6), Workload(6, result_bytes=10**7)),
        }
        measured = {name: list(zip(*map(measure, pair), strict=True)) for name, pair in pairs.items()}
        self.report.add_table(
            ["growth", "kB sent a task", CPU, MEMORY],
            (
                [name, *(f"{figure(a)} to {figure(b)}" for a, b in changes)]
                for name, changes in measured.items()
            ),
        )
        for name, changes in measured.items():
            sent, cpu, memory = (large / small for small, large in changes)
            yield Goal(f"{name}: growth of CPU", cpu, round(sent, 1))
            yield Goal(f"{name}: growth of memory", memory, round(sent, 1))

    def reload(self) -> Iterator[Goal]:
        delays = self.rig.reload_seconds(self.ours, saves=20)
        yield Goal("a saved script is live: the slowest of 20 saves, ms", max(delays) * 1000, 100)


PARTS: dict[str, Callable[[Benchmark], Iterator[Goal]]] = {
    part.__name__: part
    for part in [
        Benchmark.compare,
        Benchmark.limits,
        Benchmark.hardships,
        Benchmark.crowd,
        Benchmark.writes,
        Benchmark.growth,
        Benchmark.reload,
    ]
}


def main() -> int:
    parser = argparse.ArgumentParser(description="What an agent's host costs")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--publish", action="store_true", help="write the tables and the chart into docs")
    what.add_argument("--only", action="append", choices=PARTS, help="one part; may be repeated")
    parser.add_argument("--built", type=Path, help="a folder like target/release, to use without building")
    parser.add_argument("--rounds", type=int, default=5, help="figures are medians of this many")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each number of tasks")
    options = parser.parse_args()
    if not options.built:
        build = [
            "cargo",
            "build",
            "--release",
            "--locked",
            "--bins",
            "--example=bench-rig",
            "--example=bench-floor",
        ]
        subprocess.run(build, cwd=REPOSITORY, check=True)
    built = (options.built or REPOSITORY / "target/release").resolve()

    ours = Client(OURS, [built / "mcp-run"], 400, as_mcp_run)
    floor = Client("bare Rust loop", [built / "examples/bench-floor"], 400)
    with rig(built / "examples/bench-rig") as running:
        benchmark = Benchmark(running, ours, floor, options)
        goals = [goal for name in options.only or PARTS for goal in PARTS[name](benchmark)]
    benchmark.report.add_table(["figure", "measured", "goal"], (goal.cells() for goal in goals))
    if options.publish:
        benchmark.report.publish()
    return int(not all(goal.is_met() for goal in goals))


if __name__ == "__main__":
    sys.exit(main())
