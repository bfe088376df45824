"""What a misfit at the bottom of a recursive schema costs, at one depth and at ten times it.

    python3 bench/schema/run.py [BINARY]

It runs on Linux, and exits with 1 if the time grows faster than the value, or if memory doubles.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BINARY = Path(sys.argv[1] if len(sys.argv) > 1 else HERE.parents[1] / "target/release/mcp-run").resolve()
DEPTHS = (1, 10, 100)


def node(kind: str) -> dict[str, Any]:
    return {"type": "object", "properties": {"next": {"$ref": "#"}, "kind": {"const": kind}}}


NODES = {kind: node(kind) for kind in "abcd"}
SCHEMAS: dict[str, Any] = {
    "`anyOf`": {"anyOf": list(NODES.values())},
    "`oneOf` of references": {"oneOf": [{"$ref": f"#/$defs/{kind}"} for kind in NODES], "$defs": NODES},
    "`allOf`": {"allOf": [node("d"), node("d")]},
    "no union": node("d"),
}


def cost(schema: object, depth: int) -> tuple[float, float]:
    """CPU seconds and peak MiB."""
    value: object = 7
    for _ in range(depth):
        value = {"next": value, "kind": "d"}
    with tempfile.TemporaryDirectory() as folder:
        literal = json.dumps(schema).replace("{", "#{")
        Path(folder, "main.rhai").write_text(f"const INPUT_SCHEMA = {literal}; 1")
        process = subprocess.Popen(
            [BINARY, "main.rhai", json.dumps(value)],
            cwd=folder,
            env={"MCP_RUN_HOME": folder},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert process.stderr
        message = process.stderr.read()
        _, _, usage = os.wait4(process.pid, 0)
    if "does not fit INPUT_SCHEMA" not in message:
        sys.exit(f"the misfit was not reported: {message}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> int:
    print(f"| schema | CPU seconds, {DEPTHS} levels down | peak MiB |\n|---|---|---|")
    is_bounded = True
    for name, schema in SCHEMAS.items():
        seconds, mib = zip(*(cost(schema, depth) for depth in DEPTHS), strict=True)
        print(
            f"| {name} | {', '.join(f'{it:.2f}' for it in seconds)} | {', '.join(f'{it:.0f}' for it in mib)} |"
        )
        is_bounded &= (
            seconds[1] <= 10 * seconds[0] and seconds[2] <= 10 * seconds[1] and max(mib) <= 2 * mib[0]
        )
    return int(not is_bounded)


if __name__ == "__main__":
    sys.exit(main())
