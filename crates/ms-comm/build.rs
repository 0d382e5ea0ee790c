//! Compiles the shim around gloo's C++ interface, if that feature is on.

fn main() {
    println!("cargo::rerun-if-changed=src/backend/gloo");
    #[cfg(feature = "gloo")]
    {
        let mut build = cc::Build::new();
        build.cpp(true).std("c++17").warnings(false).file("src/backend/gloo/shim.cc");
        build.flag("-idirafter").flag("src/backend/gloo/fallback");
        if let Err(error) = build.try_compile("ms_comm_gloo") {
            println!("cargo::error=the gloo feature needs g++ and Debian's libgloo-dev: {error}");
        }
        println!("cargo::rustc-link-lib=gloo");
    }
}
