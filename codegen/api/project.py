"""`Project`: every step of the tool, as the command line offers it.

Heavy libraries are imported by the steps that need them, so that each command starts quickly.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from codegen.api.code import own_firmware
from codegen.api.code.artifacts import Artifacts, Build
from codegen.api.code.ownership import refuse_other_kind
from codegen.api.equipment.pins import wiring_of
from codegen.api.finding import refuse_near_miss
from codegen.api.results import Prediction, Summary, Verification
from codegen.errors import InputError
from codegen.files import write_atomically
from codegen.limits import STORED_BYTES
from codegen.program.program import Program
from codegen.program.vectors import Vectors, as_text, from_text
from codegen.project import store
from codegen.project.settings import Settings, read_settings
from codegen.targets.catalog import EMITTED, PORTABLE, TARGETS, require_target

if TYPE_CHECKING:
    from codegen.api.equipment.flash import Flashed
    from codegen.api.equipment.record import Recording
    from codegen.api.equipment.simulate import Simulation
    from codegen.api.learning.comparing import Comparison
    from codegen.graph.system import System
    from codegen.host.emulator import Server
    from codegen.host.link import Link
    from codegen.host.live import Live

Location = str | Path


class Project:
    """A folder with a `codegen.toml`. `progress` is told what is being done, and the share done."""

    def __init__(
        self, folder: Location = ".", progress: Callable[[str, float], None] | None = None
    ) -> None:
        self.folder = Path(folder)
        self._store = store.Store(self.folder)
        self._progress = progress or (lambda doing, share: None)
        self._loaded: Program | None = None
        refuse_near_miss(self.folder)
        read_settings(self.folder)

    def __repr__(self) -> str:
        return f"Project({str(self.folder)!r})"

    @property
    def settings(self) -> Settings:
        return read_settings(self.folder)

    def train(self, seed: int | None = None, new_interface: bool = False) -> Summary:
        """Trains the models that have changed, quantises, and stores the program with vectors.

        It refuses to change a stored program's signals or their formats, unless `new_interface`.
        """
        from codegen.api.learning.training import train

        train(self.folder, self.settings, seed, self._progress, new_interface)
        return self.summary()

    def compare(self, rows: Location | None = None, against: Location | None = None) -> Comparison:
        """The previous program, or another project's, beside this one."""
        from codegen.api.learning.comparing import compare, earlier_program

        new = self.program
        old = earlier_program(self.folder, Path(against) if against else None)
        return compare(self.folder, self.settings, old, new, Path(rows) if rows else None)

    def restore(self) -> Summary:
        """Brings the previous program back. It serves until the project changes or is trained."""
        from codegen.api.learning.restoring import restore

        told = restore(self.folder, self.settings)
        return self.summary().changed(notes=("Restored the previous program.", *told))

    def require_trained(self) -> None:
        """For checks, which must never train."""
        if not self._store.exists():
            raise InputError(f"{self._store.folder} is missing: run `codegen train`, and commit it")

    def _training(self) -> store.Training:
        if not self._store.exists():
            self.train()
        return self._store.require_current(self.settings)

    @property
    def program(self) -> Program:
        """The integer program. It is trained if there is none, and refused if it is out of date."""
        expected = self._training().hash
        if self._loaded is None or self._loaded.hash != expected:
            self._loaded = store.read_program(self._store.folder, expected)
        return self._loaded

    @property
    def system(self) -> System:
        """The float model that the program stands for."""
        from codegen.graph.system import System

        self._training()
        return self._store.read(store.SYSTEM, System)

    def summary(self) -> Summary:
        training, program = self._training(), self.program
        return Summary(
            name=program.name,
            hash=program.hash,
            seed=training.seed,
            scores=training.scores,
            choices=training.choices,
            searches=training.searches,
            notes=training.notes,
            outputs=program.outputs,
        )

    def vectors(self) -> Vectors:
        """The stored golden vectors."""
        program, path = self.program, self._store.folder / store.VECTORS
        if not path.is_file():
            raise InputError(f"{path} is missing: restore it, or run `codegen vectors`")
        return from_text(program, STORED_BYTES.read(path), path)

    def write_vectors(self, output: Location | None = None) -> Path:
        """Copies the golden vectors to a file. If the stored ones are lost, it makes new ones."""
        from codegen.program.coverage import golden_vectors

        if output is not None:
            refuse_other_kind(Path(output), b"# codegen vectors", "golden vectors")
        program, stored = self.program, self._store.folder / store.VECTORS
        try:
            vectors = self.vectors()
        except InputError:
            vectors = golden_vectors(program, np.empty((0, len(program.inputs)), dtype=np.int64))
            write_atomically(stored, as_text(program, vectors))
        if output is None:
            return stored
        write_atomically(Path(output), as_text(program, vectors))
        return Path(output)

    def artifacts(self, target: str, output: Location | None = None) -> Artifacts:
        folder = Path(output or self.folder / "build" / target)
        wiring = partial(wiring_of, self, target)
        is_shared, plc = output is not None, self.settings.plc
        return Artifacts(self.program, target, folder, wiring, self.vectors, is_shared, plc)

    def image(self, target: str) -> Path:
        """The file that goes to the target. It is built if it is missing or out of date."""
        artifacts = self.artifacts(require_target(target))
        return artifacts.folder / artifacts.ensure_built(self.vectors().inputs).image

    def emit(
        self, target: str, output: Location | None = None, optimize: str | None = None
    ) -> list[Path]:
        """Writes the code for a target. `optimize` is "speed", "size", or None for what fits."""
        require_target(target, EMITTED)
        return self.artifacts(target, output).emit(optimize)

    def emit_c(
        self,
        output: Location | None = None,
        optimize: str | None = None,
        cpu: str | None = None,
        flash: int | None = None,
        ram: int | None = None,
        self_test: bool | int = False,
    ) -> own_firmware.Emitted:
        """C for a core of the user's, with its cost. `self_test` may be a number of vectors."""
        choices = own_firmware.Choices(optimize, cpu, flash, ram, self_test)
        return own_firmware.emit_c(self.artifacts(PORTABLE, output), self.vectors(), choices)

    def check_code(
        self, target: str, folder: Location | None = None, optimize: str | None = None, **c: Any
    ) -> list[Path]:
        """Raises unless the files are what `emit` writes, or `emit_c` with the choices `c`."""
        self.require_trained()
        choices = own_firmware.Choices(optimize, **c)
        artifacts = self.artifacts(require_target(target, EMITTED), folder)
        return own_firmware.check_code(self.folder, artifacts, self.vectors(), choices)

    def verify_c(
        self,
        source: Location | None = None,
        cc: str | None = None,
        cflags: str = "",
        count: int | None = None,
    ) -> Verification:
        """Builds the C in a folder with the user's compiler, and plays the golden vectors to it."""
        artifacts = self.artifacts(PORTABLE, source)
        if source is None:
            artifacts.ensure_emitted()
        vectors = own_firmware.first_vectors(self.vectors(), count)
        return own_firmware.verify_c(artifacts, vectors, cc, cflags)

    def build(
        self, target: str, output: Location | None = None, optimize: str | None = None
    ) -> Build:
        """Builds a board's firmware, or checks the PLC's source, and states the cost."""
        artifacts = self.artifacts(require_target(target), output)
        if optimize:
            artifacts.emit(optimize)
        artifacts.ensure_emitted()
        return artifacts.build(self.vectors().inputs)

    def emulate(self, target: str) -> Server:
        """The target's emulator, which serves on its `port` inside a `with` block."""
        from codegen.host.emulator import serve

        return serve(target, self.image(target))

    @contextmanager
    def connect(self, target: str | None = None, port: str | None = None) -> Iterator[Link]:
        """A link to this program on the port, or else in the target's emulator."""
        from codegen.host.link import Link
        from codegen.host.verify import require_program

        if not (target or port):
            raise InputError("give a target to emulate, or a port")
        program = self.program
        with ExitStack() as stack:
            port = port or stack.enter_context(self.emulate(str(target))).port
            link = stack.enter_context(Link(port))
            require_program(link, program)
            yield link

    def verify(
        self, target: str | None = None, port: str | None = None, count: int | None = None
    ) -> Verification:
        """Plays the golden vectors, or the first `count`, to the port or to emulators.

        Without a target or a port, it tries every target that the program fits.
        """
        from codegen.api.code.verifying import verify

        if target == PORTABLE and not port:
            return self.verify_c(count=count)
        return verify(self, self._progress, target, port, count)

    def run(
        self, seed: int | None = None, new_interface: bool = False, simulate: bool = True
    ) -> Verification:
        """Trains, emits, builds and verifies on every target that fits, and writes the report."""
        self.train(seed, new_interface)
        for target in TARGETS:
            self.emit(target)
        verification = self.verify()
        self._report(None, simulate, verification)
        return verification

    def report(self, output: Location | None = None, simulate: bool = True) -> Path:
        """Writes one HTML page. It builds what is not built, and never verifies."""
        if output:
            refuse_other_kind(Path(output), b": design report</title>", "a report")
        return self._report(Path(output) if output else None, simulate, None)

    def _report(self, output: Path | None, simulate: bool, after: Verification | None) -> Path:
        from codegen.api.report import report

        artifacts = {target: self.artifacts(target) for target in TARGETS}
        return report(self, self._progress, artifacts, output, simulate, after)

    def predict(
        self,
        rows: Location | Mapping[str, ArrayLike] | ArrayLike,
        use_float: bool = False,
        target: str | None = None,
        port: str | None = None,
        parameters: Mapping[str, float] | None = None,
    ) -> Prediction:
        """The outputs in their units. Where the program has state, the rows are one sequence.

        `rows` is a table's path or a mapping, matched by name, or an array in the inputs' order.
        """
        from codegen.api.predicting import predict

        return predict(self, rows, use_float, target, port, parameters)

    def simulate(
        self,
        target: str | None = None,
        port: str | None = None,
        use_float: bool = False,
        episodes: int | None = None,
        seed: int = 0,
        parameters: Mapping[str, float] | None = None,
        save: bool = True,
        pins: bool = False,
    ) -> Simulation:
        """Closes the loop round the project's plant. `save` writes to `build/simulation/`."""
        from codegen.api.equipment.simulate import simulate

        return simulate(
            self,
            self._progress,
            target=target,
            port=port,
            use_float=use_float,
            episodes=episodes,
            seed=seed,
            parameters=parameters or {},
            save=save,
            pins=pins,
        )

    def flash(self, target: str, port: str | None = None, **route: Any) -> Flashed:
        """Builds, flashes, and reads the hash back. docs/flashing.md has the other choices."""
        from codegen.api.equipment.flash import flash

        return flash(self, self._progress, target, port, **route)

    def live(
        self,
        target: str | None = None,
        port: str | None = None,
        timeout: float | None = None,
        readings: Sequence[str] = (),
    ) -> AbstractContextManager[Live]:
        """The control loop on the port, or else in an emulator with the simulated machine."""
        from codegen.api.equipment.live import live

        return live(self, target, port, timeout, readings)

    def record(self, points: Mapping[str, ArrayLike] | None, **choices: Any) -> Recording:
        """Visits the points, or watches if None. docs/recording.md has the choices."""
        from codegen.api.equipment.record import record

        return record(self, self._progress, points, **choices)
