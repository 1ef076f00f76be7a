/* From the NVLinks that an input shows, or leaves out, to meshes and switches. */
#include "topo/copies.h"
#include "topo/nvlink_status.h"
#include "topo/nvlinks.h"
#include "topo/settle.h"

/* A row that adds up to more links than the GPU has must count the same links in each cell. */
static bool cells_mean_switch(const tp_machine *machine, const tp_link_tallies *rows, guint64 group)
{
    const tp_gpu_model *model = tp_machine_gpu(machine, tp_lowest_gpu(group))->model;
    bool over_budget = false;
    bool whole_budget = false;

    for (guint64 rest = group; rest; rest &= rest - 1) {
        int gpu = tp_lowest_gpu(rest);
        over_budget |= rows->of[gpu].links > model->link_count;
        whole_budget |= rows->of[gpu].widest == model->link_count;
        if ((rows->of[gpu].peers | tp_gpu_bit(gpu)) != group)
            return false;
    }
    return tp_count_gpus(group) == 2 ? whole_budget && tp_has_nvswitches(model) : over_budget;
}

/* Through a switch, a pair has as many links as the poorer of the two. */
static void note_narrow_cell(tp_facts *facts, const tp_machine *machine, const tp_link_tallies *rows,
                             guint64 group)
{
    for (guint i = 0; i < machine->nvlinks->len; i++) {
        const tp_nvlink *cell = tp_machine_bundle(machine, i);
        int expected = MIN(rows->of[cell->gpu].widest, rows->of[cell->peer].widest);
        if (tp_bundle_touches(cell, group) && !cell->one_sided && cell->count < expected) {
            tp_facts_note(facts,
                          "GPUs %d and %d show NV%d, though other cells give each %d links to the NVSwitch. "
                          "Those are used; 'nvidia-smi nvlink -s' shows whether any is down.",
                          cell->gpu, cell->peer, cell->count, expected);
            return;
        }
    }
}

/* A GPU has as many links to the switch as the widest cell of its row shows. */
static void cells_to_switch(tp_facts *facts, tp_machine *machine, const tp_link_tallies *rows, guint64 group)
{
    g_autoptr(tp_machine) cells = tp_machine_copy(machine);

    note_narrow_cell(facts, cells, rows, group);
    tp_wire_to_switch(machine, group, 0);
    for (guint64 rest = group; rest; rest &= rest - 1)
        tp_machine_switch_link(machine, tp_lowest_gpu(rest))->count = rows->of[tp_lowest_gpu(rest)].widest;

    /* Cells on which the two ends disagree stay on record, as links that carry nothing. */
    for (guint i = 0; i < cells->nvlinks->len; i++) {
        tp_nvlink cell = *tp_machine_bundle(cells, i);
        cell.count = 0;
        if (cell.one_sided && tp_bundle_touches(&cell, group))
            tp_machine_add_nvlink(machine, cell);
    }
}

/* POWER hosts split each GPU's links evenly among its one or two peers and their CPU, which no cell shows.
 * Returns that share, or 0. */
static int links_to_power_cpu(const tp_machine *machine, const tp_link_tallies *rows, const guint64 *groups)
{
    const tp_gpu_model *model = tp_machine_gpu(machine, 0)->model;
    int gpus = tp_machine_count(machine, TP_GPU);
    int size = tp_count_gpus(groups[0]);
    int share = model->link_count / size;
    bool could_be_part_of_board = gpus == size && share < 3; /* whose pairs have one link or two */

    if (model->board != TP_BOARD_MESH || !tp_has_nvlink(model) || size > 3 || could_be_part_of_board ||
        (machine->cpu && !g_str_equal(machine->cpu->slug, "power")))
        return 0;
    for (int gpu = 0; gpu < gpus; gpu++)
        if (rows->of[gpu].widest != share || rows->of[gpu].links + share != model->link_count)
            return 0;
    return share;
}

static void interpret_cells(tp_facts *facts, tp_machine *machine)
{
    tp_link_tallies rows = tp_tally_nvlinks(machine);
    guint64 groups[TP_MAX_NODE_GPUS];

    tp_nvlink_groups(machine, G_MAXUINT64, groups);
    int to_cpu = links_to_power_cpu(machine, &rows, groups);
    if (to_cpu)
        tp_facts_note(facts, "Each GPU is taken to have its other %d NVLinks to its CPU, as on POWER.",
                      to_cpu);

    for (int gpu = 0; gpu < tp_machine_count(machine, TP_GPU); gpu++) {
        if (to_cpu)
            tp_machine_ensure_nvlink(machine, gpu, TP_TO_CPU, 0)->count = to_cpu;
        else if (tp_lowest_gpu(groups[gpu]) == gpu && tp_count_gpus(groups[gpu]) > 1 &&
                 cells_mean_switch(machine, &rows, groups[gpu]))
            cells_to_switch(facts, machine, &rows, groups[gpu]);
    }
    machine->nvlinks_are_cells = false;
}

