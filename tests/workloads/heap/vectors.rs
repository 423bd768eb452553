// Allocates through Rust's standard library, and prints totals as sites.h does.
use std::hint::black_box;

#[repr(align(256))]
struct Line([u8; 1024]);

#[inline(never)]
#[no_mangle]
fn by_vector() {
    let mut bytes: Vec<u8> = black_box(Vec::with_capacity(3000));
    bytes.reserve_exact(50000);
    black_box(bytes);
}

#[inline(never)]
#[no_mangle]
fn by_zeroed() {
    black_box(vec![0u8; 7_000_000]);
}

#[inline(never)]
#[no_mangle]
fn leaks_aligned_box() {
    black_box(Box::leak(black_box(Box::new(Line([1; 1024])))).0[0]);
}

fn main() {
    by_vector();
    by_zeroed();
    leaks_aligned_box();
    println!("by_vector 53000 0\nby_zeroed 7000000 0\nleaks_aligned_box 1024 1024");
}
