//! The command line, as a user runs it.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// Runs in `folder`, and gives what was printed, or the message of a failure.
fn run(folder: &Path, arguments: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_layout-planner"));
    let output = command.current_dir(folder).args(arguments.split(' ')).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!err.contains("panicked"), "{err}");
    if output.status.success() { Ok(out) } else { Err(err) }
}

#[track_caller]
fn assert_refused(outcome: Result<String, String>, wanted: &str) {
    assert!(outcome.as_ref().is_err_and(|message| message.contains(wanted)), "{outcome:?}");
}

fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}");
    let width = (header.len() + 11).next_multiple_of(64) - 11;
    let length = (width as u16 + 1).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], format!("{header:width$}\n").as_bytes(), data].concat()
}

#[test]
fn explain_shows_the_passes_and_the_kernel() {
    let explain = |arguments: &str| run(Path::new("."), &format!("explain {arguments}"));
    let text = explain("(512,1,1024):(1,7,512) (512,1,1024) --dtype bf16").unwrap();
    for wanted in [
        "sort           2-byte  (1024,512):(512,1) -> (1024,512):(1,1024)",
        "transpose:",
        "tile ",
        "blocks of",
    ] {
        assert!(text.contains(wanted), "{text}");
    }
    for (layouts, kernel) in [("(99,99) (99,99)", "memcpy"), ("(99999):(9) (99999)", "generic")] {
        let json: Value =
            serde_json::from_str(&explain(&format!("{layouts} --json")).unwrap()).unwrap();
        assert_eq!(json["kernel"], kernel);
    }
    assert_refused(explain("(2,3) (3,2)"), "does not broadcast");
    assert_refused(explain("(2,3):(1 (2,3)"), "a layout looks like");
    assert_refused(explain("(2,3) (2,3):(0,1)"), "two elements at one address");
    assert_refused(explain("(2) (2) --dtype float"), "a number of bytes");
}

#[test]
fn explain_shows_the_route() {
    for (arguments, route, steps) in [
        ("(999,999):(1,999) (999,999) --dtype u8 --to bf16 --scale 0.5 --offset -1", "direct", 1),
        ("(6,4):(1,6) (2,12) --reshape", "direct", 1),
        ("(2,3):(1,2) (3,2):(1,3) --reshape", "scratch", 2),
        ("(99):(2) (99):(2)+1 --within", "direct", 1),
        ("(99) (99):(1)+1 --within", "scratch", 2),
        ("(99,999):(2000,1) (99,999) --src-memory pinned", "dma", 1),
        ("(99,9):(20,1) (99,9) --dst-memory pinned", "mapped", 1),
        ("(999,999):(1,999) (999,999) --src-memory pinned", "relayed", 2),
        ("(99,99) (99,99) --dst-memory pageable", "staged", 2),
    ] {
        let json = run(Path::new("."), &format!("explain --json {arguments}")).unwrap();
        let json: Value = serde_json::from_str(&json).unwrap();
        assert_eq!(json["route"], route, "{arguments}");
        assert_eq!(json["steps"].as_array().unwrap().len(), steps, "{arguments}");
    }
    let host = run(Path::new("."), "explain (99,99):(1,99) (99,99) --device host").unwrap();
    assert!(host.contains("register tiles"), "{host}");
    assert_refused(run(Path::new("."), "explain (2) (2) --dtype 3 --to f32"), "only numbers");
    assert_refused(run(Path::new("."), "explain (2) (2) --dtype c64 --to f32"), "lose a part");
}

#[test]
fn copy_converts_either_byte_order() {
    let folder = tempfile::tempdir().unwrap();
    let convert = |input: Vec<u8>, flags: &str| {
        fs::write(folder.path().join("in.npy"), input).unwrap();
        run(folder.path(), &format!("copy in.npy out.npy --device host {flags}"))?;
        Ok(fs::read(folder.path().join("out.npy")).unwrap())
    };
    let floats = [0.5_f32, 0.0, 149.0, -1.5].map(f32::to_le_bytes);
    for (descr, encode) in [("'<i2'", i16::to_le_bytes as fn(_) -> _), ("'>i2'", i16::to_be_bytes)]
    {
        let input = || npy(descr, false, "(2, 2)", [3, 300, 2, -1].map(encode).as_flattened());
        assert_eq!(
            convert(input(), "--permute 1,0 --dtype float32 --scale 0.5 --offset -1"),
            Ok(npy("'<f4'", false, "(2, 2)", floats.as_flattened()))
        );
        assert_eq!(
            convert(input(), "--dtype u8"),
            Ok(npy("'|u1'", false, "(2, 2)", &[3, 44, 2, 255]))
        );
    }
    let text = npy("'|S1'", false, "(1,)", b"a");
    assert_refused(convert(text, "--dtype f32").map(|_| String::new()), "cannot convert in.npy");
}

