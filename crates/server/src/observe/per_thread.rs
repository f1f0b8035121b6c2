//! Gives each thread memory that only it writes, and lets a reader see all of it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::lock;

#[derive(Default)]
pub struct PerThread<T>(Mutex<Vec<Arc<T>>>);

impl<T: Default> PerThread<T> {
    /// Returns a value that no other thread writes: that of a thread that has ended, or a new one.
    #[cold]
    pub fn claim(&self) -> Arc<T> {
        let mut values = lock(&self.0);
        let free = values.iter_mut().position(|value| Arc::get_mut(value).is_some());
        let index = free.unwrap_or_else(|| {
            values.push(Arc::default());
            values.len() - 1
        });
        values[index].clone()
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        lock(&self.0).clone()
    }
}

/// A counter that only one thread adds to, so that it needs no locked instruction.
#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.store(self.get() + amount, Ordering::Relaxed);
    }

    pub fn reset(&self) {
        self.0.store(0, Ordering::Relaxed);
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}
