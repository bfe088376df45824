"""Writes order.txt: the functions that the benchmark's task calls, which build.rs has linked side by side.

Run it on a release build when the benchmark's memory has grown, then build again. It needs valgrind and nm.
"""

import argparse
import re
import subprocess
from pathlib import Path

from clients import REPOSITORY, Client
from trials import OURS, Workload, rig

ORDER = Path(__file__).resolve().with_name("order.txt")


def pattern(symbol: str) -> str:
    """Without the hashes in it, which differ from build to build."""
    symbol = re.sub(r"17h[0-9a-f]{16}E.*", "17h*", symbol)
    return re.sub(r"Cs[0-9A-Za-z]+_", "Cs*_", symbol)


def main() -> None:
    parser = argparse.ArgumentParser(description="Lists the functions that an ordinary run calls")
    parser.add_argument("--built", type=Path, default=REPOSITORY / "target/release")
    built = parser.parse_args().built.resolve()
    binary = built / "mcp-run"
    listing = subprocess.run(["nm", "--defined-only", binary], capture_output=True, text=True, check=True)
    defined = {line.split()[-1] for line in listing.stdout.splitlines()}

    called: set[str] = set()
    with rig(built / "examples/bench-rig") as running:
        profile = running.scratch / "profile"
        callgrind = ["valgrind", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
        client = Client(OURS, [*callgrind, f"--callgrind-out-file={profile}", binary], tasks=16)
        for work in [Workload(), Workload(writes=True), Workload(client.tasks)]:
            running.run(client, work)
            called.update(re.findall(r"^fn=([^'\n]+)", profile.read_text(encoding="utf-8"), re.MULTILINE))
    patterns = sorted({pattern(symbol) for symbol in called & defined})
    ORDER.write_text("\n".join(patterns) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
