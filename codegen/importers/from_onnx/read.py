"""Reads an ONNX file and its side files, within limits, into one flat model of doubles."""

import graphlib
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import TensorProto, external_data_helper, helper, inliner, numpy_helper

from codegen.errors import InputError
from codegen.importers.translation import require_size
from codegen.limits import ONNX_BYTES, ONNX_NODES

NARROW_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16)
WITH_BY_PRODUCTS = ("Dropout", "LayerNormalization", "MaxPool")
DAMAGE = (onnx.checker.ValidationError, ValueError, TypeError, KeyError, OSError, RuntimeError)


def read_model(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(ONNX_BYTES.read(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.output or not model.opset_import:
        raise InputError(
            f"{path} is not an ONNX model, or is damaged or cut short: export it to ONNX again"
        )
    try:
        return prepare(model, path.parent)
    except DAMAGE as error:
        raise InputError(f"{path} is damaged: {error}") from error


def prepare(model: onnx.ModelProto, folder: Path) -> onnx.ModelProto:
    """Inlines functions, drops unused nodes, loads side files, and widens floats to doubles."""
    _require_few_nodes(model)
    if model.functions:
        model = inliner.inline_local_functions(model, convert_version=True)
    for entry in (*model.opset_import, *all_nodes(model.graph.node)):
        if entry.domain == "ai.onnx":
            entry.domain = ""
    drop_unused(model.graph)
    for node in all_nodes(model.graph.node):
        _widen_node(node)
    tensors = list(_tensors(model.graph))
    require_size(sum(abs(math.prod(tensor.dims)) for _, tensor in tensors), "the model")
    for name, tensor in tensors:
        if external_data_helper.uses_external_data(tensor):
            _load_side_file(tensor, folder)
        _widen_tensor(name, tensor)
    return model


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)


def drop_unused(graph: onnx.GraphProto) -> None:
    """Removes the nodes, masks and statistics that no output depends on."""
    needed = {output.name for output in graph.output}
    for i, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            del graph.node[i]
            continue
        if node.op_type in WITH_BY_PRODUCTS and needed.isdisjoint(node.output[1:]):
            del node.output[1:]
        needed.update(name for inner in all_nodes([node]) for name in inner.input if name)


def _require_few_nodes(model: onnx.ModelProto) -> None:
    """Counts the nodes as they will be once inlined, since nested calls multiply them."""
    bodies = {
        (f.domain, f.name, f.overload): [_callee(node) for node in all_nodes(f.node)]
        for f in model.functions
    }
    sizes: dict[tuple[str, str, str], int] = {}
    try:
        for key in graphlib.TopologicalSorter(bodies).static_order():
            sizes[key] = 1 + sum(sizes[callee] for callee in bodies.get(key, ()))
    except graphlib.CycleError as error:
        raise InputError("a function of the model calls itself: export the model again") from error
    count = sum(sizes.get(_callee(node), 1) for node in all_nodes(model.graph.node))
    ONNX_NODES.require(count, "the model")


def _callee(node: onnx.NodeProto) -> tuple[str, str, str]:
    return node.domain, node.op_type, node.overload


def _tensors(graph: onnx.GraphProto) -> Iterator[tuple[str, TensorProto]]:
    if graph.sparse_initializer:
        raise InputError("the model has sparse weights: export it with dense ones")
    yield from ((tensor.name, tensor) for tensor in graph.initializer)
    for node in graph.node:
        yield from ((", ".join(node.output), a.t) for a in node.attribute if a.HasField("t"))
        for inner in subgraphs(node):
            yield from _tensors(inner)


def _load_side_file(tensor: TensorProto, folder: Path) -> None:
    location = external_data_helper.ExternalDataInfo(tensor).location
    path = (folder / location).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise InputError(
            f"the model's side file {location!r} lies outside its folder: "
            "export the model with its weights inside it or beside it"
        )
    if not path.is_file():
        raise InputError(
            f"the model keeps its weights in {location!r}, which is missing: "
            f"copy that file into {folder.resolve()}"
        )
    ONNX_BYTES.require(path.stat().st_size, path)
    try:
        external_data_helper.load_external_data_for_tensor(tensor, str(folder.resolve()))
    except DAMAGE as error:
        raise InputError(f"cannot read the model's side file {location!r}: {error}") from error
    tensor.data_location = TensorProto.DEFAULT


def _widen_node(node: onnx.NodeProto) -> None:
    if node.op_type == "ConstantOfShape" and not node.attribute:
        node.attribute.append(helper.make_attribute("value", numpy_helper.from_array(np.zeros(1))))
    for attribute in node.attribute:
        if attribute.name in ("to", "dtype") and attribute.i in NARROW_FLOATS:
            attribute.i = TensorProto.DOUBLE
        elif node.op_type == "Constant" and attribute.name in ("value_float", "value_floats"):
            numbers = np.array(helper.get_attribute_value(attribute), dtype=float)
            attribute.CopyFrom(helper.make_attribute("value", numpy_helper.from_array(numbers)))


def _widen_tensor(name: str, tensor: TensorProto) -> None:
    numbers = numpy_helper.to_array(tensor)
    if tensor.data_type in (*NARROW_FLOATS, TensorProto.DOUBLE):
        with np.errstate(invalid="ignore"):
            numbers = numbers.astype(float)
        if np.isnan(numbers).any():
            raise InputError(f"the weights {name!r} hold NaN: the training diverged; train again")
        tensor.CopyFrom(numpy_helper.from_array(numbers, tensor.name))
