from boostbench.crosscheck.audited_model import AuditedModel
from boostbench.libraries import get_adapter


def fit_and_import(library, train, params, seed=0):
    """From a matrix, with no trial."""
    adapter = get_adapter(library)
    features = adapter.prepare(train, training=True)
    model = adapter.fit(features, train, params, threads=1, seed=seed)
    return AuditedModel.of(library, model, features, train)
