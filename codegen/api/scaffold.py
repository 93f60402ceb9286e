"""The files that put a new project under version control and continuous integration."""

import json
from importlib import metadata
from pathlib import Path

from codegen.emit.layout import render
from codegen.version import VERSION

DISTRIBUTION = "codegen-control"
IGNORED = "build/\ntrained.*/\n__pycache__/\n.pytest_cache/\n"


def scaffold(folder: Path, name: str) -> dict[Path, bytes]:
    """Only those that the folder lacks."""
    texts = {
        ".gitignore": IGNORED,
        f"test_{name}.py": render("project/test.py.j2", name=name),
        ".github/workflows/codegen.yml": render(
            "project/workflow.yml.j2", name=name, requirement=_requirement()
        ),
    }
    paths = {folder / file: text.encode() for file, text in texts.items()}
    return {path: content for path, content in paths.items() if _is_free(path)}


def _requirement() -> str:
    """This very codegen: the commit that pip took from a server, or else the release."""
    for installed in metadata.distributions(name=DISTRIBUTION):
        origin = json.loads(installed.read_text("direct_url.json") or "{}")
        if (vcs := origin.get("vcs_info")) and not origin["url"].startswith("file:"):
            return f"{DISTRIBUTION} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"{DISTRIBUTION}=={VERSION}"


def _is_free(path: Path) -> bool:
    return not (path.exists() or path.is_symlink() or any(map(Path.is_file, path.parents)))
