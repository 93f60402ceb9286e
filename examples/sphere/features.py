"""What the model sees. Training and the emitted code both compute it from this one function."""

from codegen.control import Value, clip


def features(goal: Value, position: Value, speed: Value, last_u: Value) -> list[Value]:
    # Beyond 2 m from the goal the operator only cruises, so the distance says nothing more.
    return [clip((goal - position) / 2, -1, 1), speed, last_u]
