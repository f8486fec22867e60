"""The shapes of the bar charts. A chart has no background, and its colours suit light and dark pages."""

from html import escape

INK = "#768390"
ACCENT = "#e0621d"
PEER = "#8f9ba8"
ROW = 21
TIMES = "\N{MULTIPLICATION SIGN}"


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(content)}</text>'


def bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.0f}" width="{length:.1f}" height="15" rx="2" fill="{colour}"/>'


def document(title: str, shapes: list[str], width: int, height: int) -> str:
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" '
        f'viewBox="0 0 {width} {height}" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">'
    )
    return "\n".join([opening, f"<title>{escape(title)}</title>", *shapes, "</svg>\n"])
