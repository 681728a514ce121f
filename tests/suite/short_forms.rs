//! The short ways in and out: views from shapes, dense results, closures and plain counts.

use ndarray::{Array2, ArrayD, IxDyn, array};
use restride::functions::{Max, Sum};
use restride::layout::Region;
use restride::{
    Buffer, BufferMut, Error, Host, Indexing, Place, Scan, Target, View, ViewMut, copy,
    copy_indexed, explain, in_place, reduce_by_key, scan, select_if,
};
use restride_tests::machine::Machine;
use restride_tests::on_every_machine;

#[test]
fn a_view_from_a_shape_becomes_a_vector() -> Result<(), Error> {
    let (items, host) = (Vec::from_iter(0..12), Host::new());
    let matrix = View::from_shape(&items, [3, 4])?;
    assert_eq!((matrix.shape(), matrix.strides(), matrix.len()), (&[3, 4][..], &[4, 1][..], 12));
    assert_eq!(matrix.clone().diagonal(0, 1)?.to_vec(&host)?, [0, 5, 10]);
    let corner = matrix.crop(&Region::new([1..3, 0..4]))?.split(1, [2, 2])?.select(1, 1)?;
    assert_eq!(corner.permute([1, 0])?.unsqueeze(0)?.to_vec(&host)?, [6, 10, 7, 11]);
    assert_eq!(View::from_shape(&[true; 0], [0, 5])?.to_vec(&host)?, [true; 0]);
    Ok(())
}

#[test]
fn a_shape_must_have_all_of_its_buffer() {
    let (mut room, host) = ([9; 4], Host::new());
    assert!(matches!(View::from_shape(&[0; 4], [5]), Err(Error::OutOfBounds { .. })));
    let message = View::from(&[1; 3]).copy_to(&mut room, &host).unwrap_err().to_string();
    assert!(message.contains("3 elements in the shape but 4 in the buffer"), "{message}");
    assert_eq!(room, [9; 4]);
    let vast = View::from(&[0_u64]).broadcast([1 << 62]).unwrap();
    assert_eq!(vast.to_vec(&host), Err(Error::OutOfMemory));
}

#[test]
fn closures_select_and_fold_on_the_host() -> Result<(), Error> {
    let (items, host, least) = (Vec::from_iter(0..1_000_000_u32), Host::new(), 10);
    let (mut kept, mut count) = (vec![0; 400_000], 0);
    select_if((&items, &mut kept), |item| item % 3 == 0 && item > least, &mut count, &host)?;
    assert_eq!(kept[..count as usize], Vec::from_iter((12..1_000_000).step_by(3)));
    scan(in_place(&mut kept), |first, _| first, Scan::Inclusive, &host)?;
    assert!(kept.iter().all(|&item| item == 12));

    let (mut firsts, mut largest) = ([0; 2], [0; 2]);
    let (keys, values) = ((&[10, 13, 27], &mut firsts), (&[4, 5, 6], &mut largest));
    reduce_by_key(keys, |a, b| a / 10 == b / 10, values, i32::max, &mut count, &host)?;
    assert_eq!((firsts, largest, count), ([10, 27], [5, 6], 2));
    Ok(())
}

#[test]
fn a_gpu_refuses_a_closure_and_a_count_on_the_host() {
    let gpu = Place::Gpu(0);
    let items = || (Buffer::<u32>::placeholder(gpu, 99), BufferMut::placeholder(gpu, 99));
    let refusal = explain(&Target::h100(), |on| scan(items(), |a, b| a ^ b, Scan::Inclusive, on))
        .unwrap_err();
    assert!(
        matches!(refusal, Error::Invalid { .. })
            && refusal.to_string().contains("only on the host")
    );
    let refusal = explain(&Target::h100(), |on| {
        restride::unique(items(), restride::functions::Equal, &mut 0, on)
    });
    assert!(matches!(refusal, Err(Error::WrongPlace { .. })), "{refusal:?}");
}

#[test]
fn a_plain_count_refuses_an_output_that_is_too_short() {
    let (mut kept, mut count) = ([0; 2], 0);
    let outcome = select_if((&[1, 2, 3], &mut kept), |_| true, &mut count, &Host::new());
    assert!(matches!(outcome, Err(Error::OutputTooShort { needed: 3, len: 2, .. })), "{outcome:?}");
    assert_eq!((kept, count), ([1, 2], 3));
}

fn usize_is_a_number(machine: &dyn Machine, _: ()) {
    let (mut index, letters) =
        (machine.upload(bytemuck::cast_slice(&[1_usize, 0, 1]), 0), machine.upload(b"abc", 0));
    let mut picked = machine.upload(&[0; 3], 0);
    scan(in_place(index.buffer_mut::<usize>()), Sum, Scan::Inclusive, machine).unwrap();
    scan(in_place(index.buffer_mut::<usize>()), Max, Scan::Inclusive, machine).unwrap();
    let (src, dst) = (View::from(letters.buffer::<u8>()), ViewMut::from(picked.buffer_mut()));
    copy_indexed(&[src], &mut [dst], Indexing::new().src(index.buffer::<usize>(), 1), machine)
        .unwrap();
    assert_eq!(picked.download::<u8>(), b"bbc");
}
on_every_machine!(usize_is_a_number, host: (), emulator: (), gpu: ());

#[test]
fn ndarrays_are_taken_by_reference() -> Result<(), Error> {
    let (input, mut output) =
        (array![[1, 2], [3, 4]].into_dyn(), Array2::zeros((2, 2)).reversed_axes());
    copy((&input).try_into()?, (&mut output).into(), &Host::new())?;
    assert_eq!(View::from(&output.t()).to_vec(&Host::new())?, [1, 3, 2, 4]);
    assert!(ViewMut::try_from(&mut ArrayD::<u8>::zeros(IxDyn(&[1; 65]))).is_err());
    assert!(ViewMut::from(&mut Array2::<u8>::zeros((0, 1 << 62))).is_empty());
    Ok(())
}
