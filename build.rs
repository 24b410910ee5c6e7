//! `include_dir!` cannot tell Cargo which folders it embeds.

fn main() {
    println!("cargo::rerun-if-changed=models");
    println!("cargo::rerun-if-changed=experiments");
}
