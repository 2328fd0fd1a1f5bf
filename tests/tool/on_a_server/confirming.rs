//! The commands that a mail gives for a real machine.

use super::beside_a_cluster;
use crate::{Desk, in_repository};

#[test]
#[ignore = "needs PostgreSQL"]
fn the_commands_for_every_workload_with_sql_run_on_a_server() {
    let desk = Desk::new();
    let files = std::fs::read_dir(in_repository("scenarios/workloads/sql")).unwrap();
    let names = files.map(|it| it.unwrap().file_name().into_string().unwrap());
    let workloads =
        Vec::from_iter(names.filter_map(|it| Some(it.strip_suffix(".tables.sql")?.to_owned())));
    for workload in &workloads {
        desk.succeed(&format!(
            "run --workload {workload} --machine milan-2 --scale 1 --protocol prepared --clients 1 --runs 1 --set transactions=20"
        ));
        let mail = desk.read("results/mail.txt");
        let (start, end) = (mail.find("export PG").unwrap(), mail.rfind(" -T 60").unwrap());
        // A workload of a fixed size asks for gigabytes, whatever the scale.
        let commands =
            mail[start..end].replace("scale=100 ", "scale=1 ").replace("-s 100 ", "-s 1 ");
        desk.write(&format!("{workload}.sh"), format!("{commands} -t 50"));
    }
    // Pipelines came with release 14.
    let script = "[ $(psql -XAtc 'SHOW server_version_num') -ge 140000 ] || sed -i '/^.[a-z]*pipeline$/d' *.sh
        for commands in *.sh; do bash $commands; done";
    let printed = beside_a_cluster(&desk, "-c fsync=off", script);
    assert!(!printed.contains("ERROR"), "{printed}");
    assert_eq!(printed.matches("actually processed: 50/50").count(), workloads.len(), "{printed}");
}