#[test]
fn copy_does_what_numpy_would() {
    let folder = tempfile::tempdir().unwrap();
    let fields = "[('a', '>u2'), ('', '|V1'), ('b', '<U1', (2,))]";
    for (descr, size) in [("'|u1'", 1), ("'>f8'", 8), ("'<M8[ns]'", 8), ("'|S3'", 3), (fields, 11)]
    {
        let data = |items: &[u8]| {
            items.iter().flat_map(|&item| (0..size).map(move |k| item + 10 * k)).collect::<Vec<_>>()
        };
        for (fortran, items) in [(false, [0, 1, 2, 3, 4, 5]), (true, [0, 3, 1, 4, 2, 5])] {
            fs::write(folder.path().join("in.npy"), npy(descr, fortran, "(2L, 3L)", &data(&items)))
                .unwrap();
            for (flags, shape, wanted) in [
                ("--permute -1,0", "(3, 2)", &[0, 3, 1, 4, 2, 5][..]),
                ("--order F", "(2, 3)", &[0, 3, 1, 4, 2, 5]),
                ("--permute 1,0 --flip -1 --slice ::-1,1:99", "(2, 2)", &[5, 2, 4, 1]),
                ("--slice ...,-1", "(2,)", &[2, 5]),
                ("--slice 1,None,0", "(1,)", &[3]),
                ("--slice 5:", "(0, 3)", &[]),
            ] {
                let report =
                    run(folder.path(), &format!("copy in.npy out.npy --device host {flags}"));
                assert!(report.unwrap().contains("on the host"));
                let wanted = npy(descr, flags.ends_with('F'), shape, &data(wanted));
                assert_eq!(
                    fs::read(folder.path().join("out.npy")).unwrap(),
                    wanted,
                    "{descr} {flags}"
                );
            }
        }
    }
}

