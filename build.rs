//! Has the linker put the functions that an ordinary run calls side by side. The system pages code
//! in by 64 KiB, so a run that is spread over the whole file takes twice the memory for it.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

/// Patterns of symbols, a line each. `bench/agent/order.py` writes it. One that no longer matches
/// costs only its gain.
const ORDER: &str = "bench/agent/order.txt";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={ORDER}");
    // Some linkers that people choose, such as mold, do not read this kind of script.
    let has_stock_linker = env::var_os("RUSTC_LINKER").is_none()
        && !env::var("CARGO_ENCODED_RUSTFLAGS")?.contains("link");
    if env::var("PROFILE")? != "release"
        || env::var("TARGET")? != "x86_64-unknown-linux-gnu"
        || !has_stock_linker
    {
        return Ok(());
    }
    let mut script = "SECTIONS { .text.ordinary : { *(\n".to_owned();
    for symbol in fs::read_to_string(ORDER)?.lines() {
        writeln!(script, ".text.{symbol} .text.unlikely.{symbol}")?;
    }
    script += ") } } INSERT BEFORE .text;\n";
    let path = PathBuf::from(env::var("OUT_DIR")?).join("order.ld");
    fs::write(&path, script)?;
    println!("cargo::rustc-link-arg-bins=-T{}", path.display());
    Ok(())
}
