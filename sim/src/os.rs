//! The operating system, after Linux's fair scheduler: run queues, time slices, wake placement,
//! idle states, semaphores and sockets.

mod call;
mod idle;
mod placement;
mod pressure;
mod scheduler;
mod semaphore;
mod socket;
mod task;

pub(crate) use call::Call;
pub use placement::Placement;
pub(crate) use placement::{CacheLoad, SocketLoad, Waker};
pub(crate) use pressure::{Tenancy, Tenants};
pub(crate) use scheduler::RunQueue;
pub use semaphore::Semaphore;
pub(crate) use semaphore::SemaphoreState;
pub use socket::Socket;
pub(crate) use socket::SocketState;
pub use task::TaskId;
pub(crate) use task::{Seat, Task, TaskState};
