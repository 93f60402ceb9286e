"""A model that reports inputs far from its training data."""

from codegen.graph import build, nodes
from codegen.graph.system import System
from codegen.graph.value import Value, as_value


class Watched(System):
    check: nodes.Graph
    """A graph of the inputs that is run only for the flag that it raises."""

    def unwatched(self) -> System:
        return System(**{key: getattr(self, key) for key in System.model_fields})

    def checked(self, inputs: Value, outputs: Value, prefix: str) -> Value:
        """The same outputs. Wherever they are used, and only there, the check counts.

        A product with 0 ties the two together for `quiet_branches`. It never reaches the program.
        """
        return outputs + build.inline(self.check, inputs, prefix).sum() * as_value(0.0)
