//! Tells the tests which instructions this CPU has, so that those it lacks show as ignored.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_avx2, has_avx512)");
    #[cfg(target_arch = "x86_64")]
    for (name, is_there) in [
        ("has_avx2", is_x86_feature_detected!("avx2")),
        (
            "has_avx512",
            is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl"),
        ),
    ] {
        if is_there && std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "x86_64") {
            println!("cargo::rustc-cfg={name}");
        }
    }
}
