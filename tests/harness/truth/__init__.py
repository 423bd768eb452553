"""Compares kprof's stacks with the truth. tests/truth stops the programs, and judge.py scores."""

from .judge import Score, check
from .programs import PROGRAMS, command_of

__all__ = ["PROGRAMS", "Score", "check", "command_of"]
