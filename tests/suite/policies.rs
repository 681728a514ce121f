//! Every value that a policy accepts gives right results.

use restride::functions::{Equal, Sum};
use restride::{Policy, Scan};
use restride_tests::case::Case;
use restride_tests::column::Draw;
use restride_tests::machine::Machine;
use restride_tests::on_every_machine;

use crate::scan::check_scan;
use crate::select::{check_decoding, check_equal_runs};

const CASES: &str = r#"{"name":"odd","elem":2,"shape":[131,7,61],"src_strides":[1,131,917],"dst_strides":[427,61,1],"src_offset":0,"dst_offset":1}
{"name":"rows","elem":1,"shape":[9,700],"src_strides":[703,1],"dst_strides":[701,1],"src_offset":5,"dst_offset":0}"#;

fn extreme_settings(machine: &dyn Machine, _: ()) {
    let default = Policy::default().to_string();
    for (name, _) in default.split(',').filter_map(|setting| setting.split_once('=')) {
        let values =
            [0, 1, 32, 100, 120, 200, 512, usize::MAX].map(|value| format!("{name}={value}"));
        let accepted: Vec<_> =
            values.into_iter().filter(|text| text.parse::<Policy>().is_ok()).collect();
        for setting in accepted.first().into_iter().chain(accepted.last()) {
            let mut draw = Draw::new(3000, 3);
            draw.settings = format!("search_bytes=0,ragged_bytes=0,{setting}");
            let items = draw.runs(&mut draw.rng(), |rng| rng.u8(..));
            let copies =
                Case::parse_all(CASES).try_for_each(|case| case.check(machine, &draw.policy()));
            let runs = check_equal_runs::<_, u32>(machine, &draw, &items);
            let (keys, input) = (Some((&items[..], Equal)), (&items[..], Scan::Inclusive));
            let scan = check_scan(machine, &draw, keys, input, (Sum, u8::wrapping_add));
            let decoded = check_decoding::<1, u32>(machine, &draw, &[3, 0, 70].repeat(4));
            assert_eq!(copies.and(runs).and(scan).and(decoded), Ok(()), "{setting}");
        }
    }
}
on_every_machine!(extreme_settings, host: (), emulator: (), gpu: ());

/// The transpose kernel's offsets into shared memory have 16 bits.
fn no_policy_makes_a_tile_too_large(machine: &dyn Machine, _: ()) {
    let line = r#"{"name":"","elem":1,"shape":[601,599],"src_strides":[1,601],"dst_strides":[599,1],"src_offset":0,"dst_offset":0}"#;
    let huge = usize::MAX;
    let policy = format!(
        "tile_bytes={huge},least_tile_bytes={huge},whole_percent=200,halo_percent=100,ragged_bytes=0"
    );
    assert_eq!(
        Case::parse_all(line).try_for_each(|case| case.check(machine, &policy.parse().unwrap())),
        Ok(())
    );
}
on_every_machine!(no_policy_makes_a_tile_too_large, host: (), emulator: (), gpu: ());
