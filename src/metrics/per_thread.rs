//! Gives each thread memory that only it writes, and lets a reader see all of it.

use std::sync::{Arc, Mutex};

use crate::lock;

#[derive(Default)]
pub struct PerThread<T>(Mutex<Vec<Arc<T>>>);

impl<T: Default> PerThread<T> {
    /// A value that no other thread writes: that of one that has ended, or a new one.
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
