"""Running the command line as a user does, but in this process, which is much faster."""

import contextlib
import csv
import io
import sys
from typing import NamedTuple
from unittest import mock

import numpy as np

from codegen.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def table(self):
        """The CSV on standard output, as columns by name."""
        header, *rows = csv.reader(io.StringIO(self.out))
        return dict(zip(header, np.array(rows, dtype=float).T, strict=True))


def codegen(*arguments, expect=0):
    out, err, code = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["codegen", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as ending:
            code = ending.code or 0
    assert code == expect, err.getvalue()
    return Outcome(code, out.getvalue(), err.getvalue())


def write_table(path, **columns):
    rows = np.column_stack(list(columns.values()))
    np.savetxt(path, rows, delimiter=",", header=",".join(columns), comments="", fmt="%.17g")
    return path
