"""The operators that write a part of their destination, and leave the rest as it was.

PyTorch's compiler gets an operator's writes through a view wrong if the view's base has an offset
or its sizes are symbols, and copies the whole base if the view has another dtype. So
`restride::write` passes on the base of each view, with a description from which
`restride::write_bases` makes the view again.
"""

import gc
import weakref
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.functional_tensor import FunctionalTensor

from .arguments import form_of, packed, place_in, unpacked
from .eager import PROFILED
from .operators import LIBRARY, call_operator, check_no_tangents

aten = torch.ops.aten
_ALLOCATORS = [aten.empty, aten.empty_like, aten.empty_permuted, aten.empty_strided]
_ALLOCATORS += [aten.new_empty, aten.new_empty_strided]
# The operators whose result may be no more than a copy of their argument.
_COPIERS = [aten.clone, aten.copy, aten._to_copy, aten.cat, aten.constant_pad_nd, aten.repeat]
# For each storage that is being traced, the tensor of which all its others are views.
_ROOTS: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def call_writer(name: str, written: list[Any], results: list[Any], *arguments: Any) -> None:
    """Calls the native function of this name. `written` are among its arguments.

    If the call overwrites them whole, `results` may be what they will hold.
    """
    tensors: list[Any] = []
    integers: list[int] = []
    packed(written, tensors, integers)
    count, form = len(tensors), form_of(arguments, tensors, integers)
    results = results if count == len(written) else []
    torch.ops.restride.write(name, tensors[:count], results, tensors[count:], integers, form)


def _storage_of(traced: Any) -> int:
    return int(traced.elem.untyped_storage()._cdata)


def _base_of(tensor: Any) -> Any:
    base = tensor if tensor._base is None else tensor._base
    if not isinstance(base, FunctionalTensor) or base.is_base_tensor():
        return base
    # PyTorch links no base to a view of another dtype, a detached one, or one in inference mode.
    if _storage_of(base) not in _ROOTS:
        for other in gc.get_referrers(FunctionalTensor):
            if type(other) is FunctionalTensor and other.is_base_tensor():
                _ROOTS[_storage_of(other)] = other
    return _ROOTS.get(_storage_of(base), base)


def _described(view: Any, base: Any) -> tuple[Any, ...] | None:
    """The arguments of `_view_of`, after the base."""
    if view is base:
        return None
    # While tracing, a write moves a tensor to new memory. Only a new view of it says where it lies.
    view, base = aten.alias(view), aten.alias(base)
    offset = view.storage_offset() * view.itemsize - base.storage_offset() * base.itemsize
    return [*base.stride()], view.dtype, [*view.shape], [*view.stride()], offset


def _view_of(
    base: Any, planned: list[int], dtype: Any, shape: list[int], strides: list[int], offset: int
) -> Any:
    """`planned` are the strides that the base must have, and `offset` counts bytes from it."""
    start, rest = divmod(base.storage_offset() * base.itemsize + offset, dtype.itemsize)
    axes = zip(base.shape, base.stride(), planned, strict=True)
    if rest or any(extent > 1 and own != other for extent, own, other in axes):
        raise RuntimeError("the compiler has laid a destination out otherwise than it was traced")
    return base.new_empty(0, dtype=dtype).set_(base.untyped_storage(), start, shape, strides)


def _maker_of(base: Any) -> Any:
    """The operator that has made a tensor's present contents, in the graph that is being traced."""
    from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot

    if (mode := get_proxy_mode()) is None or not isinstance(base, FunctionalTensor):
        return None
    torch._sync(base.elem)
    slot = get_proxy_slot(torch._from_functional_tensor(base.elem), mode.tracer, None)
    node = slot and slot.proxy.node
    while node and node.target is aten.permute.default:
        node = node.args[0]
    return node and getattr(node.target, "overloadpacket", None)


def _is_new(dst: Any) -> bool:
    """Whether the graph has just allocated it, so that nothing has read or written its memory."""
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    base = _base_of(dst)
    is_whole = base.dtype == dst.dtype and statically_known_true(base.numel() == dst.numel())
    return bool(is_whole) and _maker_of(base) in _ALLOCATORS


def _write(
    name: str,
    written: list[Any],
    results: list[Any],
    read: list[Any],
    integers: list[int],
    form: str,
) -> None:
    # Inductor fuses PyTorch's `copy_` into its neighbours. But where memory is in use, it has moved
    # reads of that memory after the write.
    if results and all(map(_is_new, written)):
        for dst, result in zip(written, results, strict=True):
            dst.copy_(result)
        return
    check_no_tangents(written + read)
    bases: list[Any] = []
    for tensor in written:
        place_in(bases, _base_of(tensor))
    for base in bases:
        if _maker_of(base) in _COPIERS:
            # Inductor drops such a copy, and copies its source again to write to it. It then loses
            # the source's offset. It leaves a copy of ours alone.
            base.copy_(call_operator("copy", base, "C", None, None))
    views: list[Any] = []
    for tensor in written + read:
        base = _base_of(tensor)
        is_written = any(known is base for known in bases)
        views.append((place_in(bases, base), _described(tensor, base)) if is_written else tensor)
    others: list[Any] = []
    integers = [*integers]
    views_form = packed(views, others, integers)
    torch.ops.restride.write_bases(name, bases, others, integers, views_form, form)


def _write_bases(
    name: str, bases: list[Tensor], others: list[Tensor], integers: list[int], views: str, form: str
) -> None:
    """Each of `views` is one of the other tensors, or the place of a base and a description."""
    written = {base.untyped_storage().data_ptr() for base in bases}

    def tensor_of(view: Any) -> Any:
        if isinstance(view, tuple):
            place, description = view
            return _view_of(bases[place], *description) if description else bases[place]
        # The compiler drops a clone that is only read, even if this call writes the original.
        return view.clone() if view.untyped_storage().data_ptr() in written else view

    tensors = [*map(tensor_of, unpacked(views, others, integers))]
    with torch.no_grad():
        getattr(PROFILED, name)(*unpacked(form, tensors, integers))


LIBRARY.define(
    "write(str name, Tensor(a!)[] written, Tensor[] results, Tensor[] read, SymInt[] integers, "
    "str form) -> ()"
)
LIBRARY.impl("write", _write, "CompositeImplicitAutograd")
torch.library.custom_op("restride::write_bases", _write_bases, mutates_args=["bases"])
