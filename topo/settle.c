#include "topo/settle.h"

#include "topo/edit.h"
#include "topo/error.h"
#include "topo/nodes.h"
#include "topo/rails.h"

/* A UUID names one GPU, and so cannot belong to a machine that several nodes share. */
static void drop_shared_uuids(tp_facts *facts)
{
    g_autofree int *nodes = g_new0(int, facts->machines->len);

    for (int node = 0; node < tp_facts_node_count(facts); node++) {
        tp_machine *machine = tp_facts_machine_of(facts, node);
        if (++nodes[g_array_index(facts->machine_of_node, int, node)] == 2)
            for (int gpu = 0; gpu < tp_machine_count(machine, TP_GPU); gpu++)
                g_clear_pointer(&tp_machine_gpu(machine, gpu)->uuid, g_free);
    }
}

static bool settle_nodes(tp_facts *facts, int count, tp_error *error)
{
    if (count > TP_MAX_NODES)
        return tp_fail(error, "--nodes: the limit is %d nodes", TP_MAX_NODES);
    if (count && count != tp_facts_node_count(facts) && facts->fabric.switch_names->len)
        return tp_fail(error, "--nodes: this cluster is cabled switch by switch, so its nodes are fixed; use "
                              "--gpus to run on a part of it");
    if (count && count < tp_facts_node_count(facts))
        tp_drop_edits_from(facts, count);
    if (count)
        tp_facts_resize(facts, count);

    gint64 gpus = tp_facts_gpu_count(facts);
    return gpus <= TP_MAX_GPUS ||
           tp_fail(error, "the system has %" G_GINT64_FORMAT " GPUs, and the limit is %d", gpus, TP_MAX_GPUS);
}

static bool settle_nvlink_domain(tp_facts *facts, tp_error *error)
{
    const tp_machine *first = tp_facts_machine_of(facts, 0);
    const tp_gpu_model *model = tp_machine_gpu(first, 0)->model;
    int gpus = tp_machine_count(first, TP_GPU);

    if (!facts->nvlink_domain && tp_facts_node_count(facts) > 1 && model->nvlink_domain % gpus == 0 &&
        model->nvlink_domain && tp_machine_switch_link(first, 0)) {
        facts->nvlink_domain = model->nvlink_domain;
        if (!facts->site)
            tp_facts_note(facts,
                          "The nodes are taken to fill NVLink domains of %d GPUs, as the %s is sold; "
                          "--nvlink-domain sets another size, and `nvidia-smi -q` of each host settles it.",
                          model->nvlink_domain, model->title);
    }
    if (facts->nvlink_domain < 0 || facts->nvlink_domain > TP_MAX_NVLINK_DOMAIN)
        return tp_fail(error, "the limit for an NVLink domain is %d GPUs", TP_MAX_NVLINK_DOMAIN);
    if (facts->nvlink_domain == 0)
        return true;

    for (guint i = 0; i < facts->machines->len; i++) {
        const tp_machine *machine = facts->machines->pdata[i];
        bool switched = false;
        for (int gpu = 0; gpu < tp_machine_count(machine, TP_GPU); gpu++)
            switched |= tp_machine_switch_link(machine, gpu) != NULL;
        if (switched && facts->nvlink_domain % tp_machine_count(machine, TP_GPU) == 0)
            return true;
    }
    return tp_fail(error,
                   "an NVLink domain of %d GPUs must be whole nodes whose GPUs are on an NVSwitch; these "
                   "nodes have %d GPUs%s",
                   facts->nvlink_domain, gpus, tp_machine_switch_link(first, 0) ? "" : " and no NVSwitch");
}

static bool parse_choice(const char *option, const char *text, const char *const *names, int *choice,
                         tp_error *error)
{
    if (!text)
        return true;
    *choice = tp_name_index(names, text);
    return *choice > 0 ||
           tp_fail(error, "%s: '%.40s' is not known; give %s or %s", option, text, names[1], names[2]);
}

