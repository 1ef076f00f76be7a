/* Where no switch adds, each element must cross between k parts of a system 2(k - 1) times, so the prices
 * that bound trees bound any All-Reduce (docs/synth.md has the proof). NVSwitches that add can do no more
 * than links without limit. For a fabric that adds, only the cut is known. */
#include "collectives/synth_allreduce.h"

#include "collectives/algorithms.h"
#include "collectives/bound.h"
#include "collectives/transport.h"

#include <math.h>

/* What a search after the first gets at the least. */
static const double least_effort = 2e7;

static bool all_on_nvswitches(const tp_job *job)
{
    for (guint i = 0; i < job->layouts->len; i++)
        if (tp_job_layout(job, i)->size < 2 || !tp_all_on_switch(tp_job_layout(job, i)))
            return false;
    return true;
}

tp_task tp_adding_task(const tp_wiring_graph *wiring, tp_tristate in_switch)
{
    const tp_job *job = wiring->fold->job;
    bool nvls = job->settings->nvls && tp_job_has_nvls(job);
    bool sharp = job->cluster->facts->fabric.sharp && !job->settings->rdma_disabled;

    return (tp_task){wiring, TP_ALLREDUCE,
                     .nvswitches_add = in_switch ? in_switch == TP_YES && all_on_nvswitches(job) : nvls,
                     .fabric_adds = job->island_count > 1 && (in_switch ? in_switch == TP_YES : sharp)};
}

/* What the NICs allow together where the fabric adds nothing. The parts are the NVLink domains, or else the
 * nodes. `nics` gets their count, by link. */
static double nics_rate(const tp_wiring_graph *wiring, int *nics)
{
    int parts = wiring->fold->job->island_count;
    double capacity = 0;

    for (int index = 0; index < (int)wiring->arcs->len; index++) {
        int link = tp_link_along(tp_wiring_arc(wiring, index)->link / 2);
        const tp_wire_bundle *bundle = tp_wiring_bundle(wiring, link);
        if (bundle->nic < 0 || nics[link])
            continue;
        nics[link] = bundle->alike;
        capacity += bundle->alike * bundle->capacity;
    }
    return parts > 1 ? capacity / (2 * (parts - 1)) : HUGE_VAL;
}

void tp_bound_allreduce(tp_synthesis *synthesis, const tp_task *adding)
{
    const tp_wiring_graph *wiring = adding->wiring;
    g_autofree int *nics = g_new0(int, tp_wiring_link_count(wiring));

    if (!adding->fabric_adds)
        tp_lower_bound(synthesis, wiring, nics_rate(wiring, nics), nics);
    if (!wiring->staged)
        synthesis->halves_rate = tp_tightest_cut(wiring, false).rate / 2;
}

/* The searches for one All-Reduce share its effort. */
typedef struct {
    tp_synthesis *synthesis;
    const tp_wiring_graph *wiring;
    double effort; /* that is left */
    double quick_effort;
    bool cut_short;
} searches;

static tp_packing *search(searches *self, tp_task task, double bound, bool shallow)
{
    tp_packing *packing = tp_pack_trees(
        &task, (tp_packing_goal){bound, fmax(self->effort, least_effort), shallow, self->quick_effort});

    self->effort -= packing->work;
    self->cut_short |= packing->cut_short;
    return packing;
}

/* Whether another search may find a faster schedule, and there is effort left for it. */
static bool goes_on(const searches *self, const tp_packing *best)
{
    return !self->cut_short && best->rate < self->synthesis->bound * (1 - TP_SYNTH_ROUNDING);
}

static bool prices_nvswitches(const tp_packing *packing)
{
    for (int link = 0; packing->priced && link < tp_wiring_link_count(packing->task.wiring); link++)
        if (packing->priced[link] && tp_wiring_bundle(packing->task.wiring, link)->adding > 0)
            return true;
    return false;
}

/* A proof for plain trees holds beside NVSwitches that add if it leaves their links free. */
static void bound_by_prices(searches *self, const tp_task *adding, const tp_packing *plain)
{
    if (adding->fabric_adds)
        return;

    if (!adding->nvswitches_add || !prices_nvswitches(plain)) {
        tp_lower_bound(self->synthesis, self->wiring, plain->bound, plain->priced);
    } else if (goes_on(self, plain) && self->wiring->fold->job->island_count > 1) {
        g_autoptr(tp_packing) unlimited =
            search(self, (tp_task){self->wiring, TP_ALLREDUCE, .nvswitches_free = true},
                   self->synthesis->bound, false);
        tp_lower_bound(self->synthesis, self->wiring, unlimited->bound, unlimited->priced);
    }
}

/* Through host memory, an All-Gather may fall short of its cut. This figure is only for comparison, so it
 * gets little effort, and is 0 when the best is not found. */
static double staged_halves_rate(const searches *self)
{
    g_autoptr(tp_packing) half =
        tp_pack_trees(&(tp_task){.wiring = self->wiring, .collective = TP_ALLGATHER},
                      (tp_packing_goal){tp_tightest_cut(self->wiring, false).rate,
                                        .effort = fmin(self->effort / 6, 2 * self->quick_effort)});

    return half->rate >= half->bound * (1 - TP_SYNTH_ROUNDING) ? half->rate / 2 : 0;
}

tp_packing *tp_pack_allreduce(tp_synthesis *synthesis, const tp_task *adding, tp_packing_goal goal)
{
    searches self = {synthesis, adding->wiring, goal.effort, goal.quick_effort, false};
    g_autofree int *nics = g_new0(int, tp_wiring_link_count(self.wiring));
    tp_packing *best = search(&self, (tp_task){.wiring = self.wiring, .collective = TP_ALLREDUCE},
                              fmin(goal.bound, nics_rate(self.wiring, nics)), goal.shallow);

    synthesis->plain_rate = best->rate;
    bound_by_prices(&self, adding, best);
    if ((adding->nvswitches_add || adding->fabric_adds) && goes_on(&self, best)) {
        tp_packing *added = search(&self, *adding, synthesis->bound, goal.shallow);
        synthesis->in_switch_rate = added->rate;
        synthesis->in_switch = added->rate > best->rate * (1 + TP_SYNTH_ROUNDING);
        tp_packing_free(synthesis->in_switch ? best : added);
        best = synthesis->in_switch ? added : best;
    }
    if (self.wiring->staged && goal.shallow && self.effort > 0.9 * goal.effort)
        synthesis->halves_rate = staged_halves_rate(&self);
    best->cut_short = self.cut_short;
    return best;
}
