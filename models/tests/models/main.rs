//! The models, through their public interface.

mod locks;
mod plugin_kinds;
mod plugins;
mod stuck;
