"""Figures as Markdown."""

import textwrap


def table(title, note, header, rows):
    """Print a section. `rows` may be a generator: each is shown as soon as it is measured."""
    print(f"## {title}\n\n{textwrap.fill(note, 100)}\n")
    print(_line(header), _line(["---", *["---:"] * (len(header) - 1)]), sep="\n")
    for row in rows:
        print(_line(row), flush=True)
    print()


def side_by_side(columns):
    """The rows of columns that each map the same names to their cells."""
    return [[name, *(column[name] for column in columns)] for name in columns[0]]


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


def ber(bits, sent):
    rate = (bits != sent).mean()
    return f"{rate:.1e}" if 0 < rate < 0.01 else f"{rate:.2g}"


def _line(cells):
    return f"| {' | '.join(cells)} |"
