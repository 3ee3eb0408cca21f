"""One trace for each cascade. Imported only when an exporter is configured."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import (
    INVALID_SPAN,
    NonRecordingSpan,
    Span,
    SpanKind,
    StatusCode,
    set_span_in_context,
)

from gcd import __version__
from gcd.core.model import kinds
from gcd.core.model.objects import format_time
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Alone, Owner, is_polled
from gcd.core.model.verdict import Verdict
from gcd.ports.observer import Attributes, Observer
from gcd.ports.writes import Write
from gcd.telemetry.cascades import Cascades

# A span is exported when it ends. So a root ends early, and later spans still name it as parent.
LONGEST_ROOT = 60.0
MOST_OPEN_ROOTS = 2000
MOST_VERDICT_EVENTS = 50
QUEUE_SIZE = 16_384  # the SDK's 2,048 would lose spans in a burst of small cascades

# The kinds for which the semantic conventions have attributes.
_CONVENTIONAL = kinds.WORKLOADS | {"Node", kinds.NAMESPACE, kinds.CLAIM, kinds.VOLUME}

# A new verdict with one of these is not yet the start of anything.
_UNEVENTFUL = (Reason.NOT_DUE, Reason.SYNCING)

_span: ContextVar[Span] = ContextVar("span", default=INVALID_SPAN)

Values = dict[str, str | int | float | bool]


@dataclass(slots=True)
class _Trace:
    root: Span
    passes: int = 0
    dated: bool = False
    waiting: tuple[int, Values] | None = None  # since when, and for what


@dataclass(slots=True)
class _Pass:
    """It has a span only once `Traces._shown` has been called for it."""

    owner: Owner
    began: int
    trace: _Trace | None = None
    span: Span = INVALID_SPAN
    reads: list[tuple[Attributes, int, int]] = field(default_factory=list)  # from before that


class _Ids(RandomIdGenerator):
    """Lets a root take the id that the logs and the journal have."""

    chosen = 0

    def generate_trace_id(self) -> int:
        chosen, self.chosen = self.chosen, 0
        return chosen or super().generate_trace_id()


class Traces(Observer):
    """It must come after `cascades` among the observers.

    A cascade that `is_routine` has no missing owner, and many of its passes find nothing to do.
    Those leave no span.
    """

    def __init__(
        self,
        exporter: SpanExporter,
        resource: Resource,
        cascades: Cascades,
        verdicts_of: Callable[[Owner], Iterable[Verdict]],
        is_routine: Callable[[Owner], bool],
    ) -> None:
        self._ids = _Ids()
        self.provider = TracerProvider(
            resource=resource, id_generator=self._ids, shutdown_on_exit=False
        )
        size = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else QUEUE_SIZE
        self.provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=size))
        self._tracer = self.provider.get_tracer("gcd", __version__)
        self._cascades = cascades
        self._verdicts_of = verdicts_of
        self._is_routine = is_routine
        self._traces: dict[Owner, _Trace] = {}
        self._open_roots: dict[Owner, float] = {}  # oldest first
        self._current: ContextVar[_Pass | None] = ContextVar("pass", default=None)

    @contextmanager
    def cascade(self, owner: Owner) -> Iterator[None]:
        current = _Pass(owner, time.time_ns())
        token, outer = self._current.set(current), _span.set(INVALID_SPAN)
        try:
            if not self._is_routine(owner):
                self._shown(current)
            yield
        except Exception as error:
            self._shown(current).set_status(StatusCode.ERROR, type(error).__name__)
            raise
        finally:
            self._current.reset(token)
            _span.reset(outer)
            current.span.end()
            current.began = 0  # a watch that the pass started still has it as the current one
        if current.trace and (waiting := _waiting_for(self._verdicts_of(owner))):
            current.trace.waiting = time.time_ns(), waiting

    def cascade_ended(self, owner: Owner) -> None:
        if trace := self._traces.get(owner):
            self._end_wait(trace)
            if owner in self._open_roots:
                self._end_root(owner, finished=True)
            else:
                self._start("cascade ended", trace.root, {"gcd.passes": trace.passes}).end()
            del self._traces[owner]

    def end_old_roots(self, older_than: float = LONGEST_ROOT) -> None:
        latest = time.monotonic() - older_than
        for owner in [owner for owner, began in self._open_roots.items() if began <= latest]:
            self._end_root(owner, finished=False)

    def stop(self) -> None:
        """End what is open. More waits than this would only push other spans out of the queue."""
        for trace in list(self._traces.values())[-MOST_OPEN_ROOTS:]:
            self._end_wait(trace)
        self.end_old_roots(0)

    def step(self, name: str, attributes: Attributes) -> AbstractContextManager[None]:
        current = self._current.get()
        if name == "confirm" and current and current.trace is None:
            return _timed(attributes, current.reads)
        return self._within(self._start(name, self._parent(), attributes))

    @contextmanager
    def writing(self, write: Write) -> Iterator[None]:
        attributes = _of_verdict(write.verdict)
        if write.action.delete_after:
            attributes["gcd.delete_after"] = format_time(write.action.delete_after)
        name = write.action.operation.value
        span = self._start(name, self._parent(), attributes, SpanKind.CLIENT)
        with self._within(span):
            yield
            span.set_attribute("gcd.result", write.result)
            if write.result in ("failed", "unknown"):
                span.set_status(StatusCode.ERROR, write.detail)
            elif write.detail:
                span.set_attribute("gcd.detail", write.detail)

    def retrying(self, call: str, attempt: int, error: str) -> None:
        # A watch that a pass started outlives it, and still has its span as the current one.
        span, current = _span.get(), self._current.get()
        span = current.span if current and span is INVALID_SPAN else span
        if span.is_recording():
            span.add_event(
                "retry", {"gcd.call": str(call), "gcd.attempt": attempt, "gcd.error": error}
            )

    def judged(self, verdicts: Sequence[Verdict]) -> None:
        current = self._current.get()
        if current is None:
            return
        if any(v.outcome != "keep" and v.reason not in _UNEVENTFUL for v in verdicts):
            self._shown(current)
        span, trace = current.span, current.trace
        if trace is None or not span.is_recording():
            return
        dated = None if trace.dated else next((v for v in verdicts if v.orphaned_since), None)
        if dated and dated.orphaned_since:
            trace.dated = True
            target = trace.root if trace.root.is_recording() else span
            target.set_attribute("gcd.policy", dated.policy)
            if dated.owner is not None:
                target.add_event("owner gone", timestamp=int(dated.orphaned_since * 1e9))
        # What is written has a span of its own.
        for verdict in [v for v in verdicts if v.action is None][:MOST_VERDICT_EVENTS]:
            span.add_event(verdict.outcome, _of_verdict(verdict))

    def breaker_tripped(self, policy: str, why: str) -> None:
        self._start("breaker tripped", self._parent(), {"gcd.policy": policy, "gcd.why": why}).end()

    def _parent(self) -> Span:
        span, current = _span.get(), self._current.get()
        return self._shown(current) if current and span is INVALID_SPAN else span

    def _shown(self, current: _Pass) -> Span:
        """The span of a pass, which is started, as of the pass's own start, on the first call."""
        if current.trace is None and current.began:
            owner, began = current.owner, current.began
            trace = current.trace = self._traces.get(owner) or self._begin(owner, began)
            self._end_wait(trace, began)
            trace.passes += 1
            current.span = self._start("pass", trace.root, {"gcd.pass": trace.passes}, since=began)
            for attributes, since, until in current.reads:
                self._start("confirm", current.span, attributes, since=since).end(until)
        return current.span

    def _begin(self, owner: Owner, since: int) -> _Trace:
        if len(self._open_roots) >= MOST_OPEN_ROOTS:
            self._end_root(next(iter(self._open_roots)), finished=False)
        self._ids.chosen = int(self._cascades.open[owner].trace_id, 16)
        attributes = _of_object(owner)
        if is_polled(owner) or not isinstance(owner, Alone):
            attributes["gcd.owner"] = str(owner)
        root = self._start("cascade", INVALID_SPAN, attributes, since=since)
        trace = self._traces[owner] = _Trace(root)
        self._open_roots[owner] = time.monotonic()
        return trace

    def _end_root(self, owner: Owner, *, finished: bool) -> None:
        del self._open_roots[owner]
        trace = self._traces[owner]
        trace.root.set_attributes({"gcd.finished": finished, "gcd.passes": trace.passes})
        trace.root.end()
        trace.root = NonRecordingSpan(trace.root.get_span_context())

    def _end_wait(self, trace: _Trace, until: int | None = None) -> None:
        if trace.waiting is not None:
            (since, attributes), trace.waiting = trace.waiting, None
            self._start("wait", trace.root, attributes, since=since).end(until)

    def _start(
        self,
        name: str,
        parent: Span,
        attributes: Attributes,
        kind: SpanKind = SpanKind.INTERNAL,
        since: int | None = None,
    ) -> Span:
        context = set_span_in_context(parent, Context())
        return self._tracer.start_span(name, context, kind, attributes, start_time=since)

    @contextmanager
    def _within(self, span: Span) -> Iterator[None]:
        token = _span.set(span)
        try:
            yield
        except Exception as error:
            # Only the type: nothing vouches for what an exception's text quotes.
            span.set_status(StatusCode.ERROR, type(error).__name__)
            raise
        finally:
            _span.reset(token)
            span.end()


