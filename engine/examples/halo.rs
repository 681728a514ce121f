//! A halo exchange on a periodic grid. One call packs the 26 faces, edges and corners into a message,
//! and one unpacks a message into the ghost cells. With several ranks each piece would go to a
//! neighbour between the two. It runs on the first GPU, or on the host if there is none.
//!
//!     cargo run --release --example halo

use restride::{Buffer, BufferMut, Error, Host, Stream, View, ViewMut, copy_many};

/// The cells of a side without its ghosts, and the depth of those.
const INNER: usize = 60;
const DEPTH: usize = 2;
const SIDE: usize = INNER + 2 * DEPTH;
const MESSAGE: usize = SIDE.pow(3) - INNER.pow(3);

/// The grid's boxes in the order of the neighbours, without the middle one. `thirds` cuts one axis.
fn boxes<V>(grid: V, thirds: impl Fn(V, usize) -> Result<[V; 3], Error>) -> Result<Vec<V>, Error> {
    let mut boxes = vec![grid];
    for axis in 0..3 {
        let cut: Result<Vec<_>, _> = boxes.into_iter().map(|part| thirds(part, axis)).collect();
        boxes = cut?.into_iter().flatten().collect();
    }
    boxes.remove(13);
    Ok(boxes)
}

/// The cells that the neighbours need go to the message, one box after the other.
fn pack(
    grid: Buffer<'_, f64>,
    message: BufferMut<'_, f64>,
    stream: &impl Stream,
) -> Result<(), Error> {
    let grid = View::from_shape(grid, [SIDE; 3])?;
    // The neighbour above takes our last cells for its first ghosts.
    let srcs = boxes(grid, |part, axis| {
        let cells = |start, len| part.clone().slice(axis, start..start + len);
        Ok([cells(INNER, DEPTH)?, cells(DEPTH, INNER)?, cells(DEPTH, DEPTH)?])
    })?;
    let (mut dsts, mut rest) = (Vec::new(), ViewMut::from(message));
    for src in &srcs {
        let piece;
        (piece, rest) = rest.split_at(0, src.layout().len())?;
        dsts.push(piece.reshape(src.layout().shape())?);
    }
    copy_many(&srcs, &mut dsts, stream)
}

fn unpack(
    message: Buffer<'_, f64>,
    grid: BufferMut<'_, f64>,
    stream: &impl Stream,
) -> Result<(), Error> {
    let grid = ViewMut::from_shape(grid, [SIDE; 3])?;
    let mut dsts = boxes(grid, |part, axis| {
        let (first, rest) = part.split_at(axis, DEPTH)?;
        let (middle, last) = rest.split_at(axis, INNER)?;
        Ok([first, middle, last])
    })?;
    let (mut srcs, mut start, message) = (Vec::new(), 0, View::from(message));
    for dst in &dsts {
        let end = start + dst.layout().len();
        srcs.push(message.clone().slice(0, start..end)?.reshape(dst.layout().shape())?);
        start = end;
    }
    copy_many(&srcs, &mut dsts, stream)
}

fn main() -> Result<(), Error> {
    let indices = |k: usize| [k / SIDE / SIDE, k / SIDE % SIDE, k % SIDE];
    let periodic =
        |k| indices(k).iter().fold(0, |cell, i| cell * INNER + (i + INNER - DEPTH) % INNER) as f64;
    let is_ghost = |k| indices(k).iter().any(|i| !(DEPTH..DEPTH + INNER).contains(i));
    let mut grid: Vec<_> =
        (0..SIDE.pow(3)).map(|k| if is_ghost(k) { f64::NAN } else { periodic(k) }).collect();

    match restride::cuda::open(0) {
        Ok(context) => {
            let stream = context.default_stream();
            let (mut on_gpu, mut message) =
                (stream.clone_htod(&grid)?, stream.alloc_zeros(MESSAGE)?);
            pack((&on_gpu).into(), (&mut message).into(), &stream)?;
            unpack((&message).into(), (&mut on_gpu).into(), &stream)?;
            grid = stream.clone_dtoh(&on_gpu)?;
        }
        Err(error) => {
            println!("running on the host: {error}");
            let mut message = vec![0.0; MESSAGE];
            pack((&grid).into(), (&mut message).into(), &Host::new())?;
            unpack((&message).into(), (&mut grid).into(), &Host::new())?;
        }
    }
    assert!(grid.iter().enumerate().all(|(k, &cell)| cell == periodic(k)));
    println!("all {MESSAGE} ghost cells have the values of their periodic images");
    Ok(())
}
