"""An editable install finds files that a wheel may have left out."""

import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parents[1]
INSTALLED_AS = {
    "boostbench": "boostbench",
    "reference_impl": "reference_impl",
    "studies": "boostbench/studies",
}


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    expected = set()
    for folder, installed in INSTALLED_AS.items():
        copy = tmp_path / folder
        shutil.copytree(ROOT / folder, copy, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        expected |= {Path(installed, p.relative_to(copy)) for p in copy.rglob("*") if p.is_file()}
    for name in "pyproject.toml", "setup.py", "README.md", "LICENSE":
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    with ZipFile(wheel) as archive:
        assert {Path(name) for name in archive.namelist() if "dist-info" not in name} == expected
