"""Random programs of views and calls, whose inputs have offsets and may alias each other."""

from devices import torch

import restride

INPUTS = {
    "a": ["whole[0]", "whole[1]", "whole[1].T", "whole[:, 1:3].flatten(0, 1)"],
    "b": ["other[1]", "other[2].T", "other[0, :, 1:]"],
    "c": ["other[3]", "whole[2]", "other[4, 1:]"],
}


class Program:
    """Each line is run as it is drawn, so that the next knows the shapes."""

    def __init__(self, rng, device):
        # On a GPU, a line with a bad index would end the context.
        self.rng, self.device = rng, "cpu"
        self.inputs = {name: rng.choice(views) for name, views in INPUTS.items()}
        self.names = {"torch": torch, "restride": restride, **self.arguments()[1]}
        self.plain, self.tracked, lines = [*INPUTS], ["w"], []
        while len(lines) < 6:
            line = rng.choice([self.write, self.write, self.result, self.into_new])(
                f"t{len(lines)}"
            )
            try:
                exec(line, self.names)
            except (ValueError, IndexError, TypeError, RuntimeError):
                self.names.pop(f"t{len(lines)}", None)
                continue
            lines.append(line)
            if (made := self.names.get(name := f"t{len(lines) - 1}")) is not None:
                (self.tracked if made.requires_grad else self.plain).append(name)
        results = ", ".join(name for name in self.plain + self.tracked if name[0] == "t")
        body = "".join(f"    {line}\n" for line in [*lines, f"return [w * 1, {results}]"])
        self.text = f"# {self.inputs}\ndef function(a, b, c, w, index):\n{body}"
        exec(self.text, names := {"torch": torch, "restride": restride})
        self.function, self.device = names["function"], device

    def arguments(self):
        whole = torch.arange(48.0, device=self.device).view(3, 4, 4)
        other = torch.arange(80, dtype=torch.int32, device=self.device).view(5, 4, 4) % 11
        stores = {"whole": whole, "other": other}
        views = {name: eval(view, dict(stores)) for name, view in self.inputs.items()}
        w = torch.arange(16.0, device=self.device).view(4, 4).requires_grad_()
        return stores, views | {"w": w, "index": torch.tensor([1, 0, 1, 2], device=self.device)}

    def view(self, names):
        changes = ["", "", ".T", "[1:]", "[:, :2]", "[::2]", "[1:3, 1:3]", "[:2, 2:]", "[2:, :2]"]
        return self.rng.choice(names) + "".join(self.rng.choices(changes, k=self.rng.randint(1, 2)))

    def write(self, _):
        rng, dst = self.rng, self.view(self.plain)
        x, y = (self.view(self.plain) + rng.choice(["", "", ".clone()"]) for _ in "xy")
        if rng.random() < 0.15:
            dst = f"{rng.choice(self.plain)}.view(torch.int32)[1:3]"
            return f"restride.roll({dst}.clone(), {dst}, 1, 1)"
        return "restride." + rng.choice(
            [
                f"copy({x}, {dst})",
                f"copy({x}, {dst}, scale=2, offset=1.0)",
                f"fill({dst}, {rng.randrange(9)})",
                f"concat([{x}, {y}], {dst}, {rng.randrange(2)})",
                f"split({x}, [{dst}[:1], {dst}[1:]])",
                f"copy_many([{x}, {y}], [{dst}, {self.view(self.plain)}])",
                f"copy_reshaped({x}, {dst})",
                f"pad({x}, {dst}, 1, '{rng.choice(['constant', 'reflect', 'wrap'])}', 3)",
                f"roll({x}, {dst}, 1, {rng.randrange(2)})",
                f"scan({x}, {dst}, 'max', axis=0)",
                f"copy_indexed({x}, {dst}, dst_index=index[: len({x})])",
                f"copy_indexed({x}, {dst}, src_index=index[: len({dst})])",
                f"copy_indexed({dst}, {dst}, src_index=index[:2], dst_index=index[1:3])",
                f"unique({x}[0], {dst}[0], count=torch.zeros_like(index[:1]))",
            ]
        )

    def into_new(self, name):
        x, view = self.view(self.plain), self.rng.choice(["", ".T"])
        call = self.rng.choice([f"copy({x}{view}, {name}{view})", f"roll({x}, {name}, 1, 0)"])
        return f"{name} = {x}.new_empty({x}.shape); restride.{call}"

    def result(self, name):
        rng, (x, y) = self.rng, (self.view(self.plain + 2 * self.tracked) for _ in "xy")
        return f"{name} = restride." + rng.choice(
            [
                f"contiguous({x}, {rng.choice([None, torch.float32])}, order='{rng.choice('CF')}')",
                f"rearrange({x}, '(p a) b -> a (b p)', p=2)",
                f"concat([{x}, {y}], axis={rng.randrange(2)})",
                f"split({x}, sizes=2)[-1]",
                f"pad({x}, widths=(1, 0), mode='{rng.choice(['constant', 'edge', 'symmetric'])}')",
                f"roll({x}, shifts=-1, axes=1)",
                f"scan({x}.float(), axis=0)",
                f"copy_indexed({x}, src_index=index - 1, skip_negative=True)",
            ]
        )

    def outcome(self, function):
        """The results, the memory of the inputs, and the gradient."""
        stores, arguments = self.arguments()
        results = function(**arguments)
        tracked = [each for each in results if each.requires_grad]
        sum(
            (k + 1) * each.sum() + each.flatten()[:1].sum() for k, each in enumerate(tracked)
        ).backward()
        return [(it.dtype, it.tolist()) for it in (*results, *stores.values(), arguments["w"].grad)]
