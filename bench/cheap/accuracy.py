"""The accuracy of `llm.decide` beside that of asking in words, on a random sample of a public set.

It runs the local model, or the one at `--base-url`. An answer in words is read kindly: the first choice
that it holds counts, in any case, and with spaces for underscores.
"""

import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import sets

QUESTION = "What is it about?"
DECIDES = "llm.decide(input.text, CHOICES, #{ question: QUESTION })"
IN_WORDS = """
let system = `The user gives you a text. ${QUESTION}\n\nThe choices:\n- ${CHOICES.join("\\n- ")}\n\nAnswer with the choice's name alone.`;
llm.chat(input.text, #{ system: system, temperature: 0, max_tokens: 24, partial: true }).content
"""


def first_choice(answer: str, choices: list[str]) -> str | None:
    said = answer.lower().replace("_", " ")
    places = [(said.find(choice.lower().replace("_", " ")), -len(choice), choice) for choice in choices]
    return next((choice for place, _, choice in sorted(places) if place >= 0), None)


def main() -> None:
    parser = sets.arguments(__doc__, "clinc-domains")
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--base-url")
    given = parser.parse_args()
    rows = sets.load(given.set, given.folder)
    choices = sorted({label for _, label in rows})
    texts, labels = zip(*random.Random(1).sample(rows, given.rows), strict=True)

    def answers(script: str) -> list[Any]:
        with tempfile.TemporaryDirectory() as scratch:
            constants = f"const CHOICES = {json.dumps(choices)};\nconst QUESTION = {json.dumps(QUESTION)};\n"
            Path(scratch, "main.rhai").write_text(constants + script)
            Path(scratch, "rows.json").write_text(json.dumps([{"text": text} for text in texts]))
            command = [str(given.binary.resolve()), "batch", "main.rhai", "rows.json", "-j", "1", "--quiet"]
            command += ["--base-url", given.base_url] if given.base_url else ["--model", "local"]
            environment = sets.environment(Path(scratch, "home"))
            output = subprocess.check_output(command, cwd=scratch, env=environment)
            return [json.loads(line)["value"] for line in output.splitlines()]

    decisions = zip(answers(DECIDES), labels, strict=True)
    ranked = sorted(decisions, key=lambda pair: -(pair[0]["probability"] or 0))
    is_right = [decision["choice"] == label for decision, label in ranked]
    read = [first_choice(answer, choices) for answer in answers(IN_WORDS)]
    in_words = sum(choice == label for choice, label in zip(read, labels, strict=True))
    half = given.rows // 2
    print(f"{given.set}: {given.rows} rows, {len(choices)} choices")
    print(f"llm.decide: {sum(is_right)} right, and {sum(is_right[:half])} of the {half} that it is surest of")
    print(f"in words: {in_words} right, and {read.count(None)} name no choice")


if __name__ == "__main__":
    main()
