"""The benchmark suites. Each declares its cases, and `workflows.bench` measures them."""

from boostbench.suites import hardware, methods, races, scaling, versions
from boostbench.suites.suite import PROFILES, Profile, Suite, SuiteCase

SUITES = {
    suite.name: suite
    for module in (scaling, methods, races, hardware, versions)
    for suite in module.SUITES
}

__all__ = ["PROFILES", "SUITES", "Profile", "Suite", "SuiteCase"]
