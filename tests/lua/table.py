"""table.py GCOV-JSON SUMMARY-JSON...: a row for each summary of `lines`, beside gcov's counts."""

from __future__ import annotations

import collections
import json
import sys
from pathlib import Path
from typing import Any

COLUMNS = ("Lines that ran", "Equal count", "Marked `~`", "Shown as not run", "Lines that did not run",
           "Shown with `~`", "Shown as certainly run")


def objects_in(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def columns_of(row: dict[str, Any], expected: int) -> list[str]:
    count, certain = row["count"], row.get("certain_count", row["count"])
    applies = (expected, expected and count == expected, expected and row.get("ambiguous"), expected and not count,
               not expected, not expected and count and not certain, not expected and certain)
    return [column for column, holds in zip(COLUMNS, applies) if holds]


def main() -> None:
    gcov = {(Path(file["file"]).name, line["line_number"]): line["count"]
            for unit in objects_in(Path(sys.argv[1])) for file in unit["files"] for line in file["lines"]}
    wrong = 0

    print("| Build |", " | ".join(COLUMNS), "|\n|---|" + "--:|" * len(COLUMNS))
    for summary in map(Path, sys.argv[2:]):
        totals: collections.Counter[str] = collections.Counter()
        for row in objects_in(summary):
            expected = gcov.get((Path(row["file"]).name, row["line"]))
            if expected is None or row["count"] is None or row["text"].strip() in ("{", "}"):
                continue
            columns = columns_of(row, expected)
            totals.update(columns)
            if COLUMNS[-1] in columns:
                print(f"{row['file']}:{row['line']} did not run: {row['text'].strip()}", file=sys.stderr)
        print(f"| `-{summary.stem}` |", " | ".join(f"{totals[column]:,}" for column in COLUMNS), "|")
        wrong += totals[COLUMNS[-1]]
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
