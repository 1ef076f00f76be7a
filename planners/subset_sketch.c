#include "planners/subset_sketch.h"

#include "planners/subset_exits.h"
#include "topo/nvlinks.h"

#include <math.h>

/* A search for a ring has a step for each GPU, and so many more over the square of their number. */
enum { STEPS = 1 << 18 };

struct tp_sketcher {
    const tp_likeness *likeness;
    int count;
    guint64 models[TP_MAX_NODE_GPUS]; /* by GPU: the bit of the first that has its model */
    guint64 joined[TP_MAX_NODE_GPUS]; /* by GPU: as in its traits */
    double slowest_nvlink;
    tp_exits *exits; /* once they are needed */
};

tp_sketcher *tp_sketcher_new(const tp_likeness *likeness, int count)
{
    const tp_machine *machine = likeness->graph->machine;
    tp_sketcher *sketcher = g_new(tp_sketcher, 1);

    *sketcher = (tp_sketcher){likeness, count, .slowest_nvlink = HUGE_VAL};
    for (int gpu = 0; gpu < likeness->count; gpu++) {
        int first = 0;
        while (tp_machine_gpu(machine, first)->model != tp_machine_gpu(machine, gpu)->model)
            first++;
        sketcher->models[gpu] = tp_gpu_bit(first);
        sketcher->joined[gpu] = likeness->gpus[gpu].joined;

        for (guint64 rest = likeness->gpus[gpu].joined; rest; rest &= rest - 1) {
            double direct = tp_pair_of(likeness, gpu, tp_lowest_gpu(rest))->rate;
            sketcher->slowest_nvlink =
                fmin(sketcher->slowest_nvlink, direct > 0 ? direct : likeness->gpus[gpu].switch_rate);
        }
    }
    return sketcher;
}

void tp_sketcher_free(tp_sketcher *sketcher)
{
    if (sketcher)
        tp_exits_free(sketcher->exits);
    g_free(sketcher);
}

typedef struct {
    guint64 neighbours[TP_MAX_NODE_GPUS]; /* of the subset's GPUs, among those */
    int home;
    int steps_left;
    bool gave_up;
} walk;

static bool is_several(guint64 gpus)
{
    return gpus & (gpus - 1);
}

/* Whether a path from `from` takes in all of `unvisited` and then goes home. A neighbour that would be left
 * with one way in and out must come next. */
static bool goes_round(walk *state, int from, guint64 unvisited)
{
    guint64 open = unvisited | tp_gpu_bit(state->home);
    guint64 choices = state->neighbours[from] & unvisited;
    guint64 forced = 0;

    if (!unvisited)
        return state->neighbours[from] & open;
    state->gave_up |= state->steps_left-- <= 0;
    if (state->steps_left < 0)
        return false;
    for (guint64 rest = choices; rest; rest &= rest - 1)
        forced |= is_several(state->neighbours[tp_lowest_gpu(rest)] & open) ? 0 : rest & -rest;
    if (is_several(forced) || !(state->neighbours[state->home] & unvisited))
        return false;

    for (choices = forced ? forced : choices; choices; choices &= choices - 1)
        if (goes_round(state, tp_lowest_gpu(choices), unvisited & ~(choices & -choices)))
            return true;
    return false;
}

/* Where each is joined to half of them there is one, by Dirac's theorem. */
static bool has_ring(walk *state, guint64 gpus, int count)
{
    bool dense = true;

    for (guint64 rest = gpus; rest; rest &= rest - 1) {
        guint64 neighbours = state->neighbours[tp_lowest_gpu(rest)];
        if (!is_several(neighbours))
            return false;
        dense = dense && 2 * tp_count_gpus(neighbours) >= count;
    }
    if (dense)
        return true;
    state->home = tp_lowest_gpu(gpus);
    state->steps_left = count + STEPS / (count * count);
    return goes_round(state, state->home, gpus & (gpus - 1));
}

/* The others that NVLink takes a GPU's data to. Only direct links are relayed. */
static guint64 reached_from(const tp_likeness *likeness, int gpu, guint64 gpus)
{
    const tp_gpu_traits *traits = likeness->gpus;
    guint64 reached = traits[gpu].joined;

    for (guint64 via = likeness->may_relay ? reached & ~traits[gpu].mates & gpus : 0; via; via &= via - 1)
        reached |= traits[tp_lowest_gpu(via)].joined & ~traits[tp_lowest_gpu(via)].mates;
    return reached & gpus & ~tp_gpu_bit(gpu);
}

/* Of GPUs that NVLink holds together. */
static tp_ring_kind kind_of(const tp_sketcher *sketcher, guint64 gpus)
{
    const tp_likeness *likeness = sketcher->likeness;
    walk state;

    state.gave_up = false;
    if (tp_on_one_switch(likeness, gpus))
        return TP_ON_SWITCH;
    for (guint64 rest = gpus; rest; rest &= rest - 1)
        state.neighbours[tp_lowest_gpu(rest)] = likeness->gpus[tp_lowest_gpu(rest)].joined & gpus;
    if (sketcher->count == 2 || has_ring(&state, gpus, sketcher->count))
        return TP_ON_LINKS;

    for (guint64 rest = gpus; rest; rest &= rest - 1)
        state.neighbours[tp_lowest_gpu(rest)] = reached_from(likeness, tp_lowest_gpu(rest), gpus);
    if (likeness->may_relay && has_ring(&state, gpus, sketcher->count))
        return TP_ON_RELAYS;
    return state.gave_up ? TP_UNTOLD : TP_ON_PCIE;
}

