//! The futures that algorithms return.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

/// The work of one call of an algorithm: `Box::pin(async move { .. })`.
pub type Step<'a, T = ()> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// One step of the kernel, after which there is seldom more to do.
///
/// Every `async fn` on the way to an access is polled again whenever its process resumes. Locks and
/// pins are the commonest calls of all, so they are this leaf instead, and box their rare paths.
pub(crate) enum Mostly<'a, Quick, Rest> {
    /// `Rest` is given the step's result, and returns what is left.
    Quick(Quick, Rest),
    Slow(Step<'a>),
}

impl<'a, Quick, Rest> Future for Mostly<'a, Quick, Rest>
where
    Quick: Future<Output = u64> + Unpin,
    Rest: Fn(u64) -> Option<Step<'a>> + Unpin,
{
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        loop {
            match &mut *self {
                Mostly::Quick(quick, rest) => match rest(ready!(Pin::new(quick).poll(context))) {
                    None => return Poll::Ready(()),
                    Some(step) => *self = Mostly::Slow(step),
                },
                Mostly::Slow(step) => return step.as_mut().poll(context),
            }
        }
    }
}
