"""A dot for each case and contender, at its share of memcpy."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from results import Result

STYLES = {
    "restride": ("#0b57d0", "o"),
    "cuda::copy": ("#2e9d4f", "s"),
    "CUB": ("#2e9d4f", "P"),
    "PyTorch": ("#e8590c", "^"),
    "torch.compile": ("#b8860b", "v"),
    "XLA": ("#a348b5", "D"),
}
# Each panel's title and groups.
ROWS = (
    {
        "NVIDIA's cases": ["cccl"],
        "Transpositions": ["ttc57"],
        "Workloads and models": ["workloads", "traced"],
        "Odd extents": ["odd"],
        "Views": ["views"],
    },
    {
        "Sizes": ["sizes"],
        "Conversions and fp8": ["convert", "factors"],
        "Lists and shards": ["lists", "reshard"],
        "Indexed copy": ["indexed"],
        "Quantisation": ["quantize"],
    },
    {
        "Routing and masks": ["routing"],
        "Batched copy": ["batched"],
        "Select": ["unique", "select"],
        "Scan and reduce": ["scan", "axes", "reduce"],
        "Run lengths": ["rle", "decode"],
    },
)


def draw(results: list[Result], path: Path) -> None:
    figure = Figure(figsize=(11, 7.2), layout="constrained")
    marks = {}
    for row, panels in zip(ROWS, figure.subplots(len(ROWS), 5, sharey=True), strict=True):
        panels[0].set(ylabel="share of memcpy", ylim=(0, 1.25))
        for (title, groups), panel in zip(row.items(), panels, strict=True):
            cases = sorted(
                (r for r in results if r.group in groups), key=Result.share, reverse=True
            )
            panel.set(title=title, xticks=[], xlabel=f"{len(cases)} cases")
            panel.spines[["top", "right"]].set_visible(False)
            panel.axhline(1, color="0.6", linewidth=0.8, zorder=0)
            for name, (colour, marker) in reversed(STYLES.items()):
                shares = {
                    k: min(r.share(name), 1.24) for k, r in enumerate(cases) if name in r.times()
                }
                if shares:
                    (marks[name],) = panel.plot(
                        list(shares), list(shares.values()), marker, color=colour, ms=3, mew=0
                    )
    names = [name for name in STYLES if name in marks]
    handles = [marks[name] for name in names]
    figure.legend(
        handles, names, loc="outside upper center", ncols=len(names), frameon=False, markerscale=2.5
    )
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "restride"}):
        figure.savefig(path, metadata={"Date": None})
