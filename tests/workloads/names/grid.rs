// grid TURNS: a generic method, into which a spinning function is inlined.
use std::ptr::read_volatile;

struct Grid<T>(T);

#[inline(always)]
fn spin(turns: u64) {
    let mut turn = 0;
    while turn < unsafe { read_volatile(&turns) } {
        turn += 1;
    }
}

impl<T: Copy> Grid<T> {
    #[inline(never)]
    fn fill(&self, turns: u64) -> T {
        spin(turns);
        self.0
    }
}

fn main() {
    let turns: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    println!("{}", Grid(turns as u8).fill(turns));
}
