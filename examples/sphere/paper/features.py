"""The paper's two inputs. It knows one goal only, the 10 m of the operator's runs."""

from codegen.control import Value


def features(goal: Value, position: Value, speed: Value, last_u: Value) -> list[Value]:
    return [position / 10, last_u]
