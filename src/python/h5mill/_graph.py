"""Lazy values, and the job that computes them.

A node is a piece of an expression with holes for its operands. Only this package writes those
pieces. What the user has typed travels beside the job, as params, so it is never parsed.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ._jobs import Description, Job, Verbatim

_DEEPEST_INLINED = 40


@dataclass(frozen=True)
class Input:
    files: tuple[str, ...]
    datasets: tuple[str, ...]
    keys: tuple[tuple[str, str], ...]  # the others of a job file's input
    follow: float | None = None
    description: Description | None = None  # as of opening


@dataclass(frozen=True, eq=False)
class Lent:
    array: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Text:
    text: str


@dataclass(frozen=True, eq=False)
class Formula:
    template: str
    operands: tuple["Node", ...] = ()


Node = Input | Lent | Text | Formula


def in_order(roots: Iterable[Node]) -> Iterator[Node]:
    """Each node once, after its operands. A long chain must not exhaust Python's stack."""
    seen: set[Node] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if isinstance(node, Formula):
                stack.extend((operand, False) for operand in reversed(node.operands))


class JobWriter:
    """Its own names end in `suffix`, and are numbered within each section."""

    def __init__(self, roots: Iterable[Node], suffix: str = "") -> None:
        self.sections: dict[str, dict[str, Any]] = {
            name: {} for name in ("params", "inputs", "let", "require")
        }
        self._values: dict[str, object] = {}
        self._suffix = suffix
        self._follows: list[float] = []
        self.texts: dict[Node, str] = {}
        nodes = list(in_order(roots))
        uses = Counter(it for node in nodes if isinstance(node, Formula) for it in node.operands)
        depths: Counter[Node] = Counter()
        for node in nodes:
            if not isinstance(node, Formula):
                self.texts[node] = self._add_leaf(node)
                continue
            text = node.template.format(*(self.texts[it] for it in node.operands))
            depths[node] = 1 + max((depths[it] for it in node.operands), default=0)
            # The rest stays in place, so that the planner sees patterns such as mean(x[x > 0]).
            if node.operands and (uses[node] > 1 or depths[node] > _DEEPEST_INLINED):
                text, depths[node] = self._add("let", "v", text), 0
            self.texts[node] = text

    def _add(self, section: str, letter: str, value: object) -> str:
        name = f"{letter}{len(self.sections[section])}{self._suffix}"
        self.sections[section][name] = value
        return name

    def _add_param(self, value: object) -> str:
        name = self._add("params", "p", None)
        self._values[name] = value
        return name

    def _add_leaf(self, node: Input | Lent | Text) -> str:
        if isinstance(node, Text):
            return self._add_param(Verbatim(node.text))
        if isinstance(node, Lent):
            name = self._add("inputs", "x", None)
            self._values[name] = node.array
            return name
        keys: dict[str, object] = {key: self.quote(value) for key, value in node.keys}
        keys["file"] = [self.quote(file) for file in node.files]
        if node.datasets:
            keys["dataset"] = [self.quote(dataset) for dataset in node.datasets]
        name = self._add("inputs", "x", keys)
        if node.follow is not None:
            self._follows.append(node.follow)
        if node.description and node.description.shape is not None:
            self._require(name, node.files[0], node.description.shape, str(node.description.dtype))
        return name

    def _require(self, name: str, file: str, shape: tuple[int, ...], dtype: str) -> None:
        """The caller may have used the shape, as in x.sum() / len(x)."""
        condition = f"{name}.dtype == {dtype}"
        for axis, extent in enumerate(shape):
            condition = f"({condition} if {name}.shape[{axis}] == {extent} else False)"
        message = f"{file} has changed its shape or type since it was opened; open it again"
        self.sections["require"][self.quote(message)] = (
            f"{condition} if {name}.ndim == {len(shape)} else False"
        )

    def quote(self, value: object) -> str:
        """What stands for a value anywhere but in an expression."""
        return f"${{{self._add_param(value)}}}"

    def job(self, datasets: Mapping[str, object]) -> Job:
        sections = self.sections | {"datasets": dict(datasets)}
        source = {name: section for name, section in sections.items() if section}
        return Job(source, self._values, follow=max(self._follows, default=None))


def job_for(*roots: Node) -> Job:
    writer = JobWriter(roots)
    return writer.job({f"/#{i}": writer.texts[root] for i, root in enumerate(roots)})
