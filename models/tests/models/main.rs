//! The models, through their public interface.

mod locks;
mod plugins;
mod stuck;
