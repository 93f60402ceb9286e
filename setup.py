"""Maps the top-level folders into the one import package. The rest is in pyproject.toml."""

from setuptools import find_namespace_packages, setup

FOLDERS = {"codegen": "codegen"} | {
    f"codegen.{folder}": folder for folder in ("examples", "firmware", "host", "plc", "templates")
}
NOT_SHIPPED = ["*__pycache__*", "*.build", "*.build.*", "*.trained", "*.trained.*"]

setup(
    package_dir=FOLDERS,
    packages=[
        f"{package}.{inner}".rstrip(".")
        for package, folder in FOLDERS.items()
        for inner in ("", *find_namespace_packages(folder, exclude=NOT_SHIPPED))
    ],
    package_data={"": ["*"]},
    include_package_data=False,
)
