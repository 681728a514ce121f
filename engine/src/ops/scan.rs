//! Scans, plain and by key.

use restride_kernels::sequence::{MAX_ITEM, Scan, Start};

use crate::base::error::Error;
use crate::exec::call::Call;
use crate::exec::functions::erased::{AnyOperator, AnyTest, HostTwins};
use crate::exec::stream::Backend;
use crate::memory::view::{AnyInOut, Untyped, View};

/// The operator and the initial value must be of the items' type, and the equality of the keys'.
pub fn scan(
    items: &mut AnyInOut<'_>,
    operator: &AnyOperator<'_>,
    (start, initial_bytes): (Start, &[u8]),
    keys: Option<(&View<'_, Untyped>, &AnyTest<'_>)>,
    backend: Backend<'_>,
) -> Result<(), Error> {
    let (keys, equality) = keys.unzip();
    let mut call = Call::new(backend);
    let keys = keys.map(|keys| call.leases.read_column(keys)).transpose()?;
    let (values, output) = call.leases.in_out(items)?;
    if let Some(keys) = keys {
        Error::check_lengths(("keys", keys.len), ("values", values.len))?;
    }
    Error::check_lengths(("inputs", values.len), ("outputs", output.len))?;
    assert_eq!(values.item, operator.cuda.item.into());

    let mut initial = [0; MAX_ITEM];
    initial[..initial_bytes.len()].copy_from_slice(initial_bytes);
    let marking = equality.map(|equality| &equality.host as _);
    call.twins = HostTwins { marking, scanning: Some(&operator.host) };
    call.finish(&Scan {
        operator: (operator.cuda, operator.captures),
        equality: equality.map(|equality| (equality.cuda, equality.captures)),
        start,
        initial,
        keys: keys.unwrap_or_default(),
        values,
        output,
    })
}
