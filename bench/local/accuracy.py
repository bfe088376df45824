"""Compares math_steps.rhai with the default model alone, by `mcp-run eval`, on public word problems.

It takes the paths of two files, both under the MIT licence, and draws half of the problems from each:
  GSM8K: grade_school_math/data/test.jsonl of github.com/openai/grade-school-math (Cobbe et al., 2021)
  SVAMP: SVAMP.json of github.com/arkilpatel/SVAMP (Patel, Bhattamishra and Goyal, 2021)
It exits with 1 unless the script beats the model by a fifth. Its journal is target/accuracy, so a run that
is stopped goes on, and `MCP_RUN_HOME=target/accuracy mcp-run view` shows the answers.
"""

import json
import random
import sys
from pathlib import Path

from product import ROOT, Product, arguments

ALONE, POLICY = Path(__file__).resolve().with_name("alone.rhai"), ROOT / "scripts/math_steps.rhai"


def gsm8k(path: Path) -> list[tuple[str, str]]:
    rows = map(json.loads, path.read_bytes().splitlines())
    return [(row["question"], row["answer"].rpartition("####")[2].replace(",", "")) for row in rows]


def svamp(path: Path) -> list[tuple[str, str]]:
    rows = json.loads(path.read_bytes())
    return [(f"{row['Body'].rstrip('. ')}. {row['Question']}", str(row["Answer"])) for row in rows]


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("--gsm8k", type=Path, required=True)
    parser.add_argument("--svamp", type=Path, required=True)
    parser.add_argument("--problems", type=int, default=200)
    options = parser.parse_args()
    seeded, half = random.Random(1), options.problems // 2
    problems = seeded.sample(gsm8k(options.gsm8k), half) + seeded.sample(svamp(options.svamp), half)

    product = Product(options.binary)
    product.environment["MCP_RUN_HOME"] = str(ROOT / "target/accuracy")
    lines = [json.dumps({"input": question, "answer": answer}) + "\n" for question, answer in problems]
    (product.folder / "problems.jsonl").write_text("".join(lines))
    command = ["eval", str(POLICY), "problems.jsonl", "--name", "accuracy", "--expect", "answer", "-j", "18"]
    command += ["--vary", f'script="{ALONE}","{POLICY}"']
    # The last pays for nothing more, and is the one that stays in the journal.
    for name, rows in [("GSM8K", f"1-{half}"), ("SVAMP", f"{half + 1}-"), ("both", "1-")]:
        alone, policy = product.value(*command, "--rows", rows)["variants"]
        for label, variant in [("alone", alone), ("policy", policy)]:
            (low, high), tokens = (
                variant["interval"],
                variant["tokens"] / (2 * half if name == "both" else half),
            )
            print(
                f"{name:6}{label:7}{variant['score']:.3f} ({low:.3f} to {high:.3f}), {tokens:.0f} tokens a problem"
            )
        print(f"{'':6}{policy['against_first']}", flush=True)
    return int(policy["score"] < 1.2 * alone["score"])


if __name__ == "__main__":
    sys.exit(main())
