//! Turns Kubernetes objects into DNS answers for Portolan.

mod model;

pub use model::*;
