"""The one thing that pyproject.toml cannot say: `studies/` installs as `boostbench.studies`."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["boostbench*", "reference_impl*"]), "boostbench.studies"],
    package_dir={"boostbench.studies": "studies"},
)
