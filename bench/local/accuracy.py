"""Compares three policies on generated word problems, with the default model and the math server.

An answer is right if its last number is within a cent of the computed one. `anywhere` is kinder to
prose: it takes any number in the answer. It exits with 1 if the scripted policy is right less than
twice as often as the plain loop. The answers are left in target/accuracy-POLICY.jsonl.
"""

import json
import re
import sys
from pathlib import Path

from problems import TUNED, UNSEEN, Problem, generate
from product import ROOT, Product, arguments

PLAIN, CODE, SCRIPTED = "agent", "code_mode", "math_steps"


def matches(answer: object, problem: Problem) -> list[bool]:
    numbers = re.findall(r"-?\d+(?:\.\d+)?", str(answer).replace(",", ""))
    return [abs(float(number) - problem["answer"]) <= 0.01 for number in numbers]


def measure(binary: Path, policy: str, problems: list[Problem]) -> int:
    """Prints a line of the table, and gives the number of right answers."""
    product = Product(binary)
    questions = "".join(problem["question"] + "\n" for problem in problems)
    (product.folder / "problems.txt").write_text(questions)
    # One batch, so that the model is loaded once and keeps the start of its prompt.
    script, answers = ROOT / f"scripts/{policy}.rhai", ROOT / f"target/accuracy-{policy}.jsonl"
    answers.unlink(missing_ok=True)
    outcome = product.run("batch", script, "problems.txt", "-j", "1", "-o", answers)
    if outcome.code not in (0, 1):
        raise RuntimeError(outcome.stderr)
    values = [json.loads(line)["value"] for line in answers.read_bytes().splitlines()]
    marks = [matches(value, problem) for value, problem in zip(values, problems, strict=True)]
    right = [problem for problem, mark in zip(problems, marks, strict=True) if any(mark[-1:])]
    unseen = sum(not problem["tuned"] for problem in right)
    tokens = product.value("runs")[0]["tokens"] / len(problems)
    print(f"{policy:12}{len(right):6}{unseen:8}{sum(map(any, marks)):10}{tokens:18.0f}", flush=True)
    return len(right)


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("--problems", type=int, default=56)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=[PLAIN, CODE, SCRIPTED], metavar="POLICY")
    options = parser.parse_args()
    problems = generate(options.problems, options.seed, UNSEEN + TUNED)
    print(f"{len(problems)} problems, {sum(not it['tuned'] for it in problems)} of unseen families")
    print("policy       right  unseen  anywhere  tokens a problem", flush=True)
    policies = options.only or [PLAIN, SCRIPTED, CODE]
    right = {policy: measure(options.binary, policy, problems) for policy in policies}
    return int(SCRIPTED in right and right[SCRIPTED] < 2 * right.get(PLAIN, 0))


if __name__ == "__main__":
    sys.exit(main())
