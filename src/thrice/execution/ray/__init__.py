"""An executor for an existing Ray cluster. Importing this package imports Ray."""

from thrice.execution.ray._executor import RayExecutor

__all__ = ["RayExecutor"]
