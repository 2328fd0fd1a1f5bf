//! The keys of `lscpu`'s summary, and the values that each can have.

/// Keys in lower case and without spaces: English, German, French, Spanish, Portuguese, Russian,
/// Chinese and Japanese.
pub(super) type Key = &'static [&'static str];

/// The Chinese and Japanese key of the count, and anybody's word for a processor.
pub(super) const CPU: &str = "cpu";
pub(super) const CPUS: Key = &["cpu(s)", CPU, "processeur(s)"];
pub(super) const THREADS: Key = &[
    "thread(s)percore",
    "thread(s)prokern",
    "thread(s)parcœur",
    "hilo(s)deprocesamientopornúcleo",
    "thread(s)pernúcleo",
    "thread(s)pornúcleo",
    "потоковнаядро",
    "每核心執行緒數",
    "每个核的线程数",
    "コアあたりのスレッド数",
];
pub(super) const CORES: Key = &[
    "core(s)persocket",
    "kern(e)prosockel",
    "kern(e)prosocket",
    "cœur(s)parsocket",
    "núcleo(s)por«socket»",
    "núcleo(s)porsoquete",
    "núcleo(s)porsocket",
    "ядернасокет",
    "每通訊端核心數",
    "每个座的核数",
    "ソケットあたりのコア数",
];
pub(super) const SOCKETS: Key = &[
    "socket(s)",
    "cpusocket(s)",
    "sockel",
    "«socket(s)»",
    "soquete(s)",
    "сокетов",
    "座",
    "ソケット数",
];
pub(super) const ONLINE: Key = &[
    "on-linecpu(s)list",
    "listederonline-cpu(s)",
    "listedeprocesseur(s)enligne",
    "listadela(s)cpu(s)enlínea",
    "listadecpu(s)on-line",
    "listadascpusonline",
    "在线cpu列表",
    "オンラインになっているcpuのリスト",
];
pub(super) const ARCHITECTURE: Key = &[
    "architecture",
    "architektur",
    "arquitectura",
    "arquitetura",
    "архитектура",
    "架构",
    "架構",
    "アーキテクチャ",
];
pub(super) const VENDOR: Key = &[
    "vendorid",
    "anbieterkennung",
    "identifiantconstructeur",
    "iddefabricante",
    "iddefornecedor",
    "idпроизводителя",
    "idпрроизводителя", // As lscpu spells it.
    "厂商id",
    "ベンダーid",
];
pub(super) const FAMILY: Key = &[
    "cpufamily",
    "prozessorfamilie",
    "familledeprocesseur",
    "familiadecpu",
    "famíliadacpu",
    "семействоцпу",
    "cpu系列",
    "cpuファミリー",
];
pub(super) const MODEL: Key = &["model", "modell", "modèle", "modelo", "модель", "型号", "モデル"];
pub(super) const MODEL_NAME: Key = &[
    "modelname",
    "modellname",
    "nomdemodèle",
    "nombredelmodelo",
    "nomedomodelo",
    "имямодели",
    "型号名称",
    "モデル名",
];
pub(super) const MAX_MHZ: Key = &[
    "cpumaxmhz",
    "maximaletaktfrequenzdercpu",
    "vitessemaximaleduprocesseurenmhz",
    "cpumhzmáx.",
    "cpu最大mhz",
];
pub(super) const CLUSTER_CORES: Key = &["core(s)percluster"];
pub(super) const CLUSTERS: Key = &["cluster(s)"];
pub(super) const NODES: Key = &[
    "numanode(s)",
    "numa-knoten",
    "nœud(s)numa",
    "modo(s)numa",
    "nodo(s)numa",
    "nósnuma",
    "nó(s)denuma",
    "numa节点",
    "numa節點",
    "numaノード数",
];
pub(super) const HYPERVISOR: Key = &[
    "hypervisorvendor",
    "hypervisor-anbieter",
    "constructeurd'hyperviseur",
    "fabricantedelhipervisor",
    "fornecedordohipervisor",
    "fabricantedohipervisor",
    "разработчикгипервизора",
    "超管理器厂商",
    "hypervisor供應商",
    "ハイパーバイザのベンダー",
];

/// Without the node's number.
const NODE_CPUS: Key = &[
    "numanodecpu(s)",
    "numa-knotencpu(s)",
    "nœudnumadeprocesseur(s)",
    "cpu(s)delnodonuma",
    "cpusdenónuma",
    "cpu(s)denónuma",
    "numa节点cpu",
    "numaノードcpu",
];
/// Without the cache's level.
const CACHE: Key = &["", "cache", "-cache", "caché", "cachede", "缓存", "キャッシュ"];

const WHOLE_NUMBERS: [Key; 9] =
    [CPUS, THREADS, CORES, SOCKETS, CLUSTER_CORES, CLUSTERS, NODES, FAMILY, MODEL];
const OTHERS: [Key; 6] = [ONLINE, ARCHITECTURE, VENDOR, MODEL_NAME, MAX_MHZ, HYPERVISOR];

pub(super) fn is_node_cpus(key: &str) -> bool {
    NODE_CPUS.contains(&key.replace(|c: char| c.is_ascii_digit(), "").as_str())
}

pub(super) fn is_cache(key: &str, level: &str) -> bool {
    key.contains(level) && CACHE.contains(&key.replacen(level, "", 1).as_str())
}

fn is_any_cache(key: &str) -> bool {
    is_cache(key, "l2") || is_cache(key, "l3")
}

fn translations(key: &str) -> Option<Key> {
    WHOLE_NUMBERS.into_iter().chain(OTHERS).find(|known| known.contains(&key))
}

/// The same for a key in every language.
pub(super) fn meaning(key: &str) -> &str {
    translations(key).map_or(key, |known| known[0])
}

pub(super) fn is_known(key: &str) -> bool {
    translations(key).is_some() || is_node_cpus(key) || is_any_cache(key)
}

/// Whether lscpu could print this value under this key.
pub(super) fn takes(key: &str, value: &str) -> bool {
    if WHOLE_NUMBERS.iter().any(|known| known.contains(&key)) {
        value == "-" || value.chars().all(|c| c.is_ascii_digit())
    } else if ONLINE.contains(&key) || is_node_cpus(key) {
        value.chars().all(|c| c.is_ascii_digit() || ", -–:".contains(c))
    } else if ARCHITECTURE.contains(&key) {
        value.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
    } else {
        !is_any_cache(key) || value.starts_with(|c: char| c.is_ascii_digit())
    }
}
