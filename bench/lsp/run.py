"""How long after a change to a 500-line script the language server's findings arrive.

    python3 bench/lsp/run.py [BINARY]

It exits with 1 if a median is over 50 ms. The last column is the time of a request that does no work.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BINARY = Path(sys.argv[1] if len(sys.argv) > 1 else HERE.parents[1] / "target/release/mcp-run").resolve()
LINES, CHANGES, LIMIT_MS = 500, 50, 50

RHAI = """fn score_N(rows, least) {
    let kept = rows.filter(|row| row.total > least).map(|row| row.name.trim());
    if kept.is_empty() { return #{ count: 0, names: "" }; }
    #{ count: kept.len(), names: kept.join(", ") }
}
let reply_N = llm.chat(`Sum up ${input}`, #{ system: "Be brief.", temperature: 0.0 });
let score_of_N = score_N(reply_N.data.rows, N);
for made in reply_N.tool_calls { print(`${made.name}: ${score_of_N.count}`); }
state.total = mcp.call("add", #{ a: score_of_N.count, b: N }).data;
print(reply_N.content);
"""
PYTHON = """def score_N(rows, least=0):
    kept = [row["name"].strip() for row in rows if row["total"] > least]
    if not kept:
        return {"count": 0, "names": ""}
    return {"count": len(kept), "names": ", ".join(kept)}
reply_N = llm.chat(f"Sum up {input}", system="Be brief.", temperature=0.0)
score_of_N = score_N(reply_N.data["rows"])
for made in reply_N.tool_calls:
    print(f"{made.name}: {score_of_N['count']}")
state["total"] = mcp.call("add", {"a": score_of_N["count"], "b": N}).data
"""


def script(block: str) -> str:
    return "".join(block.replace("N", str(number)) for number in range(LINES // block.count("\n")))


class Editor:
    def __init__(self, folder: str) -> None:
        environment = {"MCP_RUN_HOME": folder, "PATH": os.environ["PATH"]}
        subprocess.run([BINARY, "tools"], cwd=folder, env=environment, check=True, capture_output=True)
        pipe = subprocess.PIPE
        self.server = subprocess.Popen([BINARY, "lsp"], cwd=folder, env=environment, stdin=pipe, stdout=pipe)
        self.send("initialize", {"capabilities": {}}, id=1)
        self.receive()
        self.send("initialized", {})

    def send(self, method: str, params: object, **more: int) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        assert self.server.stdin
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self) -> Any:
        assert self.server.stdout
        length = int(self.server.stdout.readline().split(b":")[1])
        return json.loads(self.server.stdout.read(length + 2))

    def timed(self, method: str, params: object, **more: int) -> tuple[float, Any]:
        began = time.perf_counter()
        self.send(method, params, **more)
        answer = self.receive()
        return (time.perf_counter() - began) * 1000, answer


def main() -> int:
    scripts = {
        "Rhai, with one misspelt field": script(RHAI).replace("reply_7.content", "reply_7.contnet"),
        "Rhai, with one line half typed": script(RHAI).replace("print(reply_7.content);", "print(reply_7."),
        "Python throughout": script(PYTHON),
    }
    print("| script | findings | median ms | slowest ms | no work, ms |\n|---|---|---|---|---|")
    medians = []
    with tempfile.TemporaryDirectory() as folder:
        editor, uri = Editor(folder), Path(folder, "main.rhai").as_uri()
        for name, text in scripts.items():
            times, idle = [], []
            for change in range(CHANGES):
                params = {"textDocument": {"uri": uri}, "contentChanges": [{"text": f"// {change}\n{text}"}]}
                took, published = editor.timed("textDocument/didChange", params)
                times.append(took)
                idle.append(editor.timed("unknown", {}, id=2)[0])
            findings = len(published["params"]["diagnostics"])
            assert findings > 0
            medians.append(statistics.median(times))
            print(
                f"| {name} | {findings} | {medians[-1]:.1f} | {max(times):.1f} | {statistics.median(idle):.2f} |"
            )
        editor.server.communicate()
    return int(max(medians) > LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main())