@contextmanager
def _timed(attributes: Attributes, record: list[tuple[Attributes, int, int]]) -> Iterator[None]:
    since = time.time_ns()
    yield
    record.append((attributes, since, time.time_ns()))


def _of_object(ref: Owner, uid: str = "") -> Values:
    kind, namespace, name, _ = ref.parts
    attributes: Values = {
        "k8s.object.kind": kind,
        "k8s.object.name": name,
        "k8s.object.uid": uid,
        "k8s.namespace.name": namespace,
    }
    if kind in _CONVENTIONAL:
        prefix = f"k8s.{kind.partition('.')[0].lower()}"
        attributes |= {f"{prefix}.name": name, f"{prefix}.uid": uid}
    return {key: value for key, value in attributes.items() if value}


def _of_verdict(verdict: Verdict) -> Values:
    attributes: Values = {
        **_of_object(verdict.subject, verdict.uid),
        "gcd.policy": verdict.policy,
        "gcd.stage": verdict.stage,
        "gcd.reason": verdict.reason.value,
        "gcd.message": verdict.message,
    }
    if verdict.cause:
        attributes["gcd.cause"] = verdict.cause.reason.value
    if verdict.blockers:
        attributes["gcd.blocker"] = str(verdict.blockers[0])
    if verdict.not_before:
        attributes["gcd.not_before"] = format_time(verdict.not_before)
    return attributes


def _waiting_for(verdicts: Iterable[Verdict]) -> Values:
    """The earliest stage's wait, as the later ones only wait for that."""
    waiting = [verdict for verdict in verdicts if verdict.outcome in ("wait", "hold")]
    if not waiting:
        return {}
    first = min(waiting, key=lambda verdict: verdict.stage)
    reasons = Counter(verdict.reason for verdict in waiting)
    counts: Values = {f"gcd.waiting.{reason}": count for reason, count in reasons.items()}
    return {**_of_verdict(first), "gcd.verdict": first.outcome, **counts}