/* The network that the names of all the compute NICs point to, or NULL. */
static const char *network_by_names(const tp_facts *facts)
{
    g_autoptr(GPtrArray) nics = tp_compute_nics(facts);
    const char *agreed = NULL;

    for (guint i = 0; i < nics->len; i++) {
        const char *own = tp_network_by_name(((const tp_part *)nics->pdata[i])->name);
        if (!own || (agreed && !g_str_equal(own, agreed)))
            return NULL;
        agreed = own;
    }
    return agreed;
}

/* A fabric that is described with SHARP is InfiniBand, whatever its NICs are called. */
static bool settle_network(tp_facts *facts, const char *given, tp_error *error)
{
    if (facts->fabric.network && !given)
        return true;

    const char *slug = given || facts->fabric.sharp ? given : network_by_names(facts);
    facts->fabric.network = tp_catalog_network(facts->catalog, slug ? slug : "ib", error);
    facts->fabric.network_origin = given ? TP_GIVEN : slug ? TP_INFERRED : TP_ASSUMED;
    return facts->fabric.network || tp_fail_within(error, "--net");
}

static bool settle_fabric(tp_facts *facts, const tp_system_options *options, tp_error *error)
{
    tp_fabric_facts *fabric = &facts->fabric;
    int wiring = (int)fabric->wiring;
    int routing = (int)fabric->routing;
    if (!parse_choice("--wiring", options->wiring, tp_wiring_names, &wiring, error) ||
        !parse_choice("--routing", options->routing, tp_routing_names, &routing, error))
        return false;
    fabric->wiring = (tp_wiring)wiring;
    fabric->routing = (tp_routing)routing;
    fabric->sharp |= options->sharp;
    if (fabric->sharp && !g_str_equal(fabric->network->slug, "ib"))
        return tp_fail(error, "SHARP needs InfiniBand, and the network is %s; give --net ib, or leave out %s",
                       fabric->network->title, options->sharp ? "--sharp" : "the fabric's sharp attribute");

    bool by_rule = options->switch_ports || options->oversubscription > 0 || options->wiring;
    if (by_rule && fabric->switch_names->len)
        return tp_fail(error,
                       "this cluster is cabled switch by switch, so --switch-ports, --oversubscription and "
                       "--wiring do not apply; change its cables with --what-if");
    if (options->switch_ports)
        fabric->switch_ports = options->switch_ports;
    if (options->oversubscription > 0)
        fabric->oversubscription = options->oversubscription;
    return true;
}

bool tp_check_system_options(const tp_system_options *options, tp_error *error)
{
    const double figures[] = {options->nodes, options->nic_rate, options->switch_ports,
                              options->oversubscription, options->nvlink_domain};

    if (options->switch_ports == 1 || options->switch_ports > TP_MAX_SWITCH_PORTS)
        return tp_fail(error, "--switch-ports: give a number from 2 to %d", TP_MAX_SWITCH_PORTS);
    return tp_check_figures("tp_system_options", figures, G_N_ELEMENTS(figures), error);
}

bool tp_settle(tp_facts *facts, const tp_system_options *options, tp_error *error)
{
    int described = tp_facts_node_count(facts);

    if (!tp_check_system_options(options, error) || !settle_nodes(facts, options->nodes, error) ||
        !tp_settle_machines(facts, options, error))
        return false;
    if (options->hosts) {
        g_free(facts->hosts);
        facts->hosts = g_strdup(options->hosts);
    }
    if (options->nvlink_domain)
        facts->nvlink_domain = options->nvlink_domain;
    tp_merge_equal_machines(facts);
    drop_shared_uuids(facts);
    if (options->nodes > described && facts->machines->len > 1)
        tp_facts_note(facts,
                      "The input has %d nodes of several kinds; --nodes repeats them in order to make %d.",
                      described, options->nodes);
    return settle_nvlink_domain(facts, error) && settle_network(facts, options->network, error) &&
           settle_fabric(facts, options, error);
}
