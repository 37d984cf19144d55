"""Runs Python blocks for the engine: jobs come on descriptor 3, reports go on 4."""
import asyncio
import collections
import concurrent.futures
import ctypes
import datetime
import decimal
import importlib.util
import inspect
import itertools
import json
import os
import sys
import threading
import traceback
import uuid

MAX_OUTPUTS = 4 << 20
MAX_LIVE = 10_000
LIVE = "$live"


class Number(decimal.Decimal):
    """An exact decimal that also mixes with floats, which it takes as they print."""

    __hash__ = decimal.Decimal.__hash__


def _mixing(name):
    plain = getattr(decimal.Decimal, name)

    def method(self, other):
        result = plain(self, decimal.Decimal(repr(other)) if isinstance(other, float) else other)
        return Number(result) if isinstance(result, decimal.Decimal) else result

    return method


for _op in "add sub mul truediv floordiv mod pow radd rsub rmul rtruediv rfloordiv rmod rpow eq ne lt le gt ge".split():
    setattr(Number, f"__{_op}__", _mixing(f"__{_op}__"))


class Failure(Exception):
    """Ends a step with no retry: with a named exception, or else an incident."""

    def __init__(self, exception, message=""):
        super().__init__(message)
        self.exception = exception


class Cancelled(BaseException):
    pass


class Lost:
    """Stands for a live object that is not here, and fails the step that uses it."""

    def __init__(self, name):
        self.__dict__["name"] = name

    def fail(self, *_):
        raise Failure("", f"the live object in {self.name!r} is not in this executor: it was made by another, or before a restart")

    __getattr__ = __getitem__ = __call__ = __iter__ = __bool__ = __len__ = __str__ = fail


class Inputs(dict):
    def __getitem__(self, name):
        value = super().__getitem__(name)
        return value.fail() if type(value) is Lost else value

    def get(self, name, default=None):
        return self[name] if name in self else default


class Context:
    Failure = Failure

    def __init__(self, job):
        self._job = job
        self._references = {}
        self.cancelled = False
        for name in "process_id activity_id activity application attempt idempotency_key".split():
            setattr(self, name, job[name])

    def log(self, *words):
        send({"job": self._job["job"], "log": " ".join(map(str, words))[:16000]})

    def progress(self, percent):
        send({"job": self._job["job"], "progress": float(percent)})

    def live(self, value):
        """Returns a reference, to be an output, by which later blocks here get the value itself."""
        name = f"{HOST}:{next(serials)}"
        with live_lock:
            live[self._job["owner"], name] = value
            if len(live) > MAX_LIVE:
                live.popitem(last=False)
        return self._references.setdefault(id(value), {LIVE: name})

    def _resolve(self, name, value):
        if type(value) is not dict or list(value) != [LIVE]:
            return value
        key = self._job["owner"], value[LIVE]
        with live_lock:
            found = live[key] if key in live else Lost(name)
            if key in live:
                live.move_to_end(key)
        self._references[id(found)] = value
        return found

    def _encode(self, value):
        if id(value) in self._references:
            return json.dumps(self._references[id(value)])
        if isinstance(value, dict):
            return "{" + ",".join(f"{json.dumps(str(k))}:{self._encode(v)}" for k, v in value.items()) + "}"
        if isinstance(value, (list, tuple)):
            return "[" + ",".join(map(self._encode, value)) + "]"
        if isinstance(value, decimal.Decimal) and value.is_finite():
            return format(value, "f") if abs(value.adjusted()) < 100 else str(value)
        if isinstance(value, (datetime.date, datetime.time)):
            value = value.isoformat()
        try:
            return json.dumps(value, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise Failure("", f"an output is not JSON ({error}); to hand an object on, return context.live(it)") from None


HOST = uuid.uuid4().hex
serials = itertools.count()
live, live_lock = collections.OrderedDict(), threading.Lock()
functions, modules, load_lock = {}, {}, threading.RLock()
running, running_lock = {}, threading.Lock()
reports, reports_lock = os.fdopen(4, "wb"), threading.Lock()
loop = asyncio.new_event_loop()


def send(report):
    line = report if isinstance(report, str) else json.dumps(report)
    with reports_lock:
        reports.write(line.encode() + b"\n")
        reports.flush()


def load(file, name):
    with load_lock:
        if file not in modules:
            if os.path.dirname(file) not in sys.path:
                sys.path.insert(0, os.path.dirname(file))
            # Under its own name a sibling's import finds the same module, if that name is free.
            stem = os.path.splitext(os.path.basename(file))[0]
            module = sys.modules.get(stem)
            if getattr(module, "__file__", None) != file:
                spec = importlib.util.spec_from_file_location(stem if module is None else f"{stem}_{len(modules)}", file)
                module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
                try:
                    spec.loader.exec_module(module)
                except BaseException:
                    del sys.modules[spec.name]
                    raise
            modules[file] = module
        function = getattr(modules[file], name, None)
        if not callable(function):
            raise Failure("", f"{file} has no function {name}")
        kinds = [p.kind for p in inspect.signature(function).parameters.values()]
        arity = 2 if inspect.Parameter.VAR_POSITIONAL in kinds else sum(k <= inspect.Parameter.POSITIONAL_OR_KEYWORD for k in kinds)
        functions[file, name] = function, arity
        return function, arity


def interrupt(thread, exception):
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), exception and ctypes.py_object(exception))


