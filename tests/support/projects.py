"""Small projects, and editing them as a user does."""

import json

import numpy as np
from support.command import codegen, write_table


def line(folder, *options, slope=2.0):
    """A trained project for y = slope * a + b and z = a - b."""
    a, b = np.random.default_rng(0).random((2, 60))
    table = write_table(folder.with_suffix(".csv"), a=a, b=b, y=slope * a + b, z=a - b)
    columns = "--inputs", "a,b", "--outputs", "y,z"
    codegen("new", folder, "--data", table, *columns, "--hidden", "", *options)
    codegen("train", folder)
    return folder


def edit(folder, old, new):
    path = folder / "codegen.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def stored(folder):
    """Every stored byte."""
    return {path: path.read_bytes() for path in folder.glob("trained*/*")}


def manifest(folder):
    codegen("emit", folder, "--target", "c")
    (path,) = (folder / "build/c").glob("*.json")
    return json.loads(path.read_text())


def formats(folder, keys=("name", "scale", "offset")):
    described = manifest(folder)
    return [[signal[key] for key in keys] for signal in described["inputs"] + described["outputs"]]
