//! Ranks that reshard: around a wire of the test's own, over a fake NCCL, and over the real one.

use std::cell::RefCell;
use std::process::Command;
use std::sync::mpsc::{Receiver, Sender, channel};

use cudarc::nccl::{Comm, Id};
use half::bf16;
use itertools::Itertools;
use restride::backend::{Message, Wire};
use restride::layout::Placement::{Replicate, Shard};
use restride::layout::Region;
use restride::{
    Buffer, BufferMut, CopyKernel, Error, F8E4M3, Host, Layout, Reshard, Target, Tuned, View,
    ViewMut,
};
use restride_tests::column::{Column, Draw, addresses};
use restride_tests::driver::with_fake_driver;
use restride_tests::emulator::Emulator;
use restride_tests::machine::{Machine, gpu};
use restride_tests::on_every_machine;

const SHAPE: [usize; 3] = [37, 22, 3];
const RANKS: usize = 4;

/// The boxes before and after: rows to columns, uneven shards, replicas, 4 ranks to 2, and halos.
fn jobs() -> Vec<[Vec<Region>; 2]> {
    let mesh = |mesh: &[usize], placements: &[_]| {
        let mut boxes = Region::of_mesh(&SHAPE, mesh, placements).unwrap();
        boxes.resize(RANKS, Region::new([0..0, 0..0, 0..0]));
        boxes
    };
    let (rows, grid) = (mesh(&[4], &[Shard(0)]), mesh(&[2, 2], &[Shard(0), Shard(1)]));
    let with_halo = |own: &Region| {
        Region::new(
            own.ranges()
                .iter()
                .zip(SHAPE)
                .map(|(it, n)| it.start.saturating_sub(2)..n.min(it.end + 2)),
        )
    };
    let ghosts = grid.iter().map(with_halo).collect_vec();
    vec![
        [rows.clone(), mesh(&[4], &[Shard(1)])],
        [mesh(&[4], &[Shard(2)]), rows.clone()],
        [mesh(&[2, 2], &[Replicate, Shard(0)]), mesh(&[2, 2], &[Shard(1), Replicate])],
        [rows.clone(), mesh(&[2], &[Shard(1)])],
        [grid, ghosts.clone()],
        [ghosts, rows],
    ]
}

/// The numbers of a box. Each is exact in `bf16`.
fn numbers(region: &Region) -> Vec<f32> {
    let places = addresses(&Layout::row_major(SHAPE).unwrap().crop(region).unwrap());
    places.iter().map(|place| (place % 251) as f32).collect()
}

/// Ranks differ in their layouts.
fn shard<T: bytemuck::Pod>(
    machine: &dyn Machine,
    region: &Region,
    rank: usize,
    items: &[T],
) -> Column<T> {
    let mut draw = Draw::new(0, 1);
    draw.tidy = rank < 2;
    let (rng, order) =
        (&mut fastrand::Rng::with_seed(rank as u64), if rank == 3 { [2, 0, 1] } else { [0, 1, 2] });
    let layout = draw.layout(rng, &region.shape(), &order);
    draw.laid_out(machine, rng, layout, items)
}

fn packed_messages_unpack(machine: &dyn Machine, _: ()) {
    for [before, after] in jobs() {
        let plans =
            (0..RANKS).map(|rank| Reshard::new(&before, &after, rank).unwrap()).collect_vec();
        let srcs =
            (0..RANKS).map(|k| shard(machine, &before[k], k, &numbers(&before[k]))).collect_vec();
        let packed = plans.iter().zip(&srcs).map(|(plan, src)| {
            let mut send =
                machine.upload(&vec![0; 4 * plan.send_counts().iter().sum::<usize>()], 0);
            plan.pack(src.view(), send.buffer_mut(), machine).unwrap();
            let mut all = send.download::<f32>().into_iter();
            plan.send_counts()
                .iter()
                .map(|&count| all.by_ref().take(count).collect_vec())
                .collect_vec()
        });
        let messages = packed.collect_vec();
        for (rank, plan) in plans.iter().enumerate() {
            let arrived = messages.iter().flat_map(|from| from[rank].clone()).collect_vec();
            let recv = machine.upload(bytemuck::cast_slice(&arrived), 4);
            let mut dst = shard::<f32>(machine, &after[rank], rank, &[]);
            plan.unpack(srcs[rank].view(), recv.buffer(), dst.view_mut(), machine).unwrap();
            dst.holds("the shard", &numbers(&after[rank])).unwrap();
        }
    }
}
on_every_machine!(packed_messages_unpack, host: (), emulator: (), gpu: ());

