//! The laws of an exchange between ranks.

use std::collections::VecDeque;

use itertools::Itertools;
use restride_layout::Placement::{Replicate, Shard};
use restride_layout::{Exchange, LayoutError, Region, Transfer};

fn indices(region: &Region) -> impl Iterator<Item = Vec<usize>> + use<> {
    region.ranges().to_vec().into_iter().multi_cartesian_product()
}

fn has(region: &Region, index: &[usize]) -> bool {
    region.ranges().iter().zip_eq(index).all(|(range, i)| range.contains(i))
}

/// The indices of a message, in the order in which they travel.
fn message(transfers: &[Transfer], peer: usize) -> Vec<Vec<usize>> {
    transfers.iter().filter(|it| it.peer() == peer).flat_map(|it| indices(it.region())).collect()
}

fn plans(held: &[Region], wanted: &[Region]) -> Vec<Result<Exchange, LayoutError>> {
    (0..held.len()).map(|rank| Exchange::new(held, wanted, rank)).collect()
}

fn for_random_boxes(law: impl Fn(&[Region], &[Region], &mut fastrand::Rng)) {
    let rng = &mut fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let shape = (0..rng.usize(..4)).map(|_| rng.usize(1..9)).collect_vec();
        let most = rng.choice([1, 3, 6, 64]).unwrap();
        let (ranks, mut boxes) = (rng.usize(1..=most), [vec![], vec![]]);
        for (side, _) in (0..2).cartesian_product(0..ranks) {
            let any = Region::new(shape.iter().map(|&n| {
                rng.usize(..n).min(rng.usize(..n))..rng.usize(..=n).max(rng.usize(..=n))
            }));
            let replica = boxes[side].last().filter(|_| rng.u8(..4) == 0).cloned();
            boxes[side].push(replica.unwrap_or(any));
        }
        if rng.bool() {
            boxes[0][rng.usize(..ranks)] = Region::new(shape.iter().map(|&n| 0..n));
        }
        law(&boxes[0], &boxes[1], rng);
    }
}

#[test]
fn each_wanted_element_arrives_once_and_no_other_is_sent() {
    for_random_boxes(|held, wanted, _| {
        let plans = plans(held, wanted);
        let is_held = |index: &Vec<usize>| held.iter().any(|region| has(region, index));
        if !wanted.iter().flat_map(indices).all(|index| is_held(&index)) {
            let error = plans.into_iter().map(Result::unwrap_err).all_equal_value().unwrap();
            let LayoutError::NotHeld { rank, region, .. } = error else { panic!("{error}") };
            assert!(
                indices(&Region::new(region)).all(|it| has(&wanted[rank], &it) && !is_held(&it))
            );
            return;
        }
        let plans = plans.into_iter().map(Result::unwrap).collect_vec();
        for (rank, plan) in plans.iter().enumerate() {
            let mut arrived = vec![];
            for (peer, other) in plans.iter().enumerate() {
                let received = message(plan.receives(), peer);
                assert_eq!(received, message(other.sends(), rank));
                assert!(received.iter().all(|it| has(&held[peer], it) && !has(&held[rank], it)));
                assert_eq!(plan.recv_counts()[peer], received.len());
                arrived.extend(received);
            }
            arrived.extend(plan.kept().into_iter().flat_map(indices));
            assert!(arrived.into_iter().sorted().eq(indices(&wanted[rank])));
        }
    });
}

/// A rank's round ends only when each of its peers has come to the matching one.
#[test]
fn rounds_are_bounded_and_never_wait_for_ever() {
    for_random_boxes(|held, wanted, rng| {
        let Ok(plans) = plans(held, wanted).into_iter().collect::<Result<Vec<_>, _>>() else {
            return;
        };
        let most = rng.choice([1, 5, 30, 200]).unwrap();
        let mut queues = plans.iter().map(|plan| VecDeque::from(plan.rounds(most))).collect_vec();
        for (plan, rounds) in plans.iter().zip(&queues) {
            let totals = rounds.iter().flat_map(|it| [it.send_counts(), it.recv_counts()]);
            assert!(totals.into_iter().all(|counts| counts.iter().sum::<usize>() <= most));
            assert!(rounds.iter().filter_map(Exchange::kept).eq(plan.kept()));
            for peer in plan.sends().iter().map(Transfer::peer).dedup() {
                let sent = rounds.iter().flat_map(|round| message(round.sends(), peer));
                assert!(sent.eq(message(plan.sends(), peer)));
            }
        }
        while queues.iter().any(|queue| !queue.is_empty()) {
            let mut ready = queues.iter().map(|queue| !queue.is_empty()).collect_vec();
            let is_met = |rank: usize, ready: &[bool]| {
                let own = &queues[rank][0];
                own.sends().iter().chain(own.receives()).map(Transfer::peer).dedup().all(|peer| {
                    ready[peer]
                        && message(own.sends(), peer) == message(queues[peer][0].receives(), rank)
                        && message(own.receives(), peer) == message(queues[peer][0].sends(), rank)
                })
            };
            while let Some(waiting) =
                (0..ready.len()).find(|&rank| ready[rank] && !is_met(rank, &ready))
            {
                ready[waiting] = false;
            }
            assert!(ready.contains(&true), "every rank waits");
            queues.iter_mut().zip(ready).filter(|it| it.1).for_each(|it| _ = it.0.pop_front());
        }
    });
}

#[test]
fn replicas_share_the_sending() {
    let held = Region::of_mesh(&[6, 100], &[3, 2], &[Replicate, Shard(0)]).unwrap();
    let mut wanted = vec![Region::new([0..0, 0..0]); 6];
    wanted[0] = Region::new([0..6, 0..100]);
    assert_eq!(Exchange::new(&held, &wanted, 0).unwrap().recv_counts(), [0, 100, 0, 100, 0, 100]);
}

#[test]
fn a_mesh_cuts_as_dtensor_does() {
    let ranges = |extent, mesh: &[usize]| {
        let boxes = Region::of_mesh(&[extent], mesh, &vec![Shard(0); mesh.len()]).unwrap();
        boxes.iter().map(|region| region.ranges()[0].clone()).collect_vec()
    };
    assert_eq!(ranges(5, &[4]), [0..2, 2..4, 4..5, 5..5]);
    assert_eq!(ranges(5, &[2, 2]), [0..2, 2..3, 3..4, 4..5]);
    assert!(Region::of_mesh(&[5], &[2], &[Shard(1)]).is_err());
    assert!(Region::of_mesh(&[5], &[0], &[Replicate]).is_err());
}

#[test]
fn boxes_that_cross_without_end_are_refused() {
    let slab =
        |k: usize| Region::new((0..8).map(|axis| if axis == k % 8 { k..k + 1 } else { 0..200 }));
    let (held, wanted) = ((0..200).map(slab).collect_vec(), (0..200).map(slab).collect_vec());
    assert!(
        Exchange::new(&held, &wanted, 0)
            .unwrap_err()
            .to_string()
            .contains("cross in too many ways")
    );
}
