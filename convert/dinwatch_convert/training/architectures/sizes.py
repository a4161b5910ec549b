"""Each architecture's weights, and its multiply-accumulates for one two-channel window."""

import math
from collections.abc import Iterator
from typing import Any

import keras
from keras import layers

from dinwatch.core.features import auditory
from dinwatch.core.markdown import Table
from dinwatch_convert.training import network as net
from dinwatch_convert.training.architectures import PAPERS
from dinwatch_convert.training.architectures.architecture import METRICS
from dinwatch_convert.training.run_folder import AUDITORY


def sizes() -> Table:
    """Those that read the auditory network's metrics need it too, and do not count it."""
    own = net.build()
    summary = "dinwatch's own: small convolutions that correct estimates of the four sensations"
    rows = [_row(AUDITORY, own, 2, auditory.NAME, summary)]
    for name, paper in PAPERS.items():
        features = f"{AUDITORY}'s outputs" if paper.input == METRICS else paper.feature_set
        rows.append(_row(name, paper.build(), paper.trunk_runs, features, paper.summary))
    return rows


def _row(name: str, network: keras.Model, runs: int, features: str, summary: str) -> dict[str, Any]:
    trunk, *decoder = network.layers if isinstance(network, keras.Sequential) else [network]
    macs = runs * sum(_macs(trunk)) + sum(sum(_macs(part)) for part in decoder)
    return {
        "name": name,
        "parameters": network.count_params(),
        "macs": macs,
        "features": features,
        "summary": summary,
    }


def _macs(network: keras.Model) -> Iterator[int]:
    for layer in network.layers:
        if isinstance(layer, layers.Conv2D | layers.Dense):
            yield math.prod(layer.kernel.shape) * math.prod(layer.output.shape[1:-1])
        elif isinstance(layer, layers.LSTM):
            kernels = layer.cell.kernel, layer.cell.recurrent_kernel
            yield sum(math.prod(kernel.shape) for kernel in kernels) * layer.input.shape[1]
