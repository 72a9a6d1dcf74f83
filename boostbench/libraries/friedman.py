"""How Friedman's boosters (scikit-learn's classic one, gbm and H2O) depart from a Spec."""

from boostbench.data import Matrix
from boostbench.libraries.spec import Spec, holding


def differences_from_newton(spec: Spec, train: Matrix) -> dict[str, str]:
    """They fit least-squares trees to the gradients, and penalise nothing."""
    differences = {
        "gain": (train.n_classes > 0, "Scores splits with row counts in place of hessians."),
        "min_child_weight": (
            spec.least_hessian > (0 if train.n_classes else 1),
            "Has no bound on a leaf's hessian.",
        ),
        "reg_lambda": (spec.reg_lambda > 0, "Has no L2 penalty."),
        "reg_alpha": (spec.reg_alpha > 0, "Has no L1 penalty."),
        "min_split_gain": (spec.min_split_gain > 0, "Has no least gain in these units."),
    }
    return holding(differences)


def softmax_scale(train: Matrix) -> float:
    """They shrink a softmax leaf by (K − 1)/K. This factor on the rate undoes that."""
    return train.n_classes / (train.n_classes - 1) if train.task == "multiclass" else 1