/// One rank's part of every job, in a type that stays, one that narrows and one that widens.
fn run_all(
    machine: &dyn Machine,
    rank: usize,
    run: impl Fn(&Reshard, View<'_, restride::Untyped>, ViewMut<'_, restride::Untyped>),
) {
    for [before, after] in jobs() {
        let plan = Reshard::new(&before, &after, rank).unwrap();
        let (held, wanted) = (numbers(&before[rank]), numbers(&after[rank]));
        let singles = shard(machine, &before[rank], rank, &held);
        let halves = shard(
            machine,
            &before[rank],
            rank,
            &held.iter().copied().map(bf16::from_f32).collect_vec(),
        );
        for src in [singles.view().into_untyped(), halves.view().into_untyped()] {
            let mut dst = shard::<f32>(machine, &after[rank], rank, &[]);
            run(&plan, src, dst.view_mut().into_untyped());
            dst.holds("the shard", &wanted).unwrap();
        }
        let mut dst = shard::<F8E4M3>(machine, &after[rank], rank, &[]);
        run(&plan, halves.view().into_untyped(), dst.view_mut().into_untyped());
        dst.holds("the shard", &wanted.into_iter().map(F8E4M3::from_f32).collect_vec()).unwrap();
    }
}

const SHORT_ROUNDS: &str = "reshard_round_bytes=512";

/// A wire between threads. It moves its bytes as late as it may, and spoils what it will overwrite.
struct Channels {
    rank: usize,
    to: Vec<Sender<Vec<u8>>>,
    from: Vec<Receiver<Vec<u8>>>,
    started: RefCell<Vec<Message<u64>>>,
}

impl Channels {
    fn of_all_ranks() -> Vec<Self> {
        let new = |rank| Self { rank, to: vec![], from: vec![], started: RefCell::default() };
        let mut all = (0..RANKS).map(new).collect_vec();
        for (from, to) in (0..RANKS).cartesian_product(0..RANKS) {
            let (sender, receiver) = channel();
            all[from].to.push(sender);
            all[to].from.push(receiver);
        }
        all
    }

    /// # Safety
    ///
    /// The message must have been started, and not finished.
    unsafe fn bytes<'a>(message: &Message<u64>) -> &'a mut [u8] {
        // SAFETY: the host and the emulator both keep their memory on the host.
        unsafe { std::slice::from_raw_parts_mut(message.origin as *mut u8, message.bytes) }
    }
}

impl Wire for Channels {
    fn rank(&self) -> (usize, usize) {
        (self.rank, RANKS)
    }

    unsafe fn start(&self, messages: &[Message<u64>]) -> Result<(), Error> {
        // SAFETY: they are being started.
        messages
            .iter()
            .filter(|it| !it.is_sent)
            .for_each(|it| unsafe { Self::bytes(it) }.fill(0xff));
        assert!(self.started.replace(messages.into()).is_empty());
        Ok(())
    }

    fn finish(&self) -> Result<(), Error> {
        for message in self.started.take().iter().sorted_by_key(|message| !message.is_sent) {
            // SAFETY: it was started.
            let bytes = unsafe { Self::bytes(message) };
            match message.is_sent {
                true => self.to[message.peer].send(bytes.into()).unwrap(),
                false => bytes.copy_from_slice(&self.from[message.peer].recv().unwrap()),
            }
        }
        Ok(())
    }
}

fn threads_reshard_in_rounds<M: Machine>(machine: fn() -> M) {
    std::thread::scope(|scope| {
        for wire in Channels::of_all_ranks() {
            scope.spawn(move || {
                let machine = machine();
                for settings in ["", SHORT_ROUNDS] {
                    let stream = Tuned::new(&machine, settings.parse().unwrap());
                    run_all(&machine, wire.rank, |plan, src, dst| {
                        plan.run_over((src, dst), &wire, &stream).unwrap()
                    });
                }
            });
        }
    });
}

#[test]
fn threads_reshard_in_rounds_on_the_host() {
    threads_reshard_in_rounds(Host::new);
}

#[test]
fn threads_reshard_in_rounds_on_the_emulator() {
    threads_reshard_in_rounds(Emulator::new);
}

#[test]
fn scratch_is_bounded_and_contiguous_messages_need_none() {
    let explain = |before, after| {
        let [before, after] =
            [before, after].map(|it| Region::of_mesh(&[1 << 17; 2], &[8], &[it]).unwrap());
        let (target, layout) =
            (Target::h100(), |it: &Region| Layout::row_major(it.shape()).unwrap());
        let src =
            View::<u16>::new(Buffer::placeholder(target.place(), usize::MAX), layout(&before[1]));
        let dst =
            ViewMut::new(BufferMut::placeholder(target.place(), usize::MAX), layout(&after[1]));
        Reshard::new(&before, &after, 1)
            .unwrap()
            .explain(src.unwrap(), dst.unwrap(), &target)
            .unwrap()
    };
    assert!((1..=64 << 20).contains(&explain(Shard(0), Shard(1)).scratch_bytes()));
    let gather = explain(Shard(0), Replicate);
    let kernels = gather.steps().iter().filter(|step| step.kernel() != CopyKernel::Wire);
    assert_eq!((gather.scratch_bytes(), kernels.count()), (0, 1));
}

