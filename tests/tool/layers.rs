//! The imports of each crate go one way. docs/architecture.md gives the order.

use std::path::{Path, PathBuf};

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

use crate::in_repository;

/// A folder may import only those before it.
const ORDERS: [(&str, &str); 7] = [
    ("sim/src", "base machine memory devices kernel simulation"),
    (
        "models/src",
        "base workload process sync wal xact locks storage access features server backend clients run check catalogue plugin",
    ),
    ("builds/src", "subject elsewhere host guest replay linux run"),
    (
        "experiment/src",
        "base input costs machines scenario results estimate verdicts sweep solving calibrating plan",
    ),
    ("observe/src", "machine sql measurements server capture"),
    ("src", "output questions cli"),
    ("lab/src", "Failure runs counting fit fitting scoreboard"),
];

type Module = Vec<String>;

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Each file's module, and its code without comments and tests.
fn sources(tree: &str) -> Vec<(Module, String)> {
    let root = in_repository(tree);
    let source = |path: &PathBuf| {
        let name = path.strip_prefix(&root).unwrap().with_extension("");
        let text = std::fs::read_to_string(path).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests").next().unwrap().lines();
        let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>();
        (name.iter().map(|part| part.to_str().unwrap().to_owned()).collect(), code.join("\n"))
    };
    let all = files_under(&root).iter().map(source).collect::<Vec<(Module, String)>>();
    all.into_iter().filter(|(module, _)| !["lib", "main"].contains(&module[0].as_str())).collect()
}

/// Reads one path from the start of `text`, and adds all that its braces stand for.
fn read_paths<'a>(mut text: &'a str, mut path: Module, found: &mut Vec<Module>) -> &'a str {
    loop {
        if let Some(mut rest) = text.strip_prefix('{') {
            while !rest.trim_start().starts_with('}') {
                rest = read_paths(rest.trim_start(), path.clone(), found);
                rest = rest[rest.find([',', '}']).unwrap()..].trim_start_matches(',');
            }
            return &rest.trim_start()[1..];
        }
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        match &text[..end] {
            "crate" => path.clear(),
            "super" => _ = path.pop(),
            name => path.push(name.to_owned()),
        }
        let Some(rest) = text[end..].strip_prefix("::") else {
            found.push(path);
            return &text[end..];
        };
        text = rest;
    }
}

fn paths_in(module: &Module, code: &str) -> Vec<Module> {
    let mut found = Vec::new();
    for (start, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
        if !code[..start].ends_with("::") {
            read_paths(&code[start..], module.clone(), &mut found);
        }
    }
    found
}

/// From each unit to those that it names. A unit is a file or a folder just under a top folder.
fn imports(sources: &[(Module, String)]) -> Vec<(Module, Module)> {
    let unit_of = |path: &Module| {
        let is_module = path.len() > 1 && sources.iter().any(|(module, _)| module[..] == path[..2]);
        path[..1 + usize::from(is_module)].to_vec()
    };
    let named = sources.iter().flat_map(|(module, code)| {
        paths_in(module, code).into_iter().map(|path| (unit_of(module), unit_of(&path)))
    });
    named.filter(|(from, to)| from != to).collect()
}

fn imports_against(order: &str, sources: &[(Module, String)]) -> Vec<(Module, Module)> {
    let rank = |unit: &Module| {
        let place = order.split(' ').position(|folder| folder == unit[0]);
        place.unwrap_or_else(|| panic!("{} has no place in the order", unit[0]))
    };
    imports(sources).into_iter().filter(|(from, to)| rank(from) < rank(to)).collect()
}

/// A folder's own file declares its units and may share types with them, so it counts for none.
fn circles(sources: &[(Module, String)]) -> Vec<Vec<String>> {
    let place = |unit: &Module| sources.iter().position(|source| source.0 == *unit).unwrap() as u32;
    let edges = imports(sources).into_iter().filter(|(from, to)| from.len() == 2 && to.len() == 2);
    let graph: DiGraph<(), ()> =
        DiGraph::from_edges(edges.map(|(from, to)| (place(&from), place(&to))));
    let circles = tarjan_scc(&graph).into_iter().filter(|units| units.len() > 1);
    circles
        .map(|units| units.iter().map(|unit| sources[unit.index()].0.join("/")).collect())
        .collect()
}

#[test]
fn no_folder_imports_a_later_one() {
    for (tree, order) in ORDERS {
        assert_eq!(imports_against(order, &sources(tree)), [], "in {tree}");
    }
}

#[test]
fn no_mechanisms_import_each_other_in_a_circle() {
    assert_eq!(circles(&sources("models/src")), Vec::<Vec<String>>::new());
}

#[test]
fn no_question_imports_another() {
    let is_question = |unit: &Module| unit[0] == "questions" && unit.len() == 2;
    let mut imports = imports(&sources("src"));
    imports.retain(|(from, to)| is_question(from) && is_question(to));
    assert_eq!(imports, []);
}

#[test]
fn a_planted_import_is_found_however_it_is_written() {
    let with = |file: &str, line: &str| {
        let mut sources = sources("models/src");
        sources.iter_mut().find(|source| source.0.join("/") == file).unwrap().1 += line;
        (imports_against(ORDERS[1].1, &sources).len(), circles(&sources).len())
    };
    assert_eq!(with("xact/slru", "use super::{clog::Clog as Log, proc_array};"), (0, 1));
    assert_eq!(with("xact/slru/page", "use super::super::clog::Clog;"), (0, 1));
    assert_eq!(with("wal", "use crate::{base::{ids, step}, server::Server};").0, 1);
    assert_eq!(with("base/ids", "fn f(me: &crate::process::Process) {}").0, 1);
}

#[test]
fn every_descriptor_is_in_the_catalogue() {
    let declared = |(_, code): &(Module, String)| code.matches("static MECHANISM:").count();
    let count: usize = sources("models/src").iter().map(declared).sum();
    assert_eq!(pgcurve_models::mechanisms().len(), count);
}
