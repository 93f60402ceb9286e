"""Has blark parse each trained project's plain Structured Text, and plays golden vectors to it.

PYTHONPATH=tests python benchmarks/plain_st.py PROJECT...
"""

import sys
import time
from pathlib import Path

from support.emitted import Plc
from support.st import parse_with_blark

from codegen.program.program import Program
from codegen.program.vectors import from_text

VECTORS = 20

for folder in (Path(name) / "trained" for name in sys.argv[1:]):
    program = Program.model_validate_json((folder / "program.json").read_bytes())
    vectors = from_text(program, (folder / "vectors.csv").read_bytes(), folder)
    plc, rows = Plc(program, target="st"), next(vectors.stretches(VECTORS))
    found = plc.run(vectors.inputs[rows], vectors.parameters[0])
    assert (found[:, :-1] == vectors.outputs[rows]).all()
    assert (found[:, -1] == vectors.status[rows]).all()
    start = time.process_time()
    parse_with_blark(plc.text)
    seconds = time.process_time() - start
    print(f"{program.name}: {len(found)} vectors agree; blark took {seconds:.0f} s", flush=True)
