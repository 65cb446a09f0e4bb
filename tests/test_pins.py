import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_every_dependency_is_pinned_within_its_range_and_no_registry_is_named():
    text, manifest = (ROOT / "constraints.txt").read_text(), tomllib.loads((ROOT / "pyproject.toml").read_text())
    pins = [Requirement(line) for line in text.splitlines() if not line.startswith("#")]
    versions = {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in pins}
    project = manifest["project"]
    lists = [
        project["dependencies"],
        *project["optional-dependencies"].values(),
        *manifest["dependency-groups"].values(),
    ]
    for wanted in (Requirement(line) for lines in lists for line in lines):
        assert versions.get(canonicalize_name(wanted.name), "0") in wanted.specifier & ">0", (
            f"{wanted}: run scripts/pin.sh"
        )
    assert "://" not in text
