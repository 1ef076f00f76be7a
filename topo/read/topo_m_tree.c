/* Devices joined by a label, or by a chain of such labels, share the part which that label stands for. Chains
 * through a third device are what restores the relation that an NV# cell hides. */
#include "topo/read/topo_m_tree.h"

enum { HIDDEN = TP_PATH_SYS + 1, LEVELS = TP_PATH_NODE + 1 };

typedef struct {
    const tp_matrix_table *table;
    tp_machine *machine;
    int group[LEVELS]
             [TP_MAX_COLUMNS];        /* for PIX to NODE: the first device that is at most so far from this */
    int part[LEVELS][TP_MAX_COLUMNS]; /* the part made for the group that this device is first in, or 0 */
    int device_part[TP_MAX_COLUMNS];
} nesting;

/* The farther of the two triangles' PCIe labels, or HIDDEN. */
static int printed_path(const tp_matrix_table *table, int a, int b)
{
    tp_cell there = tp_table_cell(table, a, b);
    tp_cell back = tp_table_cell(table, b, a);

    if (there.kind != TP_CELL_PATH)
        return back.kind == TP_CELL_PATH ? back.value : HIDDEN;
    return back.kind == TP_CELL_PATH ? MAX(there.value, back.value) : there.value;
}

static void join(int *group, int size, int a, int b)
{
    int kept = MIN(group[a], group[b]);
    int dropped = MAX(group[a], group[b]);

    for (int device = dropped; device < size && kept != dropped; device++)
        if (group[device] == dropped)
            group[device] = kept;
}

static bool sys_between(const tp_matrix_table *table, const int *group, int first_a, int first_b)
{
    for (int a = first_a; a < table->size; a++)
        for (int b = first_b; group[a] == first_a && b < table->size; b++)
            if (group[b] == first_b && printed_path(table, a, b) == TP_PATH_SYS)
                return true;
    return false;
}

static void group_devices(nesting *tree)
{
    const tp_matrix_table *table = tree->table;

    for (int level = 0; level < LEVELS; level++)
        for (int device = 0; device < table->size; device++)
            tree->group[level][device] = device;
    for (int a = 0; a < table->size; a++)
        for (int b = 0; b < a; b++)
            for (int level = printed_path(table, a, b); level < LEVELS; level++)
                join(tree->group[level], table->size, a, b);
}

/* GPUs with one affinity share a NUMA domain, unless some label says otherwise. */
static void group_by_affinity(nesting *tree)
{
    const tp_matrix_table *table = tree->table;
    int *domain = tree->group[TP_PATH_NODE];

    for (int a = 0; a < table->gpus; a++)
        for (int b = a + 1; b < table->gpus; b++)
            if (domain[a] != domain[b] && tp_same_affinity(&table->affinities[a], &table->affinities[b]) &&
                !sys_between(table, domain, domain[a], domain[b]))
                join(domain, table->size, a, b);
}

static int group_size(const nesting *tree, int level, int device)
{
    int size = 0;

    for (int other = 0; other < tree->table->size; other++)
        size += tree->group[level][other] == tree->group[level][device];
    return size;
}

/* Two devices directly on one switch are PIX, so PXB between two lone devices proves a switch above each. */
static bool needs_inner_switch(const nesting *tree, int device)
{
    const int *outer = tree->group[TP_PATH_PXB];

    if (group_size(tree, TP_PATH_PIX, device) > 1)
        return true;
    for (int other = 0; other < tree->table->size; other++)
        if (other != device && outer[other] == outer[device] && group_size(tree, TP_PATH_PIX, other) == 1)
            return true;
    return false;
}

static int shared_part(nesting *tree, int level, int device, tp_part_kind kind, int parent)
{
    int *part = &tree->part[level][tree->group[level][device]];

    if (!*part)
        *part = tp_machine_add(tree->machine, kind, parent);
    return *part;
}

static void add_device(nesting *tree, int device)
{
    int parent = shared_part(tree, TP_PATH_NODE, device, TP_NUMA, 0);

    parent = shared_part(tree, TP_PATH_PHB, device, TP_HOST_BRIDGE, parent);
    if (group_size(tree, TP_PATH_PXB, device) > group_size(tree, TP_PATH_PIX, device))
        parent = shared_part(tree, TP_PATH_PXB, device, TP_PCIE_SWITCH, parent);
    if (needs_inner_switch(tree, device))
        parent = shared_part(tree, TP_PATH_PIX, device, TP_PCIE_SWITCH, parent);

    const tp_label *label = &tree->table->labels[device];
    int part = tp_machine_add(tree->machine, device < tree->table->gpus ? TP_GPU : TP_NIC, parent);
    if (label->number < 0 && *label->text)
        tp_machine_part(tree->machine, part)->name = g_strdup(label->text);
    tree->device_part[device] = part;
}

