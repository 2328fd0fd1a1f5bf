//! Waiting for descriptors: `poll`, `select` and epoll.

use std::rc::Rc;

use libc::{POLLERR, POLLHUP, POLLIN, POLLOUT, POLLRDHUP};
use pgcurve_models::CLIENT_READ;
use pgcurve_sim::{Socket, Time};

use super::descriptors::{Object, Watchers};
use super::futex::Sleep;
use super::thread::Thread;
use super::{Outcome, clock, fail};

const POLL_ENTRY_BYTES: usize = 8;

/// One descriptor of an epoll set.
pub struct Interest {
    number: u64,
    events: i16,
    /// Given back with its events.
    data: [u8; 8],
}

impl Object {
    fn watchers(&self) -> Option<&Watchers> {
        match self {
            Object::Listener(listener) => Some(&listener.watchers),
            Object::End(end) => Some(&end.incoming.watchers),
            _ => None,
        }
    }

    fn carrier(&self) -> Option<Socket> {
        if let Object::End(end) = self { end.incoming.carrier } else { None }
    }
}

impl Thread {
    fn events_of(&self, object: Option<&Object>) -> i16 {
        let readable = |is_so: bool| i16::from(is_so) * POLLIN;
        match object {
            None | Some(Object::File(_)) => POLLIN | POLLOUT,
            Some(Object::Listener(listener)) => readable(!listener.pending.borrow().is_empty()),
            Some(Object::End(end)) if end.incoming.is_at_end() => POLLIN | POLLHUP | POLLRDHUP,
            Some(Object::End(end)) => {
                readable(end.incoming.has_data(self.cpu.computer())) | POLLOUT
            }
            Some(Object::Signals(mask)) => {
                readable(self.process.signals.borrow().pending & mask != 0)
            }
            Some(Object::Unconnected | Object::Epoll(_)) => 0,
        }
    }

    /// Until one of the descriptors has one of its events, or the deadline. Returns the events of each,
    /// unless a signal comes first. It must be the thread's turn.
    pub async fn wait_for(
        &self,
        wanted: &[(u64, i16)],
        deadline: Option<Time>,
    ) -> Option<Vec<i16>> {
        let objects: Vec<Option<Object>> = wanted.iter().map(|it| self.object(it.0)).collect();
        loop {
            let is_interrupted = self.has_signal();
            let events = |(object, &(number, wanted)): (&Option<Object>, &(u64, i16))| {
                let is_in_use = number as i32 >= 0;
                i16::from(is_in_use)
                    * (self.events_of(object.as_ref()) & (wanted | POLLHUP | POLLERR))
            };
            let found: Vec<i16> = objects.iter().zip(wanted).map(events).collect();
            if found.iter().any(|&it| it != 0) || deadline.is_some_and(|it| it <= self.cpu.now()) {
                return Some(found);
            } else if is_interrupted {
                return None;
            }
            self.doze(&objects, deadline).await;
        }
    }

    async fn doze(&self, objects: &[Option<Object>], deadline: Option<Time>) {
        let (id, objects) = (self.cpu.id(), objects.iter().flatten());
        let carriers: Vec<Socket> = objects.clone().filter_map(Object::carrier).collect();
        let watched = || objects.clone().filter_map(Object::watchers).map(|it| it.0.borrow_mut());
        let reason = self.reason_or(match (carriers.is_empty(), watched().count()) {
            (false, _) => CLIENT_READ,
            (true, 1..) => "IPC:Latch",
            (true, 0) => self.name_of_sleep(),
        });
        if let Some((_, lock)) =
            self.trail.lock.filter(|_| self.trail.is_spinning && self.trail.is_profiled)
        {
            self.system.setup.replay.profile.borrow_mut().counts_of(lock).spindelay += 1;
        }
        watched().for_each(|mut sleepers| sleepers.push(id));
        self.sleeper.sleep.set(Sleep::Dozing);
        self.cpu.doze(&carriers, self.time_left(deadline), reason).await;
        self.sleeper.sleep.set(Sleep::Awake);
        watched().for_each(|mut sleepers| sleepers.retain(|&other| other != id));
    }

    async fn enter_and_wait_for(
        &self,
        wanted: &[(u64, i16)],
        timeout: Option<Time>,
    ) -> Option<Vec<i16>> {
        self.cpu.enter_poll().await;
        self.wait_for(wanted, self.deadline(timeout)).await
    }

