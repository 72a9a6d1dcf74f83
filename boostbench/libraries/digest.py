"""A digest of source code stands in for a version where code can change without a release."""

import hashlib
from importlib.util import find_spec
from pathlib import Path


def source_digest(module: str) -> str:
    """A hash of a module's file, or of all the code in a package. Neither is imported."""
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(module)
    origin = Path(spec.origin)
    is_package = spec.submodule_search_locations is not None
    files = sorted(origin.parent.rglob("*.py")) if is_package else [origin]
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:12]
