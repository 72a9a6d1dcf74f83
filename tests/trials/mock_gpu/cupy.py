"""Stands in for CuPy and, once `install`ed, makes XGBoost answer as it does on a GPU.

The fits are real, and on the CPU. Those "on the GPU" have fewer bins, so their models differ.
"""

from types import SimpleNamespace

import numpy as np

MIB = 2**20
GPU = SimpleNamespace(used=0, seconds=0.0, queued=0.0)  # `seconds` is a clock that only it moves
START_UP, COPY, KERNEL = 1000, 1, 10  # in those seconds


class ndarray(np.ndarray):
    def set(self, values):
        GPU.seconds += COPY
        self[...] = values

    def get(self):
        GPU.seconds += COPY
        return np.array(self)


def empty(shape, dtype):
    return ndarray(shape, dtype)


class Device:
    def __init__(self, ordinal):
        self.pci_bus_id = f"0000:0{ordinal}:00.0"

    def synchronize(self):
        GPU.seconds += GPU.queued + (0 if GPU.used else START_UP)
        GPU.used, GPU.queued = GPU.used or 300 * MIB, 0.0


cuda = SimpleNamespace(Device=Device, runtime=SimpleNamespace(CUDARuntimeError=RuntimeError))


def install(replace):
    """`replace` is `setattr`, or monkeypatch's."""
    import xgboost
    from xgboost import Booster

    train, matrix = xgboost.train, xgboost.QuantileDMatrix
    save_config, predict = Booster.save_config, Booster.inplace_predict

    def binned(X, *arguments, max_bin=None, **named):
        is_on_gpu = isinstance(X, ndarray)
        rows = matrix(np.asarray(X), *arguments, max_bin=63 if is_on_gpu else max_bin, **named)
        rows.is_on_gpu = is_on_gpu
        return rows

    def trained(params, rows, rounds, **named):
        if params.get("device") != "cuda":
            return train(params, rows, rounds, **named)
        assert rows.is_on_gpu, "it would bin on the CPU"
        GPU.queued += KERNEL
        GPU.used += rounds * MIB
        booster = train(params | {"device": "cpu", "max_bin": 63}, rows, rounds, **named)
        booster.is_on_gpu = True
        return booster

    def config(booster):
        text = save_config(booster)
        if getattr(booster, "is_on_gpu", False):
            text = text.replace("grow_quantile_histmaker", "grow_gpu_hist")
            text = text.replace('"device":"cpu"', '"device":"cuda:0"')
        return text

    def predicted(booster, X, **named):
        if not getattr(booster, "is_on_gpu", False):
            return predict(booster, X, **named)
        assert isinstance(X, ndarray), "it would fall back to a DMatrix"
        GPU.queued += KERNEL
        return predict(booster, np.asarray(X), **named).view(ndarray)

    replace(xgboost, "QuantileDMatrix", binned)
    replace(xgboost, "train", trained)
    replace(Booster, "save_config", config)
    replace(Booster, "inplace_predict", predicted)
