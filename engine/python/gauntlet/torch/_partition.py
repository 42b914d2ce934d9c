"""Splits a traced graph into segments for the engine, with PyTorch's nodes between them."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from gauntlet.torch import _nodes
from gauntlet.torch._export import COPY, export
from gauntlet.torch._fallbacks import fallback_of
from gauntlet.torch._nodes import value_of
from gauntlet.torch._recording import Fallback
from gauntlet.torch._runner import RefusalError, Runner
from gauntlet.torch._settings import Settings
from gauntlet.torch._support import NO_FALLBACK, reason_against
from gauntlet.torch._translator import Translator


class Partitioner:
    def __init__(self, settings: Settings, translator: Translator, device: torch.device) -> None:
        self.settings = settings
        self.translator = translator
        self.device = device

    def compile(self, module: fx.GraphModule) -> Callable[..., Any]:
        """Replaces what the engine takes of the graph, and reports the rest."""
        graph = module.graph
        reasons: dict[fx.Node, str | None] = {}
        for node in graph.nodes:
            if node.op != "call_function":
                continue
            if node.target is operator.getitem and reasons.get(node.all_input_nodes[0], "") is None:
                reasons[node] = None
            else:
                reasons[node] = reason_against(node, self.translator, self.device)
        self.settings.fallbacks.report(
            fallback_of(node, reason) for node, reason in reasons.items() if reason
        )
        in_engine = {node for node, reason in reasons.items() if reason is None}
        _repeat_views_in_pytorch(graph, in_engine)
        segments = _arrange(graph, in_engine)
        if segments:
            _take_over_copies(graph, segments[-1], self.device)
        for nodes in segments:
            self._replace(graph, nodes)
        # A new module, since one that compiles lazily would do so at every call of this method.
        return fx.GraphModule(module, graph).forward

    def _replace(self, graph: fx.Graph, nodes: list[fx.Node]) -> None:
        inputs, outputs = _nodes.crossing(nodes)
        outputs += [node for node in nodes if node.target is COPY and node not in outputs]
        segment = Segment(_nodes.extract(nodes, inputs, outputs), self)

        def run_in_gauntlet(*arguments: Any) -> Any:
            return segment(arguments)

        with graph.inserting_before(nodes[0]):
            call = graph.call_function(run_in_gauntlet, tuple(inputs))
            for index, output in enumerate(outputs):
                item = graph.call_function(operator.getitem, (call, index))
                item.meta = output.meta
                output.replace_all_uses_with(item)
        for node in reversed(nodes):
            graph.erase_node(node)


def _repeat_views_in_pytorch(graph: fx.Graph, in_engine: set[fx.Node]) -> None:
    """The engine's results are new, dense tensors. So PyTorch makes the views that it reads itself,
    and those results of the graph that must share their memory with an input or with each other."""
    repeated: dict[fx.Node, fx.Node] = {}

    def in_pytorch(node: fx.Node) -> fx.Node:
        if node not in in_engine or not _nodes.is_view(node):
            return node
        if node not in repeated:
            sources = {source: in_pytorch(source) for source in node.all_input_nodes}
            with graph.inserting_before(node):
                repeated[node] = graph.node_copy(node, sources.__getitem__)
        return repeated[node]

    results = set(_nodes.results_of(graph))
    sharers = Counter(map(_nodes.base_of, results))
    for node in [node for node in graph.nodes if node not in in_engine]:
        # The value that is written to an input can be a new tensor.
        for source in node.all_input_nodes[: 1 if node.target is COPY else None]:
            base = _nodes.base_of(source)
            if node.op != "output" or base not in in_engine or sharers[base] > 1:
                node.replace_input_with(source, in_pytorch(source))
    for node in reversed(graph.nodes):
        if node in in_engine and not node.users:
            in_engine.remove(node)
            graph.erase_node(node)


def _arrange(graph: fx.Graph, in_engine: set[fx.Node]) -> list[list[fx.Node]]:
    """Reorders the graph into few alternating stages, and gives the engine's.

    Even stages are PyTorch's. Its calls on tensors keep their order, as they may draw random
    numbers or have effects. With f in PyTorch, `y = a(x); z = f(y); b(x) + z` is the segment
    [a, b], then f, and then the segment [+].
    """
    stages: dict[fx.Node, int] = {}
    latest_in_pytorch = latest = 0
    for node in graph.nodes:
        stage = max((stages[source] for source in node.all_input_nodes), default=0)
        if node in in_engine:
            stage += stage % 2 == 0
        elif node.op == "output" or node.target is COPY:
            # An input is written only after all its readers.
            stage = max(latest, stage) + max(latest, stage) % 2
        else:
            stage += stage % 2
            if node.op == "call_function" and not (_nodes.is_scalar(node) or _nodes.is_view(node)):
                stage = latest_in_pytorch = max(stage, latest_in_pytorch)
        stages[node] = stage
        latest = max(latest, stage)
    # What needs no tensor is made where it is used, and does not pass through memory.
    for node in reversed(graph.nodes):
        is_made = node in in_engine and all(map(_nodes.is_scalar, node.all_input_nodes))
        is_of_argument = (
            node in in_engine and _nodes.is_view(node) and isinstance(value_of(node), torch.Tensor)
        )
        if (is_made or is_of_argument) and all(user in in_engine for user in node.users):
            stages[node] = min(stages[user] for user in node.users)

    by_stage = defaultdict(list)
    for node in graph.nodes:
        by_stage[stages[node]].append(node)
    end = graph.output_node()
    for stage in sorted(by_stage)[1:]:
        for node in by_stage[stage]:
            if node is not end:
                end.prepend(node)
    return [by_stage[stage] for stage in sorted(by_stage) if stage % 2 == 1]


def _take_over_copies(graph: fx.Graph, last: list[fx.Node], device: torch.device) -> None:
    """Lets the last segment write mutated inputs in place, if nothing after it could read them."""
    later, node = [], last[-1].next
    while node.op != "output":
        later.append(node)
        node = node.next
    if any(node.target is not COPY and not _nodes.is_scalar(node) for node in later):
        return
    inside = set(last)
    copies = [node for node in later if node.target is COPY]
    # One that stays in PyTorch may copy from an input that another overwrites.
    if any(copy.args[1] not in inside for copy in copies):
        return
    for copy in copies:
        target, source = (value_of(each) for each in copy.args[:2])
        is_alike = (target.dtype, target.device) == (source.dtype, device) and list(
            map(_nodes.text_of, target.shape)
        ) == list(map(_nodes.text_of, source.shape))
        if copy.args[0].op == "placeholder" and is_alike:
            last[-1].append(copy)
            last.append(copy)


class Segment:
    """Nodes that run as one model. If the engine refuses one of them, it splits itself again."""

    def __init__(self, graph: fx.Graph, partitioner: Partitioner) -> None:
        self._graph = graph
        self._partitioner = partitioner
        settings, device = partitioner.settings, partitioner.device
        self._runner = Runner(export(graph, partitioner.translator, device), settings, device)
        self._is_only_compiled = bool(settings.options.get("compile_only"))
        self._instead: Callable[..., Any] | None = None

    def __call__(self, arguments: tuple[Any, ...]) -> Any:
        if self._instead is not None:
            return self._instead(*arguments)
        try:
            if not self._is_only_compiled:
                return self._runner(arguments)
            self._runner.prepare(arguments)
        except RefusalError as refusal:
            blamed, reason = refusal.node, str(refusal)
        else:
            fallback = Fallback("the graph", "the option compile_only is set")
            self._partitioner.settings.fallbacks.report([fallback], is_asked_for=True)
            return self._copy()(*arguments)
        self._instead = self._without(blamed, reason)
        return self._instead(*arguments)

    def _copy(self) -> fx.GraphModule:
        graph = fx.Graph()
        graph.output(graph.graph_copy(self._graph, {}))
        return fx.GraphModule({}, graph)

    def _without(self, blamed: str | None, reason: str) -> Callable[..., Any]:
        partitioner, module = self._partitioner, self._copy()
        calls = [node for node in self._graph.nodes if hasattr(node.target, "overloadpacket")]
        for node in calls:
            if node.name == blamed and partitioner.translator.refuse(node, reason):
                return partitioner.compile(module)
        names = sorted({fallback_of(node, NO_FALLBACK).what for node in calls})
        what = "a graph of " + ", ".join(names[:8]) + (" and more" if len(names) > 8 else "")
        partitioner.settings.fallbacks.report([Fallback(what, reason)])
        return module.forward
