"""Finite-sample bounds from learning theory. Each function states what it assumes."""

from surefit.stats.bounds.classes import vc_bound

__all__ = ["vc_bound"]
