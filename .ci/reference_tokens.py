"""Prints texts with the ids that Hugging Face's tokenizer gives them.

usage: reference_tokens.py VOCABULARY [TOOLS.jsonl]...
"""

import json
import sys

from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer

SAMPLES = [
    "Größe İstanbul ΟΔΟΣ naïve ﬁle",
    "查询天气、かな。한국어 ไทย हिन्दी",
    "🌧️ a\u200bb c\u00a0d e\x00f g\x85h «quoted» — 1½",
    "x" * 101,
]


def main(vocabulary: str, *catalogues: str) -> None:
    tokenizer = BertWordPieceTokenizer(vocabulary, lowercase=True)
    tokenizer.enable_truncation(128)
    texts = list(SAMPLES)
    for path in catalogues:
        with open(path, encoding="utf-8") as lines:
            texts += [
                f"{t['name']}: {t['description']}" for t in map(json.loads, lines)
            ]
    json.dump([(text, tokenizer.encode(text).ids) for text in texts], sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
