//! Secrets are planted in comments and in every kind of literal, beside every operator.

use pgcurve_sim::Stream;

use super::{PRELOADED, WATCHER, beside_a_cluster, capture_during};
use crate::Desk;

const SECRETS: [&str; 2] = ["secret", "47114711"];
/// On a server, each is made to take two texts.
const OPERATORS: [&str; 20] = [
    "||", ">=", "<>", "->>", "%", "-", "+", "*", "/", "<", "=", "~", "!~*", "@>", "#>>", "&&", "^",
    "|", "?", "<->",
];
const COMMENTS: [&str; 9] = [
    "",
    "/* secret@example.com */",
    "/* it's secret */",
    "/* \"secret */",
    "/* a /* secret */ secret's */",
    "/*/ secret $$ */",
    "-- secret\n",
    "--it's /* secret\r\n",
    "/**//*secret*/",
];
const LITERALS: [&str; 16] = [
    "'secret'",
    "'it''s a secret'",
    "'/* secret'",
    "'-- '' secret'",
    r"E'it\'s a secret'",
    r"e'\\'' secret'",
    "E'a'\n'it\\'s a secret'",
    "'a' -- it's\n'secret'",
    "$$it's a secret$$",
    "$secret$ $$ secret ' $secret$",
    r"U&'secret\0061'",
    "U&'secret!0061' UESCAPE '!'",
    "N'secret'",
    "X'47114711'::text",
    "47114711.47114711e1::text",
    ".47114711::text",
];
/// Where a backslash escapes in every string.
const OF_OLD_SESSIONS: [&str; 2] = [r"'it\'s a secret'", r"'\\\', secret, \''"];

/// Valid statements, each with a table of its own so that each gets an entry.
fn planted(seed: u64, count: usize) -> Vec<String> {
    let mut random = Stream::new(seed, "secrets", 0);
    let mut any = |all: &[&'static str]| all[(random.uniform() * all.len() as f64) as usize];
    let statement = |number: usize| {
        let literals: &[&str] = if number % 10 == 9 { &OF_OLD_SESSIONS } else { &LITERALS };
        let operator = OPERATORS[number % OPERATORS.len()];
        let [a, b, c, d] = [(); 4].map(|()| any(&COMMENTS));
        // `--` after an operator that ends in a minus would swallow that.
        let b = if operator.ends_with('-') && b.starts_with('-') { "/*secret*/" } else { b };
        let value = format!("{}{a}{operator}{b}({}){c}", any(literals), any(literals));
        match number % 7 {
            0 => format!("{d}SELECT v{a}{operator}{b}v, {value} FROM t{number}"),
            1 => format!("UPDATE t{number}{d} SET v = {value}"),
            2 => format!("CALL p{number}({value},{d}{})", any(literals)),
            3 => format!("COPY (SELECT {value} FROM t{number}){d} TO STDOUT (NULL secret)"),
            4 => format!("PREPARE s{number} AS{d} INSERT INTO t{number} SELECT {value}"),
            5 => format!("SET app.t{number}{d} = secret"),
            _ => format!("EXPLAIN{d} SELECT {value} FROM t{number}"),
        }
    };
    (0..count).map(statement).collect()
}

/// Imports what is in `shop`, finds its capacity, and searches all that was written or said.
fn assert_nothing_leaks(desk: &Desk, also_in: &[&str]) {
    let import = "import shop --interval 10 --machine milan-2 --runs 1 --set transactions=50";
    let imported = desk.pgcurve(&format!("{import} --out out/shop.ron"));
    assert_eq!(imported.status, 0, "{}", imported.stderr);
    let scenario = desk.read("out/shop.ron");
    desk.write("out/as-it-is.ron", format!("{})", scenario.split("observed: (").next().unwrap()));
    let found = desk.succeed("capacity out/as-it-is.ron --p99 1s");
    let folders = ["out", "results"].iter().chain(also_in);
    let said = [imported.stdout, imported.stderr, found].map(|it| ("said".into(), it.into_bytes()));
    for (name, bytes) in folders.flat_map(|folder| desk.files(folder)).chain(said) {
        let text = String::from_utf8_lossy(&bytes).to_lowercase();
        let leak = text.lines().find(|line| SECRETS.iter().any(|secret| line.contains(secret)));
        assert_eq!(leak, None, "in {name}");
    }
    assert!(desk.read("out/shop.workload.ron").contains("\"t1\""));
}

#[test]
fn no_secret_of_saved_statistics_reaches_a_file() {
    for seed in 1..=2 {
        let desk = Desk::new();
        let row = |sql: &String| format!("\"{}\",10,1\n", sql.replace('"', "\"\""));
        let rows: String = planted(seed, 280).iter().map(row).collect();
        let plain = "UPDATE t1 SET v = $1,5000,100";
        desk.write("shop/statements.csv", format!("query,calls,total_exec_time\n{rows}{plain}\n"));
        assert_nothing_leaks(&desk, &[]);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_secret_of_a_server_and_no_text_of_another_database_reaches_a_file() {
    let (desk, statements) = (Desk::new(), planted(3, 140));
    let operators = OPERATORS.map(|operator| {
        format!(
            "CREATE OPERATOR public.{operator} (LEFTARG = text, RIGHTARG = text, FUNCTION = textcat);"
        )
    });
    let objects = (0..statements.len()).map(|number| {
        format!("CREATE TABLE t{number} (v text); CREATE PROCEDURE p{number}(text, text) LANGUAGE sql AS '';")
    });
    desk.write("setup.sql", operators.into_iter().chain(objects).collect::<String>());
    let mut load = String::from("SET search_path = public, pg_catalog;\n");
    for (number, sql) in statements.iter().enumerate() {
        let conforms = if number % 10 == 9 { "off" } else { "on" };
        load += &format!("SET standard_conforming_strings = {conforms};\n");
        load += &format!("SELECT $plant${sql}$plant$ \\gexec\n");
    }
    desk.write("load.sql", load + &"UPDATE t1 SET v = v;".repeat(50));
    let elsewhere = "psql -Xq -d other -c 'CREATE TABLE secret (); SELECT FROM secret'";
    let script = format!(
        "{WATCHER} -f setup.sql -c 'CREATE DATABASE other'\n{}
         psql -XAtc \"SELECT count(*) FROM pg_stat_statements WHERE query LIKE '%secret%'\"",
        capture_during(&format!("psql -Xqf load.sql 2>refused; {elsewhere}"), 3)
    );
    let printed = beside_a_cluster(&desk, PRELOADED, &script);
    let with_secrets: u32 = printed.lines().last().unwrap().parse().unwrap();
    assert!(
        printed.contains("status 0") && with_secrets > 100,
        "{printed}{}",
        desk.read("refused")
    );
    assert_nothing_leaks(&desk, &["shop"]);
    let entries = crate::rows(desk.path("shop/pg_stat_statements_2.csv"));
    let others: Vec<_> = entries.iter().filter(|entry| entry["is_captured"] == "f").collect();
    assert!(
        others.len() == 2 && others.iter().all(|it| it["query"].is_empty() && it["calls"] == "1")
    );
}
