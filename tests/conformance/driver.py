"""What the conformance suite starts as its client: it runs mcp-run as a person would.

It writes the scenario's server into an mcp.json, runs a script that calls every tool, and types the
`mcp-run login` command if the product names one. It plays the browser, presses Enter at a form, and says yes.
"""

import json
import os
import pty
import re
import shlex
import shutil
import signal
import sys
import tempfile
import urllib.request
from contextlib import suppress
from pathlib import Path

# Well above the three logins that the suite allows, so that it is the product that must stop.
MOST_LOGINS = 10


def oauth_block(scenario: str, context: dict[str, str]) -> dict[str, str]:
    """What the scenario hands to a client, under the names that mcp.json has for it."""
    block = {key.removesuffix("_pem"): value for key, value in context.items() if key != "name"}
    if "client-credentials" in scenario:
        block["grant"] = "client_credentials"
    if scenario == "auth/basic-cimd":
        block["client_metadata_url"] = "https://conformance-test.local/client-metadata.json"
    return block


def run(arguments: list[str]) -> tuple[int, str]:
    """Runs the product on a terminal, and gives its exit code and what it wrote."""
    child, terminal = pty.fork()
    if child == 0:
        # The suite's own time-out would leave it waiting at a question.
        signal.alarm(30)
        os.execv(os.environ["MCP_RUN"], ["mcp-run", *arguments])
    output, fields_answered, has_visited = "", 0, False
    # Linux ends a terminal's output with an error, not with an empty read.
    with suppress(OSError):
        while piece := os.read(terminal, 4096):
            output += piece.decode(errors="replace")
            address = re.search(r"in a browser:\s+(http\S+)\s", output)
            if address and not has_visited:
                has_visited = True
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address[1]).close()
            for field in re.findall(r"\((?:yes or no|[^()]*Enter (?:for|to)).*", output)[fields_answered:]:
                fields_answered += 1
                os.write(terminal, b"\r" if "Enter for" in field or "yes or no" not in field else b"yes\r")
    print(output, file=sys.stderr)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), output


def main(url: str) -> int:
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    entry = {"url": url, "oauth": oauth_block(os.environ["MCP_CONFORMANCE_SCENARIO"], context)}
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"suite": entry}}))
    for _ in range(MOST_LOGINS):
        code, output = run(["call_all.rhai", json.dumps({"toolCalls": context.get("toolCalls")})])
        advice = re.search(r"`mcp-run (login[^`]*)`", output)
        if code == 0 or not advice:
            return code
        code, _output = run([*shlex.split(advice[1]), "--no-browser"])
        if code != 0:
            return code
    return 1


with tempfile.TemporaryDirectory() as folder:
    shutil.copy(Path(__file__).with_name("call_all.rhai"), folder)
    os.chdir(folder)
    os.environ["MCP_RUN_HOME"] = folder
    sys.exit(main(sys.argv[1]))
