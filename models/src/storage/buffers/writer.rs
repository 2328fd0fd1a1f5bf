//! The background writer: it writes dirty buffers out just before the clock hand takes them.

use std::rc::Rc;

use pgcurve_sim::{Cpu, Time};

use super::Buffers;
use super::slots::{Cold, Content};
use super::strategy::DATA_FILE_WRITE;
use crate::base::mechanism::{Change, Condition, Mechanism, Need, Remedy};
use crate::base::settings::SettingKind::{Duration, Number, Whole};
use crate::base::settings::{Setting, Settings, settings};

settings! {
    BGWRITER_DELAY = Setting::new("bgwriter_delay", Duration(1e-3), "200ms", "The background writer's sleep between rounds.");
    BGWRITER_LRU_MAXPAGES = Setting::new(
        "bgwriter_lru_maxpages",
        Whole(0, 1_073_741_823),
        "100",
        "The most buffers that it writes in a round.",
    );
    BGWRITER_LRU_MULTIPLIER = Setting::new(
        "bgwriter_lru_multiplier",
        Number(0.0, 10.0),
        "2",
        "It keeps so many times the last round's allocations clean.",
    );
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Buffers and WAL", SETTINGS)
    .needs(&[(Need::Evictions, SETTINGS), (Need::Writes, SETTINGS)])
    .remedies(&[Remedy::new(
        "let the background writer write more",
        &[Change::Set(&BGWRITER_LRU_MAXPAGES, "10000"), Change::Set(&BGWRITER_DELAY, "10ms")],
    )
    .given(&[Condition::IsNot(&BGWRITER_LRU_MAXPAGES, "10000")])
    .on_events(&[DATA_FILE_WRITE])]);

/// It takes no lock that it could sleep on, and so needs no PGPROC.
pub(crate) struct BackgroundWriter {
    buffers: Rc<Buffers>,
    delay: Time,
    pages_max: u64,
    multiplier: f64,
}

impl BackgroundWriter {
    pub fn new(settings: &Settings, buffers: &Rc<Buffers>) -> Option<BackgroundWriter> {
        let pages_max = settings.whole(&BGWRITER_LRU_MAXPAGES);
        (buffers.strategy.is_full && pages_max > 0).then(|| BackgroundWriter {
            buffers: buffers.clone(),
            delay: Time::seconds(settings.number(&BGWRITER_DELAY)),
            pages_max,
            multiplier: settings.number(&BGWRITER_LRU_MULTIPLIER),
        })
    }

    /// `BgBufferSync`, forever.
    pub async fn run(self, cpu: Cpu) {
        let (strategy, resting) =
            (&self.buffers.strategy, cpu.computer().reason("Activity:BgwriterMain"));
        let hands = strategy.hands.all();
        let lap = strategy.slots.count / hands.len() as u64;
        loop {
            cpu.sleep(self.delay, resting).await;
            for (number, (&hand, &allocations)) in
                (0..).zip(hands.iter().zip(&strategy.allocations))
            {
                let mut wanted = (cpu.swap(allocations, 0).await as f64 * self.multiplier) as u64;
                let (first, mut allowed) =
                    (cpu.load(hand).await, self.pages_max.div_ceil(hands.len() as u64));
                for step in first..first + lap {
                    if wanted == 0 || allowed == 0 {
                        break;
                    }
                    let Some(was_dirty) = self.clean(strategy.hands.buffer_at(number, step) as u32)
                    else {
                        continue;
                    };
                    (wanted, allowed) = (wanted - 1, allowed - u64::from(was_dirty));
                    if was_dirty {
                        cpu.compute_in_kernel(strategy.writing, strategy.write_ns);
                        cpu.turn().await;
                    }
                }
            }
        }
    }

    /// For a buffer that the hand would take: whether it was dirty.
    fn clean(&self, slot: u32) -> Option<bool> {
        let slots = &self.buffers.strategy.slots;
        match slots.get(slot) {
            Content::Cold(Cold { usage: 0, is_dirty }) => {
                slots.set(slot, Content::Cold(Cold { usage: 0, is_dirty: false }));
                Some(is_dirty)
            }
            Content::Tracked(buffer) if buffer.strong_count() == 1 => {
                buffer.upgrade().filter(|it| it.usage.get() == 0).map(|it| it.is_dirty.take())
            }
            _ => None,
        }
    }
}
