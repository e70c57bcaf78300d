"""Sends request bodies to model endpoints. Only this layer has API keys, and only this layer retries."""

import asyncio
import logging
import math
import random
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self

from msgspec.structs import replace

from thrice.core import (
    EndpointUnreachableError,
    Json,
    LimitKind,
    LimitReached,
    Misconfigured,
    ModelResponse,
    ModelSettings,
    OutageError,
    ProviderError,
    Usage,
)
from thrice.models._compatibility import RequestCompatibility
from thrice.models._context_window import ContextWindowGuard, ServerQueries
from thrice.models._credentials import Credentials
from thrice.models._error_rules import FailureKind
from thrice.models._failures import RequestRejectedError, TransportError, has_tools
from thrice.models._formats import WireResponse, get_codec
from thrice.models._health_probe import build_probe_body
from thrice.models._json import decode_json, encode_json
from thrice.models._limiter import AdaptiveLimiter, RequestSlot
from thrice.models._outages import OutageMonitor
from thrice.models._response_reader import ResponseReader
from thrice.models._server_info import get_server_info, identify_server, read_server_timings
from thrice.models._server_load import ServerLoad
from thrice.models._truncation import check_local_context_window
from thrice.models._usage import estimate_tokens, finalize_usage

if TYPE_CHECKING:
    from thrice.models._http import ConnectionPool, HttpResponse

logger = logging.getLogger(__name__)

MAX_RESPONSE_BYTES = 64 * 2**20
_MAX_RETRY_AFTER_SEC = 600
_MAX_RECORDED_FAILURES = 20
_MAX_OUTAGES_PER_REQUEST = 8
"""A request that fails at the start of more outages than this probably crashes the server."""
_UNREACHABLE_CACHE_SEC = 10
"""How long requests fail without a connection attempt after the endpoint was found unreachable."""
_MAX_BACKOFF_SEC = 60
_MAX_BACKOFF_EXPONENT = 6
_THROTTLE_BACKOFF_STEP_SEC = 0.05
_MAX_THROTTLE_BACKOFF_SEC = 1
_THROTTLE_TIMEOUT_BASE_SEC = 3
_MAX_THROTTLE_TIMEOUT_EXPONENT = 10
_RATE_LIMIT_STALL_SEC = 65
"""How long after the last success a 429 still counts as a rate limit, which may reset every minute."""
_OVERLOAD_STALL_SEC = 10
"""The same for other throttling statuses, which servers also send while they are down."""
_REJECTIONS = (FailureKind.INVALID_REQUEST, FailureKind.UNSUPPORTED_REQUEST, FailureKind.CONTEXT_OVERFLOW)
_FIXES_BEFORE_FIRST_RESPONSE = {
    FailureKind.WRONG_ADDRESS: (
        "Check the model's name, the base URL (most end in /v1) and that the key may use the model"
    ),
    FailureKind.INVALID_RESPONSE: "Check the base URL, and that `--api` names the server's wire format",
}


@dataclass(eq=False, slots=True)
class _RequestState:
    """The state of one request across its retries."""

    body: bytes
    priority: int
    is_internal: bool = False
    """The request only tests the endpoint, so its latency is not used to estimate the load."""
    is_recovery_check: bool = False
    """The request may be sent during an outage."""
    adjustments: Json = field(default_factory=dict)
    failure_messages: list[str] = field(default_factory=list)
    first_failure_time: float = math.inf
    last_failure_time: float = math.inf
    retry_count: int = 0
    outage_count: int = 0


class _ProbeResult(NamedTuple):
    end_time: float
    failure: TransportError | None


