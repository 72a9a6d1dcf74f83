"""A trial in the units that its library works in. Settings and results are in the user's."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from boostbench.data.scaling import TargetScale
from boostbench.libraries import get_adapter
from boostbench.trials.trial import Trial

_SQUARED_ERROR = {
    "squared_error", "reg:squarederror", "regression", "regression_l2", "l2", "mse",
    "mean_squared_error", "rmse", "l2_root", "root_mean_squared_error", "gaussian",
}  # fmt: skip


def in_library_units(trial: Trial) -> tuple[Trial, TargetScale]:
    """The same model on the rescaled target, and the scale that leads back.

    Only squared error is rescaled: under a loss such as Poisson's it would be another model.
    """
    dataset, adapter = trial.dataset, get_adapter(trial.library)
    scale = dataset.target_scale
    if not scale:
        return trial, scale
    known = adapter.parameter_names()  # an unknown name is refused later, with the choices
    native = {adapter.usual_name(k) if k in known else k: v for k, v in trial.native.items()}
    if str(native.get(adapter.loss_parameter, "l2")).lower() not in _SQUARED_ERROR:
        return trial, TargetScale()

    spec = trial.spec
    if spec is not None:  # a Spec is in the reference's words
        powers = get_adapter("reference").target_unit_powers
        spec = replace(spec, **_converted(asdict(spec), powers, scale.unit))
    return replace(
        trial,
        dataset=replace(dataset, y=scale.apply(dataset.y), target_scale=TargetScale()),
        spec=spec,
        native=_converted(native, adapter.target_unit_powers, scale.unit),
    ), scale


def _converted(params: Mapping[str, Any], powers: Mapping[str, int], unit: float) -> dict[str, Any]:
    converted = dict(params)
    for name in params.keys() & powers:
        if isinstance(params[name], int | float):
            for _ in range(powers[name]):  # a power of the unit itself could overflow
                converted[name] /= unit
    return converted
