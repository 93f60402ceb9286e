"""Checks the statements of a block and translates them into one Python function."""

from codegen.plc import datatypes as t
from codegen.plc import syntax as s
from codegen.plc.datatypes import Role
from codegen.plc.declarations import CodeBlock, Symbols, constant_of
from codegen.plc.errors import SclError
from codegen.plc.expressions import INSTANCE, Loop, Scope
from codegen.plc.memory import size
from codegen.plc.runtime import Watchdog
from codegen.plc.values import Value, require
from codegen.plc.writer import Writer

MAX_CALL_DEPTH = 16
MAX_TEMP_BYTES = 16 * 1024


def translate(block: CodeBlock, node: s.CodeBlock, symbols: Symbols, watchdog: Watchdog) -> None:
    """Fill in `block.run`, and what the block costs."""
    out = Writer(watchdog)
    scope = Scope(symbols, block, out)
    with out.at(node.line):
        _Translator(scope).function(node.body)
    block.run = out.finish("run")
    block.operations = out.operations

    temps = t.Struct({member.name: member for member in block.having(Role.TEMP)})
    block.temp_bytes = size(temps) + max((one.temp_bytes for one in scope.callees), default=0)
    block.depth = 1 + max((one.depth for one in scope.callees), default=0)
    if block.temp_bytes > MAX_TEMP_BYTES:
        raise SclError(
            f'"{block.name}" and the blocks that it calls need {block.temp_bytes} bytes of temp '
            f"memory; the program cycle has {MAX_TEMP_BYTES}"
        )
    if block.depth > MAX_CALL_DEPTH:
        raise SclError(f'calls from "{block.name}" nest more than {MAX_CALL_DEPTH} deep')


class _Translator:
    """Temps are Python locals, so reading one that is not assigned fails by itself."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.out = scope.out
        self.block = scope.block
        self.loop_depth = 0

    def function(self, body: list[s.Statement]) -> None:
        block, out = self.block, self.out
        parameters = [INSTANCE] * bool(block.instance) + [
            out.variable(m.name) for m in block.passed
        ]
        with out.suite(f"def run({', '.join(parameters)})"):
            for member in block.having(Role.TEMP, Role.RESULT, Role.OUTPUT):
                if member.role is not Role.TEMP and member not in block.returned:
                    continue
                name = out.variable(member.name)
                if isinstance(member.type, t.Elementary):
                    # Never runs, but makes the name a local even if nothing assigns it.
                    out.add(f"if False: {name} = None")
                else:
                    out.add(f"{name} = create_unassigned({out.bind(member.type)})")
            self._body(body)
            self._return()

    def _return(self) -> None:
        names = "".join(f"{self.out.variable(member.name)}, " for member in self.block.returned)
        self.out.add(f"return ({names})")

    def _body(self, body: list[s.Statement]) -> None:
        for node in body:
            self.out.operations += 1
            with self.out.statement(node.line):
                self._statement(node)

    def _statement(self, node: s.Statement) -> None:
        match node:
            case s.Assignment():
                value = self.scope.operand(node.value)
                self.scope.assign(self.scope.target(node.target), value)
            case s.Call():
                if self.scope.call(node) is not None:
                    raise SclError("the result of this call must be assigned")
            case s.If():
                self._if(node)
            case s.Case():
                self._case(node)
            case s.For():
                self._for(node)
            case s.While():
                self._while(node)
            case s.Jump(keyword="RETURN"):
                self._return()
            case s.Jump():
                if not self.loop_depth:
                    raise SclError(f"{node.keyword} is outside a loop")
                self.out.add("break" if node.keyword == "EXIT" else "continue")

    def _if(self, node: s.If) -> None:
        # A condition may need statements of its own, so a flag stands in for `elif`.
        out = self.out
        undecided = out.store("True")
        for condition, body in node.branches:
            with out.at(condition.line), out.suite(f"if {undecided}"):
                holds = self.scope.value(condition, t.BOOL)
                with out.suite(f"if {holds.code}"):
                    out.add(f"{undecided} = False")
                    self._body(body)
        with out.suite(f"if {undecided}"):
            self._body(node.otherwise)

    def _case(self, node: s.Case) -> None:
        selector, kind = require(self.scope.operand(node.selector), "CASE", "integer")
        held = self.out.store(selector.code)
        taken: list[tuple[int, int]] = []
        for labels, body in node.branches:
            keyword = "elif" if taken else "if"
            spans = [self._label(label, kind, taken) for label in labels]
            tests = " or ".join(f"{first} <= {held} <= {last}" for first, last in spans)
            with self.out.suite(f"{keyword} {tests}"):
                self._body(body)
        with self.out.suite("else"):
            self._body(node.otherwise)

    def _label(
        self, label: s.Label, kind: t.Elementary, taken: list[tuple[int, int]]
    ) -> tuple[int, int]:
        with self.out.at(label[0].line):
            first, last = (constant_of(kind, end, self.block.members) for end in label)
            if first > last or any(first <= high and low <= last for low, high in taken):
                raise SclError("this CASE label is empty or overlaps an earlier one")
        taken.append((first, last))
        return first, last

    def _loop_body(self, body: list[s.Statement]) -> None:
        self.loop_depth += 1
        self._body(body)
        self.loop_depth -= 1

    def _while(self, node: s.While) -> None:
        with self.out.suite("while True"):
            self.out.add(f"if not {self.scope.value(node.condition, t.BOOL).code}: break")
            self.out.add("charge(1)")
            self._loop_body(node.body)

    def _for(self, node: s.For) -> None:
        scope, out = self.scope, self.out
        counter, kind = require(scope.target(node.counter), "a FOR counter", "integer")
        if kind.low == 0 or counter.code not in map(scope.storage, self.block.having(Role.TEMP)):
            raise SclError("a FOR counter is a signed integer in VAR_TEMP")
        start = scope.value(node.start, kind)
        scope.read.clear()
        end, step = scope.value(node.end, kind), scope.value(node.step, kind)
        low, high = min(start.low, end.low), max(start.high, end.high)
        scope.loops.append(Loop(Value(counter.code, kind, low, high), {counter.code, *scope.read}))

        values = out.store(
            f"counter_values({start.code}, {end.code}, {step.code}, {out.bind(kind)})"
        )
        may_leave = _may_leave(node.body)
        if not may_leave:
            out.add(f"charge(len({values}))")
        with out.suite(f"for {counter.code} in {values}"):
            if may_leave:
                out.add("charge(1)")
            self._loop_body(node.body)
        out.add(f"{counter.code} = None; del {counter.code}")
        scope.loops.pop()


def _may_leave(body: list[s.Statement]) -> bool:
    """Whether there is an EXIT or RETURN anywhere inside."""
    for node in body:
        inner: list[list[s.Statement]] = []
        if isinstance(node, s.If | s.Case):
            inner = [branch[1] for branch in node.branches] + [node.otherwise]
        elif isinstance(node, s.For | s.While):
            inner = [node.body]
        if any(map(_may_leave, inner)) or (isinstance(node, s.Jump) and node.keyword != "CONTINUE"):
            return True
    return False
