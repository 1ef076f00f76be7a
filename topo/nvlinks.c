#include "topo/nvlinks.h"

char *tp_format_gpus(guint64 gpus)
{
    int numbers[TP_MAX_NODE_GPUS];
    int count = 0;

    for (; gpus; gpus &= gpus - 1)
        numbers[count++] = tp_lowest_gpu(gpus);
    return tp_format_indices(numbers, count);
}

/* The GPUs at the ends of a bundle, or all those on its switch. */
static guint64 joined_by(const tp_machine *machine, const tp_nvlink *bundle)
{
    guint64 gpus = tp_gpu_bit(bundle->gpu);

    if (bundle->end == TP_TO_GPU)
        return gpus | tp_gpu_bit(bundle->peer);
    for (guint i = 0; bundle->end == TP_TO_NVSWITCH && i < machine->nvlinks->len; i++) {
        const tp_nvlink *other = tp_machine_bundle(machine, i);
        if (other->end == TP_TO_NVSWITCH && other->peer == bundle->peer && other->count)
            gpus |= tp_gpu_bit(other->gpu);
    }
    return gpus;
}

bool tp_driver_shuns(const tp_machine *machine, const tp_nvlink *bundle)
{
    guint64 denied = tp_machine_gpu(machine, bundle->gpu)->p2p_denied;
    guint64 peers = denied ? joined_by(machine, bundle) & ~tp_gpu_bit(bundle->gpu) : 0;

    return peers && !(peers & ~denied);
}

void tp_nvlink_groups(const tp_machine *machine, guint64 among, guint64 groups[TP_MAX_NODE_GPUS])
{
    for (int gpu = 0; gpu < TP_MAX_NODE_GPUS; gpu++)
        groups[gpu] = tp_gpu_bit(gpu);

    for (guint i = 0; i < machine->nvlinks->len; i++) {
        const tp_nvlink *bundle = tp_machine_bundle(machine, i);
        guint64 joined = bundle->count ? joined_by(machine, bundle) & among : 0;
        if (!joined || !(joined & ~groups[tp_lowest_gpu(joined)]))
            continue;

        guint64 merged = 0;
        for (guint64 rest = joined; rest; rest &= rest - 1)
            merged |= groups[tp_lowest_gpu(rest)];
        for (guint64 rest = merged; rest; rest &= rest - 1)
            groups[tp_lowest_gpu(rest)] = merged;
    }
}

static void tally_bundle(tp_link_tally *tally, const tp_nvlink *bundle, int peer)
{
    tally->links += bundle->count + bundle->down;
    tally->working += bundle->count;
    tally->widest = MAX(tally->widest, bundle->count);
    tally->peers |= bundle->end == TP_TO_GPU && bundle->count ? tp_gpu_bit(peer) : 0;
}

tp_link_tallies tp_tally_nvlinks(const tp_machine *machine)
{
    tp_link_tallies tallies = {0};

    for (guint i = 0; i < machine->nvlinks->len; i++) {
        const tp_nvlink *bundle = tp_machine_bundle(machine, i);
        tally_bundle(&tallies.of[bundle->gpu], bundle, bundle->peer);
        if (bundle->end == TP_TO_GPU)
            tally_bundle(&tallies.of[bundle->peer], bundle, bundle->gpu);
    }
    return tallies;
}

int tp_nvlinks_of(const tp_machine *machine, int gpu)
{
    return tp_tally_nvlinks(machine).of[gpu].links;
}

int tp_working_nvlinks(const tp_machine *machine, int gpu)
{
    return tp_tally_nvlinks(machine).of[gpu].working;
}

void tp_unwire(tp_machine *machine, guint64 gpus)
{
    guint kept = 0;

    for (guint i = 0; i < machine->nvlinks->len; i++)
        if (!tp_bundle_touches(tp_machine_bundle(machine, i), gpus))
            *tp_machine_bundle(machine, kept++) = *tp_machine_bundle(machine, i);
    g_array_set_size(machine->nvlinks, kept);
}

static int unused_switch(const tp_machine *machine)
{
    int number = 0;

    for (guint i = 0; i < machine->nvlinks->len; i++)
        if (tp_machine_bundle(machine, i)->end == TP_TO_NVSWITCH)
            number = MAX(number, tp_machine_bundle(machine, i)->peer + 1);
    return number;
}

void tp_wire_to_switch(tp_machine *machine, guint64 gpus, int count)
{
    tp_unwire(machine, gpus);

    int number = unused_switch(machine);
    for (; gpus; gpus &= gpus - 1)
        tp_machine_ensure_nvlink(machine, tp_lowest_gpu(gpus), TP_TO_NVSWITCH, number)->count = count;
}

/* Links between the ath and bth GPU of a board of `size`, other than a switched one. */
static int usual_links(const tp_gpu_model *model, int size, int a, int b)
{
    if (model->board == TP_BOARD_BRIDGE)
        return a / 2 == b / 2 ? model->link_count : 0;
    if (model->board == TP_BOARD_SWITCH && !tp_has_nvlink(model)) /* a part of AMD's full mesh of eight */
        return model->link_count / MAX(size - 1, 7);
    if (size <= 4)
        return model->link_count / 3;

    /* The hybrid cube mesh of DGX-1: two full quads joined corner to corner. V100 doubles half the edges. */
    int differing = a ^ b;
    bool doubled = differing == 3 || (differing == 4 && a % 4 < 2) || (differing == 1 && a % 4 >= 2);
    return differing > 4 ? 0 : 1 + (doubled && model->link_count == 6);
}

void tp_wire_as_usual(tp_machine *machine, guint64 gpus)
{
    const tp_gpu_model *model = tp_machine_gpu(machine, tp_lowest_gpu(gpus))->model;
    int size = tp_count_gpus(gpus);

    if (tp_has_nvswitches(model) && (size > 4 || model->nvlink_domain)) {
        tp_wire_to_switch(machine, gpus, model->link_count);
        return;
    }

    tp_unwire(machine, gpus);
    for (int a = 0; gpus; a++) {
        int gpu = tp_lowest_gpu(gpus);
        gpus &= gpus - 1;
        int b = a + 1;
        for (guint64 rest = gpus; rest; rest &= rest - 1) {
            int count = usual_links(model, size, a, b++);
            if (count)
                tp_machine_ensure_nvlink(machine, gpu, TP_TO_GPU, tp_lowest_gpu(rest))->count = count;
        }
    }
}
