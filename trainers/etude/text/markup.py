"""Tables for documents, in which every cell stays text."""

import re
from collections.abc import Sequence

from etude.text.messages import printable

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")  # `_` within a word is plain
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # which the line break before a row would take
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
)
_LIGATURE = re.compile("-(?=-)")
_MINUS = re.compile(r"(?<!\S)-(?=\d)")


def markdown_table(rows: Sequence[Sequence[str]], labels: int) -> str:
    """The first row holds the headings. The columns after the first `labels` hold numbers."""
    lines = [[_MARKDOWN.sub(r"\\\g<0>", printable(cell)) for cell in row] for row in rows]
    lines.insert(1, ["---"] * labels + ["---:"] * (len(rows[0]) - labels))
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def latex_table(rows: Sequence[Sequence[str]], labels: int) -> str:
    """The same table, as a `tabular` with the rules of the package booktabs."""

    def text(cell: str, is_number: bool) -> str:
        escaped = _LIGATURE.sub("-{}", printable(cell).translate(_LATEX))
        return _MINUS.sub("$-$", escaped) if is_number else escaped

    heading, *body = (" & ".join(text(it, n >= labels) for n, it in enumerate(row)) + r" \\" for row in rows)
    begin = rf"\begin{{tabular}}{{{'l' * labels}{'r' * (len(rows[0]) - labels)}}}"
    return "\n".join([begin, r"\toprule", heading, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])
