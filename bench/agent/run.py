"""What an agent's host costs: mcp-run beside five peers and a bare loop. docs/benchmarks.md has the method.

It prints Markdown tables. A wrong answer ends it with exit code 1, and so, at the end, does a missed goal.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import chart
from chart import figure
from clients import REPOSITORY, Client, peers
from report import Report
from trials import OURS, Cost, Rig, Workload, rig

CPU, LAUNCH, MEMORY = "CPU a task, ms", "Launch to first answer, ms", "Peak memory, MiB"
CAPTION = "A task is 4 streamed model requests and 3 MCP calls, against mocks. The client process alone; less is better."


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
        others = peers()
        clients = [self.ours, self.floor, *others]
        rounds: dict[str, list[list[float]]] = {client.name: [] for client in clients}
        for client in clients:
            self.rig.run(client, Workload())
        # The clients take turns, so that a slow minute on the machine falls on all of them.
        for client in clients * self.options.rounds:
            tasks = self.scaled(client.tasks)
            one, many = self.rig.run(client, Workload()), self.rig.run(client, Workload(tasks))
            mock_ms = many.model_cpu_seconds / tasks * 1000
            figures = [cpu_ms_a_task(one, many, tasks), one.first_line_seconds * 1000, one.mebibytes, mock_ms]
            rounds[client.name].append(figures)
        medians = {
            name: [median(column) for column in zip(*rows, strict=True)] for name, rows in rounds.items()
        }
        headings = ["client", CPU, LAUNCH, MEMORY, "The mock model's CPU a task, ms"]
        self.report.add_table(headings, ([name, *figures] for name, figures in medians.items()))
        panels: dict[str, dict[str, float]] = {
            title: {name: row[at] for name, row in medians.items()} for at, title in enumerate(headings[1:4])
        }
        self.report.chart = chart.draw(panels, OURS, CAPTION)

        def best_peer_over_ours(title: str) -> float:
            return min(panels[title][peer.name] for peer in others) / panels[title][OURS]

        yield Goal("CPU a task: the cheapest peer ÷ ours", best_peer_over_ours(CPU), 10, at_least=True)
        yield Goal("CPU a task: ours ÷ the bare loop", panels[CPU][OURS] / panels[CPU][self.floor.name], 1.5)
        yield Goal("first answer: the fastest peer ÷ ours", best_peer_over_ours(LAUNCH), 10, at_least=True)
        yield Goal("memory: the smallest peer ÷ ours", best_peer_over_ours(MEMORY), 5, at_least=True)

    def crowd(self) -> Iterator[Goal]:
        count = self.scaled(10_000)
        work = Workload(count, at_once=count, delay_ms=2000)
        costs = {client.name: self.rig.run(client, work) for client in [self.ours, self.floor]}
        self.report.add_table(
            [f"{count:,} runs at once", "seconds", "CPU seconds", "peak MiB", "most requests at once"],
            (
                [name, cost.seconds, cost.cpu_seconds, cost.mebibytes, cost.most_at_once]
                for name, cost in costs.items()
            ),
        )
        yield Goal(f"{count:,} runs at once: time ÷ the model's 8 s", costs[OURS].seconds / 8, 1.25)
        yield Goal(f"{count:,} runs at once: peak MiB", costs[OURS].mebibytes, 1024)

    def writes(self) -> Iterator[Goal]:
        reading = Workload(self.scaled(3000), at_once=64)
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
            work = replace(work, tasks=self.scaled(work.tasks), at_once=1)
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
    for part in [Benchmark.compare, Benchmark.crowd, Benchmark.writes, Benchmark.growth, Benchmark.reload]
}


def main() -> int:
    parser = argparse.ArgumentParser(description="What an agent's host costs")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--publish", action="store_true", help="write the tables and the chart into docs")
    what.add_argument("--only", action="append", choices=PARTS, help="one part; may be repeated")
    parser.add_argument("--built", type=Path, help="a folder like target/dist, to use without building")
    parser.add_argument("--rounds", type=int, default=3, help="figures are medians of this many")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each number of tasks")
    options = parser.parse_args()
    if not options.built:
        build = [
            "cargo",
            "build",
            "--profile=dist",
            "--locked",
            "--bins",
            "--example=bench-rig",
            "--example=bench-floor",
        ]
        subprocess.run(build, cwd=REPOSITORY, check=True)
    built = (options.built or REPOSITORY / "target/dist").resolve()

    ours = Client(OURS, [built / "mcp-run"], 4000)
    floor = Client("bare Rust loop", [built / "examples/bench-floor"], 4000)
    with rig(built / "examples/bench-rig") as running:
        benchmark = Benchmark(running, ours, floor, options)
        goals = [goal for name in options.only or PARTS for goal in PARTS[name](benchmark)]
    benchmark.report.add_table(["figure", "measured", "goal"], (goal.cells() for goal in goals))
    if options.publish:
        benchmark.report.publish()
    return int(not all(goal.is_met() for goal in goals))


if __name__ == "__main__":
    sys.exit(main())
