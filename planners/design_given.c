/* The one kind of node that the inputs describe. Their names, cables and single nodes' faults are no part of
 * a design. */
#include "planners/design_space.h"
#include "topo/edit.h"
#include "topo/error.h"
#include "topo/nvlinks.h"

#include <string.h>

/* A DGX H100 draws 1.8 times what its GPUs do. */
static const double node_watts_per_gpu_watt = 1.8;

static bool is_in_every_node(const char *link)
{
    return !tp_is_fabric_address(link) && (!strchr(link, '/') || g_str_has_prefix(link, "*/"));
}

static bool queue_edit(tp_facts *facts, const char *text, tp_error *error)
{
    if (!tp_queue_edit(facts, text, "--what-if", error))
        return false;

    const char *link = g_array_index(facts->edits, tp_edit, facts->edits->len - 1).link;
    return is_in_every_node(link) ||
           tp_fail(
               error,
               "--what-if: %.80s is not in every node, and a design repeats one node on a fabric of its own; "
               "edit all nodes, as in '*/nic0:net=200Gb/s', or write the design with --xml and give that "
               "file and this edit to 'topoplan analyze'",
               link);
}

static tp_cluster *load_inputs(const tp_space *space, tp_error *error)
{
    const tp_design_request *request = space->request;
    g_autoptr(tp_cluster) inputs =
        tp_cluster_load(space->market->catalog, request->sources, &request->system, error);
    if (!inputs)
        return NULL;

    g_autoptr(tp_facts) facts = tp_facts_copy(inputs->described);
    if (facts->machines->len > 1) {
        tp_fail(error, "the inputs hold %u kinds of node, and a design repeats one; give only that one",
                facts->machines->len);
        return NULL;
    }
    for (guint i = facts->edits->len; i-- > 0;) {
        if (is_in_every_node(g_array_index(facts->edits, tp_edit, i).link))
            continue;
        g_array_remove_index(facts->edits, i);
        tp_facts_note(facts, "The inputs' edits to single nodes and to the fabric are no part of a design.");
    }
    for (const char *const *edit = request->edits; edit && *edit; edit++)
        if (!queue_edit(facts, *edit, error))
            return NULL;
    return tp_cluster_build(g_steal_pointer(&facts), error);
}

tp_facts *tp_given_node(const tp_space *space)
{
    const tp_facts *given = space->given->described;
    tp_facts *facts = tp_facts_new(given->catalog);

    tp_facts_add_node(facts, tp_facts_add_machine(facts, tp_machine_copy(given->machines->pdata[0])), NULL);
    facts->nvlink_domain = given->nvlink_domain;
    facts->nvlink_rack = given->nvlink_rack;
    facts->fabric.routing = given->fabric.routing;
    facts->fabric.sharp = given->fabric.sharp;
    for (guint i = 0; i < given->edits->len; i++) {
        const tp_edit *edit = &g_array_index(given->edits, tp_edit, i);
        tp_facts_add_edit(facts, edit->link, edit->state, edit->place);
    }
    for (guint i = 0; i < given->notes->len; i++)
        tp_facts_note(facts, "%s", (char *)given->notes->pdata[i]);
    return facts;
}

/* A preset has the price of the server of its name, and any other node that of the part "node". */
static tp_product *given_server(tp_space *space, double gpu_watts)
{
    const tp_design_request *request = space->request;
    const char *source = request->sources[1] || request->system.gpu ? "" : request->sources[0];
    tp_product *server = g_str_has_prefix(source, "preset:")
                             ? tp_market_find(space->market, source + strlen("preset:"))
                             : NULL;
    tp_product *node = tp_market_product(space->market, "node");

    if (node->watts <= 0)
        node->watts = node_watts_per_gpu_watt * gpu_watts;
    return server && server->kind == TP_SERVER && !tp_has_price(node) ? server : node;
}

static bool has_bonded_rail(const tp_machine *machine)
{
    for (int nic = 0; nic < tp_machine_count(machine, TP_NIC); nic++)
        if (tp_machine_nic(machine, nic)->rail >= 0 && tp_is_bond(tp_machine_nic(machine, nic)->name))
            return true;
    return false;
}

/* The nodes are there, and only their fabric is bought. */
static bool add_counted_build(tp_space *space, tp_build build, tp_error *error)
{
    const tp_design_request *request = space->request;
    int nodes = request->system.nodes || !request->gpus ? space->given->node_count
                                                        : (request->gpus - 1) / build.gpus + 1;

    if (nodes == 1)
        return tp_fail(error,
                       "one node needs no fabric; give --nodes 2 or more, or a workload such as --model "
                       "resnet50 with a --budget");
    if (nodes <= build.domain_nodes)
        return tp_fail(error, "NVLink joins these %d nodes, so they need no fabric; give --nodes %d or more",
                       nodes, build.domain_nodes + 1);

    space->fabric_only = space->counted = true;
    build.least_nodes = build.most_nodes = nodes;
    g_array_append_val(space->builds, build);
    return true;
}

bool tp_add_given_build(tp_space *space, tp_error *error)
{
    const tp_design_request *request = space->request;
    space->given = load_inputs(space, error);
    g_autofree guint64 *working =
        space->given ? tp_offered_gpus(space->given, request->job.devices, error) : NULL;
    if (!working)
        return false;

    const tp_machine *machine = tp_facts_machine_of(space->given->facts, 0);
    const tp_gpu_model *gpu = tp_machine_gpu(machine, tp_lowest_gpu(*working))->model;
    int gpus = tp_machine_count(machine, TP_GPU);
    tp_build build = {.server = given_server(space, gpus * gpu->watts),
                      .gpu = gpu,
                      .gpus = tp_count_gpus(*working),
                      .bonded = has_bonded_rail(machine),
                      .domain_nodes = MAX(1, space->given->facts->nvlink_domain / gpus)};
    if (request->system.nodes || space->work == TP_NO_WORK)
        return add_counted_build(space, build, error);

    tp_add_build(space, build);
    return space->builds->len || tp_fail(error, "--gpus: such nodes do not add up to %d GPUs", request->gpus);
}
