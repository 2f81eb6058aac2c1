"""The hash of what a module runs: the syntax of all that it imports from its package, and its libraries' versions."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import resolve_name
from pathlib import Path

from viewbench.core.errors import reading
from viewbench.core.files import digest, file_digest

DATA_SUFFIXES = (".yaml", ".jinja", ".lock")


class _Meaning(ast.NodeTransformer):
    """Drops what cannot change a result. Comments and layout are gone with the parsing."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        return node.orelse if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)


def _file(root: Path, module: str) -> Path | None:
    stem = root.joinpath(*module.split("."))
    return next((path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()), None)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """Also those inside functions, and in a script for another process. Of `from a import b`, b may be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from re.findall(r"^from ([\w.]+) import ", node.value)


@cache
def _read(file: Path, module: str) -> tuple[str, list[str]]:
    with reading(file, "Python"):
        tree = _Meaning().visit(ast.parse(file.read_bytes()))
    text = ast.dump(tree)
    # A data file counts if it lies beside the module, and the module names it.
    data = [file_digest(p) for p in sorted(file.parent.iterdir()) if p.suffix in DATA_SUFFIXES and repr(p.name) in text]
    return digest(text, data), list(_imports(tree, module if file.stem == "__init__" else module.rpartition(".")[0]))


_distributions = cache(packages_distributions)


def closure(root: Path, module: str) -> dict[str, str]:
    """By name: the hash of each module under `root` that `module` needs, and the version of each library."""
    found, seen, waiting, own = dict[str, str](), set(), [module], module.partition(".")[0]
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        if "." in name:
            waiting.append(name.rpartition(".")[0])
        if name.partition(".")[0] != own:
            found |= {library: version(library) for library in _distributions().get(name, ())}
        elif (file := _file(root, name)) is not None:
            found[name], imported = _read(file, name)
            waiting += imported
    return dict(sorted(found.items()))