class Endpoints:
    """An async context manager that opens the endpoints of a run over one connection pool.

    Attributes:
        spent: The total usage of all responses so far, including those to probes.
        on_notice: Receives messages for the user, such as the start and the end of an outage.
    """

    def __init__(self, on_notice: Callable[[str], None] = logger.warning) -> None:
        self.on_notice = on_notice
        self.spent = Usage()
        self._pool: ConnectionPool | None = None
        self._servers: dict[str | None, ServerLoad] = {}
        self._limiters: dict[tuple[str | None, str | None, str], AdaptiveLimiter] = {}
        self._monitors: dict[tuple[str | None, str | None, str], OutageMonitor] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for server in self._servers.values():
            server.close()
        if self._pool:
            await self._pool.session.close()

    def open(self, settings: ModelSettings, key: str | None) -> Endpoint:
        """Create the endpoint for a model. No request is sent.

        Endpoints with the same model name, base URL and key share one limiter, with the strictest of their limits.
        Different models do not: providers limit each model separately, and an outage of one must not slow the others.
        All models at one base URL share the limit for a server that queues requests.

        Args:
            settings: The model's name, base URL, wire format and limits.
            key: The API key, or None if the server requires none.

        Raises:
            Misconfigured: `settings.base_url` is None, or `key` is not printable ASCII.
        """
        from thrice.models._http import ConnectionPool

        if self._pool is None:
            self._pool = ConnectionPool()
        server = self._servers.setdefault(settings.base_url, ServerLoad(get_server_info(settings)))
        limiter = self._limiters.setdefault(
            (settings.base_url, key, settings.name), AdaptiveLimiter(settings.name, server)
        )
        limiter.apply_settings(settings)
        monitor = self._monitors.setdefault(
            (settings.base_url, key, settings.name),
            OutageMonitor(f"{settings.name} at {settings.base_url}", self._send_notice),
        )
        return Endpoint(self, self._pool, limiter, monitor, settings, (key or "").strip())

    def _send_notice(self, message: str) -> None:
        # `on_notice` may be replaced after an endpoint is opened.
        self.on_notice(message)


