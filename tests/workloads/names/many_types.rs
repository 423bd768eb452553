//! A large Rust program from little source: the standard collections and sorts, made anew for each
//! of 32 types, and each in a module of its own. It runs them all in turn until it is killed.
use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};
use std::fmt::Debug;
use std::hash::Hash;
use std::hint::black_box;

#[inline(always)]
fn exercise<Key: Clone + Debug + Hash + Ord>(make: impl Fn(u32) -> Key) -> usize {
    let mut keys: Vec<Key> = (0..500u32).map(|n| make(n.wrapping_mul(2654435761))).collect();
    let mut tree: BTreeMap<Key, usize> = keys.iter().cloned().zip(0..).collect();
    let names: HashMap<Key, String> =
        keys.iter().take(99).map(|key| (key.clone(), format!("{key:?}"))).collect();
    let heap: BinaryHeap<Key> = keys.iter().cloned().collect();
    let queue: VecDeque<Key> = heap.into_sorted_vec().into_iter().rev().collect();
    keys.sort_unstable();
    for key in queue.iter().step_by(2) {
        tree.remove(key);
    }
    tree.len() + keys.iter().filter_map(|key| names.get(key)).map(String::len).sum::<usize>()
}

macro_rules! leaves {
    ($($name:ident)*) => {
        $(pub mod $name {
            #[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
            struct Key(u32, Option<u16>);

            #[inline(never)]
            pub fn run() -> usize {
                crate::exercise(|n| Key(n >> 20, Some(n as u16)))
            }
        })*
        pub fn run() -> usize {
            0 $(+ $name::run())*
        }
    };
}

macro_rules! branches {
    ($($name:ident)*) => {
        $(mod $name {
            leaves!(a b c d e f g h);
        })*
        fn run() -> usize {
            0 $(+ $name::run())*
        }
    };
}

branches!(a b c d);

fn main() {
    loop {
        black_box(run());
    }
}