static void drop_impossible_links(tp_facts *facts, tp_machine *machine)
{
    for (int gpu = 0; gpu < tp_machine_count(machine, TP_GPU); gpu++) {
        const tp_gpu_model *model = tp_machine_gpu(machine, gpu)->model;
        if (!model->link && tp_nvlinks_of(machine, gpu)) {
            tp_facts_note(facts, "The input shows NVLinks, but the %s has none, so they are left out.",
                          model->title);
            tp_unwire(machine, tp_gpu_bit(gpu));
        }
    }
}

static void note_surplus_links(tp_facts *facts, const tp_machine *machine)
{
    for (guint i = 0; i < machine->nvlinks->len; i++) {
        const tp_nvlink *bundle = tp_machine_bundle(machine, i);
        const tp_gpu_model *model = tp_machine_gpu(machine, bundle->gpu)->model;
        if (bundle->count > model->link_count)
            tp_facts_note(facts,
                          "The input shows %d NVLinks, but the %s has %d. They are used as shown; check the "
                          "model.",
                          bundle->count, model->title, model->link_count);
    }
}

/* Whether the links are those of another model's board, which this one cannot sit on. */
static bool is_foreign_board(const tp_machine *machine, const tp_gpu_model *stated)
{
    const tp_gpu_model *model = tp_machine_gpu(machine, 0)->model;
    int links = tp_nvlinks_of(machine, 0);

    if (model == stated || links == 0)
        return false;
    if (!stated || !stated->link)
        return tp_machine_switch_link(machine, 0) && !tp_has_nvlink(model);
    return tp_has_nvlink(stated) != tp_has_nvlink(model) || links > model->link_count;
}

/* Joins the GPUs of each socket to each other and to it, with equal shares of their links. */
static void wire_as_power(tp_machine *machine)
{
    for (int gpu = 0; gpu < tp_machine_count(machine, TP_GPU); gpu++) {
        int socket = tp_machine_ancestor(machine, tp_machine_index(machine, TP_GPU, gpu), TP_SOCKET);
        guint64 group = tp_gpus_below(machine, socket);
        int share = tp_machine_gpu(machine, gpu)->model->link_count / MAX(tp_count_gpus(group), 2);

        for (guint64 rest = group & ~tp_first_gpus(gpu + 1); rest; rest &= rest - 1)
            tp_machine_ensure_nvlink(machine, gpu, TP_TO_GPU, tp_lowest_gpu(rest))->count = share;
        tp_machine_ensure_nvlink(machine, gpu, TP_TO_CPU, 0)->count = share;
    }
}

/* Bridges are optional, so only cards that count links of their own are taken to have one. */
static void assume_links(tp_machine *machine)
{
    const tp_gpu_model *model = tp_machine_gpu(machine, 0)->model;
    int gpus = tp_machine_count(machine, TP_GPU);
    guint64 bridged = 0;

    for (int gpu = 0; gpu < gpus; gpu++)
        bridged |= tp_machine_gpu(machine, gpu)->nvlink_status.up ? tp_gpu_bit(gpu) : 0;

    if (model->board == TP_BOARD_MESH && tp_has_nvlink(model) && machine->cpu &&
        g_str_equal(machine->cpu->slug, "power"))
        wire_as_power(machine);
    else if (tp_has_nvswitches(model) && (gpus == 2 || gpus == 3)) /* a board of four is seldom split */
        tp_wire_to_switch(machine, tp_first_gpus(gpus), model->link_count);
    else if (model->board > TP_BOARD_BRIDGE)
        tp_wire_as_usual(machine, tp_first_gpus(gpus));
    else if (bridged && tp_machine_gpu(machine, tp_lowest_gpu(bridged))->model->link)
        tp_wire_as_usual(machine, bridged);
}

void tp_settle_nvlinks(tp_facts *facts, tp_machine *machine, const tp_gpu_model *stated)
{
    int gpus = tp_machine_count(machine, TP_GPU);

    if (machine->nvlinks_origin == TP_UNKNOWN && tp_gpus_without_links(machine) == tp_first_gpus(gpus))
        machine->nvlinks_origin = TP_READ;
    if (machine->nvlinks_origin == TP_UNKNOWN && tp_infer_nvlinks(facts->catalog, machine))
        machine->nvlinks_origin = TP_INFERRED;
    if (machine->nvlinks_origin == TP_UNKNOWN) {
        machine->nvlinks_origin = TP_ASSUMED;
        assume_links(machine);
    }
    drop_impossible_links(facts, machine);
    if (machine->nvlinks_are_cells)
        interpret_cells(facts, machine);
    if (is_foreign_board(machine, stated)) {
        machine->nvlinks_origin = TP_ASSUMED;
        tp_wire_as_usual(machine, tp_first_gpus(gpus));
    }
    note_surplus_links(facts, machine);
    tp_apply_nvlink_status(facts, machine);
}
