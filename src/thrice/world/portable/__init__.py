"""Code that runs unchanged in a worker, in a child process and inside a sandbox.

A sandbox cannot import Thrice, so these modules are sent to it as source, and must run on Python 3.11. They import
only each other, the standard library and, inside the functions that need them, the media libraries. A job is a function
that takes a `ConfinedRoot` and JSON arguments and returns JSON. The agent sees the error messages and notes of jobs.
"""
