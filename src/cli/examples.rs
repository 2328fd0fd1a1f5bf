//! The examples that close each command's help.

pub const WHOLE: &str = "Examples:
  pgcurve run 2011-isolation                  # replay a published study
  pgcurve run --postgres 9.5,9.6              # compare two releases
  pgcurve explain --postgres 9.1              # ask what stops the scaling
  pgcurve init mine.ron                       # start a scenario of your own
  pgcurve run --help                          # each command has examples";

pub const RUN: &str = "Examples:
  pgcurve run 2011-isolation
  pgcurve run --postgres 13,14 --clients 8 --idle 0,1000,10000
  pgcurve run --workload tpcb-like --sweep clog_buffers=16,64,256
  pgcurve run mine.ron --set precision=0.01 --runs 10
  pgcurve run mine.ron --shard 2/8 --out shards/2";

pub const EXPLAIN: &str = "Examples:
  pgcurve explain --postgres 9.1 --clients 1,20,40
  pgcurve explain --workload tpcb-like --free ProcArrayLock,XidGenLock

Each experiment is two short runs, unless --runs or a length is given.";

pub const MAP: &str = "Examples:
  pgcurve map --postgres master --patch lwlock_fetch_add=on --quick
  pgcurve map --postgres 13,14 --quick
  pgcurve map proposal-numa --shard 1/4 --out shards/1";

pub const CHECK: &str = "Examples:
  pgcurve check mine.ron --workload stress
  pgcurve check --plant stale-group-link      # find a historic bug";

pub const CALIBRATE: &str = "Examples:
  pgcurve calibrate --machine box.ron --measured runs.log --out fitted.ron
  pgcurve calibrate --machine box.ron --measured runs.csv --out fitted.ron";

pub const VALIDATE: &str = "Examples:
  pgcurve validate --quick
  pgcurve validate 2016-select-95-96";

pub const MACHINE: &str = "Examples:
  pgcurve machine import --out box.ron        # this computer
  pgcurve machine import lscpu.txt numactl.txt --out box.ron
  pgcurve machine show epyc-96";

pub const MERGE: &str = "Examples:
  pgcurve run mine.ron --shard 1/2 --out shards/1
  pgcurve run mine.ron --shard 2/2 --out shards/2
  pgcurve merge shards/* --out results";

pub const INIT: &str = "Examples:
  pgcurve init mine.ron
  pgcurve init mine.ron --from pool-size";

pub const LIST: &str = "Examples:
  pgcurve list machines
  pgcurve list settings | grep -i clog";

pub const COMPLETIONS: &str = "Examples:
  source <(pgcurve completions bash)
  pgcurve completions fish > ~/.config/fish/completions/pgcurve.fish";

pub const MAN: &str = "Examples:
  pgcurve man | man -l -
  pgcurve man > ~/.local/share/man/man1/pgcurve.1";

pub const CAPTURE: &str = "Examples:
  pgcurve capture \"host=db1 dbname=shop user=watcher\" --seconds 60 --out shop
  pgcurve capture postgresql://watcher@db1/shop?sslmode=require --out shop

The user needs pg_monitor, and the database pg_stat_statements.";

pub const IMPORT: &str = "Examples:
  pgcurve import shop --machine r6i.4xlarge --out shop.ron
  pgcurve import before.csv after.csv schema.sql --interval 60 --out shop.ron";

pub const CAPACITY: &str = "Examples:
  pgcurve capacity shop.ron --p99 20ms
  pgcurve capacity shop.ron --p99 20ms --postgres 15,18
  pgcurve capacity shop.ron --p99 20ms --machine r6i.4xlarge,r7g.16xlarge \\
      --price r6i.4xlarge=1.01 --price r7g.16xlarge=3.43";
