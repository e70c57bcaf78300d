"""The init process (PID 1) of every sandbox.

These modules are sent into the sandbox and run on its Python, which may be as old as 3.8. They import only each other
and standard library modules that load quickly, since every import delays the start of every sandbox.
"""
