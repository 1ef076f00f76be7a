#include "collectives/synth_offers.h"

#include "collectives/synth_detours.h"
#include "collectives/synth_trees.h"

#include <math.h>

/* A hop that takes less of each busy link's time is not worth a detour. */
static const double least_effect = 0.01;

/* Takes the tree, which is the program's column in hand. */
static bool offer(tp_program *program, tp_sketch *tree, bool keeps_all)
{
    bool gains = tp_program_would_gain(program, tree);

    program->work += tp_work_of_a_tree(program->task);
    if (gains || keeps_all)
        tp_program_add_tree(program, tree);
    else
        tp_sketch_free(tree);
    return gains;
}

static bool offer_tree(tp_prices *prices, int root, double share, bool keeps_all)
{
    tp_program *program = prices->program;
    tp_sketch *tree = tp_grow_tree(program->task, prices->costs, root, prices->depth_cost);

    tree->share = program->time > 0 ? 0 : share; /* which the first detours go by */
    tp_program_weigh_tree(program, tree);
    tp_try_column(prices, share);
    return offer(program, tree, keeps_all);
}

/* By root. In a large cluster a few roots have nearly all the data. An All-Reduce needs only some roots, and
 * takes others each time. */
static int *count_trees(const tp_program *program, double count)
{
    const tp_wiring_graph *wiring = program->task->wiring;
    int roots = tp_task_roots(program->task);
    int *trees = g_new0(int, roots);
    double gpus = tp_is_rooted(program->task->collective) ? 1 : wiring->fold->job->ranks;
    double owed = fmod(program->sketches->len * G_SQRT2 + 0.5, 1);

    for (int i = 0; i < roots; i++) {
        double due = count * tp_wiring_vertex(wiring, tp_wiring_root(wiring, i))->alike / gpus;
        trees[i] = (int)(program->demands == roots ? ceil(due) : floor(owed + due));
        owed += due - trees[i];
    }
    return trees;
}

bool tp_offer_trees(tp_prices *prices, tp_round round)
{
    const tp_program *program = prices->program;
    g_autofree int *trees = count_trees(program, round.count);
    bool gained = false;

    for (int turn = 0; turn < round.count; turn++) {
        for (int i = 0; i < tp_task_roots(program->task); i++) {
            if (turn < trees[i])
                gained |= offer_tree(prices, tp_wiring_root(program->task->wiring, i),
                                     round.share / (program->demands == 1 ? round.count : trees[i]),
                                     round.keeps_all);
        }
    }
    return gained;
}

bool tp_offer_cheapest_trees(tp_prices *prices, bool adds, double *cost)
{
    tp_program *program = prices->program;
    g_autoptr(GPtrArray) trees = tp_cheapest_trees(program->task, prices->costs);
    bool gained = false;

    *cost = 0;
    program->work += tp_work_of_cheapest_trees(program->task);
    for (guint i = 0; i < trees->len; i++) {
        tp_program_weigh_tree(program, trees->pdata[i]);
        *cost += tp_program_cost(program, prices->of_time);
        if (adds)
            gained |= offer(program, trees->pdata[i], false);
        else
            tp_sketch_free(trees->pdata[i]);
    }
    return gained;
}

typedef struct {
    tp_prices *prices;
    tp_detour_search *search;
    tp_sketch *tree;
    double time;
} relief;

static bool needs_relief(const relief *self, const tp_hop *way, double share)
{
    tp_program *program = self->prices->program;

    tp_program_weigh_change(program, self->tree, NULL, way);
    for (const tp_entry *entry = program->column; entry < program->column + program->entries; entry++)
        if (program->busy[entry->link] >= self->time && share * entry->time > least_effect)
            return true;
    return false;
}

/* How much of the change in hand leaves no link busier than the busiest that it relieves. */
static double helpful_share(const tp_program *program)
{
    const tp_entry *end = program->column + program->entries;
    const tp_entry *busiest = NULL;
    double share = HUGE_VAL;

    for (const tp_entry *entry = program->column; entry < end; entry++)
        if (entry->time < 0 && (!busiest || program->busy[entry->link] > program->busy[busiest->link]))
            busiest = entry;
    for (const tp_entry *entry = program->column; busiest && entry < end; entry++)
        if (entry->time > 0)
            share = fmin(share, (program->busy[busiest->link] - program->busy[entry->link]) /
                                    (entry->time - busiest->time));
    return busiest ? fmax(share, 0) : 0;
}

static bool offer_detour(const relief *self, tp_hop way, double share)
{
    tp_program *program = self->prices->program;
    int known = self->tree->detour_count;
    tp_hop cheaper = way;
    if (share <= 0 || !needs_relief(self, &way, share) ||
        !tp_find_detour(self->search, &cheaper, &program->work))
        return false;

    tp_program_weigh_change(program, self->tree, &way, &cheaper);
    tp_try_column(self->prices, fmin(share, helpful_share(program)));
    return self->tree->detour_count > known && tp_program_add_detour(program, self->tree);
}

static bool relieve_tree(const relief *self)
{
    tp_sketch *tree = self->tree;
    g_autofree double *diverted = g_new0(double, tree->hop_count);
    bool gained = false;

    tp_search_tree(self->search, tree, self->prices->depth_cost);
    for (int i = tree->detour_count; i-- > 0;) {
        tp_detour detour = tree->detours[i];
        diverted[tree->stops[detour.hop.to].hop] += detour.share;
        gained |= offer_detour(self, detour.hop, detour.share);
    }
    for (int i = 0; i < tree->hop_count; i++)
        gained |= offer_detour(self, tree->hops[i], tree->share - diverted[i]);
    return gained;
}

bool tp_offer_detours(tp_prices *prices, double time)
{
    const tp_program *program = prices->program;
    relief self = {prices, tp_detour_search_new(program->task, prices->costs), .time = time};
    bool gained = false;

    for (guint i = 0; i < program->sketches->len; i++) {
        self.tree = program->sketches->pdata[i];
        if (self.tree->share > 0)
            gained |= relieve_tree(&self);
    }
    tp_detour_search_free(self.search);
    return gained;
}
