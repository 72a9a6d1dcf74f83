"""Saved models, in the libraries' own formats. A pickle runs code when opened, so none is read.

The libraries trust a model file, and a damaged one can crash them. So each importer reads its own.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from boostbench.data.limits import free_memory_bytes
from boostbench.errors import InputError
from boostbench.libraries.adapter import UnsupportedError
from boostbench.libraries.importing import import_ensemble, import_model, importer_of
from boostbench.libraries.importing.soundness import check_ensemble, check_import
from boostbench.libraries.registry import LIBRARIES

_FORMATS = "XGBoost's .json or .ubj, LightGBM's text, or CatBoost's .cbm or .json"
_MEMORY_A_BYTE = 50  # at worst, once a file's bytes are Python's objects


def load_model(path: Path) -> Any:
    """A model that `import_model` takes, whatever the file's suffix."""
    content = _read(path)
    for library in LIBRARIES.values():
        if library.model_file and re.search(library.model_file.encode(), content, re.DOTALL):
            break
    else:
        if content.startswith(b"\x80"):
            raise InputError(
                f"{str(path)!r} is a pickle, which could run any code, so it is not opened; "
                f"save the model with save_model, as {_FORMATS}"
            )
        raise InputError(f"{str(path)!r} is not a saved model; give {_FORMATS}")
    try:
        with np.errstate(all="ignore"):  # what is no finite number is refused by name
            model = importer_of(library.name).load(path, content)
            _check(model)
    except Exception as error:  # a file can hold anything in any place
        cause = str(error).partition("\n")[0][:200]
        causes: dict[type, str] = {
            KeyError: f"{cause} is missing",
            IndexError: "an index is out of range",
            MemoryError: "it declares more than the memory holds",
            RecursionError: "it is nested too deeply",
        }
        cause = causes.get(type(error), cause)
        message = (
            f"cannot read {str(path)!r} as a model of {library.label} ({cause}); is the file whole?"
        )
        raise InputError(message) from error
    return model


def _read(path: Path) -> bytes:
    """No more than can be parsed in the memory that is free. A pipe or a device tells no size."""
    most = free_memory_bytes() // _MEMORY_A_BYTE
    try:
        if path.is_fifo() or path.is_char_device():
            raise InputError(f"{str(path)!r} is a pipe or a device; save the model to a file")
        if (size := path.stat().st_size) > most:
            raise InputError(
                f"{str(path)!r} has {size / 2**20:,.0f} MiB, and the memory that is free here can "
                f"read a model of {most / 2**20:,.0f}; save fewer rounds, or use a larger machine"
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from error


def _check(model: Any) -> None:
    """The trees come first: the rest of an import hands their sizes to the library."""
    with suppress(UnsupportedError):  # whoever imports it reports that
        check_ensemble(import_ensemble(model))
        check_import(import_model(model))
