"""The results as tables in Markdown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from cases import SETS
from results import Result

PEERS = ("cuda::copy", "CUB", "PyTorch", "torch.compile", "XLA")
TIE = 0.97
"""A lead from here to 1 is within the noise between runs."""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def family(result: Result) -> str:
    """The row that a workload counts in."""
    size = re.search(r"2\^\d+|(?<=_)\d{6}(?![\dx])", result.name)
    if result.group in SETS:
        return result.group
    if result.group == "scan":
        kind = "scan by key" if "_by_" in result.name else "scan"
        return f"{kind}, {size[0]}" if size else kind
    if result.name.endswith(("one_huge", "alone")):
        return "batched, one huge"
    if result.group == "indexed":
        return "indexed, disjoint" if result.name.endswith("_disjoint") else result.group
    if result.group == "transfer":
        return result.name.partition("_")[0]
    return f"{result.group}, {size[0]}" if size else result.group


def summary(results: list[Result]) -> str:
    families = defaultdict(list)
    for result in results:
        families[family(result)].append(result)
    peers = [peer for peer in PEERS if any(peer in result.times() for result in results)]

    def mean_share(members: list[Result], contender: str) -> str:
        shares = [result.share(contender) for result in members if contender in result.times()]
        count = f" ({len(shares)})" if len(shares) < len(members) else ""
        return f"{geometric_mean(shares):.2f}{count}" if shares else ""

    def row(name: str, members: list[Result]) -> list[str]:
        leads = [lead for result in members if (lead := result.lead())]
        return [
            name,
            str(len(members)),
            f"**{mean_share(members, 'restride')}**",
            *(mean_share(members, peer) for peer in peers),
            *(f"{of(leads):.2f}" if leads else "" for of in (geometric_mean, min)),
        ]

    header = ["Workloads", "Cases", "restride", *peers, "Mean lead", "Least lead"]
    return table(header, (row(name, members) for name, members in families.items()))


def losses(results: list[Result]) -> str:
    rows = [
        [
            f"`{result.name}`",
            f"{result.share():.2f}",
            (peer := min(result.times(), key=result.times().__getitem__)),
            f"{result.share(peer):.2f}",
            f"{lead:.2f}",
        ]
        for result in results
        if (lead := result.lead()) and lead < TIE
    ]
    if not rows:
        return f"No case has a lead under {TIE}.\n"
    return table(["Case", "restride", "Best peer", "Its share", "Lead"], rows)


def tables(results: list[Result]) -> str:
    copies = [result for result in results if result.group in SETS]
    others = [result for result in results if result.group not in SETS]
    return "\n".join([*(summary(part) for part in (copies, others) if part), losses(results)])
