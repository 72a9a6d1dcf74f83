"""A digest of the code on a trial's path, which stands in for a version.

It follows the imports from the modules that it is given, and hashes their syntax trees less the
docstrings. So a comment changes nothing, and nor does a module that the trial never runs.
"""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

_OWN_PACKAGES = ("boostbench", "reference_impl")


@cache
def code_digest(*modules: str) -> str:
    """Each is a module's name or a file's path. Nothing is imported."""
    waiting: list[tuple[Path, str, Path | None]] = []
    found = set()
    for module in modules:
        if module.endswith(".py"):  # a user's file, which may import those beside it
            waiting.append((Path(module), "", Path(module).parent))
        elif path := _locate(module, None, module.partition(".")[0]):
            waiting.append((path, module, None))
    while waiting:
        path, module, folder = waiting.pop()
        if path not in found:
            found.add(path)
            waiting += [(*each, folder) for each in _imports(path, module, folder)]
    texts = [_code(path) for path in found]
    texts += {each.read_text("utf-8") for path in found for each in path.parent.glob("*.R")}
    return hashlib.sha256("\0".join(sorted(texts)).encode()).hexdigest()[:12]


@cache
def _parsed(path: Path) -> ast.Module:
    return ast.parse(path.read_bytes())


@cache
def _code(path: Path) -> str:
    for node in ast.walk(tree := _parsed(path)):
        has_docstring = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if has_docstring and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return ast.unparse(tree)


@cache
def _import_statements(path: Path, module: str) -> list[tuple[str, str, str]]:
    """Each as the module, the name taken from it or "", and the name that it is bound to."""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    statements = []
    for node in ast.walk(_parsed(path)):
        if isinstance(node, ast.Import):
            statements += [(each.name, "", "") for each in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            source = resolve_name("." * node.level + (node.module or ""), package)
            statements += [(source, each.name, each.asname or each.name) for each in node.names]
    return statements


def _imports(
    path: Path, module: str, folder: Path | None, wanted: str | None = None
) -> Iterator[tuple[Path, str]]:
    """The files behind a module's imports, or behind the one that is bound to `wanted`."""
    own = module.partition(".")[0]
    for source, name, bound in _import_statements(path, module):
        if wanted not in (None, bound):
            continue
        if name and (submodule := _locate(f"{source}.{name}", folder, own)):
            yield submodule, f"{source}.{name}"
        elif file := _locate(source, folder, own):
            # A package that only hands a name on does not bring its other modules with it.
            is_package = name and file.name == "__init__.py" and file != path
            handed_on = list(_imports(file, source, folder, name)) if is_package else []
            yield from handed_on or [(file, source)]


@cache
def _locate(module: str, folder: Path | None, own: str) -> Path | None:
    """The file of a module that is ours, or the user's. Other packages have versions."""
    top, *rest = module.split(".")
    base = folder / top if folder else None
    if top in (*_OWN_PACKAGES, own) and (spec := find_spec(top)) and spec.origin:
        origin = Path(spec.origin)
        base = origin.parent if spec.submodule_search_locations else origin.with_suffix("")
    if base is None:
        return None
    candidates = base.joinpath(*rest).with_suffix(".py"), base.joinpath(*rest, "__init__.py")
    return next((each for each in candidates if each.is_file()), None)
