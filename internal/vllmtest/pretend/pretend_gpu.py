"""A vLLM executor that takes a set time for each batch and computes nothing.

PRETEND_STEP_MS is the time of a step, and PRETEND_TOKEN_MS is added for each token in it.
Under speculation it always offers every draft, and accepts as many as a request's list says.
Like a real worker it knows only what the scheduler's output tells it, and it checks that.
"""

import dataclasses
import itertools
import os
import time
from concurrent.futures import Future
from typing import Any, ClassVar

import torch
from vllm.v1.executor.abstract import Executor
from vllm.v1.kv_cache_interface import FullAttentionSpec
from vllm.v1.outputs import DraftTokenIds, ModelRunnerOutput


class Clock:
    """Real time, in nanoseconds. A test puts its own in PretendExecutor.clock."""

    def now(self) -> int:
        return time.monotonic_ns()

    def wait_until(self, moment: int) -> None:
        time.sleep(max(0, moment - self.now()) / 1e9)


@dataclasses.dataclass
class Sequence:
    tokens: list[int]
    prompt_length: int
    next_token: int  # the one that it always generates
    blocks: list[int] = dataclasses.field(default_factory=list)


class Batch(Future[ModelRunnerOutput]):
    """A batch's tokens, which come when the clock reaches its end."""

    def __init__(self, clock: Clock, end: int, output: ModelRunnerOutput) -> None:
        super().__init__()
        self._clock, self._end, self._output = clock, end, output

    def result(self, timeout: float | None = None) -> ModelRunnerOutput:
        self._clock.wait_until(self._end)
        return self._output


