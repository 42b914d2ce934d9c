"""The memory of a language model between tokens."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from gauntlet import _checks, _native
from gauntlet._engine import Engine, listeners
from gauntlet._records import Step
from gauntlet.errors import InputError

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray


def _tokens(name: str, given: Any) -> list[int]:
    given = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise _checks.wrong_type(name, "a list of token ids", given)
    return [_checks.integer(f"each token of {name}", token) for token in given]


def _token_lists(name: str, given: Any) -> list[list[int]]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise _checks.wrong_type(name, "a list of token ids for each sequence", given)
    return [_tokens(f"{name}[{index}]", tokens) for index, tokens in enumerate(given)]


class State:
    """The caches of some sequences, each with its own length, from `Model.new_state`.

    It serves one call at a time. A call that fails or is interrupted leaves it as it was.
    """

    def __init__(self, state: _native.State, engine: Engine) -> None:
        self._state = state
        self._engine = engine
        self._lock = threading.Lock()

    @property
    def capacity(self) -> int:
        """The most tokens of one sequence."""
        return self._state.capacity

    @property
    def lengths(self) -> list[int]:
        """How many tokens each sequence has, given and generated."""
        with self._alone() as state:
            return state.lengths

    def reset(self, sequence: int | None = None) -> None:
        """Empties one sequence, or all."""
        with self._alone() as state:
            if sequence is None:
                state.reset_all()
            else:
                state.reset(_checks.integer("sequence", sequence))

    def advance(self, tokens: Iterable[Iterable[int]]) -> NDArray[numpy.float32]:
        """Appends each sequence's tokens, and gives the next logits: [sequences, vocabulary]."""
        import numpy

        lists = _token_lists("tokens", tokens)
        with self._alone() as state:
            return numpy.frombuffer(state.advance(lists), numpy.float32).reshape(len(lists), -1)

    def generate(
        self,
        prompts: Iterable[Iterable[int]],
        max_tokens: int,
        *,
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        seed: int = 0,
        stop_tokens: Iterable[int] = (),
        on_token: Callable[[int, int], object] | None = None,
    ) -> list[list[int]]:
        """Appends each sequence's prompt, continues it, and gives the new tokens.

        Args:
            prompts: A list of token ids for each sequence. An empty one continues what is there.
            max_tokens: For each sequence.
            temperature: 0 takes the likeliest token.
            top_k: 0 for all.
            top_p: Applies after `top_k`.
            seed: A draw depends only on this, the sequence's number and the position.
            stop_tokens: A sequence ends with the first of these that it generates.
            on_token: Is called with the sequence and each token. If it raises, so does this call.
        """
        if on_token is not None and not callable(on_token):
            raise _checks.wrong_type("on_token", "a function", on_token)
        sampling = (
            _checks.real("temperature", temperature),
            _checks.integer("top_k", top_k),
            _checks.real("top_p", top_p),
            _checks.integer("seed", seed, 0, 2**64 - 1),
        )
        lists, stops = _token_lists("prompts", prompts), _tokens("stop_tokens", stop_tokens)
        most = _checks.integer("max_tokens", max_tokens)
        with self._alone() as state:
            return state.generate(lists, most, sampling, stops, on_token)

    def profile(self) -> list[Step]:
        """Times each part of one step at the present lengths, and appends nothing."""
        with self._alone() as state:
            return [Step(*step) for step in state.profile()]

    @contextlib.contextmanager
    def _alone(self) -> Iterator[_native.State]:
        for listener in listeners:
            listener(self._engine)
        if not self._lock.acquire(blocking=False):
            raise InputError("the state is in use, by another thread or by the call of on_token")
        try:
            yield self._state
        finally:
            self._lock.release()
