/* NCCL's and RCCL's topology XML: <system> holds the <cpu> elements of one host, or of an NVLink domain's. */
#include "topo/read/nccl_xml.h"

#include "topo/rails.h"

#include <stdlib.h>

enum { MOST_DOMAINS = 256 };

typedef struct {
    guint64 key;
    int part;
} ranked_part;

static int by_key(const void *a, const void *b)
{
    const ranked_part *left = a;
    const ranked_part *right = b;

    if (left->key != right->key)
        return left->key < right->key ? -1 : 1;
    return left->part - right->part;
}

/* The index that NCCL gave a GPU or NIC, or -1. */
static int dev_of(const tp_nccl_host *host, int part)
{
    xmlNode *gpu = tp_xml_child(host->elements[part], "gpu");

    return tp_xml_integer(gpu ? gpu : host->elements[part], "dev", -1);
}

/* By `dev` where all have one, and else by bus id, as nvidia-smi does. */
static void number_devices(const tp_nccl_host *host, tp_part_kind kind)
{
    tp_machine *machine = host->machine;
    int count = tp_machine_count(machine, kind);
    ranked_part ranked[TP_MAX_NODE_NICS];
    int order[TP_MAX_NODE_NICS];
    bool by_dev = true;

    for (int i = 0; i < count; i++)
        by_dev &= dev_of(host, tp_machine_index(machine, kind, i)) >= 0;
    for (int i = 0; i < count; i++) {
        int part = tp_machine_index(machine, kind, i);
        ranked[i] = (ranked_part){by_dev ? (guint64)dev_of(host, part)
                                         : tp_nccl_bus_number(tp_machine_part(machine, part)->bus_id),
                                  part};
    }
    qsort(ranked, count, sizeof *ranked, by_key);

    for (int i = 0; i < count; i++) {
        order[i] = ranked[i].part;
        if (kind == TP_GPU && by_dev && ranked[i].key != (guint64)i)
            tp_facts_note(host->facts,
                          "%s does not number its GPUs 0, 1, 2 and so on; here they are, in the same order.",
                          host->file);
    }
    tp_machine_renumber(machine, kind, order);
}

/* The network's slug where the interfaces make it plain, or NULL. A RoCE port may be a mere front end, which
 * settling finds out. */
static const char *network_of(const tp_nccl_host *host)
{
    int count = tp_machine_count(host->machine, TP_NIC);
    bool only_sockets = count > 0;

    for (int number = 0; number < count; number++) {
        const tp_part *nic = tp_machine_nic(host->machine, number);
        const char *device =
            tp_xml_text(host->elements[tp_machine_index(host->machine, TP_NIC, number)], "device");
        const char *network =
            device && g_str_has_prefix(device, "0xefa") ? "efa" : tp_network_by_name(nic->name);
        if (network && !g_str_equal(network, "roce"))
            return network;
        only_sockets &= nic->rdma == TP_NO;
    }
    return only_sockets ? "tcp" : NULL;
}

static bool read_host(tp_nccl_host *host, const GPtrArray *cpus)
{
    tp_machine *machine = host->machine;
    tp_fabric_facts *fabric = &host->facts->fabric;

    if (cpus->len > MOST_DOMAINS)
        return tp_xml_fail(host->error, cpus->pdata[MOST_DOMAINS],
                           "a host has at most %d <cpu> elements; keep one for each NUMA domain",
                           MOST_DOMAINS);
    tp_nccl_add_domains(host, cpus);
    for (guint i = 0; i < cpus->len; i++) {
        host->is_dump |= tp_xml_text(cpus->pdata[i], "host_hash") != NULL;
        if (!tp_nccl_add_devices(host, cpus->pdata[i], tp_machine_index(machine, TP_NUMA, (int)i)))
            return false;
    }
    if (!tp_machine_count(machine, TP_GPU))
        return tp_xml_fail(
            host->error, cpus->pdata[0],
            "no <pci> here has a <gpu> or a GPU's class, so the file does not say which devices are GPUs; "
            "give the file that NCCL writes to NCCL_TOPO_DUMP_FILE");

    number_devices(host, TP_GPU);
    number_devices(host, TP_NIC);
    const char *network = network_of(host);
    if (network && fabric->network_origin < TP_INFERRED) {
        fabric->network = tp_catalog_network(host->facts->catalog, network, host->error);
        fabric->network_origin = TP_INFERRED;
    }
    if (!tp_nccl_add_links(host))
        return false;
    tp_nccl_infer_sockets(machine);
    return true;
}

/* For each host in order of appearance, its <cpu> elements. One without a host_hash belongs to the first. */
static GPtrArray *group_by_host(xmlNode *root)
{
    GPtrArray *hosts = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_hash = g_hash_table_new(g_str_hash, g_str_equal);

    TP_XML_EACH(cpu, root) {
        if (!tp_xml_is(cpu, "cpu"))
            continue;

        const char *hash = tp_xml_text(cpu, "host_hash");
        GPtrArray *cpus = hash ? g_hash_table_lookup(by_hash, hash) : NULL;
        if (!cpus && hosts->len && (!hash || !g_hash_table_size(by_hash)))
            cpus = hosts->pdata[0];
        if (!cpus) {
            cpus = g_ptr_array_new();
            g_ptr_array_add(hosts, cpus);
        }
        if (hash)
            g_hash_table_insert(by_hash, (gpointer)hash, cpus);
        g_ptr_array_add(cpus, cpu);
    }
    return hosts;
}

bool tp_read_nccl_xml(tp_facts *facts, const tp_input *input, xmlNode *root, tp_error *error)
{
    g_autoptr(GPtrArray) hosts = group_by_host(root);
    bool is_first = !tp_facts_node_count(facts);
    int gpus = 0;

    if (!hosts->len)
        return tp_xml_fail(error, root,
                           "<system> holds no <cpu>; give the file that NCCL writes to NCCL_TOPO_DUMP_FILE");
    if (hosts->len > TP_MAX_NODES)
        return tp_xml_fail(error, root, "a system has at most %d nodes; describe fewer", TP_MAX_NODES);

    for (guint i = 0; i < hosts->len; i++) {
        g_autoptr(tp_machine) machine = tp_machine_new();
        tp_nccl_host host = {.facts = facts, .file = input->name, .machine = machine, .error = error};
        if (!read_host(&host, hosts->pdata[i]))
            return false;
        gpus += tp_machine_count(machine, TP_GPU);
        tp_facts_add_node(facts, tp_facts_add_machine(facts, g_steal_pointer(&machine)), NULL);
    }

    if (hosts->len > 1 && !is_first && facts->nvlink_domain != gpus)
        return tp_xml_fail(
            error, root, "its NVLink domain of %d GPUs is unlike the inputs before it; a system has one kind",
            gpus);
    if (hosts->len > 1)
        facts->nvlink_domain = gpus;
    return true;
}