#[test]
fn a_failed_copy_leaves_the_output_alone() {
    let folder = tempfile::tempdir().unwrap();
    let good = npy("'<i2'", false, "(2, 3)", &[0; 12]);
    let deep = format!("{}'<i2'{}", "[".repeat(9000), "]".repeat(9000));
    fs::write(folder.path().join("out.npy"), "precious").unwrap();
    for (input, flags, wanted) in [
        (&good[..good.len() - 1], "", "needs 12 bytes of data, but it has 11"),
        (&good[..20], "", "ends inside its header"),
        (b"PK\x03\x04 an archive", "", "unpack it first"),
        (&npy("'|O'", false, "(1,)", &[0; 8]), "", "Python objects"),
        (&npy(&deep, false, "(1,)", &[0; 2]), "", "nests over"),
        (&npy("'<i2'", false, "(-1,)", &[]), "", "tuple of extents"),
        (&npy("'<i2'", false, "(4294967296, 4294967296)", &[]), "", "overflows"),
        (&good, " --permute 0", "each of the 2 axes"),
        (&good, " --flip 1,-1", "names an axis twice"),
        (&good, " --slice ::0", "cannot be 0"),
        (&good, " --slice :,3", "index 3 is out of range"),
        (&good, " --slice :,:,:", "indexes 3 axes"),
    ] {
        fs::write(folder.path().join("in.npy"), input).unwrap();
        assert_refused(run(folder.path(), &format!("copy in.npy out.npy{flags}")), wanted);
    }
    assert_refused(run(folder.path(), "copy in.npy missing/out.npy"), "there is no folder");
    assert_eq!(fs::read(folder.path().join("out.npy")).unwrap(), b"precious");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

const CASE: &str = r#"{"name": "t", "elem": 3, "shape": [8, 4], "src_strides": [-1, 8], "dst_strides": [5, 1], "src_offset": 7, "dst_offset": 1}"#;

fn bench(file: &[u8]) -> Result<Vec<Value>, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cases.jsonl"), file).unwrap();
    let lines = run(folder.path(), "bench --device host --json --cases cases.jsonl")?;
    Ok(lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

#[test]
fn a_case_may_convert() {
    let with = |fields: &str| bench(CASE.replace("3,", &format!("4, {fields},")).as_bytes());
    let line = &with(r#""src_dtype": "f32", "dst_dtype": "BF16""#).unwrap()[0];
    assert_eq!((line["bytes"].as_u64(), line["verified"].as_bool()), (Some(96), Some(true)));
    for (fields, wanted) in [
        (r#""src_dtype": "f32""#, "give both"),
        (r#""src_dtype": "f32", "dst_dtype": "real""#, "is none of u8"),
        (r#""src_dtype": "f16", "dst_dtype": "f32""#, "elem must be 2"),
    ] {
        assert_refused(with(fields).map(|_| String::new()), wanted);
    }
}

#[test]
fn bench_verifies_or_skips_each_case() {
    let huge = CASE.replace("[5, 1]", "[5000000000000000, 1]");
    let lines = bench(format!("{CASE}\n{huge}").as_bytes()).unwrap();
    let fields =
        ["name", "device", "kernel", "bytes", "verified"].map(|field| lines[0][field].to_string());
    assert_eq!(fields.join(" "), r#""t" "host" "generic" 96 true"#);
    assert!(["seconds", "share_of_memcpy"].iter().all(|field| lines[0][field].is_f64()));
    assert!(lines[1]["skipped"].as_str().unwrap().contains("free on the host"));
}

#[test]
fn case_files_are_read_as_editors_save_them() {
    let windows = format!("\u{feff}{CASE}\r\n\r\n  {CASE}  \r\n");
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let noted = CASE.replace(": 3,", ": 3.0,\n\"note\": null,");
    let array = format!("# two cases\n[{CASE},\n{noted},]");
    for file in [windows.as_bytes(), &utf16, array.as_bytes()] {
        assert_eq!(bench(file).map(|lines| lines.len()), Ok(2));
    }
    for (from, to, wanted) in [
        ("src_offset", "src_ofset", "line 2: unknown field `src_ofset`"),
        ("[5, 1]", "[5]", "line 2: the destination: the shape has 2 extents"),
        ("[5, 1]", "[1, 1]", "two elements at one address"),
        (": 7", ": 6", "add 1 to its offset"),
        (": 3", ": 0", "at least 1 byte"),
        (": 3", ": \"3\"", "line 2: elem: invalid type"),
        ("[5, 1]", "[5, null]", "line 2: dst_strides[1]: invalid type"),
    ] {
        assert_refused(
            bench(format!("{CASE}\n{}", CASE.replace(from, to)).as_bytes()).map(|_| String::new()),
            wanted,
        );
    }
}

#[test]
fn other_operations_verify_too() {
    let operations = "unique,select,decode,batched,reshape,within";
    let filter = "unique_f32_2.16|i16_2.20_keep50|by_key_i16_2.20_run16|decode_i16_2.20_run10$|u8_2.25_990|_small";
    let arguments = format!("bench --device host --op {operations} --filter {filter}");
    let table = run(Path::new("."), &arguments).unwrap();
    assert_eq!(
        (table.matches(" ok ").count(), table.matches("geometric mean").count()),
        (15, 6),
        "{table}"
    );
}

/// The checker of `bench` works where the data is, which buffers of gigabytes need.
fn large_pitfalls_verify(device: &str) {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/cases");
    let lines =
        run(&cases, &format!("bench --device {device} --json --cases pitfalls_large.jsonl"));
    assert_eq!(lines.unwrap().matches(r#""verified":true"#).count(), 3);
}

#[test]
#[ignore = "needs 10 GiB of memory and some minutes"]
fn large_pitfalls_verify_on_the_host() {
    large_pitfalls_verify("host");
}

#[test]
#[ignore = "needs a GPU"]
fn large_pitfalls_verify_on_the_gpu() {
    large_pitfalls_verify("cuda");
}

#[test]
fn tune_prints_a_policy_that_the_library_accepts() {
    let tune = |arguments: &str| run(Path::new("."), &format!("tune --device host {arguments}"));
    let printed = tune("--filter ^transpose_f32 --rounds 1 --policy poll_delay=77").unwrap();
    assert!(printed.parse::<restride::Policy>().unwrap().to_string().contains("poll_delay=77"));
    assert_refused(tune("--op scan"), "no setting bears on");
}

#[test]
fn reshard_shows_what_a_rank_sends() {
    let reshard = |arguments: &str| run(Path::new("."), &format!("reshard {arguments}"));
    let text = reshard("(8,6) 4S0 2s1 --dtype f32 --to bf16 --ranks 1").unwrap();
    assert!(text.contains("sends     12 bytes in 1 pieces: 12 to 0"), "{text}");
    assert!(text.contains("receives  36 bytes in 3 pieces: 12 from 0, 12 from 2"), "{text}");
    let json = reshard("(8,8) 2S0,2S1 2S0,2S1 --halo 1 --dtype u8 --ranks 0 --json").unwrap();
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["recv_bytes"], serde_json::json!([0, 4, 4, 1]));
    assert_eq!((&json["kept_bytes"], &json["rounds"]), (&16.into(), &1.into()));
    assert_refused(reshard("(8,6) 4S2 2R"), "no axis 2");
    assert_refused(reshard("(8,6) 4R0 2R"), "such as 4S0");
    assert_refused(reshard("(8,6) 4S0 2R --ranks 4"), "this is rank 4");
}

#[test]
fn bench_verifies_quantisation_and_routing() {
    let arguments = "bench --json --device host --op quantize,routing --filter _128$|_32($|_)";
    let printed = run(Path::new("."), arguments).unwrap();
    let results: Vec<Value> =
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(results.len() == 26 && results.iter().all(|it| it["verified"] == true), "{printed}");
}

#[test]
fn compile_lists_the_kernels_of_a_case_file() {
    let folder = tempfile::tempdir().unwrap();
    let case = r#"{"name": "t", "elem": 4, "shape": [800, 400], "src_strides": [1, 800], "dst_strides": [400, 1]}"#;
    fs::write(folder.path().join("t.jsonl"), [case, case].join("\n")).unwrap();
    let compile = |arguments: &str| run(folder.path(), &format!("compile {arguments}"));
    let names = compile("--list --only-cases --cases t.jsonl").unwrap();
    assert!(names.starts_with("SimpleTranspose<") && names.lines().count() == 1, "{names}");
    assert_refused(compile("out --arch hopper"), "as in sm_90");
    assert_refused(compile("out --cases missing.jsonl"), "cannot read missing.jsonl");
    assert!(!folder.path().join("out").exists());
}
