"""Writes scipy.json: seeded scores of two variants, with scipy's interval of the second and its paired test."""

import json
import random
from pathlib import Path

from scipy import stats

seeded = random.Random(1)
cases = []
for count, first, second in [
    (1, 0, 1),
    (5, 0, 0),
    (8, 0.2, 1),
    (20, 0.5, 0.5),
    (60, 0.4, 0.8),
    (60, 0.9, 0.1),
    (200, 0.4, 0.5),
]:
    a, b = ([int(seeded.random() < chance) for _ in range(count)] for chance in (first, second))
    won, lost = sum(x < y for x, y in zip(a, b, strict=True)), sum(x > y for x, y in zip(a, b, strict=True))
    low, high = stats.binomtest(sum(b), count).proportion_ci(method="wilson")
    p = stats.binomtest(won, won + lost).pvalue if won + lost else 1.0
    cases.append({"a": a, "b": b, "low": low, "high": high, "p": p})
for count, gain in [(2, 1), (3, 0), (10, 2), (40, -0.3), (150, 0.2)]:
    a = [round(seeded.uniform(-2, 10), 1) for _ in range(count)]
    b = [round(x + seeded.gauss(gain, 1), 1) for x in a]
    low, high = stats.ttest_1samp(b, 0).confidence_interval()
    cases.append({"a": a, "b": b, "low": low, "high": high, "p": stats.ttest_rel(a, b).pvalue})
lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
Path(__file__).with_name("scipy.json").write_text(f"[\n{lines}\n]\n")
