"""Tables for the terminal."""


def print_table(title: str, rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(title)
    for first, *others in rows:
        print("  " + "  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:], strict=True)]).rstrip())
    print()
