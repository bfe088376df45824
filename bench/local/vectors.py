"""Records sentence-transformers' vectors for odd texts, which tests then require of `local`.

It needs that package, and the tiny model that `cargo test --test cli local::embeddings` leaves in `target/tmp`.
"""

import importlib
import json

from product import ROOT

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "How do I locate my card?",
    "a",
    "\u200b\x00",  # The tokenizer drops both, which leaves an empty text.
    "  Ça coûte 12,50 € À\tZÜRICH.\r\nİstanbul, Straße ",
    "我的卡在哪里。カードはどこ",
    "Где моя карта? أين بطاقتي 카드 कार्ड บัตร",
    "🙂👩‍👩‍👧 e\u0301 ﷺ \ufffd",
    "[SEP] [CLS] <b>x</b> a_b@c.de",
    "x" * 300,
]
# Each is as long as its model takes.
LONGEST = {
    "tiny": "ab " * 39,
    "default": " ".join(f"item {n} is late," for n in range(50)) + " and that is all",
}


def main() -> None:
    library = importlib.import_module("sentence_transformers")
    parts = []
    for name, place in [("tiny", str(ROOT / "target/tmp/tiny-encoder")), ("default", DEFAULT)]:
        texts = [*TEXTS, LONGEST[name]]
        vectors = library.SentenceTransformer(place).encode(texts, normalize_embeddings=True).tolist()
        cases = ([text, [round(it, 5) for it in vector]] for text, vector in zip(texts, vectors, strict=True))
        parts.append(
            f'"{name}": [\n' + ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases) + "\n]"
        )
    (ROOT / "tests/cli/local/vectors.json").write_text("{" + ", ".join(parts) + "}\n")


if __name__ == "__main__":
    main()