/* Gives the domain that `first` starts the affinity of its GPUs. False, and none, when they disagree. */
static bool describe_domain(const nesting *tree, int first)
{
    const tp_affinity *affinities = tree->table->affinities;
    tp_affinity known = affinities[first];

    for (int gpu = first + 1; gpu < tree->table->gpus; gpu++) {
        const tp_affinity *other = &affinities[gpu];
        if (tree->group[TP_PATH_NODE][gpu] != first || (!other->cpus && other->numa_id < 0))
            continue;
        if ((known.cpus || known.numa_id >= 0) && !tp_same_affinity(&known, other))
            return false;
        known.cpus = known.cpus ? known.cpus : other->cpus;
        known.numa_id = known.numa_id >= 0 ? known.numa_id : other->numa_id;
    }

    tp_part *domain = tp_machine_part(tree->machine, tree->part[TP_PATH_NODE][first]);
    domain->cpus = g_strdup(known.cpus);
    domain->numa_id = known.numa_id;
    return true;
}

static void keep_printed_paths(const nesting *tree)
{
    g_autoptr(GArray) exceptions = g_array_new(false, false, sizeof(tp_printed_path));

    for (int a = 0; a < tree->table->size; a++) {
        for (int b = a + 1; b < tree->table->size; b++) {
            int path = printed_path(tree->table, a, b);
            tp_printed_path printed = {tree->device_part[a], tree->device_part[b], (tp_path)path};
            if (path != HIDDEN && printed.path != tp_machine_path(tree->machine, printed.a, printed.b))
                g_array_append_val(exceptions, printed);
        }
    }
    g_array_append_vals(tree->machine->printed_paths, exceptions->data, exceptions->len);
}

static int links_in(tp_cell cell)
{
    return cell.kind == TP_CELL_NVLINK ? cell.value : 0;
}

static void add_nvlinks(tp_machine *machine, const tp_matrix_table *table)
{
    for (int a = 0; a < table->gpus; a++) {
        for (int b = a + 1; b < table->gpus; b++) {
            int there = links_in(tp_table_cell(table, a, b));
            int back = links_in(tp_table_cell(table, b, a));
            tp_nvlink bundle = {a, TP_TO_GPU, b, MIN(there, back), ABS(there - back), there != back};
            if (there || back)
                tp_machine_add_nvlink(machine, bundle);
        }
    }
    machine->nvlinks_origin = TP_READ;
    machine->nvlinks_are_cells = true;
}

static void note_odd_cells(const tp_matrix_table *table, const tp_paste *paste, tp_facts *facts)
{
    bool disagreed = false;
    bool c2c = false;

    for (int a = 0; a < table->size; a++) {
        for (int b = 0; b < table->size; b++) {
            tp_cell cell = tp_table_cell(table, a, b);
            c2c |= cell.kind == TP_CELL_C2C;
            if (disagreed || cell.kind != TP_CELL_PATH || cell.value == printed_path(table, a, b))
                continue;
            disagreed = true;
            tp_paste_note(paste, facts,
                          "the rows of %s and %s disagree about the path between them; where rows "
                          "disagree, the farther label is used.",
                          table->labels[a].text, table->labels[b].text);
        }
    }
    if (c2c)
        tp_paste_note(paste, facts, "C2C cells give no link count, so they are not counted as NVLinks.");
}

tp_machine *tp_machine_from_table(const tp_matrix_table *table, const tp_paste *paste, tp_facts *facts)
{
    nesting tree = {.table = table, .machine = tp_machine_new()};

    group_devices(&tree);
    group_by_affinity(&tree);

    tp_machine_add(tree.machine, TP_SOCKET, -1);
    for (int device = 0; device < table->size; device++)
        add_device(&tree, device);
    for (int gpu = 0; gpu < table->gpus; gpu++)
        if (tree.group[TP_PATH_NODE][gpu] == gpu && !describe_domain(&tree, gpu))
            tp_paste_note(paste, facts,
                          "the cells put GPUs with different affinities in one NUMA domain; the "
                          "cells are followed.");

    keep_printed_paths(&tree);
    add_nvlinks(tree.machine, table);
    note_odd_cells(table, paste, facts);
    return tree.machine;
}
