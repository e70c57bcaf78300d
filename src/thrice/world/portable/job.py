"""Executes one job, and converts its result or exception to a JSON response."""

import errno
import json
import sys
from collections.abc import Callable
from typing import Any

from thrice.world.portable.confined_root import ConfinedRoot, OutsideWorkspaceError, describe_os_error

Json = dict[str, Any]
JobFunction = Callable[..., Json]

_HTTP_STATUS_BY_ERRNO = {errno.ENOENT: 404, errno.EACCES: 403, errno.EPERM: 403, errno.EROFS: 403, errno.EFBIG: 413}
_MAX_ERROR_PATH_CHARS = 300


class Refused(Exception):
    """The agent's tool call is invalid. The agent sees `message`, with the HTTP code `status`."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def execute_job(job: JobFunction, root: ConfinedRoot, arguments: Json) -> Json:
    """Call `job`, and return a response with `value`, with `missing_library`, or with `error` and `status`.

    The response for an `OSError` also has `errno` and `outside_workspace`.
    """
    try:
        return {"value": job(root, **arguments)}
    except Refused as error:
        return {"error": str(error), "status": error.status}
    except ImportError as error:
        return {"missing_library": error.name or str(error)}
    except OSError as error:
        path = arguments.get("path") or arguments.get("pattern") or "."
        return {
            "error": f"{path[:_MAX_ERROR_PATH_CHARS]}: {describe_os_error(error)}",
            "status": _HTTP_STATUS_BY_ERRNO.get(error.errno or 0, 400),
            "outside_workspace": isinstance(error, OutsideWorkspaceError),
            "errno": error.errno,
        }
    except ValueError as error:
        return {"error": str(error), "status": 400}
    except MemoryError:
        return {"error": "this needs more memory than a tool may use", "status": 413}


def main(request: Json) -> None:
    """The entry point of a job's process: execute the job in `request`, and write the response to stdout."""
    job = getattr(sys.modules[request["module"]], request["function"])
    response = execute_job(job, ConfinedRoot(*request["root_arguments"]), request["arguments"])
    sys.stdout.write(json.dumps(response))
