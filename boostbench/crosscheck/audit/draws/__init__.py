"""A fit's random draws, made again: the rows and features of each tree, and DART's dropout."""

from boostbench.crosscheck.audit.draws.by_node import MaskDraws, XorshiftDraws
from boostbench.crosscheck.audit.draws.congruential import CongruentialDraws
from boostbench.crosscheck.audit.draws.noisy import PcgDraws
from boostbench.crosscheck.audit.draws.streams import Draws
from boostbench.crosscheck.audit.draws.twister import TwisterDraws
from boostbench.crosscheck.audit.rules import AuditParams
from boostbench.libraries.importing import sampling

_BY_SAMPLING: dict[type, type[Draws]] = {
    type(None): Draws,
    sampling.CongruentialSampling: CongruentialDraws,
    sampling.MaskSampling: MaskDraws,
    sampling.XorshiftSampling: XorshiftDraws,
    sampling.TwisterSampling: TwisterDraws,
    sampling.PcgSampling: PcgDraws,
}


def draws_of(rules: AuditParams) -> Draws:
    """A fit's draws, before the first."""
    return _BY_SAMPLING[type(rules.details.sampling)](rules)
