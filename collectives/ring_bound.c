#include "collectives/ring_bound.h"

#include "topo/nvlinks.h"

#include <math.h>

/* How many of the hops in `avoided` every ring takes: one to leave each part that the others make, or one to
 * leave a dead end. Both arrays are masks by point. */
static int unavoidable_hops(int size, const guint64 *neighbours, const guint64 *avoided)
{
    guint64 ways[TP_MAX_NODE_GPUS] = {0};
    bool dead_end = false;
    int parts = 0;

    for (int point = 0; point < size; point++) {
        ways[point] = neighbours[point] & ~avoided[point];
        dead_end |= !(ways[point] & (ways[point] - 1));
    }
    for (guint64 outside = tp_first_gpus(size); outside; parts++)
        outside &= ~tp_first_component(ways, outside);
    return parts > 1 ? parts : dead_end;
}

/* Every ring takes two different hops at each point. */
static double most_rate_at_points(const tp_ring_hops *hops)
{
    double total[TP_MAX_NODE_GPUS] = {0};
    double widest[TP_MAX_NODE_GPUS] = {0};
    double bound = HUGE_VAL;

    for (int a = 0; a < hops->size; a++) {
        for (int b = a + 1; b < hops->size; b++) {
            double capacity = tp_hop_capacity(hops, a, b);
            total[a] += capacity;
            total[b] += capacity;
            widest[a] = MAX(widest[a], capacity);
            widest[b] = MAX(widest[b], capacity);
        }
        bound = MIN(bound, total[a] - MAX(total[a] / 2, widest[a]));
    }
    return bound;
}

typedef struct {
    guint64 *users; /* by point: the neighbours whose hops use the wire */
    int hop_count;
    double lightest; /* of their uses */
} wire;

static void add_user(wire *used, int a, int b, double weight)
{
    used->users[a] |= tp_gpu_bit(b);
    used->users[b] |= tp_gpu_bit(a);
    used->lightest = used->hop_count++ ? MIN(used->lightest, weight) : weight;
}

/* No packing carries more than a shared wire allows that every ring must use. */
static double most_rate_across_wires(const tp_ring_hops *hops)
{
    g_autofree wire *wires = g_new0(wire, hops->wires);
    g_autofree guint64 *users = g_new0(guint64, (size_t)hops->wires * hops->size);
    guint64 neighbours[TP_MAX_NODE_GPUS];
    double bound = HUGE_VAL;

    for (int i = 0; i < hops->wires; i++)
        wires[i].users = users + (size_t)i * hops->size;
    tp_hop_neighbours(hops, neighbours);
    for (int a = 0; a < hops->size; a++) {
        for (int b = a + 1; b < hops->size; b++) {
            tp_hop_uses uses = tp_uses_of_hop(hops, a, b);
            for (const tp_use *use = uses.first; use < uses.end; use++)
                add_user(&wires[use->link], a, b, use->weight);
        }
    }
    for (const wire *each = wires; each < wires + hops->wires; each++) {
        int uses = each->hop_count > 1 ? unavoidable_hops(hops->size, neighbours, each->users) : 0;
        if (uses > 0)
            bound = MIN(bound, 1 / (each->lightest * uses));
    }
    return bound;
}

double tp_most_ring_rate(const tp_ring_hops *hops)
{
    return fmin(most_rate_at_points(hops), hops->direct ? HUGE_VAL : most_rate_across_wires(hops));
}
