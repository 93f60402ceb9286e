"""Builds arithmetic and conditions, working out at once whatever is constant."""

from codegen.emit.tree import Binary, Comparison, Expression, If, Number, Statement


def plus(left: Expression, right: Expression) -> Expression:
    match left, right:
        case Number(a), Number(b):
            return Number(a + b)
        case (Number(0), other) | (other, Number(0)):
            return other
        case _, Number(b) if b < 0:
            return Binary("-", left, Number(-b))
        case _, Binary("*", Number(weight), value) if weight < 0:
            return Binary("-", left, times(Number(-weight), value))
    return Binary("+", left, right)


def times(left: Expression, right: Expression) -> Expression:
    match left, right:
        case Number(a), Number(b):
            return Number(a * b)
        case (Number(0), _) | (_, Number(0)):
            return Number(0)
        case (Number(1), other) | (other, Number(1)):
            return other
        case _, Number():
            return Binary("*", right, left)
    return Binary("*", left, right)


def shifted(value: Expression, places: Expression) -> Expression:
    match value, places:
        case Number(a), Number(b):
            return Number(a >> b)
        case _, Number(0):
            return value
    return Binary(">>", value, places)


def when(condition: Comparison, *body: Statement) -> list[Statement]:
    match condition:
        case Comparison(operator, Number(a), Number(b)):
            return list(body) if (a < b if operator == "<" else a != b) else []
        case Comparison(_, left, right) if left == right:
            return []
    return [If(list(body), condition)]
