"""The memory of `--deferred` at two sizes, against the tests' mock of the Batch APIs.

    python3 bench/deferred/run.py [BINARY] [--rows N]

It exits with 1 if a row is lost or billed twice, or if ten times the rows take over twice the memory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = 'llm.chat(input, #{ system: "Say whether this review is happy.", max_tokens: 20 }).content'


def review(row: int) -> str:
    return f"review {row}" + " it does what it says" * (row % 40)


def check(folder: Path, rows: int) -> None:
    """A line at a time, since a child's peak memory starts from its parent's."""
    times_billed = bytearray(rows)
    with (folder / "bills.log").open() as bills:
        for bill in map(json.loads, bills):
            times_billed[int(bill["question"].split()[1])] += 1 if bill["how"] == "batch" else 2
    with (folder / "out.jsonl").open() as records:
        right = sum(json.loads(line)["value"] == review(row).upper() for row, line in enumerate(records))
    if right != rows or set(times_billed) != {1}:
        sys.exit(f"{right} of {rows} rows are right, and {times_billed.count(1)} were billed once")


def measure(binary: Path, folder: Path, wire: str, rows: int) -> tuple[float, float]:
    """CPU seconds and peak MiB."""
    (folder / "main.rhai").write_text(SCRIPT)
    with (folder / "rows.txt").open("w") as file:
        file.writelines(review(row) + "\n" for row in range(rows))
    mock: list[str | Path] = [sys.executable, "-B", ROOT / "tests/servers/batch_api", folder]
    with subprocess.Popen(mock, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as provider:
        assert provider.stdout
        url = provider.stdout.readline().strip()
        model = {"base_url": url, "model": "mock", "api_key": "test-key", "wire": wire}
        (folder / "mcp.json").write_text(json.dumps({"llm": model, "mcpServers": {}}))
        command = [str(binary), "batch", "main.rhai", "rows.txt", "-o", "out.jsonl", "--deferred", "--quiet"]
        batch = subprocess.Popen(command, cwd=folder, env={"MCP_RUN_HOME": str(folder / "home")})
        _, status, usage = os.wait4(batch.pid, 0)
    if status != 0:
        sys.exit("the batch failed")
    check(folder, rows)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description="The memory of a deferred batch")
    parser.add_argument("binary", nargs="?", type=Path, default=ROOT / "target/release/mcp-run")
    parser.add_argument("--rows", type=int, default=100_000, help="the larger size; the smaller is a tenth")
    arguments, growths = parser.parse_args(), []
    print("| wire | rows | CPU seconds | peak MiB |\n|---|---|---|---|")
    for wire in ["responses", "messages"]:
        peaks = []
        for rows in [arguments.rows // 10, arguments.rows]:
            with tempfile.TemporaryDirectory() as folder:
                seconds, peak = measure(arguments.binary.resolve(), Path(folder), wire, rows)
            print(f"| `{wire}` | {rows:,} | {seconds:.1f} | {peak:.0f} |", flush=True)
            peaks.append(peak)
        growths.append(peaks[1] / peaks[0])
    print(f"\nTen times the rows take at most {max(growths):.2f} times the memory.")
    return int(max(growths) > 2)


if __name__ == "__main__":
    sys.exit(main())
