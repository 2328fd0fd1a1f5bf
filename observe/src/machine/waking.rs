//! What it costs this guest to wake an idle CPU. That is the hypervisor's work, and no file tells it.
//!
//! Two threads pass a byte back and forth. On one CPU, none falls idle. On two, each hop wakes one.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use pgcurve_experiment::base::statistics::median;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};

use super::facts::Waking;

/// A shared host's pace changes, so each figure is the median of so many rounds.
const ROUNDS: usize = 25;
const HOPS: u32 = 40;
/// A thread works so long before it answers: less and more than a hypervisor polls.
const WORK: [Duration; 2] = [Duration::from_micros(20), Duration::from_micros(400)];
/// Linux counts idle time in hundredths of a second.
const WATCH_TICKS: u64 = 30;
const IDLE_SHARE_MIN: f64 = 0.85;

/// In microseconds, without the work.
#[derive(Clone, Copy)]
struct Hop {
    whole: f64,
    on_cpu: f64,
    sending: f64,
}

/// Nothing if no two CPUs are idle, because another process would keep them awake.
pub(super) fn measure() -> Option<Waking> {
    let [here, there] = two_idle_cpus()?;
    let round = || {
        let near = hops([here, here], Duration::ZERO)?;
        let [soon, late] = WORK.map(|work| hops([here, there], work));
        Ok(shared_out(near, soon?, late?, plain_send_us()?))
    };
    let rounds: Vec<Waking> = (0..ROUNDS).map(|_| round()).collect::<io::Result<_>>().ok()?;
    let usual = |figure: fn(&Waking) -> f64| median(rounds.iter().map(figure));
    Some(Waking {
        signal_us: usual(|it| it.signal_us),
        resume_us: usual(|it| it.resume_us),
        wake_us: usual(|it| it.wake_us),
        halt_us: usual(|it| it.halt_us),
    })
}

fn shared_out(near: Hop, soon: Hop, late: Hop, plain_send_us: f64) -> Waking {
    let added_us = (soon.on_cpu - near.on_cpu).max(0.0);
    let signal_us = (soon.sending - plain_send_us).clamp(0.0, added_us);
    let [wake_us, halt_us] = [soon, late].map(|hop| (hop.whole - hop.on_cpu).max(0.0));
    Waking { signal_us, resume_us: added_us - signal_us, wake_us, halt_us: halt_us.max(wake_us) }
}

fn two_idle_cpus() -> Option<[usize; 2]> {
    let (allowed, before) = (sched_getaffinity(None).ok()?, idle_ticks()?);
    thread::sleep(Duration::from_millis(10 * WATCH_TICKS));
    let is_idle = |((cpu, then), (_, now)): &((usize, u64), (usize, u64))| {
        let share = now.saturating_sub(*then) as f64 / WATCH_TICKS as f64;
        *cpu < CpuSet::MAX_CPU && allowed.is_set(*cpu) && share >= IDLE_SHARE_MIN
    };
    let mut idle = before.into_iter().zip(idle_ticks()?).filter(is_idle).map(|it| it.0.0);
    Some([idle.next()?, idle.next()?])
}

fn idle_ticks() -> Option<Vec<(usize, u64)>> {
    let of_cpu = |line: &str| {
        let mut words = line.strip_prefix("cpu")?.split(' ');
        Some((words.next()?.parse().ok()?, words.nth(3)?.parse().ok()?))
    };
    Some(std::fs::read_to_string("/proc/stat").ok()?.lines().filter_map(of_cpu).collect())
}

fn hops([here, there]: [usize; 2], work: Duration) -> io::Result<Hop> {
    let (mut first, second) = UnixStream::pair()?;
    first.write_all(&[0])?;
    let ends = [(first, here), (second, there)];
    let [own, other] = ends.map(|(end, cpu)| thread::spawn(move || answer(end, cpu, work)));
    // Each hands its end back, because the other's last answer must find it open.
    let [own, other] = [own, other].map(|it| it.join().expect("it does not panic"));
    other.and(own).map(|it| it.0)
}

fn answer(mut end: UnixStream, cpu: usize, work: Duration) -> io::Result<(Hop, UnixStream)> {
    let mut only = CpuSet::new();
    only.set(cpu);
    sched_setaffinity(None, &only)?;
    let mut turn = || {
        end.read_exact(&mut [0])?;
        let woken = Instant::now();
        while woken.elapsed() < work {}
        end.write_all(&[0])?;
        io::Result::Ok(woken.elapsed() - work)
    };
    // By its end, both threads have started.
    turn()?;
    let (start, used_us) = (Instant::now(), thread_us());
    let sending: Duration = (0..HOPS).map(|_| turn()).sum::<io::Result<_>>()?;
    let hop = Hop {
        whole: in_us(start.elapsed() / (2 * HOPS)) - in_us(work),
        on_cpu: (thread_us() - used_us) / f64::from(HOPS) - in_us(work),
        sending: in_us(sending / HOPS),
    };
    Ok((hop, end))
}

/// To a socket on which nobody waits.
fn plain_send_us() -> io::Result<f64> {
    let ((mut end, _peer), start) = (UnixStream::pair()?, Instant::now());
    (0..HOPS).try_for_each(|_| end.write_all(&[0]))?;
    Ok(in_us(start.elapsed() / HOPS))
}

fn thread_us() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 / 1e3
}

fn in_us(span: Duration) -> f64 {
    span.as_secs_f64() * 1e6
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hop(whole: f64, on_cpu: f64, sending: f64) -> Hop {
        Hop { whole, on_cpu, sending }
    }

    #[test]
    fn the_costs_add_up_to_what_a_hop_takes_beyond_one_on_the_same_cpu() {
        let it = shared_out(hop(5.0, 5.0, 4.0), hop(33.0, 24.0, 11.0), hop(50.0, 30.0, 12.0), 2.0);
        assert_eq!([it.signal_us, it.resume_us, it.wake_us, it.halt_us], [9.0, 10.0, 9.0, 20.0]);
    }

    #[test]
    fn a_guest_that_polls_by_itself_has_no_cost_below_zero() {
        let it = shared_out(hop(5.0, 5.0, 4.0), hop(3.0, 4.0, 3.0), hop(3.0, 4.0, 3.0), 2.0);
        assert_eq!([it.signal_us, it.resume_us, it.wake_us, it.halt_us], [0.0; 4]);
    }

    #[test]
    fn every_hop_is_answered() {
        let cpu = rustix::thread::sched_getcpu();
        assert!(hops([cpu, cpu], Duration::ZERO).unwrap().on_cpu > 0.0);
    }
}
