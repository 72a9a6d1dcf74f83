"""The benchmark suites. Each declares its cases, and `workflows.bench` measures them."""

from boostbench.suites import methods, races, scaling
from boostbench.suites.suite import PROFILES, Profile, Suite, SuiteCase

SUITES = {suite.name: suite for suite in (*scaling.SUITES, *methods.SUITES, *races.SUITES)}

__all__ = ["PROFILES", "SUITES", "Profile", "Suite", "SuiteCase"]
