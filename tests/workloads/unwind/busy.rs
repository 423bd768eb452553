// Ordinary Rust: maps, strings and sorting, for some seconds of CPU time.
use std::collections::BTreeMap;

extern "C" {
    fn clock() -> i64;
}

fn work() -> usize {
    let mut words: BTreeMap<String, Vec<i32>> = BTreeMap::new();
    for i in 0..2000 {
        let numbers = words.entry(format!("{}", i * 7919 % 501)).or_default();
        numbers.push(i * 31 % 97);
        numbers.sort();
    }
    words.len()
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    while (unsafe { clock() } as f64) < seconds * 1e6 {
        assert!(work() > 0);
    }
}