class Endpoint:
    """One model at one base URL. Create it with `Endpoints.open`."""

    def __init__(
        self,
        owner: Endpoints,
        pool: ConnectionPool,
        limiter: AdaptiveLimiter,
        monitor: OutageMonitor,
        settings: ModelSettings,
        api_key: str,
    ) -> None:
        from thrice.models._http import HttpTransport

        if settings.base_url is None:
            raise Misconfigured(f"model {settings.name!r} has no base_url")
        self.settings = settings
        self._owner = owner
        self._limiter = limiter
        self._monitor = monitor
        self._credentials = Credentials(settings, api_key)
        self._transport = HttpTransport(pool, settings.base_url, get_codec(settings.format).PATH, MAX_RESPONSE_BYTES)
        self._reader = ResponseReader(settings, self._credentials)
        self._compatibility = RequestCompatibility(settings)
        fetch_metadata = partial(self._transport.fetch_metadata, headers=self._credentials.headers)
        queries = ServerQueries(
            self._count_prompt_tokens,
            self._build_probe_body,
            fetch_metadata,
        )
        limiter.server.set_identifier(partial(identify_server, settings, fetch_metadata))
        self._window_guard = ContextWindowGuard(settings, queries)
        self._probe_lock = asyncio.Lock()
        # Keyed by whether the probe declared a tool.
        self._probe_results: dict[bool, _ProbeResult] = {}
        self._announced_adjustments: set[str] = set()
        self._unreachable_until = -math.inf
        self._unreachable_message = ""
        # The default of 5 retries gives 93 s, which outlasts a rate limit that resets every minute.
        exponent = min(settings.retries, _MAX_THROTTLE_TIMEOUT_EXPONENT)
        self._throttle_timeout_sec = _THROTTLE_TIMEOUT_BASE_SEC * (2**exponent - 1)

    async def send(self, body: bytes, *, priority: int = 0) -> ModelResponse:
        """Send a request. Retry it after a transient failure, and wait while the endpoint is down.

        Args:
            body: The JSON request body, in the endpoint's wire format.
            priority: Among requests that wait for the limiter, the lowest value is sent first. Requests of one
                conversation have the same value.

        Returns:
            The response with its usage and cost. It is empty, with finish reason `filtered`, if the provider blocked
            the request. It has a call with a `problem` if the server could not parse the model's tool call.

        Raises:
            LimitReached: The request exceeds a context window that is large, or declared in the settings.
            Misconfigured: No request can succeed, or the server's context window is too small.
            OutageError: The endpoint was down for longer than `outage_timeout_sec`.
            RequestRejectedError: The endpoint works, but rejected this request as invalid.
            ProviderError: The endpoint works, but this request kept failing or is unsupported.
        """
        if time.monotonic() < self._unreachable_until:
            raise EndpointUnreachableError(self._unreachable_message)
        request = _RequestState(self._credentials.body_secrets.insert_into(body), priority)
        response = await self._send_with_retries(request)
        window_fault = await self._window_guard.check_response(priority, request.body, response)
        if window_fault:
            raise Misconfigured(self._format_error(f"{window_fault}."))
        if response.finish == "length":
            check_local_context_window(response, self.settings, request.body)
        return response

    async def _send_with_retries(self, request: _RequestState) -> WireResponse:
        while True:
            request.is_recovery_check = False
            if self._monitor.outage:
                await self._wait_for_endpoint(request)
            request.body = self._compatibility.rename_limit_field(request.body)
            result, is_progressing = await self._send_once(request)
            if isinstance(result, WireResponse):
                return result
            if result is not None:
                await self._handle_failure(request, result, is_progressing)

    async def _wait_for_endpoint(self, request: _RequestState) -> None:
        """Return when the outage has ended, or when `request` itself must test whether it has."""
        while outage := await self._monitor.wait_for_recovery_check(self.settings.outage_timeout_sec):
            # A probe would consume the rate limit's replenished quota.
            if outage.is_throttling or _is_available(await self._probe_endpoint(request)):
                request.is_recovery_check = True
                return

    async def _handle_failure(self, request: _RequestState, failure: TransportError, is_progressing: bool) -> None:
        """Return when `request` is to be sent again, or raise the public exception for `failure`."""
        request.failure_messages.append(failure.message)
        # `failure.message` quotes the response body, so it is not logged.
        logger.info(
            "model %s: request failed: kind=%s status=%s retry_after_sec=%s",
            self.settings.name,
            failure.kind,
            failure.status,
            failure.retry_after_sec,
        )
        if self._adapt_request(request, failure):
            return
        self._raise_if_permanent(request, failure)
        if failure.kind is FailureKind.INVALID_REQUEST:
            await self._raise_rejection(request, failure)
            return
        if is_progressing:
            backoff_sec = min(_THROTTLE_BACKOFF_STEP_SEC * len(request.failure_messages), _MAX_THROTTLE_BACKOFF_SEC)
        elif await self._detect_outage(request, failure):
            return
        else:
            backoff_sec = self._consume_retry(request, failure)
        delay_sec = _compute_jittered_delay(backoff_sec, failure.retry_after_sec or 0)
        logger.info(
            "model %s: retrying in %.2f s (%d of %d retries used)",
            self.settings.name,
            delay_sec,
            request.retry_count,
            self.settings.retries,
        )
        await asyncio.sleep(delay_sec)

    def _adapt_request(self, request: _RequestState, failure: TransportError) -> bool:
        """Drop, rename or lower the field of `request` that `failure` rejects. Return whether its body changed."""
        if failure.kind is not FailureKind.INVALID_REQUEST:
            return False
        adaptation = self._compatibility.adapt_request(request.body, failure)
        if adaptation is None:
            return False
        request.body, adjustments = adaptation
        request.adjustments.update(adjustments)
        for name, value in adjustments.items():
            if name not in self._announced_adjustments and not request.is_internal:
                self._announced_adjustments.add(name)
                change = "without it" if value is None else f"with the value {value}"
                self._owner.on_notice(
                    f"{self.settings.name} rejected the request field `{name}`; each rejected request is sent again "
                    f"{change}, and the trace records that under `adjustments`"
                )
        return True

    def _raise_if_permanent(self, request: _RequestState, failure: TransportError) -> None:
        """Raise the public exception for `failure` if its kind alone determines the outcome."""
        self._raise_if_misconfigured(failure)
        if failure.kind is FailureKind.CONTEXT_OVERFLOW:
            window_fault = None if request.is_internal else self._window_guard.check_overflow(request.body, failure)
            if window_fault:
                raise Misconfigured(self._format_error(f"{window_fault}."))
            raise LimitReached(LimitKind.CONTEXT, failure.message)
        if failure.kind in (FailureKind.UNSUPPORTED_REQUEST, FailureKind.AMBIGUOUS_RESPONSE):
            raise ProviderError(self._format_error(failure.message))
        max_delay_sec = max(_MAX_RETRY_AFTER_SEC, self.settings.outage_timeout_sec)
        if (failure.retry_after_sec or 0) > max_delay_sec:
            reason = f"Retry-After is {failure.retry_after_sec:.0f} s, above the limit of {max_delay_sec:g} s"
            raise OutageError(self._format_error(f"{failure.message} ({reason})"))

    def _raise_if_misconfigured(self, failure: TransportError) -> None:
        match failure.kind:
            case FailureKind.AUTHENTICATION:
                variable = self.settings.api_key_env or "the key's environment variable"
                if self._credentials.has_key:
                    raise self._build_configuration_error(failure, f"Check the key in {variable}")
                raise self._build_configuration_error(failure, f"No key was sent; set {variable}")
            case FailureKind.CONFIGURATION:
                raise self._build_configuration_error(failure, failure.fix)
            case FailureKind.UNREACHABLE:
                message = self._format_error(f"{failure.message}. Check the base URL, and that the server is running.")
                self._unreachable_message = message
                self._unreachable_until = time.monotonic() + _UNREACHABLE_CACHE_SEC
                raise EndpointUnreachableError(message)

    async def _raise_rejection(self, request: _RequestState, failure: TransportError) -> None:
        """Raise the exception for a rejected request. Return if the probe detects an outage instead."""
        probe_failure = await self._probe_endpoint(request)
        if not _is_available(probe_failure):
            request.outage_count += 1
            if request.outage_count > _MAX_OUTAGES_PER_REQUEST:
                raise ProviderError(self._format_error(failure.message))
            return
        setting = self._compatibility.find_rejected_setting(request.body, failure)
        if probe_failure and (not self._monitor.has_responded or _is_same_error(failure, probe_failure)):
            fix = "The endpoint rejects a minimal request too; check the model's settings and the account"
            if setting:
                fix = f"Change or remove `{setting}` in the model's settings"
            raise self._build_configuration_error(failure, fix)
        if setting:
            # The user's setting is at fault, not the code that built the request.
            raise ProviderError(self._format_error(failure.message))
        raise RequestRejectedError(self._format_error(failure.message))

    async def _detect_outage(self, request: _RequestState, failure: TransportError) -> bool:
        """Return whether `failure` belongs to an outage. Probe the endpoint unless a plain retry is the next step."""
        monitor = self._monitor
        previous_failure_time = request.last_failure_time
        request.last_failure_time = time.monotonic()
        request.first_failure_time = min(request.first_failure_time, request.last_failure_time)
        is_repeated = monitor.last_success_time < previous_failure_time < math.inf
        is_last_try = request.retry_count >= self.settings.retries
        needs_probe = is_repeated or is_last_try or failure.kind in (FailureKind.TIMEOUT, FailureKind.WRONG_ADDRESS)
        if request.is_recovery_check or (needs_probe and not monitor.outage):
            probe_failure = await self._probe_endpoint(request)
            has_just_recovered = request.is_recovery_check and probe_failure is None
            if _is_available(probe_failure) and not has_just_recovered:
                return False
        elif not monitor.outage:
            return False
        request.first_failure_time = request.last_failure_time = math.inf
        if failure.kind is not FailureKind.THROTTLED:
            request.outage_count += 1
        if request.outage_count > _MAX_OUTAGES_PER_REQUEST:
            reason = f"the endpoint went down {request.outage_count} times during this request"
            raise ProviderError(self._format_error(f"{failure.message} ({reason})"))
        return True

    def _consume_retry(self, request: _RequestState, failure: TransportError) -> float:
        """Return the backoff in seconds before the next retry, or raise `ProviderError` if none is left."""
        request.retry_count += 1
        # A limit on tokens per minute admits the probe long before it admits a large request.
        is_rate_limited = (
            failure.kind is FailureKind.THROTTLED
            and time.monotonic() - request.first_failure_time < self._throttle_timeout_sec
        )
        if request.retry_count > self.settings.retries and not is_rate_limited:
            raise ProviderError(self._format_error(f"{failure.message} (tried {len(request.failure_messages)} times)"))
        # 0.5 s before the first retry, then doubling.
        exponent = min(request.retry_count - 2, _MAX_BACKOFF_EXPONENT)
        return min(2.0**exponent, _MAX_BACKOFF_SEC)

    async def _probe_endpoint(self, request: _RequestState) -> TransportError | None:
        """Return the probe's failure, or None. Requests that fail concurrently share one probe.

        The probe declares a tool only if `request` does, because a judge's model need not support tools.

        Raises:
            Misconfigured: The probe's failure shows that no request can succeed.
        """
        has_tool = has_tools(request.body)
        start_time = time.monotonic()
        async with self._probe_lock:
            result = self._probe_results.get(has_tool)
            if result is None or result.end_time < start_time:
                failure = await self._send_probe(has_tool, request.priority)
                result = self._probe_results[has_tool] = _ProbeResult(time.monotonic(), failure)
        failure = result.failure
        if failure is None or _is_available(failure):
            return failure
        self._raise_if_misconfigured(failure)
        if failure.kind in _FIXES_BEFORE_FIRST_RESPONSE and not self._monitor.has_responded:
            raise self._build_configuration_error(failure, _FIXES_BEFORE_FIRST_RESPONSE[failure.kind])
        if self._monitor.last_success_time < result.end_time:
            self._monitor.record_probe_failure(failure, self.settings.outage_timeout_sec)
        return failure

    async def _send_probe(self, has_tool: bool, priority: int) -> TransportError | None:
        body = self._compatibility.rename_limit_field(await self._build_probe_body(has_tool))
        probe = _RequestState(body, priority, is_internal=True, is_recovery_check=True)
        while True:
            result, _ = await self._send_once(probe)
            if not isinstance(result, TransportError):
                return None
            if not self._adapt_request(probe, result):
                return result

    async def _build_probe_body(self, has_tool: bool) -> bytes:
        return self._credentials.body_secrets.insert_into(await build_probe_body(self.settings, has_tool))

    async def _count_prompt_tokens(self, body: bytes) -> int | None:
        try:
            response = await self._send_with_retries(_RequestState(body, priority=0, is_internal=True))
        except LimitReached, RequestRejectedError:
            return None
        return None if response.usage.estimated else response.usage.input

    async def _send_once(self, request: _RequestState) -> tuple[WireResponse | TransportError | None, bool]:
        """Send `request` once.

        Returns:
            The response, the failure, or None if an outage began while the request waited for the limiter; and whether
            the endpoint is making progress, in which case a failure does not count against `settings.retries`.
        """
        body = request.body
        limiter = self._limiter
        estimated_tokens = estimate_tokens(body) if limiter.token_bucket.is_limited else 0
        slot = await limiter.acquire(request.priority, estimated_tokens)
        try:
            if self._monitor.outage and not request.is_recovery_check:
                limiter.token_bucket.consume(-estimated_tokens)
                return None, False
            http_response = await self._post_body(body, slot)
            response, response_body = self._reader.read_response(http_response, body)
            usage = finalize_usage(response, body, self.settings)
            duration_sec = 0.0
            if not request.is_internal:
                timings, has_calls = read_server_timings(http_response.body), bool(response.message.calls)
                duration_sec = limiter.record_success(slot, usage, timings, expects_follow_up=has_calls)
            limiter.token_bucket.consume(usage.tokens - estimated_tokens)
        except TransportError as failure:
            limiter.token_bucket.consume(-estimated_tokens)
            is_progressing = False
            if failure.kind is FailureKind.TIMEOUT:
                limiter.record_congestion()
            elif failure.kind is FailureKind.THROTTLED and not request.is_recovery_check:
                is_progressing = limiter.record_throttle(
                    failure.retry_after_sec, self._get_stall_timeout_sec(failure), slot
                )
            return failure.with_traceback(None), is_progressing
        finally:
            limiter.release(slot)
        self._monitor.record_success()
        self._owner.spent += usage
        if any(call.raw is not None for call in response.message.calls):
            response_body = b""
        wire_response = replace(
            response,
            usage=usage,
            seconds=duration_sec,
            retried=request.failure_messages[-_MAX_RECORDED_FAILURES:],
            adjustments=request.adjustments,
            body=response_body,
        )
        return wire_response, True

    async def _post_body(self, body: bytes, slot: RequestSlot) -> HttpResponse:
        headers = self._credentials.headers
        if self.settings.format == "anthropic" and b'"anthropic_beta":[' in body:
            fields = decode_json(body)
            betas = [str(beta) for beta in fields.pop("anthropic_beta", ()) if re.fullmatch(r"[\w.-]+", str(beta))]
            body = encode_json(fields)
            headers = {**headers, "anthropic-beta": ",".join(betas)}
        try:
            async with self._limiter.enforce_timeout(slot, self.settings.timeout_sec):
                return await self._transport.post(body, headers)
        except TimeoutError:
            message = f"no response within {self.settings.timeout_sec:g} s (timeout_sec)"
            raise TransportError(FailureKind.TIMEOUT, message) from None

    def _get_stall_timeout_sec(self, failure: TransportError) -> float:
        """Return how long after the last success the throttling `failure` does not indicate an outage."""
        stall_timeout_sec = _RATE_LIMIT_STALL_SEC if failure.status == 429 else _OVERLOAD_STALL_SEC
        return min(stall_timeout_sec, self._throttle_timeout_sec, self.settings.outage_timeout_sec)

    def _build_configuration_error(self, failure: TransportError, fix: str) -> Misconfigured:
        return Misconfigured(self._format_error(f"{failure.message.rstrip('.')}. {fix}."))

    def _format_error(self, message: str) -> str:
        return f"{self.settings.name} at {self.settings.base_url}: {self._credentials.redact_text(message)}"


def _is_available(probe_failure: TransportError | None) -> bool:
    """Return whether the probe's result shows that the endpoint processes requests, even if it rejects them."""
    return probe_failure is None or probe_failure.kind in _REJECTIONS


def _is_same_error(first: TransportError, second: TransportError) -> bool:
    """Return whether two messages are equal apart from words with digits, such as request ids and times."""
    variable_word = r"\S*\d\S*"
    return re.sub(variable_word, "", first.message) == re.sub(variable_word, "", second.message)


def _compute_jittered_delay(backoff_sec: float, retry_after_sec: float) -> float:
    """Return the larger of 50% to 100% of `backoff_sec` and 100% to 110% of `retry_after_sec`."""
    return max(backoff_sec * random.uniform(0.5, 1), retry_after_sec * random.uniform(1, 1.1))
