/* The method of multipliers, on the program of synth_program.h. A link's tension is its price, plus a
 * stiffness times the time by which it overruns a target. The traffic settles a little at those costs, the
 * prices move towards them, and both near the optimum. Any prices prove a bound, so no result rests on that.
 */
#include "collectives/synth_chords.h"
#include "collectives/synth_packing.h"
#include "collectives/synth_peeling.h"
#include "collectives/synth_trees.h"

static const double tolerance = 4e-7;
static const double near_enough = 0.01;

/* The rest set only the speed and the number of trees. They were tuned on meshes of 16 to 64 GPUs. */
static const double price_step = 0.55;  /* the share of the way to the costs */
static const double first_saving = 0.3; /* as a share of the mean price */

/* In sweeps: between renewals; until prices take half their step; until the stiffness changes half as fast.
 */
static const double first_sweeps = 2, sweep_growth = 1.2, most_sweeps = 20;
static const double cautious_sweeps = 20;
static const double steadying_sweeps = 200;

/* A toll on every link keeps ways short. As shares of the mean price: for each share of the time that is left
 * to gain, and at the least. */
static const double toll_for_gap = 0.4, least_toll = 1e-10;
static const double toll_decay = 0.5;

typedef struct {
    double stiffness;  /* at first: the tension of a link at twice its load, as a share of the mean price */
    double choosiness; /* what a new chord must save, as a share of the typical saving */
} temper;

/* A SendRecv has few demands, each as large as many links. */
static const temper alltoall_temper = {0.6, 0.7}, sendrecv_temper = {0.24, 0.13};

typedef struct {
    int link;
    double capacity; /* in copies, for a time of 1 */
    double price;
} limit;

typedef struct {
    const tp_task *task;
    tp_packing_goal goal;
    temper temper;
    tp_spring *springs; /* by link, and the dummy */
    limit *limits;
    int count;
    GPtrArray *bushes; /* tp_bush, by root */
    double mean_price;
    double stiffness; /* a link's tension for each unit of time */
    double target;    /* the time that links are held to */
    double time;      /* of the busiest link */
    int sweeps;
    double work;
    tp_proof proof;
} descent;

static void move_target(descent *self, double change)
{
    double slackening = self->stiffness * change;

    for (const limit *one = self->limits; one < self->limits + self->count; one++)
        self->springs[one->link].tension -= slackening;
    self->target += change;
}

/* Moves the prices this share of the way to the costs; and the target by a step of Newton's method to its
 * best, at which the costs times the capacities add up to 1. */
static void move_prices(descent *self, double share)
{
    double worth = 0;
    double taut = 0;
    double strain = -HUGE_VAL;

    for (limit *one = self->limits; one < self->limits + self->count; one++) {
        tp_spring *spring = &self->springs[one->link];
        double rise = share * (tp_spring_cost(spring) - one->price);

        strain = MAX(strain, spring->tension - one->price);
        one->price += rise;
        spring->tension += rise;
        worth += tp_spring_cost(spring) * one->capacity;
        taut += (0.5 + copysign(0.5, spring->tension)) * one->capacity;
    }
    self->time = self->target + strain / self->stiffness;
    move_target(self, (taut > 0 ? (worth - 1) / taut : strain) / self->stiffness);
    self->work += 3 * self->count;
}

static void stiffen(descent *self, double factor)
{
    self->stiffness *= factor;
    for (const limit *one = self->limits; one < self->limits + self->count; one++) {
        tp_spring *spring = &self->springs[one->link];
        *spring = (tp_spring){one->price + factor * (spring->tension - one->price),
                              self->stiffness / one->capacity};
    }
}

static void seek_proof(descent *self)
{
    const tp_task *task = self->task;
    g_autofree double *costs = g_new0(double, tp_wiring_link_count(task->wiring));
    g_autofree double *prices = g_new0(double, tp_wiring_link_count(task->wiring));
    double worth = 0;
    double cost = 0;

    for (const limit *one = self->limits; one < self->limits + self->count; one++) {
        costs[one->link] = one->price;
        prices[one->link] = one->price * one->capacity;
        worth += prices[one->link];
    }
    for (int i = 0; i < tp_task_roots(task); i++) {
        g_auto(tp_ways) ways = tp_cheapest_ways(task, costs, tp_wiring_root(task->wiring, i));
        for (int vertex = 0; vertex < (int)task->wiring->vertices->len; vertex++)
            if (tp_task_serves(task, ways.root, vertex))
                cost += tp_task_demand(task, ways.root, vertex) * ways.distances[vertex];
        self->work += ways.work;
    }
    if (worth > 0)
        tp_keep_proof(&self->proof, task->wiring, cost / worth, prices);
}

/* A copy costs the same on every link at first. In a SendRecv most data takes two links or more, so one that
 * leads straight to the receiver costs as much as two. */
static void set_first_prices(descent *self)
{
    const tp_wiring_graph *wiring = self->task->wiring;
    g_autofree double *slowness = tp_task_slowness(self->task, self->goal.bound);
    double worth = 0;

    for (int index = 0; index < (int)wiring->arcs->len; index++) {
        const tp_arc *arc = tp_wiring_arc(wiring, index);
        bool straight = self->task->collective == TP_SENDRECV && tp_task_rests_at(self->task, arc->from) &&
                        tp_task_serves(self->task, arc->from, arc->to);
        self->springs[arc->link].tension = slowness[arc->link] > 0 ? 1 + straight : 0;
    }
    for (int link = 0; link < tp_wiring_link_count(wiring); link++) {
        if (slowness[link] > 0) {
            self->limits[self->count++] = (limit){link, 1 / slowness[link], 0};
            worth += self->springs[link].tension / slowness[link];
        }
    }
    self->mean_price = 1 / worth;
    for (limit *one = self->limits; one < self->limits + self->count; one++)
        one->price = self->springs[one->link].tension /= worth;
}

