"""Small learned controllers as verified fixed-point C and SCL. docs/api.md is the guide."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from codegen.errors import CheckError, CodegenError, InputError
from codegen.version import VERSION

if TYPE_CHECKING:
    from codegen.api.create import import_project, new_example, new_project
    from codegen.api.project import Project

__version__ = VERSION
__all__ = [
    "CheckError",
    "CodegenError",
    "InputError",
    "Project",
    "import_project",
    "new_example",
    "new_project",
]


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that `codegen --help` does not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'codegen' has no attribute {name!r}")
    return getattr(
        import_module("codegen.api.project" if name == "Project" else "codegen.api.create"), name
    )
