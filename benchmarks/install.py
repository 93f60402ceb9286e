"""Installs the last commit as a user does, and runs the press with no compiler and no torch.

    python benchmarks/install.py [--skip-windows]

The wheel is built from the sdist, and must hold every committed file of the product. pip needs
its index, and the run about 1 GB of scratch space.
"""

import argparse
import os
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("codegen", "examples", "firmware", "host", "plc", "templates")
# pip judges markers by this machine, so these are what our dependencies add on Windows.
ONLY_ON_WINDOWS = ("colorama", "pyreadline3")


def run(*command: str | Path, **options: object) -> str:
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    if done.returncode:
        sys.exit(f"FAILED: {' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def check_contents(clone: Path, wheel: Path) -> None:
    committed = run("git", "-C", clone, "ls-files", *FOLDERS).splitlines()
    wanted = {f"codegen/{name.removeprefix('codegen/')}" for name in committed}
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    if wanted != held:
        sys.exit(f"FAILED: the wheel lacks {wanted - held}, and should not hold {held - wanted}")
    print(f"The wheel, built from the sdist, holds all {len(held)} files.", flush=True)


def check_press(scripts: Path, folder: Path) -> None:
    """The PATH holds the virtual environment alone."""
    folder.mkdir()
    bare = {"cwd": folder, "env": os.environ | {"PATH": str(scripts), "PYTHONPATH": ""}}
    no_torch = "import importlib.util as u; assert not u.find_spec('torch')"
    run(scripts / "python", "-c", no_torch, **bare)
    run(scripts / "codegen", "new", "p", "--example", "press", **bare)
    print(run(scripts / "codegen", "run", "p", **bare), end="")
    run(scripts / "codegen", "emit", "p", "--target=c", "--cpu=m0", "-o", "p/code", **bare)
    run(scripts / "pytest", "p", "--junitxml=junit.xml", **bare)
    cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
    print("pytest passed", *(case.get("name") for case in cases if not len(case)), flush=True)


def check_windows(python: Path, clone: Path, folder: Path) -> None:
    project = tomllib.loads((clone / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    options = "--platform=win_amd64", "--only-binary=:all:", "--dest", folder
    run(python, "-m", "pip", "download", *options, *project["dependencies"], *ONLY_ON_WINDOWS)
    print(f"All {len(list(folder.glob('*.whl')))} dependencies have a wheel for win_amd64.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip-windows", action="store_true")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        clone, scripts = (
            scratch / "clone",
            scratch / "venv" / ("Scripts" if os.name == "nt" else "bin"),
        )
        run("git", "clone", "--quiet", ROOT, clone)
        venv.create(scripts.parent, with_pip=True)
        python = scripts / "python"
        install = python, "-m", "pip", "install", "--no-compile"
        run(*install, "build")
        run(python, "-m", "build", "--outdir", scratch, clone)
        (wheel,) = scratch.glob("*.whl")
        check_contents(clone, wheel)
        for kind, source in (("wheel", wheel), ("git", f"git+{clone.as_uri()}")):
            print(f"From the {kind} install:", flush=True)
            run(*install, source, cwd=scratch)
            check_press(scripts, scratch / kind)
            run(python, "-m", "pip", "uninstall", "--yes", "codegen-control")
        if not given.skip_windows:
            check_windows(python, clone, scratch / "windows")


if __name__ == "__main__":
    main()
