"""The audit's own bins are the libraries', and it gets them without the reference's code."""

import ast
from pathlib import Path

import numpy as np
import pytest

from boostbench.crosscheck import audit
from boostbench.crosscheck.audit.binning import edges_of
from boostbench.crosscheck.audit.training import Training
from boostbench.libraries.sklearn.hist_importer import HAS_OTHER_CUTS

SHARED = {"arrays", "conventions", "model", "parameters", "sampling"}


@pytest.mark.parametrize("table", ["generated+holes", "generated+zeros", "ames+codes"])
@pytest.mark.parametrize("library", ["catboost", "sklearn-hist"])
def test_edges_equal_the_librarys_own(library, table, small_model):
    subject = small_model(library, table, 1)
    if library == "sklearn-hist" and HAS_OTHER_CUTS:
        pytest.skip("before scikit-learn 1.9, the edges are taken from it")
    training = Training.of(subject.imported, subject.X, subject.y, None)
    for column, theirs in zip(training.table.X.T, subject.imported.library_edges, strict=True):
        own = edges_of(training.rules, column, training.targets.weights)
        np.testing.assert_allclose(own, theirs, rtol=1e-15)


def test_the_audit_takes_no_algorithm_from_the_reference():
    imported = {
        name.removeprefix("reference_impl.")
        for path in Path(audit.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("reference_impl")
        for name in (f"{node.module}.{alias.name}" for alias in node.names)
    }
    assert {name.split(".")[0] for name in imported} == SHARED
    generators = [name.lower() for name in imported if name.startswith("sampling")]
    assert all("stream" in name or "congruential" in name for name in generators)
