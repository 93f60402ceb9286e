"""Translates a torch module through its ONNX export, and checks it against the module itself."""

import copy
import dataclasses
import inspect
import io
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from codegen.arrays import Floats
from codegen.errors import InputError
from codegen.importers.from_onnx.model import translate_model
from codegen.importers.from_onnx.read import prepare
from codegen.importers.translation import Translation, numbered, require_count, require_size

OPSET = 17
Arrange = Callable[[torch.Tensor], tuple[Any, ...]]
"""Makes the arguments of `forward` from a matrix with one row, or with a row for each step."""


class _InDoubles(TorchFunctionMode):
    """Widens what `Module.double` misses: global tensors, new tensors, and casts to float32."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        func = torch.Tensor.double if func is torch.Tensor.float else func
        options = {name: _widened(value) for name, value in (kwargs or {}).items()}
        return _widened(func(*map(_widened, args), **options))


def _widened(value: Any) -> Any:
    if isinstance(value, torch.Tensor) and value.dtype == torch.float32:
        return value.double()
    return torch.float64 if value is torch.float32 else value


class _Caller(nn.Module):
    """The user's module as a function of one matrix, with a flat tuple of results."""

    def __init__(self, module: nn.Module, arrange: Arrange) -> None:
        super().__init__()
        self.module, self.arrange = copy.deepcopy(module), arrange

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with _InDoubles():
            return tuple(_tensors(self.module(*self.arrange(rows))))


def translate_module(module: nn.Module, count: int) -> Translation:
    with torch.no_grad(), torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = _private_copy(module)
        arrange = _find_arrangement(module, count)
        model = prepare(_export(_Caller(module, arrange), count), Path())
    every_output = [output.name for output in model.graph.output]
    translation = translate_model(model, count)
    kept = [every_output.index(output.name) for output in model.graph.output]

    def original(points: Floats) -> Floats:
        caller, rows = _Caller(module, arrange).eval(), torch.tensor(points)
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            if not translation.memory:
                return np.array([_flat(caller(row)) for row in torch.split(rows, 1)])
            whole, first = caller(rows), _Caller(module, arrange)(rows[:1])
        return _flat([_last_step(whole[i], first[i].shape) for i in kept])[np.newaxis]

    return dataclasses.replace(
        translation,
        inputs=numbered("x", count),
        outputs=numbered("y", len(translation.outputs)),
        original=original,
        has_own_names=False,
    )


def _private_copy(module: nn.Module) -> nn.Module:
    require_size(sum(p.numel() for p in module.parameters()), "the module")
    for part in module.modules():
        if isinstance(part, nn.RNNCellBase):
            raise InputError(f"{type(part).__name__} is not supported: use nn.RNN, GRU or LSTM")
    # `Module.double` skips plain attributes, and one with a gradient history cannot be copied.
    plain = [x for part in module.modules() for x in vars(part).values() if torch.is_tensor(x)]
    try:
        copies = {id(x): _widened(x.detach().cpu().clone()) for x in plain}
        return copy.deepcopy(module, copies).cpu().double().eval()
    except Exception as error:
        raise InputError(f"the module cannot be copied ({error}): export it to ONNX") from error


def _find_arrangement(module: nn.Module, count: int) -> Arrange:
    """The first way of passing the inputs that the module accepts."""
    recurrent = next((part for part in module.modules() if isinstance(part, nn.RNNBase)), None)
    errors = []
    for arrange in _sequences(recurrent) if recurrent else _samples(module, count):
        try:
            if _accepts(_Caller(module, arrange), count):
                return arrange
        except Exception as error:
            errors.append(error)
    for part in module.modules():
        if needed := getattr(part, "in_features", None) or getattr(part, "input_size", None):
            require_count(needed, count)
            break
    raise InputError(
        f"the module cannot be called on {count} inputs ({errors[0] if errors else 'no output'}): "
        "export it with torch.onnx.export and import the file"
    )


def _samples(module: nn.Module, count: int) -> Iterator[Arrange]:
    yield lambda row: (row,)
    for part in module.modules():
        if isinstance(part, nn.Conv1d):
            yield lambda row: (row.reshape(1, part.in_channels, -1),)  # noqa: B023
    yield lambda row: (row[0],)
    if not isinstance(module, torch.jit.ScriptModule):
        parameters = inspect.signature(module.forward).parameters.values()
        if sum(p.default is p.empty for p in parameters) == count:
            yield lambda row: torch.split(row, 1, dim=1)


def _sequences(layer: nn.RNNBase) -> Iterator[Arrange]:
    """Time first or batch first, and the state absent, None, or zero in each usual form."""
    zero = torch.zeros(layer.num_layers, 1, layer.hidden_size, dtype=torch.float64)
    for state in ((), (None,), (zero,), ((zero, zero),), (zero, zero)):
        for axis in (0, 1):
            yield lambda rows: (rows.unsqueeze(axis), *state)  # noqa: B023


def _accepts(caller: _Caller, count: int) -> bool:
    """A recurrent layer must see two rows as two steps, and not as a batch."""
    steps: list[int] = []

    def note(layer: Any, arguments: tuple[torch.Tensor, ...]) -> None:
        steps.append(arguments[0].shape[int(layer.batch_first and arguments[0].ndim == 3)])

    layers = [part for part in caller.modules() if isinstance(part, nn.RNNBase)]
    for layer in layers:
        layer.register_forward_pre_hook(note)
    results = caller(torch.ones(2 if layers else 1, count, dtype=torch.float64))
    return bool(results) and (not layers or sum(steps) >= 2 * len(layers))


def _export(caller: _Caller, count: int) -> onnx.ModelProto:
    """The tracing exporter needs no further package, and is many times quicker than the other."""
    stream: Any = io.BytesIO()
    row = torch.ones(1, count, dtype=torch.float64)
    is_script = isinstance(caller.module, torch.jit.ScriptModule)
    module, arguments = (caller.module, caller.arrange(row)) if is_script else (caller, (row,))
    try:
        torch.onnx.export(module.eval(), arguments, stream, dynamo=False, opset_version=OPSET)
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"torch cannot export the module ({reason}): "
            "replace that part, or export it yourself and import the file"
        ) from error
    return onnx.load_model_from_string(stream.getvalue())


def _tensors(result: Any) -> Iterator[torch.Tensor]:
    if isinstance(result, torch.Tensor):
        yield result
    elif isinstance(result, tuple | list | dict):
        for part in result.values() if isinstance(result, dict) else result:
            yield from _tensors(part)


def _last_step(whole: torch.Tensor, step: torch.Size) -> torch.Tensor:
    return whole[tuple(slice(-size, None) for size in step)]


def _flat(tensors: Any) -> Floats:
    return np.concatenate([tensor.numpy().ravel() for tensor in tensors]).astype(float)
