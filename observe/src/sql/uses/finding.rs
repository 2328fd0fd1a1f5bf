//! The walk through a parsed statement.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use pgcurve_models::{LockMode, RowMode};
use sqlparser::ast::{
    CopySource, Expr, FromTable, LockClause, LockTableMode, NonBlock, OnConflictAction, OnInsert,
    Query, Select, SetExpr, Statement, TableFactor, TableObject, TableWithJoins, Visit, Visitor,
};

use super::scanning::{Sought, Wanted, selects_of, sought_by, sought_in, wanted_by};
use super::{Meaning, Name, Use, Verb, folded};

/// `mode` is that of its row locks.
pub(super) fn meaning_of(statement: &Statement, mode: RowMode) -> Meaning {
    let (meaning, own_names, definitions, aliases, targets, scanned, wanted) = Default::default();
    let mut finder =
        Finder { meaning, own_names, definitions, aliases, targets, scanned, wanted, mode };
    _ = statement.visit(&mut finder);
    let Finder { meaning, aliases, .. } = finder;
    let of_table = |(alias, column): (Option<String>, String)| {
        (alias.map(|it| aliases.get(&it).cloned().unwrap_or(it)), column)
    };
    let ends_in_select = match statement {
        Statement::Query(query) => matches!(*query.body, SetExpr::Select(_)),
        statement => matches!(statement, Statement::Call(_)),
    };
    Meaning {
        compared: meaning.compared.into_iter().map(of_table).collect(),
        ends_in_select,
        ..meaning
    }
}

struct Finder {
    meaning: Meaning,
    /// Those of WITH queries, which are no tables.
    own_names: Vec<String>,
    /// WITH queries that are being read. Within one, its name still means a table.
    definitions: Vec<(*const Query, String)>,
    aliases: BTreeMap<String, String>,
    /// Tables that are noted already, and that the visitor has yet to come to.
    targets: Vec<Name>,
    scanned: BTreeMap<*const TableFactor, Sought>,
    /// By the queries around them.
    wanted: BTreeMap<*const Query, Wanted>,
    mode: RowMode,
}

fn factors_of(select: &Select) -> impl Iterator<Item = &TableFactor> {
    select
        .from
        .iter()
        .flat_map(|it| [&it.relation].into_iter().chain(it.joins.iter().map(|it| &it.relation)))
}

fn table_of(factor: &TableFactor) -> Option<Name> {
    match factor {
        TableFactor::Table { name, args: None, .. } => Some(Name::of(name)),
        _ => None,
    }
}

pub(super) fn column_of(side: &Expr) -> Option<(Option<String>, String)> {
    match side {
        Expr::Identifier(column) => Some((None, folded(column))),
        Expr::CompoundIdentifier(parts) => {
            let mut names = parts.iter().rev().map(folded);
            names.next().map(|column| (names.next(), column))
        }
        _ => None,
    }
}

/// What the rest of its query calls it.
fn alias_of(factor: &TableFactor) -> Option<String> {
    match factor {
        TableFactor::Table { alias: Some(alias), .. } => Some(folded(&alias.name)),
        _ => Some(table_of(factor)?.table),
    }
}

impl Finder {
    fn seek(&mut self, from: Option<&TableWithJoins>, sought: Option<Sought>) {
        self.scanned.extend(from.map(|it| &raw const it.relation).zip(sought));
    }

    fn seek_in(&mut self, query: &Query, is_limited: bool) {
        let outer = self.wanted.remove(&(&raw const *query)).filter(|&it| it != Wanted::All);
        let wanted = outer.unwrap_or(if is_limited { Wanted::First } else { Wanted::All });
        let selects = selects_of(&query.body);
        for select in &selects {
            self.seek(select.from.first(), sought_in(select, wanted));
            for factor in factors_of(select) {
                if let TableFactor::Derived { subquery, .. } = factor {
                    self.wanted.insert(&raw const **subquery, wanted_by(select, wanted));
                }
            }
        }
        // One WITH query may read another, and so only the last is known to be read whole.
        let own = query.with.iter().flat_map(|with| with.cte_tables.iter().rev());
        for (place, own) in own.enumerate() {
            let by_body = match selects[..] {
                [only] if place == 0 => wanted_by(only, wanted),
                _ => Wanted::Matching,
            };
            self.wanted.insert(&raw const *own.query, by_body);
        }
    }

    fn note_at(&mut self, factor: &TableFactor, name: Name, verb: Verb) -> &mut Use {
        let sought = self.scanned.remove(&(&raw const *factor));
        let noted = self.note(name, verb);
        noted.sought = sought;
        noted
    }

    fn note(&mut self, name: Name, verb: Verb) -> &mut Use {
        self.meaning.uses.push(Use::new(name, verb));
        self.meaning.uses.last_mut().expect("it was just added")
    }

    fn target(&mut self, factor: &TableFactor, verb: Verb) -> Option<&mut Use> {
        let name = table_of(factor)?;
        self.targets.push(name.clone());
        Some(self.note_at(factor, name, verb))
    }

    fn is_own_name(&self, name: &Name) -> bool {
        name.schema.is_none() && self.own_names.contains(&name.table)
    }

