/* Offers the program trees and detours until none gains. Whatever prices the links are given, adding up to 1,
 * its time is at least the cost of each root's cheapest tree; the dual's prices make that tight, and so prove
 * the optimum. */
#include "collectives/synth_detours.h"
#include "collectives/synth_offers.h"
#include "collectives/synth_packing.h"
#include "collectives/synth_trees.h"

#include <math.h>

/* The first trees are grown before anything has a price from the dual. */
static const tp_pricing first_pricing = {1, 0.4, 0.3, 0};
static const tp_pricing first_scattering = {1, 6, 0.03, 0};
static const tp_pricing before_detours = {1, 0.7, 1, 0};
static const tp_pricing first_detours = {1, 8, 0.3, 0};
static const tp_pricing later_detours = {0.7, 8, 0.01, 0};
static const tp_pricing exact_pricing = {1e-9, 4, 0, 0};
static const tp_pricing flattenings[] = {{0.1, 4, 3, 0}, {0.1, 4, 0.5, 0}, {0.01, 4, 0.1, 0}};

/* A later round goes on to the next of these, and so nearer to the dual's own prices, while no tree gains. */
static const struct {
    tp_pricing pricing;
    bool keeps_all;
} attempts[] = {{{0.7, 8, 1, 0}, true}, {{0.1, 4, 0.03, 0}, false}, {{0.001, 8, 1e-4, 0}, true}};

/* Its trees count as this much of the data. */
static const double trial_share = 0.5;

/* Trees a round. With detours a few will do; without, the simplex is quickest with many to choose from. */
enum { FIRST_TREES = 512, LATER_TREES = 128 };
enum { FIRST_DETOURED_TREES = 64, FIRST_POOLED_TREES = 24, LATER_DETOURED_TREES = 16 };

/* With no more limiting links, plain trees are quick. */
enum { FEW_LIMITS = 48 };

static const double flattening_effort = 3e8;
enum { MOST_FLATTENINGS = 12 };

typedef struct {
    const tp_task *task;
    tp_program *program;
    tp_prices *prices;
    double effort; /* the most that the program's work may come to */
    bool takes_detours;
    double last_time;
    tp_proof proof;
} packer;

/* Detours pay in a large program where a few trees carry all the data. */
static bool takes_detours(const tp_program *program)
{
    return !tp_task_scatters(program->task) && tp_task_limits(program->task) > FEW_LIMITS &&
           program->demands <= FIRST_DETOURED_TREES;
}

static int trees_a_root(const packer *self, int wanted)
{
    int roots = tp_task_roots(self->task);

    return roots == 1 ? LATER_TREES : CLAMP(wanted / roots, 1, tp_task_scatters(self->task) ? 16 : 8);
}

static bool is_proven(const packer *self)
{
    return self->program->time <= self->proof.time * (1 + TP_PROGRAM_TOLERANCE);
}

static bool has_effort_left(const packer *self)
{
    return self->program->work < self->effort;
}

static bool offer_trees(const packer *self, tp_pricing pricing, tp_round round)
{
    tp_set_prices(self->prices, pricing);
    return tp_offer_trees(self->prices, round);
}

static bool offer_detours(const packer *self, tp_pricing pricing)
{
    tp_set_prices(self->prices, pricing);
    return tp_offer_detours(self->prices, self->proof.time * (1 - 1e-6));
}

/* With `offers`, returns whether any of the cheapest trees gains. They are often deep. */
static bool seek_proof(packer *self, bool offers)
{
    double time = 0;

    tp_set_prices(self->prices, exact_pricing);

    bool gained = tp_offer_cheapest_trees(self->prices, offers, &time);
    tp_keep_proof(&self->proof, self->task->wiring, time, self->prices->of_time);
    return gained;
}

/* Where one demand has all the data, a tree at plain prices would hang every node on one NIC. On one switch,
 * a Broadcast needs a tree for each GPU. */
static void start_with_detours(const packer *self)
{
    int nodes = self->task->wiring->fold->job->nodes;
    tp_round round = {FIRST_DETOURED_TREES, 1, true};
    tp_pricing pricing = before_detours;

    if (self->program->demands == 1 &&
        (nodes > 1 || self->task->wiring->staged || self->task->collective == TP_ALLREDUCE)) {
        round.count = FIRST_POOLED_TREES;
        pricing.crowding = (nodes - 1) / round.count;
    }
    offer_trees(self, pricing, round);
    offer_detours(self, first_detours);
}

static void start(packer *self)
{
    const tp_task *task = self->task;
    int trees = MAX(2, trees_a_root(self, FIRST_TREES));

    if (self->takes_detours)
        start_with_detours(self);
    else
        offer_trees(self, tp_task_scatters(task) ? first_scattering : first_pricing,
                    (tp_round){trees * tp_task_roots(task), trial_share, true});
}

