#include "collectives/synth_sketch.h"

tp_sketch *tp_sketch_new(int root, int hops)
{
    tp_sketch *sketch = g_new(tp_sketch, 1);

    *sketch = (tp_sketch){root, .hops = g_new(tp_hop, hops), .arcs = g_new(int, hops), .arc_room = hops};
    return sketch;
}

void tp_sketch_free(tp_sketch *sketch)
{
    if (!sketch)
        return;
    g_free(sketch->hops);
    g_free(sketch->arcs);
    g_free(sketch->detours);
    g_free(sketch->stops);
    g_free(sketch);
}

int *tp_sketch_add_arcs(tp_sketch *sketch, int count)
{
    sketch->arc_count += count;
    if (sketch->arc_count > sketch->arc_room) {
        sketch->arc_room = 2 * sketch->arc_count;
        sketch->arcs = g_renew(int, sketch->arcs, sketch->arc_room);
    }
    return &sketch->arcs[sketch->arc_count - count];
}

int tp_sketch_add_hop(tp_sketch *sketch, const tp_task *task, const int *arrivals, int to)
{
    tp_hop hop = {to, to, sketch->arc_count, 0, 0};

    do {
        hop.from = tp_wiring_arc(task->wiring, arrivals[hop.from])->from;
        hop.arc_count++;
    } while (!tp_task_rests_at(task, hop.from));

    int *arcs = tp_sketch_add_arcs(sketch, hop.arc_count);
    for (int step = hop.arc_count, at = to; step-- > 0; at = tp_wiring_arc(task->wiring, arrivals[at])->from)
        arcs[step] = arrivals[at];
    sketch->hops[sketch->hop_count++] = hop;
    return hop.from;
}

tp_sketch *tp_sketch_finish(tp_sketch *sketch, const tp_task *task)
{
    g_autofree int *passed_on = g_new0(int, task->wiring->vertices->len);
    g_autofree int *depths = g_new0(int, task->wiring->vertices->len);
    tp_hop *end = sketch->hops + sketch->hop_count;
    tp_hop *kept = sketch->hops;
    int depth = 0;
    int edges = 0;

    for (tp_hop *hop = end; hop-- > sketch->hops;) {
        int repeats = tp_wiring_vertex(task->wiring, hop->to)->stands_for;
        int copies = passed_on[hop->to] + (tp_task_serves(task, sketch->root, hop->to) ? repeats : 0);

        hop->copies = tp_task_scatters(task) || copies == 0 ? copies : repeats;
        passed_on[hop->from] += hop->copies;
    }
    for (const tp_hop *hop = sketch->hops; hop < end; hop++) {
        if (hop->copies == 0)
            continue;
        depths[hop->to] = tp_depth_below(task, depths[hop->from], hop->to);
        depth = MAX(depth, depths[hop->to]);
        edges += tp_wiring_vertex(task->wiring, hop->to)->stands_for;
        *kept++ = *hop;
    }
    sketch->hop_count = (int)(kept - sketch->hops);
    sketch->depth = depth;
    sketch->edge_count = edges;
    return sketch;
}
