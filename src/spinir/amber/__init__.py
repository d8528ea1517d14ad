"""Run the compute tests of Amber, in AmberScript and VkScript, on any device."""

from spinir.amber.runner import Outcome, Result, run_script

__all__ = ["Outcome", "Result", "run_script"]
