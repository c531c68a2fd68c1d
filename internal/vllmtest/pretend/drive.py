"""Runs vLLM's engine core on a clock of its own, for each case on standard input.

A case is a line of JSON with the arguments of `vllm serve`, their environment and the requests.
The file named on the command line gets a list with the steps of each, or the error that stopped vLLM.
"""

import argparse
import gc
import json
import os
import sys
import time
import traceback
from typing import Any
from unittest import mock

import vllm
from pretend_gpu import Clock, PretendExecutor
from vllm.engine.arg_utils import EngineArgs
from vllm.sampling_params import SamplingParams
from vllm.usage.usage_lib import UsageContext
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.engine.core import EngineCore
from vllm.v1.request import Request, RequestStatus

try:
    from vllm.utils.argparse_utils import FlexibleArgumentParser
except ImportError:
    from vllm.utils import FlexibleArgumentParser

MS = 1_000_000
MOST_STEPS = 200_000


class DrivenClock(Clock):
    def __init__(self) -> None:
        self.moment = 0

    def now(self) -> int:
        return self.moment

    def wait_until(self, moment: int) -> None:
        self.moment = max(self.moment, moment)


class Recorder:
    """Wraps the scheduler, to note each step as Tailroom's recordings do and to time it."""

    def __init__(self, core: EngineCore, clock: DrivenClock) -> None:
        self.steps: list[dict[str, Any]] = []
        self.cpu_ns = 0  # spent in the scheduler
        self._scheduler, self._gpu, self._clock = core.scheduler, core.model_executor, clock
        self._schedule, core.scheduler.schedule = core.scheduler.schedule, self.schedule
        self._update, core.scheduler.update_from_output = core.scheduler.update_from_output, self.update
        self._cap = core.scheduler.scheduler_config.long_prefill_token_threshold

    def _timed(self, call: Any, *args: Any) -> Any:
        gc.disable()  # or the scheduler would pay for collecting the steps kept here
        began = time.thread_time_ns()
        result = call(*args)
        self.cpu_ns += time.thread_time_ns() - began
        gc.enable()
        return result

    def update(self, *args: Any) -> Any:
        return self._timed(self._update, *args)

    def schedule(self, *args: Any) -> Any:
        scheduler = self._scheduler
        if not vllm.__version__.startswith("0.10."):
            # Tailroom's `vllm` has this rule of September 2026, which a vLLM of August lacks.
            lone = sum(scheduler.get_request_counts()) == 1
            scheduler.scheduler_config.long_prefill_token_threshold = 0 if lone else self._cap
        before = list(scheduler.running)
        output = self._timed(self._schedule, *args)
        preempted = sorted(int(r.request_id) for r in before if r.status == RequestStatus.PREEMPTED)
        start = max(self._clock.now(), self._gpu.busy_until)
        if output.num_scheduled_tokens or preempted:
            self.steps.append(
                {
                    "start_ms": start / MS,
                    "scheduled": [[int(name), tokens] for name, tokens in output.num_scheduled_tokens.items()],
                    "preempted": preempted,
                    "free_blocks": scheduler.kv_cache_manager.block_pool.get_num_free_blocks(),
                }
            )
        if preempted and not output.num_scheduled_tokens:
            self._gpu.busy_until = start + 10 * MS  # a step that only preempts takes its time too
        return output


def make_request(core: EngineCore, number: int, entry: dict[str, Any], hash_block_size: int) -> Request:
    shared = [10_000 + hash_id for hash_id in entry["hash_ids"] or [] for _ in range(hash_block_size)]
    prompt = (shared + [1_000_000 + number] * entry["prompt"])[: entry["prompt"]]
    extra = {"eos_token_id": None} if "eos_token_id" in Request.__init__.__code__.co_varnames else {}
    request = Request(
        request_id=str(number),
        prompt_token_ids=prompt,
        sampling_params=SamplingParams(max_tokens=entry["output"], ignore_eos=True),
        pooling_params=None,
        arrival_time=entry["arrival_ms"] / 1000 + number * 1e-11,  # keeps the order of those that come together
        priority=entry["priority"],
        block_hasher=core.request_block_hasher,
        **extra,
    )
    if entry["structured"]:  # with a grammar that has been compiled, and that vLLM has yet to look at
        request.structured_output_request = mock.Mock()
        if hasattr(RequestStatus, "WAITING_FOR_FSM"):
            request.status, request.use_structured_output = RequestStatus.WAITING_FOR_FSM, True
        else:
            request.status = RequestStatus.WAITING_FOR_STRUCTURED_OUTPUT_GRAMMAR
        core.scheduler.structured_output_manager = mock.Mock(**{"should_advance.return_value": False})
    return request


def run(parser: argparse.ArgumentParser, case: dict[str, Any]) -> dict[str, Any]:
    arguments = EngineArgs.from_cli_args(parser.parse_args(["--skip-tokenizer-init", "--model", *case["args"]]))
    config = arguments.create_engine_config(UsageContext.OPENAI_API_SERVER)
    PretendExecutor.clock = clock = DrivenClock()
    with mock.patch.multiple(time, time=lambda: clock.now() / 1e9, monotonic_ns=clock.now):
        core = EngineCore(config, PretendExecutor, log_stats=True)
        recorder = Recorder(core, clock)
        step = core.step if core.batch_queue is None else core.step_with_batch_queue
        numbered = list(enumerate(case["requests"]))
        PretendExecutor.accepted_drafts = {str(n): r["accepted_drafts"] for n, r in numbered}
        arrivals = numbered[::-1]
        cancels = sorted(((r["cancel_ms"], n) for n, r in numbered if r["cancel_ms"] >= 0), reverse=True)
        for _ in range(MOST_STEPS):
            if not core.scheduler.has_requests() and not core.batch_queue:
                if not arrivals:
                    return {"steps": recorder.steps, "cpu_ns": recorder.cpu_ns}
                clock.wait_until(arrivals[-1][1]["arrival_ms"] * MS)
            while arrivals and arrivals[-1][1]["arrival_ms"] * MS <= clock.now():
                core.add_request(make_request(core, *arrivals.pop(), case["hash_block_size"]))
            while cancels and cancels[-1][0] * MS <= clock.now():
                core.abort_requests([str(cancels.pop()[1])])
            _, executed = step()
            core.post_step(executed)
    raise RuntimeError("the requests never finished")


def attempt(parser: argparse.ArgumentParser, case: dict[str, Any]) -> dict[str, Any]:
    try:
        mock.patch.dict(os.environ, case["env"] or {}).start()
        mock.patch.object(Scheduler, "__init__", Scheduler.__init__).start()  # undoes the plug-in's guard
        mock.patch("vllm.plugins.plugins_loaded", False).start()
        exec(case["patch"], {"mock": mock})
        return run(parser, case)
    except Exception as error:
        return {"error": str(error), "traceback": traceback.format_exc()}
    finally:
        mock.patch.stopall()


def main() -> None:
    parser = EngineArgs.add_cli_args(FlexibleArgumentParser())
    with open(sys.argv[1], "w") as results:
        json.dump([attempt(parser, json.loads(line)) for line in sys.stdin], results)


if __name__ == "__main__":
    main()
