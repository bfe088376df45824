"""The figures, as Markdown tables and a chart."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from chart import figure
from clients import REPOSITORY

PAGE = REPOSITORY / "docs/benchmarks.md"
START, END = "<!-- bench/agent/run.py --publish writes from here -->", "<!-- to here -->"
PICTURE = "![CPU, time to the first answer and memory of mcp-run, a bare loop and seven peers](benchmark.svg)"


@dataclass
class Report:
    tables: list[str] = field(default_factory=list)
    chart: str = ""

    def add_table(self, headings: list[str], rows: Iterable[list[str | float]]) -> None:
        cells = ([cell if isinstance(cell, str) else figure(cell) for cell in row] for row in rows)
        lines = [headings, ["---"] * len(headings), *cells]
        self.tables.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
        print(self.tables[-1], end="\n\n", flush=True)

    def publish(self) -> None:
        page = PAGE.read_text(encoding="utf-8")
        before, after = page[: page.index(START)], page[page.index(END) :]
        parts = [before + START, PICTURE, f"One run, on {machine()}.", *self.tables, after]
        PAGE.write_text("\n\n".join(parts), encoding="utf-8")
        PAGE.with_name("benchmark.svg").write_text(self.chart, encoding="utf-8")


def machine() -> str:
    facts = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    names = (line.partition(": ")[2] for line in facts if line.startswith("model name"))
    return f"Linux with {os.cpu_count()} cores ({next(names, os.uname().machine)})"