    fn call(&mut self, name: Name) {
        let function = name.table.as_str();
        self.meaning.notifies |= function == "pg_notify";
        self.meaning.sleeps |= function.starts_with("pg_sleep");
        if function.starts_with("pg_advisory") && !function.contains("unlock") {
            self.meaning.advisory = Some(function.ends_with("shared"));
        }
        self.meaning.calls.push(name);
    }
}

impl Visitor for Finder {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        match statement {
            Statement::Insert(insert) => {
                let updates = matches!(&insert.on, Some(OnInsert::OnConflict(it)) if it.action != OnConflictAction::DoNothing);
                if let TableObject::TableName(name) = &insert.table {
                    self.note(Name::of(name), if updates { Verb::Upsert } else { Verb::Insert });
                }
            }
            Statement::Update(update) => {
                let alone = update.from.is_none().then_some(&update.table);
                self.seek(alone, sought_by(update.selection.as_ref()));
                self.target(&update.table.relation, Verb::Update);
            }
            Statement::Merge(merge) => _ = self.target(&merge.table, Verb::Upsert),
            Statement::Delete(delete) => {
                let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) =
                    &delete.from;
                let alone = from.first().filter(|_| delete.using.is_none());
                self.seek(alone, sought_by(delete.selection.as_ref()));
                from.iter().for_each(|it| _ = self.target(&it.relation, Verb::Delete));
            }
            Statement::Copy { source: CopySource::Table { table_name, .. }, to, .. } => {
                self.note(Name::of(table_name), if *to { Verb::Read } else { Verb::Insert });
            }
            Statement::Call(procedure) => self.call(Name::of(&procedure.name)),
            Statement::Lock(lock) => {
                let mode = match lock.lock_mode {
                    Some(LockTableMode::AccessShare) => LockMode::AccessShare,
                    Some(LockTableMode::RowShare) => LockMode::RowShare,
                    Some(LockTableMode::RowExclusive) => LockMode::RowExclusive,
                    Some(LockTableMode::ShareUpdateExclusive) => LockMode::ShareUpdateExclusive,
                    Some(LockTableMode::Share) => LockMode::Share,
                    // The model has no mode between these two.
                    Some(LockTableMode::ShareRowExclusive | LockTableMode::Exclusive) => {
                        LockMode::Exclusive
                    }
                    Some(LockTableMode::AccessExclusive) | None => LockMode::AccessExclusive,
                };
                lock.tables
                    .iter()
                    .for_each(|it| _ = self.note(Name::of(&it.name), Verb::LockTable(mode)));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let mut defined = Vec::new();
        for (with, own) in
            query.with.iter().flat_map(|with| with.cte_tables.iter().map(move |it| (with, it)))
        {
            let name = folded(&own.alias.name);
            self.own_names.extend(with.recursive.then(|| name.clone()));
            self.definitions.push((&raw const *own.query, name.clone()));
            defined.push(Name::new("", &name));
        }
        let mut is_limited = query.limit_clause.is_some() || query.fetch.is_some();
        self.seek_in(query, is_limited);
        let SetExpr::Select(select) = &*query.body else { return ControlFlow::Continue(()) };
        for factor in factors_of(select) {
            let is_table =
                table_of(factor).is_some_and(|it| !self.is_own_name(&it) && !defined.contains(&it));
            let covers = |lock: &&LockClause| {
                lock.of.as_ref().is_none_or(|of| Some(Name::of(of).table) == alias_of(factor))
            };
            if let Some(lock) = query.locks.iter().find(covers).filter(|_| is_table)
                && let Some(noted) = self.target(factor, Verb::Lock(self.mode))
            {
                noted.skips_locked = lock.nonblock == Some(NonBlock::SkipLocked);
                noted.takes_first = std::mem::take(&mut is_limited)
                    && (noted.skips_locked || select.selection.is_none());
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let defined = self.definitions.extract_if(.., |it| std::ptr::eq(it.0, query));
        self.own_names.extend(defined.map(|it| it.1));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: Some(_), .. } = factor {
            self.call(Name::of(name));
        } else if let Some(name) = table_of(factor) {
            self.aliases.extend(alias_of(factor).map(|alias| (alias, name.table.clone())));
            match self.targets.iter().position(|target| *target == name) {
                Some(place) => _ = self.targets.swap_remove(place),
                None if self.is_own_name(&name) => {}
                None => _ = self.note_at(factor, name, Verb::Read),
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            Expr::BinaryOp { left, right, .. } | Expr::AnyOp { left, right, .. } => {
                // A join's condition prunes nothing while the statement is planned.
                if let [Some(column), None] | [None, Some(column)] =
                    [left, right].map(|it| column_of(it))
                {
                    self.meaning.compared.insert(column);
                }
            }
            Expr::In { expr, .. } | Expr::Between { expr, .. } => {
                self.meaning.compared.extend(column_of(expr))
            }
            Expr::Exists { subquery, .. } => {
                self.wanted.insert(&raw const **subquery, Wanted::First);
            }
            Expr::Function(function) => self.call(Name::of(&function.name)),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
