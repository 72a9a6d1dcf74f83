"""The audit of a whole model: its base scores, then each tree in the order that it was grown."""

from boostbench.crosscheck.audit.constraints import check_monotonicity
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
    details, broken = training.rules.details, None
    provable = () if training.refusal else details.provable
    limits = training.refusal or "; ".join(details.limits)
    checker = Checker(training.rules.epsilon)
    try:
        if provable:
            _check(training, checker)
        provable += check_monotonicity(training.model)
    except BrokenRuleError as error:
        broken = error
    return AuditResult(
        status="fail" if broken else "unsupported" if limits else "pass",
        reason=broken.reason if broken else limits,
        checked=() if broken else provable,
        tree=broken.tree if broken else None,
        node=broken.node if broken else None,
        worst_split_error=checker.worst_split_error,
        worst_leaf_error=checker.worst_leaf_error,
        ties=checker.ties,
        epsilon=checker.epsilon if provable or broken else None,
        splits_checked=checker.splits_checked,
        leaves_checked=checker.leaves_checked,
    )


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
