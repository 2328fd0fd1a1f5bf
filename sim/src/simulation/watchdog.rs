//! Notices a process that never comes back from its code. No simulated step is made meanwhile, so
//! only the host's own clock can tell, and nothing here reaches a result.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

/// It counts its own naps, so a host that was suspended raises no alarm.
const NAP: Duration = Duration::from_millis(100);

static PULSES: Mutex<Vec<Watched>> = Mutex::new(Vec::new());

struct Watched {
    beats: Weak<AtomicU64>,
    last_seen: u64,
    silence: Duration,
}

thread_local! {
    static OWN: Arc<AtomicU64> = {
        let beats = Arc::new(AtomicU64::new(0));
        let watched = Watched { beats: Arc::downgrade(&beats), last_seen: 0, silence: Duration::ZERO };
        PULSES.lock().unwrap_or_else(PoisonError::into_inner).push(watched);
        beats
    };
}

/// That of this thread. It is odd while processes are being run.
pub(super) struct Pulse(Arc<AtomicU64>);

impl Pulse {
    pub fn start() -> Pulse {
        let pulse = Pulse(OWN.with(Arc::clone));
        pulse.add(1);
        pulse
    }

    #[inline(always)]
    pub fn beat(&self) {
        self.add(2);
    }

    /// Only its own thread writes it.
    #[inline(always)]
    fn add(&self, count: u64) {
        self.0.store(self.0.load(Ordering::Relaxed) + count, Ordering::Relaxed);
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        self.add(1);
    }
}

/// Calls `alarm`, on a thread of its own, once some process has kept the simulator for so long.
pub fn on_endless_loop(patience: Duration, alarm: impl FnOnce() + Send + 'static) {
    std::thread::spawn(move || {
        while !has_silence_of(patience) {
            std::thread::sleep(NAP);
        }
        alarm();
    });
}

fn has_silence_of(patience: Duration) -> bool {
    let mut pulses = PULSES.lock().unwrap_or_else(PoisonError::into_inner);
    pulses.retain_mut(|watched| {
        let Some(beats) = watched.beats.upgrade().map(|it| it.load(Ordering::Relaxed)) else {
            return false;
        };
        let is_silent = std::mem::replace(&mut watched.last_seen, beats) == beats && beats % 2 == 1;
        watched.silence = if is_silent { watched.silence + NAP } else { Duration::ZERO };
        true
    });
    pulses.iter().any(|watched| watched.silence >= patience)
}
