"""The shipped ONNX graphs against the torch stages that they were exported from."""

import pkgutil

import numpy as np
import pytest

from hdrkit.runtime.eager import TorchNetwork
from hdrkit.runtime.network import MODELS, GraphNetwork
from hdrkit.runtime.stored import SHIPPED, shipped_graph


@pytest.mark.parametrize("kind", MODELS)
def test_the_shipped_graphs_are_not_stale(kind):
    """`python -m hdrkit.training.export` renews them."""
    eager, graphs = TorchNetwork(pkgutil.resolve_name(MODELS[kind]), None, "cpu"), GraphNetwork(kind)
    stages = eager.model.stages()
    assert set(SHIPPED.glob(f"{kind}.*.onnx")) == {shipped_graph(kind, stage) for stage in stages}
    for stage, inputs in stages.items():
        arrays = [entry.example.numpy() for entry in inputs]
        for got, wanted in zip(graphs.run(stage, *arrays), eager.run(stage, *arrays), strict=True):
            # Whole numbers are codes, which may round either way.
            np.testing.assert_allclose(got.astype(float), wanted, rtol=1e-3, atol=1e-3 if got.dtype.kind == "f" else 1)
