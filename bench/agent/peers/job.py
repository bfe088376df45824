"""What the Python peers share: the job in the working folder, and answering its questions a few at a time."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from openai import RateLimitError


@dataclass
class Job:
    base_url: str
    command: str
    args: list[str]
    system: str
    questions: list[str]
    at_once: int

    async def print_answers(self, answer: Callable[[str], Awaitable[str]]) -> None:
        places = asyncio.Semaphore(self.at_once)

        async def in_turn(question: str) -> str:
            async with places:
                try:
                    return await answer(question)
                except RateLimitError:
                    return "refused"

        print("\n".join(await asyncio.gather(*map(in_turn, self.questions))), flush=True)


JOB = Job(**json.loads(Path("job.json").read_text(encoding="utf-8")))
