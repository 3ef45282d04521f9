"""Packages with entry points, laid out as an installer would leave them."""

import shutil
import tomllib
from pathlib import Path

EXAMPLE = Path(__file__).parent.parent.parent / "examples/plugin"


def lay_out_package(folder, name, entry_points, source):
    """The module `name` and its metadata. It counts as installed once `folder` is on the path."""
    metadata = folder / f"{name}-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    lines = [f"{stage} = {target}" for stage, target in entry_points.items()]
    (metadata / "entry_points.txt").write_text("\n".join(["[nervelane.stages]", *lines]))
    (folder / f"{name}.py").write_text(source)


def lay_out_example(folder):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    source = (EXAMPLE / "mylab_stages.py").read_text()
    lay_out_package(folder, "mylab_stages", project["entry-points"]["nervelane.stages"], source)


def remove_example(folder):
    shutil.rmtree(folder / "mylab_stages-1.0.dist-info")
