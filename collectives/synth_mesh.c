/* Where every link holds a whole number of equal trees at the bound, so many trees fit (Edmonds; Tutte and
 * Nash-Williams). Regrafting nearly always finds them. Links that it leaves overloaded get dearer, and
 * some of their trees are grown again. */
#include "collectives/bound.h"
#include "collectives/partition.h"
#include "collectives/synth_grove.h"
#include "collectives/synth_packing.h"
#include "collectives/synth_trees.h"

#include <math.h>

enum { MOST_TREES = 4096, MOST_ROUNDS = 400, ROUNDS_BEFORE_DEEPENING = 8 };

/* Of a level, against 1 for a full link. */
static const double depth_cost = 2, first_depth_cost = 10, late_depth_cost = 0.2;

/* Times the goal's quick effort; a mesh's trees are few, and soon written. */
static const double patience = 1.9;

typedef struct {
    const tp_task *task;
    double bound;
    double hurry_at; /* the work after which deeper trees will do */
    int *priced;     /* the links that set the bound, if the cut does not */
    tp_grove *grove;
    int *capacities; /* by limiting link, in trees */
    bool *blocked;   /* by link */
    double *tolls;   /* by limiting link: how often it was left overloaded */
    double *costs;   /* by link */
} planter;

/* An All-Reduce's trees may have any roots. */
static int root_of(const planter *self, int tree)
{
    return (int)((gint64)tree * tp_task_roots(self->task) / self->grove->trees);
}

static double trees_on(const planter *self, const tp_arc *arc, int trees)
{
    return tp_arc_width(self->task->wiring, arc) * trees / self->bound;
}

static bool is_whole(const planter *self, int trees)
{
    for (int index = 0; index < (int)self->task->wiring->arcs->len; index++) {
        double held = trees_on(self, tp_wiring_arc(self->task->wiring, index), trees);
        if (fabs(held - round(held)) > 1e-9 * held)
            return false;
    }
    return true;
}

/* The fewest of which each root has as many, and each link holds a whole number; or 0. */
static int count_trees(const planter *self)
{
    int step = (int)tp_task_shares(self->task);

    for (int trees = step; trees <= MOST_TREES; trees += step)
        if (is_whole(self, trees))
            return trees;
    return 0;
}

/* Takes the partition, and returns whether it lowers the bound. */
static bool bound_by_parts(planter *self, int *partition)
{
    const tp_wiring_graph *wiring = self->task->wiring;
    g_autofree int *parts = partition;
    double rate = tp_rate_between_parts(wiring, parts);
    if (rate >= self->bound * (1 - 1e-9))
        return false;

    self->bound = rate;
    g_free(self->priced);
    self->priced = g_new0(int, tp_wiring_link_count(wiring));
    for (int index = 0; index < (int)wiring->arcs->len; index++) {
        const tp_arc *arc = tp_wiring_arc(wiring, index);
        self->priced[tp_task_limiting_link(self->task, arc->link)] =
            tp_partition_find(parts, arc->from) != tp_partition_find(parts, arc->to);
    }
    return true;
}

/* What is still joined without the blocked links. */
static int *unblocked_parts(const planter *self)
{
    const tp_wiring_graph *wiring = self->task->wiring;
    int *parts = tp_partition_new((int)wiring->vertices->len);

    for (int index = 0; index < (int)wiring->arcs->len; index++) {
        const tp_arc *arc = tp_wiring_arc(wiring, index);
        if (!self->blocked[arc->link])
            tp_partition_join(parts, arc->from, arc->to);
    }
    return parts;
}

static void set_costs(const planter *self, int count)
{
    const tp_wiring_graph *wiring = self->task->wiring;

    for (int index = 0; index < (int)wiring->arcs->len; index++) {
        int link = tp_wiring_arc(wiring, index)->link;
        int limiting = tp_task_limiting_link(self->task, link);
        double fill = 1 - (self->grove->room[limiting] - count) / (double)self->capacities[limiting];
        self->costs[link] = self->tolls[limiting] + fill + (fill > 1);
    }
}

static void grow(const planter *self, int first, int count, double level_cost)
{
    set_costs(self, count);

    tp_sketch *sketch = tp_grow_tree(self->task, self->costs, root_of(self, first), level_cost);
    tp_grove_plant(self->grove, first, count, sketch);
    self->grove->work += tp_work_of_a_tree(self->task);
    tp_sketch_free(sketch);
}

