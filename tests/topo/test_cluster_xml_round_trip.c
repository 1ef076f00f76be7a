#include "tests/topo/xml_support.h"
#include "topo/write/write.h"

static GRand *dice;
static bool varied; /* whether parts get attributes; without them, siblings fold */

static int below(int limit)
{
    return g_rand_int_range(dice, 0, limit);
}

static tp_origin some_origin(void)
{
    return TP_ASSUMED + below(3);
}

static char *some_text(void)
{
    static const char *const texts[] = {
        NULL, "", "type0", "preset:x", "a <b> & \"c\" 'd'", " é\t\n", "--> &amp; [1,2]\\"};

    return g_strdup(texts[below(G_N_ELEMENTS(texts))]);
}

static void fill_part(tp_part *part)
{
    const GPtrArray *models = tp_catalog_gpus(test_catalog());

    if (part->kind == TP_NUMA && below(2)) {
        part->numa_id = below(3) - 1;
        part->cpus = some_text();
    }
    if (part->kind <= TP_HOST_BRIDGE)
        return;

    part->pcie = (tp_pcie){below(TP_NEWEST_PCIE + 1), below(3) * 8};
    part->pcie_origin = part->pcie.generation || part->pcie.lanes ? some_origin() : TP_UNKNOWN;
    part->bus_id = some_text();
    part->name = some_text();
    part->gpudirect = below(3);
    if (part->kind == TP_GPU) {
        part->model = below(2) ? models->pdata[below((int)models->len)] : NULL;
        part->model_origin = part->model ? some_origin() : TP_UNKNOWN;
        part->target = some_text();
        part->mig_slices = below(3);
        part->other_minor = below(3);
    } else if (part->kind == TP_NIC) {
        part->rate = below(5) * 12.5 * TP_GIGABIT;
        part->rate_origin = part->rate > 0 ? some_origin() : TP_UNKNOWN;
        part->rdma = below(3);
        part->idle = below(2);
        part->off = below(2);
    }
}

/* Adds a part under a random one of kind `above`, so that siblings are not neighbours in `parts`. */
static void add_part(tp_machine *machine, tp_part_kind kind, tp_part_kind above)
{
    int index = tp_machine_add(machine, kind,
                               tp_machine_index(machine, above, below(tp_machine_count(machine, above))));

    if (varied)
        fill_part(tp_machine_part(machine, index));
}

static void add_devices(tp_machine *machine, tp_part_kind kind, int count)
{
    while (count--)
        add_part(machine, kind,
                 tp_machine_count(machine, TP_PCIE_SWITCH) && below(2) ? TP_PCIE_SWITCH : TP_HOST_BRIDGE);
}

static void add_links(tp_machine *machine)
{
    int gpus = tp_machine_count(machine, TP_GPU);
    int group = below(3) + 1;

    for (int i = 0; i < gpus * gpus; i++) {
        int a = varied ? below(gpus) : i / gpus;
        int b = varied ? below(gpus) : i % gpus;
        tp_nvlink_end end = a == b ? TP_TO_NVSWITCH + below(2) : TP_TO_GPU;
        int peers[] = {[TP_TO_GPU] = b, [TP_TO_NVSWITCH] = a % group, [TP_TO_CPU] = 0};
        if (!below(6))
            continue;

        tp_nvlink *bundle = tp_machine_ensure_nvlink(machine, a, end, peers[end]);
        bundle->count = below(8) ? 2 : 0;
        bundle->down = !bundle->count;
        bundle->one_sided = bundle->down && below(2);
    }
    machine->nvlinks_origin = some_origin();
}

