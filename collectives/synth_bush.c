#include "collectives/synth_bush.h"

#include "collectives/partition.h"
#include "collectives/synth_trees.h"

static void load(const tp_bush *bush, tp_step step, double copies)
{
    bush->copies[step.arc] += copies;
    bush->springs[step.link].tension += copies * bush->springs[step.link].stiffness;
}

tp_bush *tp_bush_new(const tp_task *task, int root, tp_spring *springs, double toll, double *work)
{
    const tp_wiring_graph *wiring = task->wiring;
    g_autofree double *costs = g_new(double, tp_wiring_link_count(wiring));
    for (int link = 0; link < tp_wiring_link_count(wiring); link++)
        costs[link] = tp_spring_cost(&springs[link]) + toll;

    g_auto(tp_ways) ways = tp_cheapest_ways(task, costs, root);
    tp_bush *bush = g_new(tp_bush, 1);
    *bush = (tp_bush){
        .root = root,
        .springs = springs,
        .copies = g_new0(double, wiring->arcs->len + 1),
        .arrivals = g_steal_pointer(&ways.arrivals),
        .order = tp_partition_new((int)wiring->vertices->len),
        .cycles = g_array_new(false, false, sizeof(tp_cycle)),
        .rungs = g_array_new(false, false, sizeof(tp_rung)),
    };
    bush->copies[wiring->arcs->len] = HUGE_VAL;
    for (int vertex = 0; vertex < (int)wiring->vertices->len; vertex++) {
        double demand = tp_task_demand(task, root, vertex);
        for (int arc = bush->arrivals[vertex]; demand > 0 && arc >= 0;
             arc = bush->arrivals[tp_wiring_arc(wiring, arc)->from])
            load(bush, (tp_step){arc, tp_wiring_arc(wiring, arc)->link}, demand);
    }
    *work += ways.work;
    return bush;
}

void tp_bush_free(tp_bush *bush)
{
    g_free(bush->copies);
    g_free(bush->arrivals);
    g_free(bush->order);
    g_array_unref(bush->cycles);
    g_array_unref(bush->rungs);
    g_free(bush);
}

/* For copies that move on to the chord's side. */
typedef struct {
    double saving;
    double most, most_back;
} leeway;

static inline leeway leeway_of(const tp_bush *bush, const tp_cycle *cycle)
{
    const tp_rung *rungs = tp_cycle_rungs(bush, cycle);
    leeway self = {cycle->toll, HUGE_VAL, HUGE_VAL};

    for (const tp_rung *rung = rungs; rung < rungs + cycle->count; rung++) {
        self.saving += tp_spring_cost(&bush->springs[rung->tree_side.link]) -
                       tp_spring_cost(&bush->springs[rung->chord_side.link]);
        self.most = MIN(self.most, bush->copies[rung->tree_side.arc]);
        self.most_back = MIN(self.most_back, bush->copies[rung->chord_side.arc]);
    }
    return self;
}

static inline void move(const tp_bush *bush, const tp_cycle *cycle, double copies)
{
    const tp_rung *rungs = tp_cycle_rungs(bush, cycle);

    for (const tp_rung *rung = rungs; rung < rungs + cycle->count; rung++) {
        load(bush, rung->chord_side, copies);
        load(bush, rung->tree_side, -copies);
    }
}

void tp_even_out(const tp_bush *bush, const tp_cycle *cycle, double least, double part)
{
    leeway room = leeway_of(bush, cycle);
    double copies = MAX(part * cycle->give * room.saving, -room.most_back);

    if (room.saving > least)
        move(bush, cycle, MIN(copies, room.most));
}

double tp_settle_bush(const tp_bush *bush, int nth)
{
    guint count = bush->cycles->len;
    guint stride = tp_stride(nth, count);

    for (guint i = 0, at = 0; i < count; i++) {
        tp_even_out(bush, &g_array_index(bush->cycles, tp_cycle, at), -HUGE_VAL, 1);
        at += stride - (at + stride >= count ? count : 0);
    }
    return 10 + 6 * count + 3 * bush->rungs->len;
}

static bool has_room(const tp_bush *bush, tp_step step, double copies)
{
    return copies <= 0 || bush->springs[step.link].tension + copies * bush->springs[step.link].stiffness <= 0;
}

void tp_prune_bush(const tp_bush *bush)
{
    for (guint i = 0; i < bush->cycles->len; i++) {
        const tp_cycle *cycle = &g_array_index(bush->cycles, tp_cycle, i);
        const tp_rung *rungs = tp_cycle_rungs(bush, cycle);
        leeway room = leeway_of(bush, cycle);
        double copies = cycle->toll > 0 ? room.most : -room.most_back;
        bool fits = true;

        for (const tp_rung *rung = rungs; rung < rungs + cycle->count; rung++)
            fits &= has_room(bush, rung->chord_side, copies) && has_room(bush, rung->tree_side, -copies);
        if (fits)
            move(bush, cycle, copies);
    }
}
