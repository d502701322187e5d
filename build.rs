//! Embeds each `src/releases/1.MINOR.json`, deflated: the binary is uploaded for every task.

use std::{collections::BTreeMap, env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/releases");
    let mut rows = BTreeMap::new();
    for entry in fs::read_dir("src/releases")? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if let Some(minor) = name
            .strip_prefix("1.")
            .and_then(|rest| rest.strip_suffix(".json"))
        {
            let deflated = miniz_oxide::deflate::compress_to_vec(&fs::read(entry.path())?, 9);
            let row = format!("({minor}, b\"{}\"),", deflated.escape_ascii());
            rows.insert(minor.parse::<u32>()?, row);
        }
    }
    let rows: String = rows.into_values().collect();
    let table = Path::new(&env::var("OUT_DIR")?).join("releases.rs");
    Ok(fs::write(table, format!("&[{rows}]"))?)
}