/* Each root in turn keeps off the links that those before it have filled. */
static void lay_traffic(descent *self)
{
    int roots = tp_task_roots(self->task);

    self->stiffness = self->temper.stiffness * self->mean_price / self->proof.time;
    stiffen(self, 1);
    for (int i = 0; i < roots; i++) {
        move_target(self, self->proof.time * (i + 0.5) / roots - self->target);
        g_ptr_array_add(self->bushes, tp_bush_new(self->task, tp_wiring_root(self->task->wiring, i),
                                                  self->springs, least_toll * self->mean_price, &self->work));
    }
    move_prices(self, 0);
}

static double worth_of_links(const descent *self, double toll)
{
    double worth = 0;

    for (const limit *one = self->limits; one < self->limits + self->count; one++)
        worth += (tp_spring_cost(&self->springs[one->link]) + toll) * one->capacity;
    return worth;
}

static bool is_within(const descent *self, double gap)
{
    return self->time <= self->proof.time * (1 + gap);
}

static double wanted_gap(const descent *self)
{
    return self->work < self->goal.quick_effort ? tolerance : near_enough;
}

static bool is_done(const descent *self)
{
    return is_within(self, wanted_gap(self)) || self->work >= self->goal.effort;
}

/* Prices move less at first, while the traffic is far from settled; and in a search that drags on, since it
 * may be swinging. */
static void sweep(descent *self)
{
    guint count = self->bushes->len;
    guint stride = tp_stride(self->sweeps, count);

    for (guint turn = 0; turn < count; turn++)
        self->work +=
            tp_settle_bush(self->bushes->pdata[(self->sweeps + turn * stride) % count], self->sweeps);
    self->sweeps++;

    double caution = self->sweeps / (self->sweeps + cautious_sweeps);
    move_prices(self, price_step * caution * CLAMP(self->goal.quick_effort / self->work, 0.1, 1));
}

/* Stiff links even out the loads, and soft ones the costs, so the stiffness helps whichever is further off.
 * It changes less and less, since each change unsettles both. */
static void balance(descent *self, double likely_bound)
{
    double aim = fmax(self->target, self->proof.time);
    double overload = fmax(self->time - aim, 1e-12);
    double shortfall = fmax(fmin(fabs(aim - likely_bound), aim - self->proof.time), 1e-12);

    stiffen(self, CLAMP(pow(overload / shortfall, 0.2 / (1 + self->sweeps / steadying_sweeps)), 0.5, 2));
    move_prices(self, 0);
}

static void search(descent *self)
{
    double toll = least_toll * self->mean_price;
    double toll_share = 1;
    double saving = first_saving * self->mean_price;
    double sweeps = first_sweeps;

    while (!is_done(self)) {
        tp_renewed renewed =
            tp_renew_chords(self->task, self->bushes, self->sweeps, toll, self->temper.choosiness * saving);
        double likely_bound = fmax(renewed.cost / worth_of_links(self, toll), self->proof.time);

        self->work += renewed.work;
        saving = renewed.typical_saving;
        sweeps = fmin(sweeps * sweep_growth, most_sweeps);
        for (int i = 0; i < sweeps && (i == 0 || !is_done(self)); i++)
            sweep(self);

        double gap = self->time / likely_bound - 1;
        if (gap <= 1.5 * wanted_gap(self) && !is_done(self))
            seek_proof(self);
        toll_share = fmin(toll_for_gap * fabs(gap), toll_decay * toll_share);
        toll = fmax(toll_share, least_toll) * self->mean_price;
        balance(self, likely_bound);
    }
    if (!is_within(self, tolerance))
        seek_proof(self);
}

/* First the links' room, up to the busiest's time, goes to make the trees fewer and shallower. */
static GPtrArray *finish_trees(descent *self)
{
    GPtrArray *trees = g_ptr_array_new();

    for (const limit *one = self->limits; one < self->limits + self->count; one++)
        self->springs[one->link].tension -= one->price;
    move_target(self, self->time - self->target);
    for (guint i = 0; i < self->bushes->len; i++) {
        const tp_bush *bush = self->bushes->pdata[i];
        tp_prune_bush(bush);
        tp_peel_trees(self->task, bush->root, bush->copies, trees);
    }
    return trees;
}

tp_packing *tp_pack_by_descent(const tp_task *task, tp_packing_goal goal)
{
    g_autofree tp_spring *springs = g_new0(tp_spring, tp_wiring_link_count(task->wiring) + 1);
    g_autofree limit *limits = g_new(limit, tp_wiring_link_count(task->wiring));
    g_autoptr(GPtrArray) bushes = g_ptr_array_new_with_free_func((GDestroyNotify)tp_bush_free);
    temper chosen = task->collective == TP_SENDRECV ? sendrecv_temper : alltoall_temper;
    descent self = {task, goal, chosen, springs, limits, .bushes = bushes, .proof = {1, NULL}};

    set_first_prices(&self);
    seek_proof(&self);
    lay_traffic(&self);
    search(&self);

    GPtrArray *trees = finish_trees(&self);
    return tp_packing_new(
        task, goal, (tp_outcome){trees, self.time, self.proof, self.work, !is_within(&self, tolerance)});
}
