fn main() {
    // The migrations are embedded by a macro, which cannot see a new file by itself.
    println!("cargo::rerun-if-changed=migrations");
}
