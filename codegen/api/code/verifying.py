"""`verify`: the golden vectors on each target, and the verdicts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from codegen.api.code import verified
from codegen.api.code.artifacts import TooLargeError
from codegen.api.results import Verdict, Verification
from codegen.errors import CheckError, InputError
from codegen.host.verify import compare
from codegen.program.thinning import thinned
from codegen.targets.catalog import PLC, TARGETS, require_target

if TYPE_CHECKING:
    from codegen.api.project import Project


def verify(
    project: Project,
    progress: Callable[[str, float], None],
    target: str | None,
    port: str | None,
    count: int | None,
) -> Verification:
    chosen: Sequence[str | None] = (
        [target and require_target(target)] if target or port else TARGETS
    )
    if count is not None and count < 1:
        raise InputError(f"the number of vectors must be at least 1, not {count}")
    verdicts, left_out = [], {}
    for number, each in enumerate(chosen):
        progress("verifying", number / len(chosen))
        try:
            verdicts.append(_verdict(project, each, port, count))
            is_partial = count is not None and count < len(project.vectors())
            verified.keep(project.folder, project.program.hash, verdicts[-1], is_partial)
        except TooLargeError as error:
            if target:
                raise
            left_out[str(each)] = str(error)
    progress("verifying", 1.0)
    passed = bool(verdicts) and not any(verdict.fault for verdict in verdicts)
    return Verification(
        hash=project.program.hash, passed=passed, targets=tuple(verdicts), left_out=left_out
    )


def _verdict(project: Project, target: str | None, port: str | None, count: int | None) -> Verdict:
    program, vectors = project.program, project.vectors()
    verdict = Verdict(
        target=target, source="port" if port else "emulator", port=port, vectors=0, mismatches=0
    )
    artifacts = project.artifacts(str(target))
    try:
        if not port:
            verdict = verdict.changed(build=artifacts.ensure_built(vectors.inputs))
        if target == PLC and not (port or count):
            vectors = thinned(program, vectors)
        with project.connect(target, port) as link:
            found = compare(link, program, vectors, count)
    except CheckError as error:
        # A dead link or a part that is too small says nothing about the code's bits.
        if port or isinstance(error, TooLargeError):
            raise
        return verdict.changed(fault=str(error))
    return verdict.changed(
        vectors=found.vectors,
        mismatches=found.mismatches,
        fault=found.first or ("" if port else artifacts.changed_constant()),
        counted_cycles=found.cycles or None,
    )
