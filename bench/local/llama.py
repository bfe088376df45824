"""Starts llama.cpp's llama-server on the default model's weights.

LLAMA_SERVER names the program. Without it, tests/setup finds or installs one.
"""

import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from product import ROOT, TOOLS, Product


def set_up(tool: str) -> None:
    subprocess.run([ROOT / "tests/setup", tool], check=True)


def program() -> Path:
    if "LLAMA_SERVER" in os.environ:
        return Path(os.environ["LLAMA_SERVER"])
    set_up("llama-server")
    return TOOLS / "llama-server"


def weights(product: Product) -> Path:
    product.weights()
    set_up("gguf")
    return TOOLS / "model.gguf"


def is_ready(url: str) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/health"):
            return True
    except OSError:
        return False


@contextmanager
def server(product: Product, *options: str) -> Iterator[str]:
    """Gives the base URL, once the model is loaded. It decodes greedily, as `local` does."""
    command: list[str | Path] = [program(), "--model", weights(product), "--jinja", "--temp", "0"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", "8192", "--parallel", "1", *options]
    url, log = f"http://127.0.0.1:{port}/v1", product.folder / "llama-server.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            while not is_ready(url):
                if process.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.1)
            yield url
        finally:
            process.kill()
