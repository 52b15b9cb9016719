"""Exports the shipped networks' stages as ONNX graphs: `python -m hdrkit.training.export [fuse] [tonemap]`."""

import pkgutil
import sys

import torch
from torch import Tensor, nn

from hdrkit.runtime.model import Input, Model
from hdrkit.runtime.network import MODELS
from hdrkit.runtime.stored import shipped_graph, shipped_graphs
from hdrkit.runtime.weights import load_model

_OPSET = 20


class _Stage(nn.Module):
    def __init__(self, model: Model, name: str) -> None:
        super().__init__()
        self.model, self.name = model, name

    def forward(self, *tensors: Tensor) -> Tensor | tuple[Tensor, ...]:
        return getattr(self.model, self.name)(*tensors)


def exported(model: Model, stage: str, inputs: list[Input]) -> bytes:
    free = tuple(dict.fromkeys(entry.free, torch.export.Dim.DYNAMIC) for entry in inputs)
    examples = tuple(entry.example for entry in inputs)
    program = torch.onnx.export(
        _Stage(model, stage).eval(), examples, dynamo=True, dynamic_shapes=(free,), opset_version=_OPSET, verbose=False
    )
    assert program is not None
    onnx_model = program.model_proto
    graph = onnx_model.graph
    # The exporter notes each node's source lines, with the paths of the machine that it ran on.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    return onnx_model.SerializeToString()


def export(kind: str) -> None:
    model = load_model(pkgutil.resolve_name(MODELS[kind])).requires_grad_(False)
    graphs = {stage: exported(model, stage, inputs) for stage, inputs in model.stages().items()}
    for stale in shipped_graphs(kind).values():
        stale.unlink()
    for stage, graph in graphs.items():
        shipped_graph(kind, stage).write_bytes(graph)


if __name__ == "__main__":
    for name in sys.argv[1:] or MODELS:
        export(name)
