//! Who runs which transactions: the measured clients their mix, and other clients one each.

use super::{Transaction, Workload};

pub(crate) struct Group {
    /// The measured one is number 0.
    pub number: u64,
    /// Their places in the workload's list.
    pub transactions: Vec<usize>,
    pub clients: u32,
    pub rate: Option<f64>,
    pub on_standby: bool,
}

impl Group {
    pub fn is_measured(&self) -> bool {
        self.number == 0
    }
}

impl Workload {
    /// The measured group comes first.
    pub(crate) fn groups(&self, clients: u32) -> Vec<Group> {
        let places = 0..self.transactions.len();
        let mix: Vec<usize> =
            places.filter(|&it| self.transactions[it].clients.is_none()).collect();
        let on_standby = self.transactions[mix[0]].on_standby;
        let measured = Group { number: 0, transactions: mix, clients, rate: self.rate, on_standby };
        let own = |(place, transaction): (usize, &Transaction)| {
            let Transaction { clients, rate, on_standby, .. } = *transaction;
            let number = place as u64 + 1;
            Some(Group { number, transactions: vec![place], clients: clients?, rate, on_standby })
        };
        [measured].into_iter().chain(self.transactions.iter().enumerate().filter_map(own)).collect()
    }
}
