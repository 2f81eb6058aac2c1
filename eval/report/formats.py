"""Write tables as LaTeX, Markdown and CSV. Users' names stay text in each."""

import re
from collections.abc import Iterable

from viewbench.eval.report.tables import Cell, Table

SYMBOLS = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu mu nu xi pi rho sigma tau phi chi psi omega "
    "Gamma Delta Theta Lambda Pi Sigma Phi Psi Omega geq leq approx infty times rightarrow"
)
SIGNS = "αβγδεζηθκλμµνξπρστφχψωΓΔΘΛΠΣΦΨΩ≥≤≈∞×→"  # noqa: RUF001
LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"\\ensuremath{{{character}}}" for character in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    **{sign: f"$\\{name}$" for sign, name in zip(SIGNS, SYMBOLS.split(), strict=True)},
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
}


def _tex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", " ".join(text.split()).translate(str.maketrans(LATEX)))


def latex(table: Table, label: str) -> str:
    """Needs booktabs; with graphicx, a wide table shrinks to fit. Small print goes on lines of its own."""

    def line(texts: Iterable[str]) -> str:
        # The braces keep a leading [ or * from being read as part of the line break before it.
        return " & ".join(f"{{{text}}}" for text in texts) + r" \\"

    def lines(row: list[Cell]) -> list[str]:
        details = [re.split(r" (?=±)", cell.detail) for cell in row]
        found = [line(rf"\textbf{{{_tex(cell.text)}}}" if cell.bold else _tex(cell.text) for cell in row)]
        for depth in range(max(map(len, details)) if any(cell.detail for cell in row) else 0):
            found[-1] += "[-2pt]"
            found.append(line(rf"\tiny {_tex(parts[depth])}" if parts[depth:] else "" for parts in details))
        return found

    # A heading breaks before its last word.
    words = [re.split(r"(?:(?<=\w\w-)| )(?=\w+(?: [↑↓])?$)", cell.text) for cell in table.header]
    tops = [line(_tex(parts[0]) if parts[1:] else "" for parts in words)] if max(map(len, words)) > 1 else []
    header = [Cell(parts[-1], cell.detail) for parts, cell in zip(words, table.header, strict=True)]
    return "\n".join(
        [
            r"\begin{table*}[t]",
            r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{_tex(table.title)}. {_tex(table.caption)}}}",
            rf"\label{{tab:{label}}}",
            r"\setbox2\hbox\bgroup%",
            rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}",
            r"\toprule",
            *tops,
            *lines(header),
            r"\midrule",
            *(each for row in table.rows for each in lines(row)),
            r"\bottomrule",
            r"\end{tabular}\egroup",
            r"\ifdim\wd2>\linewidth\ifdefined\resizebox\setbox2\hbox{\resizebox{\linewidth}{!}{\copy2}}\fi\fi",
            r"\makebox[\linewidth]{\box2}",
            "\\end{table*}\n",
        ]
    )


def _md(text: str) -> str:
    special = r"[\\`*|~$]|\](?=[(\[:])|<(?=\S)|&(?=[#\w])|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def markdown(table: Table) -> str:
    def line(row: list[Cell]) -> str:
        cells = (
            f"{f'**{_md(cell.text)}**' if cell.bold else _md(cell.text)} {_md(cell.detail)}".strip() for cell in row
        )
        return f"| {' | '.join(cells)} |"

    rule = "|:---|" + "---:|" * (len(table.header) - 1)
    return "\n".join(
        [f"### {_md(table.title)}", "", line(table.header), rule, *map(line, table.rows), "", _md(table.caption), ""]
    )
