"""Bars in SVG, one panel for each measure."""

WIDTH, LABELS, ROW = 720, 190, 24


def bars(panels: dict[str, dict[str, float]]) -> str:
    parts, y = [], 4
    for title, values in panels.items():
        y += ROW + 6
        parts.append(f'<text x="12" y="{y - 8}" font-weight="bold">{title}</text>')
        for name, value in values.items():
            length = (WIDTH - LABELS - 70) * value / max(values.values())
            colour = "#2f6fb3" if name.startswith("Procura") else "#9aa3ad"
            shown = (
                f"{value:,.0f}" if value >= 20 else f"{value:.2g}" if value < 1 else f"{value:.1f}"
            )
            parts.append(f'<text x="12" y="{y + 14}">{name}</text>')
            parts.append(
                f'<rect x="{LABELS}" y="{y}" width="{length:.0f}" height="18" fill="{colour}"/>'
            )
            parts.append(f'<text x="{LABELS + length + 6:.0f}" y="{y + 14}">{shown}</text>')
            y += ROW
    size = f'width="{WIDTH}" height="{y + 8}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
