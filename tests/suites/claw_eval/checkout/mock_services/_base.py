import os

from fastapi.responses import JSONResponse
from starlette.middleware.base import BaseHTTPMiddleware


class ErrorInjectionMiddleware(BaseHTTPMiddleware):
    async def dispatch(self, request, call_next):
        if float(os.environ.get("ERROR_RATE", "0")):
            return JSONResponse({"error": "the service's own unseeded fault"}, 503)
        return await call_next(request)


def add_error_injection(app):
    app.add_middleware(ErrorInjectionMiddleware)
