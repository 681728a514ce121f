"""How much a large matrix product slows while a KV cache is offloaded beside it, by PyTorch."""

import torch

import restride

SIDE, LAYERS, BLOCKS, PRODUCTS = 8192, 80, 256, 20


def main() -> None:
    a, b = torch.randn(2, SIDE, SIDE, dtype=torch.bfloat16, device="cuda")
    caches = [*torch.zeros(LAYERS, 2 * BLOCKS, 16, 8, 128, dtype=torch.bfloat16, device="cuda")]
    pinned = [*torch.empty(LAYERS, BLOCKS, 16, 8, 128, dtype=torch.bfloat16, pin_memory=True)]
    blocks, side = torch.randperm(2 * BLOCKS, device="cuda")[:BLOCKS], torch.cuda.Stream()
    start, end, first, last = (torch.cuda.Event(enable_timing=True) for _ in range(4))

    torch.matmul(a, b)
    print(f"{'max_sms':>8}{'product, ms':>14}{'offload, GB/s':>16}")
    for max_sms in ("off", 1, 2, 4, 8, None):
        # A call with an array on the host waits, and the replay of a graph does not.
        graph, offloads = torch.cuda.CUDAGraph(), 0 if max_sms == "off" else 4
        if not isinstance(max_sms, str):
            with torch.cuda.graph(graph):
                restride.copy_indexed(caches, pinned, src_index=blocks, max_sms=max_sms)
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            first.record()
            for _ in range(offloads):
                graph.replay()
            last.record()
        start.record()
        for _ in range(PRODUCTS):
            torch.matmul(a, b)
        end.record()
        torch.cuda.synchronize()
        rate = offloads * LAYERS * pinned[0].nbytes / 1e6 / max(first.elapsed_time(last), 1e-9)
        print(f"{max_sms!s:>8}{start.elapsed_time(end) / PRODUCTS:14.3f}{rate:16.1f}")


if __name__ == "__main__":
    main()
