"""The hash of what a module runs: the syntax of all that it imports from its package, and its libraries' versions."""

import ast
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import packages_distributions, version
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.files import digest, file_digest, read_json, write_json

DATA_FILE = re.compile(r"'([\w.-]+\.(?:yaml|jinja|lock))'")


class _Meaning(ast.NodeTransformer):
    """Drops what cannot change a result. Comments and layout are gone with the parsing."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        return node.orelse if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)


@cache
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


def _parse(file: Path, module: str) -> tuple[str, list[str], list[str]]:
    """The hash of its syntax, what it imports, and the data files that it may name."""
    with reading(file, "Python"):
        tree = _Meaning().visit(ast.parse(file.read_bytes()))
    text, package = ast.dump(tree), module if file.stem == "__init__" else module.rpartition(".")[0]
    return digest(text), list(_imports(tree, package)), DATA_FILE.findall(text)


def _remembered(make: Callable[[], Any], *key: object) -> Any:
    """Every `dvc repro` needs these, so they are kept in the user's cache, where that can be written."""
    file = user_cache_path("viewbench") / "code" / digest(sys.version, file_digest(Path(__file__)), *key)
    with suppress(ViewbenchError):
        return read_json(file)
    value = make()
    with suppress(OSError):
        write_json(file, value)
    return value


@cache
def _read(file: Path, module: str) -> tuple[str, list[str]]:
    syntax, imports, named = _remembered(partial(_parse, file, module), file_digest(file), module, file.name)
    # A data file counts if it lies beside the module, and the module names it.
    return digest(syntax, [file_digest(path) for name in named if (path := file.with_name(name)).is_file()]), imports


@cache
def _distributions() -> dict[str, list[str]]:
    installed = [sorted(each.name for each in Path(folder).glob("*-info")) for folder in sys.path]
    found: dict[str, list[str]] = _remembered(packages_distributions, sys.prefix, [*filter(None, installed)])
    return found


_version = cache(version)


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
            found |= {library: _version(library) for library in _distributions().get(name, ())}
        elif (file := _file(root, name)) is not None:
            found[name], imported = _read(file, name)
            waiting += imported
    return dict(sorted(found.items()))
