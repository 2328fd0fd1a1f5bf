//! What an access does to its variable.

/// How the processor treats it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u64)]
pub(crate) enum Kind {
    Load,
    /// A load that no later address depends on.
    Glance,
    Store,
    /// A plain read-modify-write, as under a lock.
    Increase,
    /// A plain increment whose result nothing waits for.
    Touch,
    Atomic,
    CompareExchange,
}

/// Keeps some bits of the old value and adds a number. One form for all spares a branch that the
/// host could not predict. To a compare-and-exchange, `keep` is the value expected.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operation {
    pub kind: Kind,
    pub keep: u64,
    pub add: u64,
}

impl Operation {
    pub const LOAD: Operation = Operation::adding(Kind::Load, 0);

    #[inline]
    pub const fn adding(kind: Kind, amount: i64) -> Operation {
        Operation { kind, keep: u64::MAX, add: amount as u64 }
    }

    #[inline]
    pub fn replacing(kind: Kind, value: u64) -> Operation {
        Operation { kind, keep: 0, add: value }
    }

    #[inline]
    pub fn compare_exchange(expected: u64, new: u64) -> Operation {
        Operation { kind: Kind::CompareExchange, keep: expected, add: new }
    }

    #[inline]
    pub fn writes(self) -> bool {
        self.kind > Kind::Glance
    }

    #[inline]
    pub fn is_atomic(self) -> bool {
        self.kind >= Kind::Atomic
    }

    /// Any atomic operation but an addition, whose order would not matter.
    #[inline]
    pub fn may_take_a_lock(self) -> bool {
        self.is_atomic() && self.keep != u64::MAX
    }

    #[inline]
    pub fn applied_to(self, old: u64) -> u64 {
        let exchanged = if old == self.keep { self.add } else { old };
        let changed = (old & self.keep).wrapping_add(self.add);
        if self.kind == Kind::CompareExchange { exchanged } else { changed }
    }
}
