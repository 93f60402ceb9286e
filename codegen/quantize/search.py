"""Quantising: the cheapest program that meets each output's tolerance, with its errors stated."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from codegen.arrays import Floats
from codegen.errors import CheckError
from codegen.graph import nodes
from codegen.graph.evaluate import evaluate
from codegen.graph.simplify import simplify
from codegen.graph.system import System
from codegen.program import interpreter
from codegen.program.checker import check
from codegen.program.program import Program
from codegen.program.signals import decode, encode
from codegen.quantize import measure
from codegen.quantize.assemble import Assembly, Choices, Plan, Stage
from codegen.quantize.bound import error_bounds, error_shares
from codegen.quantize.climb import sample_box
from codegen.quantize.interface import choose_interface, spans
from codegen.quantize.measure import Trial
from codegen.quantize.survey import survey_all, thin, work
from codegen.quantize.tables import SEGMENT_BITS
from codegen.quantize.wants import Width, precise_rows

ROWS_HEADROOM, BOX_HEADROOM, TABLE_HEADROOM = 0.9, 0.7, 0.5
"""The share of the tolerance that a choice may use on the sample. The rest is for unseen points."""
USUAL_SEGMENT_BITS = 12
SHORT_FROM = 24
"""A sum of fewer products than this is no faster with 13-bit weights."""
SAVINGS = {Width.HALF: 4.0, Width.SHORT: 1.5}
"""About how many cycles per product a step down to each width saves."""
FREE_RUN_ROWS = 1024
STATE_TOLERANCE = 1e-4
FLIPPED_SHARE = 0.005
ATTEMPTS = 4


class Move(NamedTuple):
    saving: float
    stage: Stage
    width: Width


class Judge:
    """Scores programs on a trial. Each score is in units of what is allowed."""

    def __init__(self, plan: Plan, trial: Trial, rows: Floats) -> None:
        self._plan, self._trial = plan, trial
        self._tolerance = np.array([output.tolerance for output in plan.interface.outputs])
        self._states = np.array([(s.high - s.low + 1) * s.scale for s in plan.interface.states])
        self._run = rows[: FREE_RUN_ROWS if plan.system.states else 0]
        self._expected_run = plan.system.run(self._run).outputs

    def scores(self, program: Program) -> Floats:
        """Each output's worst error first; then what only matters beside the finest program's."""
        errors, outputs = self._trial.errors(program), len(self._tolerance)
        worst = errors.where_agreed.max(axis=0)
        flipped = ~errors.agreed & (errors.size[:, :outputs] > self._tolerance).any(axis=1)
        ran = interpreter.run(program, encode(program.inputs, self._run))
        drift = abs(decode(program.outputs, ran.outputs) - self._expected_run).max(
            axis=0, initial=0
        )
        return np.concatenate(
            [
                worst[:outputs] / self._tolerance,
                worst[outputs:] / (STATE_TOLERANCE * self._states),
                drift / self._tolerance,
                [flipped.mean() / FLIPPED_SHARE],
            ]
        )


def _descend(
    moves: Sequence[Move], choices: Choices, accepts: Callable[[Choices], bool]
) -> Choices:
    """Makes all the moves if that passes; otherwise tries each half in turn."""
    widths = dict(choices.widths)
    possible = []
    for move in moves:
        if widths.get(move.stage, Width.WIDE) == move.width + 1:
            widths[move.stage] = move.width
            possible.append(move)
    if not possible:
        return choices
    if accepts(tried := choices._replace(widths=widths)):
        return tried
    if len(possible) > 1:
        for half in (possible[: len(possible) // 2], possible[len(possible) // 2 :]):
            choices = _descend(half, choices, accepts)
    return choices


def _shrink_tables(best: Assembly, choices: Choices, accepts: Callable[[Choices], bool]) -> Choices:
    """Halves tables in turn, the largest first, for as long as that passes."""
    bits = {
        (graph, number): (len(made.table.entries) - 1).bit_length() - 1
        for graph, deviations in best.deviations.items()
        for number, made in enumerate(deviations)
        if made.table
    }
    choices = choices._replace(segment_bits=dict(bits))
    while bits := {stage: size for stage, size in bits.items() if size > SEGMENT_BITS[0]}:
        largest = [stage for stage, size in bits.items() if size == max(bits.values())]
        for group in (largest, *([stage] for stage in largest if len(largest) > 1)):
            halved = {stage: bits[stage] - 1 for stage in group}
            tried = choices._replace(segment_bits={**choices.segment_bits, **halved})
            if accepts(tried):
                choices, bits = tried, bits | halved
                if group is largest:
                    break
            elif len(group) == 1:
                del bits[group[0]]
    return choices


def _cheapest(plan: Plan, judge: Judge, headroom: float) -> Assembly:
    """Starts from the finest program and gives up precision where that saves the most."""
    outputs = len(plan.system.outputs)
    for segment_bits in (USUAL_SEGMENT_BITS, SEGMENT_BITS[-1]):
        choices = Choices({}, {}, segment_bits)
        best = Assembly(plan, choices)
        scores = judge.scores(best.program)
        if scores[:outputs].max() <= headroom:
            break
    if scores[:outputs].max() > 1:
        return best
    allowed = np.maximum(
        headroom, np.r_[np.minimum(1.05 * scores[:outputs], 1), 2 * scores[outputs:]]
    )

    def accepts(tried: Choices) -> bool:
        nonlocal best, scores
        assembly = Assembly(plan, tried)
        found = judge.scores(assembly.program)
        if passed := bool((found <= allowed).all()):
            best, scores = assembly, found
        return passed

    moves = []
    for stage, products in best.products.items():
        node = plan.surveys[stage[0]].graph.nodes[stage[1]]
        is_layer = isinstance(node, nodes.Affine) and products >= SHORT_FROM
        widths = (Width.HALF, Width.SHORT) if is_layer else (Width.HALF,)
        moves += [Move(products * SAVINGS[width], stage, width) for width in widths]
    choices = _descend(sorted(moves, key=lambda move: -move.saving), choices, accepts)
    allowed = np.minimum(allowed, np.maximum(TABLE_HEADROOM, 1.15 * scores))
    _shrink_tables(best, choices, accepts)
    return best


def _failure(plan: Plan, assembly: Assembly, trial: Trial, errors: Floats) -> CheckError:
    outputs = plan.interface.outputs
    number = int(np.argmax(errors.max(axis=0) / [output.tolerance for output in outputs]))
    output, worst = outputs[number], errors[:, number].max()
    shares = error_shares(plan, assembly, trial.points[np.argsort(-errors[:, number])[:4]])
    stage = max(shares, key=lambda stage: shares[stage][number])
    remedies = {
        "input rounding": "narrow the inputs' ranges or give them a finer resolution",
        "output rounding": "give the output a finer resolution",
    }
    remedy = remedies.get(
        stage,
        "retrain with more regularisation, so that large terms do not cancel in that stage, or "
        "narrow the inputs' ranges",
    )
    return CheckError(
        f"{output.name!r} cannot meet its tolerance of {output.tolerance:.3g} {output.unit}".rstrip()
        + f": the finest program errs by {worst:.3g}, and stage {stage!r} limits it. "
        f"Raise the tolerance to {1.3 * worst:.2g}, or {remedy}"
    )


def quantize(system: System, rows: Floats | None, name: str, seed: int = 0) -> Program:
    """The program for a system.

    The tolerances hold on `rows` of inputs and between them, or on the whole box without any.
    Where the system has state, the rows are one sequence.
    """
    rng = np.random.default_rng(seed)
    graph, outputs = simplify(system.graph), len(system.outputs)
    count = int(np.clip(1e9 / work(system.graph), 4096, 32768))
    box = sample_box(graph.low, graph.high, count, rng)
    rows = np.empty((0, len(system.inputs))) if rows is None else rows
    on_rows = measure.visited(system, rows)
    region = np.vstack([on_rows, measure.between(on_rows, count, rng)]) if len(rows) else box
    typical = on_rows if len(rows) >= 256 else region
    row_results = evaluate(system.graph, on_rows)[:, :outputs]
    headroom = ROWS_HEADROOM if len(rows) else BOX_HEADROOM
    sample, suspects = thin(region, count, rng), box[:0]

    plan = None
    for _ in range(ATTEMPTS):
        if plan is None:
            surveys = survey_all(graph, typical, suspects, rng)
            top = surveys[id(graph)]
            sizes = spans(row_results, top.seen[-1].take(np.arange(outputs)))
            precise = {
                key: precise_rows(survey.graph, len(system.states) if survey is top else 0)
                for key, survey in surveys.items()
            }
            interface = choose_interface(system, sizes, top.working[-1])
            plan = Plan(name, system, graph, surveys, precise, interface)
            whole_box = Trial(plan, np.vstack([box, top.extremes]))
            where_due = Trial(plan, region)
        assembly = _cheapest(plan, Judge(plan, Trial(plan, sample), rows), headroom)
        program, used = assembly.program, plan

        peaks = Trial(plan, measure.worst_points(plan, program, whole_box, rounds=12))
        found = [(trial, trial.errors(program)) for trial in (where_due, whole_box, peaks)]
        due = found[:1] if len(rows) else found
        tolerance = np.array([output.tolerance for output in program.outputs])
        saturated = np.vstack([trial.points[errors.saturated] for trial, errors in found])
        missed = np.vstack(
            [t.points[(e.where_agreed[:, :outputs] > tolerance).any(axis=1)] for t, e in due]
        )
        if len(saturated) and not system.states:
            plan, suspects = None, np.vstack([suspects, thin(saturated, 1024, rng)])
        elif not len(missed):
            break
        sample, headroom = np.vstack([sample, thin(missed, 1024, rng)]), headroom * 0.9

    if len(missed):
        trial = Trial(used, missed)
        raise _failure(used, assembly, trial, trial.errors(program).size[:, :outputs])
    where_applies, anywhere = (
        np.max([errors.where_agreed.max(axis=0)[:outputs] for _, errors in part], axis=0)
        for part in (due, found)
    )
    stated = [
        output.changed(
            error_on_rows=near, error_measured=far, error_bound=bound, no_bound_reason=reason
        )
        for output, near, far, (bound, reason) in zip(
            program.outputs,
            where_applies,
            anywhere,
            error_bounds(used, assembly, anywhere),
            strict=True,
        )
    ]
    program = program.changed(outputs=tuple(stated))
    check(program)
    return program
