"""How a batch's time and memory grow with its rows, and what one slow row costs.

    python3 bench/batch/run.py [BINARY] [--rows N]

The script calls no model and no tool, so what is measured is the batch itself: reading, the journal,
ordering and writing. Every output is checked. It exits with 1 if a bound is missed.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SCRIPT = """
if input.id == "1" && "pause" in vars { sleep(parse_float(`${vars.pause}`)); }
#{ length: input.text.len() }
"""


@dataclass
class Cost:
    rows: int
    seconds: float
    cpu_seconds: float
    mebibytes: float

    def cpu_per_row(self) -> float:
        return self.cpu_seconds / self.rows


def row(number: int) -> dict[str, str]:
    return {
        "id": str(number),
        "text": f"Ticket {number}, about an export that came out empty." + "!" * (number % 40),
    }


def write_input(path: Path, count: int) -> None:
    rows = map(row, range(1, count + 1))
    with path.open("w", newline="", encoding="utf-8") as file:
        if path.suffix == ".csv":
            table = csv.DictWriter(file, ["id", "text"])
            table.writeheader()
            table.writerows(rows)
        else:
            file.writelines(json.dumps(each) + "\n" for each in rows)


def read_output(path: Path) -> Iterator[tuple[str, int]]:
    with path.open(newline="", encoding="utf-8") as file:
        if path.suffix == ".csv":
            yield from ((each["id"], int(each["length"])) for each in csv.DictReader(file))
        else:
            yield from ((each["input"]["id"], each["value"]["length"]) for each in map(json.loads, file))


def measure(label: str, binary: Path, source: Path, count: int, *flags: str) -> Cost:
    folder, output = source.parent, source.with_stem("out")
    command = [
        str(binary),
        "batch",
        "main.rhai",
        source.name,
        "-o",
        output.name,
        "-j",
        "64",
        "--quiet",
        *flags,
    ]
    started = time.monotonic()
    child = subprocess.Popen(command, cwd=folder, env={**os.environ, "MCP_RUN_HOME": str(folder / "home")})
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.monotonic() - started
    if status != 0:
        sys.exit(f"{label}: the batch failed")
    expected = ((each["id"], len(each["text"])) for each in map(row, range(1, count + 1)))
    if any(got != wanted for got, wanted in zip(read_output(output), expected, strict=True)):
        sys.exit(f"{label}: the output is wrong")
    peak = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    cost = Cost(count, seconds, usage.ru_utime + usage.ru_stime, peak)
    print(
        f"| {label} | {count:,} | {seconds:.1f} | {cost.cpu_per_row() * 1e6:.0f} | {peak:.0f} |", flush=True
    )
    return cost


def project(folder: str, extension: str, count: int) -> Path:
    source = Path(folder, f"rows.{extension}")
    write_input(source, count)
    Path(folder, "main.rhai").write_text(SCRIPT, encoding="utf-8")
    return source


def main() -> int:
    parser = argparse.ArgumentParser(description="The scale of a batch")
    parser.add_argument("binary", nargs="?", type=Path, default=Path("target/release/mcp-run"))
    parser.add_argument("--rows", type=int, default=1_000_000, help="the larger size; the smaller is a tenth")
    arguments = parser.parse_args()
    binary, many, few = arguments.binary.resolve(), arguments.rows, arguments.rows // 10

    print("| batch | rows | seconds | CPU µs a row | peak MiB |\n|---|---|---|---|---|")
    bounds: list[tuple[str, float, float]] = []
    for extension in ["csv", "jsonl"]:
        with tempfile.TemporaryDirectory() as folder:
            small = measure(extension, binary, project(folder, extension, few), few)
        with tempfile.TemporaryDirectory() as folder:
            source = project(folder, extension, many)
            large = measure(extension, binary, source, many)
            again = measure(f"{extension}, started again", binary, source, many)
        bounds += [
            (f"{extension}: memory at ten times the rows", large.mebibytes / small.mebibytes, 1.5),
            (f"{extension}: CPU a row at ten times the rows", large.cpu_per_row() / small.cpu_per_row(), 1.5),
            (f"{extension}: peak MiB", max(large.mebibytes, again.mebibytes), 200),
        ]

    # The first row sleeps for as long as the whole batch took. If it stalled the rest, the time would double.
    with tempfile.TemporaryDirectory() as folder:
        pause = f"pause={large.seconds:.1f}"
        slow = measure("jsonl, first row slow", binary, project(folder, "jsonl", many), many, "--set", pause)
    bounds += [
        ("time with a slow first row", slow.seconds / large.seconds, 1.5),
        ("memory with a slow first row", slow.mebibytes / large.mebibytes, 1.5),
    ]

    print("\n| figure | measured | bound |\n|---|---|---|")
    for name, figure, bound in bounds:
        print(f"| {name} | {figure:.2f} | {bound}{'' if figure <= bound else ', missed'} |")
    return int(any(figure > bound for _, figure, bound in bounds))


if __name__ == "__main__":
    sys.exit(main())