def call(job, context):
    key = job["file"], job["function"] or "main"
    function, arity = functions.get(key) or load(*key)
    inputs = Inputs((name, context._resolve(name, value)) for name, value in (job["inputs"] or {}).items())
    thread = threading.get_ident()
    try:
        with running_lock:
            if context.cancelled:
                raise Cancelled
            context._stop = lambda: interrupt(thread, Cancelled)
        result = function(*(inputs, context)[:arity])
    finally:
        with running_lock:
            context._stop = None
            interrupt(thread, None)
    return wait_for(result, context) if inspect.isawaitable(result) else result


def wait_for(awaitable, context):
    """Runs a block on the one event loop, and returns only when it has ended there."""

    async def guarded():
        task = asyncio.current_task()
        with running_lock:
            context._stop = lambda: loop.call_soon_threadsafe(task.cancel)
            if context.cancelled:
                task.cancel()
        try:
            return await awaitable, None
        except BaseException as error:
            return None, error

    result, error = asyncio.run_coroutine_threadsafe(guarded(), loop).result()
    if error:
        raise error
    return result


def run(job, context):
    try:
        outputs = context._encode(call(job, context))
        if len(outputs) > 2 * MAX_OUTPUTS:
            raise Failure("", "the outputs are larger than the limit of 4 MiB")
        report = f'{{"job":{job["job"]},"live":{json.dumps(bool(context._references))},"outputs":{outputs}}}'
    except Failure as failure:
        report = {"job": job["job"], "failure": {"exception": str(failure.exception), "message": str(failure), "permanent": True}}
    except BaseException as error:
        trace = error.__traceback__
        while trace and trace.tb_next and trace.tb_frame.f_globals is globals():
            trace = trace.tb_next
        report = {"job": job["job"], "failure": {"message": "".join(traceback.format_exception(type(error), error, trace))[-15000:]}}
    with running_lock:
        del running[job["job"]]
    send(report)


def main():
    decimal.DefaultContext.prec = 64
    os.set_inheritable(3, False)
    os.set_inheritable(4, False)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    threads = concurrent.futures.ThreadPoolExecutor(100_000)
    for line in os.fdopen(3, "rb"):
        job = json.loads(line, parse_float=Number)
        with running_lock:
            if "cancel" not in job:
                context = running[job["job"]] = Context(job)
                context._stop = None
                threads.submit(run, job, context)
            elif context := running.get(job["cancel"]):
                context.cancelled = True
                if context._stop:
                    context._stop()
    os._exit(0)


main()
