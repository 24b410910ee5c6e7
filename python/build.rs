//! Fingerprints the source. Installs from two git commits share a version number, yet need not
//! simulate alike, so a worker is compared with its client by this too.

use std::path::{Path, PathBuf};
use std::{fs, io};

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for folder in ["../src", "src"] {
        println!("cargo::rerun-if-changed={folder}");
        sources(Path::new(folder), &mut files)?;
    }
    files.sort();
    // FNV-1a, since the standard hasher may change with the compiler. Git may add carriage returns.
    let mut hash: u32 = 0x811c_9dc5;
    for file in files {
        for byte in fs::read(file)?.into_iter().filter(|&byte| byte != b'\r') {
            hash = (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        }
    }
    println!("cargo::rustc-env=SOURCE_HASH={hash:08x}");
    Ok(())
}

fn sources(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            sources(&path, files)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    Ok(())
}