static tp_machine *some_machine(void)
{
    tp_machine *machine = tp_machine_new();
    tp_error error;

    varied = below(2);
    for (int i = below(2); i >= 0; i--)
        tp_machine_add(machine, TP_NUMA, tp_machine_add(machine, TP_SOCKET, -1));
    for (int i = below(3); i > 0; i--)
        add_part(machine, TP_NUMA, TP_SOCKET);
    for (int i = below(4); i >= 0; i--)
        add_part(machine, TP_HOST_BRIDGE, TP_NUMA);
    add_devices(machine, TP_PCIE_SWITCH, below(4));
    add_devices(machine, TP_GPU, below(6) + 1);
    add_devices(machine, TP_NIC, below(3) + 2);

    machine->nvlinks_origin = below(2) ? some_origin() : TP_UNKNOWN;
    if (below(3))
        add_links(machine);
    if (below(2)) {
        tp_printed_path path = {tp_machine_index(machine, TP_NIC, 1), tp_machine_index(machine, TP_GPU, 0),
                                below(5)};
        g_array_append_val(machine->printed_paths, path);
    }
    machine->name = some_text();
    machine->sockets_origin = some_origin();
    machine->cpu = below(2) ? tp_catalog_cpu(test_catalog(), "amd", &error) : NULL;
    machine->cpu_origin = machine->cpu ? some_origin() : TP_UNKNOWN;
    machine->p2p = below(3);
    return machine;
}

static void add_switches(tp_facts *facts)
{
    tp_fabric_facts *fabric = &facts->fabric;

    for (int to = 0; to < 3; to++)
        g_ptr_array_add(fabric->switch_names, g_strdup_printf("leaf [%d", to));
    for (int node = 0; node < tp_facts_node_count(facts); node++)
        for (int nic = below(2) - 1; nic < 2; nic = nic < 0 ? 2 : nic + 1)
            g_array_append_vals(fabric->plugs, &(tp_plug){node, nic, below(2)}, 1);
    for (int i = 0; i < 4; i++)
        g_array_append_vals(fabric->cables, &(tp_cable){0, 1 + i % 2, 1 + below(2), below(2) * 1e9}, 1);
}

static tp_facts *some_facts(void)
{
    tp_facts *facts = tp_facts_new(test_catalog());
    tp_fabric_facts *fabric = &facts->fabric;
    tp_error error;

    for (int i = below(3); i >= 0; i--)
        tp_facts_add_machine(facts, some_machine());
    for (int node = below(8); node >= 0; node--) {
        g_autofree char *name = below(3) ? g_strdup_printf("my box,%02d", 20 - node) : NULL;
        tp_facts_add_node(facts, below((int)facts->machines->len), name);
    }
    facts->name = some_text();
    facts->nvlink_domain = facts->machines->len == 1 ? below(2) * 72 : 0;
    facts->nvlink_rack = facts->nvlink_domain / 2 * below(2);
    tp_facts_add_edit(facts, "*/nic0:net", "<off>", "here");

    fabric->network = below(2) ? tp_catalog_network(test_catalog(), "roce", &error) : NULL;
    fabric->network_origin = fabric->network ? some_origin() : TP_UNKNOWN;
    fabric->routing = below(3);
    fabric->wiring = below(3);
    fabric->sharp = below(2);
    fabric->switch_ports = below(65);
    fabric->nodes_per_leaf = below(4);
    fabric->nodes_per_pod = below(4);
    fabric->oversubscription = below(8) / 3.0;
    fabric->core_oversubscription = below(8);
    if (below(2))
        add_switches(facts);
    return facts;
}

static const char *shown(const char *text)
{
    return text ? text : "(none)";
}

/* A part's kind and number, which unlike its index survive the trip. */
static int identity(const tp_machine *machine, int index)
{
    return index < 0 ? -1
                     : tp_machine_part(machine, index)->number * TP_PART_KINDS +
                           (int)tp_machine_part(machine, index)->kind;
}

static void list_machine(GString *list, const tp_machine *machine)
{
    g_string_append_printf(list, "%s %d %d %p %d %d\n", shown(machine->name), machine->nvlinks_origin,
                           machine->sockets_origin, (const void *)machine->cpu, machine->cpu_origin,
                           machine->p2p);
    for (int kind = 0; kind < TP_PART_KINDS; kind++) {
        for (int number = 0; number < tp_machine_count(machine, kind); number++) {
            const tp_part *part = tp_machine_part(machine, tp_machine_index(machine, kind, number));
            g_string_append_printf(
                list, "part %d %d %d %s %d %d %d %s %s %d %p %d %s %d %d %a %d %d %d %d\n", kind,
                identity(machine, part->parent), part->numa_id, shown(part->cpus), part->pcie.generation,
                part->pcie.lanes, part->pcie_origin, shown(part->bus_id), shown(part->name), part->gpudirect,
                (const void *)part->model, part->model_origin, shown(part->target), part->mig_slices,
                part->other_minor, part->rate, part->rate_origin, part->rdma, part->idle, part->off);
        }
    }
    for (guint i = 0; i < machine->nvlinks->len; i++) {
        const tp_nvlink *link = &g_array_index(machine->nvlinks, tp_nvlink, i);
        g_string_append_printf(list, "link %d %d %d %d %d %d\n", link->gpu, link->end, link->peer,
                               link->count, link->down, link->one_sided);
    }
    for (guint i = 0; i < machine->printed_paths->len; i++) {
        const tp_printed_path *path = &g_array_index(machine->printed_paths, tp_printed_path, i);
        g_string_append_printf(list, "path %d %d %d\n", identity(machine, path->a),
                               identity(machine, path->b), path->path);
    }
}

