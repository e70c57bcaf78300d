"""Formats results as text for a terminal or a pipe."""

from thrice.report.terminal._comparison import print_comparison
from thrice.report.terminal._leaderboard import print_leaderboard
from thrice.report.terminal._profile import print_profile
from thrice.report.terminal._report import print_report
from thrice.report.terminal._summary import print_summary

__all__ = ["print_comparison", "print_leaderboard", "print_profile", "print_report", "print_summary"]
