"""The audit: a second, naive statement of the rules of boosting, held against a fitted model."""

from boostbench.crosscheck.audit.model import audit_model
from boostbench.crosscheck.audit.result import AuditResult

__all__ = ["AuditResult", "audit_model"]
