"""The exceptions that the native half raises beside Python's own."""


class DtypeError(TypeError, BufferError):
    """For a dtype that does not fit, and that DLPack cannot describe either."""


class ShortOutputError(ValueError):
    """A result has more items than its destination."""

    def __init__(self, message: str, needed: int = 0) -> None:
        super().__init__(message)
        self.needed = needed


def refuse_gradients() -> None:
    raise RuntimeError(
        "a tensor requires gradients, but a call with a destination is not differentiated: leave "
        "the destination out, or make the call under torch.no_grad()"
    )
