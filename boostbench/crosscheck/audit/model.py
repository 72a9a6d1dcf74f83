"""The audit of a whole model: its base scores, then each tree in the order that it was grown."""

from boostbench.crosscheck.audit.constraints import check_monotonicity, directions_of
from boostbench.crosscheck.audit.linear import check_linear
from boostbench.crosscheck.audit.result import AuditResult, BrokenRuleError, Checker
from boostbench.crosscheck.audit.training import Training
from boostbench.libraries.importing import ImportedModel
from reference_impl.arrays import Floats


def audit_model(
    imported: ImportedModel, X: Floats, y: Floats, sample_weight: Floats | None = None
) -> AuditResult:
    """Check that a model is one that its rules allow on these data, which come encoded."""
    return audit_training(Training.of(imported, X, y, sample_weight))


def audit_training(training: Training) -> AuditResult:
    """The same, for a model that has been given its data."""
    if training.refusal:
        return AuditResult(status="unsupported", reason=training.refusal)
    checker, broken = Checker(training.rules.epsilon), None
    try:
        if training.rules.details.provable:
            _check(training, checker)
        promises = _check_promises(training, checker)
    except BrokenRuleError as error:
        broken = error
    details = training.rules.details
    return AuditResult(
        status="fail" if broken else "unsupported" if details.limits else "pass",
        reason=broken.reason if broken else "; ".join(details.limits),
        checked=() if broken else (*details.provable, *promises),
        tree=broken.tree if broken else None,
        node=broken.node if broken else None,
        worst_split_error=checker.worst_split_error,
        worst_leaf_error=checker.worst_leaf_error,
        ties=checker.ties,
        epsilon=checker.epsilon,
        splits_checked=checker.splits_checked,
        leaves_checked=checker.leaves_checked,
    )


def _check_promises(training: Training, checker: Checker) -> tuple[str, ...]:
    """What holds of the finished trees, however they were grown."""
    ensemble = training.model.ensemble
    directions = directions_of(training.rules, len(ensemble.view.sources))
    if not directions.any():
        return ()
    for index, tree in enumerate(ensemble.trees):
        with checker.in_tree(index):
            check_monotonicity(tree, directions, checker.epsilon)
    return ("monotonicity",)


def _check(training: Training, checker: Checker) -> None:
    first_round = training.rules.details.first_round
    training.check_link()
    if not first_round:
        training.check_start(checker)
    if training.rules.given.booster == "linear":
        check_linear(training.targets, training.X, training.model.ensemble, checker)
        return
    replay = training.replay()
    for index, trees in enumerate(training.rounds(replay)):
        for position, tree in enumerate(trees if index >= first_round else ()):
            with checker.in_tree(index * len(trees) + position):
                replay.check(position, tree, checker)
        replay.accept(trees)
