"""Each peer's C for a model, behind one entry point: peer_step(state, inputs, outputs)."""

import subprocess
import sys
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import emlearn.net
import m2cgen
import numpy as np
from sklearn.svm import SVR

from codegen.arrays import Floats, Ints
from peers.models import ACTIVATIONS, Kernel, Model, write_onnx

CMSIS_DSP = "cmsisdsp==1.10.3"
Q15 = 32767
_ENTRY = """
void peer_init(void *state) {{ (void)state; }}
int peer_step(void *state, const {kind} *in, {kind} *out) {{ {body} return 0; }}
"""


@dataclass(frozen=True)
class Peer:
    name: str
    source: str
    inputs: np.ndarray
    """The rows as the peer takes them."""
    output_scale: float | None = 1.0
    """None where the peer gives only a class."""
    includes: tuple[Path, ...] = ()
    files: tuple[Path, ...] = ()


def fetch_cmsis_dsp(folder: Path) -> Path:
    """Unpacks the library's sources, from its source distribution on PyPI."""
    options = ("--quiet", "--disable-pip-version-check", "--no-deps", "--no-binary", "cmsisdsp")
    command = (sys.executable, "-m", "pip", "download", *options, CMSIS_DSP, "-d", folder)
    subprocess.run(command, check=True, capture_output=True)
    archive = next(folder.glob("cmsisdsp*.tar.gz"))
    with tarfile.open(archive) as packed:
        for member in packed:
            if member.isfile() and member.name.endswith((".c", ".h")) and ".." not in member.name:
                packed.extract(member, folder, set_attrs=False)
    return folder / archive.name.removesuffix(".tar.gz")


def peers_for(model: Model, folder: Path, cmsis: Path) -> Iterator[Peer]:
    if model.kernel:
        yield _m2cgen(model, model.kernel)
        yield _cmsis_support_vectors(model, model.kernel, cmsis)
    else:
        yield _emlearn(model)
        yield _emx(model, folder)
        yield _cmsis_network(model, cmsis)


def _array(kind: str, name: str, values: Floats | Ints) -> str:
    return f"static const {kind} {name}[] = {{{', '.join(map(str, values.ravel().tolist()))}}};\n"


def _emlearn(model: Model) -> Peer:
    weights, biases, activations = zip(*model.layers, strict=True)
    code = emlearn.net.c_generate_net_loadable(activations, [w.T for w in weights], biases, "net")
    body = f"net_regress(in, {weights[0].shape[1]}, out, {len(biases[-1])});"
    source = code + _ENTRY.format(kind="float", body=body)
    return Peer("emlearn", source, model.scaled_rows.astype("f4"), 1.0, (Path(emlearn.includedir),))


def _emx(model: Model, folder: Path) -> Peer:
    write_onnx(model, graph := folder / "net.onnx")
    options = ("--model-name=net", "--large-temp-threshold=0", "--large-weight-threshold=0")
    command = (Path(sys.executable).with_name("emx-onnx-cgen"), "compile", *options, graph)
    subprocess.run([*command, folder / "net.c"], check=True, capture_output=True)
    entry = _ENTRY.format(kind="float", body="net((const void *)in, (void *)out);")
    return Peer(
        "emx-onnx-cgen", (folder / "net.c").read_text() + entry, model.scaled_rows.astype("f4")
    )


def _m2cgen(model: Model, kernel: Kernel) -> Peer:
    svr = SVR(kernel=kernel.kind, gamma=kernel.gamma, coef0=kernel.constant, degree=kernel.degree)
    svr.fit(kernel.vectors, kernel.coefficients)
    svr.support_vectors_, svr.dual_coef_ = kernel.vectors, kernel.coefficients[np.newaxis]
    svr.intercept_ = np.array([kernel.intercept])
    count = kernel.vectors.shape[1]
    body = f"double x[{count}]; for (int i = 0; i < {count}; i++) x[i] = in[i]; *out = score(x);"
    source = m2cgen.export_to_c(svr) + _ENTRY.format(kind="float", body=body)
    return Peer("m2cgen", source, model.scaled_rows.astype("f4"))


def _cmsis(
    root: Path, functions: list[str], code: str, inputs: np.ndarray, scale: float | None
) -> Peer:
    files = tuple(next(root.glob(f"Source/*/{name}.c")) for name in functions)
    includes = (root / "Include", root / "PrivateInclude")
    return Peer("CMSIS-DSP", '#include "arm_math.h"\n' + code, inputs, scale, includes, files)


def _cmsis_support_vectors(model: Model, kernel: Kernel, root: Path) -> Peer:
    kind = "rbf" if kernel.kind == "rbf" else "polynomial"
    shape = f"{kernel.degree}, {kernel.constant}, " if kind == "polynomial" else ""
    count, width = kernel.vectors.shape
    code = (
        _array("float", "dual", kernel.coefficients)
        + _array("float", "vectors", kernel.vectors)
        + _array("int32_t", "classes", np.array([0, 1]))
        + f"static const arm_svm_{kind}_instance_f32 svm = {{{count}, {width}, {kernel.intercept}, "
        + f"dual, vectors, classes, {shape}{kernel.gamma}}};"
        + _ENTRY.format(kind="float", body=f"arm_svm_{kind}_predict_f32(&svm, in, (int32_t *)out);")
    )
    return _cmsis(root, [f"arm_svm_{kind}_predict_f32"], code, model.scaled_rows.astype("f4"), None)


def _cmsis_network(model: Model, root: Path) -> Peer:
    """Q15 matrix-vector products, with each layer's range taken from the rows."""
    x = model.scaled_rows
    unit = np.abs(x).max() / Q15
    inputs, tables, steps, source = np.round(x / unit).astype("i2"), "", [], "in"
    for n, (weights, bias, activation) in enumerate(model.layers):
        rows, products = len(bias), x @ weights.T
        reach = max(np.abs(part).max() for part in (products, bias, products + bias))
        step = max(reach / Q15, np.abs(weights).max() * unit * 32768 / Q15)
        tables += _array("q15_t", f"w{n}", np.round(weights * unit / step * 32768).astype(int))
        tables += _array("q15_t", f"b{n}", np.round(bias / step).astype(int))
        tables += (
            f"static const arm_matrix_instance_q15 m{n} = {{{rows}, {x.shape[1]}, (q15_t *)w{n}}};"
        )
        y = "out" if n == len(model.layers) - 1 else f"y{n}"
        steps += [f"q15_t {y}[{rows}];"] * (y != "out")
        steps += [
            f"arm_mat_vec_mult_q15(&m{n}, {source}, {y}); arm_add_q15({y}, b{n}, {y}, {rows});"
        ]
        x, unit, source = ACTIVATIONS[activation](products + bias), step, y
        if activation == "relu":
            steps.append(f"arm_clip_q15({y}, {y}, 0, {Q15}, {rows});")
        elif activation == "tanh":
            curve = np.round(np.tanh(np.linspace(-32768, 32768, 513) * step) * Q15).astype(int)
            tables += _array("q15_t", f"t{n}", curve)
            look_up = f"arm_linear_interp_q15(t{n}, ({y}[i] + 32768) << 13, 513)"
            steps.append(f"for (int i = 0; i < {rows}; i++) {y}[i] = {look_up};")
            unit = 1 / Q15
    functions = ["arm_mat_vec_mult_q15", "arm_add_q15", "arm_clip_q15", "arm_linear_interp_q15"]
    code = tables + _ENTRY.format(kind="q15_t", body="\n".join(steps))
    return _cmsis(root, functions, code, inputs, unit)
