//! Who does the work: under which roles, and from where.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::host::Host;
use super::sheet::{Row, Sheet};

/// How often a session that had lately been at work was seen.
#[derive(Default)]
pub(super) struct Clients {
    by_login: BTreeMap<String, u64>,
    /// A Unix socket has no address.
    by_address: BTreeMap<Option<IpAddr>, u64>,
    with_parameters: u64,
    pub host: Option<Host>,
}

impl Clients {
    pub fn see(&mut self, session: Row) {
        self.with_parameters += u64::from(session.is("has_parameters"));
        if session.is("is_at_work") {
            *self.by_login.entry(session.text("usesysid").to_owned()).or_default() += 1;
            let address = session.text("address").parse().ok().map(|it: IpAddr| it.to_canonical());
            *self.by_address.entry(address).or_default() += 1;
            if let Some(host) = &mut self.host {
                host.backends.insert(session.text("pid").to_owned());
            }
        }
    }

    pub fn commonest_login(&self) -> &str {
        self.by_login.iter().max_by_key(|it| it.1).map_or("", |it| it.0)
    }

    /// Adds counts and times, and no address.
    pub fn add_to(&self, connections: &mut Sheet, polls: u64, server: Option<IpAddr>) {
        let is_local = |address: IpAddr| {
            address.is_loopback()
                || Some(address) == server
                || self.host.as_ref().is_some_and(|host| host.has_address(address))
        };
        let sessions = |is_wanted: &dyn Fn(Option<IpAddr>) -> bool| {
            let seen = self.by_address.iter().filter(|it| is_wanted(*it.0)).map(|it| it.1);
            seen.sum::<u64>() as f64 / polls.max(1) as f64
        };
        let columns = [
            ("over_unix_sockets", Some(sessions(&|address| address.is_none()))),
            ("over_loopback", Some(sessions(&|address| address.is_some_and(is_local)))),
            ("over_tcp", Some(sessions(&|address| address.is_some()))),
            ("with_parameters", Some(self.with_parameters as f64)),
            ("client_cpu_time", self.host.as_ref().and_then(|host| host.clients_ms)),
            ("backend_cpu_time", self.host.as_ref().map(|host| host.backends_ms)),
        ];
        for (column, value) in columns {
            connections.put(column, |_| value.map(|it| format!("{it:.4}")).unwrap_or_default());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_at_the_server_s_own_address_is_local() {
        let session = |address: &str| vec!["t".to_owned(), address.to_owned()];
        let addresses = ["", "::ffff:127.0.0.1", "192.0.2.1", "192.0.2.2"];
        let sessions = Sheet::new(&["is_at_work", "address"], addresses.map(session).to_vec());
        let (mut clients, mut sheet) = (Clients::default(), Sheet::new(&[], vec![Vec::new()]));
        sessions.iter().for_each(|session| clients.see(session));
        clients.add_to(&mut sheet, 1, "192.0.2.1".parse().ok());
        let counts = ["over_unix_sockets", "over_loopback", "over_tcp"].map(|it| sheet.sum(it));
        assert_eq!(counts, [1.0, 2.0, 3.0]);
    }
}