static void list_fabric(GString *list, const tp_fabric_facts *fabric)
{
    g_string_append_printf(list, "%p %d %d %d %d %d %d %d %a %a\n", (const void *)fabric->network,
                           fabric->network_origin, fabric->routing, fabric->sharp, fabric->wiring,
                           fabric->switch_ports, fabric->nodes_per_leaf, fabric->nodes_per_pod,
                           fabric->oversubscription, fabric->core_oversubscription);
    for (int to = 0; to < (int)fabric->switch_names->len; to++) {
        g_string_append_printf(list, "switch %s\n", (const char *)fabric->switch_names->pdata[to]);
        for (guint i = 0; i < fabric->plugs->len; i++) {
            const tp_plug *plug = &g_array_index(fabric->plugs, tp_plug, i);
            if (plug->to == to)
                g_string_append_printf(list, "plug %d %d\n", plug->node, plug->nic);
        }
    }
    for (guint i = 0; i < fabric->cables->len; i++) {
        const tp_cable *cable = &g_array_index(fabric->cables, tp_cable, i);
        g_string_append_printf(list, "cable %d %d %d %a\n", cable->a, cable->b, cable->count, cable->rate);
    }
}

/* Every field that must survive, as text. */
static char *listing(const tp_facts *facts)
{
    GString *list = g_string_new(NULL);
    const tp_edit *edit = &g_array_index(facts->edits, tp_edit, 0);

    g_string_append_printf(list, "%s %d %d %s %s\n", shown(facts->name), facts->nvlink_domain,
                           facts->nvlink_rack, edit->link, edit->state);
    for (int node = 0; node < tp_facts_node_count(facts); node++) {
        g_string_append_printf(list, "node %s\n", shown(facts->node_names->pdata[node]));
        list_machine(list, tp_facts_machine_of(facts, node));
    }
    list_fabric(list, &facts->fabric);
    return g_string_free(list, false);
}

static void random_facts_survive(void)
{
    g_autoptr(GRand) seeded = g_rand_new_with_seed(7);

    dice = seeded;
    for (int round = 0; round < 400; round++) {
        g_autoptr(tp_facts) facts = some_facts();
        g_autofree char *text = tp_write_cluster_xml(facts);
        g_autoptr(tp_facts) again = accepted(text);
        g_autofree char *before = listing(facts);
        g_autofree char *after = listing(again);
        g_assert_cmpstr(after, ==, before);
    }
    dice = NULL;
}

static void what_is_alike_is_written_once(void)
{
    g_autoptr(tp_facts) facts =
        accepted("<cluster version='1'><nodes names='n[00001-16384]' type='preset:hgx4-h100'/></cluster>");

    tp_facts_resize(facts, 20000);
    facts->name = g_strdup("\x1b[1m");
    g_autofree char *text = tp_write_cluster_xml(facts);
    g_autoptr(tp_facts) again = accepted(text);

    assert_contains(text, "<nodes names=\"n[00001-20000]\"");
    assert_contains(text, "<nvlink gpus=\"0-3\" links=\"6\"/>");
    g_assert_cmpuint(strlen(text), <, 500);
    g_assert_cmpstr(again->name, ==, "\ufffd[1m");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cluster-xml/round-trip", random_facts_survive);
    g_test_add_func("/cluster-xml/folding", what_is_alike_is_written_once);
    return g_test_run();
}
