"""Public sets of labelled texts, in the order of their own files. They are cloned, and not kept here.

Banking77 is by Casanueva, Temcinas, Gerz, Henderson and Vulic of PolyAI, under CC BY 4.0.
CLINC150 is by Larson and others of Clinc, under CC BY 3.0.
"""

import argparse
import csv
import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOR_DOWNLOADS = ("HF_", "SSL_CERT_", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
NAMES = ["banking77", "banking77-test", "clinc150", "clinc-domains"]


def arguments(description: str | None, default: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("binary", nargs="?", type=Path, default=ROOT / "target/release/mcp-run")
    parser.add_argument(
        "--set", default=default, help=f"{', '.join(NAMES)}, or a CSV of `text` and `category`"
    )
    parser.add_argument("--folder", type=Path, help="a copy of the set's repository, in place of cloning it")
    return parser


def environment(home: Path) -> dict[str, str]:
    """A clean one, with the models that the tests use."""
    kept = {name: value for name, value in os.environ.items() if name.upper().startswith(FOR_DOWNLOADS)}
    return kept | {"MCP_RUN_HOME": str(home), "HF_HUB_CACHE": str(ROOT / "target/test-tools/huggingface/hub")}


def clone(repository: str) -> Path:
    folder = ROOT / "target/bench-cheap" / repository
    if not folder.exists():
        subprocess.run(["git", "clone", "--depth=1", f"https://github.com/{repository}", folder], check=True)
    return folder


def read_csv(path: Path) -> list[tuple[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return [(row["text"].strip(), row["category"]) for row in csv.DictReader(file)]


def load(name: str, folder: Path | None) -> list[tuple[str, str]]:
    """Each text and its published label."""
    if name not in NAMES:
        return read_csv(Path(name))
    if name.startswith("banking77"):
        data = (folder or clone("PolyAI-LDN/task-specific-datasets")) / "banking_data"
        return read_csv(data / ("train.csv" if name == "banking77" else "test.csv"))
    data = (folder or clone("clinc/oos-eval")) / "data"
    splits = json.loads((data / "data_full.json").read_text())
    if name == "clinc150":
        return [(text, intent) for text, intent in splits["train"] + splits["oos_train"]]
    domains = json.loads((data / "domains.json").read_text())
    domain_of = {intent: domain for domain, intents in domains.items() for intent in intents}
    return [(text, domain_of[intent]) for text, intent in splits["test"]]