/* Of a GPU's NVLinks to the others. `widest` gets that of the widest direct one. */
static double nvlink_rate(const tp_likeness *likeness, int gpu, guint64 gpus, double *widest)
{
    const tp_gpu_traits *traits = &likeness->gpus[gpu];
    double total = traits->joined & gpus ? traits->switch_rate : 0;

    *widest = 0;
    for (guint64 others = gpus & traits->joined & ~traits->mates; others; others &= others - 1) {
        double rate = tp_pair_of(likeness, gpu, tp_lowest_gpu(others))->rate;
        total += rate;
        *widest = MAX(*widest, rate);
    }
    return total;
}

/* A ring of direct links takes two different ones at each GPU. On a mesh, a tree is chains from the first GPU
 * both ways around each ring: any other GPU ends at most half of them, and so sends the data 1.5 times. */
static void rate_on_nvlink(const tp_sketcher *sketcher, guint64 gpus, tp_sketch *sketch)
{
    for (guint64 rest = gpus; rest; rest &= rest - 1) {
        bool meshed = sketcher->count > 2 && sketcher->likeness->gpus[tp_lowest_gpu(rest)].switch_rate == 0;
        double widest = 0;
        double total = nvlink_rate(sketcher->likeness, tp_lowest_gpu(rest), gpus, &widest);
        double in_rings = meshed && sketch->kind == TP_ON_LINKS ? MIN(total, 2 * (total - widest)) : total;

        sketch->most_rate = MIN(sketch->most_rate, in_rings);
        sketch->tree_rate = MIN(sketch->tree_rate, meshed && rest != gpus ? total / 1.5 : total);
    }
    sketch->least_rate = sketch->kind == TP_ON_SWITCH ? sketch->most_rate : sketcher->slowest_nvlink / 2;
}

/* Every ring leaves each GPU, and each part that NVLink holds together. One ring loads no link more than
 * twice a hop. Without any NVLink there is one ring, which runs one way. */
static void rate_with_pcie(tp_sketcher *sketcher, guint64 gpus, tp_sketch *sketch)
{
    const tp_likeness *likeness = sketcher->likeness;
    int parts = 0;

    if (!sketcher->exits)
        sketcher->exits = tp_exits_new(likeness, sketcher->count);
    for (guint64 rest = gpus, part = 0; rest; rest &= ~part, parts++) {
        part = tp_first_component(sketcher->joined, rest);
        double leaving = part == gpus ? HUGE_VAL : tp_exit_rate(sketcher->exits, part, gpus & ~part);
        sketch->most_rate = MIN(sketch->most_rate, leaving);
    }
    for (guint64 rest = gpus; rest; rest &= rest - 1) {
        int gpu = tp_lowest_gpu(rest);
        double unused = 0;
        double by_nvlink = nvlink_rate(likeness, gpu, gpus, &unused);
        if (by_nvlink >= sketch->most_rate)
            continue;

        guint64 receivers = gpus & ~reached_from(likeness, gpu, gpus) & ~tp_gpu_bit(gpu);
        sketch->most_rate = fmin(sketch->most_rate, tp_rate_with_slot(sketcher->exits, gpu, receivers,
                                                                      by_nvlink, parts < sketcher->count));
    }
    sketch->pcie_hops = sketch->kind == TP_ON_PCIE ? parts : 0;
    sketch->least_rate =
        fmin(sketcher->slowest_nvlink, tp_slowest_exit(sketcher->exits)) / (2 * sketcher->count);
}

tp_sketch tp_sketch_of(tp_sketcher *sketcher, guint64 gpus)
{
    tp_sketch sketch = {tp_first_component(sketcher->joined, gpus) == gpus ? kind_of(sketcher, gpus)
                                                                           : TP_ON_PCIE,
                        .most_rate = HUGE_VAL, .tree_rate = HUGE_VAL};

    for (guint64 rest = gpus; rest; rest &= rest - 1)
        sketch.models |= sketcher->models[tp_lowest_gpu(rest)];
    if (sketch.kind < TP_UNTOLD)
        rate_on_nvlink(sketcher, gpus, &sketch);
    else
        rate_with_pcie(sketcher, gpus, &sketch);
    sketch.tree_rate = MIN(sketch.tree_rate, sketch.most_rate);
    return sketch;
}

guint64 tp_hash_sketch(const tp_sketch *sketch)
{
    guint64 hash = tp_mix(sketch->models) + 8U * sketch->pcie_hops + sketch->kind;

    return tp_mix(tp_mix(hash + (guint64)(sketch->most_rate + 0.3)) + (guint64)(sketch->tree_rate + 0.3));
}