/* The trees of a root start alike and flat, where there are other roots to fill the links that they leave. */
static void plant(planter *self, int trees)
{
    const tp_wiring_graph *wiring = self->task->wiring;
    bool one_root = tp_task_roots(self->task) == 1;
    double work = self->grove ? self->grove->work : 0;

    g_clear_pointer(&self->grove, tp_grove_free);
    self->grove = tp_grove_new(self->task, trees);
    self->grove->work = work;
    self->grove->depth = tp_least_depth(self->task);
    for (int index = 0; index < (int)wiring->arcs->len; index++) {
        const tp_arc *arc = tp_wiring_arc(wiring, index);
        int link = tp_task_limiting_link(self->task, arc->link);
        self->grove->room[link] = self->capacities[link] = (int)round(trees_on(self, arc, trees));
    }
    for (int first = 0, end = 1; first < trees; first = end++) {
        while (end < trees && !one_root && root_of(self, end) == root_of(self, first))
            end++;
        grow(self, first, end - first, one_root ? depth_cost : first_depth_cost);
    }
}

static bool is_late(const planter *self)
{
    return self->grove->work > self->hurry_at;
}

/* Grows again enough of the trees on each overloaded link to clear it. */
static void regrow(const planter *self, int first)
{
    int links = tp_wiring_link_count(self->task->wiring);
    g_autofree bool *overloaded = g_new(bool, links);
    tp_grove *grove = self->grove;

    for (int link = 0; link < links; link++) {
        overloaded[link] = grove->room[link] < 0;
        self->tolls[link] += overloaded[link];
    }
    for (int turn = 0; turn < grove->trees; turn++) {
        int tree = (first + turn) % grove->trees;
        if (!tp_grove_tree_uses(grove, tree, overloaded))
            continue;

        tp_grove_uproot(grove, tree);
        for (int link = 0; link < links; link++)
            overloaded[link] &= grove->room[link] < 0;
        grow(self, tree, 1, is_late(self) ? late_depth_cost : depth_cost);
    }
}

/* Flat trees cross a narrow cut many times, and regrafting undoes that far sooner than growing each again. */
static bool is_far_too_flat(const planter *self, int round, int overload)
{
    return tp_task_roots(self->task) > 1 && round < 3 && overload > self->grove->gpus / 4;
}

typedef enum { FITTED, BOUND_FELL, FAILED } outcome;

static outcome fit_trees(planter *self)
{
    int trees = count_trees(self);
    if (!trees)
        return FAILED;

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int least = G_MAXINT;
    int stalled = 0;
    int deepened_at = G_MAXINT; /* the overload, if the last round ended so */

    plant(self, trees);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        int overload = tp_grove_balance(self->grove, self->blocked);
        if (!overload)
            return FITTED;
        if (self->task->collective == TP_ALLREDUCE && bound_by_parts(self, unblocked_parts(self)))
            return BOUND_FELL;

        stalled = overload < least ? 1 : stalled + 1;
        least = MIN(least, overload);

        /* In a hurry it deepens for as long as that helps, with a round of regrowing in between. */
        bool hurries = is_late(self) && overload < deepened_at;
        bool deepens =
            hurries || stalled % ROUNDS_BEFORE_DEEPENING == 0 || is_far_too_flat(self, round, overload);

        deepened_at = deepens ? overload : G_MAXINT;
        if (deepens)
            self->grove->depth += hurries ? 1 + self->grove->depth / 20 : 1;
        else
            regrow(self, g_rand_int_range(random, 0, trees));
    }
    return FAILED;
}

static GPtrArray *distinct_trees(const planter *self)
{
    const tp_grove *grove = self->grove;
    GPtrArray *sketches = g_ptr_array_new();

    for (int tree = 0; tree < grove->trees; tree++) {
        if (tree == 0 || !tp_grove_trees_match(grove, tree - 1, tree))
            g_ptr_array_add(sketches, tp_grove_sketch(grove, tree));
        ((tp_sketch *)sketches->pdata[sketches->len - 1])->share += tp_task_shares(self->task) / grove->trees;
    }
    return sketches;
}

tp_packing *tp_pack_mesh(const tp_task *task, tp_packing_goal goal)
{
    int links = tp_wiring_link_count(task->wiring);
    g_autofree int *capacities = g_new0(int, links);
    g_autofree bool *blocked = g_new(bool, links);
    g_autofree double *tolls = g_new0(double, links);
    g_autofree double *costs = g_new0(double, links);
    double hurry_at = patience * goal.quick_effort;
    planter self = {task, goal.bound, hurry_at, NULL, NULL, capacities, blocked, tolls, costs};
    outcome result = BOUND_FELL;

    if (task->collective == TP_ALLREDUCE) {
        bound_by_parts(&self, tp_loose_parts(task->wiring, false));
        bound_by_parts(&self, tp_loose_parts(task->wiring, true));
    }
    while (result == BOUND_FELL)
        result = fit_trees(&self);

    g_autoptr(tp_grove) grove = self.grove;
    g_autofree int *priced = self.priced;
    if (result == FAILED)
        return NULL;

    double time = goal.bound / self.bound;
    return tp_packing_new(
        task, goal,
        (tp_outcome){distinct_trees(&self), time, {time, g_steal_pointer(&priced)}, grove->work, false});
}