class PretendExecutor(Executor):
    clock = Clock()
    accepted_drafts: ClassVar[dict[str, list[int]]] = {}  # by request, as in a native trace; one draft if it has none
    uses_ray = False

    def _init_executor(self) -> None:
        self.busy_until = 0
        self._step_ms = float(os.environ.get("PRETEND_STEP_MS", "10"))
        self._token_ms = float(os.environ.get("PRETEND_TOKEN_MS", "0"))
        self._sequences: dict[str, Sequence] = {}
        self._full_blocks: dict[int, list[int]] = {}  # the tokens whose KV each one holds
        self._drafts = self.speculative_config.num_speculative_tokens if self.speculative_config else 0
        self._sampled: dict[str, list[int]] = {}  # in the last batch
        self._tokens = itertools.cycle(range(3, 103))

    @classmethod
    def supports_async_scheduling(cls) -> bool:
        return True

    def check_health(self) -> None:
        pass

    def collective_rpc(self, method: str, *_: Any, **__: Any) -> list[Any]:
        if method == "get_kv_cache_spec":
            spec = {"block_size": self.cache_config.block_size, "num_kv_heads": 8, "head_size": 128}
            if "use_mla" in FullAttentionSpec.__dataclass_fields__:
                spec["use_mla"] = False
            return [{f"layers.{i}": FullAttentionSpec(**spec, dtype=torch.bfloat16) for i in range(32)}]
        if method == "take_draft_token_ids":
            drafts = [tokens[:1] * self._drafts for tokens in self._sampled.values()]
            return [DraftTokenIds(list(self._sampled), drafts)]
        answers = {"determine_available_memory": [54 << 30], "get_supported_tasks": [("generate",)]}
        return answers.get(method, [])

    def execute_model(self, scheduled: Any, non_block: bool = False) -> Any:
        self._sampled = sampled = self._compute(scheduled)
        output = ModelRunnerOutput(
            req_ids=list(sampled),
            req_id_to_index={name: i for i, name in enumerate(sampled)},
            sampled_token_ids=list(sampled.values()),
            logprobs=None,
            prompt_logprobs_dict={},
            pooler_output=[],
        )
        if sampled:
            took = self._step_ms + self._token_ms * scheduled.total_num_scheduled_tokens
            self.busy_until = max(self.busy_until, self.clock.now()) + round(took * 1e6)
        self._batch = Batch(self.clock, self.busy_until, output)
        return self.sample_tokens(None, non_block)

    def sample_tokens(self, _: Any, non_block: bool = False) -> Any:
        return self._batch if non_block else self._batch.result()

    def _compute(self, scheduled: Any) -> dict[str, list[int]]:
        computed, grants = self._update_sequences(scheduled), scheduled.num_scheduled_tokens
        assert computed.keys() == grants.keys()
        assert sum(grants.values()) == scheduled.total_num_scheduled_tokens
        assert scheduled.total_num_scheduled_tokens <= self.scheduler_config.max_num_batched_tokens
        assert set(getattr(scheduled, "structured_output_request_ids", ())) <= grants.keys()
        drafts = scheduled.scheduled_spec_decode_tokens
        assert drafts.keys() <= grants.keys()
        sampled = {
            name: self._advance(name, computed[name], tokens, len(drafts.get(name, ())))
            for name, tokens in grants.items()
        }
        for name in self._admitted:
            self._check_hit(name, computed[name])
        return sampled

    def _advance(self, name: str, computed: int, tokens: int, drafts: int) -> list[int]:
        """Compute one request's grant, and return the tokens sampled for it."""
        sequence, size = self._sequences[name], self.cache_config.block_size
        assert drafts < tokens
        assert computed + tokens <= len(sequence.blocks) * size
        known = len(sequence.tokens)
        if self.scheduler_config.async_scheduling and known <= computed < known + self._drafts:
            computed = known - 1  # the scheduler has yet to hear that drafts were rejected
        context, sampled = computed + tokens - drafts, []
        assert context <= known
        if context == known:
            pattern = self.accepted_drafts.get(name) or [1]
            accepted = min(drafts, pattern[(known - sequence.prompt_length) % len(pattern)])
            context, sampled = context + accepted, [sequence.next_token] * (1 + accepted)
        sequence.tokens += sampled
        for i in range(computed // size, context // size):
            self._full_blocks[sequence.blocks[i]] = sequence.tokens[i * size : (i + 1) * size]
        return sampled

    def _update_sequences(self, scheduled: Any) -> dict[str, int]:
        """Take in a batch's new requests and blocks, and return each request's computed tokens."""
        for name in scheduled.finished_req_ids:
            self._sequences.pop(name, None)
        computed, self._admitted = {}, []
        for new in scheduled.scheduled_new_reqs:
            if new.req_id not in self._sequences:
                prompt = list(new.prompt_token_ids)
                self._sequences[new.req_id] = Sequence(prompt, len(prompt), next(self._tokens))
            self._sequences[new.req_id].blocks = list(new.block_ids[0])
            computed[new.req_id] = new.num_computed_tokens
            self._admitted.append(new.req_id)
        cached = scheduled.scheduled_cached_reqs
        resumed = getattr(cached, "resumed_req_ids", None)
        if resumed is None:
            resumed = set(itertools.compress(cached.req_ids, cached.resumed_from_preemption))
        for name, blocks, tokens in zip(cached.req_ids, cached.new_block_ids, cached.num_computed_tokens, strict=True):
            if name in resumed:
                self._sequences[name].blocks = []
                self._admitted.append(name)
            self._sequences[name].blocks += blocks[0] if blocks else []
            computed[name] = tokens
        return computed

    def _check_hit(self, name: str, cached_tokens: int) -> None:
        if os.environ.get("TAILROOM_POLICY", "{}") == "{}":
            return  # stock vLLM fails this under priorities, and the plug-in must not change it
        sequence, size = self._sequences[name], self.cache_config.block_size
        held = [self._full_blocks.get(block, []) for block in sequence.blocks[: cached_tokens // size]]
        assert list(itertools.chain(*held)) == sequence.tokens[:cached_tokens], "a hit on KV that was never computed"
