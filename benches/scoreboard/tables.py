"""The results as tables in Markdown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import geometric_mean

import cases
from cases import SETS
from results import Result

PEERS = ("cuda::copy", "CUB", "PyTorch", "torch.compile", "XLA")
TIE = 0.97
"""A lead from here to 1 is within the noise between runs."""
LISTED_LOSS = 0.9


# These groups have a row for each workload.
ITEMISED = ("indexed", "quantize", "routing")


def table(labels: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---"] * len(labels) + ["--:"] * len(figures)
    return "".join(f"| {' | '.join(row)} |\n" for row in ([*labels, *figures], rule, *rows))


@cache
def with_equal_strides(group: str) -> set[str]:
    return {case.name for case in cases.load(group) if case.src_strides == case.dst_strides}


def family(result: Result) -> str:
    """The row that a workload counts in."""
    size = re.search(r"2\^\d+|(?<=_)\d{6}(?![\dx])", result.name)
    if result.group == "traced" and result.name in with_equal_strides("traced"):
        return "traced, both sides alike"
    if kind := {"traced": "traced, others", "views": "views,"}.get(result.group):
        return f"{kind} {'up to' if result.bytes <= 8 << 20 else 'over'} 8 MiB"
    if result.group in SETS:
        return result.group
    if result.group == "scan":
        kind = "scan by key" if "_by_" in result.name else "scan"
        return f"{kind}, {size[0]}" if size else kind
    if result.name.endswith(("one_huge", "alone")):
        return "batched, one huge"
    if result.group == "transfer":
        memory = result.name.partition("_")[0]
        return f"transfer, {'pinned, by an index' if memory == 'indexed' else memory}"
    return f"{result.group}, {size[0]}" if size else result.group


def summary(results: list[Result]) -> str:
    """A row for each family and peer. Its figures are of the cases that the peer ran."""
    families = defaultdict(list)
    for result in results:
        families[family(result)].append(result)

    def mean_share(members: list[Result], contender: str) -> str:
        return f"{geometric_mean(result.share(contender) for result in members):.2f}"

    def rows(name: str, members: list[Result]) -> Iterable[list[str]]:
        ran = {peer: [it for it in members if peer in it.times()] for peer in PEERS}
        if members not in ran.values():
            yield [name, "None", str(len(members)), mean_share(members, "restride"), "", "", ""]
        for peer, own in ran.items():
            if leads := [result.lead(peer) for result in own]:
                shares = mean_share(own, "restride"), mean_share(own, peer)
                mean, least = geometric_mean(leads), min(leads)
                yield [name, peer, str(len(own)), *shares, f"{mean:.2f}", f"{least:.2f}"]

    figures = ["Cases", "restride's share", "Peer's share", "Mean lead", "Least lead"]
    every = (row for name, members in families.items() for row in rows(name, members))
    return table(["Workloads", "Peer"], figures, every)


def itemised(results: list[Result]) -> str:
    contenders = [it for it in ("restride", *PEERS) if any(it in r.times() for r in results)]

    def microseconds(seconds: float | None) -> str:
        return f"{seconds * 1e6:,.{int(seconds < 1e-4)}f}" if seconds else ""

    def row(result: Result) -> list[str]:
        times = (microseconds(result.times().get(contender)) for contender in contenders)
        lead = f"{result.lead(peer):.2f}" if (peer := result.best_peer()) else ""
        return [f"`{result.name}`", f"{result.share():.2f}", *times, lead]

    figures = ["Share", *(f"{contender}, µs" for contender in contenders), "Lead"]
    return table(["Workload"], figures, map(row, results))


def losses(results: list[Result]) -> str:
    compared = [(it.lead(peer), peer, it) for it in results if (peer := it.best_peer())]
    behind = sum(lead < TIE for lead, _, _ in compared)
    rows = [
        [f"`{result.name}`", peer, f"{lead:.2f}"]
        for lead, peer, result in sorted(compared, key=lambda each: each[0])
        if lead < LISTED_LOSS and result.group not in ITEMISED
    ]
    return (
        f"Of the {len(compared):,} cases that have a peer, {behind} have a lead under {TIE}. "
        f"These are under {LISTED_LOSS}, and have no row above:\n\n"
        + table(["Case", "Best peer"], ["Lead"], rows)
    )


def tables(results: list[Result]) -> dict[str, str]:
    others = [result for result in results if result.group not in (*SETS, *ITEMISED)]
    return {
        "copies": summary([result for result in results if result.group in SETS]),
        "others": summary(others),
        **{group: itemised([it for it in results if it.group == group]) for group in ITEMISED},
        "losses": losses(results),
    }


def fill_in(page: str, parts: dict[str, str]) -> str:
    """Puts each part between the comments `scoreboard: NAME` and `end`."""
    marked = re.compile(r"(<!-- scoreboard: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return marked.sub(lambda match: f"{match[1]}\n{parts[match[2]]}\n{match[3]}", page)