#[test]
fn a_source_that_would_be_overwritten_is_refused() {
    let [before, after] =
        [0, 1].map(|axis| Region::of_mesh(&[4, 4], &[4], &[Shard(axis)]).unwrap());
    let (mut items, wire) = ([7_u8; 4], Channels::of_all_ranks().remove(0));
    let (start, place) = (items.as_mut_ptr(), restride::Place::Host);
    // SAFETY: only the call uses the items.
    let (src, dst) =
        unsafe { (Buffer::from_raw(place, start, 4), BufferMut::from_raw(place, start, 4)) };
    let src = View::new(src, Layout::row_major([1, 4]).unwrap()).unwrap();
    let views = (src, ViewMut::new(dst, Layout::row_major([4, 1]).unwrap()).unwrap());
    let outcome = Reshard::new(&before, &after, 0).unwrap().run_over(views, &wire, &Host::new());
    assert!(matches!(outcome, Err(Error::Overlap { .. })));
    assert_eq!(items, [7; 4]);
}

#[test]
fn nccl_is_ordered_and_its_failures_are_errors() {
    with_fake_driver(&[&[]], |driver| {
        restride::cuda::load_nccl().unwrap();
        let (stream, [before, after]) = (gpu(), jobs().remove(0));
        let comm =
            Comm::from_rank(stream.context().new_stream().unwrap(), 1, RANKS, Id::uninit([0; 128]))
                .unwrap();
        let src = shard::<f32>(&stream, &before[1], 1, &[]);
        let mut dst = shard::<f32>(&stream, &after[1], 1, &[]);
        let plan = Reshard::new(&before, &after, 1).unwrap();

        // Rows are packed, and arrive where they belong. The rank's own part is copied meanwhile.
        plan.run(src.view(), dst.view_mut(), &comm, &stream).unwrap();
        let [pack, wire, own, free] = [3, 2, 1, 0].map(|back| driver.work_before_last(back));
        assert!(driver.follows(wire, pack) && !driver.follows(own, wire));
        assert!(driver.follows(free, wire));
        assert_eq!(["ncclSend", "ncclRecv", "ncclGroupEnd"].map(|it| driver.calls(it)), [3, 3, 1]);

        driver.fail_once("ncclRecv", 2);
        let outcome = plan.run(src.view(), dst.view_mut(), &comm, &stream);
        assert!(matches!(outcome, Err(Error::Nccl { code: 2, .. })));
        assert_eq!(driver.calls("ncclGroupStart"), driver.calls("ncclGroupEnd"));

        // The fake's other ranks all say 0.
        let outcome = plan.check(src.view(), dst.view_mut(), &comm, &stream);
        assert!(matches!(outcome, Err(Error::RanksDisagree { rank: 0, .. })));
        let outcome = Reshard::new(&before, &after, 2).unwrap().check(
            src.view(),
            dst.view_mut(),
            &comm,
            &stream,
        );
        assert!(matches!(outcome, Err(Error::PlanMismatch { .. })));
        assert_eq!(driver.calls("ncclAllGather"), 2);
    });
}

/// It starts itself again for each rank. NCCL lets them share a GPU if it takes them for machines.
#[test]
#[ignore = "needs a GPU and NCCL"]
fn four_processes_reshard_over_nccl_gpu() {
    restride::cuda::load_nccl().unwrap();
    let (Ok(rank), Ok(id)) = (std::env::var("NCCL_HOSTID"), std::env::var("RESTRIDE_NCCL_ID"))
    else {
        let id = Id::new().unwrap().internal().iter().join(",");
        let name = std::thread::current().name().unwrap().to_owned();
        let start = |rank: usize| {
            let mut child = Command::new(std::env::current_exe().unwrap());
            child.args(["--ignored", "--exact", &name]).env("RESTRIDE_NCCL_ID", &id);
            child.env("NCCL_HOSTID", rank.to_string()).spawn().unwrap()
        };
        let children = (0..RANKS).map(start).collect_vec();
        return assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    };
    let id = Id::uninit(id.split(',').map(|byte| byte.parse().unwrap()).collect_array().unwrap());
    let (stream, rank) = (gpu(), rank.parse().unwrap());
    let comm = Comm::from_rank(stream.context().new_stream().unwrap(), rank, RANKS, id).unwrap();
    for settings in ["", SHORT_ROUNDS] {
        let tuned = Tuned::new(&stream, settings.parse().unwrap());
        run_all(&stream, rank, |plan, src, mut dst| {
            plan.check(src.clone(), dst.reborrow(), &comm, &tuned).unwrap();
            plan.run(src, dst, &comm, &tuned).unwrap();
        });
    }
}
