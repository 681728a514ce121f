"""The measurements of one run, one JSON object a line."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

FILE = "results.jsonl"


@dataclass
class Result:
    """One workload. `group` is a set of copies, or else the operation."""

    group: str
    name: str
    bytes: int
    memcpy_seconds: float
    seconds: dict[str, float] = field(default_factory=dict)
    graph_memcpy_seconds: float | None = None
    graph_seconds: dict[str, float] = field(default_factory=dict)

    def times(self) -> dict[str, float]:
        """What contenders are compared by: their time in a graph, if the workload is small."""
        return self.graph_seconds or self.seconds

    def share(self, contender: str = "restride") -> float:
        return (self.graph_memcpy_seconds or self.memcpy_seconds) / self.times()[contender]

    def best_peer(self) -> str | None:
        return min(self.times().keys() - {"restride"}, key=self.times().__getitem__, default=None)

    def lead(self, peer: str) -> float:
        """restride's speed over the peer's."""
        return self.times()[peer] / self.times()["restride"]


def load(folder: Path) -> list[Result]:
    """The latest result of each workload."""
    results = (Result(**json.loads(line)) for line in (folder / FILE).read_text().splitlines())
    return list({(result.group, result.name): result for result in results}.values())


def append(results: list[Result], folder: Path) -> None:
    with (folder / FILE).open("a") as file:
        file.writelines(json.dumps(asdict(result)) + "\n" for result in results)
