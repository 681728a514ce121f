//! The header is the one that the source gives. To renew it, run this with `RESTRIDE_UPDATE=1`.

#[test]
fn the_header_is_current() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let bindings =
        cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate().unwrap();
    if std::env::var_os("RESTRIDE_UPDATE").is_some() {
        bindings.write_to_file("include/restride.h");
    }
    let mut text = Vec::new();
    bindings.write(&mut text);
    assert!(text == std::fs::read("include/restride.h").unwrap(), "the header is out of date");
}