/* Prices by load soon stop helping in one node, and where data is scattered. A SendRecv's last
 * gains are long ways round that carry little each. */
static bool offer_better_trees(const packer *self, int count, bool gained)
{
    bool may_creep = tp_task_scatters(self->task) || self->task->wiring->fold->job->nodes == 1;
    bool creeps = may_creep && self->program->time > 0.97 * self->last_time;
    size_t attempt = creeps ? G_N_ELEMENTS(attempts) - 1 : 0;
    double share = creeps && self->task->collective == TP_SENDRECV ? 1.0 / count : trial_share;

    do
        gained |= offer_trees(self, attempts[attempt].pricing,
                              (tp_round){count, share, attempts[attempt].keeps_all});
    while (!gained && ++attempt < G_N_ELEMENTS(attempts));
    return gained;
}

/* A proof is sought first where it costs only a tree; and for the first trees through a node's memory, which
 * miss the cut but are usually the best. New trees are for when detours no longer halve the gap. */
static bool offer_better(packer *self)
{
    if (!self->takes_detours)
        return offer_better_trees(self, trees_a_root(self, LATER_TREES) * tp_task_roots(self->task), false);

    const tp_wiring_graph *wiring = self->task->wiring;
    bool is_cheap = tp_work_of_cheapest_trees(self->task) == 0;
    bool is_likely = wiring->staged && wiring->fold->job->nodes == 1 && self->last_time == HUGE_VAL;
    bool gained = (is_cheap || is_likely) && seek_proof(self, is_cheap);
    if (is_proven(self))
        return false;

    bool halved = self->program->time - self->proof.time < (self->last_time - self->proof.time) / 2;
    bool relieved = offer_detours(self, later_detours);
    return (relieved && halved) || offer_better_trees(self, LATER_DETOURED_TREES, gained || relieved);
}

static void search(packer *self)
{
    start(self);
    while (tp_program_solve(self->program, self->effort) && !is_proven(self) && has_effort_left(self)) {
        if (!offer_better(self) && (is_proven(self) || !seek_proof(self, true)))
            break;
        self->last_time = self->program->time;
    }
    if (!is_proven(self) && tp_work_of_cheapest_trees(self->task) < self->effort / 4)
        seek_proof(self, true);
}

static int deepest_in_use(const tp_program *program)
{
    int depth = 0;

    for (guint i = 0; i < program->sketches->len; i++) {
        const tp_sketch *sketch = program->sketches->pdata[i];
        depth = sketch->share > TP_PROGRAM_TOLERANCE ? MAX(depth, sketch->depth) : depth;
    }
    return depth;
}

/* At the best time, minimises the depth instead. With detours, that takes more work than the time did. */
static void flatten(packer *self, double allowance)
{
    tp_program *program = self->program;
    if (self->takes_detours && program->work > allowance / 2)
        return;

    int enough = MAX(2, tp_least_depth(self->task)); /* across a network, one level is never fast */
    if (deepest_in_use(program) <= enough)
        return;

    int trees = MIN(tp_task_roots(self->task), LATER_DETOURED_TREES * program->demands);

    self->effort = fmin(self->effort, program->work + allowance);
    tp_program_turn_to_depth(program);
    tp_program_solve(program, self->effort);
    for (int round = 0; round < MOST_FLATTENINGS && has_effort_left(self) && deepest_in_use(program) > enough;
         round++) {
        bool gained = false;
        for (size_t i = 0; i < G_N_ELEMENTS(flattenings) && has_effort_left(self); i++)
            gained |= offer_trees(self, flattenings[i], (tp_round){trees, trial_share, false});
        if (!gained || !tp_program_solve(program, self->effort))
            return;
    }
}

static int by_root(gconstpointer a, gconstpointer b)
{
    return (*(tp_sketch *const *)a)->root - (*(tp_sketch *const *)b)->root;
}

static GPtrArray *trees_in_use(const tp_program *program)
{
    GPtrArray *trees = g_ptr_array_new();

    for (guint i = 0; i < program->sketches->len; i++)
        tp_unfold_detours(program->task, program->sketches->pdata[i], trees);
    g_ptr_array_sort(trees, by_root);
    return trees;
}

tp_packing *tp_pack_by_columns(const tp_task *task, tp_packing_goal goal)
{
    g_autoptr(tp_program) program = tp_program_new(task, goal.bound);
    g_auto(tp_prices) prices = tp_prices_make(program);
    packer self = {task, program, &prices, goal.effort, takes_detours(program), HUGE_VAL, {1, NULL}};

    search(&self);
    bool cut_short = !is_proven(&self) && !has_effort_left(&self);
    if (goal.shallow && program->time > 0 && !cut_short)
        flatten(&self, fmin(flattening_effort, 0.75 * goal.quick_effort));

    return tp_packing_new(
        task, goal, (tp_outcome){trees_in_use(program), program->time, self.proof, program->work, cut_short});
}