    pub async fn poll(&self, address: u64, count: u64, timeout: Option<Time>) -> Outcome {
        let mut entries = self.channel().peek(address, count as usize * POLL_ENTRY_BYTES)?;
        let wanted = |&[a, b, c, d, e, f, ..]: &[u8; POLL_ENTRY_BYTES]| {
            (u32::from_le_bytes([a, b, c, d]).into(), i16::from_le_bytes([e, f]))
        };
        let wanted: Vec<(u64, i16)> = entries.as_chunks().0.iter().map(wanted).collect();
        let Some(found) = self.enter_and_wait_for(&wanted, timeout).await else {
            return fail(libc::EINTR);
        };
        for (entry, events) in entries.chunks_mut(POLL_ENTRY_BYTES).zip(&found) {
            entry[6..].copy_from_slice(&events.to_le_bytes());
        }
        self.channel().poke(address, &entries);
        Ok(found.iter().filter(|&&events| events != 0).count() as i64)
    }

    /// `sets` are those for reading, for writing and for exceptions.
    pub async fn select(&self, count: u64, sets: [u64; 3], timeout: Option<Time>) -> Outcome {
        let (count, mut wanted) = (count as u32 as usize, Vec::new());
        let sets = sets.into_iter().zip([POLLIN, POLLOUT, 0]).filter(|it| it.0 != 0);
        for (address, event) in sets.clone() {
            let bits = self.channel().peek(address, count.div_ceil(8))?;
            let numbers = (0..count).filter(|number| bits[number / 8] >> (number % 8) & 1 == 1);
            wanted.extend(numbers.map(|number| (number as u64, event)));
        }
        let Some(found) = self.enter_and_wait_for(&wanted, timeout).await else {
            return fail(libc::EINTR);
        };
        let ready = || {
            wanted
                .iter()
                .zip(&found)
                .filter(|(wanted, found)| wanted.1 & **found != 0)
                .map(|it| it.0)
        };
        for (address, event) in sets {
            let mut bits = vec![0; count.div_ceil(8)];
            ready()
                .filter(|it| it.1 == event)
                .for_each(|it| bits[it.0 as usize / 8] |= 1 << (it.0 % 8));
            self.channel().poke(address, &bits);
        }
        Ok(ready().count() as i64)
    }

    pub fn epoll_create(&self) -> Outcome {
        self.install(Object::Epoll(Rc::default()), 0)
    }

    pub fn epoll_control(&self, set: u64, operation: u64, number: u64, event: u64) -> Outcome {
        let Some(Object::Epoll(interests)) = self.object(set) else { return fail(libc::EBADF) };
        let (number, mut interests) = (u64::from(number as u32), interests.borrow_mut());
        interests.retain(|it| it.number != number);
        if operation as i32 != libc::EPOLL_CTL_DEL {
            let bytes = self.channel().peek(event, size_of::<libc::epoll_event>())?;
            let (events, data) =
                (i16::from_le_bytes([bytes[0], bytes[1]]), std::array::from_fn(|at| bytes[4 + at]));
            interests.push(Interest { number, events, data });
            self.object(number)
                .and_then(|it| it.carrier())
                .into_iter()
                .for_each(|it| self.cpu.computer().watch_with_epoll(it));
        }
        Ok(0)
    }

    pub async fn epoll_wait(&self, set: u64, result: u64, most: u64, timeout_ms: u64) -> Outcome {
        let Some(Object::Epoll(interests)) = self.object(set) else { return fail(libc::EBADF) };
        let wanted: Vec<(u64, i16)> =
            interests.borrow().iter().map(|it| (it.number, it.events)).collect();
        let Some(found) = self.enter_and_wait_for(&wanted, clock::milliseconds(timeout_ms)).await
        else {
            return fail(libc::EINTR);
        };
        let interests = interests.borrow();
        let ready = interests.iter().zip(found).filter(|it| it.1 != 0).take(most as u32 as usize);
        let entries = Vec::from_iter(
            ready.map(|(it, events)| [&i32::from(events).to_le_bytes()[..], &it.data].concat()),
        );
        self.channel().poke(result, &entries.concat());
        Ok(entries.len() as i64)
    }
}
