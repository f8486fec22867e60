"""Prints the first table of docs/performance.md as an SVG chart, which is kept as docs/performance.svg."""

import math
import re
import sys
from pathlib import Path

from peer_bench.svg import ACCENT, INK, PEER, ROW, TIMES, bar, document, text

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
CAPTION = "Stoker's speed against the fastest peer, on two cores. The scale is logarithmic."
LABEL_WIDTH = 370
WIDTH = 840
RATIO_WIDTH = 50


def read_rows(page: str) -> list[tuple[str, str]]:
    """Returns each row's first cell as plain text, and the ratio in its last. A heading has no ratio."""
    table = next(block for block in page.split("\n\n") if block.startswith("|"))
    rows = []
    for line in table.splitlines()[2:]:
        label, *_, ratio = (cell.strip() for cell in line.split("|")[1:-1])
        rows.append((re.sub(r"\]\(#.*?\)|[\[`*]", "", label), ratio.removesuffix(TIMES)))
    return rows


def draw(rows: list[tuple[str, str]]) -> str:
    logs = [0.0, *(math.log(float(ratio)) for _, ratio in rows if ratio)]
    scale = (WIDTH - LABEL_WIDTH - RATIO_WIDTH) / (max(logs) - min(logs))
    parity = LABEL_WIDTH - min(logs) * scale
    shapes = []
    for row, (label, ratio) in enumerate(rows):
        top = 4 + row * ROW
        if not ratio:
            shapes.append(text(4, top + 13, label, ' font-weight="600" font-size="14"'))
            continue
        end = parity + math.log(float(ratio)) * scale
        is_faster = end >= parity
        shapes += [
            text(16, top + 12, label),
            bar(min(parity, end), top, abs(end - parity), ACCENT if is_faster else PEER),
            text(max(parity, end) + 6, top + 12, ratio + TIMES),
        ]
    bottom = 4 + len(rows) * ROW
    shapes += [
        f'<path d="M{parity:.1f} {ROW}V{bottom}" stroke="{INK}"/>',
        text(parity, bottom + 14, "as fast as the peer", ' text-anchor="middle" font-size="12"'),
        text(4, bottom + 36, CAPTION, ' font-size="12"'),
    ]
    return document(CAPTION, shapes, WIDTH, bottom + 44)


if __name__ == "__main__":
    sys.stdout.buffer.write(draw(read_rows(PAGE.read_text("utf-8"))).encode())
