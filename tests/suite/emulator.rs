//! The emulator and the generator together find the bugs that are planted for them.

use restride_tests::case::Case;
use restride_tests::emulator::Emulator;
use restride_tests::recipe::Recipe;
use restride_tests::search;

/// Asserts that the bug shows as `symptom`, and shrinks to a small case that is printed as a line.
fn assert_found(header: &str, right: &str, wrong: &str, symptom: &str) {
    let emulator = Emulator::new().with_bug(header, right, wrong);
    // Other kernels would only take time to compile.
    let kernel = format!(
        "copy_kernel={}",
        header.trim_start_matches("copy/").trim_end_matches(".cuh").replace("strided", "generic")
    );
    let property = |recipe: &Recipe| recipe.case().check(&emulator, &kernel.parse().unwrap());
    let report = search(500, property).expect_err("the bug should be found");
    assert!(report.contains(symptom), "{report}");
    let line = report.lines().find(|line| line.starts_with('{')).unwrap();
    assert!(
        Case::parse_all(line).all(|case| case.shape.iter().product::<usize>() < 200),
        "{report}"
    );
}

#[test]
fn an_off_by_one_is_found() {
    let (right, wrong) = ("thread_group.size, p.words - 1", "thread_group.size, p.words");
    assert_found("copy/strided.cuh", right, wrong, "outside the buffers");
}

#[test]
fn a_missing_barrier_is_found() {
    let (right, wrong) = ("await_copies();\n    sync_block();", "await_copies();");
    assert_found("copy/transpose.cuh", right, wrong, "the destination has");
}

#[test]
fn a_missing_wait_for_copies_is_found() {
    assert_found("copy/transpose.cuh", "await_copies();", "", "the destination has");
}

#[test]
fn a_missing_wait_for_the_previous_grid_is_found() {
    assert_found("copy/memcpy.cuh", "thread_group.await_turn();", "", "before the previous grid");
}

#[test]
fn a_misalignment_is_found() {
    assert_found("copy/memcpy.cuh", " - i64(dst % SECTOR)", "", "misaligned");
}

#[test]
fn a_field_that_differs_from_its_twin_is_found() {
    let line = r#"{"name":"","elem":1,"shape":[9],"src_strides":[1],"dst_strides":[1],"src_offset":0,"dst_offset":0}"#;
    let case = Case::parse_all(line).next().unwrap();
    let memcpy = "copy_kernel=memcpy".parse().unwrap();
    for (header, right, wrong, symptom) in [
        ("core/types.cuh", "Address src, dst;", "Address dst, src;", "src differs from its twin"),
        ("core/index.cuh", "u64 shift;", "u32 shift;", "to_row.shift differs from its twin"),
    ] {
        let report = case.check(&Emulator::new().with_bug(header, right, wrong), &memcpy);
        assert!(report.as_ref().is_err_and(|report| report.contains(symptom)), "{report:?}");
    }
}
